"""An erasure, step by step. The intent is already recorded, and has fenced the subject.

1. keep      Re-seal, without the subject's key, what someone else's legal hold keeps.
2. key       Destroy the subject's key. From here on, no sealed copy of their memories opens.
3. rows      Delete the rows of those memories, and follow lineage.
4. details   Delete their audit details and sessions, and revoke credentials bound to them.
5. mentions  Clear the mentions that the blind index knows.
6. sweep     Open every remaining record, and clear the mentions that the detector missed.
7. notes     The same for audit details and other notes.
8. catch_up  The same for what was written behind the sweep while it ran.
9. verify    Try to read. Then record the result, and clear the request register.
10. finish   Destroy stray values, clear the database files, sign the receipt, and destroy the
             order's key. `erasure_worker` does this.

Steps 6 to 8 search in `erasure_sweep`, for many erasures at once. The changes that the steps stage
are in `erasure_changes`.

A step does a bounded amount of work, and commits it together with the erasure's progress. So a
crash resumes, and counts nothing twice. When a hold is lifted, `release` finishes what waited and
the erasure ends again.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from memwarden.audit import Filter
from memwarden.database import Stale, Transaction
from memwarden.errors import VerificationFailed
from memwarden.gateway.actions.compliance import erasure_changes as changes
from memwarden.gateway.actions.compliance import (
    erasure_sweep,
    mentions,
    namespaced,
    register,
    webhooks,
)
from memwarden.gateway.actions.compliance.digests import drop_digests
from memwarden.gateway.actions.compliance.erasure_state import Erasure, Order, order_of
from memwarden.gateway.actions.compliance.readers import add_readers
from memwarden.gateway.actions.memories import shredding
from memwarden.gateway.core import choices
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.audit_entry import DETAIL
from memwarden.gateway.core.tables import credentials, holds, sessions
from memwarden.model import Json
from memwarden.stores import notes, partitions, reading, writing
from memwarden.stores.record import SealedRecord

PAGE = 500
SCRUBS_AT_ONCE = 50
_ENTRIES_AT_ONCE = 2000


def take_step(access: Access, jobs: Sequence[Erasure]) -> None:
    """Stage the next step of one erasure, or of several that are at the same place in a sweep."""
    for job in jobs:
        changes.count_late_readers(access, job)

    first = jobs[0]
    if first.step in SHARED_STEPS and not first.suspects:
        # The entry stays for ever, so it names no subject and no erasure: that would link them.
        access.entry.facts = {"step": first.step, "shared_by": len(jobs)}
        SHARED_STEPS[first.step](access, jobs)
        return

    if first.subject:
        access.entry.subjects.add(first.subject)
    access.entry.facts = {"erasure": first.id, "step": first.step}
    if first.suspects:
        clear_suspects(access, first)
    else:
        STEPS[first.step](access, first)


def keep(access: Access, job: Erasure) -> None:
    """Step 1: save what legal holds keep from the destruction of the subject's key."""
    _rely_on_holds(access)
    was_held = job.subject_held
    job.subject_held = _is_on_hold(access, job.subject)
    if was_held and not job.subject_held:
        _forget_search(job)  # months may have passed, so it counts only if it is done again
    if job.subject is None or job.subject_held:
        job.step = "mentions"
        return

    ids = partitions.ever_in(access.database, job.subject, after=job.cursor or "", limit=PAGE)
    if len(ids) == PAGE:
        job.go_to("keep", ids[-1])
    else:
        job.go_to("key")

    held = reading.versions(access.database, shredding.held_in(access.database, ids))
    resealed = _reseal_without(access, job.subject, held)
    identifiers = order_of(access, job).identifiers
    newest = {row.id: row.version for row in held}
    for memory_id, versions in resealed.items():
        if newest[memory_id] in versions:
            changes.withhold(access, job, memory_id, {"then": "shred"})
            continue
        plans = mentions.plans_for(access, [memory_id], changes.person_of(access, job))
        pending: Json = {"then": "drop", "versions": versions, "plan": None}
        if identifiers:
            pending["plan"] = plans.get(memory_id, {})
        changes.withhold(access, job, memory_id, pending)


def key(access: Access, job: Erasure) -> None:
    """Step 2: destroy the subject's key."""
    if job.subject is not None:
        access.vault.subjects.destroy(job.subject)
    job.step = "rows"


def rows(access: Access, job: Erasure) -> None:
    """Step 3: delete a page of the subject's memories, with all that was derived from them."""
    ids = []
    if job.subject:
        ids = partitions.ever_in(access.database, job.subject, limit=PAGE)
    if not ids:
        job.step = "details"
        return

    theirs = []
    for memory_id, head in reading.heads(access.database, ids).items():
        if job.subject in head.record.handles:
            theirs.append(memory_id)
    if theirs:
        plan = shredding.plan(access, theirs, spare_held=True)
        changes.shred(access, job, plan, despite_holds=True)
        return

    # These are about someone else now, so only the versions about this person go.
    if changes.weaken_generalisations(access, job, ids):
        return
    before = reading.versions(access.database, ids)
    after = [row for row in before if job.subject not in row.handles]
    changes.drop_versions(access, job, before, after)


