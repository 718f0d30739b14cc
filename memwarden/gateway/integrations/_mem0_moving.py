"""Read a running mem0, and say what was moved from one.

A moved memory's `key` holds its old id and its time of creation. Its first version is written
under an idempotency key made of the old id, by which the gateway finds it again.
"""

import json
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple

from memwarden.client.memory import Memory
from memwarden.errors import Invalid
from memwarden.gateway.integrations._mem0_arguments import FORMAT, fields_for
from memwarden.gateway.integrations._moving import MoveReport, Record
from memwarden.gateway.integrations._support import as_name
from memwarden.model import Json, system_clock

# In the metadata of a moved version: its number. Such a version was made at its `occurred_at`.
MOVED_VERSION = "mem0_version"
_COMPUTED = ("data", "hash", "text_lemmatized", "created_at", "updated_at", "expiration_date")
_IDS = ("user_id", "agent_id", "run_id")


class Origin(NamedTuple):
    """What a memory was in mem0."""

    id: str
    created_at: str | None


def origin_of(memory: Memory) -> Origin | None:
    """None for a memory that was not moved in."""
    if not memory.key or not memory.key.startswith(f'["{FORMAT}",'):
        return None
    return Origin(*json.loads(memory.key)[1:])


def memory_key(old_id: str, created_at: str | None) -> str:
    """The `key` of a moved memory."""
    return as_name([FORMAT, old_id, created_at])


def write_key(old_id: str, version: int = 1) -> str:
    """The idempotency key of a moved version."""
    return as_name([FORMAT, old_id, str(version)])


def records_of(source: Any, label: Json, report: MoveReport) -> Iterator[Record]:
    """Every memory of a mem0 `Memory`, oldest first."""
    points = _all_points(source.vector_store.list)
    points.sort(key=lambda point: str(point.payload.get("created_at")))
    for point in points:
        report.in_source += 1
        old_id = str(point.id)
        try:
            writes = _writes(old_id, point.payload, source.db.get_history(old_id))
        except Invalid as error:
            report.failed[old_id] = str(error)
            continue
        expires_at = writes[-1]["expires_at"]
        if expires_at is not None and expires_at < system_clock():
            report.expired += 1
        else:
            yield Record(old_id, [label | write for write in writes])


def _all_points(list_points: Callable[..., Any]) -> list[Any]:
    """mem0 has no paging, so ask for more until fewer come."""
    most = 1000
    while True:
        points = list_points(filters=None, top_k=most)
        if points and isinstance(points[0], list | tuple):  # as most vector stores answer
            points = points[0]
        if len(points) < most:
            return list(points)
        most *= 4


def _writes(old_id: str, payload: Json, history: list[Json]) -> list[Json]:
    ids = {name: payload.get(name) for name in _IDS}
    metadata = {name: payload[name] for name in payload if name not in (*_COMPUTED, *_IDS)}
    common = fields_for(ids, metadata, payload.get("expiration_date"))
    common["key"] = memory_key(old_id, payload.get("created_at"))
    if "assistant" in (payload.get("role"), payload.get("attributed_to")):
        common["source"] = "model_summary"

    versions = []
    for change in history:
        if change["new_memory"]:
            versions.append((change["new_memory"], change["updated_at"] or change["created_at"]))
    if not versions or versions[-1][0] != payload.get("data"):
        changed_at = payload.get("updated_at") or payload.get("created_at")
        versions.append((payload.get("data"), changed_at))

    writes = []
    for number, (text, moment) in enumerate(versions, 1):
        write = common | {"text": text, "occurred_at": _time(moment)}
        write["idempotency_key"] = write_key(old_id, number)
        write["metadata"] = common["metadata"] | {MOVED_VERSION: number}
        writes.append(write)
    return writes


def _time(text: str | None) -> datetime | None:
    if not text:
        return None
    try:
        moment = datetime.fromisoformat(text)
    except (TypeError, ValueError):
        raise Invalid("Its `created_at` or `updated_at` is not an ISO 8601 time.") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC)
