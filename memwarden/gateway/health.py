"""Whether the parts that a request needs answer, and the numbers to alert on."""

import math
from collections.abc import Callable
from functools import partial

from memwarden.audit.backlog import count_waiting
from memwarden.database import Reader
from memwarden.errors import MemwardenError
from memwarden.gateway.core.services import Services
from memwarden.gateway.core.tables import deliveries, erasures, outbox

Probes = dict[str, Callable[[], object]]


def probes(services: Services) -> Probes:
    """By the name of the part. Each raises `Unavailable`, with what to fix."""
    found: Probes = {
        "memory database": services.policies.current,
        "vault and root keys": services.vault.epochs.check_custody,
        "ledger": services.ledger.position,
    }
    if services.veto is not None:
        found["OPA"] = services.veto.ping
    if services.redis is not None:
        found["Redis"] = services.redis.ping
    return found


def gauges(services: Services) -> dict[str, tuple[str, Callable[[], float]]]:
    """By name: what it means, and how to read it."""

    def read(count: Callable[[Reader], int]) -> float:
        try:
            return float(count(services.database))
        except MemwardenError:
            return math.nan

    return {
        "cache_bytes": (
            "Estimated size of the opened partitions.",
            lambda: services.records.cache.nbytes,
        ),
        "audit_waiting": (
            "Audit entries that are not yet in the tree.",
            partial(read, count_waiting),
        ),
        "outbox_waiting": (
            "Key destructions and ledger events to come.",
            partial(read, outbox.count),
        ),
        "webhooks_waiting": (
            "Webhooks that their receivers have not confirmed.",
            partial(read, deliveries.count_waiting_anywhere),
        ),
        "erasures_running": (
            "Erasures that have not ended.",
            partial(read, erasures.count_running_anywhere),
        ),
    }
