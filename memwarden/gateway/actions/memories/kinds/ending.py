"""The end of a task or a conversation: its working memory is shredded, or kept as episodes."""

from typing import Self

from pydantic import model_validator

from memwarden.database import Stale
from memwarden.gateway.actions.memories import shredding
from memwarden.gateway.actions.memories.drafts import Draft, store
from memwarden.gateway.actions.memories.kinds.gathering import everything, select
from memwarden.gateway.actions.memories.kinds.working import as_episode
from memwarden.gateway.actions.memories.requests import LongName, Shown
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Name, Request
from memwarden.gateway.core.registry import action
from memwarden.gateway.core.sealer import Opened
from memwarden.model import Json


class End(Request):
    subject: Name | None
    """Ends the working memory about this person, and that about nobody. Null ends only the latter."""
    task: LongName | None = None
    """Ends what the caller may delete of this task, its team's blackboard included."""
    session: Name | None = None
    """Ends the caller's own conversation. With `task`, only what belongs to both."""
    keep_as_episodes: bool = False
    """Keep every turn, and not only those written with `keep_as_episode`. Scratch values always go."""

    @model_validator(mode="after")
    def _names_what_ends(self) -> Self:
        if self.task is None and self.session is None:
            raise ValueError("Give the `task` or the `session` that has ended")
        return self


@action("POST /v1/tasks/end", slow=True)
def end_task(access: Access, request: End) -> Json:
    """Shred a task's or a session's working memory. What a legal hold keeps becomes unreadable, and goes later."""
    access.require("delete", about=request.subject)
    mine, left = _working_memory(access, request)
    kept, doomed = [], {}
    for opened in mine:
        access.require_on("delete", opened.record.label, opened.record.subjects)
        content = opened.record.content
        if content.get("keep_as_episode") or (request.keep_as_episodes and "key" not in content):
            kept.append(opened)
        else:
            doomed[opened.record.id] = opened
    held = _held(access, set(doomed))
    found = shredding.shred(access, doomed.keys() - held)
    if any(found.versions.get(key) != doomed[key].record.version for key in doomed.keys() - held):
        raise Stale  # it changed after the decision
    episodes = [
        as_episode(access, Draft.after(one)) for one in kept if one.record.id not in found.doomed
    ]
    lapsed = [Draft.after(doomed[key]) for key in sorted(held)]
    for draft in lapsed:
        draft.keep_at_most_until(access.now)
    if episodes or lapsed:
        store(access, [*episodes, *lapsed])
    access.commit()
    if found.doomed:
        access.services.outbox.clear_files()
    return {"ended": len(doomed), "episodes": [draft.id for draft in episodes], "left": left}


def _working_memory(access: Access, request: End) -> tuple[list[Opened], int]:
    """What ends, evicted turns too, and how many more the caller can see but may not delete."""
    owner = access.caller.principal.name if request.task is None else None
    where = {
        "subject": request.subject,
        "task": request.task,
        "session": request.session,
        "owner": owner,
    }
    seen = [
        opened
        for state in ("active", "archived", "evicted")
        for opened in everything(select(access, Shown(), kinds=["working"], state=state, **where))
    ]
    mine = [
        opened
        for opened in seen
        if access.may("delete", opened.record.label, opened.record.subjects)
        and (access.caller.subject is None or len(opened.record.subjects) == 1)
    ]
    return sorted(mine, key=lambda opened: opened.record.id), len(seen) - len(mine)


def _held(access: Access, ids: set[str]) -> set[str]:
    """Those that a legal hold keeps, or from which something that it keeps was derived."""
    held = shredding.held_in(access.database, ids)
    if shredding.plan(access, ids - held, spare_held=True).held:
        held |= {key for key in ids - held if shredding.plan(access, [key], spare_held=True).held}
    return held
