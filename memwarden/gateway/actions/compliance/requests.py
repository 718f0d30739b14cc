"""The request register: what people have asked for, by when it is due, and what came of it."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, timedelta
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, StringConstraints, model_validator
from sqlalchemy import func, select

from memwarden.database import Stale, Transaction
from memwarden.errors import Conflict, Invalid, NotFound
from memwarden.gateway.actions.compliance import erasure_state, register
from memwarden.gateway.actions.compliance.erasure_state import refuse_while_erasing
from memwarden.gateway.actions.compliance.kept import holds_awaited
from memwarden.gateway.actions.compliance.meant import (
    Meant,
    fits_well,
    people_with,
    read_person,
    refuse_mismatch,
)
from memwarden.gateway.actions.compliance.receipts import status_of
from memwarden.gateway.actions.compliance.register import CASE_NUMBER, PERSON, REQUESTS, Case
from memwarden.gateway.actions.compliance.scrub_justification import impersonal
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Fields, Id, Identifiers, Name, Reason, Request
from memwarden.gateway.core.registry import action
from memwarden.identifiers import is_placeholder, split_identifiers
from memwarden.keyvault import Subject
from memwarden.model import Json, from_micros, new_id, rfc3339
from memwarden.redaction.tokens import ERASED_TOKEN
from memwarden.stores import notes, partitions

MOST_MONTHS = 3
_COUNT = select(func.count()).select_from(REQUESTS)


def _date(text: str) -> str:
    try:
        if re.fullmatch(r"20[0-9]{2}-[0-9]{2}-[0-9]{2}", text):
            return date.fromisoformat(text).isoformat()
    except ValueError:
        pass
    raise ValueError("must be a date, such as 2026-03-25")


class Received(Fields):
    type: Literal["erasure", "access", "rectification", "restriction"]
    subject: Name | None = None
    identifiers: Identifiers = Field(default_factory=list)
    received: Annotated[str, AfterValidator(_date)] | None = None
    """The date on which it came, such as 2026-03-25. Default: today, in UTC."""
    reference: (
        Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=256)]
        | None
    ) = None
    """Your own case number. One like DSR-17 outlives the erasure; any other text goes with the person."""

    @model_validator(mode="after")
    def _names_someone(self) -> Self:
        if self.subject is None and not self.identifiers:
            raise ValueError("Give `subject`, `identifiers`, or both")
        return self


class NewRequest(Received, Request):
    pass


class NewRequests(Request):
    requests: list[Received] = Field(min_length=1, max_length=10_000, fail_fast=True)


class Listing(Request):
    all: bool = False
    """Also those that are closed."""
    due_within_days: int | None = Field(None, ge=-1, le=3660)
    """Only open ones that are late, or due within this many days. 0 is today, and -1 gives the late ones alone."""


class OneRequest(Request):
    id: Id


class Refusal(OneRequest):
    reason: Reason


class Extension(Refusal):
    months: int = Field(2, ge=1, le=2)
    """How many months to add."""
    extended_months: int | None = Field(None, ge=1, le=2)
    """In place of `months`: the whole extension. Repeating such a call changes nothing."""

    @model_validator(mode="after")
    def _has_one_length(self) -> Self:
        if self.extended_months is not None and "months" in self.model_fields_set:
            raise ValueError("Give `months` or `extended_months`, not both")
        return self


@action("POST /v1/requests", status=201, slow=True)
def add_request(access: Access, request: NewRequest) -> Json:
    """Register a person's request. It is due in one calendar month. One that is there already is not added again."""
    return _add(access, [request], from_file=False)[0]


@action("POST /v1/requests/batch", status=201, slow=True)
def add_requests(access: Access, request: NewRequests) -> Json:
    """Register many requests: all of them, or none. Each answer says whether it was `added`."""
    return {"requests": _add(access, request.requests, from_file=True)}


@action("GET /v1/requests")
def list_requests(access: Access, request: Listing) -> Json:
    """The open requests, earliest deadline first."""
    access.require("erase")
    cases = register.find(access.database, *([] if request.all else [REQUESTS.c.status == "open"]))
    if request.due_within_days is not None:
        last = _today(access) + timedelta(request.due_within_days)
        cases = [case for case in cases if case.status == "open" and case.deadline <= last]
    cases.sort(key=lambda case: (case.status != "open", case.deadline))
    contents = _contents(access, cases)
    access.entry.result_count = len(cases)
    return {"requests": [shown(access, case, contents[case.id]) for case in cases]}


@action("GET /v1/requests/{id}")
def get_request(access: Access, request: OneRequest) -> Json:
    """One request."""
    access.require("erase")
    return shown(access, *load(access, request.id))


@action("POST /v1/requests/{id}/extend")
def extend_request(access: Access, request: Extension) -> Json:
    """Extend the deadline, by two months at most in all, before it has passed. Tell the person the reason."""
    access.require("erase")
    case, content = load_open(access, request.id)
    months = case.months + request.months
    if request.extended_months is not None:
        months = 1 + request.extended_months
    if months == case.months:
        return shown(access, case, content)
    if months < case.months:
        raise Conflict("This request has been extended by more than that already.")
    if _today(access) > case.deadline:
        raise Conflict("The deadline has passed, so it can no longer be extended.")
    if months > MOST_MONTHS:
        raise Conflict(
            f"A request may take {MOST_MONTHS} months at most, and this one already has {case.months}."
        )
    return _with_reason(access, replace(case, months=months), content, "extended", request.reason)


