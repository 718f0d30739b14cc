"""Ask for an erasure, and read its receipt. `erasure_steps` does the work."""

import contextlib
from collections.abc import Sequence
from typing import Self

from pydantic import Field, model_validator

from memwarden.database import Transaction
from memwarden.errors import NotFound, Unavailable
from memwarden.gateway.compliance import erasure_state
from memwarden.gateway.compliance.erasure_state import CANARY, ERASURES, IDENTIFIERS, Erasure
from memwarden.gateway.compliance.erasure_worker import wait_for
from memwarden.gateway.compliance.preview import preview
from memwarden.gateway.compliance.receipts import receipt_of
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Id, Identifiers, Name, Request
from memwarden.gateway.core.registry import action
from memwarden.keyvault import Subject
from memwarden.model import Json, new_id
from memwarden.stores import notes, partitions

LONGEST_WAIT_SECONDS = 30


class Erase(Request):
    subject: Name | None = None
    identifiers: Identifiers = Field(default_factory=list)
    """The person's names, addresses and numbers, to clear from other memories. Registered ones are added."""
    dry_run: bool = False
    """Change nothing, and show what would go."""
    wait: float = Field(LONGEST_WAIT_SECONDS, ge=0, le=LONGEST_WAIT_SECONDS)
    """How many seconds to wait for the end before answering with a receipt that says `running`."""

    @model_validator(mode="after")
    def _names_someone(self) -> Self:
        if self.subject is None and not self.identifiers:
            raise ValueError("Give `subject`, `identifiers`, or both")
        return self


class OneErasure(Request):
    id: Id
    wait: float = Field(0, ge=0, le=LONGEST_WAIT_SECONDS)
    """How many seconds to wait for the end."""


@action("POST /v1/erasures", slow=True)
def erase(access: Access, request: Erase) -> Json:
    """Erase a person: destroy their key, and clear their mentions from other memories. Answers with the receipt."""
    access.trail.secrets = [*request.identifiers, *filter(None, [request.subject])]
    subject = access.people.find(request.subject) if request.subject is not None else None
    access.require("erase", about=None if request.identifiers else request.subject)
    identifiers = identifiers_of(access, subject, request.identifiers)
    if request.dry_run:
        return preview(access, request.subject, subject, identifiers)
    erasure = begin(access, subject, identifiers)
    access.commit()
    with contextlib.suppress(Unavailable):  # the intent is durable, so the answer is `running`, and the job goes on
        wait_for(access.parts, erasure.id, request.wait)
    return receipt_of(access.parts, _load(access, erasure.id))


@action("GET /v1/erasures/{id}", slow=True)
def get_erasure(access: Access, request: OneErasure) -> Json:
    """An erasure's receipt, as it stands now."""
    access.require("erase")
    access.trail.facts = {"erasure": _load(access, request.id).id}
    access.commit()
    wait_for(access.parts, request.id, request.wait)
    return receipt_of(access.parts, _load(access, request.id))


def identifiers_of(access: Access, subject: Subject | None, given: Sequence[str]) -> list[str]:
    """Those that the officer gives and those that were registered. Never a guess: two people can share a name."""
    profile = access.parts.vault.subjects.profile(subject) if subject else None
    return list(dict.fromkeys([*given, *(profile.identifiers if profile else ())]))


def begin(access: Access, subject: Subject | None, identifiers: Sequence[str]) -> Erasure:
    """Stage the intent, which fences the subject. If an unfinished erasure covers the same, that one is returned."""
    library, handle = access.parts.library, subject.handle if subject else None
    access.trail.secrets += identifiers
    for earlier in erasure_state.find(access.parts.database, ERASURES.c.subject == handle) if handle else ():
        covered = library.notes([earlier.id]).get(earlier.id, {}).get("identifiers", ())
        if earlier.status in ("running", "held") and set(identifiers) <= set(covered):
            access.trail.facts = {"erasure": earlier.id}
            return earlier
    erasure = Erasure(new_id(), handle, access.now, access.caller.principal.name, access.trail.id, len(identifiers))
    sealed = [library.seal_note({"identifiers": identifiers}, erasure.id, IDENTIFIERS)]
    sealed += [library.seal_note({}, erasure.canary_id, CANARY, [subject])] if subject else []

    def record(tx: Transaction) -> None:
        for note in sealed:
            notes.put(tx, note)
        fence(tx, erasure)

    access.trail.facts = {"erasure": erasure.id}
    access.stage_lasting({"type": "erasure", "erasure": erasure.as_json()}, record)
    return erasure


def fence(tx: Transaction, erasure: Erasure) -> None:
    """From this commit on, nothing about the subject is read by an agent, or written."""
    erasure.save(tx)
    if erasure.subject is not None:
        partitions.set_state(tx, erasure.subject, "erasing")


def _load(access: Access, erasure_id: str) -> Erasure:
    if (erasure := erasure_state.load(access.parts.database, erasure_id)) is None:
        raise NotFound("There is no erasure with that id.")
    return erasure
