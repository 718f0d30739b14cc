"""Everything under /console: the files, the sign-in, and each action again under /console/api."""

import hashlib
from collections.abc import Awaitable, Callable
from functools import cache
from pathlib import Path

from anyio import to_thread
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response

from memwarden.errors import MemwardenError, NotFound
from memwarden.gateway.doors.http.console import oidc, sessions
from memwarden.gateway.doors.http.console.cookies import PATH
from memwarden.gateway.doors.http.endpoints import endpoint_for
from memwarden.gateway.doors.http.problems import problem
from memwarden.gateway.doors.http.requests import read_body
from memwarden.gateway.pipeline import Pipeline, actions

_STATIC = Path(__file__).parent / "static"
_MEDIA_TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
}
_MOST_SIGN_IN_BYTES = 8192
_HEADERS = {
    # With Trusted Types required and none allowed, the browser refuses to parse any string as markup or script.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
        "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def mount(app: Starlette, pipeline: Pipeline) -> None:
    """Add the console to the gateway's app. No route outside /console ever looks at a cookie."""
    add = app.router.add_route
    for path in (PATH, f"{PATH}/", f"{PATH}/static/{{name:path}}"):
        add(path, console_file, ["GET"])
    for verb, path, handle in (
        ("GET", f"{PATH}/session", sessions.show),
        ("POST", f"{PATH}/session", sessions.sign_in),
        ("DELETE", f"{PATH}/session", sessions.sign_out),
        ("GET", f"{PATH}/oidc/start", oidc.start),
        ("GET", oidc.CALLBACK, oidc.finish),
    ):
        add(path, _sign_in_endpoint(pipeline, handle), [verb])
    for action in sorted(actions().values(), key=lambda one: "{" in one.route):
        verb, path = action.route.split(" ")
        add(
            f"{PATH}/api{path}",
            endpoint_for(pipeline, action, sessions.credential_of(pipeline)),
            [verb],
        )


async def console_file(request: Request) -> Response:
    """A name is looked up among the files that ship with the console, and never becomes a path."""
    if (found := _files().get(request.path_params.get("name", "index.html"))) is None:
        return problem(NotFound("The console has no such file."))
    content, media_type, tag = found
    headers = _HEADERS | {"Cache-Control": "no-cache", "ETag": tag}
    if request.headers.get("if-none-match") == tag:
        return Response(None, 304, headers)
    return Response(content, 200, headers, media_type)


@cache
def _files() -> dict[str, tuple[bytes, str, str]]:
    contents = {
        path: path.read_bytes() for path in _STATIC.rglob("*") if path.suffix in _MEDIA_TYPES
    }
    return {
        path.relative_to(_STATIC).as_posix(): (
            data,
            _MEDIA_TYPES[path.suffix],
            f'"{hashlib.sha256(data).hexdigest()}"',
        )
        for path, data in contents.items()
    }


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
