"""Errors as RFC 9457 problems."""

import logging
import math

import orjson
from starlette.responses import Response

from memwarden import errors
from memwarden.errors import MemwardenError, RateLimited, Unauthenticated, Unavailable

MEDIA_TYPE = "application/problem+json"
_log = logging.getLogger(__name__)


def problem(error: MemwardenError) -> Response:
    """The response for one of our errors."""
    headers = {}
    if isinstance(error, Unauthenticated):
        headers["WWW-Authenticate"] = "Bearer"
    if isinstance(error, RateLimited):
        headers["Retry-After"] = str(max(1, math.ceil(error.retry_after)))
    if isinstance(error, Unavailable):
        headers["Retry-After"] = "1"
    return problem_response(_public_name(error), error.status, error.title, str(error), headers)


def internal_error(action: str, error: Exception) -> MemwardenError:
    """Log where an unexpected error happened, and return the error that the caller gets."""
    blank = RuntimeError()  # the error's own message might hold content
    _log.error("%s failed", action, exc_info=(type(error), blank, error.__traceback__))
    return MemwardenError("The gateway failed, and returned no data. Its log has the place.")


def problem_response(
    name: str, status: int, title: str, detail: str, headers: dict[str, str]
) -> Response:
    """A problem whose type names the error class that a client should raise."""
    body = {"type": f"urn:memwarden:{name}", "title": title, "status": status, "detail": detail}
    return Response(orjson.dumps(body), status, headers, MEDIA_TYPE)


def _public_name(error: MemwardenError) -> str:
    """The name of its nearest class in `memwarden.errors`."""
    for kind in type(error).__mro__:
        if kind.__module__ == errors.__name__:
            return kind.__name__
    return MemwardenError.__name__
