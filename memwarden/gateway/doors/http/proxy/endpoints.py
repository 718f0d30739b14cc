"""The proxy's two routes, and its one connection: to the URL that the settings name.

No header, path or query of the caller's goes upstream, and no redirect is followed.
"""

import logging
from collections.abc import AsyncGenerator
from contextlib import aclosing
from http.cookiejar import CookieJar, DefaultCookiePolicy

import anyio
import httpx
import orjson
from fastapi import FastAPI
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from memwarden.errors import Conflict, MemwardenError, NotFound, Unavailable
from memwarden.gateway.doors.http.problems import internal_error, problem
from memwarden.gateway.doors.http.proxy.reply import Reply
from memwarden.gateway.doors.http.proxy.turn import Turn
from memwarden.gateway.pipeline import Pipeline
from memwarden.model import Json
from memwarden.network import may_use_proxy

_CONNECT_SECONDS = 10
_HUNG_UP = 499  # for the log and the metrics, as nginx has it
_PASSED_HEADERS = ("retry-after", "x-ratelimit-", "x-should-retry", "openai-processing-ms")
_OWN_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_DONE = b"[DONE]"
_SHORTEST_KEY = 8  # a local server takes any word for a key
_log = logging.getLogger(__name__)


class Proxy:
    """Serves `/openai/v1`."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._http: httpx.AsyncClient | None = None

    def mount(self, app: FastAPI) -> None:
        """Add the routes."""
        app.router.add_route("/openai/v1/chat/completions", self.chat_completions, ["POST"])
        app.router.add_route("/openai/v1/models", self.list_models, ["GET"])

    async def close(self) -> None:
        """Close the connections to the upstream."""
        if self._http is not None:
            await self._http.aclose()

    async def chat_completions(self, request: Request) -> Response:
        """Redact a request, have the model answer it, and reveal the reply."""
        turn = Turn(self._pipeline, request)
        try:
            await turn.authenticate()
            http = self._upstream()
            body = orjson.dumps(await turn.redact())
        except Exception as error:  # noqa: BLE001 - answers with no data
            return _refusal(error)
        outgoing = http.build_request("POST", "chat/completions", content=body)
        return _Exchange(http, outgoing, Reply(turn))

    async def list_models(self, request: Request) -> Response:
        """The upstream's models."""
        turn = Turn(self._pipeline, request)
        try:
            await turn.authenticate()
            http = self._upstream()
            await turn.allow_models()
        except Exception as error:  # noqa: BLE001 - answers with no data
            return _refusal(error)
        return _Exchange(http, http.build_request("GET", "models"), None)

    def _upstream(self) -> httpx.AsyncClient:
        settings = self._pipeline.settings
        if settings.proxy_url is None:
            raise NotFound("The proxy is off. Set `proxy_url` to an OpenAI-compatible base URL.")
        if self._http is None:
            headers = {"Content-Type": "application/json"}
            if settings.proxy_api_key is not None:
                key = settings.proxy_api_key.get_secret_value().strip()
                headers["Authorization"] = f"Bearer {key}"
            self._http = httpx.AsyncClient(
                base_url=settings.proxy_url,
                headers=headers,
                cookies=CookieJar(DefaultCookiePolicy(allowed_domains=())),  # callers share it
                timeout=httpx.Timeout(settings.proxy_timeout_seconds, connect=_CONNECT_SECONDS),
                limits=httpx.Limits(max_connections=None, max_keepalive_connections=20),
                trust_env=may_use_proxy(settings.proxy_url),
            )
        return self._http


