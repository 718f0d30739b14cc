"""What a person sees and does with a credential that is bound to them.

It reaches the memories about them alone, in any scope and whoever wrote them. So it needs the
officer's operations, `export` and `erase`, which the binding limits to this one person.
"""

from typing import Annotated

from pydantic import Field, StringConstraints

from memwarden.errors import Denied
from memwarden.gateway.actions.compliance.consents import choices_of
from memwarden.gateway.actions.compliance.erasure import identifiers_of
from memwarden.gateway.actions.compliance.export_contents import Contents
from memwarden.gateway.actions.compliance.registering import Received, add_decided
from memwarden.gateway.actions.compliance.sought import Person
from memwarden.gateway.actions.memories.shredding import shred_and_commit
from memwarden.gateway.actions.memories.visibility import hide
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Id, Request
from memwarden.gateway.core.registry import action
from memwarden.gateway.core.sealer import Opened
from memwarden.keyvault import Subject
from memwarden.model import Json, Operation
from memwarden.stores import partitions


class OwnPage(Request):
    """One page of the person's memories."""

    limit: int = Field(200, ge=1, le=1000)
    cursor: Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{32}$")] | None = None


class OwnMemory(Request):
    """One of the person's memories."""

    id: Id


@action("GET /v1/me", slow=True)
def show_own(access: Access, request: OwnPage) -> Json:
    """All that is remembered about the credential's subject alone, and their choices.

    Other people's details are hidden. `shared` counts this page's memories that are about others
    too, and `withheld` those that are quarantined or wait for an erasure. An access request covers
    both. Repeat until `next_cursor` is null.
    """
    subject_id = _require_bound(access, "export")
    subject = access.people.find(subject_id)
    ids = []
    if subject is not None:
        ids = partitions.ever_in(
            access.database, subject.handle, after=request.cursor or "", limit=request.limit + 1
        )
    page = ids[: request.limit]
    damaged: set[str] = set()
    stored = _about(access, subject, page, damaged)
    theirs = [opened for opened in stored if not opened.withheld]
    own = [opened for opened in theirs if len(opened.record.subjects) == 1]

    identifiers = identifiers_of(access, subject, [])
    contents = Contents(
        access, subject_id, identifiers, Person(access, [], subject_id), "mask", own
    )
    access.relies_on.update(opened.key_id for opened in own)
    access.entry.show([opened.record for opened in own], values=True)
    memories = [contents.memory([opened]) for opened in own]
    next_cursor = None
    if len(ids) > len(page):
        next_cursor = page[-1]
    return {
        "subject": subject_id,
        "memories": memories,
        "shared": len(theirs) - len(own),
        "withheld": len(stored) - len(theirs),
        "damaged": len(damaged),
        "next_cursor": next_cursor,
        **choices_of(access, subject),
    }


@action("DELETE /v1/me/memories/{id}", status=204)
def forget_own(access: Access, request: OwnMemory) -> None:
    """Shred one memory that is about the credential's subject alone, and what came from it."""
    subject_id = _require_bound(access, "erase")
    found = _about(access, access.people.find(subject_id), [request.id], None)
    if not found or found[0].withheld or len(found[0].record.subjects) > 1:
        hide(access, "erase", "The memory is not about this person alone.")
    access.entry.touched([found[0].record])
    shred_and_commit(access, found[0].record)


@action("POST /v1/me/erasure-request", status=201, slow=True)
def request_own_erasure(access: Access, request: Request) -> Json:
    """Put the subject's request for erasure in the register, for the officer to fulfil."""
    subject_id = _require_bound(access, "erase")
    (case,) = add_decided(access, [Received(type="erasure", subject=subject_id)], from_file=False)
    return {name: case[name] for name in ("id", "received", "deadline", "status")}


def _require_bound(access: Access, operation: Operation) -> str:
    """The id of the person who asks."""
    subject_id = access.caller.subject
    if subject_id is None:
        reason = "This needs a credential that is bound to a subject. Mint one at POST /v1/tokens."
        access.refuse(operation, "subject-binding", reason, Denied(reason))
    access.people.find(subject_id)
    access.require(operation, about=subject_id)
    return subject_id


def _about(
    access: Access, subject: Subject | None, ids: list[str], damaged: set[str] | None
) -> list[Opened]:
    """The newest version of those of the memories that are about the person now."""
    if subject is None:
        return []
    found = []
    for _, opened in sorted(access.records.current(ids, damaged).items()):
        if subject.handle in opened.record.subjects:
            found.append(opened)
    return found
