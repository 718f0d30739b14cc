"""Archive, restore and feedback. An archived memory is out of searches and lists, but not lost."""

from memwarden.errors import Conflict, NotFound
from memwarden.gateway.actions.memories.change import (
    IF_MATCH,
    check_version,
    decide_change,
    fetch_for_change,
)
from memwarden.gateway.actions.memories.drafts import Draft
from memwarden.gateway.actions.memories.requests import OneMemory
from memwarden.gateway.actions.memories.storing import store
from memwarden.gateway.actions.memories.visibility import NOT_FOUND, why_hidden
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Share
from memwarden.gateway.core.registry import action
from memwarden.gateway.core.sealer import Opened
from memwarden.model import Json
from memwarden.stores import writing


class Feedback(OneMemory):
    """How useful a memory was."""

    score: Share
    """From 0, useless, to 1, a star. It replaces the score before."""


@action("POST /v1/memories/{id}/archive", headers=IF_MATCH)
def archive(access: Access, request: OneMemory) -> Json:
    """Take a memory out of searches and lists.

    A list with `state: archived` and a get by id still show it.
    """
    opened = fetch_for_change(access, "update", request)
    content = opened.record.content
    if content.state == "archived":
        return _brief(opened)
    if content.pinned:
        raise Conflict("This memory is pinned. Unpin it first.")
    if content.state != "active" or not content.can_be_archived:
        raise Conflict(
            "Facts, skills, working memory and memories with a `key` are not archived. "
            "Update or delete it."
        )
    (stored,) = store(access, [archived(access, opened, "request")])
    return _brief(stored)


@action("POST /v1/memories/{id}/restore", headers=IF_MATCH)
def restore(access: Access, request: OneMemory) -> Json:
    """Bring a memory back from the archive. It decays from now on.

    With `manage`, it can be any that upkeep archived.
    """
    as_manager = _archived_by_upkeep(access, request)
    opened = as_manager or fetch_for_change(access, "update", request)
    draft = Draft.after(opened)
    content = draft.content
    if content.state != "archived":
        return _brief(opened)
    if as_manager is None:
        decide_change(access, draft)

    archival = content.archival
    content.archival = None
    content.state = "active"
    content.fresh_at = access.now
    content.was_restored = True
    (stored,) = store(access, [draft])
    if archival and archival["by"] == "duplicates" and archival["into"] is not None:
        merged_into = archival["into"]  # it is no longer shredded with that memory
        access.stage(lambda tx: writing.unlink(tx, draft.id, [merged_into]))
    return _brief(stored)


@action("POST /v1/memories/{id}/feedback", headers=IF_MATCH)
def give_feedback(access: Access, request: Feedback) -> Json:
    """Say how useful a memory was. Decay spares memories that are used and liked."""
    opened = fetch_for_change(access, "update", request)
    draft = Draft.after(opened)
    if draft.content.feedback == request.score:
        return _brief(opened)
    draft.content.feedback = request.score
    (stored,) = store(access, [draft])
    return _brief(stored)


def archived(access: Access, opened: Opened, by: str, into: str | None = None) -> Draft:
    """The decided next version of a memory, in the archive. `into` is what stands for it."""
    draft = Draft.after(opened)
    decide_change(access, draft)
    draft.content.archive(by, into)
    return draft


def manages(access: Access) -> bool:
    """Whether the caller may run upkeep on all memories."""
    return access.caller.subject is None and access.has("manage")


def _archived_by_upkeep(access: Access, request: OneMemory) -> Opened | None:
    """Whoever can have upkeep archive a memory can also undo that, without seeing it."""
    if not manages(access):
        return None
    opened = access.records.current([request.id]).get(request.id)
    if opened is None:
        return None
    archival = opened.record.content.archival
    if archival is None or archival["by"] == "request":
        return None
    access.require("manage")
    if why_hidden(access, opened):
        raise NotFound(NOT_FOUND)
    check_version(opened, request)
    return opened


def _brief(opened: Opened) -> Json:
    record = opened.record
    return {"id": record.id, "version": record.version, "state": record.content.state}
