"""Settle a conflict between two semantic memories. A list with `state` conflict shows them."""

from typing import Literal

from memwarden.errors import Conflict
from memwarden.gateway.actions.memories.change import (
    IF_MATCH,
    decide_change,
    fetch_for_change,
    show_changed,
)
from memwarden.gateway.actions.memories.drafts import Draft
from memwarden.gateway.actions.memories.fact_merging import first_live, replace_value
from memwarden.gateway.actions.memories.requests import OneMemory
from memwarden.gateway.actions.memories.showing import View
from memwarden.gateway.actions.memories.slots import slot_of
from memwarden.gateway.actions.memories.visibility import fetch
from memwarden.gateway.actions.memories.workspace import Version, Workspace
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.registry import action
from memwarden.gateway.core.sealer import Opened
from memwarden.model import Json
from memwarden.stores import reading
from memwarden.stores.semantic import SemanticContent


class Resolution(OneMemory):
    keep: Literal["this", "both"]
    """`this` makes it the one that holds. `both` says that they do not conflict.
    To reject it, delete it."""


@action("POST /v1/memories/{id}/resolve", headers=IF_MATCH)
def resolve_conflict(access: Access, request: Resolution) -> Json:
    """Settle the conflict that a memory is in.

    Overruling another needs the right to claim that one's source.
    """
    before = fetch_for_change(access, "update", request)
    draft = Draft.after(before)
    content = draft.content
    if not isinstance(content, SemanticContent) or content.conflicts_with is None:
        raise Conflict("This memory is in no conflict. List those that are with `state` conflict.")
    other_id = content.conflicts_with
    decide_change(access, draft)
    content.conflicts_with = None
    content.state = "active"

    space = Workspace(access)
    if content.is_fact:
        answer = _make_live(space, draft, before, alongside=request.keep == "both")
    else:
        if request.keep == "this" and reading.heads(access.database, [other_id]):
            _archive(space, other_id)
        answer = space.add(draft)
    return show_changed(access, View(access), space.store()[answer])


def _make_live(space: Workspace, draft: Draft, before: Opened, *, alongside: bool) -> Version:
    access = space.access
    live = _live_rival(space, draft)
    if live is None:
        return space.add(draft)
    access.require_on("write", live.label, about=live.content.subjects)
    if alongside:
        draft.content.of_type(SemanticContent).many_valued = True
        return space.add(draft)

    # The value becomes the live fact's next version, and retention shreds this copy of it.
    settled = Draft.after(before)
    settled.expires_at = access.now
    space.add(settled)
    return replace_value(space, live, draft)


def _live_rival(space: Workspace, draft: Draft) -> Draft | None:
    slot = slot_of(draft.label, draft.content, draft.values)
    if slot is None:
        return None
    return first_live([other for other in space.find(slot, draft) if other.id != draft.id])


def _archive(space: Workspace, memory_id: str) -> None:
    other = Draft.after(fetch(space.access, "update", memory_id))
    decide_change(space.access, other)
    other.content.archive("request")
    space.add(other)
