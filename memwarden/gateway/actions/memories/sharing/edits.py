"""Convergent edits to a shared memory: `stores.convergence`, applied to a sealed record."""

from collections.abc import Mapping
from typing import Annotated, Self

from pydantic import Field, StringConstraints, model_validator

from memwarden.errors import Invalid, TooLarge
from memwarden.gateway.actions.memories import change
from memwarden.gateway.actions.memories.drafts import Draft, check_fields, check_past
from memwarden.gateway.actions.memories.history import readable_version
from memwarden.gateway.actions.memories.marking import mark
from memwarden.gateway.actions.memories.placing import check_place
from memwarden.gateway.actions.memories.propagation import with_followers
from memwarden.gateway.actions.memories.requests import MOST_TEXTS, Count, OneMemory, Texts
from memwarden.gateway.actions.memories.showing import View
from memwarden.gateway.actions.memories.storing import store
from memwarden.gateway.actions.memories.topics import label_and_decide
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Fields, Id, Name, Request, Share, Text, Time
from memwarden.gateway.core.registry import action
from memwarden.gateway.core.sealer import Opened, spelled
from memwarden.model import Json
from memwarden.redaction import tokens
from memwarden.stores import convergence
from memwarden.stores.convergence import Stamp, TagSet

CounterName = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]{0,63}$")]
Counters = Annotated[dict[CounterName, Count], Field(max_length=MOST_TEXTS, fail_fast=True)]

_FIRST_TAG_VERSION = "v1"  # of the tags that a memory was written with


class Plain(Fields):
    text: Text | None = None
    metadata: Json | None = None
    importance: Share | None = None
    purpose: Text | None = None
    pinned: bool | None = None


class Edit(Request):
    id: Id
    edit_id: Name
    """Your own id for this edit. Give the same one when you repeat it."""
    counters: Counters | None = None
    """This principal's own running total for each counter.
    The memory shows the sum over all principals."""
    add_tags: Texts | None = None
    remove_tags: Texts | None = None
    seen_version: Count | None = None
    """The version that you had read. A tag that someone has added since then stays."""
    set: Plain | None = None
    at: Time | None = None
    """When you made the edit. For each field in `set`, the latest edit wins."""

    @model_validator(mode="after")
    def _can_converge(self) -> Self:
        if not (self.counters or self.add_tags or self.remove_tags or self.set):
            raise ValueError("Give `counters`, `add_tags`, `remove_tags` or `set`")
        if self.remove_tags and self.seen_version is None:
            raise ValueError(
                "`remove_tags` needs `seen_version`: the version in which you saw them"
            )
        if self.set and self.at is None:
            raise ValueError("`set` needs `at`: the time of the edit")
        return self


@action("POST /v1/memories/{id}/edits", slow=True)
def edit(access: Access, request: Edit) -> Json:
    """Change a memory without a lock.

    Edits end in the same state in any order, and a repeat changes nothing.
    """
    access.locks.take([request.id])
    before = change.fetch_for_change(access, "update", OneMemory(id=request.id))
    draft = Draft.after(before)
    change.decide_change(access, draft)
    if draft.content.is_generalisation:
        raise Invalid(
            "A generalisation takes no convergent edits, as a change sends it to review. Update it."
        )

    writer = access.caller.principal.name
    edit_name = access.vault.fingerprint("edit", f"{writer}\0{request.edit_id}")[:16]
    stamp = (request.at or 0, writer, edit_name)
    tags_changed = _edit_tags(access, draft, before, request, edit_name)
    counters_changed = _edit_counters(access, draft, before, request, writer)
    fields_changed = _set_fields(access, draft, before, request, stamp)
    if not (tags_changed or counters_changed or fields_changed):
        return change.show_changed(access, View(access), before)

    fields = draft.content.public_fields()
    grown = {name: fields.get(name) for name in ("tags", "metadata", "purpose")}
    check_fields(access, grown, draft.label)
    label_and_decide(access, draft)
    if draft.label != before.record.label:
        change.decide_change(access, draft)
    check_place(access, draft, before)
    stored = store(access, with_followers(access, [draft]))
    return change.show_changed(access, View(access), stored[0])


