"""Do what a request asks. The work and the change to the register are one commit."""

from dataclasses import replace

from pydantic import Field

from memwarden.errors import Conflict, Invalid, NotFound
from memwarden.gateway.actions.compliance import erasure, register
from memwarden.gateway.actions.compliance.export_page import as_page
from memwarden.gateway.actions.compliance.exports import gather
from memwarden.gateway.actions.compliance.finding import one_slip_away
from memwarden.gateway.actions.compliance.handover import Handover, case_number
from memwarden.gateway.actions.compliance.kept import kept_about
from memwarden.gateway.actions.compliance.meant import (
    NO_SUCH_SUBJECT,
    Meant,
    people_with,
    refuse_likely_owner,
    twins,
    who_is_meant,
)
from memwarden.gateway.actions.compliance.pages import HTML
from memwarden.gateway.actions.compliance.pasted import with_named
from memwarden.gateway.actions.compliance.rectification import Correction, correct
from memwarden.gateway.actions.compliance.requests import (
    OneRequest,
    closed,
    erasure_has_begun,
    load,
    load_open,
    shown,
    stage_change,
    stage_note,
)
from memwarden.gateway.actions.compliance.restrictions import restrict
from memwarden.gateway.actions.compliance.survey import Survey
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Identifiers, Name
from memwarden.gateway.core.registry import Document, action
from memwarden.gateway.core.tables import requests as requests_table
from memwarden.gateway.core.tables.requests import Case
from memwarden.identifiers import is_placeholder, split_identifiers
from memwarden.model import Json, Operation
from memwarden.redaction.tokens import ERASED_TOKEN

_NEEDS: dict[str, Operation] = {
    "erasure": "erase",
    "access": "export",
    "rectification": "erase",
    "restriction": "hold",
}


class Fulfil(Handover, OneRequest):
    """Which request to carry out, and what the officer adds to it."""

    subject: Name | None = None
    """Whose request it is, if it came without their id or with a wrong one."""
    mentions_only: bool = False
    """Without a subject: the identifiers belong to a subject, and only their mentions are meant."""
    identifiers: Identifiers = Field(default_factory=list)
    """More identifiers for an erasure or an export, such as those that a preview suggested."""
    correction: Correction | None = None
    """What to correct. A rectification needs it."""
    nothing_held: bool = False
    """Close a request that matches nobody, once you have checked its spelling. The register then
    forgets who asked. If a held name or address differs by one letter, set `mentions_only` too."""
    wait: float = Field(erasure.LONGEST_WAIT_SECONDS, ge=0, le=erasure.LONGEST_WAIT_SECONDS)
    """How many seconds to wait for an erasure."""


@action("POST /v1/requests/{id}/fulfil", documents=(HTML,), waits=True)
def fulfil_request(access: Access, request: Fulfil) -> Json | Document:
    """Run the erasure, export, rectification or restriction. Answers with the `request` and that
    `result`.

    A request whose result is `not_found` stays open, so that a typo does not look like success.
    """
    access.entry.secrets = list(request.identifiers)
    registered = requests_table.get(access.database, request.id)
    access.require(_NEEDS[registered.type] if registered else "erase")
    access.require("erase")
    case, content = load_open(access, request.id)
    _check_fields_fit(request, case)
    meant = _meant(access, case, content, request)
    if request.nothing_held:
        result = _nothing_held(access, case, meant, is_sure=request.mentions_only)
    elif case.type == "erasure":
        begun = erasure.begin(access, meant, case_number(access, case))
        # The erasure closes it.
        _record(access, replace(case, erasure=begun.id, entry=access.entry.id), content, meant)
        access.entry.facts["request"] = case.id
        result = erasure.outcome(access, begun.id, request.wait)
    else:
        result = _at_once(access, case, meant, request)
        if result["status"] != "not_found":
            _record(access, closed(access, case, "done"), content, meant)
        access.entry.facts["request"] = case.id
    if request.format == "html":
        return as_page(result)
    if not access.committed:
        access.commit()
    return {"request": shown(access, *load(access, case.id)), "result": result}


def _check_fields_fit(request: Fulfil, case: Case) -> None:
    needs_correction = case.type == "rectification" and not request.nothing_held
    if (request.correction is not None) != needs_correction:
        raise Invalid("A rectification needs a `correction`, and no other request takes one.")
    if request.format == "html" and (case.type != "access" or request.nothing_held):
        raise Invalid("Only the export for an access request can be given as `html`.")
    if (request.others or request.leave_out) and case.type != "access":
        raise Invalid("Only an access request takes `others` and `leave_out`.")


