"""Short-lived sealed strings that any replica can open, such as the console's cookie."""

import base64

from memwarden.errors import Unauthenticated, VerificationFailed
from memwarden.gateway.core.parts import Parts
from memwarden.model import SECOND


def seal(parts: Parts, purpose: str, data: bytes, seconds: int) -> str:
    plain = (parts.now() + seconds * SECOND).to_bytes(8) + data
    sealed = parts.vault.service_key("envelope").seal(plain, purpose.encode())
    return base64.urlsafe_b64encode(sealed).decode().rstrip("=")


def unseal(parts: Parts, purpose: str, token: str) -> bytes:
    try:
        plain = parts.vault.service_key("envelope").open(base64.urlsafe_b64decode(token + "=="), purpose.encode())
    except (VerificationFailed, ValueError):
        plain = b""
    if not plain or int.from_bytes(plain[:8]) <= parts.now():
        raise Unauthenticated("The sign-in is missing or has expired. Sign in again.")
    return plain[8:]