def _set_fields(access: Access, draft: Draft, before: Opened, request: Edit, stamp: Stamp) -> bool:
    """Set each field that no later edit has set. Returns whether there was any."""
    check_past(access, "at", request.at)
    stamps = draft.content.edit_stamps
    changes = {}
    for name, value in request.set or ():
        if value is not None and convergence.is_later(stamp, stamps.get(name)):
            changes[name] = value
    if not changes:
        return False
    check_fields(access, changes, draft.label)
    resolve = change.resolver_for(access, draft, before, View(access))
    change.apply_changes(access, draft, before, changes, resolve)
    draft.content.edit_stamps = {**stamps, **dict.fromkeys(changes, stamp)}
    return True


def _edit_tags(access: Access, draft: Draft, before: Opened, request: Edit, edit_name: str) -> bool:
    """Add and remove tags, which are compared by their values. Returns whether any changed."""
    if not (request.add_tags or request.remove_tags):
        return False
    check_fields(access, {"tags": request.add_tags}, draft.label)
    known = change.known_in(access, draft, before)
    new = mark(access, "update", {"tags": request.add_tags or []}, draft.values, known)["tags"]

    stored_form = {before.spelled(marked): marked for marked in draft.content.tags}
    added = []
    for number, marked in enumerate(new):
        tag = spelled(marked, draft.values)
        stored_form[tag] = marked
        added.append((tag, f"{edit_name}.{number}"))

    old = _tag_set(before)
    tags = old.edited(added, _seen_tags(access, request))
    if len(tags.versions) > MOST_TEXTS:
        raise TooLarge(f"A memory may have at most {MOST_TEXTS} tags. Remove some.")

    def blind_order(tag: str) -> tuple[str, str]:
        # In the order of the values, added tags could spell out one that the editor may not see.
        return tokens.bare(stored_form[tag]), access.vault.fingerprint("tag", tag)

    ordered = sorted(tags.versions, key=blind_order)
    draft.content.tags = [stored_form[tag] for tag in ordered]
    draft.content.removed_tag_versions = sorted(tags.removed)
    draft.content.tag_versions = [sorted(tags.versions[tag]) for tag in ordered]
    return tags != old


def _seen_tags(access: Access, request: Edit) -> list[tuple[str, frozenset[str]]]:
    """The tags to remove, each with the versions of it that the editor had seen."""
    if not request.remove_tags:
        return []
    seen = readable_version(access, request.id, request.seen_version or 0)
    # A tag is named by its value, or as a plain get shows it.
    shown = View(access).show([seen])[0].get("tags", ())
    by_shown_form = dict(zip(shown, map(seen.spelled, seen.record.content.tags), strict=True))
    versions = _tag_set(seen).versions
    found = []
    for asked in request.remove_tags:
        tag = by_shown_form.get(asked, asked)
        if tag in versions:
            found.append((tag, versions[tag]))
    return found


def _tag_set(opened: Opened) -> TagSet:
    content = opened.record.content
    stored_versions = content.tag_versions
    if len(stored_versions) != len(content.tags):
        stored_versions = [[_FIRST_TAG_VERSION]] * len(content.tags)
    versions: dict[str, frozenset[str]] = {}
    for marked, own_versions in zip(content.tags, stored_versions, strict=True):
        tag = opened.spelled(marked)
        versions[tag] = versions.get(tag, frozenset()).union(own_versions)
    return TagSet(versions, frozenset(content.removed_tag_versions))


def _edit_counters(
    access: Access, draft: Draft, before: Opened, request: Edit, writer: str
) -> bool:
    """Take the writer's totals. Returns whether any changed."""
    if not request.counters:
        return False
    unmarked = {"counters": dict.fromkeys(request.counters, 0)}
    if mark(access, "update", unmarked, [], change.known_in(access, draft, before)) != unmarked:
        raise Invalid("A counter's name may hold no personal data. Choose another.")

    content = draft.content
    old = dict(zip(content.counters, content.counter_totals, strict=True))
    new: dict[str, Mapping[str, int]] = dict(old)
    for name, total in request.counters.items():
        new[name] = convergence.with_total(old.get(name, {}), writer, total)
    if len(new) > MOST_TEXTS:
        raise TooLarge(f"A memory may have at most {MOST_TEXTS} counters.")

    names = sorted(new)
    content.counters = {name: sum(new[name].values()) for name in names}
    content.counter_totals = [new[name] for name in names]
    return new != old
