"""An erasure, step by step. The intent is already recorded, and has fenced the subject.

1. keep      Re-seal, without the subject's key, what someone else's legal hold keeps.
2. key       Destroy the subject's key. From here on, every sealed copy of their memories is dead.
3. rows      Delete the dead rows, and follow lineage.
4. details   Delete their audit details and sessions, and revoke credentials that are bound to them.
5. mentions  Clear the mentions that the blind index knows.
6. sweep     Open every remaining record, and clear the mentions that the detector missed.
7. notes     The same for audit details and other notes.
8. catch_up  The same for what was written behind the sweep's back while it ran.
9. verify    Try to read. Then record the result, and clear the request register.
10. finish   Destroy stray values, clear the database files, sign the receipt, and destroy the job's key.
             `erasure_worker` does this.

Steps 6 to 8 look in `erasure_sweep`, for many erasures at once, and clear here.

A step does a bounded amount of work, and commits it together with the erasure's progress. So a crash resumes, and
counts nothing twice. When a hold is lifted, `release` finishes what waited and the erasure ends again.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from sqlalchemy import select

from memwarden.audit import Filter
from memwarden.database import Stale, Transaction
from memwarden.errors import VerificationFailed
from memwarden.gateway.actions.compliance import erasure_sweep, mentions, namespaced, register
from memwarden.gateway.actions.compliance.digests import drop_digests
from memwarden.gateway.actions.compliance.erasure_state import HOLDS, Erasure
from memwarden.gateway.actions.compliance.readers import add_readers, entries_on
from memwarden.gateway.actions.compliance.sought import Person
from memwarden.gateway.actions.identity.keys import revoke_bound_to
from memwarden.gateway.actions.memories import sessions, shredding
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.audit_entry import DETAIL
from memwarden.gateway.core.people import matcher
from memwarden.model import Json
from memwarden.stores import external_copies, notes, partitions, reading, writing
from memwarden.stores.record import SealedRecord

PAGE = 500
SCRUBS_AT_ONCE = 50


def release(access: Access, job: Erasure) -> None:
    """Finish what was kept for a hold that has been lifted."""
    free = sorted(set(job.kept) - shredding.held_in(access.database, job.kept))
    if not free:
        job.step, job.cursor = "keep" if job.subject_held else "verify", None
        return
    then = job.kept[free[0]]["then"]
    alike = [memory_id for memory_id in free if job.kept[memory_id]["then"] == then][
        :SCRUBS_AT_ONCE
    ]
    if then == "drop" and _weaken(access, job, alike):
        return
    kept = {memory_id: job.kept.pop(memory_id) for memory_id in alike}
    if (
        then == "drop"
    ):  # what is left may still mention the person, so it stays withheld for one more step
        rows = reading.versions(access.database, kept)
        _drop_versions(access, job, rows, lambda row: row.version in kept[row.id]["versions"])
        job.kept |= {
            memory_id: {"then": "scrub", "plan": what.get("plan")}
            for memory_id, what in kept.items()
        }
        return
    access.stage(lambda tx: writing.withhold(tx, alike, -1))
    if then == "shred":
        _shred(access, job, shredding.plan(access, alike, spare_held=True), despite_holds=False)
        return
    identifiers = _identifiers(access, job)
    plans = mentions.plans_for(access, alike, _person(access, job))
    if (
        job.identifiers and not identifiers
    ):  # lost in a restore: then the cuts that were planned at the time
        plans = {memory_id: what["plan"] for memory_id, what in kept.items() if what["plan"]}
        if any(what["plan"] is None for what in kept.values()) or not mentions.still_fit(
            access, plans
        ):
            job.searched = False
    mentions.scrub(access, plans)
    job.count("mentions", len(plans))


def keep(access: Access, job: Erasure) -> None:
    _rely_on_holds(access)
    was_held = job.subject_held
    job.subject_held = (
        job.subject is not None and access.people.partitions([job.subject])[0].holds > 0
    )
    if (
        was_held and not job.subject_held
    ):  # months may have passed, so the search counts only if it is done again
        job.searched, job.swept, job.rounds, job.namesakes = False, 0, 0, 0
        job.counts.pop("damaged", None)
    if job.subject is None or job.subject_held:
        job.step = "mentions"
        return
    ids = partitions.ever_in(access.database, job.subject, after=job.cursor or "", limit=PAGE)
    job.step, job.cursor = ("keep", ids[-1]) if len(ids) == PAGE else ("key", None)
    before = reading.versions(access.database, shredding.held_in(access.database, ids))
    theirs = access.records.open([row for row in before if job.subject in row.handles], set())
    without = [
        (replace(record, subjects=tuple(h for h in record.subjects if h != job.subject)), values)
        for record, values, *_ in theirs
    ]
    resealed = {(row.id, row.version): row for row in access.records.seal(without)}
    if resealed:
        after = [resealed.get((row.id, row.version), row) for row in before]
        access.stage_lasting(
            None, lambda tx: writing.rewrite(tx, before, after, despite_holds=True)
        )
    identifiers = _identifiers(access, job)
    for memory_id, newest in {row.id: row.version for row in before}.items():
        versions = [version for key, version in resealed if key == memory_id]
        if newest in versions:
            _withhold(access, job, memory_id, {"then": "shred"})
        elif versions:
            plan = mentions.plans_for(access, [memory_id], _person(access, job)).get(memory_id, {})
            then = {"then": "drop", "versions": versions, "plan": plan if identifiers else None}
            _withhold(access, job, memory_id, then)


def key(access: Access, job: Erasure) -> None:
    if job.subject is not None:
        access.vault.subjects.destroy(job.subject)
    job.step = "rows"


def rows(access: Access, job: Erasure) -> None:
    ids = partitions.ever_in(access.database, job.subject, limit=PAGE) if job.subject else []
    heads = reading.heads(access.database, ids)
    if theirs := [
        memory_id for memory_id, head in heads.items() if job.subject in head.record.handles
    ]:
        _shred(access, job, shredding.plan(access, theirs, spare_held=True), despite_holds=True)
    elif not ids:
        job.step = "details"
    elif not _weaken(
        access, job, ids
    ):  # these are about someone else now: only the versions about this person go
        _drop_versions(
            access,
            job,
            reading.versions(access.database, ids),
            lambda row: job.subject in row.handles,
        )


def details(access: Access, job: Erasure) -> None:
    handle = job.subject or ""
    entries, job.cursor = access.log.find(Filter(subject=handle), 2000, job.cursor)
    # A search for the person also returns memories about nobody. Those are still there, and were never theirs.
    heads = reading.heads(
        access.database, {key for entry in entries for key in entry["memory_ids"]}
    )
    unrelated = {key for key, head in heads.items() if head.record.version == 1} - job.kept.keys()
    add_readers(
        job.readers,
        (e for e in entries if not e["memory_ids"] or not unrelated.issuperset(e["memory_ids"])),
    )
    dead = [note.id for note in notes.get(access.database, (entry["id"] for entry in entries))]
    job.count("audit_details", len(dead))
    access.stage_lasting(None, lambda tx: notes.remove(tx, dead))

    def close(tx: Transaction) -> None:
        job.count("sessions", sessions.drop_for(tx, handle))
        job.count("credentials", revoke_bound_to(tx, handle, access.now))
        partitions.set_state(tx, handle, "erased")

    if job.cursor is None:
        access.stage(close)
        job.step = "mentions"


def known_mentions(access: Access, job: Erasure) -> None:
    identifiers = _identifiers(access, job)
    subject_id = _order(access, job).get("erasing")
    has_items = namespaced.may_exist(access, subject_id, has_key=job.subject is not None)
    lost = job.identifiers > 0 and not identifiers
    if job.searched or lost or not (identifiers or has_items):
        job.step = "verify"
        return
    if job.cursor is None:
        job.log_position = erasure_sweep.newest_entry(access)
    ids = [
        memory_id
        for memory_id in mentions.indexed(access, identifiers)
        if memory_id > (job.cursor or "")
    ]
    if _shred_items(access, job, ids[:SCRUBS_AT_ONCE]):
        return
    _clear(access, job, ids[:SCRUBS_AT_ONCE], identifiers, "mentions")
    if len(ids) > SCRUBS_AT_ONCE:
        job.cursor = ids[SCRUBS_AT_ONCE - 1]
    else:
        job.step, job.cursor, job.to_sweep = "sweep", ["", 0], reading.count(access.database)


def clear_suspects(access: Access, job: Erasure) -> None:
    if job.step != "notes" and _shred_items(access, job, job.suspects[:SCRUBS_AT_ONCE]):
        return
    ids, job.suspects = job.suspects[:SCRUBS_AT_ONCE], job.suspects[SCRUBS_AT_ONCE:]
    if job.step == "notes":
        _clear_notes(access, job, ids)
    elif job.step == "sweep":
        _clear(access, job, ids, _identifiers(access, job), "missed_mentions")
    else:
        job.outrun |= _clear(access, job, ids, _identifiers(access, job), "mentions")
    erasure_sweep.move_on(job)


def verify(access: Access, job: Erasure) -> None:
    services = access.services
    if job.subject is not None and not job.subject_held:
        if services.records.notes([job.canary_id]) or services.vault.subjects.by_handle(
            [job.subject]
        ):
            services.vault.subjects.destroy(
                job.subject
            )  # again, as after a vault was put back; the next try checks it
            raise VerificationFailed(
                "What was sealed under the subject's key still opens. The erasure is not done."
            )
        if partitions.ever_in(services.database, job.subject, limit=1):
            job.step = "rows"
            return
    _rely_on_holds(access)
    waiting = set(job.kept) - shredding.held_in(services.database, job.kept)
    if waiting or (job.subject_held and not access.people.partitions([job.subject or ""])[0].holds):
        job.step = "release"
        return
    services.outbox.flush()
    order = _order(access, job)
    held = bool(job.kept) or job.subject_held
    counted = any(n for what, n in job.counts.items() if what != "damaged")
    found = held or job.outcome == "held" or job.subject is not None or counted
    if not job.subject_held:
        found = register.settle(access, job, order, found=found)
        drop_digests(access, order.get("erasing"), order.get("identifiers", ()))
    job.step, job.outcome = "finish", "held" if held else "erased" if found else "not_found"
    job.completed_at, job.entry, job.receipt = access.now, access.entry.id, None
    job.log_has_gap = "restored" in services.ledger.flags()
    access.entry.facts |= {"status": job.outcome, "counts": job.counts}
    if not held:
        _keep_grounds(access, order)


STEPS: dict[str, Callable[[Access, Erasure], None]] = {
    "release": release,
    "keep": keep,
    "key": key,
    "rows": rows,
    "details": details,
    "mentions": known_mentions,
    "verify": verify,
}
SHARED_STEPS: dict[str, Callable[[Access, Sequence[Erasure]], None]] = {
    "sweep": erasure_sweep.sweep,
    "notes": erasure_sweep.sweep_notes,
    "catch_up": erasure_sweep.catch_up,
}


def take_step(access: Access, jobs: Sequence[Erasure]) -> None:
    """Stage the next step of one erasure, or of several that are at the same place in a sweep."""
    job = jobs[0]
    for one in jobs:
        _count_late_readers(access, one)
    if job.step in SHARED_STEPS and not job.suspects:
        # The entry stays for ever, so it names no subject and no erasure: that would link them.
        access.entry.facts = {"step": job.step, "shared_by": len(jobs)}
        SHARED_STEPS[job.step](access, jobs)
    else:
        if job.subject:
            access.entry.subjects.add(job.subject)
        access.entry.facts = {"erasure": job.id, "step": job.step}
        (clear_suspects if job.suspects else STEPS[job.step])(access, job)


def _order(access: Access, job: Erasure) -> Json:
    """Whom to erase, as the officer gave it. It is empty after a restore, since the ledger holds nothing personal."""
    return access.records.notes([job.id]).get(job.id, {})


def _identifiers(access: Access, job: Erasure) -> list[str]:
    return list(_order(access, job).get("identifiers", ()))


def _person(access: Access, job: Erasure) -> Person:
    order = _order(access, job)
    return Person(access, order.get("identifiers", ()), order.get("erasing"))


def _rely_on_holds(access: Access) -> None:
    """Run this step again if a hold is placed or lifted before it commits. Later than that, `holds` sees to it."""
    in_force = set(access.database.column(select(HOLDS.c.id)))

    def check(tx: Transaction) -> None:
        tx.lock("memwarden holds")
        if in_force != set(tx.column(select(HOLDS.c.id))):
            raise Stale

    access.stage(check)


def _keep_grounds(access: Access, order: Json) -> None:
    """The detail of the officer's own entry is shredded like any other. Its impersonal words take its place."""
    if order.get("grounds"):
        note = access.records.seal_note({"justification": order["grounds"]}, order["entry"], DETAIL)

        def replace_detail(tx: Transaction) -> list[str]:
            dead_keys = notes.remove(tx, [note.id])
            notes.put(tx, note)
            return dead_keys

        access.stage_lasting(None, replace_detail)


