"""The queue of generalisations that wait for a reviewer. A reviewer sees each one's text, and never its sources."""

from pydantic import Field

from memwarden.database import Stale
from memwarden.errors import NotFound, VersionMismatch
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Id, Request, check_limit
from memwarden.gateway.core.library import Opened
from memwarden.gateway.core.registry import action
from memwarden.gateway.memories.drafts import Draft, store
from memwarden.gateway.memories.showing import View
from memwarden.gateway.memories.shredding import shred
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
    """The generalisations that wait for review, oldest first. `next_cursor` is null only on the last page."""
    access.require("review")
    limit = request.limit or min(100, access.parts.settings.max_results)
    check_limit(limit, access.parts.settings.max_results)
    ids = reading.in_review(access.parts.database, request.cursor or "", limit + 1)
    found = access.parts.library.current(ids[:limit], set())
    waiting = [found[key] for key in ids[:limit] if key in found and _waits(access, found[key])]
    access.relies_on |= {one.key_id for one in waiting}
    reviews = [_entry(one, shown) for one, shown in zip(waiting, View(access).show(waiting), strict=True)]
    return {"reviews": reviews, "next_cursor": ids[limit - 1] if len(ids) > limit else None}


@action("POST /v1/reviews/{id}/approve")
def approve(access: Access, request: Verdict) -> Json:
    """Make a generalisation readable, as a memory about nobody, in its own scope."""
    draft = Draft.after(_fetch(access, request))
    draft.content["state"] = "active"
    return {"id": draft.id, "version": store(access, [draft])[0].record.version, "state": "active"}


@action("POST /v1/reviews/{id}/reject")
def reject(access: Access, request: Verdict) -> Json:
    """Shred a generalisation. Its sources stay, and upkeep does not propose it again from them."""
    record = _fetch(access, request).record
    if shred(access, [record.id]).versions.get(record.id) != record.version:
        raise Stale
    access.commit()
    access.parts.outbox.clear_files()
    return {"id": record.id, "state": "shredded"}


def _fetch(access: Access, request: Verdict) -> Opened:
    access.require("review")
    opened = access.parts.library.current([request.id]).get(request.id)
    if opened is None or not _waits(access, opened):
        raise NotFound("Nothing with that id waits for review.")
    access.trail.touched([opened.record])
    if request.seen not in (None, _seen(opened)):
        raise VersionMismatch("It has changed since you saw it. Read it again in the queue, then decide.")
    return opened


def _waits(access: Access, opened: Opened) -> bool:
    record = opened.record
    expired = record.expires_at is not None and record.expires_at <= access.now
    return record.content["state"] == "review" and not expired and not opened.withheld


def _seen(opened: Opened) -> str:
    return f"{opened.record.version}.{opened.record.revision}"


def _entry(opened: Opened, shown: Json) -> Json:
    content = opened.record.content
    return {
        "id": opened.record.id,
        "seen": _seen(opened),
        "people": len({handle for handles in content["_people"].values() for handle in handles}),
        "sources": len(content["_people"]),
        "made_by_gateway": "_tally" in content,
        "memory": shown,
    }
