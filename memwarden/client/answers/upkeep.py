"""Answers about upkeep, the archive and the review queue."""

from typing import NotRequired

from typing_extensions import TypedDict

from memwarden.client.answers.memories import Memory, MemoryVersion


class MemoryState(MemoryVersion):
    """A memory's newest version and state, without its content."""

    state: str


# `from` is a keyword, so this one cannot be written as a class.
UpkeepChange = TypedDict(
    "UpkeepChange", {"job": str, "id": str | None, "from": list[str], "archived": list[str]}
)


class ModelUse(TypedDict):
    """How many episodes went to the language model, and how many still wait for it."""

    sent: int
    waiting: int
    bad_replies: int
    error: str | None


class UpkeepReport(TypedDict):
    """What a run of upkeep changed, as ids and counts."""

    dry_run: bool
    counts: dict[str, int]
    skipped: int
    partitions_too_large: int
    changes: list[UpkeepChange]
    more_changes: bool
    model: ModelUse | None


class Housekeeping(TypedDict):
    """Whether upkeep runs by itself."""

    enabled: bool
    every_hours: float
    last_run_at: str | None
    language_advice: str | None  # what to set, if memories are in a language that search misses


class ReembeddedPage(TypedDict):
    """One step of re-embedding. `left` counts restricted, expired and damaged memories."""

    dry_run: bool
    model: str
    reembedded: int
    left: int
    next_cursor: str | None


class RedetectedPage(TypedDict):
    """One step of detecting again. `hidden` and `freed` count values by type, in all versions."""

    dry_run: bool
    checked: int
    changed: list[str]
    hidden: dict[str, int]
    freed: dict[str, int]
    labelled: int
    left: int
    not_dropped: int
    next_cursor: str | None


class Review(TypedDict):
    """A memory that waits for review. Pass `seen` back with the verdict."""

    id: str
    seen: str
    people: int
    sources: int
    reason: str
    made_by_gateway: bool
    memory: Memory


class ReviewPage(TypedDict):
    """One page of the review queue, oldest first."""

    reviews: list[Review]
    next_cursor: str | None


class ReviewOutcome(TypedDict):
    """What became of a reviewed memory. A rejected one has no version."""

    id: str
    state: str
    version: NotRequired[int]
