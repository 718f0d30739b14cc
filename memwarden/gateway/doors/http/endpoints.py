"""An action as an HTTP endpoint. It only translates."""

import logging
from collections.abc import Awaitable, Callable, Iterable, Iterator
from functools import partial

import orjson
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from memwarden.errors import MemwardenError, Unavailable, VerificationFailed
from memwarden.gateway.doors.http.admission import Admission, hang_up_of
from memwarden.gateway.doors.http.problems import internal_error, problem
from memwarden.gateway.doors.http.queues import LaneName
from memwarden.gateway.doors.http.requests import bearer_token, fields_of, read_body, takes_query
from memwarden.gateway.pipeline import Action, Arrival, Caller, Document, Pipeline, actions

_BUSIEST_ACTIONS = ("recall", "remember")
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_PAGE_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_log = logging.getLogger(__name__)


def actions_in_route_order() -> list[Action]:
    """Routes are tried in order: the busiest first, and a fixed path before one with an id."""

    def place(action: Action) -> tuple[bool, bool]:
        return action.name not in _BUSIEST_ACTIONS, "{" in action.route

    return sorted(actions().values(), key=place)


def endpoint_for(
    pipeline: Pipeline,
    action: Action,
    credential_of: Callable[[Request], str | Caller] = bearer_token,
) -> Callable[[Request], Awaitable[Response]]:
    """The endpoint of an action. `credential_of` runs on a worker thread, and may raise."""
    lane = _lane_for(action)
    from_text = takes_query(action)

    def answer(request: Request, body: bytes, arrival: Arrival) -> Response:
        credential = credential_of(request)
        fields = partial(fields_of, action, request, body)
        result = pipeline.call(
            credential, action.route, fields, from_text=from_text, arrival=arrival
        )
        return _response(action, result)

    async def answer_in_turn(request: Request) -> Response:
        arrival = Arrival()  # before any wait for the body or for a thread
        admission: Admission = request.app.state.admission
        share = await admission.share_of(request, credential_of)
        with admission.queues.place(share) as place:
            body = await read_body(request, pipeline.settings.max_request_bytes, place.make_room)
            work = partial(answer, request, body, arrival)
            if action.waits:  # an erasure goes ahead, even if the officer closes the window
                return await place.run(lane, work)
            with hang_up_of(request) as hung_up:
                return await place.run(lane, work, hung_up)

    async def endpoint(request: Request) -> Response:
        try:
            return await answer_in_turn(request)
        except MemwardenError as error:
            if isinstance(error, Unavailable | VerificationFailed):
                _log.warning("%s", error)
            return problem(error)
        except Exception as error:  # noqa: BLE001 - answers 500 with no data
            return problem(internal_error(action.name, error))

    endpoint.__name__ = action.name
    return endpoint


def _lane_for(action: Action) -> LaneName:
    if action.waits:
        return "waiting"
    if action.slow:
        return "slow"
    return "quick"


def _logging_failure(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Once an answer has started, the caller sees only a broken connection. The log says why."""
    try:
        yield from chunks
    except MemwardenError as error:
        _log.warning("The answer was cut short. %s", error)
        raise


def _response(action: Action, result: object) -> Response:
    headers = dict(_HEADERS)
    if isinstance(result, Document):
        headers["Content-Security-Policy"] = _PAGE_POLICY
        if result.file_name is not None:
            headers["Content-Disposition"] = f'inline; filename="{result.file_name}.html"'
        chunks = _logging_failure(result.chunks)
        return StreamingResponse(chunks, action.status, headers, result.media_type)
    if action.status == 204:
        return Response(None, 204, headers)
    if isinstance(result, dict) and "id" in result and result.get("version") is not None:
        headers["ETag"] = f'"{result["version"]}"'
    return Response(orjson.dumps(result), action.status, headers, "application/json")
