"""Settle a conflict between two semantic memories. A list with `state` conflict shows those that wait."""

from typing import Literal

from memwarden.errors import Conflict
from memwarden.gateway.actions.memories.change import (
    IF_MATCH,
    decide_change,
    fetch_for_change,
    show_changed,
)
from memwarden.gateway.actions.memories.drafts import Draft
from memwarden.gateway.actions.memories.kinds.facts import replace_value
from memwarden.gateway.actions.memories.kinds.slots import slot_of
from memwarden.gateway.actions.memories.kinds.workspace import Version, Workspace
from memwarden.gateway.actions.memories.requests import OneMemory
from memwarden.gateway.actions.memories.showing import View
from memwarden.gateway.actions.memories.visibility import fetch
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.registry import action
from memwarden.gateway.core.sealer import Opened
from memwarden.model import Json
from memwarden.stores import reading


class Resolution(OneMemory):
    keep: Literal["this", "both"]
    """`this` makes it the one that holds. `both` says that they do not conflict. To reject it, delete it."""


@action("POST /v1/memories/{id}/resolve", headers=IF_MATCH)
def resolve_conflict(access: Access, request: Resolution) -> Json:
    """Settle the conflict that a memory is in. Overruling another needs the right to claim that one's source."""
    before = fetch_for_change(access, "update", request)
    space, draft = Workspace(access), Draft.after(before)
    other_id = draft.content.pop("conflicts_with", None)
    if other_id is None:
        raise Conflict("This memory is in no conflict. List those that are with `state` conflict.")
    decide_change(access, draft)
    draft.content["state"] = "active"
    if "entity" in draft.content:
        answer = _make_live(space, draft, before, alongside=request.keep == "both")
    else:
        if request.keep == "this" and reading.heads(access.database, [other_id]):
            _archive(space, other_id)
        answer = space.add(draft)
    return show_changed(access, View(access), space.store()[answer])


def _make_live(space: Workspace, draft: Draft, before: Opened, *, alongside: bool) -> Version:
    access, slot = space.access, slot_of(draft.label, draft.content, draft.values)
    rivals = space.find(slot, draft) if slot else []
    live = next(
        (one for one in rivals if one.id != draft.id and one.content["state"] != "conflict"), None
    )
    if live is None:
        return space.add(draft)
    access.require_on("write", live.label)
    if alongside:
        draft.content["many_valued"] = True
        return space.add(draft)
    settled = Draft.after(before)
    settled.expires_at = (
        access.now
    )  # it lives on as the live fact's next version, and retention shreds this copy
    space.add(settled)
    return replace_value(space, live, draft)


def _archive(space: Workspace, memory_id: str) -> None:
    other = Draft.after(fetch(space.access, "update", memory_id))
    decide_change(space.access, other)
    other.content |= {"state": "archived", "_archived": {"by": "request", "into": None}}
    space.add(other)
