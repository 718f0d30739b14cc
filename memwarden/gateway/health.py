"""Whether the parts that a request needs answer, and the numbers to alert on."""

import math
from collections.abc import Callable
from functools import partial

from memwarden.audit.backlog import count_waiting
from memwarden.database import Reader
from memwarden.errors import MemwardenError
from memwarden.gateway.core import job_failures
from memwarden.gateway.core.services import Services
from memwarden.gateway.core.tables import erasures, outbox
from memwarden.model import rfc3339

Probes = dict[str, Callable[[], object]]


def probes(services: Services) -> Probes:
    """By the name of the part. Each raises `Unavailable`, with what to fix."""
    found: Probes = {
        "memory database": services.policies.current,
        "vault and root keys": services.vault.epochs.refresh,
        "ledger": services.ledger.position,
    }
    if services.veto is not None:
        found["OPA"] = services.veto.ping
    if services.redis is not None:
        found["Redis"] = services.redis.ping
    return found


def thorough_probes(services: Services) -> Probes:
    """The probes, and those that are too slow for a readiness check."""
    found = probes(services)
    found["audit log"] = services.log.extend
    found["deletions"] = services.outbox.flush
    found["name model"] = lambda: services.models.detector.warm()
    found["embedder"] = lambda: services.records.embed(["x"])
    if services.records.external_index is not None:
        found["vector index"] = services.records.external_index.index.ping
    return found


def failing_jobs(services: Services) -> list[tuple[str, bool]]:
    """For each job whose last run failed: a sentence on it, and whether it keeps failing."""
    failing = []
    for failure in job_failures.current(services):
        sentence = (
            f"The job {failure.job} fails ({failure.failures} in a row, last at "
            f"{rfc3339(failure.failed_at)}): {failure.cause}"
        )
        failing.append((sentence, failure.failures >= job_failures.KEEPS_FAILING))
    return failing


def is_rotating(services: Services) -> bool:
    """Whether vault rows are still under an earlier root key."""
    return bool(services.vault.epochs.rows_behind())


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
        "erasures_running": (
            "Erasures that have not ended.",
            partial(read, erasures.count_running_anywhere),
        ),
    }
