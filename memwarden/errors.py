"""The one error tree. A message names the cause and the fix, and never repeats content."""

from typing import ClassVar


class MemwardenError(Exception):
    """Base of every error that memwarden raises on purpose. `status` is its HTTP status."""

    status: ClassVar[int] = 500
    title: ClassVar[str] = "Internal error"


class Unauthenticated(MemwardenError):
    """The credential is missing, unknown, expired or revoked."""

    status = 401
    title = "No valid credential"


class Denied(MemwardenError):
    """The policy refuses the request."""

    status = 403
    title = "Denied"


class NotFound(MemwardenError):
    """Absent, erased, or not readable by the caller: the three look alike."""

    status = 404
    title = "Not found"


class Conflict(MemwardenError):
    """The request does not fit the present state, such as a delete under a legal hold."""

    status = 409
    title = "Conflict"


class VersionMismatch(Conflict):
    """The memory is no longer at the version that the caller named."""

    status = 412
    title = "Version mismatch"


class Invalid(MemwardenError):
    """Malformed input."""

    status = 422
    title = "Malformed input"


class TooLarge(Invalid):
    """Input past a named limit."""

    status = 413
    title = "Too large"


class RateLimited(MemwardenError):
    """Too many requests. Try again after `retry_after` seconds."""

    status = 429
    title = "Too many requests"

    def __init__(self, message: str, retry_after: float = 1.0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Unavailable(MemwardenError):
    """A needed part is down, missing or misconfigured.

    A change that was being committed may still have been stored.
    """

    status = 503
    title = "A needed part is unavailable"


class VerificationFailed(MemwardenError):
    """A ciphertext, signature, proof or log does not check out."""

    status = 503
    title = "Verification failed"