def _weaken(access: Access, job: Erasure, sources: Collection[str]) -> bool:
    """Take the person out of generalisations whose sources were relabelled. Returns whether there were any."""
    suspects = reading.children(access.database, sources) - job.kept.keys()
    found = shredding.plan(access, (), spare_held=True, person=job.subject, suspects=suspects)
    _shred(access, job, found, despite_holds=True)
    return bool(found.doomed or found.weakened or found.held)


def _shred(
    access: Access, job: Erasure, found: shredding.Shredding, *, despite_holds: bool
) -> None:
    shredding.carry_out(access, found, despite_holds=despite_holds)
    if any(found.versions.get(memory_id) != row.version for memory_id, row in found.doomed.items()):
        raise Stale
    for row in found.doomed.values():
        job.count(row.kind)
    job.count(
        "earlier_versions", len(reading.versions(access.database, found.doomed)) - len(found.doomed)
    )
    job.count(
        "vector_index", external_copies.count_indexed(access.database, list(found.doomed.values()))
    )
    job.count("generalisations", len(found.weakened))
    for memory_id in found.held:
        _withhold(access, job, memory_id, {"then": "shred"})


def _drop_versions(
    access: Access,
    job: Erasure,
    before: Sequence[SealedRecord],
    goes: Callable[[SealedRecord], bool],
) -> None:
    after = [row for row in before if not goes(row)]
    job.count("earlier_versions", len(before) - len(after))
    access.stage_lasting(None, lambda tx: writing.rewrite(tx, before, after, despite_holds=True))
    for row in before:
        access.entry.aimed_at(row)


