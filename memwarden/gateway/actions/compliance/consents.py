"""Consent, objection and the opt-out of memory: record a person's choices, and list them."""

import orjson

from memwarden.database import Stale, Transaction
from memwarden.errors import Conflict
from memwarden.gateway.actions.compliance import webhooks
from memwarden.gateway.actions.compliance.finding import twins_of
from memwarden.gateway.core import choices
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.choices import Choice
from memwarden.gateway.core.fences import refuse_while_erasing
from memwarden.gateway.core.fields import Name, Request
from memwarden.gateway.core.outbox import replays
from memwarden.gateway.core.registry import action
from memwarden.keyvault import Subject
from memwarden.model import Json, rfc3339
from memwarden.policies import Decision, check_known
from memwarden.stores import notes, partitions

_EVENT = "choice"


class WhoseChoices(Request):
    """One person."""

    subject: Name


class NewChoice(WhoseChoices):
    """A person's choice on one purpose."""

    purpose: Name
    """One of the policy's `purposes`, or `memory`."""
    allowed: bool
    """True is consent. False withdraws it, or is an objection."""


@action("POST /v1/consents", status=201)
def record_choice(access: Access, request: NewChoice) -> Json:
    """Record that a person allows or refuses a purpose. It holds from the next request.

    Refusing `memory` stops long-term memory about them. They need have no memories yet.
    """
    _require_hold_or_self(access, request.subject)
    check_known(access.policy.purposes, [request.purpose])
    refuse_while_erasing(access, [request.subject])
    notices = _notices(access, request.subject)
    subject = access.people.ensure([request.subject])[request.subject]
    if _is_being_erased(access, subject.handle):
        raise Conflict("This subject is being erased, so the choice was not recorded.")

    choice = Choice(
        at=access.now,
        entry=access.entry.id,
        purpose=request.purpose,
        allowed=request.allowed,
        by=access.caller.principal.name,
        by_subject=access.caller.subject is not None,
    )
    # The ledger needs the person's id too: a backup may be older than their key.
    plain = orjson.dumps({"id": request.subject, "choice": choice._asdict()})
    wrapped = access.vault.subjects.wrap_for_ledger(subject.handle, plain)
    if (
        choices.latest(access.people.chosen(subject.handle).history).get(choice.purpose)
        != choice.allowed
    ):
        told = {"subject": request.subject, "purpose": choice.purpose, "allowed": choice.allowed}
        webhooks.tell(access, "choice.changed", subject, told)
    _stage(access, subject, choice, {"type": _EVENT, "subject": subject.handle, **wrapped})
    access.entry.result_count = 1
    return {"subject": request.subject, **_shown(choice), "notices": notices}


@action("GET /v1/consents")
def list_choices(access: Access, request: WhoseChoices) -> Json:
    """A person's choices, and whether each purpose is open for them."""
    _require_hold_or_self(access, request.subject)
    found = choices_of(access, access.people.find(request.subject))
    access.entry.result_count = len(found["consents"])
    return {"subject": request.subject, **found}


def choices_of(access: Access, subject: Subject | None) -> Json:
    """`consents` has the last choice on each purpose, and `purposes` what holds for each."""
    history: tuple[Choice, ...] = ()
    if subject is not None:
        history = access.people.chosen(subject.handle).history
    by_purpose: dict[str, list[Json]] = {}
    for choice in reversed(history):
        by_purpose.setdefault(choice.purpose, []).append(_shown(choice))
    consents = []
    for newest, *earlier in by_purpose.values():
        consents.append(newest | {"earlier": earlier})

    closed = access.policy.closed_for([choices.latest(history)])
    purposes = []
    for name, purpose in access.policy.purposes.items():
        purposes.append({"purpose": name, **purpose._asdict(), "open": name not in closed})
    return {"consents": consents, "purposes": purposes}


def _require_hold_or_self(access: Access, subject_id: str) -> None:
    access.people.find(subject_id)
    if access.caller.subject == subject_id:
        access.entry.decided("hold", Decision(True, "subject-binding"))
    else:
        access.require("hold", about=subject_id)


def _notices(access: Access, subject_id: str) -> list[str]:
    """A mistyped id must not look like success."""
    if access.caller.subject is not None:
        return []
    notices = []
    if access.people.find(subject_id) is None:
        notices.append("Nothing was held under this id. The choice holds for exactly this id.")
    if twins_of(access, subject_id):
        notices.append(
            "Another subject's id differs from this one only in case, spacing or Unicode form. "
            "The choice does not hold for them."
        )
    return notices


def _is_being_erased(access: Access, handle: str) -> bool:
    return access.people.partitions([handle])[0].state in ("erasing", "erased")


def _stage(access: Access, subject: Subject, choice: Choice, event: Json | None) -> None:
    handle = subject.handle
    state = access.people.partitions([handle])[0].state
    before = access.people.chosen(handle)
    note_id = choices.note_id(handle)
    note = access.records.seal_note(before.with_choice(choice), note_id, choices.NOTE, [subject])

    def change(tx: Transaction) -> list[str]:
        if partitions.bump(tx, [handle])[handle].state != state:
            raise Stale
        dead_keys = notes.remove(tx, [note_id])
        if next(iter(dead_keys), None) != before.key_id:
            raise Stale
        notes.put(tx, note)
        return dead_keys

    access.stage_lasting(event, change)


@replays(_EVENT)
def _replay(access: Access, event: Json) -> None:
    """A person whom the backup lacks gets their handle back, so a later erasure finds them."""
    handle = event["subject"]
    if _is_being_erased(access, handle):
        return
    said = orjson.loads(access.vault.subjects.unwrap_from_ledger(handle, event))
    subject = access.vault.subjects.ensure([said["id"]], {said["id"]: handle})[said["id"]]
    _stage(access, subject, Choice(**said["choice"]), None)


def _shown(choice: Choice) -> Json:
    return {
        "purpose": choice.purpose,
        "allowed": choice.allowed,
        "recorded_at": rfc3339(choice.at),
        "recorded_by": choice.by,
        "by_subject": choice.by_subject,
    }