def details(access: Access, job: Erasure) -> None:
    """Step 4: count the readers in a page of the subject's audit entries, and shred the details.

    Their choices go too. After the last page, their sessions and credentials go.
    """
    handle = job.subject or ""
    entries, job.cursor = access.log.find(Filter(subject=handle), _ENTRIES_AT_ONCE, job.cursor)
    add_readers(job.readers, _about_their_memories(access, job, entries))

    entry_ids = [entry["id"] for entry in entries]
    note_ids = [note.id for note in notes.get(access.database, entry_ids)]
    job.count("audit_details", len(note_ids))
    note_ids.append(choices.note_id(handle))
    access.stage_lasting(None, lambda tx: notes.remove(tx, note_ids))

    def close(tx: Transaction) -> None:
        job.count("sessions", sessions.drop_for(tx, handle))
        job.count("credentials", credentials.revoke_bound_to(tx, handle, access.now))
        partitions.set_state(tx, handle, "erased")

    if job.cursor is None:
        access.stage(close)
        job.step = "mentions"


def known_mentions(access: Access, job: Erasure) -> None:
    """Step 5: clear a page of the mentions that the blind index knows."""
    order = order_of(access, job)
    has_items = namespaced.may_exist(access, order.subject_id, has_key=job.subject is not None)
    has_nothing_to_seek = not order.identifiers and not has_items
    if job.searched or has_nothing_to_seek or _lost_identifiers(job, order):
        job.step = "verify"
        return
    if job.cursor is None:
        job.log_position = erasure_sweep.newest_entry(access)

    done_until = job.cursor or ""
    ids = [one for one in mentions.indexed(access, order.identifiers) if one > done_until]
    batch = ids[:SCRUBS_AT_ONCE]
    if changes.shred_items(access, job, batch):
        return
    changes.clear_memories(access, job, batch, counted_as="mentions")
    if len(ids) > len(batch):
        job.cursor = batch[-1]
    else:
        job.go_to("sweep", ["", 0])
        job.to_sweep = reading.count(access.database)


def clear_suspects(access: Access, job: Erasure) -> None:
    """Steps 6 to 8: clear some of what the sweep has found."""
    batch = job.suspects[:SCRUBS_AT_ONCE]
    if job.step != "notes" and changes.shred_items(access, job, batch):
        return
    job.suspects = job.suspects[SCRUBS_AT_ONCE:]
    if job.step == "notes":
        changes.clear_notes(access, job, batch)
    elif job.step == "sweep":
        changes.clear_memories(access, job, batch, counted_as="missed_mentions")
    elif changes.clear_memories(access, job, batch, counted_as="mentions"):
        job.outrun = True
    erasure_sweep.move_on(job)


def verify(access: Access, job: Erasure) -> None:
    """Step 9: check that nothing is left, and record the result."""
    if job.subject is not None and not job.subject_held:
        _check_key_is_gone(access, job.subject, job.canary_id)
        if partitions.ever_in(access.database, job.subject, limit=1):
            job.step = "rows"
            return

    _rely_on_holds(access)
    subject_was_freed = job.subject_held and not _is_on_hold(access, job.subject)
    if _freed_memories(access, job) or subject_was_freed:
        job.step = "release"
        return

    services = access.job_services()
    services.outbox.flush()
    order = order_of(access, job)
    held = bool(job.kept) or job.subject_held
    found = held or _has_found_anything(job)
    if not job.subject_held:
        found = register.settle(access, job, order, found=found)
        drop_digests(access, order.subject_id, order.identifiers)
        if found:
            _tell_other_systems(access, job, order)

    if held:
        job.outcome = "held"
    elif found:
        job.outcome = "erased"
    else:
        job.outcome = "not_found"
    job.step = "finish"
    job.completed_at = access.now
    job.entry = access.entry.id
    job.receipt = None
    job.log_has_gap = "restored" in services.ledger.flags()
    access.entry.facts |= {"status": job.outcome, "counts": job.counts}
    if not held:
        _keep_grounds(access, order)


def release(access: Access, job: Erasure) -> None:
    """Finish some of what was kept for a hold that has been lifted."""
    freed = _freed_memories(access, job)
    if not freed:
        job.go_to("keep" if job.subject_held else "verify")
        return

    then = job.kept[freed[0]]["then"]
    alike = [memory_id for memory_id in freed if job.kept[memory_id]["then"] == then]
    batch = alike[:SCRUBS_AT_ONCE]
    if then == "drop":
        _release_versions(access, job, batch)
        return

    plans_then = {memory_id: job.kept.pop(memory_id).get("plan") for memory_id in batch}
    access.stage(lambda tx: writing.withhold(tx, batch, -1))
    if then == "shred":
        plan = shredding.plan(access, batch, spare_held=True)
        changes.shred(access, job, plan, despite_holds=False)
    else:
        _release_mentions(access, job, plans_then)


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


def _is_on_hold(access: Access, handle: str | None) -> bool:
    if handle is None:
        return False
    return access.people.partitions([handle])[0].holds > 0


