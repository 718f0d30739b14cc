"""The steps of an erasure that read the whole store. Erasures at the same place share them.

These steps only search. What might mention a person goes to that erasure's `suspects`, and it
clears them in commits of its own, because two erasures may have to cut the same record.
"""

from collections.abc import Sequence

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
from memwarden.stores import notes, reading

CATCH_UP_ROUNDS = 3
_ENTRIES_AT_ONCE = 500


def sweep(access: Access, jobs: Sequence[Erasure]) -> None:
    """Step 6: search a page of records."""
    page = reading.page(access.database, tuple(jobs[0].cursor))
    people = _people(access, jobs)
    damaged: set[str] = set()
    found = mentions.search_each(access.records, page, people, damaged)
    for job, person, suspects in zip(jobs, people, found, strict=True):
        job.suspects = suspects
        job.swept += len(page)
        job.namesakes += len(person.left_to_namesakes)
        job.count("damaged", len(damaged))
        job.cursor = None
        if len(page) == reading.PAGE:
            job.cursor = [page[-1].id, page[-1].version]
        move_on(job)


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
