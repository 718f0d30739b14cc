"""When a memory's restrictions tighten, so do those of what was derived from it.

A derived memory never loses a subject this way: its own words may be about them, and must go with
their erasure.
"""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from memwarden.gateway.actions.memories.drafts import Draft
from memwarden.gateway.actions.memories.escalation import ends_sooner
from memwarden.gateway.actions.memories.inheritance import no_wider_than
from memwarden.gateway.actions.memories.marking import mark_for_new_subjects
from memwarden.gateway.core.access import Access
from memwarden.stores import reading
from memwarden.stores.record import Record
from memwarden.stores.semantic import less_trusted


class _Tightened(NamedTuple):
    """A memory whose restrictions have tightened."""

    id: str
    new_subjects: Sequence[str]
    lost_trust: bool


def with_followers(access: Access, drafts: Sequence[Draft]) -> list[Draft]:
    """The drafts, and one for each descendant that would be more open or last longer than they."""
    together = list(drafts)
    newest = {draft.id: draft for draft in drafts}
    waiting: deque[_Tightened] = deque()
    for draft in drafts:
        if draft.previous is not None:
            change = _tightened(newest[draft.id], draft.previous.record)
            if change is not None:
                waiting.append(change)

    while waiting:
        change = waiting.popleft()
        children = reading.children(access.database, [change.id])
        children.discard(change.id)  # a memory with a key may be its own source
        for child_id, stored in access.records.current(children, set()).items():
            child = newest[child_id].next() if child_id in newest else Draft.after(stored)
            passed_on = _follow(access, child, newest[change.id], change)
            if passed_on is not None:
                together.append(child)
                newest[child_id] = child
                waiting.append(passed_on)
    return together


def _tightened(source: Draft, before: Record) -> _Tightened | None:
    old = before.content
    new_subjects = [subject for subject in source.content.subjects if subject not in old.subjects]
    # New words from a less trusted source leave the trust in the old ones as it was.
    same_words = source.content.text == old.text
    lost_trust = same_words and less_trusted(source.label.source, before.label.source)
    narrower = no_wider_than(before.label, source.label) != before.label
    if new_subjects or lost_trust or narrower or ends_sooner(source.ends_at, before.expires_at):
        return _Tightened(source.id, new_subjects, lost_trust)
    return None


def _follow(access: Access, child: Draft, source: Draft, change: _Tightened) -> _Tightened | None:
    """Tighten a child, and say how if that changed it. A generalisation stays about nobody."""
    old_label = child.label
    content = child.content
    old_subjects = content.subjects
    child.label = no_wider_than(old_label, source.label)
    lost_trust = change.lost_trust and less_trusted(source.label.source, old_label.source)
    if lost_trust:
        child.label = child.label._replace(source=source.label.source)
    new_subjects = []
    if not content.is_generalisation:
        new_subjects = [subject for subject in change.new_subjects if subject not in old_subjects]
    if not (new_subjects or child.label != old_label or ends_sooner(source.ends_at, child.ends_at)):
        return None

    child.keep_at_most_until(source.ends_at)
    content.subjects = [*old_subjects, *new_subjects]
    if lost_trust:
        content.authority = None
    has_moved = new_subjects or child.label.scope != old_label.scope
    if has_moved and content.state == "active":
        content.state = "review"  # another memory may hold its slot there
    child.content = mark_for_new_subjects(access, content, child.values, old_subjects)
    return _Tightened(child.id, new_subjects, lost_trust)
