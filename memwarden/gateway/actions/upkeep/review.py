"""What waits for a reviewer: generalisations, and what was derived from a memory that has been rectified.

A reviewer sees each one with tokens, and never its sources.
"""

from pydantic import Field

from memwarden.database import Stale
from memwarden.errors import Conflict, NotFound, VersionMismatch
from memwarden.gateway.actions.memories.drafts import Draft, store
from memwarden.gateway.actions.memories.kinds import slots
from memwarden.gateway.actions.memories.kinds.guards import Guards
from memwarden.gateway.actions.memories.showing import View
from memwarden.gateway.actions.memories.shredding import shred
from memwarden.gateway.actions.memories.visibility import why_hidden
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Id, Request, check_limit
from memwarden.gateway.core.registry import action
from memwarden.gateway.core.sealer import Opened
from memwarden.model import Json
from memwarden.stores import reading


class Queue(Request):
    limit: int | None = Field(None, ge=1)
    cursor: Id | None = None


class Verdict(Request):
    id: Id
    seen: Id | None = None
    """The queue's `seen` for it. Refuse if it has changed since."""


@action("GET /v1/reviews")
def list_reviews(access: Access, request: Queue) -> Json:
    """The memories that wait for review, oldest first. `next_cursor` is null only on the last page."""
    access.require("review")
    limit = check_limit(request.limit, access.settings.max_results)
    ids = reading.in_review(access.database, request.cursor or "", limit + 1)
    found = access.records.current(ids[:limit], set())
    waiting = [found[key] for key in ids[:limit] if key in found and _waits(access, found[key])]
    access.relies_on |= {one.key_id for one in waiting}
    reviews = [
        _entry(one, shown) for one, shown in zip(waiting, View(access).show(waiting), strict=True)
    ]
    return {"reviews": reviews, "next_cursor": ids[limit - 1] if len(ids) > limit else None}


@action("POST /v1/reviews/{id}/approve")
def approve(access: Access, request: Verdict) -> Json:
    """Make a memory readable in its own scope. A generalisation is about nobody."""
    draft = Draft.after(opened := _fetch(access, request))
    if _is_replaced(access, opened):
        raise Conflict(
            "Another memory has taken its key, skill name, or entity and relation. Reject this one."
        )
    draft.content["state"] = state = "archived" if "_archived" in draft.content else "active"
    return {"id": draft.id, "version": store(access, [draft])[0].record.version, "state": state}


@action("POST /v1/reviews/{id}/reject")
def reject(access: Access, request: Verdict) -> Json:
    """Shred a memory that waits for review. Its sources stay, and upkeep does not propose it again from them."""
    record = _fetch(access, request).record
    if shred(access, [record.id]).versions.get(record.id) != record.version:
        raise Stale
    access.commit()
    access.services.outbox.clear_files()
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
    record = opened.record
    expired = record.expires_at is not None and record.expires_at <= access.now
    closed = opened.withheld or access.people.closed(record.subjects)
    return record.content["state"] == "review" and not (expired or closed)


def _is_replaced(access: Access, opened: Opened) -> bool:
    """A slot holds one live memory, and agents could not see this one while it waited."""
    record = opened.record
    if (slot := slots.slot_of(record.label, record.content, opened.values)) is None:
        return False
    Guards(access).watch(slot)
    others = slots.occupants(
        access, access.people.opened(record.partitions[0]), record.partitions[0], slot
    )
    return any(
        one.record.content["state"] == "active" and not why_hidden(access, one) for one in others
    )


def _seen(opened: Opened) -> str:
    return f"{opened.record.version}.{opened.record.revision}"


def _entry(opened: Opened, shown: Json) -> Json:
    content = opened.record.content
    return {
        "id": opened.record.id,
        "seen": _seen(opened),
        "people": len(
            {handle for handles in content.get("_people", {}).values() for handle in handles}.union(
                opened.record.subjects
            )
        ),
        "sources": len(content.get("derived_from", ())),
        "reason": "generalisation" if "_people" in content else "a source was changed",
        "made_by_gateway": "_by_upkeep" in content,
        "memory": shown,
    }
