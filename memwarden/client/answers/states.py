"""Answers about a framework's saved state, and about earlier writes."""

from typing import NotRequired

from typing_extensions import TypedDict


class SavedState(TypedDict):
    """How many entries were stored."""

    saved: int


class StateEntry(TypedDict):
    """An entry as it was saved. With `keys_only`, it has only its key."""

    key: str
    strings: NotRequired[list[str]]
    data: NotRequired[str]


class ThreadState(TypedDict):
    """Entries of a thread, and whom the thread is about."""

    subject: str | None
    entries: list[StateEntry]


class DeletedState(TypedDict):
    """How many entries were shredded."""

    deleted: int


class FoundWrites(TypedDict):
    """The ids of memories, by the idempotency key that stored each."""

    ids: dict[str, str]
