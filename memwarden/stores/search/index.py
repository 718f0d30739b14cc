"""One partition in memory: its items, their vectors and their terms.

Invariants:
- A row is written once and never changed, and arrays grow only past their end. So a search reads a `Snapshot` without
  a lock while the index moves on.
- A row is live if and only if it is in `Snapshot.order`. Dead rows are dropped once they are a quarter of the table.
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

Group = tuple[Label, tuple[str, ...], str]  # label, subjects, state: all that `Filter.admits` sees

NONE = -1  # the code of an absent session, task or speaker
_NEVER = 2**63 - 1
_BYTES_AN_INDEX = 4_000
_BYTES_AN_ITEM = 600  # the item, its id, label, numbers, array header and entry among the rows
_BYTES_A_VALUE = 90
_BYTES_A_KEY = 200  # a term, session or group, with its dictionary entry


class Column(IntEnum):
    GROUP = 0
    EXPIRES_AT = 1
    TASK = 2
    OCCURRED_AT = 3
    SESSION = 4
    SPEAKER = 5
    LENGTH = 6
    ASKS = 7
    TELLS_TIME = 8
    EMBEDDED = 9


@dataclass(frozen=True, slots=True)
class Snapshot:
    """An index at one moment. `items`, `codes` and `postings` may have grown since; the rest has not."""

    order: np.ndarray  # the live rows, by session, time and id
    items: Sequence[Item | None]
    columns: np.ndarray  # int64 [row, Column]
    groups: Sequence[Group]
    codes: Mapping[str, int]  # of sessions, tasks and speakers
    postings: Mapping[str, "array[int]"]
    vectors: np.ndarray  # int8 [chunk, dimension]
    inverse_norms: np.ndarray
    owners: np.ndarray  # the row of each chunk
    identity: object = field(default_factory=object)  # stands for it without keeping its items in memory
    last_pool: list[tuple[object, dict[Any, Any]]] = field(default_factory=lambda: [(None, {})])  # see `Pool.derived`

    def item(self, row: int) -> Item:
        item = self.items[row]
        if item is None:
            raise LookupError("a dead row was read")
        return item

    def occurrences(self, term: str) -> np.ndarray:
        """The rows that hold the term, dead ones too, each as often as it holds it."""
        posting = self.postings.get(term)
        rows = np.frombuffer(posting.tobytes() if posting else b"", np.intc)
        return rows[: rows.searchsorted(len(self.columns))]


class _Growing:
    """An array that can be appended to, and whose earlier views stay as they were."""

    def __init__(self, dtype: type, *shape: int, order: Literal["C", "F"] = "C") -> None:
        self._order = order
        self._buffer: np.ndarray = np.empty((0, *shape), dtype)
        self.filled = self._buffer

    def extend(self, rows: np.ndarray) -> None:
        start, end = len(self.filled), len(self.filled) + len(rows)
        if end > len(self._buffer):
            self._buffer = np.empty((end + start // 4, *rows.shape[1:]), self._buffer.dtype, self._order)
            if start:
                self._buffer[:start] = self.filled
        self._buffer[start:end] = rows
        self.filled = self._buffer[:end]

    @property
    def nbytes(self) -> int:
        return self._buffer.nbytes


class _Table:
    """The rows of an index. Its owner holds the lock."""

    def __init__(self) -> None:
        self.rows: dict[str, int] = {}
        self.items: list[Item | None] = []
        self.order = np.empty(0, np.intp)
        self.subjects: Counter[str] = Counter()
        self.groups: dict[Group, int] = {}
        self.codes: dict[str, int] = {}
        self.postings: defaultdict[str, array[int]] = defaultdict(partial(array, "i"))
        self.columns = _Growing(np.int64, len(Column), order="F")
        self.vectors = _Growing(np.int8, 0)
        self.inverse_norms = _Growing(np.float32)
        self.owners = _Growing(np.intp)
        self.item_bytes = 0

    def snapshot(self) -> Snapshot:
        chunks = self.vectors.filled, self.inverse_norms.filled, self.owners.filled
        groups = list(self.groups)
        return Snapshot(self.order, self.items, self.columns.filled, groups, self.codes, self.postings, *chunks)

    def add(self, items: list[Item]) -> None:
        if not items:
            return
        first = len(self.items)
        self.columns.extend(np.array([self._enter(item) for item in items], np.int64))
        embedded = [(row, item.vectors) for row, item in enumerate(items, first) if item.vectors is not None]
        if embedded:
            vectors = np.concatenate([chunks for _, chunks in embedded])
            squares = np.einsum("ij,ij->i", vectors, vectors, dtype=np.int32)
            self.vectors.extend(vectors)
            self.inverse_norms.extend(1 / np.sqrt(np.maximum(squares, 1)))
            self.owners.extend(np.repeat([row for row, _ in embedded], [len(chunks) for _, chunks in embedded]))
        new = sorted(range(first, len(self.items)), key=self._place)
        places = [bisect_left(self.order, self._place(row), key=self._place) for row in new]
        self.order = np.insert(self.order, places, new)

    def drop(self, ids: Iterable[str]) -> None:
        dead = [self.rows.pop(id) for id in ids if id in self.rows]
        if not dead:
            return
        self.items = list(self.items)  # earlier snapshots keep theirs
        for row in dead:
            if item := self.items[row]:
                self.subjects.subtract(item.subjects)
                self.item_bytes -= _size(item)
            self.items[row] = None
        self.order = self.order[~np.isin(self.order, dead)]

    def _enter(self, item: Item) -> tuple[int, ...]:
        """Give the item the next row, and return that row's columns."""
        row = self.rows[item.id] = len(self.items)
        self.items.append(item)
        for subject in item.subjects:
            self.subjects[subject] += 1
        terms = text.terms(item.text) + [text.value_term(digest) for digest in item.value_terms]
        for term in terms:
            self.postings[term].append(row)
        self.item_bytes += _size(item) + 5 * len(terms)
        return (
            self.groups.setdefault((item.label, item.subjects, item.state), len(self.groups)),
            _NEVER if item.expires_at is None else item.expires_at,
            self._code(item.task),
            item.occurred_at,
            self._code(item.session),
            self._code(text.speaker(item.text, item.value_terms)),
            len(terms),
            "?" in item.text,
            text.tells_time(terms),
            item.vectors is not None,
        )

    def _code(self, name: str | None) -> int:
        return NONE if name is None else self.codes.setdefault(name, len(self.codes))

    def _place(self, row: int) -> tuple[str, int, str]:
        item = self.items[row]
        return (item.session or "", item.occurred_at, item.id) if item else ("", 0, "")


