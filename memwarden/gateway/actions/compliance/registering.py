"""Add requests to the register, and recognise those that are there already.

Once a person is erased, their request is recognised only by its type, date and case number.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, timedelta
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from memwarden.database import Stale, Transaction
from memwarden.errors import Conflict, Invalid
from memwarden.gateway.actions.compliance.meant import (
    Meant,
    fits_well,
    people_with,
    read_person,
    refuse_mismatch,
)
from memwarden.gateway.actions.compliance.register import CASE_NUMBER, PERSON
from memwarden.gateway.actions.compliance.requests import contents_of, shown, today
from memwarden.gateway.actions.compliance.scrub_justification import scrub_justification
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fences import refuse_while_erasing
from memwarden.gateway.core.fields import Fields, Identifiers, Name, Request
from memwarden.gateway.core.registry import action
from memwarden.gateway.core.tables import requests as requests_table
from memwarden.gateway.core.tables.requests import Case
from memwarden.identifiers import is_placeholder, split_identifiers
from memwarden.model import Json, new_id
from memwarden.redaction.tokens import ERASED_TOKEN
from memwarden.stores import notes, partitions

Reference = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=256)]


def _date(text: str) -> str:
    if re.fullmatch(r"20[0-9]{2}-[0-9]{2}-[0-9]{2}", text):
        with suppress(ValueError):
            return date.fromisoformat(text).isoformat()
    raise ValueError("must be a date, such as 2026-03-25")


class Received(Fields):
    """A person's request, as it came in."""

    type: Literal["erasure", "access", "rectification", "restriction"]
    subject: Name | None = None
    identifiers: Identifiers = Field(default_factory=list)
    received: Annotated[str, AfterValidator(_date)] | None = None
    """The date on which it came, such as 2026-03-25. Default: today, in UTC."""
    reference: Reference | None = None
    """Your own case number. One like DSR-17 outlives the erasure; any other text goes with the
    person."""

    @model_validator(mode="after")
    def _names_someone(self) -> Self:
        if self.subject is None and not self.identifiers:
            raise ValueError("Give `subject`, `identifiers`, or both")
        return self


class NewRequest(Received, Request):
    """One request to register."""


class NewRequests(Request):
    """Many requests to register."""

    requests: list[Received] = Field(min_length=1, max_length=10_000, fail_fast=True)


@action("POST /v1/requests", status=201, slow=True)
def add_request(access: Access, request: NewRequest) -> Json:
    """Register a person's request. It is due in one calendar month. One that is there already is
    not added again.
    """
    return _add_all(access, [request], from_file=False)[0]


@action("POST /v1/requests/batch", status=201, slow=True)
def add_requests(access: Access, request: NewRequests) -> Json:
    """Register many requests: all of them, or none. Each answer says whether it was `added`."""
    return {"requests": _add_all(access, request.requests, from_file=True)}


class _Register:
    """The registered requests, with those that this access has added so far."""

    def __init__(self, access: Access) -> None:
        cases = requests_table.all_cases(access.database)
        contents = contents_of(access, cases)
        self.count = len(cases)  # before any was added
        self.contents: dict[str, Json] = {}
        self._by_identity: dict[tuple[object, ...], list[Case]] = defaultdict(list)
        self._with_cuts = []
        for case in cases:
            self.add(case, contents[case.id])
            if ERASED_TOKEN in str(contents[case.id].get("identifiers")):
                self._with_cuts.append(case)

    def add(self, case: Case, content: Json) -> None:
        """Know one more request."""
        self.contents[case.id] = content
        self._by_identity[_identity(case.type, content)].append(case)

    def alike(self, request_type: str, content: Json) -> list[Case]:
        """The requests of this type that have the same person and reference."""
        cases = list(self._by_identity[_identity(request_type, content)])
        for case in self._with_cuts:
            if case.type == request_type and _was_cut_from(content, self.contents[case.id]):
                cases.append(case)
        return cases

    def forgotten(self, received: Received) -> list[Case]:
        """The requests of this type and reference whose person has been erased."""
        if not received.reference:
            return []
        return self._by_identity[_identity(received.type, {"reference": received.reference})]

    def check_unchanged(self, tx: Transaction) -> None:
        """Start again if someone else has added a request meanwhile."""
        requests_table.lock(tx)
        if requests_table.count(tx) != self.count:
            raise Stale


def _add_all(access: Access, batch: Sequence[Received], *, from_file: bool) -> list[Json]:
    access.entry.secrets = []
    for received in batch:
        access.entry.secrets += received.identifiers
    access.people.find_all({received.subject for received in batch if received.subject})
    access.require("erase")
    return add_decided(access, batch, from_file=from_file)


