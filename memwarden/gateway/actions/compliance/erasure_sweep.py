"""The steps of an erasure that read the whole store. Erasures that are at the same place take them together.

These only look. What might mention a person goes to that erasure's `suspects`, and it clears them in commits of its
own, because two erasures may have to cut the same record.
"""

from collections.abc import Sequence

from memwarden.audit import Filter
from memwarden.gateway.actions.compliance import mentions
from memwarden.gateway.actions.compliance.erasure_state import CANARY, IDENTIFIERS, Erasure
from memwarden.gateway.actions.compliance.readers import only_read
from memwarden.gateway.actions.compliance.sought import Person
from memwarden.gateway.core.access import Access
from memwarden.stores import notes, reading

CATCH_UP_ROUNDS = 3


def sweep(access: Access, jobs: Sequence[Erasure]) -> None:
    page, damaged = reading.page(access.database, tuple(jobs[0].cursor)), set[str]()
    people = _people(access, jobs)
    found = mentions.search_each(access.records, page, people, damaged)
    for job, person, suspects in zip(jobs, people, found, strict=True):
        job.namesakes += len(person.left_to_namesakes)
        job.suspects, job.swept = suspects, job.swept + len(page)
        job.count("damaged", len(damaged))
        job.cursor = [page[-1].id, page[-1].version] if len(page) == reading.PAGE else None
        move_on(job)


def sweep_notes(access: Access, jobs: Sequence[Erasure]) -> None:
    page = notes.page(access.database, jobs[0].cursor)
    contents = access.records.open_notes(
        [row for row in page if row.purpose not in (IDENTIFIERS, CANARY)], set()
    )
    for job, suspects in zip(
        jobs, mentions.search_notes(contents, _people(access, jobs)), strict=True
    ):
        job.suspects, job.cursor = suspects, page[-1].id if len(page) == notes.PAGE else None
        move_on(job)


def catch_up(access: Access, jobs: Sequence[Erasure]) -> None:
    newest, since = newest_entry(access), min(job.log_position for job in jobs)
    written, cursor = set[str](), None
    while True:
        entries, cursor = access.log.find(Filter(allowed=True), 500, cursor)
        fresh = [entry for entry in entries if entry["index"] > since]
        writes = (
            entry for entry in fresh if not only_read(entry) and "erasure" not in entry["facts"]
        )
        written.update(memory_id for entry in writes for memory_id in entry["memory_ids"])
        if cursor is None or len(fresh) < len(entries):
            break
    found = mentions.search_ids(access, sorted(written), _people(access, jobs))
    for job, suspects in zip(jobs, found, strict=True):
        job.suspects, job.log_position, job.rounds, job.outrun = (
            suspects,
            newest,
            job.rounds + 1,
            False,
        )
        move_on(job)


def move_on(job: Erasure) -> None:
    """End a step once it has read its last page and no suspect is left.

    A short page is the last: a busy store never has an empty one. For the same reason the rounds of catching up are
    counted, so that an agent that goes on writing the name cannot keep the erasure running for ever.
    """
    if job.suspects or job.cursor is not None:
        return
    if job.step == "sweep":
        job.step, job.cursor = "notes", ""
    elif job.step == "notes":
        job.step = "catch_up"
    elif not job.outrun or job.rounds >= CATCH_UP_ROUNDS:
        job.step, job.searched = "verify", True


def newest_entry(access: Access) -> int:
    return int(next((entry["index"] for entry in access.log.find(Filter(), 1)[0]), -1))


def _people(access: Access, jobs: Sequence[Erasure]) -> list[Person]:
    orders = access.records.notes(job.id for job in jobs)
    people = []
    for job in jobs:
        order = orders.get(job.id, {})
        people.append(Person(access, order.get("identifiers", ()), order.get("erasing")))
    return people
