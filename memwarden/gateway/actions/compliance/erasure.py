"""Ask for an erasure, and read its receipt. `erasure_steps` does the work."""

from collections.abc import Sequence
from functools import partial
from typing import Literal, Self

from pydantic import Field, model_validator

from memwarden.database import Transaction
from memwarden.errors import NotFound, Unavailable
from memwarden.gateway.actions.compliance import erasure_state, register
from memwarden.gateway.actions.compliance.consequences import (
    consequences,
    open_requests,
    unmatched_positions,
)
from memwarden.gateway.actions.compliance.earlier_requests import refuse_earlier_requests
from memwarden.gateway.actions.compliance.erasure_state import (
    CANARY,
    ERASURES,
    IDENTIFIERS,
    Erasure,
)
from memwarden.gateway.actions.compliance.erasure_worker import wait_for, wait_for_room
from memwarden.gateway.actions.compliance.handover import case_number
from memwarden.gateway.actions.compliance.kept import holds_awaited, kept_about
from memwarden.gateway.actions.compliance.meant import Meant, twins, who_is_meant
from memwarden.gateway.actions.compliance.pages import HTML, page
from memwarden.gateway.actions.compliance.preview import preview
from memwarden.gateway.actions.compliance.receipts import receipt_of, status_of
from memwarden.gateway.actions.compliance.scrub_justification import impersonal
from memwarden.gateway.actions.compliance.sought import ordinary_of
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Id, Identifiers, Name, Request
from memwarden.gateway.core.registry import Document, action
from memwarden.keyvault import Subject
from memwarden.model import KINDS, Json, new_id, rfc3339
from memwarden.stores import notes, partitions, writing

LONGEST_WAIT_SECONDS = 30


class Erase(Request):
    subject: Name | None = None
    identifiers: Identifiers = Field(default_factory=list)
    """The person's names, addresses and numbers, to clear from other memories. Registered ones are added."""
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
    id: Id
    wait: float = Field(0, ge=0, le=LONGEST_WAIT_SECONDS)
    """How many seconds to wait for the end."""
    format: Literal["json", "html"] = "json"
    """`html` gives a page to print. Only the JSON can be verified."""


class Erasures(Request):
    all: bool = False
    """Also those that are `final` or `not_found`."""
    limit: int = Field(100, ge=1, le=1000)
    cursor: Id | None = None


@action("POST /v1/erasures", waits=True)
def erase(access: Access, request: Erase) -> Json:
    """Erase a person: destroy their key, and clear their mentions from other memories. Answers with the receipt."""
    access.entry.secrets = [*request.identifiers, *filter(None, [request.subject])]
    access.people.find_all([request.subject] if request.subject else [])
    access.require("erase", about=None if request.identifiers else request.subject)
    meant = who_is_meant(
        access, request.subject, request.identifiers, mentions_only=request.mentions_only
    )
    identifiers = identifiers_of(access, meant.subject, meant.given)
    if request.dry_run:
        going = preview(access, meant.subject_id, meant.subject, identifiers)
        return consequences(access, meant, identifiers, going["mentioned_in"]) | going
    asked = [case for case in open_requests(access, meant, identifiers) if case.type == "erasure"]
    erasure = begin(access, meant, case_number(access, asked[0]) if asked else None)
    for case in asked:
        if meant.subject is not None:  # so that each names the other while a hold makes them wait
            access.stage(partial(register.link, request_id=case.id, erasure_id=erasure.id))
    return outcome(access, erasure.id, request.wait)


@action("GET /v1/erasures/{id}", documents=(HTML,), waits=True)
def get_erasure(access: Access, request: OneErasure) -> Json | Document:
    """An erasure's receipt, as it stands now."""
    access.require("erase")
    access.entry.facts = {"erasure": _load(access, request.id).id}
    receipt = outcome(access, request.id, request.wait, new=False)
    if request.format == "html":
        return page("receipt.html", receipt=receipt, key=access.services.signer.verifier_key)
    return receipt


@action("GET /v1/erasures")
def list_erasures(access: Access, request: Erasures) -> Json:
    """The erasures that are not yet final, newest first."""
    access.require("erase")
    shown: list[Json] = []
    before = request.cursor
    while len(shown) <= request.limit:
        older = [] if before is None else [ERASURES.c.id < before]
        if not (found := erasure_state.find(access.database, *older, limit=500)):
            break
        summaries = (_summary(access, erasure) for erasure in found)
        shown += [
            one for one in summaries if request.all or one["status"] not in ("final", "not_found")
        ]
        before = found[-1].id
    cursor = shown[request.limit - 1]["id"] if len(shown) > request.limit else None
    access.entry.result_count = len(shown[: request.limit])
    listed = [one | {"request": _request_of(access, one["id"])} for one in shown[: request.limit]]
    return {"erasures": listed, "next_cursor": cursor}


