"""Look after the bodies in Redis: delete the dead, move those that must last, and clear away what Redis has lost."""

from functools import partial

from memwarden.database import Stale, Transaction
from memwarden.errors import Conflict
from memwarden.gateway.actions.memories import shredding
from memwarden.gateway.core.access import Access, as_job
from memwarden.gateway.core.bodies import GRACE
from memwarden.gateway.core.registry import job
from memwarden.gateway.core.services import Services
from memwarden.stores import external_copies, reading, writing
from memwarden.stores.record import SealedRecord


@job(seconds=2)
def tend_working_bodies(services: Services) -> None:
    """Each step is harmless if several processes do it at once."""
    if services.redis is None:
        return
    bodies, database = services.records.bodies, services.database
    for rows in external_copies.outstaying(database, services.now() - GRACE // 3):
        if whole := bodies.fetch(rows)[0]:
            database.write(partial(_bring_home, whole))
    for memory_id in list(bodies.lost):
        if bodies.fetch(reading.versions(database, [memory_id]))[1] and not shredding.held_in(
            database, [memory_id]
        ):
            as_job(services, "retention", "delete", partial(_shred_lost, memory_id))
        bodies.lost.discard(memory_id)
    while dead := external_copies.dead_copies(database, "redis"):
        services.redis.delete(dead)
        database.write(partial(external_copies.confirm, store="redis", places=dead))


def _bring_home(rows: list[SealedRecord], tx: Transaction) -> None:
    for row in rows:
        external_copies.bring_home(tx, row, row.sealed)


def _shred_lost(memory_id: str, access: Access) -> None:
    """The vault still has the values of a lost body, and Redis might get it back from a snapshot. So its key goes."""
    before = reading.versions(access.database, [memory_id])
    lost = access.records.bodies.fetch(before)[1]
    if before != reading.versions(access.database, [memory_id]):
        raise Stale
    access.entry.facts = {"lost_in_redis": len(lost)}
    if lost and shredding.held_in(access.database, [memory_id]):
        return
    if lost and lost[-1] == before[-1] and not reading.children(access.database, [memory_id]):
        if shredding.shred(access, [memory_id]).versions.get(memory_id) != before[-1].version:
            raise Stale
    elif lost:
        # A head that something was derived from stays, as lineage, until it expires.
        after = [row for row in before if row not in lost or row == before[-1]]
        keys = [row.key_id for row in lost]
        access.stage_lasting(None, lambda tx: [*writing.rewrite(tx, before, after), *keys])
        access.entry.aimed_at(before[-1])
    try:
        access.commit()
    except Conflict:
        raise Stale from None  # a hold was placed just now