class Index:
    """The searchable form of one partition. Safe to search while it is being changed."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._table = _Table()
        self._snapshot: Snapshot | None = None

    def put(self, items: Iterable[Item]) -> None:
        """Add the items, replacing those with the same ids. A search sees all of the change or none."""
        new = {item.id: item for item in items}
        with self._lock:
            _check_vectors(new.values(), self._table.vectors.filled.shape[1])
            self._change(new, list(new.values()))

    def remove(self, ids: Iterable[str]) -> None:
        gone = list(ids)
        with self._lock:
            self._change(gone, [])

    def get(self, id: str) -> Item | None:
        with self._lock:
            row = self._table.rows.get(id)
            return None if row is None else self._table.items[row]

    def ids(self) -> list[str]:
        with self._lock:
            return list(self._table.rows)

    def items(self) -> list[Item]:
        with self._lock:
            return [item for item in self._table.items if item]

    def __len__(self) -> int:
        with self._lock:
            return len(self._table.rows)

    @property
    def subjects(self) -> set[str]:
        with self._lock:
            return set(+self._table.subjects)

    @property
    def nbytes(self) -> int:
        """About how much memory it holds. A payload counts as its `sys.getsizeof`, so give it a `__sizeof__`."""
        table = self._table
        arrays = table.order, table.columns, table.vectors, table.inverse_norms, table.owners
        keys = len(table.postings) + len(table.codes) + len(table.groups)
        return _BYTES_AN_INDEX + table.item_bytes + _BYTES_A_KEY * keys + sum(array.nbytes for array in arrays)

    def snapshot(self) -> Snapshot:
        with self._lock:
            if self._snapshot is None:
                self._snapshot = self._table.snapshot()
            return self._snapshot

    def _change(self, gone: Iterable[str], new: list[Item]) -> None:
        self._snapshot = None
        self._table.drop(gone)
        if 4 * len(self._table.rows) < 3 * len(self._table.items):
            new = [item for item in self._table.items if item] + new
            self._table = _Table()
        self._table.add(new)


def _size(item: Item) -> int:
    vectors = 0 if item.vectors is None else item.vectors.nbytes
    values = _BYTES_A_VALUE * len(item.value_terms)
    return _BYTES_AN_ITEM + sys.getsizeof(item.text) + sys.getsizeof(item.payload) + vectors + values


def _check_vectors(items: Iterable[Item], dimensions: int) -> None:
    for item in items:
        if item.vectors is None:
            continue
        if item.vectors.dtype != np.int8 or item.vectors.ndim != 2 or not item.vectors.size:
            raise Invalid("A memory's vectors must be an int8 array of [chunks, dimensions], as an embedder makes it.")
        dimensions = dimensions or item.vectors.shape[1]
        if item.vectors.shape[1] != dimensions:
            raise Invalid("Vectors of two sizes cannot share an index. Re-embed the memories with one model.")