def outcome(access: Access, erasure_id: str, seconds: float, *, new: bool = True) -> Json:
    """Commit the access, wait for the erasure, and give its receipt."""
    access.commit()
    try:
        if new:
            wait_for_room(access.services, LONGEST_WAIT_SECONDS - seconds)
        wait_for(access.services, [erasure_id], seconds)
        return receipt_of(access.services, _load(access, erasure_id))
    except Unavailable as error:
        raise Unavailable(
            f"Erasure {erasure_id} is recorded. Ask for its receipt later. {error}"
        ) from None


def identifiers_of(access: Access, subject: Subject | None, given: Sequence[str]) -> list[str]:
    """Those that the officer gives and those that were registered. Never a guess: two people can share a name.

    Ordinary words count only if the officer gives them.
    """
    profile = access.vault.subjects.profile(subject) if subject else None
    ordinary = ordinary_of(access, subject, given)
    registered = [one for one in (profile.identifiers if profile else ()) if one not in ordinary]
    return list(dict.fromkeys([*given, *registered]))


def begin(access: Access, meant: Meant, reference: str | None) -> Erasure:
    """Stage the intent, which fences the subject. If an unfinished erasure covers the same, that one is returned."""
    subject_id, subject = meant.subject_id, meant.subject
    identifiers = identifiers_of(access, subject, meant.given)
    library, handle = access.records, subject.handle if subject else None
    access.entry.secrets += identifiers
    refuse_earlier_requests(access, subject_id, identifiers)
    for earlier in (
        erasure_state.find(access.database, ERASURES.c.subject == handle) if handle else ()
    ):
        covered = library.notes([earlier.id]).get(earlier.id, {}).get("identifiers", ())
        if earlier.status in ("running", "held") and set(identifiers) <= set(covered):
            access.entry.facts = {"erasure": earlier.id}
            return earlier
    erasure = Erasure(
        new_id(),
        handle,
        access.now,
        access.caller.principal.name,
        access.entry.id,
        len(identifiers),
    )
    erasure.reference = reference
    erasure.ordinary_left = len(ordinary_of(access, subject, identifiers))
    if access.caller.subject is None:  # a bound credential learns nothing of other subjects
        erasure.twins = len(twins(access, meant))
        erasure.unmatched = unmatched_positions(access, meant)
    # What an earlier erasure still keeps, this one waits for too. The plans there were made for other identifiers.
    erasure.kept = {
        memory_id: what | {"plan": None}
        for memory_id, what in kept_about(access, subject_id).items()
    }
    order = {"identifiers": identifiers, "erasing": subject_id, "entry": access.entry.id}
    if access.entry.justification is not None and access.entry.level != "none":
        order["grounds"] = impersonal(access, access.entry.justification, subject_id, identifiers)
    sealed = [library.seal_note(order, erasure.id, IDENTIFIERS)]
    sealed += [library.seal_note({}, erasure.canary_id, CANARY, [subject])] if subject else []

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


def _summary(access: Access, erasure: Erasure) -> Json:
    ended = None if erasure.status == "running" else erasure.completed_at
    return {
        "id": erasure.id,
        "status": status_of(access.services, erasure),
        "requested_at": rfc3339(erasure.requested_at),
        "requested_by": erasure.requested_by,
        "completed_at": None if ended is None else rfc3339(ended),
        "subject_found": erasure.subject is not None,
        "reference": erasure.reference,
        "holds": holds_awaited(access, erasure),
        "memories": sum(erasure.counts.get(kind, 0) for kind in KINDS),
        "mentions": erasure.counts.get("mentions", 0) + erasure.counts.get("missed_mentions", 0),
    }


def _request_of(access: Access, erasure_id: str) -> str | None:
    """The id of the request that an erasure answers."""
    columns = register.REQUESTS.c
    cases = register.find(access.database, columns.erasure == erasure_id, columns.type == "erasure")
    return cases[0].id if cases else None


def _load(access: Access, erasure_id: str) -> Erasure:
    if (erasure := erasure_state.load(access.database, erasure_id)) is None:
        raise NotFound("There is no erasure with that id.")
    return erasure
