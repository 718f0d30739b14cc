"""The eligible items of one search. Ranking reads a `Pool` and never an index, so nothing ineligible can sway it."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache
from itertools import accumulate
from typing import Any, NamedTuple, TypeVar

import numpy as np
import simsimd

from memwarden.errors import Unavailable
from memwarden.stores.search.index import NONE, Column, Index, Snapshot
from memwarden.stores.search.model import Filter, Item
from memwarden.stores.search.vectors import quantise

T = TypeVar("T")

_UNKNOWN = NONE - 1  # the code of a name that an index has never seen: it equals no row's


class _Part(NamedTuple):
    snapshot: Snapshot
    rows: np.ndarray


def eligible(indexes: Iterable[Index], filter: Filter) -> list[Item]:
    """The items that pass the filter, each once."""
    items = (part.snapshot.item(row) for part in _select(indexes, filter) for row in part.rows.tolist())
    return list({item.id: item for item in items}.values())


def _select(indexes: Iterable[Index], filter: Filter) -> list[_Part]:
    snapshots = [index.snapshot() for index in indexes]
    admits = cache(filter.admits)
    homes = Counter(group for snapshot in snapshots for group in snapshot.groups)
    seen: set[str] = set()
    parts = []
    for snapshot in snapshots:
        admitted = [admits(*group) for group in snapshot.groups]
        if not any(admitted):
            continue
        passing = _passing(snapshot, np.array(admitted, bool), filter)
        rows = snapshot.order[passing[snapshot.order]]
        if filter.test is not None:
            rows = rows[np.array([filter.test(snapshot.item(row)) for row in rows.tolist()], bool)]
        shared = [homes[group] > 1 for group in snapshot.groups]
        if any(shared):  # only an item of a group that several indexes hold can have come before
            suspects = rows[np.array(shared)[snapshot.columns[rows, Column.GROUP]]]
            ids = {snapshot.item(row).id: row for row in suspects.tolist()}
            rows = rows[~np.isin(rows, [ids[id] for id in seen.intersection(ids)])]
            seen.update(ids)
        if len(rows):
            parts.append(_Part(snapshot, rows))
    return parts


def _passing(snapshot: Snapshot, admitted: np.ndarray, filter: Filter) -> np.ndarray:
    """Per row, whether it passes all of the filter but its `test`."""
    columns = snapshot.columns.T
    passing: np.ndarray = admitted[columns[Column.GROUP]] & (columns[Column.EXPIRES_AT] > filter.now)
    if filter.oldest is not None:
        passing &= columns[Column.OCCURRED_AT] >= filter.oldest
    if filter.task is not None:
        passing &= columns[Column.TASK] == snapshot.codes.get(filter.task, _UNKNOWN)
    if filter.session is not None:
        lasting = np.array([label.kind != "working" for label, _, _ in snapshot.groups])
        in_session = columns[Column.SESSION] == snapshot.codes.get(filter.session, _UNKNOWN)
        passing &= lasting[columns[Column.GROUP]] | in_session
    return passing


class Pool:
    """The eligible items in a line, each session's together and in order. Every array has one entry for each."""

    def __init__(self, indexes: Iterable[Index], filter: Filter) -> None:
        self._parts = _select(indexes, filter)
        self._starts = [0, *accumulate(len(part.rows) for part in self._parts)]
        self._derived = _derived_before(self._parts)

    def __len__(self) -> int:
        return self._starts[-1]

    def item(self, position: int) -> Item:
        number = bisect_right(self._starts, position) - 1
        snapshot, rows = self._parts[number]
        return snapshot.item(rows[position - self._starts[number]])

    def column(self, column: Column) -> np.ndarray:
        if column not in self._derived:
            self._derived[column] = _joined([snapshot.columns[:, column][rows] for snapshot, rows in self._parts])
        found: np.ndarray = self._derived[column]
        return found

    def derived(self, make: Callable[["Pool"], T]) -> T:
        """What depends on the eligible items alone. The next search of the same ones shares it, so never change it."""
        if make not in self._derived:
            self._derived[make] = make(self)
        found: T = self._derived[make]
        return found

    def breaks(self) -> list[int]:
        """The positions at which a partition starts. The codes in a column mean nothing across a break."""
        return self._starts[:-1]

    def counts(self, term: str) -> np.ndarray | None:
        """How often each item holds the term, or None if none does."""
        counts = None
        for (snapshot, rows), start in zip(self._parts, self._starts, strict=False):
            if term in snapshot.postings:
                counts = np.zeros(len(self), np.float32) if counts is None else counts
                by_row = np.zeros(len(snapshot.columns), np.float32)
                np.add.at(by_row, snapshot.occurrences(term), np.float32(1))
                counts[start : start + len(rows)] = by_row[rows]
        return counts if counts is not None and counts.any() else None

    def spoken_by(self, term: str) -> np.ndarray | None:
        """Whether the term is each item's speaker, or None if it is no item's."""
        codes = [snapshot.codes.get(term, _UNKNOWN) for snapshot, _ in self._parts]
        if max(codes) == _UNKNOWN:
            return None
        spoken: np.ndarray = self.column(Column.SPEAKER) == np.repeat(codes, np.diff(self._starts))
        return spoken if spoken.any() else None

    def cosines(self, vector: np.ndarray) -> np.ndarray:
        """The cosine of each item's best chunk, from 0 to 1. An item without vectors has 0."""
        query = quantise(vector.reshape(1, -1))
        norm = max(math.sqrt(np.square(query, dtype=np.int32).sum()), 1.0)
        cosines = _joined([_best_chunks(snapshot, query)[rows] for snapshot, rows in self._parts])
        cosines /= norm
        np.minimum(cosines, 1, out=cosines)
        return cosines


def _derived_before(parts: list[_Part]) -> dict[Any, Any]:
    if not parts:
        return {}
    key, slot = [(snapshot.identity, rows.tobytes()) for snapshot, rows in parts], parts[-1].snapshot.last_pool
    if (last := slot[0])[0] != key:
        last = slot[0] = key, {}
    return last[1]


def _joined(arrays: list[np.ndarray]) -> np.ndarray:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def _best_chunks(snapshot: Snapshot, query: np.ndarray) -> np.ndarray:
    best = np.zeros(len(snapshot.columns), np.float32)
    if len(snapshot.vectors):
        if snapshot.vectors.shape[1] != query.shape[1]:
            raise Unavailable("The embedder's vectors have changed size. Restore its model, or re-embed the memories.")
        products = np.asarray(simsimd.cdist(query, snapshot.vectors, metric="dot"), np.float32).ravel()
        np.maximum.at(best, snapshot.owners, products * snapshot.inverse_norms)
    return best
