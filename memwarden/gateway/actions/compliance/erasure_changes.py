"""The changes that the steps of an erasure stage. Each counts what it does, for the receipt."""

from collections.abc import Collection, Sequence

from memwarden.database import Stale
from memwarden.gateway.actions.compliance import erasure_sweep, mentions, namespaced, register
from memwarden.gateway.actions.compliance.erasure_state import Erasure, order_of
from memwarden.gateway.actions.compliance.readers import add_readers, entries_on
from memwarden.gateway.actions.compliance.sought import Person
from memwarden.gateway.actions.memories import shredding
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.audit_entry import DETAIL
from memwarden.gateway.core.people import matcher
from memwarden.model import Json
from memwarden.stores import external_copies, notes, reading, writing
from memwarden.stores.record import SealedRecord


def person_of(access: Access, job: Erasure) -> Person:
    """What finds the erasure's person in a text."""
    order = order_of(access, job)
    return Person(access, order.identifiers, order.subject_id)


def shred(access: Access, job: Erasure, plan: shredding.Shredding, *, despite_holds: bool) -> None:
    """Carry out a shredding plan, and withhold the derived memories that a hold keeps."""
    shredding.carry_out(access, plan, despite_holds=despite_holds)
    heads = list(plan.to_delete.values())
    for head in heads:
        if plan.versions.get(head.id) != head.version:
            raise Stale
    for head in heads:
        job.count(head.kind)
    all_versions = reading.versions(access.database, plan.to_delete)
    job.count("earlier_versions", len(all_versions) - len(heads))
    job.count("vector_index", external_copies.count_indexed(access.database, heads))
    job.count("generalisations", len(plan.weakened))
    for memory_id in plan.held:
        withhold(access, job, memory_id, {"then": "shred"})


def weaken_generalisations(access: Access, job: Erasure, sources: Collection[str]) -> bool:
    """Take the person out of generalisations whose sources are now about someone else.

    Returns whether there were any.
    """
    suspects = reading.children(access.database, sources) - job.kept.keys()
    plan = shredding.plan(access, (), spare_held=True, person=job.subject, suspects=suspects)
    shred(access, job, plan, despite_holds=True)
    return bool(plan.to_delete or plan.weakened or plan.held)


def drop_versions(
    access: Access, job: Erasure, before: Sequence[SealedRecord], after: Sequence[SealedRecord]
) -> None:
    """Shred the versions that are in `before` and not in `after`."""
    job.count("earlier_versions", len(before) - len(after))
    access.stage_lasting(None, lambda tx: writing.rewrite(tx, before, after, despite_holds=True))
    for row in before:
        access.entry.aimed_at(row)


def withhold(access: Access, job: Erasure, memory_id: str, pending: Json) -> None:
    """Hide a held memory from agents, and note what happens to it when the hold is lifted."""
    if memory_id not in job.kept:
        access.stage(lambda tx: writing.withhold(tx, [memory_id], 1))
        access.entry.memories[memory_id] = 0
    job.kept[memory_id] = pending


def shred_items(access: Access, job: Erasure, ids: Collection[str]) -> bool:
    """Shred the person's LangGraph items among these, and note the doubtful ones.

    Returns whether it staged a change. The step then runs again, for the mentions in what is left.
    """
    memories = access.records.current(set(ids) - job.kept.keys(), set())
    items = namespaced.items_of(order_of(access, job).subject_id, memories.values())
    job.left = sorted({*job.left, *items.doubtful})
    if not items.theirs:
        return False
    if job.subject_held:
        return False  # the search is done again when the hold is lifted

    _count_readers(access, job, list(items.theirs))
    held = shredding.held_in(access.database, items.theirs)
    for memory_id in held:
        withhold(access, job, memory_id, {"then": "shred"})
    plan = shredding.plan(access, set(items.theirs) - held, spare_held=True)
    shred(access, job, plan, despite_holds=False)
    return True


def clear_memories(access: Access, job: Erasure, ids: Collection[str], *, counted_as: str) -> bool:
    """Cut the person out of these memories, or withhold those that a hold keeps.

    Returns whether any of them mentioned the person.
    """
    heads = reading.heads(access.database, set(ids) - job.kept.keys())
    others = []
    for memory_id, head in heads.items():
        if job.subject not in head.record.handles:
            others.append(memory_id)
    plans = mentions.plans_for(access, others, person_of(access, job))
    _note_matches(access, job, plans)
    held = shredding.held_in(access.database, plans)
    _count_readers(access, job, list(plans))

    free = {}
    for memory_id, plan in plans.items():
        if memory_id in held:
            withhold(access, job, memory_id, {"then": "scrub", "plan": plan})
        else:
            free[memory_id] = plan
    mentions.scrub(access, free)

    cleared = [heads[memory_id].record for memory_id in free]
    job.count(counted_as, len(cleared))
    job.count("vector_index", external_copies.count_indexed(access.database, cleared))
    return bool(plans)


def clear_notes(access: Access, job: Erasure, ids: Collection[str]) -> None:
    """Cut the person out of these notes."""
    order = order_of(access, job)
    person = Person(access, order.identifiers, order.subject_id)
    exactly = matcher(order.identifiers, strict=True)
    rows = [row for row in notes.get(access.database, ids) if job.subject not in row.handles]
    opened = access.records.open_notes(rows, set())
    for row in rows:
        note = opened.get(row.id)
        if note is None:
            continue
        if row.purpose == register.PERSON and register.is_theirs(note, order.subject_id, exactly):
            continue  # their own request goes whole, at the end
        cuts = mentions.note_cuts(note, person)
        if cuts:
            mentions.scrub_note(access, row, note, cuts)
            job.count("audit_details" if row.purpose == DETAIL else "other_notes")


def count_late_readers(access: Access, job: Erasure) -> None:
    """Count who read memories between the last step's look at the log and its commit."""
    if job.late_reads is None:
        return
    entries = entries_on(access.log, job.late_reads["ids"]).values()
    late = [entry for entry in entries if entry["index"] > job.late_reads["after"]]
    add_readers(job.readers, late, without=job.subject)
    job.late_reads = None


def _count_readers(access: Access, job: Erasure, ids: list[str]) -> None:
    """Count who has read memories that this step clears. Until it commits, others still can."""
    if not ids:
        return
    newest = erasure_sweep.newest_entry(access)
    entries = entries_on(access.log, ids).values()
    so_far = [entry for entry in entries if entry["index"] <= newest]
    add_readers(job.readers, so_far, without=job.subject)
    job.late_reads = {"ids": ids, "after": newest}


def _note_matches(access: Access, job: Erasure, ids: Collection[str]) -> None:
    """An identifier that the blind index did not know is no longer unmatched once it is found."""
    if not job.unmatched or not ids:
        return
    identifiers = order_of(access, job).identifiers
    people = [Person(access, identifiers[position - 1 : position]) for position in job.unmatched]
    found = mentions.search_ids(access, sorted(ids), people)
    still_unmatched = []
    for position, memory_ids in zip(job.unmatched, found, strict=True):
        if not memory_ids:
            still_unmatched.append(position)
    job.unmatched = still_unmatched
