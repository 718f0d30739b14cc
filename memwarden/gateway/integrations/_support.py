"""What the adapters share. Each is written once, blocking, and `in_thread` makes it awaitable."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import anyio.from_thread
import anyio.to_thread

from memwarden.client.calls import Awaiting, Blocking, Call, Calls
from memwarden.client.memory import Memory
from memwarden.errors import Denied, Invalid, Unavailable
from memwarden.model import Json

T = TypeVar("T")

_CONTROLS = {code: f"\\u{code:04x}" for code in range(0x7F, 0xA0)}


class MissingExtra(Unavailable, ImportError):
    """An adapter was imported without its framework."""


@contextmanager
def extra(name: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise MissingExtra(
            f"This needs the {name} extra. Install memwarden[{name}] from where you got memwarden."
        ) from error


class Caller(Calls, Blocking):
    """Blocking calls through any client, each with the adapter's justification."""

    def __init__(self, memory: Calls, justification: str | None = None) -> None:
        if not isinstance(memory, Blocking | Awaiting):
            raise Invalid(
                "Give a `Client`, an `AsyncClient`, or what `Gateway.as_principal` returns."
            )
        self._memory: Blocking | Awaiting = memory
        self._always = {} if justification is None else {"justification": justification}

    def blocking(self) -> "Caller":
        if isinstance(self._memory, Awaiting):
            raise Invalid(
                "An `AsyncClient` serves only calls that are awaited. A `Client` serves both kinds."
            )
        return self

    def every(self, **filters: Any) -> Iterator[Memory]:
        """All pages of a list, fetched as they are needed."""
        page = self.list_memories(**filters)
        yield from page.memories
        while page.next_cursor is not None:
            page = self.list_memories(**filters, cursor=page.next_cursor)
            yield from page.memories

    def _send(self, call: Call[T]) -> T:
        call = call._replace(fields=self._always | call.fields)
        if isinstance(
            self._memory, Awaiting
        ):  # only under `in_thread`: it goes back to the caller's event loop
            return anyio.from_thread.run(self._memory._send, call)
        return self._memory._send(call)


async def in_thread(work: Callable[..., T], *arguments: Any) -> T:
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


def all_of(filters: Sequence[Json]) -> Json:
    """One metadata filter that needs every one of `filters`. An `or` with a single choice is that choice."""
    if len(filters) < 2:
        return filters[0] if filters else {}
    return {"or": [all_of(filters[::2])], "$or": [all_of(filters[1::2])]}


def as_name(parts: Sequence[str | None]) -> str:
    """Ids as one `key` or `task`. Those come back exactly, and the ids stay legible to an erasure's sweep."""
    return json.dumps(list(parts), ensure_ascii=False, separators=(",", ":")).translate(_CONTROLS)


def holds_tokens(value: object) -> bool:
    return "{{" in repr(value)
