"""Convergent edits to a shared memory: `stores.rules.convergence`, applied to a sealed record.

`_dots` runs parallel to `tags`, and `_counts` to `counters`, so that neither holds a word that an erasure must reach.
"""

from typing import Annotated, Self

from pydantic import Field, StringConstraints, model_validator

from memwarden.errors import Invalid, TooLarge
from memwarden.gateway.actions.memories import change
from memwarden.gateway.actions.memories.drafts import Draft, check_fields, check_past, store
from memwarden.gateway.actions.memories.history import readable_version
from memwarden.gateway.actions.memories.kinds.guards import queue
from memwarden.gateway.actions.memories.kinds.placing import check_place
from memwarden.gateway.actions.memories.marking import mark
from memwarden.gateway.actions.memories.requests import MOST_TEXTS, Count, OneMemory, Texts
from memwarden.gateway.actions.memories.showing import View
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Fields, Id, Name, Request, Share, Text, Time
from memwarden.gateway.core.registry import action
from memwarden.gateway.core.sealer import Opened, spelled
from memwarden.model import Json
from memwarden.redaction import tokens
from memwarden.stores.rules import convergence
from memwarden.stores.rules.convergence import TagSet

CounterName = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]{0,63}$")]
_FIRST = "v1"  # the dot of a tag that a plain write gave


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
    counters: (
        Annotated[dict[CounterName, Count], Field(max_length=MOST_TEXTS, fail_fast=True)] | None
    ) = None
    """This principal's own running total for each counter. The memory shows the sum over all principals."""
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
    """Change a memory without a lock. Edits end in the same state in any order, and a repeat changes nothing."""
    queue(access, [request.id])
    before = change.fetch_for_change(access, "update", OneMemory(id=request.id))
    draft = Draft.after(before)
    change.decide_change(access, draft)
    if "_people" in draft.content:
        raise Invalid(
            "A generalisation takes no convergent edits, as a change sends it to review. Update it."
        )
    writer = access.caller.principal.name
    name = access.vault.fingerprint("edit", f"{writer}\0{request.edit_id}")[:16]
    changed = [
        _tag(access, draft, before, request, name),
        _count(access, draft, before, request, writer),
    ]
    if not (_set(access, draft, before, request, (request.at or 0, writer, name)) or any(changed)):
        return change.show_changed(access, View(access), before)
    check_fields(
        access,
        {name: draft.content.get(name) for name in ("tags", "metadata", "purpose")},
        draft.label,
    )
    check_place(access, draft, before)
    return change.show_changed(access, View(access), store(access, [draft])[0])


def _set(
    access: Access, draft: Draft, before: Opened, request: Edit, stamp: convergence.Stamp
) -> bool:
    check_past(access, "at", request.at)
    stamps = draft.content.get("_stamps", {})
    given = {name: value for name, value in request.set or () if value is not None}
    changes = {
        name: value
        for name, value in given.items()
        if convergence.is_later(stamp, stamps.get(name))
    }
    if changes:
        check_fields(access, changes, draft.label)
        change.apply_changes(
            access, draft, before, changes, change.resolver_for(access, draft, before, View(access))
        )
        draft.content["_stamps"] = stamps | dict.fromkeys(changes, stamp)
    return bool(changes)


def _tag(access: Access, draft: Draft, before: Opened, request: Edit, name: str) -> bool:
    if not (request.add_tags or request.remove_tags):
        return False
    marked = {before.spelled(tag): tag for tag in draft.content.get("tags", ())}
    check_fields(access, {"tags": request.add_tags}, draft.label)
    known = change.known_in(access, draft, before)
    new = mark(access, "update", {"tags": request.add_tags or []}, draft.values, known)["tags"]
    marked |= {spelled(tag, draft.values): tag for tag in new}
    added = [(spelled(tag, draft.values), f"{name}.{at}") for at, tag in enumerate(new)]
    seen = []
    if request.remove_tags:
        then = readable_version(access, request.id, request.seen_version or 0)
        shown = (
            View(access).show([then])[0].get("tags", ())
        )  # a tag is named by its value, or as a plain get shows it
        as_shown = dict(
            zip(shown, map(then.spelled, then.record.content.get("tags", ())), strict=True)
        )
        dots = _tags_of(then).dots
        seen = [
            (tag, dots[tag])
            for asked in request.remove_tags
            if (tag := as_shown.get(asked, asked)) in dots
        ]
    old = _tags_of(before)
    tags = old.edited(added, seen)
    if len(tags.dots) > MOST_TEXTS:
        raise TooLarge(f"A memory may have at most {MOST_TEXTS} tags. Remove some.")
    # Not in the order of their values, or added tags could spell out a value that the editor may not reveal.
    order = sorted(
        tags.dots, key=lambda tag: (tokens.bare(marked[tag]), access.vault.fingerprint("tag", tag))
    )
    draft.content |= {"tags": [marked[tag] for tag in order], "_removed": sorted(tags.removed)}
    draft.content["_dots"] = [sorted(tags.dots[tag]) for tag in order]
    return tags != old


def _tags_of(opened: Opened) -> TagSet:
    content = opened.record.content
    tags, dots = content.get("tags", []), content.get("_dots", [])
    found: dict[str, frozenset[str]] = {}
    for tag, its in zip(
        map(opened.spelled, tags),
        dots if len(dots) == len(tags) else [[_FIRST]] * len(tags),
        strict=True,
    ):
        found[tag] = found.get(tag, frozenset()).union(its)
    return TagSet(found, frozenset(content.get("_removed", ())))


def _count(access: Access, draft: Draft, before: Opened, request: Edit, writer: str) -> bool:
    if not request.counters:
        return False
    names = {"counters": dict.fromkeys(request.counters, 0)}
    if mark(access, "update", names, [], change.known_in(access, draft, before)) != names:
        raise Invalid("A counter's name may hold no personal data. Choose another.")
    old = dict(
        zip(draft.content.get("counters", ()), draft.content.get("_counts", ()), strict=True)
    )
    new = old | {
        name: convergence.counted(old.get(name, {}), writer, total)
        for name, total in request.counters.items()
    }
    if len(new) > MOST_TEXTS:
        raise TooLarge(f"A memory may have at most {MOST_TEXTS} counters.")
    draft.content["counters"] = {name: sum(new[name].values()) for name in sorted(new)}
    draft.content["_counts"] = [new[name] for name in sorted(new)]
    return new != old
