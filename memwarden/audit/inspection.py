"""Verifies the stored log, a page at a time, while other processes go on appending to it."""

import heapq
from collections.abc import Iterator
from itertools import islice, repeat
from operator import attrgetter
from typing import Any

import orjson
from sqlalchemy import Table, bindparam, select, tuple_

from memwarden.audit import indexes
from memwarden.audit.checkpoints import Checkpoint, Verifier, open_checkpoint
from memwarden.audit.replay import Replay, Report
from memwarden.audit.tables import BY_MEMORY, BY_SUBJECT, CHECKPOINTS, ENTRIES
from memwarden.audit.writer import Head
from memwarden.database import Database
from memwarden.errors import VerificationFailed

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
    rows = (row for page in _pages(database, ENTRIES, head.size) for row in page)
    rest = (_leaf(row) for row in rows)
    newest = Checkpoint(head.origin, head.size, head.root)
    kept = _kept(database, verifier, head.size)
    for checkpoint in heapq.merge(kept, [newest], [given] if given else [], key=attrgetter("size")):
        for row in islice(rows, checkpoint.size - replay.tree.size):
            _check_row(row, replay, rest, sums)  # 1, 2
        if checkpoint is given and given.origin != head.origin:
            _hold_to_earlier(database, replay, given)
        else:
            replay.hold_to(checkpoint)  # 3
    if sums is not None:
        sums.check(database, head.size)  # 4
    notes = []
    if given is None:
        notes.append("No checkpoint from elsewhere was given, so a rollback of the whole database would not show.")
    elif given.origin != head.origin:
        notes.append("The checkpoint is from before a restore. The log has a new origin, and all that it signed.")
    return replay.report(head.origin, notes)


def _leaf(row: Row) -> bytes:
    leaf = row[-1]  # SQLite lets an editor store any type
    return leaf if type(leaf) is bytes else str(leaf).encode()


def _check_row(row: Row, replay: Replay, rest: Iterator[bytes], sums: "_TermSums | None") -> None:
    index, leaf = replay.tree.size, _leaf(row)
    if replay.add(leaf, rest) != row[-2]:
        raise VerificationFailed(f"Entry {index} was edited: it does not have the hashes that were stored with it.")
    try:
        entry = orjson.loads(row[-1])
        intact = row[0] == index and row[1:-2] == indexes.columns(entry) and leaf is row[-1]
        if sums is not None:
            sums.add(index, entry["memory_ids"], entry["subjects"])
    except (ValueError, LookupError, TypeError, AttributeError):
        intact = False
    if not intact:
        raise VerificationFailed(f"Entry {index} was edited: its row and its leaf disagree, so filters would mislead.")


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
    """Compares two sets of (term, index) pairs that come in different orders, by the sums of their hashes.

    Python keys the hash of a string afresh in each process, so whoever edited an index could not aim at the sum.
    """

    def __init__(self) -> None:
        self._memories = self._subjects = 0

    def add(self, index: int, memory_ids: list[str], subjects: list[str]) -> None:
        self._memories += sum(map(hash, zip(indexes.keys(memory_ids), repeat(index))))
        self._subjects += sum(map(hash, zip(indexes.keys(subjects), repeat(index))))

    def check(self, database: Database, stop: int) -> None:
        for table, expected in ((BY_MEMORY, self._memories), (BY_SUBJECT, self._subjects)):
            if sum(sum(map(hash, page)) for page in _pages(database, table, stop, 8 * PAGE)) != expected:
                raise VerificationFailed(
                    f"The entries are intact, but the index {table.name} was edited, so filters would mislead. "
                    "Work from `memwarden audit export` until a backup is restored."
                )
