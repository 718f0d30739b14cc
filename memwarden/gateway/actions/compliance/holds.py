"""Legal holds. A hold stops every kind of shredding of a person's memories: delete, expiry, upkeep and erasure."""

from sqlalchemy import delete, select

from memwarden.database import Transaction, insert_new
from memwarden.errors import Conflict, NotFound
from memwarden.gateway.actions.compliance import erasure_state
from memwarden.gateway.actions.compliance.erasure_state import (
    HOLDS,
    RUNNING,
    RUNNING_IDS,
    UNFINISHED,
    refuse_while_erasing,
)
from memwarden.gateway.actions.compliance.erasure_worker import wait_for
from memwarden.gateway.actions.compliance.meant import twins, who_is_meant
from memwarden.gateway.actions.compliance.out_of_reach import not_covered
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Id, Name, Reason, Request
from memwarden.gateway.core.redacting import with_tokens
from memwarden.gateway.core.registry import action
from memwarden.model import Json, new_id, rfc3339
from memwarden.redaction.tokens import Numbering
from memwarden.stores import notes, partitions

_RESUME_SECONDS = 30


class NewHold(Request):
    subject: Name
    reason: Reason


class OneHold(Request):
    id: Id


@action("POST /v1/holds", status=201)
def place_hold(access: Access, request: NewHold) -> Json:
    """Keep all memories about a person, whatever else asks for their end. It also covers those written later."""
    access.people.find(request.subject)
    access.require("hold")
    meant = who_is_meant(access, request.subject)
    found = meant.subject
    if found is None and access.caller.subject is None and twins(access, meant):
        raise Conflict(
            "No subject has that id, but one has an id that differs only in letter case, spaces "
            "or Unicode form, and this hold would not keep their memories. Find the person "
            "(`memwarden find`), and give their exact id. If it is someone new, register them first."
        )
    refuse_while_erasing(access, [request.subject])
    subject = found or access.people.ensure([request.subject])[request.subject]
    hold = {
        "id": new_id(),
        "subject": subject.handle,
        "placed_by": access.caller.principal.name,
        "placed_at": access.now,
    }
    reason = _readable(access, request.reason)
    note = access.records.seal_note({"reason": reason}, str(hold["id"]), "hold", [subject])

    def record(tx: Transaction) -> None:
        tx.lock("memwarden holds")
        partition = partitions.bump(tx, [subject.handle])[subject.handle]
        if partition.state in ("erasing", "erased") and not partition.holds:
            raise Conflict("This subject's erasure has begun, so it is too late for a hold.")
        if _shares_with_an_erasure(tx, subject.handle):
            raise Conflict(
                "Memories that this subject shares with someone else are being erased right now, so it is too late to "
                "keep those. Place the hold again in a moment, to keep the rest."
            )
        notes.put(tx, note)
        place(tx, hold)

    access.entry.facts = {"hold": hold["id"]}
    access.stage_lasting({"type": "hold", "hold": hold}, record)
    count = len(partitions.ever_in(access.database, subject.handle))
    notices = not_covered(access, request.subject)
    return _shown(hold, request.subject, reason) | {"memories": count, "notices": notices}


@action("GET /v1/holds")
def list_holds(access: Access, request: Request) -> Json:
    """The holds in force, oldest first."""
    access.require("hold")
    rows = access.database.all(select(HOLDS).order_by(HOLDS.c.id))
    holds = [dict(zip(map(str, HOLDS.c.keys()), row, strict=True)) for row in rows]
    reasons = access.records.notes(hold["id"] for hold in holds)
    ids = access.people.ids_of({hold["subject"] for hold in holds})
    access.entry.result_count = len(holds)
    return {
        "holds": [
            _shown(one, ids.get(one["subject"]), reasons.get(one["id"], {}).get("reason"))
            for one in holds
        ]
    }


@action("DELETE /v1/holds/{id}", status=204, waits=True)
def lift_hold(access: Access, request: OneHold) -> None:
    """Lift a hold. Erasures that waited for it go on at once."""
    access.require("hold")
    handle = access.database.scalar(select(HOLDS.c.subject).where(HOLDS.c.id == request.id))
    if handle is None:
        raise NotFound("There is no hold with that id.")
    access.entry.subjects.add(handle)
    access.entry.facts = {"hold": request.id}
    access.stage_lasting({"type": "lift", "id": request.id}, lambda tx: lift(tx, request.id))
    access.commit()
    wait_for(access.services, access.database.column(RUNNING_IDS), _RESUME_SECONDS)


def place(tx: Transaction, hold: Json) -> None:
    if tx.run(insert_new(HOLDS), **hold):
        partitions.add_holds(tx, hold["subject"], 1)


def lift(tx: Transaction, hold_id: str) -> list[str]:
    """Returns the key of the hold's note, to be destroyed."""
    tx.lock("memwarden holds")
    for handle in tx.column(delete(HOLDS).where(HOLDS.c.id == hold_id).returning(HOLDS.c.subject)):
        partitions.add_holds(tx, handle, -1)
    for erasure in erasure_state.find(tx, UNFINISHED):
        if erasure.status == "held" or (erasure.step == "finish" and erasure.outcome == "held"):
            erasure.status, erasure.step = "running", "release"
            erasure.save(tx)
    return notes.remove(tx, [hold_id])


def _readable(access: Access, reason: str) -> str:
    """The reason as it was written, but for values that the policy never stores, such as a password.

    It is sealed under the person's key, and another person's erasure clears their name from it.
    """
    rules = access.policy.pii
    unstorable = {name for name, rule in rules.items() if rule.action in ("drop", "reject")}
    [spans] = access.models.detector.find([reason], rules, names="PERSON" in unstorable)
    return with_tokens(reason, [span for span in spans if span.type in unstorable], Numbering())


def _shares_with_an_erasure(tx: Transaction, handle: str) -> bool:
    """Whether an erasure has already chosen what to keep, and goes on to destroy a memory about this subject."""
    if partitions.read(tx, [handle])[handle].holds:
        return False
    running = erasure_state.find(tx, RUNNING)
    past = [
        one for one in running if one.step in ("key", "rows") or (one.step == "keep" and one.cursor)
    ]
    doomed = {key for one in past if one.subject for key in partitions.ever_in(tx, one.subject)}
    return bool(doomed) and not doomed.isdisjoint(partitions.ever_in(tx, handle))


def _shown(hold: Json, subject_id: str | None, reason: str | None) -> Json:
    return hold | {"subject": subject_id, "reason": reason, "placed_at": rfc3339(hold["placed_at"])}
