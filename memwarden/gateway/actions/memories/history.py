"""A memory's earlier versions: list them, or make one the newest again. Both obey today's policy."""

from typing import Annotated

from pydantic import Field, StringConstraints

from memwarden.errors import Conflict
from memwarden.gateway.actions.memories.change import (
    IF_MATCH,
    decide_change,
    fetch_for_change,
    show_changed,
)
from memwarden.gateway.actions.memories.drafts import Draft, store
from memwarden.gateway.actions.memories.inheritance import no_wider_than
from memwarden.gateway.actions.memories.kinds.placing import check_place
from memwarden.gateway.actions.memories.marking import mark_for_new_subjects
from memwarden.gateway.actions.memories.propagation import with_followers
from memwarden.gateway.actions.memories.read import readable_versions
from memwarden.gateway.actions.memories.requests import Count, OneMemory, Shown
from memwarden.gateway.actions.memories.showing import View, view_for
from memwarden.gateway.actions.memories.visibility import fetch, hide
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Id, Name, check_limit
from memwarden.gateway.core.registry import action
from memwarden.gateway.core.sealer import Opened
from memwarden.model import Json, rfc3339
from memwarden.stores import reading

# What a rollback leaves as it is today: where the memory stands, and what has been counted.
_TODAYS = (
    *(
        "state",
        "conflicts_with",
        "pinned",
        "position",
        "_lapses",
        "counters",
        "_counts",
        "_removed",
        "_counted",
    ),
    *("_archived", "_fresh_at", "_restored", "_merged_uses", "feedback", "_tally"),
)


class Versions(Shown):
    id: Id
    subject: Name | None = None
    """Whose session it is. Default: the memory's first subject."""
    limit: int | None = Field(None, ge=1)
    cursor: Annotated[str, StringConstraints(pattern=r"^[0-9]{1,12}$")] | None = None


class Rollback(OneMemory):
    version: Count
    """The version whose content is to hold again."""


@action("GET /v1/memories/{id}/versions")
def versions(access: Access, request: Versions) -> Json:
    """A memory's versions, newest first, each with the time from which it held."""
    limit = check_limit(request.limit, access.settings.max_results)
    newest = fetch(access, "read", request.id).record
    if request.subject is not None:
        access.require("read", about=request.subject)
    subject = (
        request.subject or access.caller.subject or next(iter(newest.content["subjects"]), None)
    )
    view = view_for(access, request.session, subject, reveal=request.reveal)
    view.newest[newest.id] = newest.label
    first = newest.version if request.cursor is None else min(int(request.cursor), newest.version)
    numbers = range(first, max(first - limit, 0), -1)
    rows = (reading.version(access.database, newest.id, number) for number in numbers)
    opened = readable_versions(access, "read", list(filter(None, rows)))
    access.relies_on |= {one.key_id for one in opened}
    shown = view.show(opened)
    for memory, one in zip(shown, opened, strict=True):
        memory["valid_from"] = rfc3339(one.record.valid_from)
    access.entry.touched([newest])
    return {"memories": shown, "next_cursor": str(numbers.stop) if numbers.stop else None}


@action("POST /v1/memories/{id}/rollback", headers=IF_MATCH)
def roll_back(access: Access, request: Rollback) -> Json:
    """Make an earlier version's content the newest version. It never widens who may read it."""
    before = fetch_for_change(access, "update", request)
    earlier = readable_version(access, request.id, request.version)
    today, then = before.record.content, earlier.record.content
    if earlier.record.label.kind != before.record.label.kind or "_people" in today:
        raise Conflict(
            "A generalisation, or a turn that has become an episode, cannot be rolled back. Update it."
        )
    draft = Draft.after(before)
    draft.values = [*earlier.values]
    draft.label = no_wider_than(draft.label, earlier.record.label)._replace(
        source=earlier.record.label.source
    )
    draft.content = {name: value for name, value in then.items() if name not in _TODAYS}
    draft.content |= {name: today[name] for name in _TODAYS if name in today}
    draft.content["subjects"] = list(dict.fromkeys([*today["subjects"], *then["subjects"]]))
    draft.keep_at_most_until(today.get("_retain_until"))
    draft.changed_plainly(access, [*today, *then])
    decide_change(access, draft)
    draft.content = mark_for_new_subjects(access, draft.content, draft.values, then["subjects"])
    check_place(access, draft, before)
    return show_changed(access, View(access), store(access, with_followers(access, [draft]))[0])


def readable_version(access: Access, memory_id: str, number: int) -> Opened:
    """One version of a memory whose newest version the caller has fetched."""
    row = reading.version(access.database, memory_id, number)
    if not (opened := readable_versions(access, "read", [row] if row else [])):
        hide(access, "read", "The memory has no such readable version.")
    access.relies_on.add(opened[0].key_id)
    return opened[0]
