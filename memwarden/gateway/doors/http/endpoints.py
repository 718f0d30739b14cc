"""An action as an HTTP endpoint. It only translates."""

import logging
from collections.abc import Awaitable, Callable
from functools import partial

import orjson
from anyio import CapacityLimiter, to_thread
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from memwarden.errors import MemwardenError, Unavailable, VerificationFailed
from memwarden.gateway.doors.http.problems import problem
from memwarden.gateway.doors.http.requests import bearer_token, fields_of, read_body, takes_query
from memwarden.gateway.pipeline import Action, Arrival, Caller, Document, Pipeline

THREADS_A_POOL = 8
_SMALL_BODY_BYTES = 64 * 1024
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_PAGE_HEADERS = _HEADERS | {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'"
}
_log = logging.getLogger(__name__)


def thread_pools() -> dict[str, CapacityLimiter]:
    """Long writes cannot take the threads that searches need, nor can waiting officers take those of the writes."""
    return {name: CapacityLimiter(THREADS_A_POOL) for name in ("quick", "slow", "waiting")}


def endpoint_for(
    pipeline: Pipeline,
    action: Action,
    credential_of: Callable[[Request], str | Caller] = bearer_token,
) -> Callable[[Request], Awaitable[Response]]:
    """`credential_of` runs on a worker thread, and may raise any of our errors."""
    pool = "waiting" if action.waits else "slow" if action.slow else "quick"

    def identify(request: Request) -> None:
        pipeline.identify(credential_of(request))

    def answer(request: Request, body: bytes, arrival: Arrival) -> Response:
        fields = partial(fields_of, action, request, body)
        result = pipeline.call(
            credential_of(request),
            action.route,
            fields,
            from_text=takes_query(action),
            arrival=arrival,
        )
        return _response(action, result)

    async def endpoint(request: Request) -> Response:
        arrival = Arrival()  # before any wait for the body or for a thread
        headers, threads = request.headers, request.app.state.threads
        try:
            if (
                "transfer-encoding" in headers
                or int(headers.get("content-length", 0)) > _SMALL_BODY_BYTES
            ):
                await to_thread.run_sync(
                    identify, request, limiter=threads["quick"]
                )  # buffer nothing for a stranger
            body = await read_body(request, pipeline.settings.max_request_bytes)
            return await to_thread.run_sync(answer, request, body, arrival, limiter=threads[pool])
        except MemwardenError as error:
            if isinstance(error, Unavailable | VerificationFailed):
                _log.warning("%s", error)
            return problem(error)
        except Exception as error:  # noqa: BLE001 - answers 500 with no data
            blank = RuntimeError()  # the error's own message might hold content
            _log.error("%s failed", action.name, exc_info=(type(error), blank, error.__traceback__))
            return problem(
                MemwardenError("The gateway failed, and returned no data. Its log has the place.")
            )

    endpoint.__name__ = action.name
    return endpoint


def _response(action: Action, result: object) -> Response:
    if isinstance(result, Document):
        headers = dict(_PAGE_HEADERS)
        if result.file_name is not None:
            headers["Content-Disposition"] = f'inline; filename="{result.file_name}.html"'
        return StreamingResponse(result.chunks, action.status, headers, result.media_type)
    if action.status == 204:
        return Response(None, 204, _HEADERS)
    version = result.get("version") if isinstance(result, dict) and "id" in result else None
    headers = _HEADERS if version is None else _HEADERS | {"ETag": f'"{version}"'}
    return Response(orjson.dumps(result), action.status, headers, "application/json")
