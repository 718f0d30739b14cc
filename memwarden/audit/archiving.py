"""Moves the leaves of old bundles from the database to the archive.

1. Prove that the bundles are those of the signed log.
2. Write their leaves and tiles, and read each back.
3. Sign a checkpoint for all that the archive now holds.
4. Only then record that, and delete the leaves.

A run that is cut short has lost nothing, and the next one writes the same files.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from sqlalchemy import bindparam, delete, func, select

from memwarden.audit import bundles
from memwarden.audit.archive import Archive
from memwarden.audit.bundles import SIZE
from memwarden.audit.merkle import Span
from memwarden.audit.packed import Packed
from memwarden.audit.tables import ARCHIVED, BUNDLE_LEAVES
from memwarden.database import Database, Transaction, insert_new
from memwarden.errors import Denied

STEP = 256  # bundles between two checkpoints

_RECORD = insert_new(ARCHIVED)
_MAY_DELETE = select(func.has_table_privilege(BUNDLE_LEAVES.name, "DELETE"))
_DELETE = delete(BUNDLE_LEAVES).where(BUNDLE_LEAVES.c.number < bindparam("stop"))


@dataclass(frozen=True, slots=True)
class Archiver:
    """One run."""

    packed: Packed
    archive: Archive
    owner: Database  # as a role that may delete leaves
    retain_days: int
    hashes_of: Callable[[list[Span]], list[bytes]]
    checkpoint_at: Callable[[int], str]  # raises unless that size begins the signed log
    prove: Callable[[int], object]  # raises unless this entry is in the signed log

    def move(self, stop: int) -> None:
        """Archive the entries below `stop`, which is the end of a bundle."""
        start = self.packed.archived()
        self.owner.write(_check_rights)
        if 0 < start < stop:
            self.packed.leaves(self.packed.bundle(start // SIZE - 1))  # it is the same archive
        while start < stop:
            size = min(start + STEP * SIZE, stop)
            note = self.checkpoint_at(size)
            for number in range(start // SIZE, size // SIZE):
                self._copy(number)  # 1, 2
            self._add_upper_tiles(start, size)  # 2
            self.archive.set_checkpoint(note, self.retain_days)  # 3
            self.owner.write(partial(_drop_leaves, size=size))  # 4
            start = size

    def _copy(self, number: int) -> None:
        leaves = self.packed.leaves(self.packed.bundle(number))
        self.prove(number * SIZE)  # its proof runs through the hash of every other leaf
        self.archive.add_bundle(number, leaves, self.retain_days)
        if self.archive.leaves(number) != leaves:
            raise bundles.damaged(number, "the archive does not give back what it was given")

    def _add_upper_tiles(self, old_size: int, size: int) -> None:
        level = 1
        while size >= SIZE**level:
            width = SIZE**level  # the entries under one hash
            count = size // width
            for first in range(old_size // width // SIZE * SIZE, count, SIZE):
                places = range(first, min(first + SIZE, count))
                hashes = self.hashes_of([(place * width, (place + 1) * width) for place in places])
                self.archive.add_tile(level, first // SIZE, hashes, self.retain_days)
            level += 1


def _check_rights(tx: Transaction) -> None:
    if tx.is_postgresql and not tx.scalar(_MAY_DELETE):
        raise Denied("The gateway's role may not delete from the log. Set `database_owner_url`.")


def _drop_leaves(tx: Transaction, size: int) -> None:
    tx.run(_RECORD, size=size)
    tx.run(_DELETE, stop=size // SIZE)
