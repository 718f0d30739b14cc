"""Who is signed in.

- The cookie holds the credential itself, so each request authenticates anew and a revocation holds at once.
- Every call needs the session's CSRF token, reads too: a read is an audit entry in the person's name.
- Whatever is not a GET must also come from the console's own origin.
"""

import hmac
import secrets
from collections.abc import Callable

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from memwarden.errors import Denied, Invalid, Unauthenticated
from memwarden.gateway.doors.http.console.cookies import Cookie, origin_of
from memwarden.gateway.doors.http.requests import parse_json
from memwarden.gateway.pipeline import Caller, Pipeline
from memwarden.model import Json

SESSION = Cookie("memwarden_session", 8 * 3600)
NOTICE = Cookie("memwarden_notice", 60)  # why single sign-on failed, for the sign-in page to show


def credential_of(pipeline: Pipeline) -> Callable[[Request], str | Caller]:
    return lambda request: _credential(pipeline, _checked_session(pipeline, request))


def begin(pipeline: Pipeline, request: Request, response: Response, credential: Json) -> None:
    SESSION.write(pipeline, request, response, {**credential, "csrf": secrets.token_urlsafe(24)})


def show(pipeline: Pipeline, request: Request, _: bytes) -> Response:
    """The CSRF token if someone is signed in, which only a page of this origin can read. Else why not."""
    state: Json = {
        "sso": pipeline.settings.oidc_client_id is not None,
        "csrf": None,
        "message": None,
    }
    try:
        if NOTICE.name in request.cookies:
            state["message"] = NOTICE.read(pipeline, request)["message"]
        if SESSION.name in request.cookies:
            session = SESSION.read(pipeline, request)
            pipeline.identify(_credential(pipeline, session))
            state["csrf"] = session["csrf"]
    except Unauthenticated as error:
        state["message"] = state["message"] or str(error)
    response = JSONResponse(state)
    for cookie in (NOTICE,) if state["csrf"] else (NOTICE, SESSION):
        if cookie.name in request.cookies:
            cookie.clear(pipeline, request, response)
    return response


def sign_in(pipeline: Pipeline, request: Request, body: bytes) -> Response:
    _require_own_origin(pipeline, request)
    fields = parse_json(body)
    if list(fields) != ["key"] or not isinstance(fields["key"], str):
        raise Invalid("Enter an API key.")
    try:
        pipeline.identify(fields["key"])
    except Unauthenticated:
        raise Unauthenticated(
            "That key is unknown, expired or revoked. Check it, or ask an admin for one."
        ) from None
    response = Response(status_code=204)
    begin(pipeline, request, response, fields)
    return response


def sign_out(pipeline: Pipeline, request: Request, _: bytes) -> Response:
    _checked_session(pipeline, request)
    response = Response(status_code=204)
    SESSION.clear(pipeline, request, response)
    return response


def _credential(pipeline: Pipeline, session: Json) -> str | Caller:
    return (
        str(session["key"])
        if "key" in session
        else pipeline.authenticator.from_id_token(session["id_token"])
    )


def _checked_session(pipeline: Pipeline, request: Request) -> Json:
    session = SESSION.read(pipeline, request)
    if request.method != "GET" or "origin" in request.headers:
        _require_own_origin(pipeline, request)
    if not hmac.compare_digest(
        request.headers.get("x-csrf-token", "").encode(), session["csrf"].encode()
    ):
        raise Denied("This page belongs to another sign-in, so nothing was done. Reload it.")
    return session


def _require_own_origin(pipeline: Pipeline, request: Request) -> None:
    if request.headers.get("origin") != origin_of(pipeline, request):
        raise Denied(
            "This request did not come from the console's own address, so nothing was done. "
            "Behind a proxy, set `public_url` to the address that browsers use."
        )
