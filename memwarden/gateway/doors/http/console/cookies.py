"""Cookies that no script can read and only the gateway can open. Any replica opens them, until their time is up."""

from typing import Literal, NamedTuple

import orjson
from starlette.requests import Request
from starlette.responses import Response

from memwarden.errors import TooLarge
from memwarden.gateway.pipeline import Pipeline
from memwarden.model import Json

PATH = "/console"
_MOST_BYTES = 4000  # browsers drop a cookie of more than 4,096 in silence


def origin_of(pipeline: Pipeline, request: Request) -> str:
    """Where the browser reaches the gateway, spelled as in its Origin header."""
    origin = (
        (pipeline.settings.public_url or f"{request.url.scheme}://{request.url.netloc}")
        .rstrip("/")
        .lower()
    )
    return origin.removesuffix(":443" if origin.startswith("https:") else ":80")


class Cookie(NamedTuple):
    name: str
    seconds: int
    same_site: Literal["strict", "lax"] = "strict"

    def write(
        self, pipeline: Pipeline, request: Request, response: Response, content: Json
    ) -> None:
        sealed = pipeline.seal(self._purpose, orjson.dumps(content), self.seconds)
        if len(sealed) > _MOST_BYTES:
            raise TooLarge(
                "The credential is too large for a cookie. Have the issuer put fewer claims in its ID token."
            )
        self._set(pipeline, request, response, sealed, self.seconds)

    def read(self, pipeline: Pipeline, request: Request) -> Json:
        """Raises `Unauthenticated` if it is missing, altered or expired."""
        content: Json = orjson.loads(
            pipeline.unseal(self._purpose, request.cookies.get(self.name, ""))
        )
        return content

    def clear(self, pipeline: Pipeline, request: Request, response: Response) -> None:
        self._set(pipeline, request, response, "", 0)

    @property
    def _purpose(self) -> str:
        return f"{self.name} 1"  # the version of its content

    def _set(
        self, pipeline: Pipeline, request: Request, response: Response, value: str, seconds: int
    ) -> None:
        secure = origin_of(pipeline, request).startswith("https:")
        response.set_cookie(
            self.name,
            value,
            seconds,
            path=PATH,
            secure=secure,
            httponly=True,
            samesite=self.same_site,
        )