def _meant(access: Access, case: Case, content: Json, request: Fulfil) -> Meant:
    """Whose request it is, from what was registered and what the officer adds now."""
    # Someone else's erasure may have cut a shared name out of this request.
    typed = split_identifiers([*content["identifiers"], *request.identifiers])
    typed = [one for one in typed if ERASED_TOKEN not in one]
    named = register.subject_of(content)
    if named is not None and ERASED_TOKEN in named:
        named = access.people.ids_of([case.subject or ""]).get(case.subject or "")
    chosen = request.subject
    if chosen is not None and access.people.find(chosen) is None:
        if chosen != named and not is_placeholder(chosen):
            who_is_meant(access, chosen)  # says so, if it is a name or an e-mail address
            raise NotFound(NO_SUCH_SUBJECT)
        chosen = None
    if chosen is not None and chosen != named:
        return _chosen_instead(access, case, named, chosen, typed, request.mentions_only)
    if named is None and not typed and request.nothing_held:
        return Meant(None, None, [])
    meant = who_is_meant(access, named, typed, mentions_only=request.mentions_only)
    if meant.subject is None and not request.mentions_only and twins(access, meant):
        raise Conflict(
            "No subject has this request's id, but one has an id that differs only in letter case, "
            "spaces or Unicode form. Give that as the subject, or set `mentions_only` if it is "
            "someone else."
        )
    if meant.subject is None and not request.mentions_only and not erasure_has_begun(access, case):
        refuse_likely_owner(access, meant)
    return meant


def _chosen_instead(
    access: Access,
    case: Case,
    named: str | None,
    chosen: str,
    typed: list[str],
    mentions_only: bool,
) -> Meant:
    """The officer's choice, unless the request plainly belongs to someone else."""
    if erasure_has_begun(access, case):
        raise Conflict("This request's erasure has begun, so its subject cannot be changed.")
    if named is None:
        return who_is_meant(access, chosen, typed, mentions_only=mentions_only)
    if access.people.find(named) is None:  # it may be a name or an e-mail address
        who_is_meant(access, chosen, [*typed, named])
        return who_is_meant(access, chosen, typed, mentions_only=mentions_only)
    meant = who_is_meant(access, chosen, typed, mentions_only=mentions_only)
    fitting = [person["subject"] for person in people_with(access, [*typed, named])]
    if chosen not in fitting and named not in twins(access, meant):
        raise Conflict(
            "This request names another subject, and nothing in it points to this one. "
            "If its id is wrong, refuse it and register it again with the right one."
        )
    return meant


def _record(access: Access, case: Case, content: Json, meant: Meant) -> None:
    """Stage the changed request. A chosen subject is noted, under that subject's key."""
    if meant.subject is None or meant.subject_id == register.subject_of(content):
        stage_change(access, case)
        return
    case = replace(case, subject=meant.subject.handle)
    stage_note(access, case, content, {"chosen": meant.subject_id}, [meant.subject])


def _at_once(access: Access, case: Case, meant: Meant, request: Fulfil) -> Json:
    if case.type == "access":
        return gather(access, meant.subject_id, meant.given, request, case)
    if meant.subject_id is None or meant.subject is None:
        if people_with(access, meant.given):
            raise Conflict(
                f"A request for {case.type} needs a subject. "
                "Find the person (`memwarden find`), and give their id as the subject."
            )
        return {"status": "not_found"}
    if request.correction is not None:
        access.entry.secrets += [request.correction.wrong, request.correction.right]
        return correct(access, meant.subject_id, request.correction)
    return restrict(access, meant.subject_id) | {"status": "restricted"}


def _is_named_anywhere(access: Access, meant: Meant) -> bool:
    survey = Survey(access, meant.subject_id, None, meant.given)
    survey.run(float("inf"))
    return bool(survey.mentioned or survey.items or survey.doubtful_items)


def _nothing_held(access: Access, case: Case, meant: Meant, *, is_sure: bool) -> Json:
    if meant.subject or kept_about(access, meant.subject_id) or _is_named_anywhere(access, meant):
        raise Conflict("Something is held on this person. Fulfil the request, or refuse it.")
    typed = with_named(access, split_identifiers([meant.subject_id or "", *meant.given]))
    if not is_sure and any(one_slip_away(access, identifier) for identifier in typed):
        raise Conflict(
            "Something is held on a name or an address that differs by one letter. Find the "
            "person (`memwarden find`), and give their id as the subject. If it is someone else, "
            "set `mentions_only` too."
        )
    stage_change(access, replace(case, entry=access.entry.id))
    register.stage_clearing(access, [case.id], None)
    return {"status": "nothing_held"}
