"""A token bucket for each principal and tenant: in Redis if there is one, else in this process."""

import math
import threading
from collections import OrderedDict
from contextlib import suppress
from time import monotonic

from memwarden.errors import RateLimited, Unavailable
from memwarden.gateway.core.caller import Caller
from memwarden.gateway.core.services import Services
from memwarden.gateway.core.tables.tenants import Tenant
from memwarden.gateway.core.tenants import rate_of

MAX_BUCKETS = 20_000


class RateLimit:
    """Keeps each principal to `rate_limit_per_second`, and each tenant to its own rate."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._rate = services.settings.rate_limit_per_second
        self._burst = services.settings.rate_limit_burst or math.ceil(2 * self._rate)
        # What is left, and when it was counted. The idlest comes first.
        self._buckets: OrderedDict[str, tuple[float, float]] = OrderedDict()
        self._lock = threading.Lock()

    def admit(self, caller: Caller, tenant: Tenant | None = None) -> None:
        """Raise `RateLimited` if the caller's bucket is empty, or that of its tenant."""
        if caller.built_in:
            return
        prefix = ""
        if tenant is not None:
            prefix = f"{tenant.id}\0"  # no name holds this character
        if self._rate:
            self._admit_principal(caller, prefix)
        if tenant is not None:
            self._admit_tenant(tenant, prefix)

    def _admit_principal(self, caller: Caller, prefix: str) -> None:
        name = caller.limited_as
        if name != caller.principal.name:  # no subject's id goes to Redis
            name = self._services.vault.fingerprint("rate limit", name)
        wait = self._take(prefix + name, self._rate, self._burst)
        if wait:
            raise RateLimited(
                f"This principal may make {self._rate:g} requests a second. "
                "Wait, or raise `rate_limit_per_second`.",
                wait,
            )

    def _admit_tenant(self, tenant: Tenant, bucket: str) -> None:
        rate = rate_of(tenant, self._services.settings)
        if not rate:
            return
        wait = self._take(bucket, rate, 2 * rate)
        if wait:
            raise RateLimited(
                f"This tenant's principals together may make {rate} requests a second. "
                "Wait, or ask the operator for `memwarden tenant limit`.",
                wait,
            )

    def _take(self, name: str, rate: float, burst: int) -> float:
        """0 if the request is admitted, else the seconds until one would be."""
        if self._services.redis is not None:
            # While Redis is down, each process keeps the limit by itself.
            with suppress(Unavailable):
                return self._services.redis.take(name, rate, burst)
        with self._lock:
            now = monotonic()
            left, then = self._buckets.pop(name, (burst, now))
            left = min(burst, left + (now - then) * rate)
            wait = 0.0
            if left >= 1:
                left -= 1
            else:
                wait = (1 - left) / rate
            self._buckets[name] = (left, now)
            if len(self._buckets) > MAX_BUCKETS:
                self._buckets.popitem(last=False)
        return wait
