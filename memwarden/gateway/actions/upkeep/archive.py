"""Archive, restore and feedback. An archived memory is out of every search and list, and nothing of it is lost."""

from sqlalchemy import delete

from memwarden.errors import Conflict, NotFound
from memwarden.gateway.actions.memories.change import (
    IF_MATCH,
    check_version,
    decide_change,
    fetch_for_change,
)
from memwarden.gateway.actions.memories.drafts import Draft, store
from memwarden.gateway.actions.memories.requests import OneMemory
from memwarden.gateway.actions.memories.visibility import NOT_FOUND, why_hidden
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Share
from memwarden.gateway.core.registry import action
from memwarden.gateway.core.sealer import Opened
from memwarden.model import Json
from memwarden.stores.tables import LINEAGE


class Feedback(OneMemory):
    score: Share
    """From 0, useless, to 1, a star. It replaces the score before."""


@action("POST /v1/memories/{id}/archive", headers=IF_MATCH)
def archive(access: Access, request: OneMemory) -> Json:
    """Take a memory out of searches and lists. A list with `state: archived` and a get by id still show it."""
    opened = fetch_for_change(access, "update", request)
    content = opened.record.content
    if content["state"] == "archived":
        return _brief(opened)
    if content.get("pinned"):
        raise Conflict("This memory is pinned. Unpin it first.")
    if (
        content["state"] != "active"
        or opened.record.label.kind == "working"
        or content.keys() & {"key", "entity", "name"}
    ):
        raise Conflict(
            "Facts, skills, working memory and memories with a `key` are not archived. Update or delete it."
        )
    return _brief(store(access, [archived(access, opened, "request")])[0])


@action("POST /v1/memories/{id}/restore", headers=IF_MATCH)
def restore(access: Access, request: OneMemory) -> Json:
    """Bring a memory back from the archive. With `manage`, any that upkeep archived. It decays from now on."""
    opened = _archived_by_upkeep(access, request)
    draft = Draft.after(opened or fetch_for_change(access, "update", request))
    if draft.previous is not None and draft.content["state"] != "archived":
        return _brief(draft.previous)
    if opened is None:
        decide_change(access, draft)
    why = draft.content.pop("_archived", {})
    draft.content |= {"state": "active", "_fresh_at": access.now, "_restored": True}
    stored = store(access, [draft])[0]
    if why.get("by") == "duplicates":  # it no longer goes with the memory that it was merged into
        link = delete(LINEAGE).where(LINEAGE.c.parent == why["into"], LINEAGE.c.child == draft.id)
        access.stage(lambda tx: tx.run(link))
    return _brief(stored)


@action("POST /v1/memories/{id}/feedback", headers=IF_MATCH)
def give_feedback(access: Access, request: Feedback) -> Json:
    """Say how useful a memory was. Decay spares memories that are used and liked."""
    opened = fetch_for_change(access, "update", request)
    draft = Draft.after(opened)
    if draft.content.get("feedback") == request.score:
        return _brief(opened)
    draft.content["feedback"] = request.score
    return _brief(store(access, [draft])[0])


def archived(access: Access, opened: Opened, by: str, into: str | None = None) -> Draft:
    """The decided next version of a memory, in the archive. `into` is the memory that stands for it."""
    draft = Draft.after(opened)
    decide_change(access, draft)
    draft.content |= {"state": "archived", "_archived": {"by": by, "into": into}}
    return draft


def manages(access: Access) -> bool:
    return access.caller.subject is None and access.has("manage")


def _archived_by_upkeep(access: Access, request: OneMemory) -> Opened | None:
    """Whoever can have upkeep archive a memory can also undo that, without seeing it."""
    opened = access.records.current([request.id]).get(request.id) if manages(access) else None
    if opened is None or opened.record.content.get("_archived", {}).get("by") in (None, "request"):
        return None
    access.require("manage")
    if why_hidden(access, opened):
        raise NotFound(NOT_FOUND)
    check_version(opened, request)
    return opened


def _brief(opened: Opened) -> Json:
    return {
        "id": opened.record.id,
        "version": opened.record.version,
        "state": opened.record.content["state"],
    }
