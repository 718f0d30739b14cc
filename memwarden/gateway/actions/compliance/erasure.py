"""Ask for an erasure, and read its receipt. `erasure_steps` does the work."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Literal, Self

from pydantic import Field, model_validator

from memwarden.database import Transaction
from memwarden.errors import NotFound, Unavailable
from memwarden.gateway.actions.compliance import erasure_state, register, webhooks
from memwarden.gateway.actions.compliance.consequences import (
    consequences,
    open_requests,
    unmatched_positions,
)
from memwarden.gateway.actions.compliance.doubts import doubts_about
from memwarden.gateway.actions.compliance.earlier_requests import refuse_earlier_requests
from memwarden.gateway.actions.compliance.erasure_state import CANARY, IDENTIFIERS, Erasure, Order
from memwarden.gateway.actions.compliance.erasure_worker import wait_for, wait_for_room
from memwarden.gateway.actions.compliance.handover import case_number
from memwarden.gateway.actions.compliance.kept import holds_awaited, kept_about
from memwarden.gateway.actions.compliance.meant import Meant, twins, who_is_meant
from memwarden.gateway.actions.compliance.pages import HTML, page
from memwarden.gateway.actions.compliance.preview import preview
from memwarden.gateway.actions.compliance.receipts import completed_at, receipt_of, status_of
from memwarden.gateway.actions.compliance.scrub_justification import scrub_justification
from memwarden.gateway.actions.compliance.sought import ordinary_of
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Id, Identifiers, Name, Request
from memwarden.gateway.core.registry import Document, action
from memwarden.gateway.core.tables import deliveries
from memwarden.gateway.core.tables import requests as requests_table
from memwarden.keyvault import Subject
from memwarden.model import KINDS, Json, new_id, rfc3339
from memwarden.stores import notes, partitions, writing

LONGEST_WAIT_SECONDS = 30
_PAGE = 500


class Erase(Request):
    """Whom to erase."""

    subject: Name | None = None
    identifiers: Identifiers = Field(default_factory=list)
    """The person's names, addresses and numbers, to clear from other memories. Registered ones are
    added."""
    mentions_only: bool = False
    """Without a subject: the identifiers belong to a subject, and only their mentions are meant."""
    dry_run: bool = False
    """Change nothing, and show what would go."""
    wait: float = Field(LONGEST_WAIT_SECONDS, ge=0, le=LONGEST_WAIT_SECONDS)
    """How many seconds to wait for the end before answering with a receipt that says `running`.

    While over 500 erasures run, the answer may take the full 30 seconds anyway.
    """

    @model_validator(mode="after")
    def _names_someone(self) -> Self:
        if self.subject is None and not self.identifiers:
            raise ValueError("Give `subject`, `identifiers`, or both")
        return self


class OneErasure(Request):
    """Which receipt, and in which form."""

    id: Id
    wait: float = Field(0, ge=0, le=LONGEST_WAIT_SECONDS)
    """How many seconds to wait for the end."""
    format: Literal["json", "html"] = "json"
    """`html` gives a page to print. Only the JSON can be verified."""


class Erasures(Request):
    """A page of erasures."""

    all: bool = False
    """Also those that are `final` or `not_found`."""
    limit: int = Field(100, ge=1, le=1000)
    cursor: Id | None = None


@action("POST /v1/erasures", waits=True)
def erase(access: Access, request: Erase) -> Json:
    """Erase a person: destroy their key, and clear their mentions from other memories. Answers
    with the receipt.
    """
    access.entry.secrets = list(request.identifiers)
    if request.subject:
        access.entry.secrets.append(request.subject)
        access.people.find(request.subject)
    if request.identifiers:
        access.require("erase")  # identifiers reach into other people's memories
    else:
        access.require("erase", about=request.subject)

    meant = who_is_meant(
        access, request.subject, request.identifiers, mentions_only=request.mentions_only
    )
    identifiers = identifiers_of(access, meant.subject, meant.given)
    if request.dry_run:
        planned = preview(access, meant.subject_id, meant.subject, identifiers)
        warned = consequences(access, meant, identifiers, planned["mentioned_in"])
        return warned | planned | {"notices": warned["notices"] + planned["notices"]}

    cases = [case for case in open_requests(access, meant, identifiers) if case.type == "erasure"]
    reference = None
    if cases:
        reference = case_number(access, cases[0])
    erasure = begin(access, meant, reference)
    if meant.subject is not None:
        for case in cases:  # so that each names the other while a hold makes them wait
            access.stage(partial(register.link, request_id=case.id, erasure_id=erasure.id))
    return outcome(access, erasure.id, request.wait)


@action("GET /v1/erasures/{id}", documents=(HTML,), waits=True)
def get_erasure(access: Access, request: OneErasure) -> Json | Document:
    """An erasure's receipt, as it stands now."""
    access.require("erase")
    access.entry.facts = {"erasure": _load(access, request.id).id}
    receipt = outcome(access, request.id, request.wait, new=False)
    if request.format == "html":
        return page("receipt.html", receipt=receipt, key=access.verifier_key)
    return receipt


@action("GET /v1/erasures")
def list_erasures(access: Access, request: Erasures) -> Json:
    """The erasures that are not yet final, newest first."""
    access.require("erase")
    found = list(islice(_listed(access, request), request.limit + 1))
    next_cursor = None
    if len(found) > request.limit:
        found.pop()
        next_cursor = found[-1].id
    access.entry.result_count = len(found)
    summaries = [_summary(access, erasure) for erasure in found]
    return {"erasures": summaries, "next_cursor": next_cursor}


