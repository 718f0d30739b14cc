"""Answers about one person: who they are, and their holds, restrictions and corrections."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from memwarden.model import Kind


class Person(TypedDict):
    """A subject who may be meant. `own` has the matches that are their id or are registered."""

    subject: str
    registered: bool
    memories: int
    matched: list[str]
    own: list[str]
    identifiers: list[str]
    values: list[str]
    first_seen: str | None
    last_seen: str | None
    state: str
    on_hold: bool
    twins: list[str]


class FoundPeople(TypedDict):
    """The subjects that a look-up found, best first, and those it missed by one letter."""

    subjects: list[Person]
    similar: list[Person]
    unmatched: list[str]
    more: bool


class IdentifierCount(TypedDict):
    """How many identifiers a subject has now."""

    identifiers: int


class RegisteredIdentifiers(TypedDict):
    """A subject's registered identifiers."""

    subject: str
    identifiers: list[str]


class ChangedIdentifiers(RegisteredIdentifiers):
    """The identifiers after a change. Without the export right, only their `count` is given."""

    count: int


class PastCorrection(TypedDict):
    """A rectification that changed memories."""

    at: str
    by: str
    memories: int


class ErasureState(TypedDict):
    """An erasure and its status."""

    id: str
    status: Literal["running", "held", "not_found", "erased", "final"]


class PersonOverview(TypedDict):
    """One person at a glance."""

    subject: str
    own_memories: int
    shared_memories: int
    corrections: list[PastCorrection]
    erasures: list[ErasureState]


class RevealedMemory(TypedDict):
    """A memory's text with its values. It is `shared` if it is also about someone else."""

    id: str
    kind: Kind
    text: str
    occurred_at: str
    shared: bool


class RevealedPage(TypedDict):
    """One page of a person's memories, newest first."""

    memories: list[RevealedMemory]
    damaged: list[str]
    next_cursor: str | None


class Reader(TypedDict):
    """A principal who was given a person's data."""

    principal: str
    accesses: int
    saw_values: bool
    last_access: str


class ReaderList(TypedDict):
    """The readers, by name."""

    readers: list[Reader]


class Restriction(TypedDict):
    """A restriction of processing. Only a new one has `memories` and `notices`."""

    id: str
    subject: str | None
    placed_by: str
    placed_at: str
    memories: NotRequired[int]
    notices: NotRequired[list[str]]


class RestrictionList(TypedDict):
    """The restrictions in force, oldest first."""

    restrictions: list[Restriction]


class Hold(Restriction):
    """A legal hold. Only a new one has `memories` and `notices`."""

    reason: str | None


class HoldList(TypedDict):
    """The holds in force, oldest first."""

    holds: list[Hold]


class CorrectedWords(TypedDict):
    """Words before and after a correction. Both are null without the export right."""

    before: str | None
    after: str | None


class CorrectedPassage(CorrectedWords):
    """A passage with the wrong words. It is not `applied` inside a compound, address or link."""

    memory_id: str
    applied: bool


class Rectification(TypedDict):
    """What a correction changed, or would change, and who had read those memories."""

    dry_run: bool
    status: Literal["rectified", "preview", "not_found"]
    corrected: list[str]
    in_review: list[str]
    changes: list[CorrectedPassage]
    identifiers: list[CorrectedWords]
    readers: list[Reader]