def _rely_on_holds(access: Access) -> None:
    """Run this step again if a hold is placed or lifted before it commits.

    After the commit, placing and lifting a hold take this erasure into account themselves.
    """
    in_force = holds.ids(access.database)

    def check(tx: Transaction) -> None:
        holds.lock(tx)
        if holds.ids(tx) != in_force:
            raise Stale

    access.stage(check)


def _freed_memories(access: Access, job: Erasure) -> list[str]:
    """The memories that were kept for a hold, and that no hold keeps now."""
    return sorted(set(job.kept) - shredding.held_in(access.database, job.kept))


def _forget_search(job: Erasure) -> None:
    job.searched = False
    job.swept = 0
    job.rounds = 0
    job.namesakes = 0
    job.places = 0
    job.counts.pop("damaged", None)


def _lost_identifiers(job: Erasure, order: Order) -> bool:
    """Whether the erasure had identifiers, which a restore has lost."""
    return job.identifiers > 0 and not order.identifiers


def _reseal_without(
    access: Access, handle: str, before: Sequence[SealedRecord]
) -> dict[str, list[int]]:
    """Stage these rows without the subject's key. Returns, by memory, the versions that had it."""
    theirs = [row for row in before if handle in row.handles]
    without = []
    for opened in access.records.open(theirs, set()):
        others = tuple(other for other in opened.record.subjects if other != handle)
        without.append((replace(opened.record, subjects=others), opened.values))

    resealed = {}
    versions: dict[str, list[int]] = {}
    for row in access.records.seal(without):
        resealed[row.id, row.version] = row
        versions.setdefault(row.id, []).append(row.version)
    if resealed:
        after = [resealed.get((row.id, row.version), row) for row in before]
        access.stage_lasting(
            None, lambda tx: writing.rewrite(tx, before, after, despite_holds=True)
        )
    return versions


def _about_their_memories(access: Access, job: Erasure, entries: list[Json]) -> list[Json]:
    """Leave out the entries that returned only memories about nobody.

    A search for the person returns those too. They are still there, and were never the person's.
    """
    memory_ids = set()
    for entry in entries:
        memory_ids.update(entry["memory_ids"])
    unrelated = set()
    for memory_id, head in reading.heads(access.database, memory_ids).items():
        if head.record.version == 1 and memory_id not in job.kept:
            unrelated.add(memory_id)

    related = []
    for entry in entries:
        if not entry["memory_ids"] or not unrelated.issuperset(entry["memory_ids"]):
            related.append(entry)
    return related


def _check_key_is_gone(access: Access, handle: str, canary_id: str) -> None:
    if access.records.notes([canary_id]) or access.vault.subjects.by_handle([handle]):
        # An old vault may have been put back. Destroy the key again; the next try checks it.
        access.vault.subjects.destroy(handle)
        raise VerificationFailed(
            "What was sealed under the subject's key still opens. The erasure is not done."
        )


def _has_found_anything(job: Erasure) -> bool:
    if job.outcome == "held" or job.subject is not None:
        return True
    return any(count for what, count in job.counts.items() if what != "damaged")


def _tell_other_systems(access: Access, job: Erasure, order: Order) -> None:
    whom = None
    if not order.is_lost:
        whom = {"subject": order.subject_id, "identifiers": list(order.identifiers)}
    webhooks.tell_of_erasure(access, job.id, whom)


def _keep_grounds(access: Access, order: Order) -> None:
    """Replace the detail of the officer's own entry by the harmless words of its justification."""
    if not order.grounds:
        return
    note = access.records.seal_note({"justification": order.grounds}, order.entry, DETAIL)

    def replace_detail(tx: Transaction) -> list[str]:
        dead_keys = notes.remove(tx, [note.id])
        notes.put(tx, note)
        return dead_keys

    access.stage_lasting(None, replace_detail)


def _release_versions(access: Access, job: Erasure, ids: Sequence[str]) -> None:
    """Drop the earlier versions that were about the person."""
    if changes.weaken_generalisations(access, job, ids):
        return
    before = reading.versions(access.database, ids)
    after = [row for row in before if row.version not in job.kept[row.id]["versions"]]
    changes.drop_versions(access, job, before, after)
    # What is left may still mention the person, so it stays withheld for one more step.
    for memory_id in ids:
        pending = job.kept.pop(memory_id)
        job.kept[memory_id] = {"then": "scrub", "plan": pending.get("plan")}


def _release_mentions(
    access: Access, job: Erasure, plans_then: dict[str, mentions.Plan | None]
) -> None:
    """Cut the person out. Without the identifiers, the plans made at the time must serve."""
    plans = mentions.plans_for(access, list(plans_then), changes.person_of(access, job))
    if _lost_identifiers(job, order_of(access, job)):
        plans = {memory_id: plan for memory_id, plan in plans_then.items() if plan}
        if None in plans_then.values() or not mentions.still_fit(access, plans):
            job.searched = False
    mentions.scrub(access, plans)
    job.count("mentions", len(plans))
