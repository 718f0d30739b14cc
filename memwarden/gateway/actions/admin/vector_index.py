"""Keep the vector index in step with the records. One process at a time does so.

1. Empty the index if it may hold points unknown to this database: at first use, after a restore,
   or on request.
2. Delete the points of dropped records, and take each off the queue once the index confirms it.
3. Index a page of changes of each partition, and move its mark. Then go back to 1, so that no
   delete waits for a build.

Steps 1 and 2 are in `memories.index_deletes`, because an erasure needs them too.
"""

import time
from functools import partial

from memwarden.database import Transaction
from memwarden.errors import Conflict
from memwarden.gateway.actions.memories.index_deletes import (
    LOCK,
    WAIT_SECONDS,
    carry_out_deletes,
    has_deletes,
)
from memwarden.gateway.core.access import Access, again_if_stale
from memwarden.gateway.core.external_index import ExternalIndex, tags_of
from memwarden.gateway.core.fields import Request
from memwarden.gateway.core.registry import action, job
from memwarden.gateway.core.services import Services
from memwarden.gateway.core.tables import tenants_with
from memwarden.model import Json
from memwarden.stores import external_copies


@job(seconds=1, due=tenants_with.vector_index)
def keep_vector_index(services: Services) -> None:
    """Bring the vector index up to date, if there is one."""
    external = services.records.external_index
    if external is not None and _has_work(external):
        _work(services, external, float("inf"))


@action("GET /v1/index")
def index_status(access: Access, request: Request) -> Json:
    """How far the vector index is. Searches are complete while it is behind, only slower."""
    access.require("manage")
    return _status(_configured(access))


@action("POST /v1/index/rebuild", slow=True)
def rebuild_index(access: Access, request: Request) -> Json:
    """Empty the vector index and fill it again from the records.

    Works for up to 30 s; a server does the rest.
    """
    access.require("manage")
    external = _configured(access)
    external.index.ping()
    for partition in external_copies.with_at_least(access.database, external.threshold):
        access.stage(partial(external_copies.enrol, partition=partition, model=external.space))
    access.stage(lambda tx: external_copies.set_cleared(tx, False))
    access.commit()
    _work(access.job_services(), external, time.monotonic() + WAIT_SECONDS)
    return _status(external)


@action("DELETE /v1/index", status=204, slow=True)
def drop_index(access: Access, request: Request) -> None:
    """Empty the vector index and forget it. Do this after the servers have stopped using it."""
    access.require("manage")
    external = _configured(access)
    database = access.job_services().database
    if not access.held.enter_context(database.exclusive(LOCK)):
        raise Conflict(
            "A server is writing to the vector index. Take the index out of its settings first."
        )
    access.commit()
    database.write(external_copies.start_over)
    external.index.clear()
    database.write(external_copies.withdraw)


def _configured(access: Access) -> ExternalIndex:
    if access.records.external_index is None:
        raise Conflict("No vector index is set up. Set `vector_index` and its URL.")
    return access.records.external_index


def _status(external: ExternalIndex) -> Json:
    """Under steady writes an index always lags. It counts as behind from a page of changes on."""
    database = external.database
    page = external_copies.PAGE
    followed = external_copies.progress(database, external.space)
    behind = 0
    for partition, mark, _ in followed:
        if not mark or external_copies.count_changed(database, partition, mark, page) == page:
            behind += 1
    if not external_copies.is_cleared(database) or _lacks_its_space(external):
        behind = len(followed)
    return {
        "partitions": len(followed),
        "behind": behind,
        "deletes_wait": bool(external_copies.dead_copies(database, "index")),
    }


def _lacks_its_space(external: ExternalIndex) -> bool:
    """Whether partitions are followed, but the index has no space for this model's vectors."""
    if not external_copies.progress(external.database, external.space):
        return False
    return not external.index.has(external.space)


def _lagging(external: ExternalIndex) -> list[tuple[str, int, int]]:
    """Each partition that has changes to index, with its mark and its generation."""
    lagging = []
    for partition, mark, generation in external_copies.progress(external.database, external.space):
        if mark < generation:
            lagging.append((partition, mark, generation))
    return lagging


def _has_work(external: ExternalIndex) -> bool:
    return has_deletes(external) or bool(_lagging(external)) or _lacks_its_space(external)


def _work(services: Services, external: ExternalIndex, deadline: float) -> None:
    with services.database.exclusive(LOCK) as mine:
        while mine and not services.stopping.is_set() and time.monotonic() < deadline:
            carry_out_deletes(external)  # steps 1 and 2
            if _lacks_its_space(external):
                services.database.write(lambda tx: external_copies.start_over(tx, external.space))
                dimensions = services.models.embedder.query("dimensions").size
                external.index.create(external.space, dimensions)
            lagging = _lagging(external)
            if not lagging:
                return
            for partition, mark, generation in lagging:  # step 3
                again_if_stale(partial(_index_page, external, partition, mark, generation))


def _index_page(external: ExternalIndex, partition: str, mark: int, generation: int) -> None:
    ids, until = external_copies.next_changes(external.database, partition, mark, generation)
    # Read before the records, so that a version that comes meanwhile is not among them.
    key_ids = external_copies.key_ids(external.database, ids)

    indexed = set()
    points = []
    tags = []
    for item in external.load(ids, set()):
        opened = item.payload
        if partition not in opened.record.partitions or opened.withheld:
            continue
        indexed.add(opened.key_id)
        points.extend(external.points(partition, item, opened.key_id))
        for tag in tags_of(item):
            tags.append((external.opaque(partition, *tag), opened.key_id, item.id))

    external.index.put(external.space, points)
    superseded = list(set(key_ids) - indexed)
    if superseded:
        external.index.delete(external.opaque(partition), superseded)

    def record(tx: Transaction) -> None:
        external_copies.drop_tags(tx, partition, superseded)
        external_copies.add_tags(tx, partition, tags)
        external_copies.advance(tx, partition, external.space, until)

    external.database.write(record)
