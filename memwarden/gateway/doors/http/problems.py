"""Errors as RFC 9457 problems."""

import math

import orjson
from starlette.responses import Response

from memwarden import errors
from memwarden.errors import MemwardenError, RateLimited, Unauthenticated

MEDIA_TYPE = "application/problem+json"


def problem(error: MemwardenError) -> Response:
    public = next(kind for kind in type(error).__mro__ if kind.__module__ == errors.__name__)
    headers = {"WWW-Authenticate": "Bearer"} if isinstance(error, Unauthenticated) else {}
    if isinstance(error, RateLimited):
        headers["Retry-After"] = str(max(1, math.ceil(error.retry_after)))
    return problem_response(public.__name__, error.status, error.title, str(error), headers)


def problem_response(
    name: str, status: int, title: str, detail: str, headers: dict[str, str]
) -> Response:
    body = {"type": f"urn:memwarden:{name}", "title": title, "status": status, "detail": detail}
    return Response(orjson.dumps(body), status, headers, MEDIA_TYPE)
