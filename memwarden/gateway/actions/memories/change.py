"""Update and delete a memory. Every update is a new version; a delete shreds them all."""

from memwarden.database import Stale
from memwarden.errors import Invalid, VersionMismatch
from memwarden.gateway.actions.memories.drafts import (
    Draft,
    check_authority,
    check_fields,
    check_past,
    check_shape,
    store,
    team_for,
)
from memwarden.gateway.actions.memories.escalation import check_reveal, check_succession
from memwarden.gateway.actions.memories.inheritance import check_generalisation, written_back
from memwarden.gateway.actions.memories.kinds.guards import queue
from memwarden.gateway.actions.memories.kinds.placing import check_place
from memwarden.gateway.actions.memories.kinds.wording import WORDED, compose
from memwarden.gateway.actions.memories.marking import (
    Resolver,
    free_text,
    mark,
    mark_for_new_subjects,
)
from memwarden.gateway.actions.memories.propagation import with_followers
from memwarden.gateway.actions.memories.requests import FREE_TEXT, Content, OneMemory, Update
from memwarden.gateway.actions.memories.showing import View, view_for
from memwarden.gateway.actions.memories.shredding import shred
from memwarden.gateway.actions.memories.visibility import fetch
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.registry import action
from memwarden.gateway.core.sealer import Opened
from memwarden.model import Json, Label, Operation
from memwarden.redaction import KnownValues
from memwarden.redaction.tokens import Numbering

IF_MATCH = {"If-Match": "if_version"}
_CONTENT = {*Content.model_fields, "text", "subjects", "importance"} - {"team", "expires_at"}


@action("PATCH /v1/memories/{id}", headers=IF_MATCH, slow=True)
def update(access: Access, request: Update) -> Json:
    """Change a memory. Tokens that a get showed keep their values, so get, edit, update needs no reveal."""
    queue(access, [request.id])
    before = fetch_for_change(access, "update", request)
    draft = Draft.after(before)
    changes = {name: getattr(request, name) for name in sorted(request.model_fields_set & _CONTENT)}
    draft.label = _label(access, draft.label, request)
    check_fields(access, changes, draft.label)
    check_past(access, "occurred_at", request.occurred_at)
    if "subjects" in changes:
        changes["subjects"] = list(dict.fromkeys(changes["subjects"]))
        draft.content["subjects"] = changes["subjects"]
    if "expires_at" in request.model_fields_set:
        draft.expires_at = request.expires_at
        draft.content.pop("_lapses", None)
    draft.valid_from = request.occurred_at
    decide_change(access, draft)
    if request.subject not in (None, *before.record.content["subjects"]) or (
        request.subject and not request.session
    ):
        raise Invalid(
            "`subject` names whose `session` it is, among the memory's. To change them, use `subjects`."
        )
    view = view_for(
        access,
        request.session,
        request.subject or next(iter(before.record.content["subjects"]), None),
    )
    resolve = resolver_for(access, draft, before, view) if request.resolve_tokens else None
    apply_changes(access, draft, before, changes, resolve)
    draft.content = mark_for_new_subjects(
        access, draft.content, draft.values, before.record.content["subjects"]
    )
    draft.changed_plainly(access, changes)
    decide_change(
        access, draft
    )  # again: a token that was written back may have raised the classification
    check_place(access, draft, before)
    return show_changed(access, view, store(access, with_followers(access, [draft]))[0])


@action("DELETE /v1/memories/{id}", status=204, headers=IF_MATCH)
def forget(access: Access, request: OneMemory) -> None:
    """Shred a memory: every version of it, and what was derived from it."""
    record = fetch_for_change(access, "delete", request).record
    if shred(access, [record.id]).versions.get(record.id) != record.version:
        raise Stale  # it changed after the decision
    access.commit()
    access.services.outbox.clear_files()


def fetch_for_change(access: Access, operation: Operation, request: OneMemory) -> Opened:
    opened = fetch(access, operation, request.id)
    access.entry.touched([opened.record])
    access.require_only_about(operation, opened.record.content["subjects"])
    check_version(opened, request)
    return opened


def check_version(opened: Opened, request: OneMemory) -> None:
    if request.if_version not in (None, opened.record.version):
        raise VersionMismatch(
            f"The memory is at version {opened.record.version}. Get it again, then retry."
        )


def apply_changes(
    access: Access, draft: Draft, before: Opened, changes: Json, resolve: Resolver | None
) -> None:
    """Redact the changed fields into the draft. A fact's text, and any that was composed, follows its fields."""
    known = known_in(access, draft, before)
    content = draft.content | mark(
        access, "update", changes, draft.values, known, resolve, draft.content
    )
    draft.content = {name: value for name, value in content.items() if value is not None}
    content = draft.content
    check_shape(content)
    if "text" in changes:
        content.pop("_composed", None)
    elif not WORDED.isdisjoint(changes) and ("_composed" in content or "entity" in content):
        content |= {"text": compose(content), "_composed": True}
    if "value" in changes and "entity" in content:
        content |= {"evidence_count": 1, "occurred_at": changes.get("occurred_at", access.now)}
    if "_people" in content:
        _reopen_generalisation(draft, changes)
    check_authority(draft)


def decide_change(access: Access, draft: Draft) -> None:
    """The new version needs `update` as the old one did, and `write`: nobody keeps a source that they may not claim."""
    access.require_only_about("update", draft.content["subjects"])
    access.require_on("update", draft.label)
    decision = access.require_on("write", draft.label)
    check_reveal(access, draft.borrowed_from, draft.label)
    if draft.previous is not None:
        check_succession(access, Draft.after(draft.previous), draft)
        if draft.label != draft.previous.record.label:
            draft.apply_retention(decision, draft.content["created_at"])


def show_changed(access: Access, view: View, stored: Opened) -> Json:
    record = stored.record
    if not access.may("read", record.label, record.subjects):
        return {"id": record.id, "version": record.version}
    return view.show([stored], echo=True)[0]


def _label(access: Access, label: Label, request: Update) -> Label:
    scope = request.scope or label.scope
    team = team_for(access, scope, request.team or (label.team if scope == "team" else None))
    classification, source = (
        request.classification or label.classification,
        request.source or label.source,
    )
    return label._replace(scope=scope, team=team, classification=classification, source=source)


def known_in(access: Access, draft: Draft, before: Opened) -> list[KnownValues]:
    own = KnownValues()
    for value in before.values:
        if value.spelling is not None:
            own.add(str(value.spelling), value.type)
    return [
        *access.people.known_values(access.people.find_all(draft.content["subjects"]).values()),
        own,
    ]


def resolver_for(access: Access, draft: Draft, before: Opened, view: View) -> Resolver:
    if view.session is not None:
        return written_back(access, draft, view.session)
    numbering = Numbering()  # as a plain get numbers them: stored values are in order of appearance
    for item, _, _ in free_text(before.record.content):
        numbering.skip_typed(str(item))
    named = [
        (numbering.name(value.type, value.identity), value)
        for value in before.values
        if value.identity
    ]
    return dict(reversed(named)).get


def _reopen_generalisation(draft: Draft, changes: Json) -> None:
    check_generalisation(draft)
    if draft.content["subjects"]:
        raise Invalid("A generalisation is about nobody, so it cannot be given `subjects`.")
    if not changes.keys().isdisjoint(FREE_TEXT):
        draft.content["state"] = "review"
