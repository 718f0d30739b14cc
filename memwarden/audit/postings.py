"""The index of packed entries: which bundles hold a term, and how often it was used there.

A term is 64 bits of the hash of a field and its value. A row for each term would cost more than the
entries do, so terms share rows, by their remainder. Rows are written once. Each bundle gets its
own, and each complete group of 256 bundles gets them again, so that a lookup reads one row a group.

A posting is the term (8 bytes of BLAKE2b), the bundle in its group (1) and the uses (2).
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from hashlib import blake2b
from typing import NamedTuple

import numpy as np
from sqlalchemy import bindparam, insert, select

from memwarden.audit import bundles, indexes
from memwarden.audit.tables import POSTINGS
from memwarden.database import Reader, Transaction, among
from memwarden.model import Json

GROUP = 256  # bundles
_BUCKETS_OF_A_BUNDLE = 64
_BUCKETS_OF_A_GROUP = 16_384
_GROUPS_AT_ONCE = 64
_POSTING = np.dtype([("term", ">u8"), ("bundle", "u1"), ("uses", ">u2")])  # `bundle` in its group
_COLUMNS = ("id", "agent_id", "operation", "action", "allowed", "tenant")

_P = POSTINGS.c
_ADD = insert(POSTINGS).inline()
_READ = select(POSTINGS).where(
    _P.span == bindparam("span"),
    among(_P.bucket, "buckets"),
    _P.bundle >= bindparam("start"),
    _P.bundle < bindparam("stop"),
)


class PostingsRow(NamedTuple):
    """The postings of one bucket, in the `span` bundles from `bundle` on."""

    span: int
    bucket: int
    bundle: int
    packed: bytes


def term(field: str, value: str | int) -> int:
    """The term of a filter's field. `value` is as the indexes hold it."""
    return int.from_bytes(blake2b(f"{field} {value}".encode(), digest_size=8).digest())


def rows_of_bundle(number: int, entries: Sequence[Json]) -> list[PostingsRow]:
    """The rows that index a bundle, from its parsed leaves."""
    uses: dict[tuple[str, str | int], int] = {}
    for entry in entries:
        values: Sequence[str | int] = indexes.columns(entry)
        for field, value in zip(indexes.COLUMNS, values, strict=True):
            if field in _COLUMNS:
                uses[field, value] = 0
        for handle in indexes.keys(entry["subjects"]):
            uses["subject", handle] = 0
        is_use = indexes.is_use(entry)
        for memory_id in indexes.keys(entry["memory_ids"]):
            uses["memory_id", memory_id] = uses.get(("memory_id", memory_id), 0) + is_use
    postings = [(term(*name), number % GROUP, count) for name, count in uses.items()]
    return _in_buckets(np.array(postings, _POSTING), 1, number)


def rows_of_group(reader: Reader, first: int) -> Iterator[list[PostingsRow]]:
    """The rows that index a group, from those of its bundles, a part at a time."""
    for bucket in range(_BUCKETS_OF_A_BUNDLE):
        rows = _read(reader, 1, [bucket], first, first + GROUP)
        postings = np.frombuffer(b"".join(row.packed for row in rows), _POSTING)
        yield _in_buckets(postings, GROUP, first)


def add(tx: Transaction, number: int, rows: Iterable[PostingsRow]) -> None:
    """Store a bundle's rows, and its group's if it completes one."""
    tx.run_many(_ADD, [row._asdict() for row in rows])
    if (number + 1) % GROUP == 0:
        for part in rows_of_group(tx, number + 1 - GROUP):
            tx.run_many(_ADD, [row._asdict() for row in part])