def _shred_items(access: Access, job: Erasure, ids: Collection[str]) -> bool:
    """Shred the person's LangGraph items among these, and note the doubtful ones.

    Returns whether it staged a change. The step then runs again, for the mentions in what is left.
    """
    memories = access.records.current(set(ids) - job.kept.keys(), set())
    items = namespaced.items_of(_order(access, job).get("erasing"), memories.values())
    job.left = sorted({*job.left, *items.doubtful})
    if not items.theirs:
        return False
    if job.subject_held:
        return False  # the search is done again when the hold is lifted
    _count_readers(access, job, list(items.theirs))
    held = shredding.held_in(access.database, items.theirs)
    for memory_id in held:
        _withhold(access, job, memory_id, {"then": "shred"})
    _shred(
        access,
        job,
        shredding.plan(access, set(items.theirs) - held, spare_held=True),
        despite_holds=False,
    )
    return True


def _note_matches(
    access: Access, job: Erasure, ids: Collection[str], identifiers: Sequence[str]
) -> None:
    """An identifier that the blind index did not know is no longer unmatched once it is found."""
    if not job.unmatched or not ids:
        return
    people = [Person(access, identifiers[position - 1 : position]) for position in job.unmatched]
    found = mentions.search_ids(access, sorted(ids), people)
    job.unmatched = [
        position for position, hits in zip(job.unmatched, found, strict=True) if not hits
    ]


