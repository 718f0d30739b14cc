"""Everything under /console: the files, the sign-in, and each action again under /console/api."""

import hashlib
from collections.abc import Awaitable, Callable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from anyio import to_thread
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response

from memwarden.errors import MemwardenError, NotFound
from memwarden.gateway.doors.http.console import oidc, sessions
from memwarden.gateway.doors.http.console.cookies import PATH
from memwarden.gateway.doors.http.endpoints import actions_in_route_order, endpoint_for
from memwarden.gateway.doors.http.problems import problem
from memwarden.gateway.doors.http.requests import read_body
from memwarden.gateway.pipeline import Pipeline

_STATIC = Path(__file__).parent / "static"
_MEDIA_TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
}
_MOST_SIGN_IN_BYTES = 8192
_HEADERS = {
    # With Trusted Types required and none allowed, no string is parsed as markup or script.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_SIGN_IN_ROUTES = (
    ("GET", f"{PATH}/session", sessions.show),
    ("POST", f"{PATH}/session", sessions.sign_in),
    ("DELETE", f"{PATH}/session", sessions.sign_out),
    ("GET", f"{PATH}/oidc/start", oidc.start),
    ("GET", oidc.CALLBACK, oidc.finish),
)


class _File(NamedTuple):
    content: bytes
    media_type: str
    etag: str


def mount(app: Starlette, pipeline: Pipeline) -> None:
    """Add the console to the gateway's app. No route outside /console ever looks at a cookie."""
    for path in (PATH, f"{PATH}/", f"{PATH}/static/{{name:path}}"):
        app.router.add_route(path, console_file, ["GET"])
    for verb, path, handle in _SIGN_IN_ROUTES:
        app.router.add_route(path, _sign_in_endpoint(pipeline, handle), [verb])
    credential_of = partial(sessions.credential_of, pipeline)
    for action in actions_in_route_order():
        verb, path = action.route.split(" ")
        endpoint = endpoint_for(pipeline, action, credential_of)
        app.router.add_route(f"{PATH}/api{path}", endpoint, [verb])


async def console_file(request: Request) -> Response:
    """Serve one of the console's files. The name is looked up, and never becomes a path."""
    file = _files().get(request.path_params.get("name", "index.html"))
    if file is None:
        return problem(NotFound("The console has no such file."))
    headers = _HEADERS | {"Cache-Control": "no-cache", "ETag": file.etag}
    if request.headers.get("if-none-match") == file.etag:
        return Response(None, 304, headers)
    return Response(file.content, 200, headers, file.media_type)


@cache
def _files() -> dict[str, _File]:
    files = {}
    for path in _STATIC.rglob("*"):
        if path.suffix in _MEDIA_TYPES:
            content = path.read_bytes()
            etag = f'"{hashlib.sha256(content).hexdigest()}"'
            name = path.relative_to(_STATIC).as_posix()
            files[name] = _File(content, _MEDIA_TYPES[path.suffix], etag)
    return files


def _sign_in_endpoint(
    pipeline: Pipeline, handle: Callable[[Pipeline, Request, bytes], Response]
) -> Callable[[Request], Awaitable[Response]]:
    async def console_sign_in(request: Request) -> Response:
        try:
            body = await read_body(request, _MOST_SIGN_IN_BYTES)
            response = await to_thread.run_sync(handle, pipeline, request, body)
        except MemwardenError as error:
            response = problem(error)
        response.headers.update(_HEADERS)
        return response

    return console_sign_in
