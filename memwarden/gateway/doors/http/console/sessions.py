"""Who is signed in.

- The cookie holds the credential itself, so each request authenticates anew and a revocation
  holds at once.
- Every call needs the session's CSRF token, reads too: a read is an audit entry in the person's
  name.
- Whatever is not a GET must also come from the console's own origin.
"""

import hmac
import secrets

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from memwarden.errors import Denied, Invalid, Unauthenticated
from memwarden.gateway.doors.http.console.cookies import Cookie, origin_of
from memwarden.gateway.doors.http.requests import parse_json
from memwarden.gateway.pipeline import Caller, Pipeline
from memwarden.model import Json

SESSION = Cookie("memwarden_session", 8 * 3600)
NOTICE = Cookie("memwarden_notice", 60)  # why single sign-on failed, for the sign-in page to show


def credential_of(pipeline: Pipeline, request: Request) -> str | Caller:
    """The credential of a request's session, once its origin and CSRF token have been checked."""
    return _credential(pipeline, _checked_session(pipeline, request))


def begin(pipeline: Pipeline, request: Request, response: Response, credential: Json) -> None:
    """Start a session for a credential that has been verified."""
    SESSION.write(pipeline, request, response, {**credential, "csrf": secrets.token_urlsafe(24)})


def show(pipeline: Pipeline, request: Request, _: bytes) -> Response:
    """The CSRF token if someone is signed in, or else why not. Only this origin can read it."""
    csrf = None
    key_id = None
    message = None
    try:
        if NOTICE.name in request.cookies:
            message = NOTICE.read(pipeline, request)["message"]
        if SESSION.name in request.cookies:
            session = SESSION.read(pipeline, request)
            key_id = pipeline.identify(_credential(pipeline, session)).key
            csrf = session["csrf"]
    except Unauthenticated as error:
        message = message or str(error)

    has_sso = pipeline.settings.oidc_client_id is not None
    response = JSONResponse({"sso": has_sso, "csrf": csrf, "key_id": key_id, "message": message})
    if NOTICE.name in request.cookies:
        NOTICE.clear(pipeline, request, response)
    if SESSION.name in request.cookies and csrf is None:
        SESSION.clear(pipeline, request, response)
    return response


def sign_in(pipeline: Pipeline, request: Request, body: bytes) -> Response:
    """Start a session with an API key."""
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
    """Have the browser drop its session."""
    _checked_session(pipeline, request)
    response = Response(status_code=204)
    SESSION.clear(pipeline, request, response)
    return response


def _credential(pipeline: Pipeline, session: Json) -> str | Caller:
    if "key" in session:
        return str(session["key"])
    return pipeline.authenticator.from_id_token(session["id_token"])


def _checked_session(pipeline: Pipeline, request: Request) -> Json:
    session = SESSION.read(pipeline, request)
    if request.method != "GET" or "origin" in request.headers:
        _require_own_origin(pipeline, request)
    given = request.headers.get("x-csrf-token", "")
    if not hmac.compare_digest(given.encode(), session["csrf"].encode()):
        raise Denied("This page belongs to another sign-in, so nothing was done. Reload it.")
    return session


def _require_own_origin(pipeline: Pipeline, request: Request) -> None:
    if request.headers.get("origin") != origin_of(pipeline, request):
        raise Denied(
            "This request did not come from the console's own address, so nothing was done. "
            "Behind a proxy, set `public_url` to the address that browsers use."
        )
