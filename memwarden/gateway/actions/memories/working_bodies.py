"""Look after the bodies of working memories in Redis."""

from functools import partial

from memwarden.database import Stale, Transaction
from memwarden.errors import Conflict
from memwarden.gateway.actions.memories import shredding
from memwarden.gateway.core.access import Access, as_job
from memwarden.gateway.core.bodies import GRACE
from memwarden.gateway.core.registry import job
from memwarden.gateway.core.services import Services
from memwarden.gateway.core.tables import tenants_with
from memwarden.stores import external_copies, reading, writing
from memwarden.stores.record import SealedRecord


@job(seconds=2, due=tenants_with.redis_bodies)
def tend_working_bodies(services: Services) -> None:
    """Move the bodies that must last, clear away what Redis has lost, and delete the dead.

    Each step is harmless if several processes do it at once.
    """
    if services.redis is None:
        return
    database = services.database
    bodies = services.records.bodies

    for rows in external_copies.needed_past_ttl(database, services.now() - GRACE // 3):
        fetched, _ = bodies.fetch(rows)
        if fetched:
            database.write(partial(_move_to_database, fetched))

    for memory_id in list(bodies.lost):
        _, lost = bodies.fetch(reading.versions(database, [memory_id]))
        if lost and not shredding.held_in(database, [memory_id]):
            as_job(services, "retention", "delete", partial(_shred_lost, memory_id))
        bodies.lost.discard(memory_id)

    while True:
        dead = external_copies.dead_copies(database, "redis")
        if not dead:
            return
        services.redis.delete(dead)
        database.write(partial(external_copies.confirm, store="redis", places=dead))


def _move_to_database(rows: list[SealedRecord], tx: Transaction) -> None:
    for row in rows:
        external_copies.move_to_database(tx, row, row.sealed)


def _shred_lost(memory_id: str, access: Access) -> None:
    """Destroy the key of a lost body.

    The vault still has its values, and Redis might get the body back from a snapshot.
    """
    before = reading.versions(access.database, [memory_id])
    _, lost = access.records.bodies.fetch(before)
    if before != reading.versions(access.database, [memory_id]):
        raise Stale
    access.entry.facts = {"lost_in_redis": len(lost)}
    if not lost or shredding.held_in(access.database, [memory_id]):
        return

    head = before[-1]
    if lost[-1] == head and not reading.children(access.database, [memory_id]):
        shredded = shredding.shred(access, [memory_id])
        if shredded.versions.get(memory_id) != head.version:
            raise Stale
    else:
        # A head that something was derived from stays, as lineage, until it expires.
        after = [row for row in before if row not in lost or row == head]
        key_ids = [row.key_id for row in lost]
        access.stage_lasting(None, lambda tx: [*writing.rewrite(tx, before, after), *key_ids])
        access.entry.aimed_at(head)
    try:
        access.commit()
    except Conflict:
        raise Stale from None  # a hold was placed just now
