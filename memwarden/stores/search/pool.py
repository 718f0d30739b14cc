"""The eligible items of one search.

Ranking reads a `Pool` and never an index, so an item that the filter removed cannot affect it.
"""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, NamedTuple, TypeVar

import numpy as np
import simsimd

from memwarden.errors import Unavailable
from memwarden.stores.search.index import NONE, Column, Group, Index, Snapshot
from memwarden.stores.search.model import Filter, Item
from memwarden.stores.search.vectors import quantise

T = TypeVar("T")

_UNKNOWN = NONE - 1  # the code of a name that an index has never seen: no row has it


class _Part(NamedTuple):
    """The eligible rows of one partition."""

    snapshot: Snapshot
    rows: np.ndarray


def eligible(indexes: Iterable[Index], filter: Filter) -> list[Item]:
    """Return the items that pass the filter, each once."""
    by_id = {}
    for snapshot, rows in _select(indexes, filter):
        for row in rows.tolist():
            item = snapshot.item(row)
            by_id[item.id] = item
    return list(by_id.values())


def _select(indexes: Iterable[Index], filter: Filter) -> list[_Part]:
    """Apply the filter to each index. A memory that several indexes hold is taken once."""
    snapshots = [index.snapshot() for index in indexes]
    indexes_per_group: Counter[Group] = Counter()
    for snapshot in snapshots:
        indexes_per_group.update(snapshot.groups)

    admits = cache(filter.admits)
    seen_ids: set[str] = set()
    parts = []
    for snapshot in snapshots:
        admitted_groups = [admits(*group) for group in snapshot.groups]
        if not any(admitted_groups):
            continue
        rows = _passing_rows(snapshot, admitted_groups, filter)
        shared_groups = [indexes_per_group[group] > 1 for group in snapshot.groups]
        if any(shared_groups):
            rows = _drop_duplicates(snapshot, rows, shared_groups, seen_ids)
        if len(rows):
            parts.append(_Part(snapshot, rows))
    return parts


def _passing_rows(snapshot: Snapshot, admitted_groups: list[bool], filter: Filter) -> np.ndarray:
    """Return the live rows that pass the filter, in the snapshot's order."""
    columns = snapshot.columns.T
    passing = np.array(admitted_groups, bool)[columns[Column.GROUP]]
    passing &= columns[Column.EXPIRES_AT] > filter.now  # `record.has_expired`, for all rows
    if filter.oldest is not None:
        passing &= columns[Column.OCCURRED_AT] >= filter.oldest
    if filter.task is not None:
        passing &= columns[Column.TASK] == snapshot.codes.get(filter.task, _UNKNOWN)
    if filter.session is not None:
        long_term_groups = np.array([label.kind != "working" for label, _, _ in snapshot.groups])
        in_session = columns[Column.SESSION] == snapshot.codes.get(filter.session, _UNKNOWN)
        if filter.only_session:
            passing &= in_session
        else:
            passing &= long_term_groups[columns[Column.GROUP]] | in_session

    rows: np.ndarray = snapshot.order[passing[snapshot.order]]
    if filter.test is not None:
        passed = [filter.test(snapshot.item(row)) for row in rows.tolist()]
        rows = rows[np.array(passed, bool)]
    return rows


def _drop_duplicates(
    snapshot: Snapshot, rows: np.ndarray, shared_groups: list[bool], seen_ids: set[str]
) -> np.ndarray:
    """Remove the rows whose ids are in `seen_ids`, and add the other ids to it.

    Only an item of a group that several indexes hold can be a duplicate, so only those are read.
    """
    is_shared = np.array(shared_groups)[snapshot.columns[rows, Column.GROUP]]
    duplicates = []
    for row in rows[is_shared].tolist():
        memory_id = snapshot.item(row).id
        if memory_id in seen_ids:
            duplicates.append(row)
        seen_ids.add(memory_id)
    unique: np.ndarray = rows[~np.isin(rows, duplicates)]
    return unique


