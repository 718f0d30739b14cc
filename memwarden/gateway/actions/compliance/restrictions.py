"""Restriction of processing: a person's memories are kept, but no agent reads or changes them."""

from functools import partial

from memwarden.database import Stale, Transaction
from memwarden.errors import Conflict, NotFound
from memwarden.gateway.actions.compliance import webhooks
from memwarden.gateway.actions.compliance.meant import subject_meant
from memwarden.gateway.actions.compliance.out_of_reach import not_covered
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Id, Name, Request
from memwarden.gateway.core.outbox import replays
from memwarden.gateway.core.registry import action
from memwarden.gateway.core.tables import restrictions
from memwarden.model import Json, new_id, rfc3339
from memwarden.stores import partitions


class NewRestriction(Request):
    """Whom to restrict."""

    subject: Name


class OneRestriction(Request):
    """One restriction."""

    id: Id


@action("POST /v1/restrictions", status=201)
def place_restriction(access: Access, request: NewRestriction) -> Json:
    """Keep a person's memories, past their expiry too, but hide them from every agent. Repeating
    it changes nothing.
    """
    access.people.find(request.subject)
    access.require("hold")
    return restrict(access, request.subject)


@action("GET /v1/restrictions")
def list_restrictions(access: Access, request: Request) -> Json:
    """The restrictions in force, oldest first."""
    access.require("hold")
    in_force = restrictions.in_force(access.database)
    subject_ids = access.people.ids_of([one["subject"] for one in in_force])
    access.entry.result_count = len(in_force)
    return {"restrictions": [_shown(one, subject_ids.get(one["subject"])) for one in in_force]}


@action("DELETE /v1/restrictions/{id}", status=204)
def lift_restriction(access: Access, request: OneRestriction) -> None:
    """Lift a restriction. Tell the person first."""
    access.require("hold")
    found = restrictions.in_force(access.database, restriction_id=request.id)
    if not found:
        raise NotFound("There is no restriction with that id.")
    handle = found[0]["subject"]
    access.entry.subjects.add(handle)
    access.entry.facts = {"restriction": request.id}
    event = {"type": "restriction", "subject": handle, "restriction": None}
    access.stage_lasting(event, partial(record, event=event))
    for subject in access.people.with_handles([handle]):
        told = {"subject": access.people.ids_of([handle]).get(handle), "restriction": request.id}
        webhooks.tell(access, "restriction.lifted", subject, told)


def restrict(access: Access, subject_id: str) -> Json:
    """Stage a restriction. The decision must have been made."""
    subject = subject_meant(access, subject_id)
    handle = subject.handle
    state = access.people.partitions([handle])[0].state
    if state in ("erasing", "erased"):
        raise Conflict("This subject is being erased, so no agent sees their memories as it is.")

    existing = restrictions.in_force(access.database, handle=handle)
    if existing:
        restriction = existing[0]
    else:
        restriction = {
            "subject": handle,
            "id": new_id(),
            "placed_by": access.caller.principal.name,
            "placed_at": access.now,
        }
        told = {"subject": subject_id, "restriction": restriction["id"]}
        webhooks.tell(access, "restriction.placed", subject, told)
    event = {"type": "restriction", "subject": handle, "restriction": restriction}

    def change(tx: Transaction) -> None:
        if partitions.bump(tx, [handle])[handle].state != state:
            raise Stale
        record(tx, event)

    access.stage_lasting(event, change)
    access.entry.facts = {"restriction": restriction["id"]}
    count = len(partitions.ever_in(access.database, handle))
    notices = not_covered(access, subject_id, count)
    return _shown(restriction, subject_id) | {"memories": count, "notices": notices}


def record(tx: Transaction, event: Json) -> None:
    """Place or lift a restriction. It never reopens a subject whose erasure has begun."""
    handle = event["subject"]
    new_state: partitions.State = "restricted" if event["restriction"] else "open"
    if partitions.bump(tx, [handle])[handle].state in ("open", "restricted"):
        partitions.set_state(tx, handle, new_state)
    if event["restriction"]:
        restrictions.save(tx, event["restriction"])
    else:
        restrictions.remove(tx, handle)


@replays("restriction")
def _replay(access: Access, event: Json) -> None:
    access.stage(partial(record, event=event))


def _shown(restriction: Json, subject_id: str | None) -> Json:
    return restriction | {"subject": subject_id, "placed_at": rfc3339(restriction["placed_at"])}
