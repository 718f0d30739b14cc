"""Whether the parts that a request needs answer, and the numbers to alert on."""

import math
from collections.abc import Callable
from functools import partial

from sqlalchemy import Select, func, select

from memwarden.audit.tables import WAITING
from memwarden.errors import MemwardenError
from memwarden.gateway.actions.compliance.erasure_state import RUNNING_COUNT
from memwarden.gateway.core.services import Services
from memwarden.gateway.core.tables.outbox import OUTBOX


def probes(services: Services) -> dict[str, Callable[[], object]]:
    """By the name of the part. Each raises `Unavailable`, with what to fix."""
    found: dict[str, Callable[[], object]] = {
        "memory database": services.policies.current,
        "vault and root keys": services.vault.epochs.refresh,
        "ledger": services.ledger.position,
    }
    if services.veto is not None:
        found["OPA"] = services.veto.ping
    if services.redis is not None:
        found["Redis"] = services.redis.ping
    return found


def gauges(services: Services) -> dict[str, tuple[str, Callable[[], float]]]:
    """By name: what it means, and how to read it."""

    def read(query: Select[int]) -> float:
        try:
            return float(services.database.scalar(query))
        except MemwardenError:
            return math.nan

    count = select(func.count())
    return {
        "cache_bytes": (
            "Estimated size of the opened partitions.",
            lambda: services.records.cache.nbytes,
        ),
        "audit_waiting": (
            "Audit entries that are not yet in the tree.",
            partial(read, count.select_from(WAITING)),
        ),
        "outbox_waiting": (
            "Key destructions and ledger events to come.",
            partial(read, count.select_from(OUTBOX)),
        ),
        "erasures_running": ("Erasures that have not ended.", partial(read, RUNNING_COUNT)),
    }
