"""The end of a task or a conversation: its working memory is shredded, or kept as episodes."""

from typing import Self

from pydantic import model_validator

from memwarden.database import Stale
from memwarden.gateway.actions.memories import shredding
from memwarden.gateway.actions.memories.drafts import Draft
from memwarden.gateway.actions.memories.eviction import as_episode
from memwarden.gateway.actions.memories.gathering import everything, select
from memwarden.gateway.actions.memories.requests import LongName, Shown
from memwarden.gateway.actions.memories.storing import store
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Name, Request
from memwarden.gateway.core.registry import action
from memwarden.gateway.core.sealer import Opened
from memwarden.model import Json
from memwarden.policies import MEMORY
from memwarden.stores.working import WorkingContent


class End(Request):
    subject: Name | None
    """Ends the working memory about this person, and that about nobody.
    Null ends only the latter."""
    task: LongName | None = None
    """Ends what the caller may delete of this task, its team's blackboard included."""
    session: Name | None = None
    """Ends the caller's own conversation. With `task`, only what belongs to both."""
    keep_as_episodes: bool = False
    """Keep every turn, and not only those written with `keep_as_episode`.
    Scratch values always go."""

    @model_validator(mode="after")
    def _names_what_ends(self) -> Self:
        if self.task is None and self.session is None:
            raise ValueError("Give the `task` or the `session` that has ended")
        return self


@action("POST /v1/tasks/end", slow=True)
def end_task(access: Access, request: End) -> Json:
    """Shred a task's or a session's working memory.

    What a legal hold keeps becomes unreadable, and goes later.
    """
    access.require("delete", about=request.subject)
    visible = _working_memory(access, request)
    ending = [opened for opened in visible if _may_end(access, opened)]

    to_keep = []
    to_delete = {}
    for opened in ending:
        access.require_on("delete", opened.record.label, opened.record.subjects)
        remembered = MEMORY not in access.closed_purposes(opened.record.subjects)
        if remembered and _becomes_episode(opened, request):
            to_keep.append(opened)
        else:
            to_delete[opened.record.id] = opened

    held = _held(access, set(to_delete))
    free = to_delete.keys() - held
    shredded = shredding.shred(access, free)
    for memory_id in free:
        if shredded.versions.get(memory_id) != to_delete[memory_id].record.version:
            raise Stale  # it changed after the decision

    episodes = []
    for opened in to_keep:
        if opened.record.id not in shredded.to_delete:
            episodes.append(as_episode(access, Draft.after(opened)))
    expired = [Draft.after(to_delete[memory_id]) for memory_id in sorted(held)]
    for draft in expired:
        draft.content.keep_at_most_until(access.now)
    if episodes or expired:
        store(access, [*episodes, *expired])

    access.commit()
    if shredded.to_delete:
        access.clear_destroyed_keys()
    return {
        "ended": len(to_delete),
        "episodes": [draft.id for draft in episodes],
        "left": len(visible) - len(ending),
    }


def _working_memory(access: Access, request: End) -> list[Opened]:
    """All of the task or session that the caller can see, evicted turns too, oldest first."""
    owner = None
    if request.task is None:
        owner = access.caller.principal.name
    memories = []
    for state in ("active", "archived", "evicted", "conversation"):
        selected = select(
            access,
            Shown(),
            kinds=["working"],
            state=state,
            subject=request.subject,
            task=request.task,
            session=request.session,
            owner=owner,
        )
        memories += everything(selected)
    return sorted(memories, key=lambda opened: opened.record.id)


def _may_end(access: Access, opened: Opened) -> bool:
    record = opened.record
    if not access.may("delete", record.label, record.subjects):
        return False
    return access.caller.subject is None or len(record.subjects) == 1


def _becomes_episode(opened: Opened, request: End) -> bool:
    content = opened.record.content.of_type(WorkingContent)
    if content.state == "conversation":
        return False
    if content.keep_as_episode:
        return True
    return request.keep_as_episodes and content.key is None


def _held(access: Access, ids: set[str]) -> set[str]:
    """Those that a legal hold keeps, or from which something that it keeps was derived."""
    held = shredding.held_in(access.database, ids)
    others = ids - held
    if shredding.plan(access, others, spare_held=True).held:
        for memory_id in others:
            if shredding.plan(access, [memory_id], spare_held=True).held:
                held.add(memory_id)
    return held
