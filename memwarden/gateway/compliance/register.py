"""How the request register is stored, and how an erasure clears it.

A row holds the type, the dates and the result, and names nobody. Who asked, and the officer's reasons, lie in a sealed
note that the erasure shreds. A reference that is only a case number has a note of its own, which stays.
"""

from dataclasses import asdict, dataclass, replace
from datetime import date
from typing import Any

from dateutil.relativedelta import relativedelta
from sqlalchemy import BigInteger, Column, Table, Text, select

from memwarden.database import MEMORY, Database, Transaction, upsert
from memwarden.gateway.compliance.erasure_state import Erasure
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.outbox import replays
from memwarden.gateway.core.people import matcher
from memwarden.model import Json
from memwarden.redaction import KnownValues
from memwarden.stores import notes

PERSON, CASE_NUMBER = "request", "request case number"

REQUESTS = Table(
    "requests",
    MEMORY,
    Column("id", Text, primary_key=True),
    Column("type", Text, nullable=False),
    Column("received", Text, nullable=False),
    Column("registered_by", Text, nullable=False),
    Column("subject", Text),
    Column("months", BigInteger, nullable=False),
    Column("status", Text, nullable=False, index=True),
    Column("closed_at", BigInteger),
    Column("erasure", Text),
    Column("entry", Text),
    Column("revision", BigInteger, nullable=False),
)
_SAVE = upsert(REQUESTS)


@dataclass(frozen=True, slots=True)
class Case:
    """A row of the register."""

    id: str
    type: str
    received: str  # an ISO date
    registered_by: str
    subject: str | None = None  # a handle, if the person had a key when the request came
    months: int = 1
    status: str = "open"  # then done, refused, nothing_held, or superseded by the person's erasure
    closed_at: int | None = None
    erasure: str | None = None
    entry: str | None = None  # the audit entry of what closed it
    revision: int = 0

    @property
    def case_number_id(self) -> str:
        return f"{self.id}-case"

    @property
    def deadline(self) -> date:
        """The same day of a later month, or that month's last day."""
        return date.fromisoformat(self.received) + relativedelta(months=self.months)

    def save(self, tx: Transaction) -> None:
        tx.run(_SAVE, **asdict(self))


def find(reader: Database | Transaction, *conditions: Any) -> list[Case]:
    return [Case(*row) for row in reader.all(select(REQUESTS).where(*conditions).order_by(REQUESTS.c.id))]


def lock(tx: Transaction) -> None:
    tx.lock("memwarden requests")


def is_theirs(note: Json, subject_id: str | None, person: KnownValues) -> bool:
    """A request with a subject is that subject's. One without is theirs if all of its identifiers are."""
    if note.get("subject") is not None:
        return bool(note["subject"] == subject_id)
    return bool(note.get("identifiers")) and all(map(person.find, note["identifiers"]))


def settle(access: Access, job: Erasure, order: Json, *, found: bool) -> bool:
    """Stage the end of the person's requests, and return whether the erasure has found anything, these included.

    If nothing matched, the request for erasure stays open: the officer may have mistyped it.
    """
    cases = find(access.parts.database)
    contents = access.parts.library.notes(case.id for case in cases)
    person = matcher(order.get("identifiers", ()), strict=True)
    theirs = [
        case
        for case in cases
        if case.erasure == job.id
        or (job.subject is not None and case.subject == job.subject)
        or is_theirs(contents.get(case.id, {}), order.get("erasing"), person)
    ]
    if not found and all(case.type == "erasure" for case in theirs):
        return False
    if theirs:
        event = {"type": "requests_cleared", "ids": [case.id for case in theirs], "erasure": job.id, "at": access.now}
        access.stage_lasting(event, lambda tx: clear(tx, event))
        job.counts["requests"] = len(theirs)
    return True


def clear(tx: Transaction, event: Json) -> list[str]:
    """Close those of the requests that are open, and drop their notes. Returns the keys to destroy."""
    lock(tx)
    for case in find(tx, REQUESTS.c.status == "open"):
        if case.id in event["ids"]:
            status = "nothing_held" if event["erasure"] is None else "done" if case.type == "erasure" else "superseded"
            closed = replace(case, status=status, closed_at=event["at"], erasure=event["erasure"])
            replace(closed, revision=case.revision + 1).save(tx)
    return notes.remove(tx, event["ids"])


@replays("requests_cleared")
def _replay(access: Access, event: Json) -> None:
    access.stage_lasting(None, lambda tx: clear(tx, event))
