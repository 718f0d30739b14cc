"""Partitions too large for memory. They are never opened whole: a vector index proposes candidates instead.

The index lags by about a second. So every lookup also gives all that has changed since the index's mark, and a write
holds at once on every replica. While an index is being built that is most of the partition, a page at a time.
"""

import hashlib
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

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
_TO_LEARN_FROM, _NEIGHBOURS = 3, 20

_taggers: list[Tagger] = []


def tagger(function: Tagger) -> Tagger:
    """Register a function that gives the tags by which a memory must be found exactly."""
    _taggers.append(function)
    return function


def tags_of(item: Item) -> list[Tag]:
    return [tag for function in _taggers for tag in function(item)]


@dataclass(slots=True)
class _Recent:
    """The tags of what has changed since a mark, as hashes, so that a batch of writes reads those changes once."""

    mark: int
    generation: int
    ids: dict[int, set[str]] = field(default_factory=lambda: defaultdict(set))
    lock: threading.Lock = field(default_factory=threading.Lock)


class ExternalIndex:
    """The vector index of one installation, and which partitions it follows."""

    def __init__(
        self, index: VectorIndex, database: Database, vault: Vault, models: Models, load: Load, threshold: int
    ) -> None:
        self.index, self.database, self.vault, self.load, self.threshold = index, database, vault, load, threshold
        self._models = models
        self.recent: dict[str, _Recent] = {}

    @cached_property
    def space(self) -> str:
        return hashlib.sha256(self._models.embedder.name.encode()).hexdigest()[:12]

    def proxy_for(self, partition: Partition, cached: OpenPartition | None) -> OpenPartition | None:
        """What stands in for a partition that is large, or has just become so. Its own `index` is empty."""
        marks = external_copies.marks(self.database, partition.id)
        if not marks:
            size, generation = (len(cached.index), cached.generation) if cached else (0, 0)
            if generation < partition.generation:
                size += external_copies.count_changed(self.database, partition.id, generation, self.threshold)
            if size < self.threshold:
                return None
        if self.space not in marks:
            self.database.write(lambda tx: external_copies.enrol(tx, partition.id, self.space))
        opened = OpenPartition(generation=partition.generation, removals=partition.removals)
        opened.large = large = LargePartition(self, partition, marks.get(self.space, 0), opened.damaged)
        opened.derived = _LookedUp(large)
        return opened

    def opaque(self, *parts: str | None) -> str:
        return self.vault.fingerprint("vector index", orjson.dumps(parts).decode())

    def points(self, partition: str, item: Item, key_id: str) -> list[Point]:
        """No point for a memory that another model embedded."""
        label, name = item.label, self.opaque(partition)
        columns = (item.id, "/".join(label.cell), self.opaque(partition, audience_of(label)), item.state)
        task = self.opaque(partition, item.task)
        session = self.opaque(partition, item.session) if label.kind == "working" else ""
        times = item.occurred_at, NEVER if item.expires_at is None else min(item.expires_at, NEVER)
        chunks = () if item.vectors is None else item.vectors
        return [Point(name, key_id, at, *columns, task, session, *times, vector) for at, vector in enumerate(chunks)]


class LargePartition:
    """One large partition, for one request. All that it gives are candidates: the caller must filter them."""

    def __init__(self, large: ExternalIndex, partition: Partition, mark: int, damaged: set[str]) -> None:
        self._large, self._mark, self._damaged = large, mark, damaged
        self.id, self._generation = partition.id, partition.generation

    def opaque(self, name: str | None) -> str:
        return self._large.opaque(self.id, name)

    def pages(self, after: str = "") -> Iterator[list[Item]]:
        """Every memory, by id."""
        while ids := external_copies.present(self._large.database, self.id, after):
            yield self.items(ids)
            after = ids[-1]

    def changed(self) -> Iterator[list[Item]]:
        """What the index may lack."""
        return self._since(self._mark)

    def nearest(self, vector: np.ndarray, where: Where, count: int) -> tuple[list[Item], bool]:
        """The memories of the nearest points, and whether more points may pass the filters."""
        large = self._large
        if not self._mark or not all(where.one_of.values()):
            return [], False
        where = where._replace(one_of=where.one_of | {"partition": [large.opaque(self.id)]})
        ids = large.index.nearest(large.space, quantise(vector.reshape(1, -1))[0], where, count)
        self._check_mark()
        return self.items(set(ids)), len(ids) >= count

    def tagged(self, tag: Tag, keep: Callable[[Item], bool]) -> list[Item]:
        """The memories that `keep` accepts, which must all have been indexed with this tag."""
        ids = external_copies.tagged(self._large.database, self.id, self._large.opaque(self.id, *tag))
        self._check_mark()
        recent = self._large.recent.get(self.id)
        if recent is None or recent.mark != self._mark:
            recent = self._large.recent[self.id] = _Recent(self._mark, self._mark)
        with recent.lock:
            if recent.generation < self._generation:
                for item in (item for page in self._since(recent.generation) for item in page):
                    for one in tags_of(item):
                        recent.ids[hash(tuple(one))].add(item.id)
                recent.generation = self._generation
            ids += recent.ids.get(hash(tuple(tag)), ())
        return list(filter(keep, self.items(set(ids))))

    def around(self, vectors: Iterable[np.ndarray], label: Label, now: int) -> list[Item]:
        """The active memories of one audience that are nearest to these vectors, or not yet indexed."""
        where = Where({"audience": [self.opaque(audience_of(label))], "state": ["active"]}, now)
        pages = [*(self.nearest(vector, where, _NEIGHBOURS)[0] for vector in vectors), next(self.changed(), [])]
        return list({item.id: item for page in pages for item in page}.values())

    def holding(self, terms: Collection[str], each: int) -> list[Item]:
        """For each term of a detected value, the newest memories that hold it, from the vault's blind index."""
        groups = self._large.vault.records.holding_each(terms, KEYS_A_VALUE) if terms else []
        here = external_copies.holders(self._large.database, self.id, [key_id for keys in groups for key_id in keys])
        return self.items({one for keys in groups for one in [here[key] for key in keys if key in here][:each]})

    def values_in(self, text: str) -> Iterable[tuple[str, str]]:
        terms = {self._large.vault.fingerprint("term", term) for term in {term for _, _, term in query_terms(text)}}
        opened = (item.payload for item in self.holding(terms, _TO_LEARN_FROM) if not item.payload.withheld)
        return {(str(value.spelling), value.type) for one in opened for value in one.values if value.spelling}

    def items(self, ids: Collection[str]) -> list[Item]:
        loaded = self._large.load(ids, self._damaged) if ids else []
        return [item for item in loaded if self.id in item.payload.record.partitions]

    def _since(self, generation: int) -> Iterator[list[Item]]:
        if not generation:
            return self.pages()
        ids = partitions.changed_since(self._large.database, self.id, generation)
        return (self.items(ids[start : start + PAGE]) for start in range(0, len(ids), PAGE))

    def _check_mark(self) -> None:
        if external_copies.marks(self._large.database, self.id).get(self._large.space, 0) < self._mark:
            raise Stale  # a rebuild began


class _LookedUp(KnownValues):
    """The values of a large partition's memories. It learns those that a text could hold when it meets the text."""

    def __init__(self, partition: LargePartition) -> None:
        super().__init__()
        self._partition = partition

    def __len__(self) -> int:
        return max(super().__len__(), 1)

    def claims(self, plain: str) -> Iterator[Claim]:
        for spelling, token_type in self._partition.values_in(plain):
            self.add(spelling, token_type)
        return super().claims(plain)