def identifiers_of(access: Access, subject: Subject | None, given: Sequence[str]) -> list[str]:
    """The identifiers that the officer gives, and those that were registered.

    None is guessed, since two people can share a name. Ordinary words count only if they are given.
    """
    identifiers = list(given)
    profile = None
    if subject is not None:
        profile = access.vault.subjects.profile(subject)
    if profile is not None:
        ordinary = ordinary_of(access, subject, given)
        identifiers += [one for one in profile.identifiers if one not in ordinary]
    return list(dict.fromkeys(identifiers))


def begin(access: Access, meant: Meant, reference: str | None) -> Erasure:
    """Stage the intent to erase, which fences the subject.

    If an unfinished erasure covers the same subject and identifiers, that one is returned.
    """
    identifiers = identifiers_of(access, meant.subject, meant.given)
    access.entry.secrets += identifiers
    refuse_earlier_requests(access, meant.subject_id, identifiers)

    earlier = _covering_erasure(access, meant.subject, identifiers)
    if earlier is not None:
        access.entry.facts = {"erasure": earlier.id}
        return earlier

    erasure = _new_erasure(access, meant, identifiers, reference)
    order = _new_order(access, meant.subject_id, identifiers)
    sealed = [access.records.seal_note(order.as_note(), erasure.id, IDENTIFIERS)]
    if meant.subject is not None:
        sealed.append(access.records.seal_note({}, erasure.canary_id, CANARY, [meant.subject]))

    def record(tx: Transaction) -> None:
        for note in sealed:
            notes.put(tx, note)
        fence(tx, erasure)

    access.entry.facts = {"erasure": erasure.id}
    access.stage_lasting({"type": "erasure", "erasure": erasure.as_json()}, record)
    return erasure


def fence(tx: Transaction, erasure: Erasure) -> None:
    """From this commit on, nothing about the subject is read by an agent, or written."""
    erasure.save(tx)
    if erasure.kept:
        writing.withhold(tx, erasure.kept, 1)
    if erasure.subject is not None:
        partitions.set_state(tx, erasure.subject, "erasing")


def outcome(access: Access, erasure_id: str, seconds: float, *, new: bool = True) -> Json:
    """Commit the access, wait for the erasure, and give its receipt."""
    access.commit()
    services = access.job_services()
    try:
        if new:
            wait_for_room(services, LONGEST_WAIT_SECONDS - seconds)
        wait_for(services, [erasure_id], seconds)
        if seconds:
            webhooks.send_now(services, deliveries.of_erasure(access.database, erasure_id))
        return receipt_of(services, _load(access, erasure_id))
    except Unavailable as error:
        raise Unavailable(
            f"Erasure {erasure_id} is recorded. Ask for its receipt later. {error}"
        ) from None


def _covering_erasure(
    access: Access, subject: Subject | None, identifiers: Sequence[str]
) -> Erasure | None:
    if subject is None:
        return None
    for earlier in erasure_state.unfinished(access.database, subject.handle):
        if set(identifiers) <= set(erasure_state.order_of(access, earlier).identifiers):
            return earlier
    return None


def _new_erasure(
    access: Access, meant: Meant, identifiers: Sequence[str], reference: str | None
) -> Erasure:
    erasure = Erasure(
        id=new_id(),
        subject=None,
        requested_at=access.now,
        requested_by=access.caller.principal.name,
        entry=access.entry.id,
        identifiers=len(identifiers),
        reference=reference,
        ordinary_left=len(ordinary_of(access, meant.subject, identifiers)),
    )
    if meant.subject is not None:
        erasure.subject = meant.subject.handle
    if access.caller.subject is None:  # a bound credential learns nothing of other subjects
        erasure.twins = len(twins(access, meant))
        erasure.unmatched = unmatched_positions(access, meant)
        doubts = doubts_about(access, meant.subject, identifiers)
        erasure.foreign = doubts.foreign
        erasure.nameless = len(doubts.namesakes)
    # What an earlier erasure still keeps, this one waits for too. The plans there were made for
    # other identifiers.
    for memory_id, pending in kept_about(access, meant.subject_id).items():
        erasure.kept[memory_id] = pending | {"plan": None}
    return erasure


def _new_order(access: Access, subject_id: str | None, identifiers: Sequence[str]) -> Order:
    entry = access.entry
    grounds = None
    if entry.justification is not None and entry.level != "none":
        grounds = scrub_justification(access, entry.justification, subject_id, identifiers)
    return Order(identifiers, subject_id, entry.id, grounds)


def _listed(access: Access, request: Erasures) -> Iterator[Erasure]:
    before = request.cursor
    while True:
        found = erasure_state.page(access.database, before, _PAGE)
        if not found:
            return
        for erasure in found:
            if request.all or status_of(access.database, erasure) not in ("final", "not_found"):
                yield erasure
        before = found[-1].id


def _summary(access: Access, erasure: Erasure) -> Json:
    counts = erasure.counts
    summary: Json = {
        "id": erasure.id,
        "status": status_of(access.database, erasure),
        "requested_at": rfc3339(erasure.requested_at),
        "requested_by": erasure.requested_by,
        "completed_at": completed_at(erasure),
        "subject_found": erasure.subject is not None,
        "reference": erasure.reference,
        "holds": holds_awaited(access, erasure),
        "memories": sum(counts.get(kind, 0) for kind in KINDS),
        "mentions": counts.get("mentions", 0) + counts.get("missed_mentions", 0),
        "request": None,
    }
    case = requests_table.answered_by(access.database, erasure.id)
    if case is not None:
        summary["request"] = case.id
    return summary


def _load(access: Access, erasure_id: str) -> Erasure:
    erasure = erasure_state.load(access.database, erasure_id)
    if erasure is None:
        raise NotFound("There is no erasure with that id.")
    return erasure
