"""From an HTTP request to an action's fields."""

import json

from starlette.requests import ClientDisconnect, Request

from memwarden.errors import Invalid, TooLarge
from memwarden.gateway.pipeline import Action
from memwarden.model import Json

_MOST_VALUES = 1_000_000  # each costs up to 30 times its bytes in memory


def bearer_token(request: Request) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


async def read_body(request: Request, limit: int) -> bytes:
    too_large = TooLarge(f"A request may take at most {limit} bytes. Send less at a time.")
    if int(request.headers.get("content-length") or 0) > limit:
        raise too_large
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > limit:
                raise too_large
    except ClientDisconnect:
        raise Invalid("The connection closed before the request had arrived.") from None
    return bytes(body)


def takes_query(action: Action) -> bool:
    return action.route.startswith(("GET ", "DELETE "))


def fields_of(action: Action, request: Request, body: bytes) -> Json:
    """The body, the query, the path and the headers together. No field may have two values."""
    query = request.query_params.multi_items() if request.scope["query_string"] else []
    if not takes_query(action) and any(name != "justification" for name, _ in query):
        raise Invalid("This route takes its fields in the JSON body, not in the URL.")
    headers = [
        (field, request.headers[name])
        for name, field in action.headers.items()
        if name in request.headers
    ]
    fields = parse_json(body)
    for name, value in (*_once_each([*query]).items(), *request.path_params.items(), *headers):
        if fields.setdefault(name, value) != value:
            which = f"`{name}`" if name in action.request.model_fields else "A field"
            raise Invalid(f"{which} is given twice, with different values. Give it once.")
    return fields


def parse_json(body: bytes) -> Json:
    if body.count(b"{") + body.count(b"[") + body.count(b",") > _MOST_VALUES:
        raise TooLarge(
            f"A request may hold at most {_MOST_VALUES} commas and opening brackets. Send less at a time."
        )
    try:
        fields = json.loads(body.decode("utf-8-sig"), object_pairs_hook=_once_each) if body else {}
    except json.JSONDecodeError as error:
        raise Invalid(
            f"The body is not valid JSON, at line {error.lineno} column {error.colno}."
        ) from None
    except UnicodeDecodeError:
        raise Invalid("The body must be JSON in UTF-8.") from None
    except RecursionError:
        raise Invalid("The request is nested too deep. Flatten it.") from None
    except ValueError:
        raise Invalid("A number in the body is too long. Send it as a string.") from None
    if not isinstance(fields, dict):
        raise Invalid("The body must be a JSON object.")
    return fields


def _once_each(pairs: list[tuple[str, object]]) -> Json:
    if len(fields := dict(pairs)) < len(pairs):
        raise Invalid("A field is given twice, so it is not clear which one holds. Give it once.")
    return fields
