"""Which tenants have work for a job. Each asks once for all, so an idle tenant is never opened."""

from typing import TYPE_CHECKING

from sqlalchemy import func, literal_column

from memwarden.database import all_tenants
from memwarden.gateway.core.tables.deliveries import DELIVERIES
from memwarden.gateway.core.tables.erasure_marks import MARKS
from memwarden.gateway.core.tables.erasures import ERASURES
from memwarden.gateway.core.tables.housekeeping import HOUSEKEEPING
from memwarden.gateway.core.tables.quarantines import QUARANTINES
from memwarden.gateway.core.tables.tenants import ids, ids_with
from memwarden.stores.tables import DEAD_COPIES, INDEXED, MEMORIES, RECORDS

if TYPE_CHECKING:
    from memwarden.gateway.core.services import Services


def running_erasures(services: "Services") -> list[str]:
    """The tenants in which an erasure runs."""
    erasures = all_tenants(ERASURES)
    return ids_with(services.database, erasures, erasures.c.status == "running")


def erasure_marks(services: "Services") -> list[str]:
    """The tenants that have the marks of a recent erasure."""
    return ids_with(services.database, all_tenants(MARKS))


def expired_memories(services: "Services") -> list[str]:
    """The tenants that have a memory whose time is up."""
    memories = all_tenants(MEMORIES)
    return ids_with(services.database, memories, memories.c.expires_at <= services.now())


def housekeeping(services: "Services") -> list[str]:
    """The tenants that have switched housekeeping on."""
    schedules = all_tenants(HOUSEKEEPING)
    return ids_with(services.database, schedules, schedules.c.enabled == 1)


def unfinished_quarantines(services: "Services") -> list[str]:
    """The tenants in which a quarantine is being placed or ended."""
    rows = all_tenants(QUARANTINES)
    return ids_with(services.database, rows, (rows.c.applied == 0) | rows.c.ending.is_not(None))


def open_partitions(services: "Services") -> list[str]:
    """The tenants of which this process has a partition in memory."""
    opened = services.opened_tenants()
    return [one.tenant for one in opened if not one.records.cache.is_empty()]


def redis_bodies(services: "Services") -> list[str]:
    """The tenants that have bodies in Redis, live or dead."""
    if services.redis is None:
        return []
    records = all_tenants(RECORDS)
    in_redis = func.length(records.c.sealed) == literal_column("0")
    return ids_with(services.database, records, in_redis) + _dead_copies(services, "redis")


def vector_index(services: "Services") -> list[str]:
    """The tenants that use the vector index, or have not emptied their part since a restore."""
    if services.records.external_index is None:
        return []
    indexed = all_tenants(INDEXED)
    following = ids_with(services.database, indexed, indexed.c.partition > "")
    uncleared = set(ids(services.database)) - set(ids_with(services.database, indexed))
    return [*following, *uncleared, *_dead_copies(services, "index")]


def _dead_copies(services: "Services", store: str) -> list[str]:
    dead = all_tenants(DEAD_COPIES)
    return ids_with(services.database, dead, dead.c.store == store)


def due_webhooks(services: "Services") -> list[str]:
    """The tenants that have a webhook to send now."""
    rows = all_tenants(DELIVERIES)
    is_due = (rows.c.status == "waiting") & (rows.c.next_at <= services.now())
    return ids_with(services.database, rows, is_due)
