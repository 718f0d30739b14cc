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
from starlette.responses import Response

from memwarden.errors import MemwardenError, NotFound, Unavailable
from memwarden.gateway.doors.http import console, openapi
from memwarden.gateway.doors.http.endpoints import endpoint_for, thread_pools
from memwarden.gateway.doors.http.observing import Metrics, Observing, Traces
from memwarden.gateway.doors.http.problems import problem, problem_response
from memwarden.gateway.pipeline import Pipeline, actions


def create_app(pipeline: Pipeline) -> FastAPI:
    traces = Traces(pipeline.settings.otlp_url) if pipeline.settings.otlp_url else None

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        if traces is not None:
            await to_thread.run_sync(traces.close)

    app = FastAPI(
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        lifespan=lifespan,
        # FastAPI's own telemetry records URLs and exception messages.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.openapi = cache(lambda: openapi.describe(list(actions().values())))  # type: ignore[method-assign]
    app.state.threads, app.state.draining = thread_pools(), threading.Event()
    busiest = ("recall", "remember")  # routes are tried in order
    for action in sorted(
        actions().values(), key=lambda one: (one.name not in busiest, "{" in one.route)
    ):
        verb, path = action.route.split(" ")
        app.router.add_route(path, endpoint_for(pipeline, action), [verb])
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
        try:
            if app.state.draining.is_set():
                raise Unavailable("This gateway is shutting down.")
            pipeline.check_ready()
        except MemwardenError as error:
            return problem(error)
        return Response(b'{"status":"ready"}', media_type="application/json")

    def metrics(_: Request) -> Response:
        return Response(generate_latest(measured.registry), media_type=CONTENT_TYPE_LATEST)

    for probe in (healthz, readyz, metrics):
        app.router.add_route(f"/{probe.__name__}", probe, ["GET"])


async def _no_route(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException) and error.status_code == 405:
        detail = "This path does not take that method. /openapi.json lists the routes."
        return problem_response(
            "NotFound", 405, "Method not allowed", detail, dict(error.headers or {})
        )
    return problem(NotFound("There is no such route. /openapi.json lists them."))