def _clear(
    access: Access, job: Erasure, ids: Collection[str], identifiers: Sequence[str], counted_as: str
) -> bool:
    """Clear the person from these memories, or withhold those that a hold keeps. Returns whether there were any."""
    heads = reading.heads(access.database, set(ids) - job.kept.keys())
    others = [
        memory_id for memory_id, head in heads.items() if job.subject not in head.record.handles
    ]
    plans = mentions.plans_for(access, others, _person(access, job))
    _note_matches(access, job, plans, identifiers)
    held = shredding.held_in(access.database, plans)
    _count_readers(access, job, list(plans))
    for memory_id in held:
        _withhold(access, job, memory_id, {"then": "scrub", "plan": plans[memory_id]})
    mentions.scrub(
        access, {memory_id: plan for memory_id, plan in plans.items() if memory_id not in held}
    )
    cleared = [heads[memory_id].record for memory_id in plans.keys() - held]
    job.count(counted_as, len(cleared))
    job.count("vector_index", external_copies.count_indexed(access.database, cleared))
    return bool(plans)


def _count_readers(access: Access, job: Erasure, ids: list[str]) -> None:
    """Count who has read memories that this step clears. Until it commits, others still can."""
    if not ids:
        return
    newest = erasure_sweep.newest_entry(access)
    entries = entries_on(access.log, ids).values()
    add_readers(
        job.readers, (one for one in entries if one["index"] <= newest), without=job.subject
    )
    job.late_reads = {"ids": ids, "after": newest}


def _count_late_readers(access: Access, job: Erasure) -> None:
    if job.late_reads is None:
        return
    entries = entries_on(access.log, job.late_reads["ids"]).values()
    late = [one for one in entries if one["index"] > job.late_reads["after"]]
    add_readers(job.readers, late, without=job.subject)
    job.late_reads = None


def _clear_notes(access: Access, job: Erasure, ids: Collection[str]) -> None:
    order = _order(access, job)
    person, exactly = _person(access, job), matcher(order.get("identifiers", ()), strict=True)
    rows = [row for row in notes.get(access.database, ids) if job.subject not in row.handles]
    contents = access.records.open_notes(rows, set())
    for row in rows:
        if row.purpose == register.PERSON and register.is_theirs(
            contents.get(row.id, {}), order.get("erasing"), exactly
        ):
            continue  # it goes whole, at the end
        if row.id in contents and (cuts := mentions.note_cuts(contents[row.id], person)):
            mentions.scrub_note(access, row, contents[row.id], cuts)
            job.count("audit_details" if row.purpose == DETAIL else "other_notes")


def _withhold(access: Access, job: Erasure, memory_id: str, then: Json) -> None:
    if memory_id not in job.kept:
        access.stage(lambda tx: writing.withhold(tx, [memory_id], 1))
        access.entry.memories[memory_id] = 0
    job.kept[memory_id] = then
