"""How the gateway gets its token for Vault or OpenBao, and keeps it alive."""

import math
import threading
from collections.abc import Callable
from pathlib import Path
from time import monotonic
from typing import Any

from memwarden.errors import Unavailable
from memwarden.model import Json

# Takes an hvac client, and returns a token.
Method = Callable[[Any], str]


def given_token(token: str) -> Method:
    """A token from the settings."""
    return lambda client: token


def token_file(path: Path) -> Method:
    """A token that something else keeps in a file, such as Vault Agent."""
    return lambda client: _read(path)


def approle(role_id: str, secret_id: str, mount: str) -> Method:
    """Log in with an AppRole."""

    def log_in(client: Any) -> str:
        return _token_in(client.auth.approle.login(role_id, secret_id, mount_point=mount))

    return log_in


def kubernetes(role: str, jwt_file: Path, mount: str) -> Method:
    """Log in with the pod's service account. Kubernetes replaces the file, so it is read anew."""

    def log_in(client: Any) -> str:
        return _token_in(client.auth.kubernetes.login(role, _read(jwt_file), mount_point=mount))

    return log_in


class Login:
    """One process's token. It is renewed at half of its life, and replaced once it has ended."""

    def __init__(self, method: Method) -> None:
        self._method = method
        self._token: str | None = None
        self._renew_at = 0.0
        self._lock = threading.Lock()

    def authenticate(self, client: Any) -> None:
        """Give an hvac client a token that is believed to work."""
        with self._lock:
            client.token = self._token
            if self._token is None or not client.is_authenticated():
                self._token = self._method(client)
                self._renew_at = 0.0
                client.token = self._token
            if monotonic() >= self._renew_at:
                self._renew_at = monotonic() + _renew(client) / 2


def _renew(client: Any) -> float:
    """Return the seconds that the token now has. It is infinite if renewing cannot help."""
    from hvac.exceptions import Forbidden, InvalidRequest

    try:
        seconds: float = client.auth.token.renew_self()["auth"]["lease_duration"]
    except (Forbidden, InvalidRequest):  # it has ended, or cannot be renewed
        return math.inf
    return seconds or math.inf


def _token_in(answer: Json) -> str:
    return str(answer["auth"]["client_token"])


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig").strip()
    except OSError as error:
        raise Unavailable(f"Cannot read the token file {path}: {error.strerror}.") from None
