"""Sealed cookies, which no script can read. Any replica opens them, until they expire."""

from typing import Literal, NamedTuple

import orjson
from starlette.requests import Request
from starlette.responses import Response

from memwarden.errors import TooLarge
from memwarden.gateway.pipeline import Pipeline
from memwarden.model import Json

PATH = "/console"
_MOST_BYTES = 4000  # browsers silently drop a cookie of more than 4,096
_MOST_PARTS = 5  # enough for the 200 groups that Entra ID puts in a token


def origin_of(pipeline: Pipeline, request: Request) -> str:
    """Where the browser reaches the gateway, spelled as in its Origin header."""
    url = pipeline.settings.public_url or f"{request.url.scheme}://{request.url.netloc}"
    origin = url.rstrip("/").lower()
    if origin.startswith("https:"):
        return origin.removesuffix(":443")
    return origin.removesuffix(":80")


class Cookie(NamedTuple):
    """One kind of cookie, and how long it lasts."""

    name: str
    seconds: int
    same_site: Literal["strict", "lax"] = "strict"

    def write(
        self, pipeline: Pipeline, request: Request, response: Response, content: Json
    ) -> None:
        """Seal the content, and set the cookie on the response."""
        sealed = pipeline.seal(self._purpose, orjson.dumps(content), self.seconds)
        if len(sealed) > _MOST_PARTS * _MOST_BYTES:
            raise TooLarge(
                "The credential is too large for a cookie. "
                "Have the issuer put fewer claims in its ID token."
            )
        self._set(pipeline, request, response, sealed)

    def read(self, pipeline: Pipeline, request: Request) -> Json:
        """The content. Raises `Unauthenticated` if it is missing, altered or expired."""
        sealed = "".join([request.cookies.get(name, "") for name in self._part_names()])
        content: Json = orjson.loads(pipeline.unseal(self._purpose, sealed))
        return content

    def clear(self, pipeline: Pipeline, request: Request, response: Response) -> None:
        """Have the browser drop the cookie."""
        self._set(pipeline, request, response, "")

    @property
    def _purpose(self) -> str:
        return f"{self.name} 1"  # the version of its content

    def _part_names(self) -> list[str]:
        return [self.name, *(f"{self.name}_{part}" for part in range(1, _MOST_PARTS))]

    def _set(self, pipeline: Pipeline, request: Request, response: Response, value: str) -> None:
        """Spread the value over as many cookies as it needs, and drop the parts left over."""
        for number, name in enumerate(self._part_names()):
            part = value[number * _MOST_BYTES : (number + 1) * _MOST_BYTES]
            if number and not part and name not in request.cookies:
                continue
            response.set_cookie(
                name,
                part,
                max_age=self.seconds if part else 0,
                path=PATH,
                secure=origin_of(pipeline, request).startswith("https:"),
                httponly=True,
                samesite=self.same_site,
            )
