"""Redis or Valkey: the sealed bodies of working memories, and rate limits that replicas share.

A body's key is `memwarden:INSTALLATION:{PARTITION}:KEY_ID`. The braces are a hash tag, so a cluster
keeps each partition on one node. No command names keys with two tags, and no key holds a name that
a caller chose. For a tenant other than `default`, its tag follows the installation.
"""

import copy
import hashlib
import math
from collections.abc import Callable, Iterable
from operator import methodcaller
from typing import Any, TypeVar

import redis
from redis.exceptions import ReadOnlyError, RedisClusterException, RedisError

from memwarden.database import Outage
from memwarden.errors import Unavailable
from memwarden.model import SECOND
from memwarden.stores.redis_connection import Servers

T = TypeVar("T")

_KEYS_AT_ONCE = 200
_FAILURES = (RedisError, RedisClusterException, OSError)
# A token bucket, kept as the time at which it will be full again, in microseconds on the
# server's clock.
_TAKE = """
local time, step, burst = redis.call('TIME'), tonumber(ARGV[1]), tonumber(ARGV[2])
local now = time[1] * 1000000 + time[2]
local full = math.max(tonumber(redis.call('GET', KEYS[1]) or 0), now) + step
if full - now > step * burst then return full - now - step * burst end
local milliseconds = math.ceil((full - now) / 1000)
redis.call('SET', KEYS[1], string.format('%d', full), 'PX', string.format('%d', milliseconds))
return 0
"""


class Redis:
    """Connects on first use, and finds out by itself whether the server is part of a cluster."""

    def __init__(self, url: str, installation: str) -> None:
        self._servers = Servers(url)
        self._prefix = f"memwarden:{installation}"
        self._client: Any = None
        self._outage = Outage(self._hangs)
        self._owner = self  # of the connections

    def for_tenant(self, tag: str) -> "Redis":
        """The same connections, with keys of one tenant's own."""
        view = copy.copy(self)
        view._prefix = f"{self._prefix}:{tag}"
        return view

    def close(self) -> None:
        """Close the connections."""
        self._outage.close()
        if self._client is not None:
            self._client.close()

    def ping(self) -> None:
        """Raise `Unavailable` unless the server takes a write. A replica would answer a ping."""
        self._run(lambda client: client.set(self._key("ping", "ping"), b"", px=1))

    def put(self, bodies: Iterable[tuple[str, str, bytes, int]]) -> None:
        """Store bodies, each given as partition, key id, sealed bytes and milliseconds to live."""
        to_store = list(bodies)  # a failover makes it start again

        def store(client: Any) -> None:
            batch = client.pipeline(transaction=False)
            for partition, key_id, sealed, milliseconds in to_store:
                batch.set(self._key(partition, key_id), sealed, px=milliseconds)
            batch.execute()

        self._run(store)

    def get(self, places: Iterable[tuple[str, str]]) -> dict[str, bytes]:
        """The bodies that are there, by key id, given partitions and key ids."""
        found = {}
        for batch in self._batches(places):
            bodies = self._run(methodcaller("mget", list(batch)))
            for key_id, body in zip(batch.values(), bodies, strict=True):
                if body is not None:
                    found[key_id] = body
        return found

    def delete(self, places: Iterable[tuple[str, str]]) -> None:
        """Delete bodies, given partitions and key ids."""
        for batch in self._batches(places):
            self._run(methodcaller("delete", *batch))

    def take(self, name: str, per_second: float, burst: int) -> float:
        """Take one token from a shared bucket. Returns 0, or the seconds until there is one."""
        key = self._key(f"rate {name}", "rate")
        step = math.ceil(SECOND / per_second)
        wait = self._run(lambda client: client.eval(_TAKE, 1, key, step, burst))
        return int(wait) / SECOND

    def _key(self, group: str, name: str) -> str:
        hash_tag = hashlib.sha256(group.encode()).hexdigest()[:32]
        return f"{self._prefix}:{{{hash_tag}}}:{name}"

    def _batches(self, places: Iterable[tuple[str, str]]) -> list[dict[str, str]]:
        """Key ids by their keys in Redis, in batches that each have one hash tag."""
        batches = []
        filling: dict[str, dict[str, str]] = {}
        for partition, key_id in places:
            if partition not in filling or len(filling[partition]) == _KEYS_AT_ONCE:
                filling[partition] = {}
                batches.append(filling[partition])
            filling[partition][self._key(partition, key_id)] = key_id
        return batches

    def _run(self, work: Callable[[Any], T]) -> T:
        cause = "no answer"
        if not self._outage.lasts():
            try:
                return self._owner._on_primary(work)
            except _FAILURES as error:
                cause = type(error).__name__
                if _timed_out(error):
                    self._outage.begin()
        raise Unavailable(
            f"Redis failed ({cause}). Check that it runs and has free memory, "
            "and check `redis_url`."
        )

    def _on_primary(self, work: Callable[[Any], T]) -> T:
        client = self._client or self._connect()
        try:
            return work(client)
        except ReadOnlyError:
            # After a failover the open connections lead to the old primary, which is a replica now.
            return work(self._connect())

    def _connect(self) -> Any:
        self._client = self._servers.connect()
        return self._client

    def _hangs(self) -> bool:
        try:
            (self._client or self._connect()).ping()
        except _FAILURES as error:
            return _timed_out(error)
        return False


def _timed_out(error: BaseException | None) -> bool:
    return error is not None and (
        isinstance(error, redis.TimeoutError) or _timed_out(error.__cause__)
    )
