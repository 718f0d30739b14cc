"""Whether the parts that a request needs answer, and the numbers that an operator should alert on."""

import math
from collections.abc import Callable
from functools import partial

from sqlalchemy import Select, func, select

from memwarden.audit.tables import WAITING
from memwarden.errors import MemwardenError
from memwarden.gateway.compliance.erasure_state import RUNNING_COUNT
from memwarden.gateway.core.outbox import OUTBOX
from memwarden.gateway.core.parts import Parts


def probes(parts: Parts) -> dict[str, Callable[[], object]]:
    """By the name of the part. Each raises `Unavailable`, with what to fix."""
    found: dict[str, Callable[[], object]] = {
        "memory database": parts.policies.current,
        "vault and root keys": parts.vault.epochs.refresh,
        "ledger": parts.ledger.position,
    }
    optional = {"OPA": parts.veto, "Redis": parts.redis}
    return found | {name: part.ping for name, part in optional.items() if part is not None}


def gauges(parts: Parts) -> dict[str, tuple[str, Callable[[], float]]]:
    """By name: what it means, and how to read it."""

    def read(query: Select[int]) -> float:
        try:
            return float(parts.database.scalar(query))
        except MemwardenError:
            return math.nan

    count = select(func.count())
    return {
        "cache_bytes": ("Estimated size of the opened partitions.", lambda: parts.library.cache.nbytes),
        "audit_waiting": ("Audit entries that are not yet in the tree.", partial(read, count.select_from(WAITING))),
        "outbox_waiting": ("Key destructions and ledger events to come.", partial(read, count.select_from(OUTBOX))),
        "erasures_running": ("Erasures that have not ended.", partial(read, RUNNING_COUNT)),
    }
