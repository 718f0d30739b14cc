"""An OpenID Connect issuer on loopback: discovery, keys, and the authorization code flow
with PKCE.
"""

import base64
import hashlib
import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote_plus, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, rsa

AUDIENCE, CLIENT_ID = "memwarden", "memwarden-console"


class Issuer:
    """`with Issuer() as issuer`.

    `settings` point a gateway at it, and `user` has the claims of whoever signs in.
    """

    def __init__(self, client_secret=None):
        self.client_secret = client_secret
        self.user = {"sub": "olivia", "roles": ["compliance"]}
        self.keys = {}  # by key id: (algorithm, private key)
        self.requests = []  # the paths that were asked for
        self.broken = None  # (status, body) to answer everything with
        self._codes = {}
        self._server = ThreadingHTTPServer(
            ("127.0.0.1", 0), type("Handler", (_Handler,), {"issuer": self})
        )
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.settings = {
            "oidc_issuer": self.url,
            "oidc_audience": AUDIENCE,
            "oidc_client_id": CLIENT_ID,
        }
        self.settings |= {"oidc_client_secret": client_secret} if client_secret else {}
        self.discovery = {
            "issuer": self.url,
            "jwks_uri": f"{self.url}/keys",
            "authorization_endpoint": f"{self.url}/authorize",
            "token_endpoint": f"{self.url}/token",
            "code_challenge_methods_supported": ["S256"],
        }
        self.rotate()

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    def rotate(self, algorithm="ES256", *, keep_old=True, kid=None, bits=2048):
        """Sign with a new key from now on."""
        key = (
            ec.generate_private_key(ec.SECP256R1())
            if algorithm == "ES256"
            else rsa.generate_private_key(65537, bits)
        )
        self.kid = kid or secrets.token_hex(4)
        self.keys = (self.keys if keep_old else {}) | {self.kid: (algorithm, key)}

    def token(self, **claims):
        """A bearer token for the gateway. A claim that is None is left out."""
        now = int(time.time())
        claims = {
            "iss": self.url,
            "aud": AUDIENCE,
            "sub": "alice",
            "iat": now,
            "exp": now + 600,
        } | claims
        algorithm, key = self.keys[self.kid]
        payload = json.dumps(
            {name: value for name, value in claims.items() if value is not None}
        ).encode()
        return jwt.api_jws.encode(payload, key, algorithm, {"kid": self.kid})

    def published_keys(self):
        return [
            jwt.get_algorithm_by_name(algorithm).to_jwk(key.public_key(), as_dict=True)
            | {"kid": kid, "use": "sig"}
            for kid, (algorithm, key) in self.keys.items()
        ]

    def authorize(self, query):
        """Signs `user` in at once. Gives the URL to go back to, or None for a bad request."""
        expected = {
            "response_type": "code",
            "client_id": CLIENT_ID,
            "code_challenge_method": "S256",
        }
        if not expected.items() <= query.items() or "openid" not in query.get("scope", "").split():
            return None
        if not {"code_challenge", "redirect_uri", "state"} <= query.keys():
            return None
        code = secrets.token_urlsafe()
        self._codes[code] = (query, dict(self.user))
        return f"{query['redirect_uri']}?{urlencode({'code': code, 'state': query['state']})}"

    def exchange(self, form, authorization):
        """The tokens for a code, which works once, or None."""
        asked, user = self._codes.pop(form.get("code"), ({}, None))
        client = (form.get("client_id"), form.get("client_secret"))
        if authorization.startswith("Basic "):
            client = tuple(
                map(unquote_plus, base64.b64decode(authorization[6:]).decode().split(":", 1))
            )
        digest = hashlib.sha256(form.get("code_verifier", "").encode()).digest()
        proof = (base64.urlsafe_b64encode(digest).decode().rstrip("="), form.get("redirect_uri"))
        if proof != (asked.get("code_challenge"), asked.get("redirect_uri")):
            return None
        if form.get("grant_type") != "authorization_code" or client != (
            CLIENT_ID,
            self.client_secret,
        ):
            return None
        id_token = self.token(**{"aud": CLIENT_ID, "nonce": asked.get("nonce"), **user})
        return {
            "token_type": "Bearer",
            "expires_in": 600,
            "access_token": self.token(**user),
            "id_token": id_token,
        }


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        issuer, url = self.issuer, urlsplit(self.path)
        issuer.requests.append(url.path)
        if issuer.broken:
            self._answer(*issuer.broken)
        elif url.path == "/.well-known/openid-configuration":
            self._answer(200, issuer.discovery)
        elif url.path == "/keys":
            self._answer(200, {"keys": issuer.published_keys()})
        elif url.path == "/authorize" and (
            location := issuer.authorize(dict(parse_qsl(url.query)))
        ):
            self._answer(302, {}, Location=location)
        else:
            self._answer(400, {"error": "invalid_request"})

    def do_POST(self):
        issuer = self.issuer
        issuer.requests.append(self.path)
        form = dict(parse_qsl(self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()))
        if issuer.broken:
            self._answer(*issuer.broken)
        elif self.path == "/token" and (
            tokens := issuer.exchange(form, self.headers.get("Authorization", ""))
        ):
            self._answer(200, tokens)
        else:
            self._answer(400, {"error": "invalid_grant"})

    def _answer(self, status, body, **headers):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(data),
            **headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
