"""Partitions opened into memory. Nothing searchable is on disk.

A caller passes the partition's row as it has just read it, and the cache catches up to that generation before it
answers. That is what makes a write or an erasure in one process hold in all the others.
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
    index: Index = field(default_factory=Index)
    generation: int = 0
    removals: int = 0
    nbytes: int = 0
    payload_bytes: int = 0
    damaged: set[str] = field(default_factory=set)
    derived: Any = (
        None  # what the owner built from the items; dropped when anything leaves the partition
    )
    large: Any = None  # set if the partition is too large to open: then `index` is empty, and this finds candidates
    lock: threading.Lock = field(default_factory=threading.Lock)


class PartitionCache:
    """`load(ids, opened)` gives the items of those of the memories that open. `weigh(item)` is its payload's size.

    `instead(partition, cached)`, if set, may give a stand-in for a partition that must not be opened.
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
        self.proxy_for: Callable[[Partition, OpenPartition | None], OpenPartition | None] | None = (
            None
        )

    def get(self, partition: Partition) -> OpenPartition:
        if self.proxy_for and (
            stand_in := self.proxy_for(partition, self._opened.get(partition.id))
        ):
            self.forget([partition.id])
            return stand_in
        with self._lock:
            if (opened := self._opened.get(partition.id)) is None:
                opened = self._opened[partition.id] = OpenPartition()
            self._opened.move_to_end(partition.id)
        if opened.generation < partition.generation:
            with opened.lock:
                if opened.generation < partition.generation:
                    self._catch_up(opened, partition)
        return opened

    def forget(self, ids: Iterable[str]) -> None:
        with self._lock:
            for key in ids:
                self._drop(key)

    def drop_changed(self) -> None:
        """Let go of partitions that something has left, so that erased data does not wait in memory for a search."""
        with self._lock:
            cached = dict(self._opened)
        for partition in partitions.read(self._database, cached).values():
            if partition.state != "open":
                self.forget([partition.id])
            elif partition.removals != cached[partition.id].removals:
                self.get(partition)

    def _catch_up(self, opened: OpenPartition, partition: Partition) -> None:
        index, payload = opened.index, opened.payload_bytes
        changed = partitions.changed_since(self._database, partition.id, opened.generation)
        gone: set[str] = set()
        if partition.removals != opened.removals and opened.generation:
            present = set(partitions.changed_since(self._database, partition.id, 0))
            gone, opened.derived = set(index.ids()) - present, None
            opened.damaged &= present
        for start in range(0, len(changed), _PAGE):
            page = changed[start : start + _PAGE]
            items = self._load(page, opened)
            gone |= set(page) - {item.id for item in items}
            payload += sum(map(self._weigh, items)) - self._weight(
                index, [item.id for item in items]
            )
            index.put(items)
        payload -= self._weight(index, list(gone))
        index.remove(gone)
        opened.generation, opened.removals, opened.payload_bytes = (
            partition.generation,
            partition.removals,
            payload,
        )
        with self._lock:
            if self._opened.get(partition.id) is opened:
                size = index.nbytes + payload + _OVERHEAD_BYTES
                self.nbytes, opened.nbytes = self.nbytes + size - opened.nbytes, size
            while self.nbytes > self._max_bytes and len(self._opened) > 1:
                self._drop(next(key for key in self._opened if key != partition.id))

    def _weight(self, index: Index, ids: list[str]) -> int:
        return sum(self._weigh(item) for item in map(index.get, ids) if item is not None)

    def _drop(self, key: str) -> None:
        if (opened := self._opened.pop(key, None)) is not None:
            self.nbytes -= opened.nbytes
