"""The request register: what people have asked for, by when it is due, and what came of it.

`registering` adds requests, and `fulfilment` carries them out.
"""

from dataclasses import replace
from datetime import date, timedelta
from typing import Self

from pydantic import Field, model_validator

from memwarden.database import Stale, Transaction
from memwarden.errors import Conflict, NotFound
from memwarden.gateway.actions.compliance import erasure_state, register
from memwarden.gateway.actions.compliance.kept import holds_awaited
from memwarden.gateway.actions.compliance.receipts import status_of
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Id, Reason, Request
from memwarden.gateway.core.registry import action
from memwarden.gateway.core.tables import requests as requests_table
from memwarden.gateway.core.tables.requests import Case
from memwarden.keyvault import Subject
from memwarden.model import Json, from_micros, rfc3339
from memwarden.stores import notes

MOST_MONTHS = 3


class Listing(Request):
    """Which requests to list."""

    all: bool = False
    """Also those that are closed."""
    due_within_days: int | None = Field(None, ge=-1, le=3660)
    """Only open ones that are late, or due within this many days. 0 is today, and -1 gives the
    late ones alone."""


class OneRequest(Request):
    """One registered request."""

    id: Id


class Refusal(OneRequest):
    """A request to refuse, and why."""

    reason: Reason


class Extension(Refusal):
    """A request whose deadline to extend, and why."""

    months: int = Field(2, ge=1, le=2)
    """How many months to add."""
    extended_months: int | None = Field(None, ge=1, le=2)
    """In place of `months`: the whole extension. Repeating such a call changes nothing."""

    @model_validator(mode="after")
    def _has_one_length(self) -> Self:
        if self.extended_months is not None and "months" in self.model_fields_set:
            raise ValueError("Give `months` or `extended_months`, not both")
        return self


@action("GET /v1/requests")
def list_requests(access: Access, request: Listing) -> Json:
    """The open requests, earliest deadline first."""
    access.require("erase")
    if request.due_within_days is not None:
        last_day = today(access) + timedelta(request.due_within_days)
        open_cases = requests_table.open_cases(access.database)
        cases = [case for case in open_cases if case.deadline <= last_day]
    elif request.all:
        cases = requests_table.all_cases(access.database)
    else:
        cases = requests_table.open_cases(access.database)
    cases.sort(key=lambda case: (case.status != "open", case.deadline))
    contents = contents_of(access, cases)
    access.entry.result_count = len(cases)
    return {"requests": [shown(access, case, contents[case.id]) for case in cases]}


@action("GET /v1/requests/{id}")
def get_request(access: Access, request: OneRequest) -> Json:
    """One request."""
    access.require("erase")
    case, content = load(access, request.id)
    return shown(access, case, content)


@action("POST /v1/requests/{id}/extend")
def extend_request(access: Access, request: Extension) -> Json:
    """Extend the deadline, by two months at most in all, before it has passed. Tell the person the
    reason.
    """
    access.require("erase")
    case, content = load_open(access, request.id)
    months = case.months + request.months
    if request.extended_months is not None:
        months = 1 + request.extended_months
    if months == case.months:
        return shown(access, case, content)
    if months < case.months:
        raise Conflict("This request has been extended by more than that already.")
    if today(access) > case.deadline:
        raise Conflict("The deadline has passed, so it can no longer be extended.")
    if months > MOST_MONTHS:
        raise Conflict(
            f"A request may take {MOST_MONTHS} months at most, and this one already has "
            f"{case.months}."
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


def today(access: Access) -> date:
    """The date of this access, in UTC."""
    return from_micros(access.now).date()


def contents_of(access: Access, cases: list[Case]) -> dict[str, Json]:
    """By request id, what its notes say. After the person's erasure, that is the case number."""
    note_ids = []
    for case in cases:
        note_ids += [case.id, case.case_number_id]
    opened = access.records.notes(note_ids)
    contents = {}
    for case in cases:
        contents[case.id] = opened.get(case.case_number_id, {}) | opened.get(case.id, {})
    return contents


def load(access: Access, request_id: str) -> tuple[Case, Json]:
    """A request, and what its notes say. The audit entry is told whom it concerns."""
    case = requests_table.get(access.database, request_id)
    if case is None:
        raise NotFound(
            "There is no request with that id. Give the id from the register, not your reference."
        )
    content = contents_of(access, [case])[request_id]
    access.entry.secrets += content.get("identifiers", [])
    if content.get("subject"):
        access.people.find(content["subject"])
    access.entry.facts = {"request": request_id}
    return case, content


def load_open(access: Access, request_id: str) -> tuple[Case, Json]:
    """Like `load`, for a request that can still be changed."""
    case, content = load(access, request_id)
    if case.status != "open":
        raise Conflict(f"This request is closed: its status is {case.status}.")
    if "identifiers" not in content:
        raise Conflict("The person is being erased, which will close this request.")
    return case, content


def erasure_has_begun(access: Access, case: Case) -> bool:
    """Whether a request has an erasure that found something, or may yet."""
    erasure = erasure_state.load(access.database, case.erasure)
    return erasure is not None and erasure.status != "not_found"


def closed(access: Access, case: Case, status: str) -> Case:
    """The request as this access closes it."""
    return replace(case, status=status, closed_at=access.now, entry=access.entry.id)


def stage_change(access: Access, case: Case) -> None:
    """Stage a changed row. If another change gets there first, the access starts again."""

    def change(tx: Transaction) -> None:
        requests_table.lock(tx)
        stored = requests_table.get(tx, case.id)
        if stored is None or stored.revision != case.revision:
            raise Stale
        register.save_changed(tx, case)

    access.stage(change)


def stage_note(
    access: Access, case: Case, content: Json, change: Json, subjects: list[Subject] | None = None
) -> None:
    """Stage a changed row, and a change to its note.

    The note stays under the same subjects' keys, unless `subjects` are given.
    """
    before = next(iter(notes.get(access.database, [case.id])), None)
    if before is None or content != contents_of(access, [case])[case.id]:
        raise Stale
    if subjects is None:
        subjects = access.people.with_handles(before.handles)
    note = access.records.seal_note(
        content | change, case.id, register.PERSON, subjects, before.revision + 1
    )

    def reseal(tx: Transaction) -> list[str]:
        if notes.remove(tx, [case.id]) != [before.key_id]:
            raise Stale
        notes.put(tx, note)
        return [before.key_id]

    stage_change(access, case)
    access.stage_lasting(None, reseal)


def shown(access: Access, case: Case, content: Json) -> Json:
    """A request as the routes answer with it."""
    days_left = None
    if case.status == "open":
        days_left = (case.deadline - today(access)).days
    last_open_day = today(access)
    closed_at = None
    if case.closed_at is not None:
        last_open_day = from_micros(case.closed_at).date()
        closed_at = rfc3339(case.closed_at)
    erasure = erasure_state.load(access.database, case.erasure)
    erasure_summary = None
    if erasure is not None:
        erasure_summary = {"id": erasure.id, "status": status_of(access.database, erasure)}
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
        "late": last_open_day > case.deadline,
        "reasons": content.get("reason", []),
        "closed_at": closed_at,
        "erasure": erasure_summary,
        "mentions_only": erasure is not None and erasure.subject is None and case.status == "done",
        "holds": holds_awaited(access, erasure),
        "audit_entry": case.entry,
    }


def _with_reason(access: Access, case: Case, content: Json, what: str, reason: str) -> Json:
    reasons = [*content.get("reason", []), {"for": what, "reason": reason}]
    change = {"reason": reasons}
    stage_note(access, case, content, change)
    return shown(access, case, content | change)
