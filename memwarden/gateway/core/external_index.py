"""Partitions too large for memory. They are never opened whole: a vector index proposes candidates.

The index lags by about a second. Its mark is the generation that it has reached. Every lookup also
gives all that has changed since the mark, so a write holds at once on every replica. While an index
is being built that is most of the partition, a page at a time.
"""

import hashlib
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

import numpy as np
import orjson

from memwarden.database import Database, Stale
from memwarden.gateway.core.models import Models
from memwarden.keyvault import Vault
from memwarden.model import Label
from memwarden.redaction import KnownValues, query_terms
from memwarden.redaction.spans import Claim
from memwarden.stores import external_copies, partitions
from memwarden.stores.cache import OpenPartition
from memwarden.stores.indexes import NEVER, Point, VectorIndex, Where
from memwarden.stores.partitions import Partition
from memwarden.stores.record import audience_of
from memwarden.stores.search import Item
from memwarden.stores.search.vectors import quantise

Load = Callable[[Collection[str], set[str]], list[Item]]  # ids, and where to note the damaged ones
Tag = Sequence[str | None]
Tagger = Callable[[Item], Iterable[Tag]]

PAGE = 1000
KEYS_A_VALUE = 2000  # of the whole vault's records that hold a value, the newest that are looked at
_MEMORIES_A_TERM = 3  # how many memories a value's spellings are learnt from
_NEIGHBOURS = 20

_taggers: list[Tagger] = []


def tagger(function: Tagger) -> Tagger:
    """Register a function that gives the tags by which a memory must be found exactly."""
    _taggers.append(function)
    return function


def tags_of(item: Item) -> list[Tag]:
    """All the tags by which this memory must be found."""
    tags: list[Tag] = []
    for function in _taggers:
        tags.extend(function(item))
    return tags


@dataclass(slots=True)
class _Recent:
    """The hashed tags of what has changed since a mark, so that a batch reads the changes once."""

    mark: int
    generation: int
    ids: dict[int, set[str]] = field(default_factory=lambda: defaultdict(set))
    lock: threading.Lock = field(default_factory=threading.Lock)


class ExternalIndex:
    """The vector index of one installation, and which partitions it follows."""

    def __init__(
        self,
        index: VectorIndex,
        database: Database,
        vault: Vault,
        models: Models,
        load: Load,
        threshold: int,
    ) -> None:
        self.index = index
        self.database = database
        self.vault = vault
        self.load = load
        self.threshold = threshold
        self.recent: dict[str, _Recent] = {}
        self._models = models

    @cached_property
    def space(self) -> str:
        """The name under which the index keeps this embedder's vectors."""
        return hashlib.sha256(self._models.embedder.name.encode()).hexdigest()[:12]

    def proxy_for(self, partition: Partition, cached: OpenPartition | None) -> OpenPartition | None:
        """What stands in for a partition that is large, or has just become so. It holds no item."""
        marks = external_copies.marks(self.database, partition.id)
        if not marks and self._size(partition, cached) < self.threshold:
            return None
        if self.space not in marks:
            self.database.write(lambda tx: external_copies.enrol(tx, partition.id, self.space))
        opened = OpenPartition(generation=partition.generation, removals=partition.removals)
        large = LargePartition(self, partition, marks.get(self.space, 0), opened.damaged)
        opened.large = large
        opened.derived = _LookedUp(large)
        return opened

    def opaque(self, *parts: str | None) -> str:
        """A name that tells the index nothing."""
        return self.vault.fingerprint("vector index", orjson.dumps(parts).decode())

    def points(self, partition: str, item: Item, key_id: str) -> list[Point]:
        """A memory's points. It has none if another model embedded it."""
        if item.vectors is None:
            return []
        label = item.label
        session = ""
        if label.kind == "working":
            session = self.opaque(partition, item.session)
        expires_at = NEVER
        if item.expires_at is not None:
            expires_at = min(item.expires_at, NEVER)
        columns = (
            item.id,
            "/".join(label.cell),
            self.opaque(partition, audience_of(label)),
            item.state,
            self.opaque(partition, item.task),
            session,
            item.occurred_at,
            expires_at,
        )
        name = self.opaque(partition)
        points = []
        for chunk, vector in enumerate(item.vectors):
            points.append(Point(name, key_id, chunk, *columns, vector))
        return points

    def _size(self, partition: Partition, cached: OpenPartition | None) -> int:
        """At least the number of its memories, or the threshold if it has more."""
        size = 0
        generation = 0
        if cached is not None:
            size = len(cached.index)
            generation = cached.generation
        if generation < partition.generation:
            size += external_copies.count_changed(
                self.database, partition.id, generation, self.threshold
            )
        return size


