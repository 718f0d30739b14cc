"""Single sign-on: OpenID Connect's authorization code flow, with PKCE.

1. `start` keeps a random state, nonce and verifier in a sealed cookie, and sends the browser to the issuer.
2. `finish` accepts only an answer with that state, so nobody can sign this browser in as someone else.
3. It trades the code and the verifier for an ID token, which never reaches the page.
4. The pipeline verifies the token and its nonce. Only then does a session begin.
"""

import base64
import hashlib
import hmac
import secrets
from urllib.parse import quote_plus

import httpx
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from memwarden.errors import MemwardenError, NotFound, Unauthenticated, Unavailable
from memwarden.gateway.doors.http.console import sessions
from memwarden.gateway.doors.http.console.cookies import PATH, Cookie, origin_of
from memwarden.gateway.pipeline import Pipeline
from memwarden.model import Json

CALLBACK = f"{PATH}/oidc/callback"
_FLOW = Cookie(
    "memwarden_sign_in", 600, "lax"
)  # lax, since it must come back with the issuer's redirect
_TIMEOUT_SECONDS = 10


def start(pipeline: Pipeline, request: Request, _: bytes) -> Response:
    if pipeline.settings.oidc_client_id is None:
        raise NotFound("This gateway has no single sign-on. Sign in with an API key.")
    try:
        authorization_url = httpx.URL(pipeline.authenticator.sign_in_endpoints()[0])
    except MemwardenError as error:
        return _failed(pipeline, request, error)
    flow = {name: secrets.token_urlsafe(32) for name in ("state", "nonce", "verifier")}  # 1
    challenge = (
        base64.urlsafe_b64encode(hashlib.sha256(flow["verifier"].encode()).digest())
        .decode()
        .rstrip("=")
    )
    query = {
        **_client(pipeline, request),
        "response_type": "code",
        "scope": pipeline.settings.oidc_scopes,
        "state": flow["state"],
        "nonce": flow["nonce"],
        "code_challenge": challenge,
        "code_challenge_method": "S256",
    }
    response = RedirectResponse(str(authorization_url.copy_merge_params(query)), 303)
    _FLOW.write(pipeline, request, response, flow)
    return response


def finish(pipeline: Pipeline, request: Request, _: bytes) -> Response:
    answer, response = request.query_params, RedirectResponse(PATH, 303)
    try:
        flow = _FLOW.read(pipeline, request)
        if not hmac.compare_digest(answer.get("state", "").encode(), flow["state"].encode()):  # 2
            raise Unauthenticated("That answer belongs to another sign-in. Sign in again.")
        if "code" not in answer:
            raise Unauthenticated(
                "Your identity provider did not sign you in. Try again, or ask an admin for access."
            )
        id_token = _trade(pipeline, request, answer["code"], flow["verifier"])  # 3
        pipeline.authenticator.from_id_token(id_token, nonce=flow["nonce"])  # 4
        sessions.begin(pipeline, request, response, {"id_token": id_token})
    except MemwardenError as error:
        return _failed(pipeline, request, error)
    _FLOW.clear(pipeline, request, response)
    return response


def _trade(pipeline: Pipeline, request: Request, code: str, verifier: str) -> str:
    form = {
        **_client(pipeline, request),
        "grant_type": "authorization_code",
        "code": code,
        "code_verifier": verifier,
    }
    secret = pipeline.settings.oidc_client_secret
    auth = (
        (quote_plus(form["client_id"]), quote_plus(secret.get_secret_value())) if secret else None
    )  # RFC 6749, 2.3.1
    try:
        url = pipeline.authenticator.sign_in_endpoints()[1]
        reply = httpx.post(
            url, data=form, auth=auth, timeout=_TIMEOUT_SECONDS, trust_env=url.startswith("https:")
        )
        tokens = reply.json() if reply.status_code == 200 else None
    except (httpx.HTTPError, ValueError):
        raise Unavailable(
            "Your identity provider did not answer as expected. Try again in a moment."
        ) from None
    if not isinstance(tokens, dict) or not isinstance(tokens.get("id_token"), str):
        raise Unauthenticated(
            f"Your identity provider gave no ID token (HTTP {reply.status_code}). Try again. If it stays so, "
            "an admin must check `oidc_client_id`, `oidc_client_secret` and `oidc_scopes`."
        )
    return str(tokens["id_token"])


def _client(pipeline: Pipeline, request: Request) -> Json:
    return {
        "client_id": pipeline.settings.oidc_client_id,
        "redirect_uri": origin_of(pipeline, request) + CALLBACK,
    }


def _failed(pipeline: Pipeline, request: Request, error: MemwardenError) -> Response:
    """Back to the sign-in page. The message travels sealed, so that no link can put words on that page."""
    response = RedirectResponse(PATH, 303)
    sessions.NOTICE.write(pipeline, request, response, {"message": str(error)})
    _FLOW.clear(pipeline, request, response)
    return response