def add_decided(access: Access, batch: Sequence[Received], *, from_file: bool) -> list[Json]:
    """Register the requests. The decision must have been made."""
    register = _Register(access)
    access.stage(register.check_unchanged)

    answers = []
    for position, received in enumerate(batch):
        try:
            case, added = _add(access, register, received, from_file=from_file)
        except (Conflict, Invalid) as error:
            if len(batch) == 1:
                raise
            raise type(error)(f"requests[{position}]: {error}") from None
        answers.append(shown(access, case, register.contents[case.id]) | {"added": added})
    access.entry.result_count = sum(answer["added"] for answer in answers)
    return answers


def _add(
    access: Access, register: _Register, received: Received, *, from_file: bool
) -> tuple[Case, bool]:
    """The request as it is registered, and whether it is new."""
    meant = _read(access, received)
    content = {
        "subject": meant.subject_id,
        "identifiers": meant.given,
        "reference": received.reference,
    }
    forgotten = register.forgotten(received)
    candidates = register.alike(received.type, content) + forgotten
    repeated = [case for case in candidates if _repeats(received, case, today(access))]
    if not repeated:
        refuse_mismatch(access, meant)
        case = _stage_new(access, received, meant, content)
        register.add(case, content)
        return case, True

    same = min(repeated, key=lambda case: (case in forgotten, case.status != "open"))
    if same in forgotten:
        may_be_new = not from_file or _is_about_someone_else(access, meant, same)
    else:
        undated = received.received is None and received.reference is not None
        may_be_new = undated and same.status != "open" and not from_file
    if may_be_new:
        raise Conflict(
            f"That reference is taken by request {same.id}, whose status is {same.status}. "
            "If this is a new request, give it a reference of its own."
        )
    return same, False


def _read(access: Access, received: Received) -> Meant:
    """A name and an e-mail address are enough to start the clock. Fulfilling settles who it is."""
    tomorrow = today(access) + timedelta(1)  # a day for time zones
    if received.received is not None and received.received > tomorrow.isoformat():
        raise Invalid("`received` lies in the future.")
    meant = read_person(access, received.subject, received.identifiers)
    # An id that is an e-mail address may be all that the officer knows.
    ids = [identifier for identifier in meant.given if "@" not in identifier]
    if meant.subject_id is None and access.vault.subjects.find(ids):
        raise Invalid(
            "No subject was given, but one of the identifiers is a subject's id. Give that as the "
            "subject (on the command line, before --identifier)."
        )
    return meant


def _is_about_someone_else(access: Access, meant: Meant, forgotten: Case) -> bool:
    """The earlier request's person is gone, so a row about someone who is here is a new one."""
    if meant.subject is not None:
        return meant.subject.handle != forgotten.subject
    if meant.subject_id is not None and "@" not in meant.subject_id:
        return False
    typed = split_identifiers([*meant.given, meant.subject_id or ""])
    return any(fits_well(typed, person["matched"]) for person in people_with(access, typed))


def _identity(request_type: str, content: Json) -> tuple[object, ...]:
    typed = split_identifiers(content.get("identifiers", ()))
    identifiers = frozenset(unicodedata.normalize("NFC", one) for one in typed)
    subject_id = content.get("subject")
    if identifiers and subject_id is not None and is_placeholder(subject_id):
        subject_id = None
    return request_type, subject_id, identifiers, content.get("reference")


def _was_cut_from(content: Json, stored: Json) -> bool:
    """Whether a stored request is this one, after a namesake's erasure cut the name out of it."""
    if stored["subject"] != content["subject"] or stored["reference"] != content["reference"]:
        return False
    left = [one for one in stored["identifiers"] if ERASED_TOKEN not in one]
    if not left and stored["subject"] is None:
        return False
    return set(left) <= set(content["identifiers"])


def _repeats(received: Received, case: Case, day: date) -> bool:
    if received.received is not None:
        return received.received == case.received
    if received.reference is not None:
        return True
    return case.status == "open" or case.received == day.isoformat()


def _stage_new(access: Access, received: Received, meant: Meant, content: Json) -> Case:
    subjects = []
    if meant.subject_id:
        refuse_while_erasing(access, [meant.subject_id])
        subjects = list(access.people.find_all([meant.subject_id]).values())
    handle = subjects[0].handle if subjects else None
    day = received.received or today(access).isoformat()
    case = Case(new_id(), received.type, day, access.caller.principal.name, handle)

    seal_note = access.records.seal_note
    sealed = [seal_note(content, case.id, PERSON, subjects)]
    reference = received.reference
    if reference:
        harmless = scrub_justification(access, reference, meant.subject_id, meant.given)
        if harmless == reference:
            sealed.append(seal_note({"reference": reference}, case.case_number_id, CASE_NUMBER))

    def add(tx: Transaction) -> None:
        if handle is not None and partitions.bump(tx, [handle])[handle].state == "erased":
            raise Stale  # the erasure may have been through the register already
        requests_table.save(tx, case)
        for note in sealed:
            notes.put(tx, note)

    access.stage(add)
    return case
