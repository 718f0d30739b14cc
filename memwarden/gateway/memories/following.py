"""When a memory's restrictions tighten, so do those of what was derived from it."""

from memwarden.gateway.core.access import Access
from memwarden.gateway.core.library import Opened
from memwarden.gateway.memories.drafts import Draft
from memwarden.gateway.memories.inheritance import no_wider_than
from memwarden.gateway.memories.marking import mark_for_new_subjects
from memwarden.stores import reading


def followers(access: Access, before: Opened, source: Draft) -> list[Draft]:
    """The next version of each descendant that would otherwise be more open than its source, or outlast it.

    One that moves to another scope or subject also waits for review, as another memory may hold its place there.
    """
    was, about = before.record.content["subjects"], source.content["subjects"]
    if (source.label, about, source.expires_at) == (before.record.label, was, before.record.expires_at):
        return []
    drafts = []
    for one in access.parts.library.current(reading.descendants(access.parts.database, [source.id]), set()).values():
        record, draft = one.record, Draft.after(one)
        content = draft.content
        draft.label = no_wider_than(record.label, source.label)
        if "_people" not in content:
            kept = [subject for subject in content["subjects"] if subject in about or subject not in was]
            content["subjects"] = kept + [subject for subject in about if subject not in kept]
        moved = content["subjects"] != record.content["subjects"] or draft.label.scope != record.label.scope
        outlasts = source.expires_at is not None and (record.expires_at or 2**63) > source.expires_at
        if moved or outlasts or draft.label != record.label:
            draft.keep_at_most_until(source.expires_at)
            content["state"] = "review" if moved and content["state"] == "active" else content["state"]
            draft.content = mark_for_new_subjects(access, content, draft.values, record.content["subjects"])
            drafts.append(draft)
    return drafts
