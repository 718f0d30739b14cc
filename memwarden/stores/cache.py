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


class PartitionCache:
    """Keeps the most recently used partitions open, within `max_bytes`.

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
        self._max_bytes = max_bytes
        self._opened: OrderedDict[str, OpenPartition] = OrderedDict()
        self._lock = threading.Lock()
        self.nbytes = 0
        self.proxy_for: Proxy | None = None

    def get(self, partition: Partition) -> OpenPartition:
        """The partition, opened and at least as new as the given row."""
        if self.proxy_for is not None:
            proxy = self.proxy_for(partition, self._opened.get(partition.id))
            if proxy is not None:
                self.forget([partition.id])
                return proxy
        with self._lock:
            opened = self._opened.get(partition.id)
            if opened is None:
                opened = OpenPartition()
                self._opened[partition.id] = opened
            self._opened.move_to_end(partition.id)
        if opened.generation < partition.generation:
            with opened.lock:
                if opened.generation < partition.generation:
                    self._catch_up(opened, partition)
                    self._count_and_evict(opened, partition.id)
        return opened

    def forget(self, ids: Iterable[str]) -> None:
        """Close these partitions."""
        with self._lock:
            for partition_id in ids:
                self._drop(partition_id)

    def drop_changed(self) -> None:
        """Let go of what has left any partition, so that erased data does not stay in memory."""
        with self._lock:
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
        with self._lock:
            if self._opened.get(partition_id) is opened:
                size = opened.index.nbytes + opened.payload_bytes + _OVERHEAD_BYTES
                self.nbytes += size - opened.nbytes
                opened.nbytes = size
            while self.nbytes > self._max_bytes and len(self._opened) > 1:
                self._drop(next(other for other in self._opened if other != partition_id))

    def _weight(self, index: Index, ids: Iterable[str]) -> int:
        total = 0
        for item in map(index.get, ids):
            if item is not None:
                total += self._weigh(item)
        return total

    def _drop(self, partition_id: str) -> None:
        opened = self._opened.pop(partition_id, None)
        if opened is not None:
            self.nbytes -= opened.nbytes
