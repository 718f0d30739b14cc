"""One partition in memory: its items, their vectors and their terms.

Invariants:
- A row is written once and never changed, and arrays grow only past their end. So a search reads a
  `Snapshot` without a lock while the index changes.
- A row is live if and only if it is in `Snapshot.order`. Dead rows are dropped once they are a
  quarter of the table.
"""

import sys
import threading
from array import array
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import partial
from typing import Any, Literal

import numpy as np

from memwarden.errors import Invalid
from memwarden.model import Label
from memwarden.stores.search import text
from memwarden.stores.search.model import Item

# Label, subjects and state: all that `Filter.admits` sees of an item.
Group = tuple[Label, tuple[str, ...], str]

NONE = -1  # the code of an absent session, task or speaker
_NEVER = 2**63 - 1  # the expiry of an item that has none

# Estimates of memory use, for `Index.nbytes`.
_BYTES_PER_INDEX = 4_000
_BYTES_PER_ITEM = 600  # the item, its id, label, numbers, array header and entry among the rows
_BYTES_PER_VALUE = 90
_BYTES_PER_POSTING = 5
_BYTES_PER_KEY = 200  # a term, session or group, with its dictionary entry


class Column(IntEnum):
    """The numbers that an index keeps for each row."""

    GROUP = 0  # a position in `Snapshot.groups`
    EXPIRES_AT = 1
    TASK = 2  # a code from `Snapshot.codes`, as are SESSION and SPEAKER
    OCCURRED_AT = 3
    SESSION = 4
    SPEAKER = 5
    LENGTH = 6  # in words
    ASKS = 7  # 1 if the text has a question mark
    HAS_TIME_WORD = 8
    EMBEDDED = 9
    UTC_OFFSET = 10


class PoolCache:
    """What the latest search computed from its eligible rows. See `Pool.derived`."""

    def __init__(self) -> None:
        # One attribute, so that no thread can see the key of one search with the values of another.
        self._latest: tuple[object, dict[Any, Any]] = (None, {})

    def values_for(self, key: object) -> dict[Any, Any]:
        """Return the values kept under `key`. Another key than the latest starts afresh."""
        latest_key, values = self._latest
        if latest_key != key:
            values = {}
            self._latest = (key, values)
        return values


@dataclass(frozen=True, slots=True)
class Snapshot:
    """An index at one moment. Only `items`, `codes` and `postings` may have grown since."""

    order: np.ndarray  # the live rows, by session, time and id
    items: Sequence[Item | None]
    columns: np.ndarray  # int64 [row, Column]
    groups: Sequence[Group]
    codes: Mapping[str, int]  # of sessions, tasks and speakers
    postings: Mapping[str, "array[int]"]  # the rows that hold each term
    vectors: np.ndarray  # int8 [chunk, dimension]
    inverse_norms: np.ndarray  # of each chunk
    chunk_rows: np.ndarray  # the row of each chunk
    # Identifies the snapshot in a cache key, without keeping its items in memory.
    identity: object = field(default_factory=object)
    pool_cache: PoolCache = field(default_factory=PoolCache)

    def item(self, row: int) -> Item:
        """Return the item in a live row."""
        item = self.items[row]
        if item is None:
            raise LookupError("a dead row was read")
        return item

    def occurrences(self, term: str) -> np.ndarray:
        """Return the rows that hold the term, dead ones too, once for each occurrence."""
        posting = self.postings.get(term)
        if not posting:
            return np.empty(0, np.intc)
        rows = np.frombuffer(posting.tobytes(), np.intc)  # a copy, since the posting may grow
        return rows[: rows.searchsorted(len(self.columns))]