@action("POST /v1/requests/{id}/refuse")
def refuse_request(access: Access, request: Refusal) -> Json:
    """Close a request without doing it. Tell the person the reason, and that they may complain."""
    access.require("erase")
    case, content = load_open(access, request.id)
    if erasure_has_begun(access, case):
        raise Conflict("This request's erasure has begun, and cannot be called off.")
    return _with_reason(access, closed(access, case, "refused"), content, "refused", request.reason)


def load(access: Access, request_id: str) -> tuple[Case, Json]:
    if not (cases := register.find(access.database, REQUESTS.c.id == request_id)):
        raise NotFound(
            "There is no request with that id. Give the id from the register, not your reference."
        )
    content = _contents(access, cases)[request_id]
    access.entry.secrets += content.get("identifiers", [])
    access.people.find_all([content["subject"]] if content.get("subject") else [])
    access.entry.facts = {"request": request_id}
    return cases[0], content


def load_open(access: Access, request_id: str) -> tuple[Case, Json]:
    case, content = load(access, request_id)
    if case.status != "open":
        raise Conflict(f"This request is closed: its status is {case.status}.")
    if "identifiers" not in content:
        raise Conflict("The person is being erased, which will close this request.")
    return case, content


def erasure_has_begun(access: Access, case: Case) -> bool:
    """Whether a request has an erasure that found something, or may yet."""
    erasure = erasure_state.load(access.database, case.erasure) if case.erasure else None
    return erasure is not None and erasure.status != "not_found"


def closed(access: Access, case: Case, status: str) -> Case:
    return replace(case, status=status, closed_at=access.now, entry=access.entry.id)


def stage_change(access: Access, case: Case) -> None:
    """Stage a changed row. If another change gets there first, the access starts again."""

    def change(tx: Transaction) -> None:
        register.lock(tx)
        if register.find(tx, REQUESTS.c.id == case.id)[0].revision != case.revision:
            raise Stale
        replace(case, revision=case.revision + 1).save(tx)

    access.stage(change)


def shown(access: Access, case: Case, content: Json) -> Json:
    days_left = (case.deadline - _today(access)).days if case.status == "open" else None
    ended = _today(access) if case.closed_at is None else from_micros(case.closed_at).date()
    erasure = erasure_state.load(access.database, case.erasure) if case.erasure else None
    return {
        "id": case.id,
        "type": case.type,
        "status": case.status,
        "subject": register.subject_of(content),
        "identifiers": content.get("identifiers", []),
        "reference": content.get("reference"),
        "received": case.received,
        "registered_by": case.registered_by,
        "deadline": case.deadline.isoformat(),
        "extended_months": case.months - 1,
        "days_left": days_left,
        "late": ended > case.deadline,
        "reasons": content.get("reason", []),
        "closed_at": None if case.closed_at is None else rfc3339(case.closed_at),
        "erasure": erasure and {"id": erasure.id, "status": status_of(access.services, erasure)},
        "mentions_only": erasure is not None and erasure.subject is None and case.status == "done",
        "holds": holds_awaited(access, erasure),
        "audit_entry": case.entry,
    }


def _today(access: Access) -> date:
    return from_micros(access.now).date()


def _contents(access: Access, cases: list[Case]) -> dict[str, Json]:
    found = access.records.notes(key for case in cases for key in (case.id, case.case_number_id))
    return {case.id: found.get(case.case_number_id, {}) | found.get(case.id, {}) for case in cases}


def _with_reason(access: Access, case: Case, content: Json, what: str, reason: str) -> Json:
    change = {"reason": [*content.get("reason", []), {"for": what, "reason": reason}]}
    stage_note(access, case, content, change)
    return shown(access, case, content | change)


def stage_note(
    access: Access, case: Case, content: Json, change: Json, subjects: list[Subject] | None = None
) -> None:
    """Stage a changed row and a change to its note, which stays under its keys unless `subjects` are given."""
    before = next(iter(notes.get(access.database, [case.id])), None)
    if before is None or content != _contents(access, [case])[case.id]:
        raise Stale
    if subjects is None:
        subjects = access.people.with_handles(before.handles)
    note = access.records.seal_note(
        content | change, case.id, PERSON, subjects, before.revision + 1
    )

    def reseal(tx: Transaction) -> list[str]:
        if notes.remove(tx, [case.id]) != [before.key_id]:
            raise Stale
        notes.put(tx, note)
        return [before.key_id]

    stage_change(access, case)
    access.stage_lasting(None, reseal)


