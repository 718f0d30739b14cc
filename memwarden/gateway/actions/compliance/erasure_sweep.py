"""The steps of an erasure that read the whole store. Erasures at the same place share them.

These steps only search. What might mention a person goes to that erasure's `suspects`, and it
clears them in commits of its own, because two erasures may have to cut the same record.
"""

from collections.abc import Sequence

import orjson

from memwarden.audit import Filter
from memwarden.gateway.actions.compliance import mentions
from memwarden.gateway.actions.compliance.erasure_state import (
    CANARY,
    IDENTIFIERS,
    Erasure,
    orders_of,
)
from memwarden.gateway.actions.compliance.readers import only_read
from memwarden.gateway.actions.compliance.sought import Person
from memwarden.gateway.actions.compliance.webhooks import ERASURE_BODY
from memwarden.gateway.core import choices
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.tables import sweep_ranges
from memwarden.gateway.core.tables.sweep_ranges import Range
from memwarden.model import Json
from memwarden.stores import notes, reading
from memwarden.stores.record import SealedRecord

CATCH_UP_ROUNDS = 3
_ENTRIES_AT_ONCE = 500
_FINDINGS_FORMAT = 1
_PAST_ALL_VERSIONS = 2**62


def sweep(access: Access, jobs: Sequence[Erasure]) -> None:
    """Step 6: search a page of records, or skip one that another process has searched."""
    findings, cursor = _next_findings(access, jobs)
    for job in jobs:
        own = findings["erasures"][job.id]
        job.suspects = own["suspects"]
        job.namesakes += own["namesakes"]
        job.places += own["places"]
        job.swept += findings["swept"]
        job.count("damaged", findings["damaged"])
        job.cursor = cursor
        move_on(job)


def _next_findings(access: Access, jobs: Sequence[Erasure]) -> tuple[Json, list[object] | None]:
    """What the next records hold, and the cursor after them, or None if they were the last."""
    memory_id, version = jobs[0].cursor
    ahead = sweep_ranges.next_after(access.database, jobs[0].id, memory_id)
    if ahead is not None:
        page = reading.page_below(access.database, (memory_id, version), ahead.first_id)
        if page:
            return search_records(access, jobs, page), [page[-1].id, page[-1].version]
        findings = _findings_for(jobs, ahead)
        if findings is None:
            rows = reading.between(access.database, ahead.first_id, ahead.last_id)
            findings = search_records(access, jobs, rows)
        return findings, [ahead.last_id, _PAST_ALL_VERSIONS]

    page = reading.page(access.database, (memory_id, version))
    findings = search_records(access, jobs, page)
    if len(page) < reading.PAGE:
        return findings, None
    return findings, [page[-1].id, page[-1].version]


def search_records(access: Access, jobs: Sequence[Erasure], rows: Sequence[SealedRecord]) -> Json:
    """What some records hold for each of these erasures, in the form that a helper stores."""
    people = _people(access, jobs)
    damaged: set[str] = set()
    found = mentions.search_each(access.records, rows, people, damaged)
    erasures = {}
    for job, person, suspects in zip(jobs, people, found, strict=True):
        erasures[job.id] = {
            "suspects": suspects,
            "namesakes": len(person.left_to_namesakes),
            "places": len(person.left_as_places),
            "log_position": job.log_position,
        }
    return {
        "format": _FINDINGS_FORMAT,
        "swept": len(rows),
        "damaged": len(damaged),
        "erasures": erasures,
    }


def _findings_for(jobs: Sequence[Erasure], part: Range) -> Json | None:
    """A helper's findings, if they are for all of these erasures and for this very sweep."""
    findings: Json = orjson.loads(part.findings or "{}")
    if findings.get("format") != _FINDINGS_FORMAT:
        return None
    for job in jobs:
        if findings["erasures"].get(job.id, {}).get("log_position") != job.log_position:
            return None
    return findings


def sweep_notes(access: Access, jobs: Sequence[Erasure]) -> None:
    """Step 7: search a page of notes, other than the erasures' own and people's choices."""
    page = notes.page(access.database, jobs[0].cursor)
    spared = (IDENTIFIERS, CANARY, ERASURE_BODY, choices.NOTE)
    searched = [row for row in page if row.purpose not in spared]
    opened = access.records.open_notes(searched, set())
    found = mentions.search_notes(opened, _people(access, jobs))
    for job, suspects in zip(jobs, found, strict=True):
        job.suspects = suspects
        job.cursor = None
        if len(page) == notes.PAGE:
            job.cursor = page[-1].id
        move_on(job)


def catch_up(access: Access, jobs: Sequence[Erasure]) -> None:
    """Step 8: search the memories that have been written since the last search began."""
    newest = newest_entry(access)
    written = _written_after(access, min(job.log_position for job in jobs))
    found = mentions.search_ids(access, sorted(written), _people(access, jobs))
    for job, suspects in zip(jobs, found, strict=True):
        job.suspects = suspects
        job.log_position = newest
        job.rounds += 1
        job.outrun = False
        move_on(job)


def move_on(job: Erasure) -> None:
    """End a step once it has read its last page and no suspect is left.

    A short page is the last, since a busy store never has an empty one. The rounds of catching up
    are limited, so that an agent that goes on writing the name cannot keep the erasure running.
    """
    if job.suspects or job.cursor is not None:
        return
    if job.step == "sweep":
        job.go_to("notes", "")
    elif job.step == "notes":
        job.go_to("catch_up")
    elif not job.outrun or job.rounds >= CATCH_UP_ROUNDS:
        job.go_to("verify")
        job.searched = True


def newest_entry(access: Access) -> int:
    """The index of the newest audit entry, or -1."""
    entries, _ = access.log.find(Filter(), 1)
    if not entries:
        return -1
    return int(entries[0]["index"])


def _written_after(access: Access, position: int) -> set[str]:
    """The memories that anything but an erasure has changed after this audit entry."""
    written: set[str] = set()
    cursor = None
    while True:
        entries, cursor = access.log.find(Filter(allowed=True), _ENTRIES_AT_ONCE, cursor)
        for entry in entries:  # newest first
            if entry["index"] <= position:
                return written
            if not only_read(entry) and "erasure" not in entry["facts"]:
                written.update(entry["memory_ids"])
        if cursor is None:
            return written


def _people(access: Access, jobs: Sequence[Erasure]) -> list[Person]:
    orders = orders_of(access, jobs)
    return [Person(access, order.identifiers, order.subject_id) for order in orders]
