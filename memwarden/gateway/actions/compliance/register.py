"""How the request register is stored, and how an erasure clears it.

A row holds the type, the dates and the result, and names nobody. Who asked, and the officer's reasons, lie in a sealed
note that the erasure shreds. A reference that is only a case number has a note of its own, which stays.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import date
from typing import Any

from dateutil.relativedelta import relativedelta
from sqlalchemy import select

from memwarden.database import Database, Transaction, upsert
from memwarden.gateway.actions.compliance.erasure_state import Erasure
from memwarden.gateway.actions.compliance.finding import twins_of
from memwarden.gateway.actions.compliance.meant import fits_well, owners_of
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.outbox import replays
from memwarden.gateway.core.people import matcher
from memwarden.gateway.core.tables.requests import REQUESTS
from memwarden.identifiers import split_identifiers
from memwarden.model import Json
from memwarden.redaction import KnownValues
from memwarden.stores import notes

PERSON, CASE_NUMBER = "request", "request case number"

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
    return [
        Case(*row)
        for row in reader.all(select(REQUESTS).where(*conditions).order_by(REQUESTS.c.id))
    ]


def lock(tx: Transaction) -> None:
    tx.lock("memwarden requests")


def link(tx: Transaction, request_id: str, erasure_id: str) -> None:
    """Note which erasure answers a request that is still open."""
    lock(tx)
    for case in find(tx, REQUESTS.c.id == request_id, REQUESTS.c.status == "open"):
        replace(case, erasure=erasure_id, revision=case.revision + 1).save(tx)


def subject_of(note: Json) -> str | None:
    """The id that the officer chose when fulfilling a request, or else the one that it came with."""
    subject_id: str | None = note.get("chosen", note.get("subject"))
    return subject_id


def is_theirs(note: Json, subject_id: str | None, person: KnownValues) -> bool:
    """A request with a subject is that subject's. One without is theirs if all of its identifiers are."""
    if subject_of(note) is not None:
        return subject_of(note) == subject_id
    identifiers = split_identifiers(note.get("identifiers", ()))
    return bool(identifiers) and all(map(person.find, identifiers))


def requests_of(
    access: Access,
    subject_id: str | None,
    handle: str | None,
    identifiers: Sequence[str],
    erasure_id: str | None = None,
) -> list[Case]:
    """The requests that end with an erasure of this id, handle and identifiers."""
    cases = find(access.database)
    contents = access.records.notes(case.id for case in cases)
    person = matcher(identifiers, strict=True)
    theirs = []
    for case in cases:
        note = contents.get(case.id, {})
        answered = erasure_id is not None and case.erasure == erasure_id
        sealed_for_them = handle is not None and case.subject == handle
        fits = is_theirs(note, subject_id, person)
        if answered or sealed_for_them or (fits and not _may_be_anothers(access, note, handle)):
            theirs.append(case)
    return theirs


def _may_be_anothers(access: Access, note: Json, erased: str | None) -> bool:
    """Whether a request fits a subject whom the erasure of this handle leaves in place.

    That may be a namesake, a new person under the same id, or someone of whom only mentions go.
    """

    def stays(subject_id: str) -> bool:
        subject = access.vault.subjects.find([subject_id]).get(subject_id)
        return subject is not None and subject.handle != erased

    named = subject_of(note)
    identifiers = split_identifiers(note.get("identifiers", ()))
    if named is not None:
        if stays(named):
            return True
        if erased is not None:
            return False
        if twins_of(access, named):
            return True
        identifiers += split_identifiers([named])
    for owner in owners_of(access, identifiers):
        if stays(owner["subject"]) and (erased is None or fits_well(identifiers, owner["own"])):
            return True
    return False


def settle(access: Access, job: Erasure, order: Json, *, found: bool) -> bool:
    """Stage the end of the person's requests, and return whether the erasure has found anything, these included.

    If nothing matched, the request for erasure stays open: the officer may have mistyped it.
    """
    identifiers = order.get("identifiers", ())
    theirs = requests_of(access, order.get("erasing"), job.subject, identifiers, job.id)
    if not found and all(case.type == "erasure" for case in theirs):
        return False
    if theirs:
        event = {
            "type": "requests_cleared",
            "ids": [case.id for case in theirs],
            "erasure": job.id,
            "at": access.now,
        }
        access.stage_lasting(event, lambda tx: clear(tx, event))
        job.counts["requests"] = len(theirs)
    return True


def clear(tx: Transaction, event: Json) -> list[str]:
    """Close those of the requests that are open, and drop their notes. Returns the keys to destroy."""
    lock(tx)
    for case in find(tx, REQUESTS.c.status == "open"):
        if case.id in event["ids"]:
            status = (
                "nothing_held"
                if event["erasure"] is None
                else "done"
                if case.type == "erasure"
                else "superseded"
            )
            closed = replace(case, status=status, closed_at=event["at"], erasure=event["erasure"])
            replace(closed, revision=case.revision + 1).save(tx)
    return notes.remove(tx, event["ids"])


@replays("requests_cleared")
def _replay(access: Access, event: Json) -> None:
    access.stage_lasting(None, lambda tx: clear(tx, event))
