"""What is stored of an erasure: its progress, and its order.

The progress outlives the person, so it holds only handles, ids and counts. The order says whom to
erase. It lies in a sealed note, whose key is destroyed when the erasure ends.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import orjson

from memwarden.database import Reader, Stale, Transaction
from memwarden.errors import Unavailable
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.tables import erasures
from memwarden.model import Json
from memwarden.stores import notes

FORMAT = 2  # format 1 lacks the fields from `reference` on

# The purposes of an erasure's two notes: its order, and an empty note under the subject's key.
IDENTIFIERS = "erasure identifiers"
CANARY = "erasure canary"


@dataclass(slots=True)
class Erasure:
    """The progress of one erasure."""

    id: str
    subject: str | None  # a handle
    requested_at: int
    requested_by: str
    entry: str  # the audit entry that the receipt proves
    identifiers: int  # how many are searched for
    status: str = "running"  # then held, not_found or erased
    outcome: str = "running"  # the status to come, once the receipt is signed
    step: str = "keep"
    cursor: Any = None
    suspects: list[str] = field(default_factory=list)  # found by the sweep, and not yet cleared
    swept: int = 0
    to_sweep: int = 0
    log_position: int = -1  # writes after this audit entry may have landed behind the sweep
    rounds: int = 0  # how often it has caught up with those
    searched: bool = False  # the search for mentions is complete
    outrun: bool = False  # the last round of catching up still found new mentions
    log_has_gap: bool = False  # a restore lost part of the audit log, from which the readers come
    subject_held: bool = False
    # By memory id, what waits for a hold: {"then": "shred"}, {"then": "drop", "versions", "plan"}
    # or {"then": "scrub", "plan"}. A plan serves if a restore loses the identifiers. It is null
    # if none could be made.
    kept: dict[str, Json] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)
    readers: dict[str, Json] = field(default_factory=dict)
    # {"ids", "after"}: the memories just cleared, and the last audit entry whose reader is counted.
    late_reads: Json | None = None
    completed_at: int | None = None
    epoch: int | None = None  # the newest root epoch when the last key was destroyed
    files_cleared: bool = False
    receipt: Json | None = None  # as last signed, once the erasure no longer runs
    reference: str | None = None  # only a case number: the state outlives the person
    twins: int = 0  # other subjects whose ids differ only in case, spacing or Unicode form
    unmatched: list[int] = field(default_factory=list)  # positions of identifiers, from 1
    ordinary_left: int = 0  # registered identifiers that are ordinary words, and are not cut
    namesakes: int = 0  # memories in which a name was left to a subject who has it too
    places: int = 0  # memories in which an identifier was left, since it is a place there
    foreign: list[int] = field(default_factory=list)  # positions of what may be someone else's
    nameless: int = 0  # other subjects who have the name in their memories, and none registered
    left: list[str] = field(default_factory=list)  # LangGraph items that may be the person's

    @property
    def canary_id(self) -> str:
        """The id of the note that must no longer open once the subject's key is destroyed."""
        return f"{self.id}-canary"

    def count(self, what: str, number: int = 1) -> None:
        """Add to one of the receipt's counts."""
        self.counts[what] = self.counts.get(what, 0) + number

    def go_to(self, step: str, cursor: Any = None) -> None:
        """Move on to another step."""
        self.step = step
        self.cursor = cursor

    def as_json(self) -> Json:
        """A deep copy, in the stored format."""
        state: Json = orjson.loads(orjson.dumps(self))
        return {"format": FORMAT, **state}

    @classmethod
    def from_json(cls, state: Json) -> "Erasure":
        """Read the stored format."""
        fields = dict(state)
        if fields.pop("format") > FORMAT:
            raise Unavailable(
                "An erasure was recorded by a later release of memwarden. Upgrade this one."
            )
        return cls(**fields)

    def save(self, tx: Transaction) -> None:
        """Store the progress."""
        state = orjson.dumps(self.as_json()).decode()
        erasures.save(tx, self.id, self.subject, self.status, state)

    def save_over(self, tx: Transaction, loaded: Json) -> None:
        """Save, unless the stored state is no longer `loaded`.

        A worker can lose its lock without noticing, and another may have gone on since.
        """
        stored = _parse(erasures.locked_state(tx, self.id))
        if stored.as_json() != loaded:
            raise Stale
        self.save(tx)

    def end(self, tx: Transaction) -> list[str]:
        """Save the last state. Returns the keys to destroy: none while it waits for a hold."""
        self.save(tx)
        if self.status == "held":
            return []
        return notes.remove(tx, [self.id, self.canary_id])


@dataclass(frozen=True, slots=True, repr=False)
class Order:
    """Whom to erase, as the officer gave it.

    It is empty after a restore, since the ledger holds nothing personal.
    """

    identifiers: Sequence[str] = ()
    subject_id: str | None = None
    entry: str = ""  # the officer's own audit entry
    grounds: str | None = None  # what of their justification may outlive the erasure

    @property
    def is_lost(self) -> bool:
        """Whether a restore has lost it. Every order names a subject or an identifier."""
        return self.subject_id is None and not self.identifiers

    def as_note(self) -> Json:
        """In the stored format."""
        note: Json = {
            "identifiers": self.identifiers,
            "erasing": self.subject_id,
            "entry": self.entry,
        }
        if self.grounds is not None:
            note["grounds"] = self.grounds
        return note

    @classmethod
    def from_note(cls, note: Json) -> "Order":
        """Read the stored format."""
        return cls(
            identifiers=note.get("identifiers", ()),
            subject_id=note.get("erasing"),
            entry=note.get("entry", ""),
            grounds=note.get("grounds"),
        )


def order_of(access: Access, erasure: Erasure) -> Order:
    """An erasure's order."""
    return orders_of(access, [erasure])[0]


def orders_of(access: Access, jobs: Sequence[Erasure]) -> list[Order]:
    """The order of each of these erasures."""
    opened = access.records.notes([job.id for job in jobs])
    return [Order.from_note(opened.get(job.id, {})) for job in jobs]


def load(reader: Reader, erasure_id: str | None) -> Erasure | None:
    """The erasure with this id."""
    if not erasure_id:
        return None
    return next(iter(load_all(reader, [erasure_id])), None)


def load_all(reader: Reader, ids: Collection[str]) -> list[Erasure]:
    """The erasures with these ids, oldest first."""
    return _parse_all(erasures.states(reader, ids))


def running(reader: Reader) -> list[Erasure]:
    """The erasures that are running, newest first."""
    return _parse_all(erasures.running_states(reader))


def unfinished(reader: Reader, handle: str | None = None) -> list[Erasure]:
    """The erasures that run or wait for a hold, of one subject or of all. Newest first."""
    return _parse_all(erasures.unfinished_states(reader, handle))


def page(reader: Reader, before: str | None, limit: int) -> list[Erasure]:
    """The erasures that are older than the one with the id `before`, newest first."""
    return _parse_all(erasures.page_of_states(reader, before, limit))


def _parse(state: str) -> Erasure:
    return Erasure.from_json(orjson.loads(state))


def _parse_all(states: Iterable[str]) -> list[Erasure]:
    return [_parse(state) for state in states]