class LargePartition:
    """One large partition, for one request. It gives candidates, which the caller must filter."""

    def __init__(
        self, external: ExternalIndex, partition: Partition, mark: int, damaged: set[str]
    ) -> None:
        self.id = partition.id
        self._external = external
        self._database = external.database
        self._mark = mark
        self._damaged = damaged
        self._generation = partition.generation

    def opaque(self, name: str | None) -> str:
        """A name as the index has it in this partition."""
        return self._external.opaque(self.id, name)

    def pages(self, after: str = "") -> Iterator[list[Item]]:
        """Every memory, by id."""
        while True:
            ids = external_copies.present(self._database, self.id, after)
            if not ids:
                return
            yield self.items(ids)
            after = ids[-1]

    def changed(self) -> Iterator[list[Item]]:
        """What the index may lack."""
        return self._since(self._mark)

    def nearest(self, vector: np.ndarray, where: Where, count: int) -> tuple[list[Item], bool]:
        """The memories of the nearest points, and whether more points may pass the filters."""
        external = self._external
        if not self._mark or not all(where.one_of.values()):
            return [], False
        where = where._replace(one_of=where.one_of | {"partition": [external.opaque(self.id)]})
        quantised = quantise(vector.reshape(1, -1))[0]
        ids = external.index.nearest(external.space, quantised, where, count)
        self._check_mark()
        return self.items(set(ids)), len(ids) >= count

    def tagged(self, tag: Tag, keep: Callable[[Item], bool]) -> list[Item]:
        """The memories that `keep` accepts, which must all have been indexed with this tag."""
        ids = external_copies.tagged(self._database, self.id, self._external.opaque(self.id, *tag))
        self._check_mark()
        ids += self._recently_tagged(tag)
        return list(filter(keep, self.items(set(ids))))

    def around(self, vectors: Iterable[np.ndarray], label: Label, now: int) -> list[Item]:
        """One audience's active memories that are nearest to these vectors, or not yet indexed."""
        where = Where({"audience": [self.opaque(audience_of(label))], "state": ["active"]}, now)
        found = []
        for vector in vectors:
            items, _ = self.nearest(vector, where, _NEIGHBOURS)
            found += items
        found += next(self.changed(), [])
        return list({item.id: item for item in found}.values())

    def holding(self, terms: Collection[str], each: int) -> list[Item]:
        """For each term of a detected value, the newest memories that hold it."""
        if not terms:
            return []
        groups = self._external.vault.records.holding_each(terms, KEYS_A_VALUE)
        holders = external_copies.holders(self._database, self.id, list(chain(*groups)))
        ids = set()
        for key_ids in groups:
            in_partition = [holders[key_id] for key_id in key_ids if key_id in holders]
            ids.update(in_partition[:each])
        return self.items(ids)

    def values_in(self, text: str) -> Iterable[tuple[str, str]]:
        """The spelling and type of the partition's values that this text could hold."""
        terms = {term for _, _, term in query_terms(text)}
        digests = {self._external.vault.fingerprint("term", term) for term in terms}
        found = set()
        for item in self.holding(digests, _MEMORIES_A_TERM):
            if item.payload.withheld:
                continue
            for value in item.payload.values:
                if value.spelling:
                    found.add((str(value.spelling), value.type))
        return found

    def items(self, ids: Collection[str]) -> list[Item]:
        """Those of the memories that open, and are still in this partition."""
        if not ids:
            return []
        loaded = self._external.load(ids, self._damaged)
        return [item for item in loaded if self.id in item.payload.record.partitions]

    def _recently_tagged(self, tag: Tag) -> list[str]:
        recent = self._external.recent.get(self.id)
        if recent is None or recent.mark != self._mark:
            recent = _Recent(self._mark, self._mark)
            self._external.recent[self.id] = recent
        with recent.lock:
            if recent.generation < self._generation:
                for item in chain.from_iterable(self._since(recent.generation)):
                    for one in tags_of(item):
                        recent.ids[hash(tuple(one))].add(item.id)
                recent.generation = self._generation
            return list(recent.ids.get(hash(tuple(tag)), ()))

    def _since(self, generation: int) -> Iterator[list[Item]]:
        if not generation:
            return self.pages()
        ids = partitions.changed_since(self._database, self.id, generation)
        return (self.items(ids[start : start + PAGE]) for start in range(0, len(ids), PAGE))

    def _check_mark(self) -> None:
        marks = external_copies.marks(self._database, self.id)
        if marks.get(self._external.space, 0) < self._mark:
            raise Stale  # a rebuild began


class _LookedUp(KnownValues):
    """The values of a large partition. It learns those that a text could hold when it meets it."""

    def __init__(self, partition: LargePartition) -> None:
        super().__init__()
        self._partition = partition

    def __len__(self) -> int:
        return max(super().__len__(), 1)

    def claims(self, plain: str) -> Iterator[Claim]:
        """Where the text holds one of the partition's values."""
        for spelling, token_type in self._partition.values_in(plain):
            self.add(spelling, token_type)
        return super().claims(plain)