def _add(access: Access, received: Sequence[Received], *, from_file: bool) -> list[Json]:
    """Once a person is erased, their request is known again only by its type, date and case number."""
    access.entry.secrets = [identifier for one in received for identifier in one.identifiers]
    access.people.find_all({one.subject for one in received if one.subject})
    access.require("erase")
    cases, today = register.find(access.database), _today(access)
    contents, alike = _contents(access, cases), defaultdict[tuple[object, ...], list[Case]](list)
    for case in cases:
        alike[_identity(case.type, contents[case.id])].append(case)
    cut = [case for case in cases if ERASED_TOKEN in str(contents[case.id].get("identifiers"))]
    answers, count = [], len(cases)
    access.stage(lambda tx: _unchanged(tx, count))
    for at, one in enumerate(received):
        with _naming_row(f"requests[{at}]: " if len(received) > 1 else ""):
            meant = _read(access, one)
            content = {
                "subject": meant.subject_id,
                "identifiers": meant.given,
                "reference": one.reference,
            }
            earlier = alike[_identity(one.type, content)]
            erased = (
                alike[_identity(one.type, {"reference": one.reference})] if one.reference else []
            )
            shortened = [
                case for case in cut if _was_cut_from(one.type, content, case, contents[case.id])
            ]
            repeated = [
                case for case in (*earlier, *shortened, *erased) if _repeats(one, case, today)
            ]
            same = min(
                repeated, key=lambda case: (case in erased, case.status != "open"), default=None
            )
            if same is None:
                refuse_mismatch(access, meant)
                earlier.append(_stage_new(access, one, meant, content))
                contents[earlier[-1].id] = content
            elif _may_be_new(
                access, one, meant, same, forgotten=same in erased, from_file=from_file
            ):
                raise Conflict(
                    f"That reference is taken by request {same.id}, whose status is {same.status}. "
                    "If this is a new request, give it a reference of its own."
                )
        case = same or earlier[-1]
        answers.append(shown(access, case, contents[case.id]) | {"added": same is None})
    access.entry.result_count = sum(answer["added"] for answer in answers)
    return answers


@contextmanager
def _naming_row(where: str) -> Iterator[None]:
    try:
        yield
    except (Conflict, Invalid) as error:
        raise type(error)(f"{where}{error}") from None


def _read(access: Access, one: Received) -> Meant:
    """A name and an e-mail address are enough to start the clock. Fulfilling settles who it is."""
    tomorrow = _today(access) + timedelta(1)  # a day for time zones
    if one.received is not None and one.received > tomorrow.isoformat():
        raise Invalid("`received` lies in the future.")
    meant = read_person(access, one.subject, one.identifiers)
    # An id that is an e-mail address may be all that the officer knows.
    ids = [identifier for identifier in meant.given if "@" not in identifier]
    if meant.subject_id is None and access.vault.subjects.find(ids):
        raise Invalid(
            "No subject was given, but one of the identifiers is a subject's id. Give that as the "
            "subject (on the command line, before --identifier)."
        )
    return meant


def _may_be_new(
    access: Access, one: Received, meant: Meant, same: Case, *, forgotten: bool, from_file: bool
) -> bool:
    """Whether what looks like a repeat may be a new request under an old reference."""
    if not forgotten:
        undated = one.received is None and one.reference is not None
        return undated and same.status != "open" and not from_file
    if not from_file:
        return True
    # The earlier request's person is gone, so a row about someone who is here is another request.
    if meant.subject is not None:
        return meant.subject.handle != same.subject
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


def _was_cut_from(request_type: str, content: Json, case: Case, stored: Json) -> bool:
    """Whether a stored request is this one, after a namesake's erasure cut the name out of it."""
    if (stored["subject"], stored["reference"]) != (content["subject"], content["reference"]):
        return False
    left = [one for one in stored["identifiers"] if ERASED_TOKEN not in one]
    if not left and stored["subject"] is None:
        return False
    return case.type == request_type and set(left) <= set(content["identifiers"])


def _repeats(one: Received, case: Case, today: date) -> bool:
    if one.received is not None:
        return one.received == case.received
    return one.reference is not None or case.status == "open" or case.received == today.isoformat()


def _unchanged(tx: Transaction, count: int) -> None:
    register.lock(tx)
    if tx.scalar(_COUNT) != count:
        raise Stale


def _stage_new(access: Access, one: Received, meant: Meant, content: Json) -> Case:
    library, named = access.records, [meant.subject_id] if meant.subject_id else []
    refuse_while_erasing(access, named)
    subjects = list(access.people.find_all(named).values())
    day, handle = (
        one.received or _today(access).isoformat(),
        subjects[0].handle if subjects else None,
    )
    case = Case(new_id(), one.type, day, access.caller.principal.name, handle)
    sealed = [library.seal_note(content, case.id, PERSON, subjects)]
    if (
        one.reference
        and impersonal(access, one.reference, meant.subject_id, meant.given) == one.reference
    ):
        sealed.append(
            library.seal_note({"reference": one.reference}, case.case_number_id, CASE_NUMBER)
        )

    def add(tx: Transaction) -> None:
        if handle is not None and partitions.bump(tx, [handle])[handle].state == "erased":
            raise Stale  # the erasure may have been through the register already
        case.save(tx)
        for note in sealed:
            notes.put(tx, note)

    access.stage(add)
    return case
