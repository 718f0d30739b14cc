"""A memory in the shapes of mem0's results. No I/O."""

import hashlib
import json
from datetime import datetime, timedelta

from memwarden.client.memory import Memory as Stored
from memwarden.gateway.integrations._mem0_arguments import FORMAT, NO_USER
from memwarden.gateway.integrations._mem0_moving import MOVED_VERSION, origin_of
from memwarden.model import Json

_PROMOTED = ("agent_id", "run_id", "actor_id", "role", "attributed_to")


def as_added(memory: Stored) -> Json:
    """An entry of the answer of `add`."""
    return {"id": memory.id, "memory": memory.text, "event": _event(memory), **_speaker(memory)}


def as_result(memory: Stored, shown_id: str) -> Json:
    """An entry of the answer of `get_all`."""
    metadata = dict(memory.metadata)
    metadata.pop(MOVED_VERSION, None)
    promoted = {}
    for name in _PROMOTED:
        if name in metadata:
            promoted[name] = metadata.pop(name)
    if memory.task and memory.task.startswith(f'["{FORMAT}",'):
        _, agent_id, run_id = json.loads(memory.task)
        if agent_id:
            promoted["agent_id"] = agent_id
        if run_id:
            promoted["run_id"] = run_id
    if memory.subjects and not memory.subjects[0].startswith(NO_USER):
        promoted["user_id"] = memory.subjects[0]
    if memory.expires_at is not None:
        last_moment = memory.expires_at - timedelta(microseconds=1)
        promoted["expiration_date"] = last_moment.date().isoformat()
    return {
        "id": shown_id,
        "memory": memory.text,
        "hash": hashlib.md5(memory.text.encode(), usedforsecurity=False).hexdigest(),
        "metadata": metadata or None,
        **_times(memory),
        **promoted,
    }


def as_change(old_text: str | None, new: Stored, shown_id: str) -> Json:
    """An entry of the answer of `history`."""
    return {
        "id": f"{new.id}.{new.version}",
        "memory_id": shown_id,
        "old_memory": old_text,
        "new_memory": new.text,
        "event": _event(new),
        **_times(new),
        "is_deleted": False,
        **_speaker(new),
    }


def _speaker(memory: Stored) -> Json:
    return {"actor_id": memory.metadata.get("actor_id"), "role": memory.metadata.get("role")}


def _event(memory: Stored) -> str:
    if memory.version == 1:
        return "ADD"
    return "UPDATE"


def _times(memory: Stored) -> Json:
    created_at = _iso(memory.created_at)
    if memory.created_at and memory.occurred_at:  # an imported row is older than its import
        created_at = _iso(min(memory.created_at, memory.occurred_at))
    origin = origin_of(memory)
    if origin is not None and origin.created_at:
        created_at = origin.created_at
    updated_at = memory.updated_at
    if memory.metadata.get(MOVED_VERSION) == memory.version:
        updated_at = memory.occurred_at
    return {"created_at": created_at, "updated_at": _iso(updated_at)}


def _iso(moment: datetime | None) -> str | None:
    if moment is None:
        return None
    return moment.isoformat()