class Pool:
    """The eligible items in one sequence, with each session's items together and in order.

    An item's place in the sequence is its *position*. Every array has one entry for each position.
    """

    def __init__(self, indexes: Iterable[Index], filter: Filter) -> None:
        self._parts = _select(indexes, filter)
        self._starts = [0]  # the first position of each part, and then the total
        for part in self._parts:
            self._starts.append(self._starts[-1] + len(part.rows))
        self._derived = _derived_cache(self._parts)

    def __len__(self) -> int:
        return self._starts[-1]

    def item(self, position: int) -> Item:
        """Return the item at a position."""
        number = bisect_right(self._starts, position) - 1
        snapshot, rows = self._parts[number]
        return snapshot.item(rows[position - self._starts[number]])

    def column(self, column: Column) -> np.ndarray:
        """Return each item's value in a column."""
        if column not in self._derived:
            pieces = []
            for snapshot, rows in self._parts:
                pieces.append(snapshot.columns[:, column][rows])
            self._derived[column] = _concatenate(pieces)
        values: np.ndarray = self._derived[column]
        return values

    def derived(self, make: Callable[["Pool"], T]) -> T:
        """Return `make(pool)`, which must depend on the eligible items alone.

        The result is cached for the next search of the same items, so never change it.
        """
        if make not in self._derived:
            self._derived[make] = make(self)
        result: T = self._derived[make]
        return result

    def partition_starts(self) -> list[int]:
        """Return each partition's first position. Codes are comparable within a partition only."""
        return self._starts[:-1]

    def counts(self, term: str) -> np.ndarray | None:
        """Return how often each item holds the term, or None if no item does."""
        counts = None
        for (snapshot, rows), start in zip(self._parts, self._starts, strict=False):
            if term not in snapshot.postings:
                continue
            if counts is None:
                counts = np.zeros(len(self), np.float32)
            by_row = np.zeros(len(snapshot.columns), np.float32)
            np.add.at(by_row, snapshot.occurrences(term), np.float32(1))
            counts[start : start + len(rows)] = by_row[rows]
        if counts is None or not counts.any():
            return None
        return counts

    def counts_of_word(self, forms: Iterable[str]) -> np.ndarray | None:
        """Return how often each item holds a word in any of its forms, or None if no item does."""
        most = None
        for form in forms:
            counts = self.counts(form)
            if most is None:
                most = counts
            elif counts is not None:
                np.maximum(most, counts, out=most)
        return most

    def spoken_by(self, term: str) -> np.ndarray | None:
        """Return whether the term is each item's speaker, or None if it is no item's."""
        codes = [part.snapshot.codes.get(term, _UNKNOWN) for part in self._parts]
        if max(codes) == _UNKNOWN:
            return None
        code_by_position = np.repeat(codes, np.diff(self._starts))
        spoken: np.ndarray = self.column(Column.SPEAKER) == code_by_position
        if not spoken.any():
            return None
        return spoken

    def cosines(self, vector: np.ndarray) -> np.ndarray:
        """Return the cosine of each item's best chunk, from 0 to 1. Without vectors it is 0."""
        query = quantise(vector.reshape(1, -1))
        query_norm = math.sqrt(np.square(query, dtype=np.int32).sum())
        pieces = []
        for snapshot, rows in self._parts:
            pieces.append(_best_chunk_scores(snapshot, query)[rows])
        cosines = _concatenate(pieces)
        cosines /= max(query_norm, 1.0)
        np.minimum(cosines, 1, out=cosines)
        return cosines


def _derived_cache(parts: list[_Part]) -> dict[Any, Any]:
    """Return the previous search's cache if it saw exactly these rows, or else a new one."""
    if not parts:
        return {}
    key = [(snapshot.identity, rows.tobytes()) for snapshot, rows in parts]
    return parts[-1].snapshot.pool_cache.values_for(key)


def _concatenate(arrays: list[np.ndarray]) -> np.ndarray:
    if len(arrays) == 1:
        return arrays[0]  # saves a copy
    return np.concatenate(arrays)


def _best_chunk_scores(snapshot: Snapshot, query: np.ndarray) -> np.ndarray:
    """Return, for each row, the highest cosine of its chunks times the norm of the query."""
    best = np.zeros(len(snapshot.columns), np.float32)
    if not len(snapshot.vectors):
        return best
    if snapshot.vectors.shape[1] != query.shape[1]:
        raise Unavailable(
            "The embedder's vectors have changed size. Restore its model, or re-embed the memories."
        )
    products = np.asarray(simsimd.cdist(query, snapshot.vectors, metric="dot"), np.float32).ravel()
    np.maximum.at(best, snapshot.chunk_rows, products * snapshot.inverse_norms)
    return best
