"""What an OpenID Connect issuer publishes: its endpoints and its keys.

No token can choose a URL, or make the gateway ask more than once in `REFETCH_SECONDS`.
"""

import logging
import threading
from collections.abc import Iterator
from contextlib import suppress
from time import monotonic
from typing import NamedTuple

import jwt
import orjson

from memwarden.errors import Unavailable
from memwarden.gateway.settings import Settings
from memwarden.gateway.settings.identity import trusted_url
from memwarden.model import Json
from memwarden.network import may_use_proxy

REFETCH_SECONDS = 10
FRESH_SECONDS = 300  # a key that the issuer withdraws works for at most this long
USABLE_SECONDS = 3600  # or for this long, if the issuer is down
TIMEOUT_SECONDS = 3
MAX_DOCUMENT_BYTES = 1 << 20

_NEVER = float("-inf")
_log = logging.getLogger(__name__)


class _Published(NamedTuple):
    keys: list[jwt.PyJWK]
    fetched_at: float


class Issuer:
    """One issuer, with what it last published."""

    def __init__(self, url: str, settings: Settings) -> None:
        self.url = url
        self._settings = settings
        self._published = _Published([], _NEVER)
        self._discovered: Json = {}
        self._asked_at = _NEVER
        self._failure: str | None = None
        self._asking = threading.Lock()

    def signing_keys(self) -> Iterator[jwt.PyJWK]:
        """The known keys and then, if none of them fitted, those that the issuer has now."""
        if monotonic() - self._published.fetched_at > FRESH_SECONDS:
            self._refresh()
        known = self._published
        if monotonic() - known.fetched_at <= USABLE_SECONDS:
            yield from known.keys
        self._refresh()
        if self._failure is not None:
            raise Unavailable(self._failure)
        if self._published is not known:
            yield from self._published.keys

    def endpoint(self, name: str) -> str:
        """A URL from the discovery document."""
        self._discovered = self._discovered or self._discover()
        return _url_in(self._discovered, name)

    def _refresh(self) -> None:
        # An issuer that hangs holds up one thread, and no more.
        if not self._asking.acquire(blocking=self._failure is None):
            return
        try:
            if monotonic() - self._asked_at >= REFETCH_SECONDS:
                try:
                    self._published = _Published(self._fetch_keys(), monotonic())
                    self._failure = None
                except Unavailable as error:
                    self._failure = str(error)
                    _log.warning("%s", error)
                self._asked_at = monotonic()
        finally:
            self._asking.release()

    def _discover(self) -> Json:
        document = _fetch(
            f"{self.url.rstrip('/')}/.well-known/openid-configuration", "discovery document"
        )
        if document.get("issuer") != self.url:
            raise Unavailable(
                "The discovery document names another issuer. "
                "Set `oidc_issuer` to exactly its `issuer`."
            )
        return document

    def _fetch_keys(self) -> list[jwt.PyJWK]:
        url = self._settings.oidc_jwks_url
        if url is None:
            self._discovered = self._discover()
            url = self.endpoint("jwks_uri")
        listed = _fetch(url, "keys").get("keys")
        if isinstance(listed, list):
            keys = []
            for published in listed:
                keys += self._usable_keys(published)
            if keys:
                return keys
            self._published = _Published([], _NEVER)  # it has withdrawn them all
        raise Unavailable(
            "The OIDC issuer has no signing key for any of `oidc_algorithms`. Check that setting."
        )

    def _usable_keys(self, published: object) -> list[jwt.PyJWK]:
        """One published key, once for each allowed algorithm that it can serve."""
        if not isinstance(published, dict) or published.get("use", "sig") != "sig":
            return []
        keys = []
        for algorithm in self._settings.oidc_algorithms:
            if published.get("alg", algorithm) != algorithm:
                continue
            with suppress(jwt.PyJWTError, ValueError, TypeError):  # of another type, or broken
                keys.append(jwt.PyJWK(published, algorithm))
        return keys


def _url_in(document: Json, name: str) -> str:
    try:
        return trusted_url(str(document.get(name)))
    except ValueError as error:
        raise Unavailable(f"The OIDC issuer's `{name}` cannot be used: {error}.") from None


def _fetch(url: str, what: str) -> Json:
    import httpx  # every command imports this module, and few need an issuer

    body = bytearray()
    deadline = monotonic() + TIMEOUT_SECONDS
    try:
        with httpx.stream(
            "GET", url, timeout=TIMEOUT_SECONDS, trust_env=may_use_proxy(url)
        ) as response:
            cause = f"HTTP {response.status_code}"
            if response.status_code == 200:
                cause = "too large, too slow or no JSON object"
                for chunk in response.iter_bytes():
                    body += chunk
                    if len(body) > MAX_DOCUMENT_BYTES or monotonic() > deadline:
                        break
                else:
                    document = orjson.loads(body)
                    if isinstance(document, dict):
                        return document
    except (httpx.HTTPError, httpx.InvalidURL, orjson.JSONDecodeError) as error:
        cause = type(error).__name__
    raise Unavailable(
        f"Cannot get the OIDC issuer's {what} ({cause}), so nothing was done. Check the issuer."
    )
