"""Quarantine all that one principal wrote in a period, and end that with a lift or a shredding.

`quarantine_reach` finds the versions, and `quarantine_steps` does the work.
"""

from functools import partial
from typing import Literal, Self

from pydantic import model_validator

from memwarden.database import Stale, Transaction
from memwarden.errors import Denied, NotFound
from memwarden.gateway.actions.compliance.quarantine_reach import covered_versions
from memwarden.gateway.actions.compliance.quarantine_steps import carry_out
from memwarden.gateway.actions.memories.quarantined import JOB
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Id, Name, Request, Time
from memwarden.gateway.core.outbox import replays
from memwarden.gateway.core.registry import action, job
from memwarden.gateway.core.services import Services
from memwarden.gateway.core.tables import quarantines, tenants_with
from memwarden.gateway.core.tables.quarantines import Quarantine
from memwarden.model import Json, Operation, new_id, rfc3339
from memwarden.stores import provenance

_STATES = {None: "in_force", "lift": "lifting", "shred": "shredding"}
_NOTHING = "That principal wrote nothing in that time. Check the name's spelling, and the times."
_OWN = "A principal cannot end its own quarantine. Another, or the local operator, can."


class NewQuarantine(Request):
    """Whose writes to hide, and from which time."""

    principal: Name
    since: Time | None = None
    """By when it was stored, whatever its `occurred_at` says. Default: from the beginning."""
    until: Time | None = None
    """Default: until the quarantine ends, so that what it writes from now on is hidden too."""
    dry_run: bool = False
    """Change nothing, and count the memories."""

    @model_validator(mode="after")
    def _can_be_carried_out(self) -> Self:
        if self.since is not None and self.until is not None and self.since > self.until:
            raise ValueError("`since` lies after `until`")
        if self.principal == f"{JOB}-job":
            raise ValueError("That is the job that carries quarantines out. It writes no words")
        return self


class OneQuarantine(Request):
    """One quarantine."""

    id: Id


@action("POST /v1/quarantines", status=201, slow=True)
def place_quarantine(access: Access, request: NewQuarantine) -> Json:
    """Hide all that a principal wrote in a period, and what was derived from it. A memory that it
    only edited shows its version from before. Repeating it changes nothing.
    """
    access.require("hold")
    asked = (request.principal, request.since, request.until)
    quarantine = Quarantine(new_id(), *asked, access.caller.principal.name, access.now)
    if request.dry_run:
        access.entry.facts = {"dry_run": True}
        count = len(covered_versions(access, quarantine))
        preview = {"id": None, "state": "preview", "memories": count, "hidden": None}
        return _with_notices(_shown(access, quarantine) | preview)

    in_force = quarantines.every(access.database)
    for other in in_force:
        if other.ending is None and (other.principal, other.since, other.until) == asked:
            quarantine = other
    _commit_and_carry_out(access, quarantine, in_force)
    return _with_notices(_shown(access, quarantine._replace(applied=1)))


@action("GET /v1/quarantines")
def list_quarantines(access: Access, request: Request) -> Json:
    """The quarantines in force, oldest first. Needs `hold` or `manage`."""
    access.require("hold", "manage")
    in_force = quarantines.every(access.database)
    access.entry.result_count = len(in_force)
    return {"quarantines": [_shown(access, quarantine) for quarantine in in_force]}


@action("DELETE /v1/quarantines/{id}", status=204, slow=True)
def lift_quarantine(access: Access, request: OneQuarantine) -> None:
    """Show again what a quarantine hid. A memory that was changed meanwhile stays as it is."""
    access.require("hold")
    _end(access, request.id, "lift", "hold")


@action("POST /v1/quarantines/{id}/shred", slow=True)
def shred_quarantine(access: Access, request: OneQuarantine) -> Json:
    """Shred every version that a quarantine hides, and end it.

    What a legal hold or a restriction keeps stays hidden, and goes when that is lifted.
    """
    access.require("hold")
    access.require("erase")
    before, _ = provenance.counts(access.database, request.id)
    _end(access, request.id, "shred", "erase")
    kept, _ = provenance.counts(access.database, request.id)
    return {"id": request.id, "shredded": max(before - kept, 0), "kept": kept}


@job(60, due=tenants_with.unfinished_quarantines)
def finish_quarantines(services: Services) -> None:
    """Finish what a crash has cut short, and shred what a hold no longer keeps."""
    if any(one.ending or not one.applied for one in quarantines.every(services.database)):
        carry_out(services)


@replays("quarantine")
def _replay(access: Access, event: Json) -> None:
    """It is carried out after the last event: new versions must not come between an erasure's."""
    quarantine = Quarantine(**event["quarantine"])._replace(applied=0)
    access.stage(partial(quarantines.save, quarantine=quarantine))


def _end(
    access: Access, quarantine_id: str, ending: Literal["lift", "shred"], operation: Operation
) -> None:
    in_force = quarantines.every(access.database)
    quarantine = next((one for one in in_force if one.id == quarantine_id), None)
    if quarantine is None:
        raise NotFound("There is no quarantine with that id.")
    if quarantine.principal == access.caller.principal.name and not access.caller.built_in:
        access.refuse(operation, "quarantine", _OWN, Denied(_OWN))
    _, last = quarantine.period
    ended = quarantine._replace(ending=ending, until=min(last, access.now))
    _commit_and_carry_out(access, ended, in_force)


def _commit_and_carry_out(access: Access, quarantine: Quarantine, seen: list[Quarantine]) -> None:
    def save(tx: Transaction) -> None:
        quarantines.lock(tx)
        if quarantines.every(tx) != seen:
            raise Stale
        quarantines.save(tx, quarantine)

    access.entry.facts = {"quarantine": quarantine.id, "principal": quarantine.principal}
    access.stage_lasting({"type": "quarantine", "quarantine": quarantine._asdict()}, save)
    access.commit()
    carry_out(access.job_services())


def _shown(access: Access, quarantine: Quarantine) -> Json:
    memories, hidden = provenance.counts(access.database, quarantine.id)
    state = _STATES[quarantine.ending]
    if quarantine.ending is None and not quarantine.applied:
        state = "placing"
    return {
        "id": quarantine.id,
        "principal": quarantine.principal,
        "since": None if quarantine.since is None else rfc3339(quarantine.since),
        "until": None if quarantine.until is None else rfc3339(quarantine.until),
        "placed_by": quarantine.placed_by,
        "placed_at": rfc3339(quarantine.placed_at),
        "state": state,
        "memories": memories,
        "hidden": hidden,
    }


def _with_notices(shown: Json) -> Json:
    return shown | {"notices": [] if shown["memories"] else [_NOTHING]}
