"""A short-lived token, bound to one subject (format 1). It is a sealed grant, so nothing is stored.

A grant names the parent API key, whose row is read on every request. A parent that is no key has no
row: its principal is copied, and the token expires when it does, if not before.

The token is `mwt1_`, then a ciphertext of the `Grant` as JSON in unpadded URL-safe base64. It is
sealed under a key of the installation, with the prefix as its context.
"""

import base64
from typing import NamedTuple

import orjson

from memwarden.errors import Unauthenticated, VerificationFailed
from memwarden.keyvault import Vault
from memwarden.model import DEFAULT_TENANT

PREFIX = "mwt1_"

_PURPOSE = "subject token"


class Grant(NamedTuple):
    """What a token holds."""

    handle: str
    expires_at: int
    key: str | None
    credential: str | None
    name: str
    roles: list[str]
    teams: list[str]
    tenant: str = DEFAULT_TENANT  # its id


def seal(vault: Vault, grant: Grant) -> str:
    """The token for a grant."""
    sealed = vault.installation_key(_PURPOSE).seal(orjson.dumps(grant._asdict()), PREFIX.encode())
    return _text(sealed)


def unseal(vault: Vault, token: str) -> Grant:
    """The grant in a token. Raises `Unauthenticated`."""
    refusal = Unauthenticated(
        "This token was not minted by this gateway, or was changed. Ask for a new one."
    )
    try:
        sealed = base64.urlsafe_b64decode(token.removeprefix(PREFIX) + "==")
        if _text(sealed) != token:  # the decoder skips what it does not know
            raise refusal
        return Grant(**orjson.loads(vault.installation_key(_PURPOSE).open(sealed, PREFIX.encode())))
    except (ValueError, VerificationFailed):
        raise refusal from None


def _text(sealed: bytes) -> str:
    return PREFIX + base64.urlsafe_b64encode(sealed).decode().rstrip("=")
