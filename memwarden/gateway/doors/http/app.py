"""The app: one route for each of the pipeline's actions, the probes, and the console."""

import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache

from anyio import to_thread
from fastapi import FastAPI
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from memwarden.errors import MemwardenError, NotFound, Unavailable
from memwarden.gateway.doors.http import console, openapi
from memwarden.gateway.doors.http.admission import Admission
from memwarden.gateway.doors.http.endpoints import actions_in_route_order, endpoint_for
from memwarden.gateway.doors.http.observing import Metrics, Observing, Traces
from memwarden.gateway.doors.http.problems import problem, problem_response
from memwarden.gateway.doors.http.proxy import Proxy
from memwarden.gateway.pipeline import Pipeline, actions
from memwarden.model import Json


def create_app(pipeline: Pipeline) -> FastAPI:
    """The ASGI app that serves a pipeline."""
    proxy = Proxy(pipeline)
    traces = None
    if pipeline.settings.otlp_url:
        traces = Traces(pipeline.settings.otlp_url)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        await proxy.close()
        if traces is not None:
            await to_thread.run_sync(traces.close)

    @cache
    def description() -> Json:
        return openapi.describe(list(actions().values()))

    app = FastAPI(
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        lifespan=lifespan,
        # FastAPI's own telemetry records URLs and exception messages.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.openapi = description  # type: ignore[method-assign]
    app.state.admission = Admission(pipeline)
    app.state.draining = threading.Event()
    for action in actions_in_route_order():
        verb, path = action.route.split(" ")
        app.router.add_route(path, endpoint_for(pipeline, action), [verb])
    proxy.mount(app)
    metrics = Metrics(pipeline)
    _add_probes(app, pipeline, metrics)
    console.mount(app, pipeline)
    app.add_exception_handler(HTTPException, _no_route)
    app.add_middleware(Observing, metrics=metrics, traces=traces)
    return app


def _add_probes(app: FastAPI, pipeline: Pipeline, measured: Metrics) -> None:
    async def healthz(_: Request) -> Response:
        return Response(b'{"status":"ok"}', media_type="application/json")

    def readyz(_: Request) -> Response:
        if app.state.draining.is_set():
            return problem(Unavailable("This gateway is shutting down."))
        try:
            pipeline.check_ready()
        except MemwardenError as error:
            return problem(error)
        return Response(b'{"status":"ready"}', media_type="application/json")

    def metrics(_: Request) -> Response:
        return Response(generate_latest(measured.registry), media_type=CONTENT_TYPE_LATEST)

    def protected_resource(request: Request) -> Response:
        """RFC 9728: where an OAuth client gets a token."""
        described: Json = {
            "resource": str(request.base_url).rstrip("/"),
            "bearer_methods_supported": ["header"],
        }
        if pipeline.settings.oidc_audience:
            described["authorization_servers"] = [pipeline.settings.oidc_issuer]
        return JSONResponse(described)

    app.router.add_route("/.well-known/oauth-protected-resource", protected_resource, ["GET"])
    app.router.add_route("/healthz", healthz, ["GET"])
    app.router.add_route("/readyz", readyz, ["GET"])
    app.router.add_route("/metrics", metrics, ["GET"])


async def _no_route(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException) and error.status_code == 405:
        detail = "This path does not take that method. /openapi.json lists the routes."
        headers = dict(error.headers or {})
        return problem_response("NotFound", 405, "Method not allowed", detail, headers)
    return problem(NotFound("There is no such route. /openapi.json lists them."))
