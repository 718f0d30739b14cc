"""Do what a request asks. The work and the change to the register are one commit."""

from dataclasses import replace
from typing import Literal

from pydantic import Field

from memwarden.errors import Conflict, Invalid
from memwarden.gateway.compliance import erasure, register
from memwarden.gateway.compliance.exports import as_page, gather
from memwarden.gateway.compliance.kept import kept_about
from memwarden.gateway.compliance.pages import HTML
from memwarden.gateway.compliance.preview import mentioning
from memwarden.gateway.compliance.rectification import Correction, correct
from memwarden.gateway.compliance.register import Case
from memwarden.gateway.compliance.requests import OneRequest, closed, load, load_open, shown, stage_change
from memwarden.gateway.compliance.restrictions import restrict
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Identifiers
from memwarden.gateway.core.registry import Document, action
from memwarden.model import Json, Operation
from memwarden.redaction.tokens import ERASED_TOKEN

_NEEDS: dict[str, Operation] = {"erasure": "erase", "access": "export", "rectification": "erase", "restriction": "hold"}


class Fulfil(OneRequest):
    identifiers: Identifiers = Field(default_factory=list)
    """More identifiers for an erasure or an export, such as those that a preview suggested."""
    correction: Correction | None = None
    """What to correct. A rectification needs it."""
    nothing_held: bool = False
    """Close a request that matches nobody, once you have checked its spelling. The register then forgets who asked."""
    format: Literal["json", "html"] = "json"
    """For an access request, `html` answers with the export's page alone."""
    wait: float = Field(erasure.LONGEST_WAIT_SECONDS, ge=0, le=erasure.LONGEST_WAIT_SECONDS)
    """How many seconds to wait for an erasure."""


@action("POST /v1/requests/{id}/fulfil", documents=(HTML,), waits=True)
def fulfil_request(access: Access, request: Fulfil) -> Json | Document:
    """Run the erasure, export, rectification or restriction. Answers with the `request` and that `result`.

    A request whose result is `not_found` stays open, so that a typo does not look like success.
    """
    access.trail.secrets = list(request.identifiers)
    cases = register.find(access.parts.database, register.REQUESTS.c.id == request.id)
    access.require(_NEEDS[cases[0].type] if cases else "erase")
    access.require("erase")
    case, content = load_open(access, request.id)
    if (request.correction is not None) != (case.type == "rectification" and not request.nothing_held):
        raise Invalid("A rectification needs a `correction`, and no other request takes one.")
    if request.format == "html" and (case.type != "access" or request.nothing_held):
        raise Invalid("Only the export for an access request can be given as `html`.")
    subject_id = content["subject"]
    # Someone else's erasure may have cut a shared name out of this request.
    given = [one for one in (*content["identifiers"], *request.identifiers) if ERASED_TOKEN not in one]
    if subject_id is not None and ERASED_TOKEN in subject_id:
        subject_id = access.people.ids_of([case.subject or ""]).get(case.subject or "")
    if request.nothing_held:
        result = _nothing_held(access, case, subject_id, given)
    elif case.type == "erasure":
        subject = access.people.find(subject_id) if subject_id is not None else None
        begun = erasure.begin(access, subject_id, erasure.identifiers_of(access, subject, given))
        stage_change(access, replace(case, erasure=begun.id, entry=access.trail.id))  # the erasure closes it
        access.trail.facts["request"] = case.id
        result = erasure.outcome(access, begun.id, request.wait)
    else:
        result = _at_once(access, case, subject_id, given, request.correction)
    if request.format == "html":
        return as_page(result)
    if not access.committed:
        access.commit()
    return {"request": shown(access, *load(access, case.id)), "result": result}


def _at_once(access: Access, case: Case, subject_id: str | None, given: list[str], change: Correction | None) -> Json:
    if case.type == "access":
        result = gather(access, subject_id, given)
    elif subject_id is None or access.people.find(subject_id) is None:
        result = {"status": "not_found"}
    elif change is not None:
        access.trail.secrets += [change.wrong, change.right]
        result = correct(access, subject_id, change)
    else:
        result = restrict(access, subject_id) | {"status": "restricted"}
    if result["status"] != "not_found":
        stage_change(access, closed(access, case, "done"))
    access.trail.facts["request"] = case.id
    return result


def _nothing_held(access: Access, case: Case, subject_id: str | None, identifiers: list[str]) -> Json:
    known = subject_id is not None and access.people.find(subject_id)
    if known or kept_about(access, subject_id) or mentioning(access, identifiers)[0]:
        raise Conflict("Something is held on this person. Fulfil the request, or refuse it.")
    event = {"type": "requests_cleared", "ids": [case.id], "erasure": None, "at": access.now}
    stage_change(access, replace(case, entry=access.trail.id))
    access.stage_lasting(event, lambda tx: register.clear(tx, event))
    return {"status": "nothing_held"}
