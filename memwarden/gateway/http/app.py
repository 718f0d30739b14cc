"""One route for each of the pipeline's actions. A route only translates."""

import logging
import traceback
from collections.abc import Awaitable, Callable
from functools import cache, partial

import orjson
from anyio import CapacityLimiter, to_thread
from fastapi import FastAPI
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from memwarden.errors import MemwardenError, NotFound
from memwarden.gateway.http import openapi
from memwarden.gateway.http.problems import problem, problem_response
from memwarden.gateway.http.requests import bearer_token, fields_of, read_body, takes_query
from memwarden.gateway.pipeline import Action, Document, Pipeline, actions

QUICK_THREADS, SLOW_THREADS = 8, 8
_SMALL_BODY_BYTES = 64 * 1024
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_PAGE_HEADERS = _HEADERS | {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'"}
_log = logging.getLogger(__name__)


def create_app(pipeline: Pipeline) -> FastAPI:
    app = FastAPI(docs_url=None, redoc_url=None, redirect_slashes=False)
    app.openapi = cache(lambda: openapi.describe(list(actions().values())))  # type: ignore[method-assign]
    threads = {False: CapacityLimiter(QUICK_THREADS), True: CapacityLimiter(SLOW_THREADS)}
    for action in sorted(actions().values(), key=lambda one: "{" in one.route):
        verb, path = action.route.split(" ")
        app.router.add_route(path, _endpoint(pipeline, action, threads[action.slow]), [verb], action.name)
    app.router.add_route("/healthz", _healthy, ["GET"])
    app.router.add_route("/readyz", partial(_ready, pipeline), ["GET"], "ready")
    app.add_exception_handler(HTTPException, _no_route)
    return app


def _endpoint(pipeline: Pipeline, action: Action, threads: CapacityLimiter) -> Callable[[Request], Awaitable[Response]]:
    def answer(request: Request, body: bytes) -> Response:
        fields = partial(fields_of, action, request, body)
        result = pipeline.call(bearer_token(request), action.route, fields, from_text=takes_query(action))
        return response_for(action, result)

    async def endpoint(request: Request) -> Response:
        try:
            if (
                "transfer-encoding" in request.headers
                or int(request.headers.get("content-length", 0)) > _SMALL_BODY_BYTES
            ):
                await to_thread.run_sync(pipeline.identify, bearer_token(request))  # before buffering for a stranger
            body = await read_body(request, pipeline.settings.max_request_bytes)
            return await to_thread.run_sync(answer, request, body, limiter=threads)
        except MemwardenError as error:
            return problem(error)
        except Exception as error:  # noqa: BLE001 - answers 500 with no data; the error's own message might hold content
            _log.error(
                "%s failed with %s\n%s",
                action.name,
                type(error).__name__,
                "".join(traceback.format_tb(error.__traceback__)),
            )
            return problem(MemwardenError("The gateway failed, and returned no data. Its log has the place."))

    return endpoint


def response_for(action: Action, result: object) -> Response:
    if isinstance(result, Document):
        return StreamingResponse(result.chunks, action.status, _PAGE_HEADERS, result.media_type)
    if action.status == 204:
        return Response(None, 204, _HEADERS)
    is_memory = isinstance(result, dict) and "id" in result and "version" in result
    headers = _HEADERS | {"ETag": f'"{result["version"]}"'} if is_memory and isinstance(result, dict) else _HEADERS
    return Response(orjson.dumps(result), action.status, headers, "application/json")


async def _healthy(_: Request) -> Response:
    return Response(b'{"status":"ok"}', media_type="application/json")


async def _ready(pipeline: Pipeline, _: Request) -> Response:
    try:
        await to_thread.run_sync(pipeline.check_ready)
    except MemwardenError as error:
        return problem(error)
    return Response(b'{"status":"ready"}', media_type="application/json")


async def _no_route(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException) and error.status_code == 405:
        detail = "This path does not take that method. /openapi.json lists the routes."
        return problem_response("NotFound", 405, "Method not allowed", detail, dict(error.headers or {}))
    return problem(NotFound("There is no such route. /openapi.json lists them."))
