"""Keep the vector index in step with the records. One process at a time does so.

1. Empty the index if it may hold points unknown to this database: at first use, after a restore, on request.
2. Delete the points of dropped records, and strike each from the queue once the index has confirmed it.
3. Index a page of changes of each partition, and move its mark. Then go back to 1, so that no delete waits for a build.
"""

import time
from collections import defaultdict
from functools import partial

from memwarden.database import Transaction
from memwarden.errors import Conflict, Unavailable
from memwarden.gateway.core.access import Access, again_if_stale
from memwarden.gateway.core.fields import Request
from memwarden.gateway.core.large import Large, tags_of
from memwarden.gateway.core.parts import Parts
from memwarden.gateway.core.registry import action, job
from memwarden.model import Json
from memwarden.stores import outside

_LOCK = "vector-index"
_WAIT_SECONDS = 30


@job(seconds=1)
def keep_vector_index(parts: Parts) -> None:
    if (large := parts.library.large) is not None and _has_work(large):
        _work(parts, large, float("inf"))


def delete_dead_points(parts: Parts) -> None:
    """Return once the index has confirmed every delete that was queued before this call, or raise `Unavailable`."""
    database, large = parts.database, parts.library.large
    deadline = time.monotonic() + _WAIT_SECONDS
    while outside.dead_copies(database, "index") or (large is not None and not outside.is_cleared(database)):
        if large is None:
            raise Unavailable("A vector index holds points that must go. Set `vector_index` and its URL here too.")
        with database.exclusive(_LOCK) as mine:
            if mine:
                return _delete(large)
        if parts.stopping.wait(0.05) or time.monotonic() > deadline:
            raise Unavailable("The vector index has not confirmed its deletes yet.")
    return None


@action("GET /v1/index")
def index_status(access: Access, request: Request) -> Json:
    """How far the vector index is. Searches are complete while it is behind, only slower."""
    access.require("manage")
    return _status(_configured(access.parts))


@action("POST /v1/index/rebuild", slow=True)
def rebuild_index(access: Access, request: Request) -> Json:
    """Empty the vector index and fill it again from the records. Works for up to 30 s; a server does the rest."""
    access.require("manage")
    parts, large = access.parts, _configured(access.parts)
    large.index.ping()
    for partition in outside.with_at_least(parts.database, large.threshold):
        access.stage(partial(outside.enrol, partition=partition, model=large.space))
    access.stage(lambda tx: outside.set_cleared(tx, False))
    access.commit()
    _work(parts, large, time.monotonic() + _WAIT_SECONDS)
    return _status(large)


@action("DELETE /v1/index", status=204, slow=True)
def drop_index(access: Access, request: Request) -> None:
    """Empty the vector index and forget it. Do this after the servers have stopped using it."""
    access.require("manage")
    database, large = access.parts.database, _configured(access.parts)
    if not access.held.enter_context(database.exclusive(_LOCK)):
        raise Conflict("A server is writing to the vector index. Take the index out of its settings first.")
    access.commit()
    database.write(outside.start_over)
    large.index.clear()
    database.write(outside.withdraw)


def _configured(parts: Parts) -> Large:
    if parts.library.large is None:
        raise Conflict("No vector index is set up. Set `vector_index` and its URL.")
    return parts.library.large


def _status(large: Large) -> Json:
    """Under steady writes an index always lags a little. It counts as behind from a page of changes on."""
    database = large.database
    followed = outside.progress(database, large.space)
    lags = (
        outside.count_changed(database, one, mark, outside.PAGE) if mark else outside.PAGE for one, mark, _ in followed
    )
    behind = sum(lag == outside.PAGE for lag in lags)
    if not outside.is_cleared(database) or (followed and not large.index.has(large.space)):
        behind = len(followed)
    return {"partitions": len(followed), "behind": behind, "deletes_wait": bool(outside.dead_copies(database, "index"))}


def _has_work(large: Large) -> bool:
    if not outside.is_cleared(large.database) or outside.dead_copies(large.database, "index"):
        return True
    followed = outside.progress(large.database, large.space)
    return any(mark < generation for _, mark, generation in followed) or bool(
        followed and not large.index.has(large.space)
    )


def _work(parts: Parts, large: Large, deadline: float) -> None:
    with parts.database.exclusive(_LOCK) as mine:
        while mine and not parts.stopping.is_set() and time.monotonic() < deadline:
            _delete(large)  # 1, 2
            if outside.progress(parts.database, large.space) and not large.index.has(large.space):
                parts.database.write(lambda tx: outside.start_over(tx, large.space))
                large.index.create(large.space, parts.models.embedder.query("dimensions").size)
            if not (behind := [one for one in outside.progress(parts.database, large.space) if one[1] < one[2]]):
                return
            for partition, mark, generation in behind:
                again_if_stale(partial(_index_page, large, partition, mark, generation))  # 3


def _delete(large: Large) -> None:
    database = large.database
    if not outside.is_cleared(database):
        database.write(outside.start_over)
        large.index.clear()
        database.write(lambda tx: outside.set_cleared(tx, True))
    while dead := outside.dead_copies(database, "index"):
        by_partition: dict[str, list[str]] = defaultdict(list)
        for partition, key_id in dead:
            by_partition[partition].append(key_id)
        for partition, key_ids in by_partition.items():
            large.index.delete(large.opaque(partition), key_ids)
            database.write(partial(_strike, partition, key_ids))


def _strike(partition: str, key_ids: list[str], tx: Transaction) -> None:
    outside.drop_tags(tx, partition, key_ids)
    outside.confirm(tx, "index", ((partition, key_id) for key_id in key_ids))


def _index_page(large: Large, partition: str, mark: int, generation: int) -> None:
    ids, until = outside.next_changes(large.database, partition, mark, generation)
    keys = outside.key_ids(large.database, ids)  # first, so that a version that comes meanwhile is not among them
    loaded = large.load(ids, set())
    items = [item for item in loaded if partition in item.payload.record.partitions and not item.payload.withheld]
    large.index.put(
        large.space, [point for item in items for point in large.points(partition, item, item.payload.key_id)]
    )
    if superseded := list(set(keys) - {item.payload.key_id for item in items}):
        large.index.delete(large.opaque(partition), superseded)
    tags = [(large.opaque(partition, *tag), item.payload.key_id, item.id) for item in items for tag in tags_of(item)]

    def record(tx: Transaction) -> None:
        outside.drop_tags(tx, partition, superseded)
        outside.add_tags(tx, partition, tags)
        outside.advance(tx, partition, large.space, until)

    large.database.write(record)
