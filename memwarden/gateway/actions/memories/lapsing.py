"""A turn with `keep_as_episode` becomes an episode when its default time to live is up.

The retention job does that. So does a search that comes first, as in a program that has just begun.
"""

from collections.abc import Iterable
from functools import partial

from memwarden.database import Stale
from memwarden.errors import Conflict, Denied, Invalid
from memwarden.gateway.actions.memories.drafts import Draft
from memwarden.gateway.actions.memories.storing import store
from memwarden.gateway.core.access import Access, as_job
from memwarden.gateway.core.sealer import Opened
from memwarden.gateway.core.services import Services
from memwarden.policies import MEMORY
from memwarden.stores.record import outlasts_expiry
from memwarden.stores.working import WorkingContent


def keep_lapsed_turns(services: Services, planner: Access, expired: Iterable[Opened]) -> set[str]:
    """Turn those of the memories that are due into episodes. Returns their ids.

    `planner` is only asked about the people concerned.
    """
    kept = set()
    for opened in expired:
        if not is_due(planner, opened):
            continue
        try:
            as_job(services, "retention", "update", partial(_keep, opened.record.id))
        except Stale:
            raise
        except (Conflict, Denied, Invalid):
            continue  # it lapses like any other turn
        kept.add(opened.record.id)
    return kept


def is_due(access: Access, opened: Opened) -> bool:
    """Whether this turn's time is up, and nothing stands against keeping it."""
    record = opened.record
    if not outlasts_expiry(record) or not record.has_expired(access.now) or opened.withheld:
        return False
    if access.people.closed(record.subjects) or MEMORY in access.closed_purposes(record.subjects):
        return False
    ends_at = _as_episode(opened).ends_at
    return ends_at is None or ends_at > access.now


def _as_episode(opened: Opened) -> Draft:
    draft = Draft.after(opened)
    turn = draft.content.of_type(WorkingContent)
    draft.label = draft.label._replace(kind="episodic")
    draft.content = turn.as_episode()
    draft.expires_at = None
    draft.valid_from = opened.record.expires_at
    if turn.episode_plan is not None:
        draft.keep_for(turn.episode_plan["retention_days"], turn.created_at)
    return draft


def _keep(memory_id: str, access: Access) -> None:
    opened = access.records.current([memory_id]).get(memory_id)
    if opened is None or not is_due(access, opened):
        return  # another process was first
    draft = _as_episode(opened)
    access.require_on("write", draft.label, opened.record.subjects)
    store(access, [draft])
