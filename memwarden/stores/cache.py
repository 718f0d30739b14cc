"""Partitions opened into memory. Nothing searchable is on disk.

A caller passes the partition's row as it has just read it, and the cache catches up to that
generation before it answers. That makes a write or an erasure in one process hold in all others.
"""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from memwarden.database import Database
from memwarden.stores import partitions
from memwarden.stores.partitions import Partition
from memwarden.stores.search import Index, Item

_PAGE = 2000
_OVERHEAD_BYTES = 4096


@dataclass(slots=True, eq=False)
class OpenPartition:
    """A partition's memories, as they were at one generation."""

    index: Index = field(default_factory=Index)
    generation: int = 0
    removals: int = 0
    nbytes: int = 0
    payload_bytes: int = 0
    damaged: set[str] = field(default_factory=set)
    # What the cache's owner built from the items. It is dropped when any leaves the partition.
    derived: Any = None
    # Set if the partition is too large to open. Then `index` is empty, and this finds candidates.
    large: Any = None
    lock: threading.Lock = field(default_factory=threading.Lock)


Proxy = Callable[[Partition, OpenPartition | None], OpenPartition | None]


@dataclass(slots=True, eq=False)
class _Room:
    """The memory that the caches of all tenants share."""

    max_bytes: int
    nbytes: int = 0
    # Each open partition's cache and id, the least recently used first.
    used: "OrderedDict[tuple[PartitionCache, str], None]" = field(default_factory=OrderedDict)
    lock: threading.Lock = field(default_factory=threading.Lock)


class PartitionCache:
    """Keeps one tenant's most recently used partitions open, within `max_bytes`.

    - `load(ids, opened)` gives the items of those of the memories that open.
    - `weigh(item)` is the size of an item's payload.
    - `proxy_for(partition, cached)`, if set, may give a proxy for a partition too large to open.
    """

    def __init__(
        self,
        database: Database,
        load: Callable[[list[str], OpenPartition], list[Item]],
        weigh: Callable[[Item], int],
        max_bytes: int,
    ) -> None:
        self._database = database
        self._load = load
        self._weigh = weigh
        self._room = _Room(max_bytes)
        self._opened: dict[str, OpenPartition] = {}
        self.proxy_for: Proxy | None = None

    @property
    def nbytes(self) -> int:
        """The size of what is open, here and in the caches that share its room."""
        return self._room.nbytes

    def share_room_with(self, other: "PartitionCache") -> None:
        """Before the first use: count towards another cache's `max_bytes`."""
        self._room = other._room

    def is_empty(self) -> bool:
        """Whether no partition is open."""
        return not self._opened

    def clear(self) -> None:
        """Close every partition."""
        self.forget(list(self._opened))

    def get(self, partition: Partition) -> OpenPartition:
        """The partition, opened and at least as new as the given row."""
        if self.proxy_for is not None:
            proxy = self.proxy_for(partition, self._opened.get(partition.id))
            if proxy is not None:
                self.forget([partition.id])
                return proxy
        with self._room.lock:
            opened = self._opened.get(partition.id)
            if opened is None:
                opened = OpenPartition()
                self._opened[partition.id] = opened
                self._room.used[self, partition.id] = None
            self._room.used.move_to_end((self, partition.id))
        if opened.generation < partition.generation:
            with opened.lock:
                if opened.generation < partition.generation:
                    self._catch_up(opened, partition)
                    self._count_and_evict(opened, partition.id)
        return opened

    def forget(self, ids: Iterable[str]) -> None:
        """Close these partitions."""
        with self._room.lock:
            for partition_id in ids:
                self._drop(partition_id)

    def drop_changed(self) -> None:
        """Let go of what has left any partition, so that erased data does not stay in memory."""
        with self._room.lock:
            cached = dict(self._opened)
        for partition in partitions.read(self._database, cached).values():
            if partition.state != "open":
                self.forget([partition.id])
            elif partition.removals != cached[partition.id].removals:
                self.get(partition)

    def _catch_up(self, opened: OpenPartition, partition: Partition) -> None:
        index = opened.index
        payload_bytes = opened.payload_bytes
        changed = partitions.changed_since(self._database, partition.id, opened.generation)

        gone: set[str] = set()
        if partition.removals != opened.removals and opened.generation:
            present = set(partitions.changed_since(self._database, partition.id, 0))
            gone = set(index.ids()) - present
            opened.derived = None
            opened.damaged &= present

        for start in range(0, len(changed), _PAGE):
            page = changed[start : start + _PAGE]
            items = self._load(page, opened)
            loaded = {item.id for item in items}
            gone |= set(page) - loaded
            payload_bytes -= self._weight(index, loaded)
            payload_bytes += sum(map(self._weigh, items))
            index.put(items)

        payload_bytes -= self._weight(index, gone)
        index.remove(gone)
        opened.generation = partition.generation
        opened.removals = partition.removals
        opened.payload_bytes = payload_bytes

    def _count_and_evict(self, opened: OpenPartition, partition_id: str) -> None:
        """Note a partition's new size, and close the least recently used others until all fit."""
        room = self._room
        with self._room.lock:
            if self._opened.get(partition_id) is opened:
                size = opened.index.nbytes + opened.payload_bytes + _OVERHEAD_BYTES
                room.nbytes += size - opened.nbytes
                opened.nbytes = size
            while room.nbytes > room.max_bytes and len(room.used) > 1:
                cache, oldest = next(one for one in room.used if one != (self, partition_id))
                cache._drop(oldest)

    def _weight(self, index: Index, ids: Iterable[str]) -> int:
        total = 0
        for item in map(index.get, ids):
            if item is not None:
                total += self._weigh(item)
        return total

    def _drop(self, partition_id: str) -> None:
        opened = self._opened.pop(partition_id, None)
        if opened is not None:
            del self._room.used[self, partition_id]
            self._room.nbytes -= opened.nbytes
