"""From a request to its place in the queues."""

import asyncio
import hashlib
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from starlette.requests import Request

from memwarden.gateway.doors.http.queues import Queues, Share
from memwarden.gateway.doors.http.requests import may_be_large
from memwarden.gateway.pipeline import Caller, Pipeline

_UNKNOWN = Share("", "")  # all who have not been authenticated yet
_CREDENTIALS_KEPT = 20_000


class Admission:
    """Finds out whose share a request counts against.

    It remembers that for each credential, to save a trip to the database. That only decides a
    place in a queue: the pipeline authenticates every request again.
    """

    def __init__(self, pipeline: Pipeline) -> None:
        self.queues = Queues(pipeline.settings)
        self._pipeline = pipeline
        self._shares: OrderedDict[bytes, Share] = OrderedDict()

    async def share_of(
        self, request: Request, credential_of: Callable[[Request], str | Caller]
    ) -> Share:
        """Raises `Unauthenticated`, before a stranger's body is buffered."""
        headers = request.headers
        secrets = (headers.get("authorization"), headers.get("cookie"))
        digest = hashlib.sha256(repr(secrets).encode()).digest()
        share = self._shares.get(digest)
        if share is not None and not may_be_large(request):
            self._shares.move_to_end(digest)
            return share

        with self.queues.place(share or _UNKNOWN) as place:
            caller = await place.run(
                "quick", lambda: self._pipeline.identify(credential_of(request))
            )
        share = Share(caller.principal.tenant, caller.limited_as)
        self._shares[digest] = share
        if len(self._shares) > _CREDENTIALS_KEPT:
            self._shares.popitem(last=False)
        return share


@contextmanager
def hang_up_of(request: Request) -> Iterator[asyncio.Future[Any]]:
    """A future that is done once the caller has hung up. The body must have been read."""
    future: asyncio.Future[Any] = asyncio.ensure_future(request.receive())
    try:
        yield future
    finally:
        future.cancel()
