"""The review queue: generalisations, and what was derived from a memory that has been rectified.

A reviewer sees each one with tokens, and never its sources.
"""

from pydantic import Field

from memwarden.errors import Conflict, NotFound, VersionMismatch
from memwarden.gateway.actions.memories import slots
from memwarden.gateway.actions.memories.drafts import Draft
from memwarden.gateway.actions.memories.guards import Guards
from memwarden.gateway.actions.memories.showing import View
from memwarden.gateway.actions.memories.shredding import shred_and_commit
from memwarden.gateway.actions.memories.storing import store
from memwarden.gateway.actions.memories.visibility import why_hidden, why_unavailable
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Id, Request, check_limit
from memwarden.gateway.core.registry import action
from memwarden.gateway.core.sealer import Opened
from memwarden.model import Json
from memwarden.stores import reading


class Queue(Request):
    """A page of the review queue."""

    limit: int | None = Field(None, ge=1)
    cursor: Id | None = None


class Verdict(Request):
    """One memory in the review queue."""

    id: Id
    seen: Id | None = None
    """The queue's `seen` for it. Refuse if it has changed since."""


@action("GET /v1/reviews")
def list_reviews(access: Access, request: Queue) -> Json:
    """The memories that wait for review, oldest first.

    `next_cursor` is null only on the last page.
    """
    access.require("review")
    limit = check_limit(request.limit, access.settings.max_results)
    ids = reading.in_review(access.database, request.cursor or "", limit + 1)
    found = access.records.current(ids[:limit], set())
    waiting = []
    for memory_id in ids[:limit]:
        opened = found.get(memory_id)
        if opened is not None and _waits(access, opened):
            waiting.append(opened)
            access.relies_on.add(opened.key_id)
    reviews = list(map(_queue_entry, waiting, View(access).show(waiting)))
    return {"reviews": reviews, "next_cursor": ids[limit - 1] if len(ids) > limit else None}


@action("POST /v1/reviews/{id}/approve")
def approve(access: Access, request: Verdict) -> Json:
    """Make a memory readable in its own scope. A generalisation is about nobody."""
    opened = _fetch(access, request)
    if _is_replaced(access, opened):
        raise Conflict(
            "Another memory has taken its key, skill name, or entity and relation. Reject this one."
        )
    draft = Draft.after(opened)
    draft.content.state = "active"
    if draft.content.archival is not None:
        draft.content.state = "archived"
    (stored,) = store(access, [draft])
    return {"id": draft.id, "version": stored.record.version, "state": draft.content.state}


@action("POST /v1/reviews/{id}/reject")
def reject(access: Access, request: Verdict) -> Json:
    """Shred a memory that waits for review.

    Its sources stay, and upkeep does not propose it again from them.
    """
    record = _fetch(access, request).record
    shred_and_commit(access, record)
    return {"id": record.id, "state": "shredded"}


def _fetch(access: Access, request: Verdict) -> Opened:
    access.require("review")
    opened = access.records.current([request.id]).get(request.id)
    if opened is None or not _waits(access, opened):
        raise NotFound("Nothing with that id waits for review.")
    access.entry.touched([opened.record])
    if request.seen not in (None, _seen(opened)):
        raise VersionMismatch(
            "It has changed since you saw it. Read it again in the queue, then decide."
        )
    return opened


def _waits(access: Access, opened: Opened) -> bool:
    return opened.record.content.state == "review" and why_unavailable(access, opened) is None


def _is_replaced(access: Access, opened: Opened) -> bool:
    """A slot holds one live memory, and agents could not see this one while it waited."""
    record = opened.record
    slot = slots.slot_of(record.label, record.content, opened.values)
    if slot is None:
        return False
    Guards(access).watch(slot)
    partition_id = record.partitions[0]
    for other in slots.occupants(access, access.people.opened(partition_id), partition_id, slot):
        if other.record.content.state == "active" and not why_hidden(access, other):
            return True
    return False


def _seen(opened: Opened) -> str:
    return f"{opened.record.version}.{opened.record.revision}"


def _queue_entry(opened: Opened, shown: Json) -> Json:
    content = opened.record.content
    people = set(opened.record.subjects)
    for handles in (content.source_subjects or {}).values():
        people.update(handles)
    return {
        "id": opened.record.id,
        "seen": _seen(opened),
        "people": len(people),
        "sources": len(content.derived_from),
        "reason": "generalisation" if content.is_generalisation else "a source was changed",
        "made_by_gateway": content.made_by_upkeep,
        "memory": shown,
    }
