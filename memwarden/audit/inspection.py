"""Verifies the stored log, a page at a time, while other processes go on appending to it."""

import heapq
from collections.abc import Iterable, Iterator
from itertools import islice
from operator import attrgetter

from sqlalchemy import bindparam, select, tuple_

from memwarden.audit import indexes
from memwarden.audit.checkpoints import Checkpoint, Verifier, open_checkpoint
from memwarden.audit.packed import Packed
from memwarden.audit.replay import Replay, Report
from memwarden.audit.stored_rows import StoredRows
from memwarden.audit.tables import CHECKPOINTS
from memwarden.audit.writer import Head
from memwarden.database import Database, Row
from memwarden.errors import VerificationFailed

PAGE = 512


def verify(
    database: Database,
    packed: Packed,
    verifier: Verifier,
    head: Head,
    given: Checkpoint | None,
    *,
    terms: bool,
) -> Report:
    """Raise `VerificationFailed` unless all of this holds.

    1. Every leaf has the next index and the hash of the leaf before.
    2. The stored hashes, which proofs are made from, and the filter columns agree with the leaf.
    3. At the size of each checkpoint (those kept, the head, the one given) the tree has its root.
    4. With `terms`: the indexes by memory and by subject hold exactly what the leaves give.
    """
    replay = Replay()
    stored = StoredRows(database, packed, terms=terms)
    rows = stored.below(head.size)
    later_leaves = (row[-1] for row in rows if type(row[-1]) is bytes)
    for checkpoint in _checkpoints_by_size(database, verifier, head, given):
        covered_rows = islice(rows, checkpoint.size - replay.tree.size)
        _check_rows(covered_rows, replay, later_leaves)  # 1, 2
        if checkpoint is given and given.origin != head.origin:
            _check_earlier_origin(database, replay, given)  # 3
        else:
            replay.check_against(checkpoint)  # 3
    if replay.last != head.last:
        raise VerificationFailed(
            "The log's head was edited: it does not record the hash of the last entry."
        )
    if stored.edited_index is not None:  # 4
        raise VerificationFailed(
            f"The entries are intact, but the index {stored.edited_index} was edited, so filters "
            "would mislead. Work from `memwarden audit export` until a backup is restored."
        )
    return replay.report(head.origin, _notes(head, given, terms))


def _checkpoints_by_size(
    database: Database, verifier: Verifier, head: Head, given: Checkpoint | None
) -> Iterable[Checkpoint]:
    sources: list[Iterable[Checkpoint]] = [
        _kept_checkpoints(database, verifier, head.size),
        [Checkpoint(head.origin, head.size, head.root)],
    ]
    if given is not None:
        sources.append([given])
    return heapq.merge(*sources, key=attrgetter("size"))


def _notes(head: Head, given: Checkpoint | None, terms: bool) -> list[str]:
    """Say what the verification did not cover."""
    notes = []
    if given is None:
        notes.append(
            "No checkpoint from elsewhere was given, so a rollback of the whole database "
            "would not show."
        )
    elif given.origin != head.origin:
        notes.append(
            "The checkpoint is from before a restore. "
            "The log has a new origin, and all that it signed."
        )
    if not terms:
        notes.append("The indexes that filter by memory and by subject were not checked.")
    return notes


def _check_rows(rows: Iterator[Row], replay: Replay, later_leaves: Iterator[bytes]) -> None:
    for index, row in enumerate(rows, replay.tree.size):
        position = row[0]
        filter_columns = row[1:-2]
        stored_hashes = row[-2]
        leaf = row[-1]
        if type(leaf) is not bytes:
            raise VerificationFailed(f"Entry {index} was edited: it is no longer stored as bytes.")
        hashes = replay.add(leaf, later_leaves)
        if stored_hashes is not None and hashes != stored_hashes:
            raise VerificationFailed(
                f"Entry {index} was edited: it does not have the hashes that were stored with it."
            )
        try:
            intact = position == index and indexes.are_columns_of(leaf, filter_columns)
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError):
            intact = False
        if not intact:
            raise VerificationFailed(
                f"Entry {index} was edited: its row and leaf disagree, so filters would mislead."
            )


def _check_earlier_origin(database: Database, replay: Replay, given: Checkpoint) -> None:
    """Check a checkpoint that was signed before a restore gave the log a new origin."""
    if (replay.tree.size, replay.tree.root) == (given.size, given.root):
        replay.check_against(given)
        return
    sizes = select(CHECKPOINTS.c.size).where(CHECKPOINTS.c.origin == given.origin)
    restored = database.scalar(sizes.order_by(CHECKPOINTS.c.size.desc()).limit(1))
    if restored is None:
        raise VerificationFailed(
            "The checkpoint has an origin that this log never had: "
            "the log was replaced, or rolled back by a restore."
        )
    raise VerificationFailed(
        f"The checkpoint is from before a restore, which rolled the log back to {restored} entries "
        "and gave it a new "
        f"origin. It signed {given.size}; the rest are not in this log. "
        "Use a checkpoint made after the restore."
    )


def _kept_checkpoints(database: Database, verifier: Verifier, stop: int) -> Iterator[Checkpoint]:
    for page in _checkpoint_pages(database, stop):
        for size, origin, note in page:
            try:
                checkpoint = open_checkpoint(note, verifier)
            except VerificationFailed:
                checkpoint = None
            if checkpoint is None or (checkpoint.size, checkpoint.origin) != (size, origin):
                raise VerificationFailed(
                    "A checkpoint in audit_checkpoints was edited: it is not what the key signed."
                )
            yield checkpoint


def _checkpoint_pages(database: Database, stop: int) -> Iterator[list[Row]]:
    """Yield the checkpoints of up to `stop` entries, by size. No transaction stays open."""
    key = (CHECKPOINTS.c.size, CHECKPOINTS.c.origin)
    first_page = select(CHECKPOINTS).where(CHECKPOINTS.c.size <= stop).order_by(*key).limit(PAGE)
    next_page = first_page.where(tuple_(*key) > tuple_(bindparam("size"), bindparam("origin")))
    page = database.all(first_page)
    while page:
        yield page
        size, origin, _ = page[-1]
        page = database.all(next_page, size=size, origin=origin)
