"""Each tenant's calls and size, for the metrics that `metrics_by_tenant` turns on."""

import threading
from collections import Counter
from typing import NamedTuple

from memwarden.gateway.core.services import Services
from memwarden.gateway.core.tables import tenants
from memwarden.gateway.core.tenants import quota_of
from memwarden.model import DEFAULT_TENANT


class Usage(NamedTuple):
    """One tenant's figures. The calls are those of this process, and a quota of 0 is none."""

    tenant: str
    memories: int
    quota: int
    admitted: int
    rate_limited: int


class UsageMeter:
    """Counts calls by tenant. Threads may share it."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._calls: Counter[tuple[str, bool]] = Counter()
        self._lock = threading.Lock()

    def count(self, tenant_id: str, *, admitted: bool) -> None:
        """Count a call that the rate limit has admitted or refused."""
        if self._services.settings.metrics_by_tenant:
            with self._lock:
                self._calls[tenant_id, admitted] += 1

    def read(self) -> list[Usage]:
        """The figures of `default`, and of every other open tenant."""
        found = [self._usage(DEFAULT_TENANT, DEFAULT_TENANT, quota=0)]
        for tenant in tenants.every(self._services.database):
            if tenant.state == "open":
                quota = quota_of(tenant, self._services.settings)
                found.append(self._usage(tenant.id, tenant.name, quota))
        return found

    def _usage(self, tenant_id: str, name: str, quota: int) -> Usage:
        memories = tenants.count_memories(self._services.database.for_tenant(tenant_id))
        admitted = self._calls[tenant_id, True]
        rate_limited = self._calls[tenant_id, False]
        return Usage(name, memories, quota, admitted, rate_limited)