def are_intact(reader: Reader, number: int, entries: Sequence[Json]) -> bool:
    """Whether the stored rows are those that `add` was given for these entries."""
    stored = _read(reader, 1, range(_BUCKETS_OF_A_BUNDLE), number, number + 1)
    if sorted(stored) != rows_of_bundle(number, entries):
        return False
    if (number + 1) % GROUP:
        return True
    first = number + 1 - GROUP
    for bucket, part in enumerate(rows_of_group(reader, first)):
        buckets = range(bucket, _BUCKETS_OF_A_GROUP, _BUCKETS_OF_A_BUNDLE)
        if sorted(_read(reader, GROUP, buckets, first, first + 1)) != part:
            return False
    return True


def bundles_with(
    reader: Reader, terms: Sequence[int], numbers: range, count: int, *, newest_first: bool
) -> Iterator[int]:
    """Those of the bundles `numbers` that hold every term. The log has `count` bundles."""
    windows = _windows(numbers, count)
    if newest_first:
        windows.reverse()
    for span, window in windows:
        holders: dict[int, set[int]] = {one: set() for one in terms}
        for found, number, _ in _lookup(reader, terms, span, window):
            if number in numbers:
                holders[found].add(number)
        yield from sorted(set.intersection(*holders.values()), reverse=newest_first)


def uses(reader: Reader, terms: Sequence[int], count: int) -> Counter[int]:
    """By term: its uses in the first `count` bundles."""
    total: Counter[int] = Counter()
    for span, window in _windows(range(count), count):
        for found, _, used in _lookup(reader, terms, span, window):
            total[found] += used
    return total


def _windows(numbers: range, count: int) -> list[tuple[int, range]]:
    """The lookups that cover these bundles, oldest first, each as its rows' span and bundles."""
    grouped = count - count % GROUP
    stop = min(numbers.stop, grouped)
    step = _GROUPS_AT_ONCE * GROUP
    windows = []
    for start in range(numbers.start - numbers.start % GROUP, stop, step):
        windows.append((GROUP, range(start, min(start + step, stop))))
    if numbers.stop > grouped:
        windows.append((1, range(max(numbers.start, grouped), numbers.stop)))
    return windows


def _lookup(
    reader: Reader, terms: Sequence[int], span: int, window: range
) -> Iterator[tuple[int, int, int]]:
    """Each posting of these terms, as (term, bundle, uses)."""
    buckets = {one % _bucket_count(span) for one in terms}
    rows = _read(reader, span, buckets, window.start, window.stop)
    postings = np.frombuffer(b"".join(row.packed for row in rows), _POSTING)
    groups = [row.bundle - row.bundle % GROUP for row in rows]
    lengths = [len(row.packed) // _POSTING.itemsize for row in rows]
    numbers = np.repeat(np.array(groups, np.int64), lengths) + postings["bundle"]
    wanted = np.isin(postings["term"], np.array(terms, np.uint64))
    found = postings[wanted]
    return zip(
        found["term"].tolist(), numbers[wanted].tolist(), found["uses"].tolist(), strict=True
    )


def _read(
    reader: Reader, span: int, buckets: Iterable[int], start: int, stop: int
) -> list[PostingsRow]:
    stored = reader.all(_READ, span=span, buckets=list(buckets), start=start, stop=stop)
    rows = list(map(PostingsRow._make, stored))
    for row in rows:
        if type(row.packed) is not bytes or len(row.packed) % _POSTING.itemsize:
            raise bundles.damaged(row.bundle, f"their rows in {POSTINGS.name} cannot be read")
    return rows


def _in_buckets(postings: np.ndarray, span: int, first: int) -> list[PostingsRow]:
    if not len(postings):
        return []
    buckets = postings["term"] % _bucket_count(span)
    order = np.lexsort((postings["bundle"], postings["term"], buckets))
    present, starts = np.unique(buckets[order], return_index=True)
    rows = []
    for bucket, part in zip(present, np.split(postings[order], starts[1:]), strict=True):
        rows.append(PostingsRow(span, int(bucket), first, part.tobytes()))
    return rows


def _bucket_count(span: int) -> int:
    if span == 1:
        return _BUCKETS_OF_A_BUNDLE
    return _BUCKETS_OF_A_GROUP
