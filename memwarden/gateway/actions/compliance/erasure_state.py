"""An erasure's progress. It holds handles, ids and counts only: the identifiers lie in a note, under the job's key."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import orjson
from sqlalchemy import bindparam, func, select

from memwarden.database import Database, Stale, Transaction, among, upsert
from memwarden.errors import Unavailable
from memwarden.gateway.core.fences import refuse_while_erasing as refuse_while_erasing
from memwarden.gateway.core.tables.erasures import ERASURES as ERASURES
from memwarden.gateway.core.tables.holds import HOLDS as HOLDS
from memwarden.gateway.core.tables.retirements import RETIREMENTS as RETIREMENTS
from memwarden.model import Json
from memwarden.stores import notes

FORMAT = 2  # format 1 lacks the fields from `reference` on
IDENTIFIERS, CANARY = "erasure identifiers", "erasure canary"

RUNNING = ERASURES.c.status == "running"
UNFINISHED = (ERASURES.c.status == "held") | RUNNING
RUNNING_IDS = select(ERASURES.c.id).where(RUNNING)
RUNNING_COUNT = select(func.count()).where(RUNNING)
_SAVE = upsert(ERASURES)
_LOAD = select(ERASURES.c.state).where(among(ERASURES.c.id, "ids")).order_by(ERASURES.c.id)
_LOCK = select(ERASURES.c.state).where(ERASURES.c.id == bindparam("erasure")).with_for_update()


@dataclass(slots=True)
class Erasure:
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
    suspects: list[str] = field(
        default_factory=list
    )  # memories or notes that the sweep has found, not yet cleared
    swept: int = 0
    to_sweep: int = 0
    log_position: int = -1  # writes after this audit entry may have landed behind the sweep
    rounds: int = 0  # how often it has caught up with those
    searched: bool = False  # the search for mentions is complete
    outrun: bool = False  # the last round of catching up still found new mentions
    log_has_gap: bool = False  # a restore lost part of the audit log, from which the readers come
    subject_held: bool = False
    # By memory id, what waits for a hold: {"then": "shred"}, {"then": "drop", "versions", "plan"} or
    # {"then": "scrub", "plan"}. A plan serves if a restore loses the identifiers. It is null if none could be made.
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
    left: list[str] = field(default_factory=list)  # LangGraph items that may be the person's

    @property
    def canary_id(self) -> str:
        return f"{self.id}-canary"

    def count(self, what: str, number: int = 1) -> None:
        self.counts[what] = self.counts.get(what, 0) + number

    def as_json(self) -> Json:
        """A deep copy."""
        state: Json = orjson.loads(orjson.dumps(self))
        return {"format": FORMAT, **state}

    @classmethod
    def from_json(cls, state: Json) -> "Erasure":
        if state["format"] > FORMAT:
            raise Unavailable(
                "An erasure was recorded by a later release of memwarden. Upgrade this one."
            )
        return cls(**{name: value for name, value in state.items() if name != "format"})

    def save(self, tx: Transaction) -> None:
        tx.run(
            _SAVE,
            id=self.id,
            subject=self.subject,
            status=self.status,
            state=orjson.dumps(self.as_json()).decode(),
        )

    def save_over(self, tx: Transaction, loaded: Json) -> None:
        """Save unless the stored state is no longer `loaded`: a worker can lose its lock without noticing."""
        stored = tx.scalar(_LOCK, erasure=self.id)
        if Erasure.from_json(orjson.loads(stored)).as_json() != loaded:
            raise Stale
        self.save(tx)

    def end(self, tx: Transaction) -> list[str]:
        """Save the last state. Returns the job's keys, to be destroyed, unless it still waits for a hold."""
        self.save(tx)
        return [] if self.status == "held" else notes.remove(tx, [self.id, self.canary_id])


def find(
    reader: Database | Transaction, *conditions: Any, limit: int | None = None
) -> list[Erasure]:
    """Newest first."""
    query = select(ERASURES.c.state).where(*conditions).order_by(ERASURES.c.id.desc()).limit(limit)
    return [Erasure.from_json(orjson.loads(state)) for state in reader.column(query)]


def load(reader: Database | Transaction, erasure_id: str) -> Erasure | None:
    return next(iter(load_all(reader, [erasure_id])), None)


def load_all(reader: Database | Transaction, ids: Collection[str]) -> list[Erasure]:
    """Oldest first."""
    return [Erasure.from_json(orjson.loads(state)) for state in reader.column(_LOAD, ids=list(ids))]
