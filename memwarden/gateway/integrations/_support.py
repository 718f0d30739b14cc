"""What the adapters share. Each is written once, blocking, and `in_thread` makes it awaitable."""

import json
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import metadata
from typing import Any, TypeVar

import anyio.from_thread
import anyio.to_thread

from memwarden.client.calls import Awaiting, Blocking, Call, Calls
from memwarden.client.memory import Memory
from memwarden.errors import Denied, Invalid, Unavailable
from memwarden.model import Json

T = TypeVar("T")

TOOL_ROLES = ("tool", "function")  # of a chat message that holds what a tool returned
_log = logging.getLogger(__name__)
_CONTROLS = {code: f"\\u{code:04x}" for code in range(0x7F, 0xA0)}


class MissingExtra(Unavailable, ImportError):
    """An adapter was imported without its framework."""


@contextmanager
def extra(name: str) -> Iterator[None]:
    """Turn a failed import into an error that names the extra to install."""
    try:
        yield
    except ImportError as error:
        raise MissingExtra(
            f"This needs the {name} extra. Install memwarden[{name}], or memwarden-client[{name}], "
            "from where you got memwarden."
        ) from error


def installed_version() -> str:
    """The version of whichever distribution this came with."""
    try:
        return metadata.version("memwarden")
    except metadata.PackageNotFoundError:
        return metadata.version("memwarden-client")


class Caller(Calls, Blocking):
    """Blocking calls through any client, each with the adapter's justification."""

    def __init__(self, memory: Calls, justification: str | None = None) -> None:
        if not isinstance(memory, Blocking | Awaiting):
            raise Invalid(
                "Give a `Client`, an `AsyncClient`, or what `Gateway.as_principal` returns."
            )
        self._memory: Blocking | Awaiting = memory
        self._default_fields: Json = {}
        if justification is not None:
            self._default_fields["justification"] = justification

    def require_blocking(self) -> None:
        """Raise `Invalid` if the client works only under an event loop."""
        if isinstance(self._memory, Awaiting):
            raise Invalid(
                "An `AsyncClient` serves only calls that are awaited. A `Client` serves both kinds."
            )

    def every(self, **filters: Any) -> Iterator[Memory]:
        """All pages of a list, fetched as they are needed."""
        page = self.list_memories(**filters)
        yield from page.memories
        while page.next_cursor is not None:
            page = self.list_memories(**filters, cursor=page.next_cursor)
            yield from page.memories

    def may_cross_subjects(self) -> bool:
        """Whether the principal has the `search_all` operation."""
        return "search_all" in self.whoami()["operations"]

    def _send(self, call: Call[T]) -> T:
        call = call._replace(fields=self._default_fields | call.fields)
        if isinstance(self._memory, Awaiting):
            # This is under `in_thread`, so the call goes back to the caller's event loop.
            return anyio.from_thread.run(self._memory._send, call)
        return self._memory._send(call)


async def in_thread(work: Callable[..., T], *arguments: Any) -> T:
    """Run blocking work without blocking the event loop."""
    return await anyio.to_thread.run_sync(work, *arguments)


@contextmanager
def crossing(what: str, instead: str) -> Iterator[None]:
    """Say why a call that never mentioned `search_all` needs it."""
    try:
        yield
    except Denied as error:
        raise Denied(
            f"{what} crosses subjects, which needs the `search_all` operation. {instead} {error}"
        ) from None


def about(subject: str | None) -> Json:
    """The filters for one subject's memories, or for those about nobody, and never both."""
    return {"subject": subject, "only_subject": subject is not None}


def as_subjects(subject: str | None) -> list[str]:
    """The `subjects` of a write about one subject, or about nobody."""
    if subject is None:
        return []
    return [subject]


def all_of(filters: Sequence[Json]) -> Json:
    """One metadata filter that needs every one of `filters`.

    An object's keys must all hold, and an `or` with a single choice is that choice. So the two
    spellings of `or` can each carry half of the filters.
    """
    if not filters:
        return {}
    if len(filters) == 1:
        return filters[0]
    return {"or": [all_of(filters[::2])], "$or": [all_of(filters[1::2])]}


def as_name(parts: Sequence[str | None]) -> str:
    """Ids as one `key` or `task`. Those come back exactly, and an erasure's sweep can read them."""
    return json.dumps(list(parts), ensure_ascii=False, separators=(",", ":")).translate(_CONTROLS)


def holds_tokens(value: object) -> bool:
    """Whether any string in a value may hold a token."""
    return "{{" in repr(value)


def remember_messages(memory: Caller, writes: list[Json]) -> list[Memory]:
    """Store a batch, also under a policy that was written before the source `external` existed."""
    try:
        stored: list[Memory] = memory.remember_batch(writes)
    except Denied:
        if not any(write.get("source") == "external" for write in writes):
            raise
        stored = memory.remember_batch(list(map(_without_external, writes)))
        _log.warning(
            "The policy does not let this credential write the source `external`, so a tool's "
            "output was stored as `model_summary`. Add `external` to the rule's `sources`."
        )
    return stored


def _without_external(write: Json) -> Json:
    if write.get("source") == "external":
        return write | {"source": "model_summary"}
    return write
