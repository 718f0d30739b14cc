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
from memwarden.gateway.core.external_index import ExternalIndex, tags_of
from memwarden.gateway.core.fields import Request
from memwarden.gateway.core.registry import action, job
from memwarden.gateway.core.services import Services
from memwarden.model import Json
from memwarden.stores import external_copies

_LOCK = "vector-index"
_WAIT_SECONDS = 30


@job(seconds=1)
def keep_vector_index(services: Services) -> None:
    if (large := services.records.external_index) is not None and _has_work(large):
        _work(services, large, float("inf"))


def delete_dead_points(services: Services) -> None:
    """Return once the index has confirmed every delete that was queued before this call, or raise `Unavailable`."""
    database, large = services.database, services.records.external_index
    deadline = time.monotonic() + _WAIT_SECONDS
    while external_copies.dead_copies(database, "index") or (
        large is not None and not external_copies.is_cleared(database)
    ):
        if large is None:
            raise Unavailable(
                "A vector index holds points that must go. Set `vector_index` and its URL here too."
            )
        with database.exclusive(_LOCK) as mine:
            if mine:
                return _delete(large)
        if services.stopping.wait(0.05) or time.monotonic() > deadline:
            raise Unavailable("The vector index has not confirmed its deletes yet.")
    return None


@action("GET /v1/index")
def index_status(access: Access, request: Request) -> Json:
    """How far the vector index is. Searches are complete while it is behind, only slower."""
    access.require("manage")
    return _status(_configured(access.services))


@action("POST /v1/index/rebuild", slow=True)
def rebuild_index(access: Access, request: Request) -> Json:
    """Empty the vector index and fill it again from the records. Works for up to 30 s; a server does the rest."""
    access.require("manage")
    services, large = access.services, _configured(access.services)
    large.index.ping()
    for partition in external_copies.with_at_least(services.database, large.threshold):
        access.stage(partial(external_copies.enrol, partition=partition, model=large.space))
    access.stage(lambda tx: external_copies.set_cleared(tx, False))
    access.commit()
    _work(services, large, time.monotonic() + _WAIT_SECONDS)
    return _status(large)


@action("DELETE /v1/index", status=204, slow=True)
def drop_index(access: Access, request: Request) -> None:
    """Empty the vector index and forget it. Do this after the servers have stopped using it."""
    access.require("manage")
    database, large = access.database, _configured(access.services)
    if not access.held.enter_context(database.exclusive(_LOCK)):
        raise Conflict(
            "A server is writing to the vector index. Take the index out of its settings first."
        )
    access.commit()
    database.write(external_copies.start_over)
    large.index.clear()
    database.write(external_copies.withdraw)


def _configured(services: Services) -> ExternalIndex:
    if services.records.external_index is None:
        raise Conflict("No vector index is set up. Set `vector_index` and its URL.")
    return services.records.external_index


def _status(large: ExternalIndex) -> Json:
    """Under steady writes an index always lags a little. It counts as behind from a page of changes on."""
    database = large.database
    followed = external_copies.progress(database, large.space)
    lags = (
        external_copies.count_changed(database, one, mark, external_copies.PAGE)
        if mark
        else external_copies.PAGE
        for one, mark, _ in followed
    )
    behind = sum(lag == external_copies.PAGE for lag in lags)
    if not external_copies.is_cleared(database) or (followed and not large.index.has(large.space)):
        behind = len(followed)
    return {
        "partitions": len(followed),
        "behind": behind,
        "deletes_wait": bool(external_copies.dead_copies(database, "index")),
    }


def _has_work(large: ExternalIndex) -> bool:
    if not external_copies.is_cleared(large.database) or external_copies.dead_copies(
        large.database, "index"
    ):
        return True
    followed = external_copies.progress(large.database, large.space)
    return any(mark < generation for _, mark, generation in followed) or bool(
        followed and not large.index.has(large.space)
    )


def _work(services: Services, large: ExternalIndex, deadline: float) -> None:
    with services.database.exclusive(_LOCK) as mine:
        while mine and not services.stopping.is_set() and time.monotonic() < deadline:
            _delete(large)  # 1, 2
            if external_copies.progress(services.database, large.space) and not large.index.has(
                large.space
            ):
                services.database.write(lambda tx: external_copies.start_over(tx, large.space))
                large.index.create(large.space, services.models.embedder.query("dimensions").size)
            if not (
                behind := [
                    one
                    for one in external_copies.progress(services.database, large.space)
                    if one[1] < one[2]
                ]
            ):
                return
            for partition, mark, generation in behind:
                again_if_stale(partial(_index_page, large, partition, mark, generation))  # 3


def _delete(large: ExternalIndex) -> None:
    database = large.database
    if not external_copies.is_cleared(database):
        database.write(external_copies.start_over)
        large.index.clear()
        database.write(lambda tx: external_copies.set_cleared(tx, True))
    while dead := external_copies.dead_copies(database, "index"):
        by_partition: dict[str, list[str]] = defaultdict(list)
        for partition, key_id in dead:
            by_partition[partition].append(key_id)
        for partition, key_ids in by_partition.items():
            large.index.delete(large.opaque(partition), key_ids)
            database.write(partial(_strike, partition, key_ids))


def _strike(partition: str, key_ids: list[str], tx: Transaction) -> None:
    external_copies.drop_tags(tx, partition, key_ids)
    external_copies.confirm(tx, "index", ((partition, key_id) for key_id in key_ids))


def _index_page(large: ExternalIndex, partition: str, mark: int, generation: int) -> None:
    ids, until = external_copies.next_changes(large.database, partition, mark, generation)
    keys = external_copies.key_ids(
        large.database, ids
    )  # first, so that a version that comes meanwhile is not among them
    loaded = large.load(ids, set())
    items = [
        item
        for item in loaded
        if partition in item.payload.record.partitions and not item.payload.withheld
    ]
    large.index.put(
        large.space,
        [point for item in items for point in large.points(partition, item, item.payload.key_id)],
    )
    if superseded := list(set(keys) - {item.payload.key_id for item in items}):
        large.index.delete(large.opaque(partition), superseded)
    tags = [
        (large.opaque(partition, *tag), item.payload.key_id, item.id)
        for item in items
        for tag in tags_of(item)
    ]

    def record(tx: Transaction) -> None:
        external_copies.drop_tags(tx, partition, superseded)
        external_copies.add_tags(tx, partition, tags)
        external_copies.advance(tx, partition, large.space, until)

    large.database.write(record)
