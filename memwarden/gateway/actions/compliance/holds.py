"""Legal holds. A hold stops all shredding of a person's memories.

That covers delete, expiry, upkeep and erasure.
"""

from memwarden.database import Transaction
from memwarden.errors import Conflict, NotFound
from memwarden.gateway.actions.compliance import erasure_state
from memwarden.gateway.actions.compliance.erasure_state import Erasure
from memwarden.gateway.actions.compliance.erasure_worker import wait_for
from memwarden.gateway.actions.compliance.meant import twins, who_is_meant
from memwarden.gateway.actions.compliance.out_of_reach import not_covered
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fences import refuse_while_erasing
from memwarden.gateway.core.fields import Id, Name, Reason, Request
from memwarden.gateway.core.redacting import with_tokens
from memwarden.gateway.core.registry import action
from memwarden.gateway.core.tables import erasures, holds
from memwarden.keyvault import Subject
from memwarden.model import Json, new_id, rfc3339
from memwarden.redaction.tokens import Numbering
from memwarden.stores import notes, partitions

_RESUME_SECONDS = 30


class NewHold(Request):
    """Whose memories to keep, and why."""

    subject: Name
    reason: Reason


class OneHold(Request):
    """One legal hold."""

    id: Id


@action("POST /v1/holds", status=201)
def place_hold(access: Access, request: NewHold) -> Json:
    """Keep all memories about a person, whatever else asks for their end. It also covers those
    written later.
    """
    access.people.find(request.subject)
    access.require("hold")
    subject = _subject_to_hold(access, request.subject)
    hold: Json = {
        "id": new_id(),
        "subject": subject.handle,
        "placed_by": access.caller.principal.name,
        "placed_at": access.now,
    }
    reason = _storable(access, request.reason)
    note = access.records.seal_note({"reason": reason}, hold["id"], "hold", [subject])

    def record(tx: Transaction) -> None:
        holds.lock(tx)
        _refuse_if_too_late(tx, subject.handle)
        notes.put(tx, note)
        place(tx, hold)

    access.entry.facts = {"hold": hold["id"]}
    access.stage_lasting({"type": "hold", "hold": hold}, record)
    count = len(partitions.ever_in(access.database, subject.handle))
    notices = not_covered(access, request.subject, count)
    return _shown(hold, request.subject, reason) | {"memories": count, "notices": notices}


@action("GET /v1/holds")
def list_holds(access: Access, request: Request) -> Json:
    """The holds in force, oldest first."""
    access.require("hold")
    in_force = holds.in_force(access.database)
    reasons = access.records.notes([hold["id"] for hold in in_force])
    subject_ids = access.people.ids_of({hold["subject"] for hold in in_force})
    shown = []
    for hold in in_force:
        reason = reasons.get(hold["id"], {}).get("reason")
        shown.append(_shown(hold, subject_ids.get(hold["subject"]), reason))
    access.entry.result_count = len(shown)
    return {"holds": shown}


@action("DELETE /v1/holds/{id}", status=204, waits=True)
def lift_hold(access: Access, request: OneHold) -> None:
    """Lift a hold. Erasures that waited for it go on at once."""
    access.require("hold")
    handle = holds.subject_of(access.database, request.id)
    if handle is None:
        raise NotFound("There is no hold with that id.")
    access.entry.subjects.add(handle)
    access.entry.facts = {"hold": request.id}
    access.stage_lasting({"type": "lift", "id": request.id}, lambda tx: lift(tx, request.id))
    access.commit()
    wait_for(access.job_services(), erasures.running_ids(access.database), _RESUME_SECONDS)


def place(tx: Transaction, hold: Json) -> None:
    """Store a hold. Repeating it changes nothing."""
    if holds.add(tx, hold):
        partitions.add_holds(tx, hold["subject"], 1)


def lift(tx: Transaction, hold_id: str) -> list[str]:
    """Remove a hold, and restart the erasures that wait. Returns the key of the hold's note."""
    holds.lock(tx)
    handle = holds.remove(tx, hold_id)
    if handle is not None:
        partitions.add_holds(tx, handle, -1)
    for erasure in erasure_state.unfinished(tx):
        about_to_wait = erasure.step == "finish" and erasure.outcome == "held"
        if erasure.status == "held" or about_to_wait:
            erasure.status = "running"
            erasure.step = "release"
            erasure.save(tx)
    return notes.remove(tx, [hold_id])


def _subject_to_hold(access: Access, subject_id: str) -> Subject:
    """The subject with this id. One who has no key yet gets one."""
    meant = who_is_meant(access, subject_id)
    if meant.subject is None and access.caller.subject is None and twins(access, meant):
        raise Conflict(
            "No subject has that id, but one has an id that differs only in letter case, spaces "
            "or Unicode form, and this hold would not keep their memories. Find the person "
            "(`memwarden find`), and give their exact id. If it is someone new, register them "
            "first."
        )
    refuse_while_erasing(access, [subject_id])
    if meant.subject is not None:
        return meant.subject
    return access.people.ensure([subject_id])[subject_id]


def _storable(access: Access, reason: str) -> str:
    """The reason as it was written, but for values that the policy never stores, like passwords.

    It is sealed under the person's key, and another person's erasure clears their name from it.
    """
    rules = access.policy.pii
    unstorable = {name for name, rule in rules.items() if rule.action in ("drop", "reject")}
    [spans] = access.models.detector.find([reason], rules, names="PERSON" in unstorable)
    return with_tokens(reason, [span for span in spans if span.type in unstorable], Numbering())


def _refuse_if_too_late(tx: Transaction, handle: str) -> None:
    partition = partitions.bump(tx, [handle])[handle]
    if partition.holds:
        return  # every erasure has spared this subject's memories already
    if partition.state in ("erasing", "erased"):
        raise Conflict("This subject's erasure has begun, so it is too late for a hold.")

    being_erased: set[str] = set()
    for erasure in erasure_state.running(tx):
        if erasure.subject and _has_chosen_what_to_keep(erasure):
            being_erased.update(partitions.ever_in(tx, erasure.subject))
    if being_erased and not being_erased.isdisjoint(partitions.ever_in(tx, handle)):
        raise Conflict(
            "Memories that this subject shares with someone else are being erased right now, so "
            "it is too late to keep those. Place the hold again in a moment, to keep the rest."
        )


def _has_chosen_what_to_keep(erasure: Erasure) -> bool:
    if erasure.step == "keep":
        return bool(erasure.cursor)
    return erasure.step in ("key", "rows")


def _shown(hold: Json, subject_id: str | None, reason: str | None) -> Json:
    return hold | {"subject": subject_id, "reason": reason, "placed_at": rfc3339(hold["placed_at"])}
