"""Update and delete a memory. Every update is a new version, and a delete shreds them all."""

from memwarden.errors import Invalid, VersionMismatch
from memwarden.gateway.actions.memories.drafts import (
    Draft,
    check_authority,
    check_fields,
    check_past,
    team_for,
)
from memwarden.gateway.actions.memories.escalation import check_reveal, check_succession
from memwarden.gateway.actions.memories.inheritance import check_generalisation, session_resolver
from memwarden.gateway.actions.memories.marking import Resolver, mark, mark_for_new_subjects
from memwarden.gateway.actions.memories.placing import check_place
from memwarden.gateway.actions.memories.propagation import with_followers
from memwarden.gateway.actions.memories.requests import UPDATED_FIELDS, OneMemory, Update
from memwarden.gateway.actions.memories.showing import (
    View,
    first_subject,
    skip_typed_tokens,
    view_for,
)
from memwarden.gateway.actions.memories.shredding import shred_and_commit
from memwarden.gateway.actions.memories.storing import store
from memwarden.gateway.actions.memories.topics import label_and_decide
from memwarden.gateway.actions.memories.visibility import fetch
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.registry import action
from memwarden.gateway.core.sealer import Opened
from memwarden.keyvault import Value
from memwarden.model import Json, Label, Operation
from memwarden.redaction import KnownValues
from memwarden.redaction.tokens import Numbering
from memwarden.stores.content import FREE_TEXT

IF_MATCH = {"If-Match": "if_version"}


@action("PATCH /v1/memories/{id}", headers=IF_MATCH, slow=True)
def update(access: Access, request: Update) -> Json:
    """Change a memory.

    Tokens that a get showed keep their values, so get, edit, update needs no reveal.
    """
    access.locks.take([request.id])
    before = fetch_for_change(access, "update", request)
    draft = Draft.after(before)
    draft.label = _new_label(access, draft.label, request)
    changes = _changes_of(request)
    check_fields(access, changes, draft.label)
    check_past(access, "occurred_at", request.occurred_at)
    if "subjects" in changes:
        draft.content.subjects = changes["subjects"]
    if "expires_at" in request.model_fields_set:
        draft.expires_at = request.expires_at
        draft.content.has_default_ttl = None
    if request.occurred_at is not None:
        draft.content.utc_offset = request.occurred_at.utc_offset or None
    draft.valid_from = request.occurred_at
    decide_change(access, draft)

    view = _view_of_update(access, request, before)
    resolve = None
    if request.resolve_tokens:
        resolve = resolver_for(access, draft, before, view)
    apply_changes(access, draft, before, changes, resolve)
    marked_for = before.record.content.subjects
    draft.content = mark_for_new_subjects(access, draft.content, draft.values, marked_for)
    draft.changed_plainly(access, changes)
    label_and_decide(access, draft)
    decide_change(access, draft)  # again: a resolved token or a topic may have changed the label

    check_place(access, draft, before)
    stored = store(access, with_followers(access, [draft]))
    return show_changed(access, view, stored[0])


@action("DELETE /v1/memories/{id}", status=204, headers=IF_MATCH)
def forget(access: Access, request: OneMemory) -> None:
    """Shred a memory: every version of it, and what was derived from it."""
    opened = fetch_for_change(access, "delete", request)
    shred_and_commit(access, opened.record)


def fetch_for_change(access: Access, operation: Operation, request: OneMemory) -> Opened:
    """The newest version, if the caller may change it and it is the version that they expect."""
    opened = fetch(access, operation, request.id)
    access.entry.touched([opened.record])
    access.require_only_about(operation, opened.record.content.subjects)
    check_version(opened, request)
    return opened


def check_version(opened: Opened, request: OneMemory) -> None:
    """Raise `VersionMismatch` unless `if_version` holds."""
    version = opened.record.version
    if request.if_version not in (None, version):
        raise VersionMismatch(f"The memory is at version {version}. Get it again, then retry.")


def apply_changes(
    access: Access, draft: Draft, before: Opened, changes: Json, resolve: Resolver | None
) -> None:
    """Redact the changed fields into the draft, and update what depends on them."""
    known = known_in(access, draft, before)
    kept = draft.content.public_fields()
    marked = mark(access, "update", changes, draft.values, known, resolve, kept)
    draft.content = draft.content.with_fields(marked)
    draft.content.check_shape()
    draft.content.follow_update(changes, access.now)
    if draft.content.is_generalisation:
        _reopen_generalisation(draft, changes)
    check_authority(draft)


def decide_change(access: Access, draft: Draft) -> None:
    """Require `update` on the new version, and `write`: nobody keeps a source they cannot claim."""
    access.require_only_about("update", draft.content.subjects)
    access.require_on("update", draft.label, about=draft.content.subjects)
    decision = access.require_on("write", draft.label, about=draft.content.subjects)
    check_reveal(access, draft.borrowed_from, draft)
    if draft.previous is None:
        return
    check_succession(access, Draft.after(draft.previous), draft)
    if draft.label != draft.previous.record.label:
        draft.apply_retention(decision, draft.content.created_at)


def show_changed(access: Access, view: View, stored: Opened) -> Json:
    """The answer to a change. A caller who may not read the memory gets its id and version."""
    record = stored.record
    if not access.may("read", record.label, record.subjects):
        return {"id": record.id, "version": record.version}
    return view.show([stored], echo=True)[0]


def known_in(access: Access, draft: Draft, before: Opened) -> list[KnownValues]:
    """What a change always redacts: what is known of its subjects, and the memory's own values."""
    own = KnownValues()
    for value in before.values:
        if value.spelling is not None:
            own.add(str(value.spelling), value.type)
    subjects = access.people.find_all(draft.content.subjects).values()
    return [*access.people.known_values(subjects), own]


def resolver_for(access: Access, draft: Draft, before: Opened, view: View) -> Resolver:
    """Resolve tokens as the view's session numbered them, or else as a plain get does."""
    if view.session is not None:
        return session_resolver(access, draft, view.session)
    numbering = Numbering()
    skip_typed_tokens(numbering, before.record)
    by_token: dict[str, Value] = {}
    for value in before.values:  # they are stored in order of appearance
        if value.identity:
            by_token.setdefault(numbering.name(value.type, value.identity), value)
    return by_token.get


def _changes_of(request: Update) -> Json:
    changes = {}
    for name in sorted(request.model_fields_set & UPDATED_FIELDS):
        changes[name] = getattr(request, name)
    if request.subjects is not None:
        changes["subjects"] = list(dict.fromkeys(request.subjects))
    return changes


def _new_label(access: Access, label: Label, request: Update) -> Label:
    scope = request.scope or label.scope
    team = request.team
    if team is None and scope == "team":
        team = label.team
    return label._replace(
        scope=scope,
        team=team_for(access, scope, team),
        classification=request.classification or label.classification,
        source=request.source or label.source,
    )


def _view_of_update(access: Access, request: Update, before: Opened) -> View:
    if request.subject is None:
        return view_for(access, request.session, first_subject(before.record))
    if request.session is None or request.subject not in before.record.content.subjects:
        raise Invalid(
            "`subject` names whose `session` it is, among the memory's. "
            "To change them, use `subjects`."
        )
    return view_for(access, request.session, request.subject)


def _reopen_generalisation(draft: Draft, changes: Json) -> None:
    check_generalisation(draft)
    if draft.content.subjects:
        raise Invalid("A generalisation is about nobody, so it cannot be given `subjects`.")
    if not changes.keys().isdisjoint(FREE_TEXT):
        draft.content.state = "review"
