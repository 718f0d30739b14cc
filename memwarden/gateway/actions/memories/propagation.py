"""When a memory's restrictions tighten, so do those of what was derived from it.

A derived memory never loses a subject this way: its own words may be about them, and must go with their erasure.
"""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from memwarden.gateway.actions.memories.drafts import Draft
from memwarden.gateway.actions.memories.inheritance import no_wider_than
from memwarden.gateway.actions.memories.marking import mark_for_new_subjects
from memwarden.gateway.core.access import Access
from memwarden.model import SOURCES
from memwarden.stores import reading
from memwarden.stores.record import Record


class _Tightened(NamedTuple):
    id: str
    new_subjects: Sequence[str]
    distrusted: bool


def with_followers(access: Access, drafts: Sequence[Draft]) -> list[Draft]:
    """The drafts, then the next version of each descendant that would be more open than its source, or outlast it."""
    together, newest = [*drafts], {draft.id: draft for draft in drafts}
    changes = (
        _tightened(newest[draft.id], draft.previous.record) for draft in drafts if draft.previous
    )
    waiting = deque(filter(None, changes))
    while waiting:
        change = waiting.popleft()
        children = reading.children(access.database, [change.id]) - {
            change.id
        }  # a key may be its own source
        for key, stored in access.records.current(children, set()).items():
            draft = newest[key].next() if key in newest else Draft.after(stored)
            if passed_on := _follow(access, draft, newest[change.id], change):
                together.append(draft)
                newest[key] = draft
                waiting.append(passed_on)
    return together


def _tightened(source: Draft, before: Record) -> _Tightened | None:
    """New words from a less trusted source leave the trust in the old ones as it was."""
    content = before.content
    new_subjects = [
        subject for subject in source.content["subjects"] if subject not in content["subjects"]
    ]
    lower = SOURCES.index(source.label.source) > SOURCES.index(before.label.source)
    distrusted = lower and source.content["text"] == content["text"]
    narrower = no_wider_than(before.label, source.label) != before.label
    tightens = new_subjects or distrusted or narrower or _outlasts(before.expires_at, source)
    return _Tightened(source.id, new_subjects, distrusted) if tightens else None


def _outlasts(ends_at: int | None, source: Draft) -> bool:
    return source.ends_at is not None and (ends_at is None or ends_at > source.ends_at)


def _follow(access: Access, draft: Draft, source: Draft, change: _Tightened) -> _Tightened | None:
    """Tighten a child, and say how if that changed it. A generalisation stays about nobody.

    One that moves to another scope or subject also waits for review, as another memory may hold its place there.
    """
    label, content, own = draft.label, draft.content, draft.content["subjects"]
    trust = (
        max(label.source, source.label.source, key=SOURCES.index)
        if change.distrusted
        else label.source
    )
    draft.label = no_wider_than(label, source.label)._replace(source=trust)
    new_subjects = (
        []
        if "_people" in content
        else [subject for subject in change.new_subjects if subject not in own]
    )
    if not (new_subjects or draft.label != label or _outlasts(draft.ends_at, source)):
        return None
    draft.keep_at_most_until(source.ends_at)
    content["subjects"] = [*own, *new_subjects]
    if trust != label.source:
        content.pop("authority", None)
    if (new_subjects or draft.label.scope != label.scope) and content["state"] == "active":
        content["state"] = "review"
    draft.content = mark_for_new_subjects(access, content, draft.values, own)
    return _Tightened(draft.id, new_subjects, trust != label.source)
