"""Delete from the vector index the points of records that are gone."""

import time
from collections import defaultdict
from functools import partial

from memwarden.database import Transaction
from memwarden.errors import Unavailable
from memwarden.gateway.core.external_index import ExternalIndex
from memwarden.gateway.core.services import Services
from memwarden.stores import external_copies

LOCK = "vector-index"  # one process at a time writes to the index
WAIT_SECONDS = 30


def delete_dead_points(services: Services) -> None:
    """Return once the index has confirmed every delete queued so far, or raise `Unavailable`."""
    external = services.records.external_index
    if external is None:
        if external_copies.dead_copies(services.database, "index"):
            raise Unavailable(
                "A vector index holds points that must go. Set `vector_index` and its URL here too."
            )
        return

    deadline = time.monotonic() + WAIT_SECONDS
    while has_deletes(external):
        with services.database.exclusive(LOCK) as mine:
            if mine:
                carry_out_deletes(external)
                return
        if services.stopping.wait(0.05) or time.monotonic() > deadline:
            raise Unavailable("The vector index has not confirmed its deletes yet.")


def has_deletes(external: ExternalIndex) -> bool:
    """Whether the index must be emptied, or holds points that are queued for deletion."""
    if external_copies.dead_copies(external.database, "index"):
        return True
    return not external_copies.is_cleared(external.database)


def carry_out_deletes(external: ExternalIndex) -> None:
    """Empty the index if that is due, and work off the queue. The caller holds `LOCK`."""
    database = external.database
    if not external_copies.is_cleared(database):
        database.write(external_copies.start_over)
        external.index.clear()
        database.write(lambda tx: external_copies.set_cleared(tx, True))

    while True:
        dead = external_copies.dead_copies(database, "index")
        if not dead:
            return
        by_partition: dict[str, list[str]] = defaultdict(list)
        for partition, key_id in dead:
            by_partition[partition].append(key_id)
        for partition, key_ids in by_partition.items():
            external.index.delete(external.opaque(partition), key_ids)
            database.write(partial(_confirm, partition, key_ids))


def _confirm(partition: str, key_ids: list[str], tx: Transaction) -> None:
    external_copies.drop_tags(tx, partition, key_ids)
    external_copies.confirm(tx, "index", [(partition, key_id) for key_id in key_ids])
