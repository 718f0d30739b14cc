"""Register, list, correct and remove the identifiers of a subject."""

from collections.abc import Mapping, Sequence

from pydantic import Field

from memwarden.errors import Conflict, Invalid, NotFound
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fences import refuse_while_erasing
from memwarden.gateway.core.fields import Identifier, Identifiers, Name, Request
from memwarden.gateway.core.identifier_terms import id_term
from memwarden.gateway.core.outbox import replays
from memwarden.gateway.core.registry import action
from memwarden.identifiers import split_identifiers
from memwarden.keyvault import Subject
from memwarden.model import Json
from memwarden.stores import writing

CORRECTED = "identifiers_corrected"


class OneSubject(Request):
    """One person."""

    subject: Name


class Registration(Request):
    """The identifiers to register for a person."""

    subject: Name
    identifiers: Identifiers
    """The person's names, addresses and numbers."""


class Correction(Request):
    """The identifiers to add and to remove."""

    subject: Name
    remove: list[Identifier] = Field(default_factory=list, max_length=200)
    """Registered identifiers to remove, as they are listed."""
    add: Identifiers = Field(default_factory=list)
    """Identifiers to register in the same step."""


@action("POST /v1/subjects")
def register(access: Access, request: Registration) -> Json:
    """Register a person's identifiers. They are always redacted in their memories, and an erasure
    finds them.
    """
    identifiers = split_identifiers(request.identifiers)
    access.entry.secrets = identifiers
    access.people.find(request.subject)
    access.require("write", "erase", about=request.subject)
    refuse_while_erasing(access, [request.subject])
    subject = access.people.ensure([request.subject])[request.subject]
    if access.entry.operation == "write":
        writing.check_open(access.people.partitions([subject.handle]))
    access.entry.result_count = len(identifiers)
    access.commit()  # the vault lies outside the transaction, so the entry commits first
    return {"identifiers": access.vault.subjects.register(subject, identifiers)}


@action("GET /v1/subjects/identifiers")
def list_identifiers(access: Access, request: OneSubject) -> Json:
    """A person's registered identifiers."""
    access.people.find(request.subject)
    access.require("export", about=request.subject)
    identifiers = _registered(access, _existing(access, request.subject))
    access.entry.result_count = len(identifiers)
    return {"subject": request.subject, "identifiers": identifiers}


@action("POST /v1/subjects/identifiers")
def change_identifiers(access: Access, request: Correction) -> Json:
    """Correct or remove a person's registered identifiers. Their memories stay as they are."""
    added = split_identifiers(request.add)
    access.entry.secrets = [*request.remove, *added]
    access.people.find(request.subject)
    access.require("erase", about=request.subject)
    if not added and not request.remove:
        raise Invalid("Give `remove`, `add`, or both. A placeholder such as n/a is no identifier.")
    refuse_while_erasing(access, [request.subject])
    subject = _existing(access, request.subject)
    removed = _as_registered(_registered(access, subject), request.remove)
    if removed and access.people.partitions([subject.handle])[0].holds:
        raise Conflict(
            "This person is under a legal hold, so no identifier can be removed until it is lifted."
        )
    access.entry.facts = {"added": len(added), "removed": len(removed)}
    note_correction(access, subject)
    access.commit()  # the vault lies outside the transaction, so the entry commits first
    count = access.vault.subjects.register(subject, added, without=removed)
    answer: Json = {"subject": request.subject, "count": count, "identifiers": []}
    if access.has("export"):
        answer["identifiers"] = _registered(access, subject)
    return answer


def note_correction(access: Access, subject: Subject) -> None:
    """Tell the ledger whose identifiers change, so that a restore can say what it has undone."""
    access.stage_lasting({"type": CORRECTED, "subject": subject.handle}, lambda _: None)


@replays(CORRECTED)
def _replay(access: Access, event: Json) -> None:
    """The ledger holds nothing personal, so the officer must repeat the correction."""


def correct_identifiers(
    access: Access, subject: Subject, changes: Mapping[str, str | None]
) -> None:
    """Replace each registered identifier with its new form, or remove it where that is None.

    It writes to the vault at once, so call it after `access.commit()`.
    """
    added = split_identifiers(filter(None, changes.values()))
    access.vault.subjects.register(subject, added, without=changes.keys())


def _existing(access: Access, subject_id: str) -> Subject:
    subject = access.people.find(subject_id)
    if subject is None:
        raise NotFound("There is no subject with that id. Find the person first.")
    return subject


def _registered(access: Access, subject: Subject) -> list[str]:
    profile = access.vault.subjects.profile(subject)
    if profile is None:
        raise Conflict("The subject was erased while this request ran.")
    return list(profile.identifiers)


def _as_registered(registered: Sequence[str], given: Sequence[str]) -> set[str]:
    """Each as it is stored: the exact one, or else those that differ in case or Unicode form."""
    found = set()
    for position, identifier in enumerate(given, 1):
        if identifier in registered:
            found.add(identifier)
            continue
        alike = {one for one in registered if id_term(one) == id_term(identifier)}
        if not alike:
            raise Invalid(
                f"Identifier {position} of those to remove is not registered for this person."
            )
        found |= alike
    return found
