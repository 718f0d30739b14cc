"""Clients for a gateway that is served over HTTP. Importing them loads no model."""

import json
import re
from typing import Any, Self, TypeVar
from urllib.parse import quote

import httpx

from memwarden import errors
from memwarden.client.calls import Awaiting, Blocking, Call, Calls
from memwarden.errors import (
    Invalid,
    MemwardenError,
    NotFound,
    RateLimited,
    Unauthenticated,
    Unavailable,
)
from memwarden.model import Json

T = TypeVar("T")

TIMEOUT_SECONDS = 300.0  # a full batch of long texts takes minutes
_CONNECT_SECONDS = 10
_ERROR_BY_PROBLEM_TYPE = {
    f"urn:memwarden:{kind.__name__}": kind
    for kind in vars(errors).values()
    if isinstance(kind, type) and issubclass(kind, MemwardenError)
}


class Client(Calls, Blocking):
    """A client for a served gateway. Threads may share one.

    `options` go to `httpx.Client`, such as `verify` for a private certificate authority.
    """

    def __init__(
        self, url: str, api_key: str, *, timeout: float = TIMEOUT_SECONDS, **options: Any
    ) -> None:
        self._http = httpx.Client(**_connection(url, api_key, timeout), **options)

    def close(self) -> None:
        """Close the connections."""
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _send(self, call: Call[T]) -> T:
        try:
            response = self._http.request(**_request(call))
        except httpx.RequestError as error:
            raise _unreachable(error) from None
        return _answer(call, response)


class AsyncClient(Calls, Awaiting):
    """The methods and errors of `Client`, to be awaited."""

    def __init__(
        self, url: str, api_key: str, *, timeout: float = TIMEOUT_SECONDS, **options: Any
    ) -> None:
        self._http = httpx.AsyncClient(**_connection(url, api_key, timeout), **options)

    async def close(self) -> None:
        """Close the connections."""
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _send(self, call: Call[T]) -> T:
        try:
            response = await self._http.request(**_request(call))
        except httpx.RequestError as error:
            raise _unreachable(error) from None
        return _answer(call, response)


def _connection(url: str, api_key: str, timeout: float) -> dict[str, Any]:
    if not re.fullmatch(r"https?://[^\s/]+(/\S*)?", url):
        raise Invalid("The gateway's URL must look like http://127.0.0.1:8420.")
    key = (api_key or "").strip()
    if not re.fullmatch(r"[!-~]+", key):
        raise Unauthenticated("The API key is empty, or holds characters that no key has.")
    return {
        "base_url": url,
        "headers": {"Authorization": f"Bearer {key}", "Content-Type": "application/json"},
        "timeout": httpx.Timeout(timeout, connect=min(timeout, _CONNECT_SECONDS)),
    }


def _request(call: Call[Any]) -> dict[str, Any]:
    verb, _, template = call.route.partition(" ")
    path, fields = _fill_path(template, call.fields)
    try:
        if verb in ("GET", "DELETE"):
            return {"method": verb, "url": _with_query(path, fields)}
        return {"method": verb, "url": path, "content": json.dumps(fields)}
    except (TypeError, ValueError, RecursionError):
        raise Invalid("A field holds something that JSON cannot carry.") from None


def _fill_path(template: str, fields: Json) -> tuple[str, Json]:
    """The path with its names in braces filled in, and the fields that are left."""
    path = template
    rest = dict(fields)
    for name in re.findall(r"\{(\w+)\}", template):
        value = str(rest.pop(name, ""))
        if not value:
            raise NotFound(f"`{name}` is empty, so it names nothing.")
        segment = quote(value, safe="", errors="replace").replace(".", "%2E")
        path = path.replace(f"{{{name}}}", segment)
    if not path.startswith("/"):
        raise NotFound("A route looks like `GET /v1/holds`. /openapi.json lists them.")
    return path, rest


def _with_query(path: str, fields: Json) -> str:
    query = httpx.QueryParams({name: value for name, value in fields.items() if value is not None})
    if not query:
        return path
    return f"{path}?{query}"


def _answer(call: Call[T], response: httpx.Response) -> T:
    media_type = response.headers.get("content-type", "").partition(";")[0]
    if response.is_success and media_type == "application/json":
        return call.read(_json(response))
    if response.status_code == 204 or (response.is_success and _may_be_text(call, media_type)):
        return call.read(response.text or None)
    if media_type != "application/problem+json":
        raise _not_a_gateway(response)
    problem = _json(response)
    kind = _ERROR_BY_PROBLEM_TYPE.get(problem.get("type"), MemwardenError)
    if kind is RateLimited:
        raise RateLimited(problem["detail"], float(response.headers.get("retry-after", 1)))
    raise kind(problem.get("detail"))


def _may_be_text(call: Call[Any], media_type: str) -> bool:
    """A proxy's sign-in page comes with 200 too, and must not pass for a deletion or a receipt."""
    if " /v1/" not in call.route:
        return True
    if media_type == "text/html":
        return call.fields.get("format") == "html"
    return media_type in ("application/jsonl", "text/csv")


def _json(response: httpx.Response) -> Any:
    try:
        return response.json()
    except ValueError:
        raise _not_a_gateway(response) from None


def _not_a_gateway(response: httpx.Response) -> Unavailable:
    return Unavailable(
        f"The server answered HTTP {response.status_code}, and not as a gateway does. "
        "Check the URL."
    )


def _unreachable(error: httpx.RequestError) -> Unavailable:
    if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
        return Unavailable(
            "Cannot connect to the gateway. Check its URL, its certificate, and that it is serving."
        )
    return Unavailable(
        f"The gateway did not answer ({type(error).__name__}), so the call may or may not have "
        "happened. A write with an `idempotency_key` is safe to repeat."
    )