class _GrowingArray:
    """An array that can be appended to, and whose earlier views stay as they were."""

    def __init__(self, dtype: type, *shape: int, order: Literal["C", "F"] = "C") -> None:
        self._order = order
        self._buffer: np.ndarray = np.empty((0, *shape), dtype)
        self.filled = self._buffer

    def extend(self, rows: np.ndarray) -> None:
        """Append rows. A full buffer is replaced by one with a quarter to spare."""
        start = len(self.filled)
        end = start + len(rows)
        if end > len(self._buffer):
            shape = (end + start // 4, *rows.shape[1:])
            self._buffer = np.empty(shape, self._buffer.dtype, self._order)
            if start:
                self._buffer[:start] = self.filled
        self._buffer[start:end] = rows
        self.filled = self._buffer[:end]

    @property
    def nbytes(self) -> int:
        """The size of the buffer, with its spare room."""
        return self._buffer.nbytes


class _Table:
    """The rows of an index. The caller holds the index's lock."""

    def __init__(self) -> None:
        self.rows: dict[str, int] = {}  # the live rows, by memory id
        self.items: list[Item | None] = []  # by row; None in a dead row
        self.order = np.empty(0, np.intp)
        self.subjects: Counter[str] = Counter()
        self.groups: dict[Group, int] = {}
        self.codes: dict[str, int] = {}
        self.postings: defaultdict[str, array[int]] = defaultdict(partial(array, "i"))
        self.columns = _GrowingArray(np.int64, len(Column), order="F")
        self.vectors = _GrowingArray(np.int8, 0)
        self.inverse_norms = _GrowingArray(np.float32)
        self.chunk_rows = _GrowingArray(np.intp)
        self.item_bytes = 0

    def snapshot(self) -> Snapshot:
        """Return the table as it is now. No array is copied."""
        return Snapshot(
            order=self.order,
            items=self.items,
            columns=self.columns.filled,
            groups=list(self.groups),
            codes=self.codes,
            postings=self.postings,
            vectors=self.vectors.filled,
            inverse_norms=self.inverse_norms.filled,
            chunk_rows=self.chunk_rows.filled,
        )

    def live_items(self) -> list[Item]:
        """Return the items that have not been dropped, in the order of their rows."""
        return [item for item in self.items if item]

    def add(self, items: list[Item]) -> None:
        """Append items whose ids are not in the table."""
        if not items:
            return
        first_row = len(self.items)
        columns = [self._add_row(item) for item in items]
        self.columns.extend(np.array(columns, np.int64))
        self._add_vectors(items, first_row)

        new_rows = sorted(range(first_row, len(self.items)), key=self._sort_key)
        places = []
        for row in new_rows:
            places.append(bisect_left(self.order, self._sort_key(row), key=self._sort_key))
        self.order = np.insert(self.order, places, new_rows)

    def drop(self, ids: Iterable[str]) -> None:
        """Mark the rows of these ids as dead. Unknown ids are ignored."""
        dead_rows = []
        for memory_id in ids:
            if memory_id in self.rows:
                dead_rows.append(self.rows.pop(memory_id))
        if not dead_rows:
            return
        self.items = list(self.items)  # earlier snapshots keep the old list
        for row in dead_rows:
            item = self.items[row]
            if item:
                self.subjects.subtract(item.subjects)
                self.item_bytes -= _size(item)
            self.items[row] = None
        self.order = self.order[~np.isin(self.order, dead_rows)]

    def _add_row(self, item: Item) -> tuple[int, ...]:
        """Give the item the next row, and return that row's values in the order of `Column`."""
        row = len(self.items)
        self.rows[item.id] = row
        self.items.append(item)
        for subject in item.subjects:
            self.subjects[subject] += 1

        analysis = item.languages.analyse(item.text)
        terms = analysis.terms()
        for digest in item.value_terms:
            terms.append(text.value_term(digest))
        for term in terms:
            self.postings[term].append(row)
        self.item_bytes += _size(item) + _BYTES_PER_POSTING * len(terms)

        group = self.groups.setdefault((item.label, item.subjects, item.state), len(self.groups))
        expires_at = item.expires_at
        if expires_at is None:
            expires_at = _NEVER
        return (
            group,
            expires_at,
            self._code(item.task),
            item.occurred_at,
            self._code(item.session),
            self._code(text.speaker(item.text, item.value_terms, item.languages.stems)),
            len(analysis.words) + len(item.value_terms),
            "?" in item.text,
            text.has_time_word(terms),
            item.vectors is not None,
            item.utc_offset,
        )

    def _add_vectors(self, items: list[Item], first_row: int) -> None:
        rows = []
        chunks = []
        chunk_counts = []
        for row, item in enumerate(items, first_row):
            if item.vectors is not None:
                rows.append(row)
                chunks.append(item.vectors)
                chunk_counts.append(len(item.vectors))
        if not rows:
            return
        vectors = np.concatenate(chunks)
        squared_norms = np.einsum("ij,ij->i", vectors, vectors, dtype=np.int32)
        self.vectors.extend(vectors)
        self.inverse_norms.extend(1 / np.sqrt(np.maximum(squared_norms, 1)))
        self.chunk_rows.extend(np.repeat(rows, chunk_counts))

    def _code(self, name: str | None) -> int:
        if name is None:
            return NONE
        return self.codes.setdefault(name, len(self.codes))

    def _sort_key(self, row: int) -> tuple[str, int, str]:
        item = self.items[row]
        if item is None:
            return ("", 0, "")
        return (item.session or "", item.occurred_at, item.id)


class Index:
    """The searchable form of one partition. Safe to search while it is being changed."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._table = _Table()
        self._snapshot: Snapshot | None = None

    def put(self, items: Iterable[Item]) -> None:
        """Add the items, replacing any with the same ids. A search sees all of this or none."""
        by_id = {item.id: item for item in items}
        with self._lock:
            dimensions = self._table.vectors.filled.shape[1]
            _check_vectors(by_id.values(), dimensions)
            self._change(to_remove=by_id, to_add=list(by_id.values()))

    def remove(self, ids: Iterable[str]) -> None:
        """Remove the items with these ids. Unknown ids are ignored."""
        to_remove = list(ids)
        with self._lock:
            self._change(to_remove=to_remove, to_add=[])

    def get(self, id: str) -> Item | None:
        """Return the item with this id, if there is one."""
        with self._lock:
            row = self._table.rows.get(id)
            if row is None:
                return None
            return self._table.items[row]

    def ids(self) -> list[str]:
        """Return the ids of all items."""
        with self._lock:
            return list(self._table.rows)

    def items(self) -> list[Item]:
        """Return all items, unfiltered."""
        with self._lock:
            return self._table.live_items()

    def expired(self, now: int) -> list[Item]:
        """Return the items whose time is up, unfiltered."""
        snapshot = self.snapshot()
        is_over = snapshot.columns[:, Column.EXPIRES_AT] <= now
        if not is_over.any():
            return []
        return [snapshot.item(row) for row in snapshot.order[is_over[snapshot.order]].tolist()]

    def __len__(self) -> int:
        with self._lock:
            return len(self._table.rows)

    @property
    def subjects(self) -> set[str]:
        """The subjects of at least one item."""
        with self._lock:
            return {subject for subject, count in self._table.subjects.items() if count > 0}

    @property
    def nbytes(self) -> int:
        """About how much memory the index holds.

        A payload counts as its `sys.getsizeof`, so give it a `__sizeof__`.
        """
        table = self._table
        key_count = len(table.postings) + len(table.codes) + len(table.groups)
        return (
            _BYTES_PER_INDEX
            + _BYTES_PER_KEY * key_count
            + table.item_bytes
            + table.order.nbytes
            + table.columns.nbytes
            + table.vectors.nbytes
            + table.inverse_norms.nbytes
            + table.chunk_rows.nbytes
        )

    def snapshot(self) -> Snapshot:
        """Return the index as it is now. Calls share one snapshot until the next change."""
        with self._lock:
            if self._snapshot is None:
                self._snapshot = self._table.snapshot()
            return self._snapshot

    def _change(self, to_remove: Iterable[str], to_add: list[Item]) -> None:
        self._snapshot = None
        self._table.drop(to_remove)
        row_count = len(self._table.items)
        dead_count = row_count - len(self._table.rows)
        if 4 * dead_count > row_count:  # rebuild the table without its dead rows
            to_add = self._table.live_items() + to_add
            self._table = _Table()
        self._table.add(to_add)


def _size(item: Item) -> int:
    size = _BYTES_PER_ITEM + sys.getsizeof(item.text) + sys.getsizeof(item.payload)
    size += _BYTES_PER_VALUE * len(item.value_terms)
    if item.vectors is not None:
        size += item.vectors.nbytes
    return size


def _check_vectors(items: Iterable[Item], dimensions: int) -> None:
    """Refuse vectors that do not fit the index. `dimensions` is 0 while it holds none."""
    for item in items:
        if item.vectors is None:
            continue
        if item.vectors.dtype != np.int8 or item.vectors.ndim != 2 or not item.vectors.size:
            raise Invalid(
                "A memory's vectors must be an int8 array of [chunks, dimensions], "
                "as an embedder makes it."
            )
        if not dimensions:
            dimensions = item.vectors.shape[1]
        if item.vectors.shape[1] != dimensions:
            raise Invalid(
                "Vectors of two sizes cannot share an index. Re-embed the memories with one model."
            )
