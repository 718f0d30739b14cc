"""Short-lived sealed strings that any replica can open, such as the console's cookie."""

import base64

from memwarden.errors import Unauthenticated, VerificationFailed
from memwarden.gateway.core.services import Services
from memwarden.model import SECOND


def seal(services: Services, purpose: str, data: bytes, seconds: int) -> str:
    """Seal `data` with the time at which it stops opening."""
    plain = (services.now() + seconds * SECOND).to_bytes(8) + data
    sealed = services.vault.service_key("envelope").seal(plain, purpose.encode())
    return base64.urlsafe_b64encode(sealed).decode().rstrip("=")


def unseal(services: Services, purpose: str, token: str) -> bytes:
    """Raises `Unauthenticated` if the token was changed, is for another purpose or has expired."""
    key = services.vault.service_key("envelope")
    try:
        plain = key.open(base64.urlsafe_b64decode(token + "=="), purpose.encode())
    except (VerificationFailed, ValueError):
        plain = b""
    if not plain or int.from_bytes(plain[:8]) <= services.now():
        raise Unauthenticated("The sign-in is missing or has expired. Sign in again.")
    return plain[8:]
