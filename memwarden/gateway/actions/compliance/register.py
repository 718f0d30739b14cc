"""Whose a request is, and how an erasure clears the person's requests from the register.

A row of the register names nobody. Who asked, and the officer's reasons, lie in a sealed note that
the erasure shreds. A reference that is only a case number has a note of its own, which stays.
"""

from collections.abc import Sequence
from dataclasses import replace

from memwarden.database import Transaction
from memwarden.gateway.actions.compliance.erasure_state import Erasure, Order
from memwarden.gateway.actions.compliance.finding import twins_of
from memwarden.gateway.actions.compliance.meant import fits_well, owners_of
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.outbox import replays
from memwarden.gateway.core.people import matcher
from memwarden.gateway.core.tables import requests as requests_table
from memwarden.gateway.core.tables.requests import Case
from memwarden.identifiers import split_identifiers
from memwarden.model import Json
from memwarden.redaction import KnownValues
from memwarden.stores import notes

# The purposes of a request's two notes.
PERSON = "request"
CASE_NUMBER = "request case number"


def save_changed(tx: Transaction, case: Case) -> None:
    """Store a changed request as its next revision. The caller holds the register's lock."""
    requests_table.save(tx, replace(case, revision=case.revision + 1))


def link(tx: Transaction, request_id: str, erasure_id: str) -> None:
    """Note which erasure answers a request that is still open."""
    requests_table.lock(tx)
    case = requests_table.get(tx, request_id)
    if case is not None and case.status == "open":
        save_changed(tx, replace(case, erasure=erasure_id))


def subject_of(note: Json) -> str | None:
    """The id that the officer chose when fulfilling a request, or else the one it came with."""
    subject_id: str | None = note.get("chosen", note.get("subject"))
    return subject_id


def is_theirs(note: Json, subject_id: str | None, person: KnownValues) -> bool:
    """Whether a request names this subject, or names none and has only their identifiers."""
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
    cases = requests_table.all_cases(access.database)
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


def settle(access: Access, job: Erasure, order: Order, *, found: bool) -> bool:
    """Stage the end of the person's requests. Returns whether anything was found, these included.

    If nothing matched, the request for erasure stays open: the officer may have mistyped it.
    """
    theirs = requests_of(access, order.subject_id, job.subject, order.identifiers, job.id)
    if not found and all(case.type == "erasure" for case in theirs):
        return False
    if theirs:
        stage_clearing(access, [case.id for case in theirs], job.id)
        job.counts["requests"] = len(theirs)
    return True


def stage_clearing(access: Access, request_ids: list[str], erasure_id: str | None) -> None:
    """Stage that these requests are closed, and that the register forgets who asked."""
    event = {
        "type": "requests_cleared",
        "ids": request_ids,
        "erasure": erasure_id,
        "at": access.now,
    }
    access.stage_lasting(event, lambda tx: _clear(tx, event))


def _clear(tx: Transaction, event: Json) -> list[str]:
    """Close those of the requests that are open, and drop their notes. Returns the notes' keys."""
    requests_table.lock(tx)
    for case in requests_table.open_cases(tx):
        if case.id not in event["ids"]:
            continue
        if event["erasure"] is None:
            status = "nothing_held"
        elif case.type == "erasure":
            status = "done"
        else:
            status = "superseded"
        closed = replace(case, status=status, closed_at=event["at"], erasure=event["erasure"])
        save_changed(tx, closed)
    return notes.remove(tx, event["ids"])


@replays("requests_cleared")
def _replay(access: Access, event: Json) -> None:
    access.stage_lasting(None, lambda tx: _clear(tx, event))
