"""Verifies the stored log, a page at a time, while other processes go on appending to it."""

import heapq
from collections.abc import Iterator
from itertools import chain, islice, repeat
from operator import attrgetter
from typing import Any

import orjson
from sqlalchemy import Table, bindparam, select, tuple_

from memwarden.audit import indexes
from memwarden.audit.checkpoints import Checkpoint, Verifier, open_checkpoint
from memwarden.audit.replay import Replay, Report
from memwarden.audit.tables import CHECKPOINTS, ENTRIES
from memwarden.audit.writer import Head
from memwarden.database import Database
from memwarden.errors import VerificationFailed
from memwarden.model import Json

PAGE = 512

Row = tuple[Any, ...]


def verify(database: Database, verifier: Verifier, head: Head, given: Checkpoint | None, *, terms: bool) -> Report:
    """
    1. Every leaf has the next index and the hash of the leaf before.
    2. The stored hashes, which proofs are made from, and the filter columns are what the leaf gives.
    3. At the size of each checkpoint (those kept, the head, and the one given) the tree has its root.
    4. With `terms`: the indexes by memory and by subject hold what the leaves give, and nothing else.
    """
    replay, sums = Replay(), _TermSums() if terms else None
    rows = chain.from_iterable(_pages(database, ENTRIES, head.size))
    rest = (row[-1] for row in rows if type(row[-1]) is bytes)
    newest = Checkpoint(head.origin, head.size, head.root)
    kept = _kept(database, verifier, head.size)
    for checkpoint in heapq.merge(kept, [newest], [given] if given else [], key=attrgetter("size")):
        _check_rows(islice(rows, checkpoint.size - replay.tree.size), replay, rest, sums)  # 1, 2
        if checkpoint is given and given.origin != head.origin:
            _hold_to_earlier(database, replay, given)
        else:
            replay.hold_to(checkpoint)  # 3
    if replay.last != head.last:
        raise VerificationFailed("The log's head was edited: it does not record the hash of the last entry.")
    if sums is not None:
        sums.check(database, head.size)  # 4
    notes = []
    if given is None:
        notes.append("No checkpoint from elsewhere was given, so a rollback of the whole database would not show.")
    elif given.origin != head.origin:
        notes.append("The checkpoint is from before a restore. The log has a new origin, and all that it signed.")
    if not terms:
        notes.append("The indexes that filter by memory and by subject were not checked.")
    return replay.report(head.origin, notes)


def _check_rows(rows: Iterator[Row], replay: Replay, rest: Iterator[bytes], sums: "_TermSums | None") -> None:
    for index, row in enumerate(rows, replay.tree.size):
        leaf = row[-1]
        if type(leaf) is not bytes:
            raise VerificationFailed(f"Entry {index} was edited: it is no longer stored as bytes.")
        if replay.add(leaf, rest) != row[-2]:
            raise VerificationFailed(f"Entry {index} was edited: it does not have the hashes that were stored with it.")
        try:
            intact = row[0] == index and indexes.are_columns_of(leaf, row[1:-2])
            if sums is not None:
                sums.add(orjson.loads(leaf))
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError):
            intact = False
        if not intact:
            raise VerificationFailed(f"Entry {index} was edited: its row and leaf disagree, so filters would mislead.")


def _hold_to_earlier(database: Database, replay: Replay, given: Checkpoint) -> None:
    if (replay.tree.size, replay.tree.root) == (given.size, given.root):
        replay.hold_to(given)
        return
    sizes = select(CHECKPOINTS.c.size).where(CHECKPOINTS.c.origin == given.origin)
    restored = database.scalar(sizes.order_by(CHECKPOINTS.c.size.desc()).limit(1))
    if restored is None:
        raise VerificationFailed(
            "The checkpoint has an origin that this log never had: the log was replaced, or rolled back by a restore."
        )
    raise VerificationFailed(
        f"The checkpoint is from before a restore, which rolled the log back to {restored} entries and gave it a new "
        f"origin. It signed {given.size}; the rest are not in this log. Use a checkpoint made after the restore."
    )


def _kept(database: Database, verifier: Verifier, stop: int) -> Iterator[Checkpoint]:
    for page in _pages(database, CHECKPOINTS, stop + 1):
        for size, origin, note in page:
            try:
                checkpoint = open_checkpoint(note, verifier)
            except VerificationFailed:
                checkpoint = None
            if checkpoint is None or (checkpoint.size, checkpoint.origin) != (size, origin):
                raise VerificationFailed("A checkpoint in audit_checkpoints was edited: it is not what the key signed.")
            yield checkpoint


def _pages(database: Database, table: Table, stop: int, rows: int = PAGE) -> Iterator[list[Row]]:
    """A table in the order of its key, as far as it concerns entries below `stop`. No transaction stays open."""
    key = list(table.primary_key)
    bounded = table.c.size if table is CHECKPOINTS else table.c.position
    first = select(table).where(bounded < stop).order_by(*key).limit(rows)
    following = first.where(tuple_(*key) > tuple_(*(bindparam(column.name) for column in key)))
    page = database.all(first)
    while page:
        yield page
        page = database.all(following, **{column.name: value for column, value in zip(key, page[-1], strict=False)})


class _TermSums:
    """Compares two sets of index rows that come in different orders, by the sums of their hashes.

    Python keys the hash of a string afresh in each process, so whoever edited an index could not aim at the sum.
    """

    def __init__(self) -> None:
        self._sums = dict.fromkeys(indexes.TERMS, 0)

    def add(self, entry: Json) -> None:
        index, used = repeat(entry["index"]), repeat(indexes.is_use(entry))
        for field in self._sums:
            self._sums[field] += sum(map(hash, zip(indexes.keys(entry[field]), index, used, strict=False)))

    def check(self, database: Database, stop: int) -> None:
        for field, table in indexes.TERMS.items():
            if sum(sum(map(hash, page)) for page in _pages(database, table, stop, 8 * PAGE)) != self._sums[field]:
                raise VerificationFailed(
                    f"The entries are intact, but the index {table.name} was edited, so filters would mislead. "
                    "Work from `memwarden audit export` until a backup is restored."
                )