class _Exchange(Response):
    """Calls the upstream while it answers, so that a client who hangs up ends that call."""

    def __init__(
        self, http: httpx.AsyncClient, outgoing: httpx.Request, reply: Reply | None
    ) -> None:
        super().__init__()
        self._http = http
        self._outgoing = outgoing
        self._reply = reply
        self._has_started = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with anyio.create_task_group() as group:

            async def cancel_on_hang_up() -> None:
                while (await receive())["type"] != "http.disconnect":
                    continue
                group.cancel_scope.cancel()

            group.start_soon(cancel_on_hang_up)
            await self._answer(send)
            group.cancel_scope.cancel()
        if not self._has_started:
            await self._send_whole(send, Response(status_code=_HUNG_UP))

    async def _answer(self, send: Send) -> None:
        try:
            upstream = await self._http.send(self._outgoing, stream=True)
            try:
                await self._relay(upstream, send)
            finally:
                with anyio.CancelScope(shield=True):
                    await upstream.aclose()
        except Exception as error:  # noqa: BLE001 - the client is told, with no data
            refusal = _refusal(error)
            if self._has_started:  # OpenAI's clients raise at an event that has `error`
                await _send_event(send, bytes(refusal.body), last=True)
            else:
                await self._send_whole(send, refusal)

    async def _relay(self, upstream: httpx.Response, send: Send) -> None:
        if 300 <= upstream.status_code < 400:
            raise Unavailable("The model's endpoint redirects. Set `proxy_url` to its final URL.")
        headers = _passed_headers(upstream)
        media_type = upstream.headers.get("content-type", "")
        reply = self._reply
        if reply is not None and upstream.is_success and media_type.startswith("text/event-stream"):
            headers["X-Accel-Buffering"] = "no"
            head = Response(None, upstream.status_code, headers, "text/event-stream")
            del head.headers["content-length"]
            await self._start(send, head)
            await self._stream(upstream, reply, send)
            return

        body = await upstream.aread()
        if not upstream.is_success:
            body = self._without_key(body)
        elif reply is not None:
            completion = _json_object(body)
            await reply.whole(completion)
            body = orjson.dumps(completion)
        if "json" not in media_type:
            media_type = "text/plain"
        await self._send_whole(send, Response(body, upstream.status_code, headers, media_type))

    async def _stream(self, upstream: httpx.Response, reply: Reply, send: Send) -> None:
        said_done = False
        async with aclosing(_events(upstream)) as events:
            async for data in events:
                if data is None:
                    await send(_body(b": waiting\n\n", last=False))
                    continue
                if data == _DONE:
                    said_done = True
                    break
                chunk = _json_object(data)
                if chunk.get("error"):
                    await _send_event(send, self._without_key(orjson.dumps(chunk)), last=True)
                    return
                await reply.chunk(chunk)
                await _send_event(send, orjson.dumps(chunk))
        if not said_done and not reply.is_complete:
            raise Unavailable("The model's stream ended before its reply did. Try again.")
        rest = await reply.rest()
        if rest is not None:
            await _send_event(send, orjson.dumps(rest))
        await _send_event(send, _DONE, last=True)

    def _without_key(self, body: bytes) -> bytes:
        """An upstream's error may quote the key that it was given."""
        key = self._outgoing.headers.get("authorization", "").removeprefix("Bearer ")
        if len(key) < _SHORTEST_KEY:
            return body
        return body.replace(key.encode(), b"[proxy_api_key]")

    async def _start(self, send: Send, head: Response) -> None:
        self._has_started = True
        start = {"type": "http.response.start", "status": head.status_code}
        await send(start | {"headers": head.raw_headers})

    async def _send_whole(self, send: Send, response: Response) -> None:
        await self._start(send, response)
        await send(_body(bytes(response.body), last=True))


async def _events(upstream: httpx.Response) -> AsyncGenerator[bytes | None, None]:
    """The data of each server-sent event, and None for each comment that keeps the line open.

    Lines are split as bytes: JSON may hold characters such as U+2028, at which text would split.
    """
    unfinished = b""
    data: list[bytes] = []
    async for received in upstream.aiter_bytes():
        *lines, unfinished = (unfinished + received).split(b"\n")
        for line in lines:
            if line.startswith(b"data:"):
                data.append(line.removeprefix(b"data:").strip())
            elif line.startswith(b":"):
                yield None
            elif data and not line.strip():
                yield b"\n".join(data)
                data = []
    if data:
        yield b"\n".join(data)


async def _send_event(send: Send, data: bytes, *, last: bool = False) -> None:
    await send(_body(b"data: " + data + b"\n\n", last=last))


def _body(data: bytes, *, last: bool) -> Json:
    return {"type": "http.response.body", "body": data, "more_body": not last}


def _json_object(data: bytes) -> Json:
    try:
        answer = orjson.loads(data)
    except orjson.JSONDecodeError:
        answer = None
    if not isinstance(answer, dict):
        raise Unavailable("The model's endpoint did not answer with JSON. Check `proxy_url`.")
    return answer


def _passed_headers(upstream: httpx.Response) -> dict[str, str]:
    headers = dict(_OWN_HEADERS)
    for name, value in upstream.headers.items():
        if name.startswith(_PASSED_HEADERS):
            headers[name] = value
        elif name == "x-request-id":
            headers["x-upstream-request-id"] = value
    return headers


def _refusal(error: Exception) -> Response:
    """A problem that also has `error`, which is where OpenAI's clients look."""
    if isinstance(error, httpx.HTTPError):
        error = Unavailable(
            f"The model's endpoint did not answer ({type(error).__name__}). Check `proxy_url`."
        )
    if not isinstance(error, MemwardenError):
        error = internal_error("proxy", error)
    elif isinstance(error, Unavailable):
        _log.warning("%s", error)
    plain = problem(error)
    fields = orjson.loads(bytes(plain.body))
    fields["error"] = {"message": fields["detail"], "type": fields["type"], "code": None}
    headers = dict(plain.headers)
    del headers["content-length"]
    if type(error) is Conflict:
        headers["x-should-retry"] = "false"  # a retry after an erasure would store the person again
    return Response(orjson.dumps(fields), plain.status_code, headers)
