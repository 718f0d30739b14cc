"""A token bucket for each principal: in Redis if there is one, else in this process."""

import math
import threading
from collections import OrderedDict
from contextlib import suppress
from time import monotonic

from memwarden.errors import RateLimited, Unavailable
from memwarden.gateway.core.caller import END_USER, Caller
from memwarden.gateway.core.services import Services

MAX_BUCKETS = 20_000


class RateLimit:
    """Keeps each principal to `rate_limit_per_second`."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._rate = services.settings.rate_limit_per_second
        self._burst = services.settings.rate_limit_burst or math.ceil(2 * self._rate)
        # What is left, and when it was counted. The idlest comes first.
        self._buckets: OrderedDict[str, tuple[float, float]] = OrderedDict()
        self._lock = threading.Lock()

    def admit(self, caller: Caller) -> None:
        """Raise `RateLimited` if the caller's bucket is empty."""
        if caller.built_in or not self._rate:
            return
        name = caller.principal.name
        if name == END_USER:  # many people under one name, and none may use up another's share
            name += self._services.vault.fingerprint("rate limit", caller.subject or "")
        wait = self._take(name)
        if wait:
            raise RateLimited(
                f"This principal may make {self._rate:g} requests a second. "
                "Wait, or raise `rate_limit_per_second`.",
                wait,
            )

    def _take(self, name: str) -> float:
        """0 if the request is admitted, else the seconds until one would be."""
        if self._services.redis is not None:
            # While Redis is down, each process keeps the limit by itself.
            with suppress(Unavailable):
                return self._services.redis.take(name, self._rate, self._burst)
        with self._lock:
            now = monotonic()
            left, then = self._buckets.pop(name, (self._burst, now))
            left = min(self._burst, left + (now - then) * self._rate)
            wait = 0.0
            if left >= 1:
                left -= 1
            else:
                wait = (1 - left) / self._rate
            self._buckets[name] = (left, now)
            if len(self._buckets) > MAX_BUCKETS:
                self._buckets.popitem(last=False)
        return wait
