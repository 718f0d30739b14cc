"""When a memory's restrictions tighten, so do those of what was derived from it."""

from collections.abc import Sequence

from memwarden.gateway.core.access import Access
from memwarden.gateway.memories.drafts import Draft
from memwarden.gateway.memories.inheritance import no_wider_than
from memwarden.gateway.memories.marking import mark_for_new_subjects
from memwarden.stores import reading
from memwarden.stores.record import Record


def with_followers(access: Access, drafts: Sequence[Draft]) -> list[Draft]:
    """The drafts, then the next version of each descendant that would be more open than its source, or outlast it."""
    together, newest = [*drafts], {draft.id: draft for draft in drafts}
    for before in (draft.previous.record for draft in drafts if draft.previous):
        source, was = newest[before.id], before.content["subjects"]
        if not _tightens(source, before):
            continue
        ids = reading.descendants(access.parts.database, [source.id]) - {source.id}  # a key may be its own source
        for key, stored in access.parts.library.current(ids, set()).items():
            draft = newest[key].next() if key in newest else Draft.after(stored)
            if _follow(access, draft, source, was):
                together.append(draft)
                newest[key] = draft
    return together


def _tightens(source: Draft, before: Record) -> bool:
    moved = set(source.content["subjects"]) != set(before.content["subjects"])
    return moved or no_wider_than(before.label, source.label) != before.label or _outlasts(before.expires_at, source)


def _outlasts(ends_at: int | None, source: Draft) -> bool:
    return source.ends_at is not None and (ends_at is None or ends_at > source.ends_at)


def _follow(access: Access, draft: Draft, source: Draft, was: Sequence[str]) -> bool:
    """Tighten a descendant, and say whether that changed it. `was` are its source's former subjects.

    One that moves to another scope or subject also waits for review, as another memory may hold its place there.
    """
    label, content, own, about = draft.label, draft.content, draft.content["subjects"], source.content["subjects"]
    draft.label = no_wider_than(label, source.label)
    if "_people" not in content:
        kept = [subject for subject in own if subject in about or subject not in was]
        content["subjects"] = kept + [subject for subject in about if subject not in kept]
    moved = content["subjects"] != own or draft.label.scope != label.scope
    if not (moved or draft.label != label or _outlasts(draft.ends_at, source)):
        return False
    draft.keep_at_most_until(source.ends_at)
    if moved and content["state"] == "active":
        content["state"] = "review"
    draft.content = mark_for_new_subjects(access, content, draft.values, own)
    return True
