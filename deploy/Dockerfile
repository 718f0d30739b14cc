# From the root of the repository: docker build -f deploy/Dockerfile -t memwarden .
FROM python:3.11-slim AS build
ENV UV_PROJECT_ENVIRONMENT=/opt/memwarden HF_HOME=/opt/models/hub MEMWARDEN_CACHE=/opt/models/graphs
RUN pip install --no-cache-dir 'uv>=0.13,<0.14'
WORKDIR /source
COPY pyproject.toml uv.lock README.md LICENSE NOTICE ./
COPY memwarden memwarden
RUN uv sync --locked --no-dev --no-editable --compile-bytecode --no-cache \
    --extra postgres --extra redis --extra qdrant --extra opa --extra transit --extra s3 --extra otel --extra mcp
COPY deploy/fetch_models.py ./
# For other languages, build with --build-arg LANGUAGES=en,de.
ARG LANGUAGES=en
ARG NAME_MODEL=builtin
RUN MEMWARDEN_LANGUAGES=$LANGUAGES MEMWARDEN_NAME_MODEL=$NAME_MODEL \
    /opt/memwarden/bin/python fetch_models.py && chmod -R a+rX /opt/models

FROM python:3.11-slim
ARG LANGUAGES
ARG NAME_MODEL=builtin
ENV MEMWARDEN_LANGUAGES=$LANGUAGES MEMWARDEN_NAME_MODEL=$NAME_MODEL
ENV PATH=/opt/memwarden/bin:$PATH HF_HOME=/opt/models/hub MEMWARDEN_CACHE=/opt/models/graphs \
    MEMWARDEN_DATA=/data MEMWARDEN_HOST=0.0.0.0
RUN useradd --uid 10001 --no-create-home memwarden && install -d -o memwarden -g memwarden -m 700 /data
COPY --from=build /opt/memwarden /opt/memwarden
COPY --from=build /opt/models /opt/models
USER 10001
VOLUME /data
EXPOSE 8420
HEALTHCHECK --interval=10s --start-period=60s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8420/readyz', timeout=8)"]
ENTRYPOINT ["memwarden"]
CMD ["serve"]
