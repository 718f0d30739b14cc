"""Single sign-on: OpenID Connect's authorization code flow with PKCE, through Authlib.

1. `start` keeps a random state, nonce and verifier in a sealed cookie, and sends the browser to
   the issuer.
2. `finish` accepts only an answer with that state, so nobody can sign this browser in as someone
   else.
3. It exchanges the code and the verifier for an ID token, which never reaches the page.
4. The pipeline verifies the token and its nonce. Only then does a session begin.
"""

import hmac
import secrets

import httpx
import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.httpx_client import OAuth2Client
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from memwarden.errors import MemwardenError, NotFound, Unauthenticated, Unavailable
from memwarden.gateway.doors.http.console import sessions
from memwarden.gateway.doors.http.console.cookies import PATH, Cookie, origin_of
from memwarden.gateway.pipeline import Pipeline
from memwarden.network import may_use_proxy

CALLBACK = f"{PATH}/oidc/callback"
# It is lax, since it must come back with the issuer's redirect.
_FLOW = Cookie("memwarden_sign_in", 600, "lax")
_TIMEOUT_SECONDS = 10


def start(pipeline: Pipeline, request: Request, _: bytes) -> Response:
    """Send the browser to the issuer."""
    if pipeline.settings.oidc_client_id is None:
        raise NotFound("This gateway has no single sign-on. Sign in with an API key.")
    try:
        authorization_url, _token_url = pipeline.authenticator.sign_in_endpoints()
    except MemwardenError as error:
        return _failed(pipeline, request, error)
    flow = {name: secrets.token_urlsafe(32) for name in ("state", "nonce", "verifier")}  # 1
    with _oauth_client(pipeline, request, authorization_url) as client:
        url, _state = client.create_authorization_url(
            authorization_url,
            state=flow["state"],
            code_verifier=flow["verifier"],
            nonce=flow["nonce"],
        )
    response = RedirectResponse(url, 303)
    _FLOW.write(pipeline, request, response, flow)
    return response


def finish(pipeline: Pipeline, request: Request, _: bytes) -> Response:
    """Check the issuer's answer, and begin a session."""
    answer = request.query_params
    response = RedirectResponse(PATH, 303)
    try:
        flow = _FLOW.read(pipeline, request)
        if not hmac.compare_digest(answer.get("state", "").encode(), flow["state"].encode()):  # 2
            raise Unauthenticated("That answer belongs to another sign-in. Sign in again.")
        if not answer.get("code"):
            raise Unauthenticated(
                "Your identity provider did not sign you in. Try again, or ask an admin for access."
            )
        id_token = _fetch_id_token(pipeline, request, answer["code"], flow["verifier"])  # 3
        pipeline.authenticator.from_id_token(id_token, nonce=flow["nonce"])  # 4
        sessions.begin(pipeline, request, response, {"id_token": id_token})
    except MemwardenError as error:
        return _failed(pipeline, request, error)
    _FLOW.clear(pipeline, request, response)
    return response


def _oauth_client(pipeline: Pipeline, request: Request, endpoint: str) -> OAuth2Client:
    settings = pipeline.settings
    secret = None
    if settings.oidc_client_secret:
        secret = settings.oidc_client_secret.get_secret_value()
    trust_env = may_use_proxy(endpoint)
    return OAuth2Client(
        settings.oidc_client_id,
        secret,
        scope=settings.oidc_scopes,
        redirect_uri=origin_of(pipeline, request) + CALLBACK,
        code_challenge_method="S256",
        timeout=_TIMEOUT_SECONDS,
        trust_env=trust_env,
        verify=httpx.create_ssl_context(trust_env=trust_env),  # as for the issuer's keys
    )


def _fetch_id_token(pipeline: Pipeline, request: Request, code: str, verifier: str) -> str:
    _authorization_url, token_url = pipeline.authenticator.sign_in_endpoints()
    try:
        with _oauth_client(pipeline, request, token_url) as client:
            client.register_compliance_hook("access_token_response", _require_success)
            tokens = client.fetch_token(
                token_url, grant_type="authorization_code", code=code, code_verifier=verifier
            )
    except AuthlibBaseError:
        raise _no_id_token(200) from None
    except (httpx2.HTTPError, ValueError):
        raise Unavailable(
            "Your identity provider did not answer as expected. Try again in a moment."
        ) from None
    id_token = tokens.get("id_token")
    if not isinstance(id_token, str):
        raise _no_id_token(200)
    return id_token


def _require_success(reply: httpx2.Response) -> httpx2.Response:
    """Authlib would also take a token from a redirect or a refusal."""
    if reply.status_code != 200:
        raise _no_id_token(reply.status_code)
    return reply


def _no_id_token(status: int) -> Unauthenticated:
    return Unauthenticated(
        f"Your identity provider gave no ID token (HTTP {status}). Try again. If it stays so, "
        "an admin must check `oidc_client_id`, `oidc_client_secret` and `oidc_scopes`."
    )


def _failed(pipeline: Pipeline, request: Request, error: MemwardenError) -> Response:
    """Back to the sign-in page. The message is sealed, so that no link can put words there."""
    response = RedirectResponse(PATH, 303)
    sessions.NOTICE.write(pipeline, request, response, {"message": str(error)})
    _FLOW.clear(pipeline, request, response)
    return response
