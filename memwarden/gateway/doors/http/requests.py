"""From an HTTP request to an action's fields."""

import json
from collections.abc import Callable, Sequence

from starlette.requests import ClientDisconnect, Request

from memwarden.errors import Invalid, TooLarge
from memwarden.gateway.doors.http.queues import SMALL_BODY_BYTES
from memwarden.gateway.pipeline import Action
from memwarden.model import Json

_MOST_VALUES = 1_000_000  # each costs up to 30 times its bytes in memory


def bearer_token(request: Request) -> str:
    """The token in the Authorization header, or an empty string."""
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer":
        return ""
    return token.strip()


def may_be_large(request: Request) -> bool:
    """Whether the body is large, or of unknown length."""
    return "transfer-encoding" in request.headers or _declared_bytes(request) > SMALL_BODY_BYTES


async def read_body(
    request: Request, limit: int, make_room: Callable[[int], None] | None = None
) -> bytes:
    """The whole body. As soon as it is known to pass the limit, or to find no room, it raises."""

    def check(size: int) -> None:
        if size > limit:
            raise TooLarge(f"A request may take at most {limit} bytes. Send less at a time.")
        if make_room is not None:
            make_room(size)

    check(_declared_bytes(request))
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            check(len(body))
    except ClientDisconnect:
        raise Invalid("The connection closed before the request had arrived.") from None
    return bytes(body)


def takes_query(action: Action) -> bool:
    """Whether an action's fields come in the URL, and not in a body."""
    return action.route.startswith(("GET ", "DELETE "))


def fields_of(action: Action, request: Request, body: bytes) -> Json:
    """The body, the query, the path and the headers together. No field may have two values."""
    query = []
    if request.scope["query_string"]:
        query = request.query_params.multi_items()
    for name, _ in query:
        if name != "justification" and not takes_query(action):
            raise Invalid("This route takes its fields in the JSON body, not in the URL.")

    fields = parse_json(body)
    outside_body = [*_without_repeats(query).items(), *request.path_params.items()]
    for header, name in action.headers.items():
        if header in request.headers:
            outside_body.append((name, request.headers[header]))
    for name, value in outside_body:
        if fields.setdefault(name, value) != value:
            raise _given_twice(action, name)
    return fields


def parse_json(body: bytes) -> Json:
    """A body as a JSON object. An empty body is an empty object."""
    if not body:
        return {}
    if body.count(b"{") + body.count(b"[") + body.count(b",") > _MOST_VALUES:
        raise TooLarge(
            f"A request may hold at most {_MOST_VALUES} commas and opening brackets. "
            "Send less at a time."
        )
    try:
        fields = json.loads(body.decode("utf-8-sig"), object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno} column {error.colno}"
        raise Invalid(f"The body is not valid JSON, at {place}.") from None
    except UnicodeDecodeError:
        raise Invalid("The body must be JSON in UTF-8.") from None
    except RecursionError:
        raise Invalid("The request is nested too deep. Flatten it.") from None
    except ValueError:
        raise Invalid("A number in the body is too long. Send it as a string.") from None
    if not isinstance(fields, dict):
        raise Invalid("The body must be a JSON object.")
    return fields


def _declared_bytes(request: Request) -> int:
    return int(request.headers.get("content-length") or 0)


def _without_repeats(pairs: Sequence[tuple[str, object]]) -> Json:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise Invalid("A field is given twice, so it is not clear which one holds. Give it once.")
    return fields


def _given_twice(action: Action, name: str) -> Invalid:
    which = "A field"  # an unknown name is the caller's content
    if name in action.request.model_fields:
        which = f"`{name}`"
    return Invalid(f"{which} is given twice, with different values. Give it once.")
