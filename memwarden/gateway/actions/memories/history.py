"""A memory's earlier versions: list them, or restore one. Both obey today's policy."""

from itertools import chain, islice
from typing import Annotated, Literal, get_args

from pydantic import Field, StringConstraints

from memwarden.errors import Conflict
from memwarden.gateway.actions.memories.change import (
    IF_MATCH,
    decide_change,
    fetch_for_change,
    show_changed,
)
from memwarden.gateway.actions.memories.drafts import Draft
from memwarden.gateway.actions.memories.inheritance import no_wider_than
from memwarden.gateway.actions.memories.marking import mark_for_new_subjects
from memwarden.gateway.actions.memories.placing import check_place
from memwarden.gateway.actions.memories.propagation import with_followers
from memwarden.gateway.actions.memories.read import view_of_versions
from memwarden.gateway.actions.memories.related import Relation, related_to
from memwarden.gateway.actions.memories.requests import Count, OneMemory, Shown
from memwarden.gateway.actions.memories.showing import View
from memwarden.gateway.actions.memories.storing import store
from memwarden.gateway.actions.memories.topics import label_and_decide
from memwarden.gateway.actions.memories.visibility import fetch, hide, readable_versions
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Id, Name, check_limit
from memwarden.gateway.core.registry import action
from memwarden.gateway.core.sealer import Opened
from memwarden.model import Json, rfc3339
from memwarden.stores import reading

_RELATIONS: dict[str | None, tuple[Relation, ...]] = {
    None: (),
    "conflict": ("conflict",),
    "all": get_args(Relation),
}


class Versions(Shown):
    """A page of one memory's versions."""

    id: Id
    subject: Name | None = None
    """Whose session it is. Default: the memory's first subject."""
    limit: int | None = Field(None, ge=1)
    cursor: Annotated[str, StringConstraints(pattern=r"^[0-9]{1,12}$")] | None = None
    related: Literal["conflict", "all"] | None = None
    """Also show, with the same tokens, the memory that it disagrees with. With `all`, its sources
    too, and what a delete would take with it."""


class Rollback(OneMemory):
    """A memory, and one of its versions."""

    version: Count
    """The version whose content is to hold again."""


@action("GET /v1/memories/{id}/versions")
def versions(access: Access, request: Versions) -> Json:
    """A memory's versions, newest first, each with the time from which it held."""
    limit = check_limit(request.limit, access.settings.max_results)
    newest = fetch(access, "read", request.id).record
    view = view_of_versions(access, request, request.subject, newest)
    first = newest.version
    if request.cursor is not None:
        first = min(int(request.cursor), first)
    next_page = max(first - limit, 0)

    rows = []
    for number in range(first, next_page, -1):
        rows.append(reading.version(access.database, newest.id, number))
    readable = readable_versions(access, "read", rows)
    related, deletion = related_to(access, newest, _RELATIONS[request.related])
    all_shown = iter(view.show([*readable, *chain.from_iterable(related.values())]))
    shown = list(islice(all_shown, len(readable)))
    for memory, opened in zip(shown, readable, strict=True):
        access.relies_on.add(opened.key_id)
        memory["valid_from"] = rfc3339(opened.record.valid_from)
    access.entry.touched([newest])
    page: Json = {"memories": shown, "next_cursor": str(next_page) if next_page else None}
    if related:
        page["related"] = {}
        for relation, memories in related.items():
            page["related"][relation] = list(islice(all_shown, len(memories)))
    if deletion is not None:
        page["deletion"] = deletion
    return page


@action("POST /v1/memories/{id}/rollback", headers=IF_MATCH)
def roll_back(access: Access, request: Rollback) -> Json:
    """Make an earlier version's content the newest version. It never widens who may read it."""
    before = fetch_for_change(access, "update", request)
    earlier = readable_version(access, request.id, request.version)
    today = before.record.content
    then = earlier.record.content
    if then.kind != today.kind or today.is_generalisation:
        raise Conflict(
            "A generalisation, or a turn that has become an episode, cannot be rolled back. "
            "Update it."
        )
    draft = Draft.after(before)
    draft.values = list(earlier.values)
    draft.basis = earlier.record.version
    label = no_wider_than(draft.label, earlier.record.label)
    draft.label = label._replace(source=earlier.record.label.source)
    draft.content = today.rolled_back_to(then)
    draft.changed_plainly(access, [*today.public_fields(), *then.public_fields()])
    label_and_decide(access, draft)
    decide_change(access, draft)

    draft.content = mark_for_new_subjects(access, draft.content, draft.values, then.subjects)
    check_place(access, draft, before)
    stored = store(access, with_followers(access, [draft]))
    return show_changed(access, View(access), stored[0])


def readable_version(access: Access, memory_id: str, number: int) -> Opened:
    """One version of a memory whose newest version the caller has fetched."""
    row = reading.version(access.database, memory_id, number)
    readable = readable_versions(access, "read", [row])
    if not readable:
        hide(access, "read", "The memory has no such readable version.")
    access.relies_on.add(readable[0].key_id)
    return readable[0]
