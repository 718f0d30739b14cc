"""The audit log in a database.

`append` makes an entry durable together with the access that it records. `extend`, in any process, later gives it its
place in the tree. Every reader extends first, so it sees all that was committed before it was called.
"""

from collections.abc import Iterable, Iterator
from functools import partial

import orjson
from sqlalchemy import bindparam, func, insert, select

from memwarden.audit import inspection, writer
from memwarden.audit.checkpoints import Signer, open_checkpoint
from memwarden.audit.entries import Entry, Filter, body_of
from memwarden.audit.indexes import key
from memwarden.audit.merkle import (
    HASH_BYTES,
    Span,
    consistency_spans,
    inclusion_spans,
    leaf_hash,
    root_of,
    subtrees,
    verify_consistency,
    verify_inclusion,
)
from memwarden.audit.queries import Query, cursor_for
from memwarden.audit.replay import Report
from memwarden.audit.tables import BY_MEMORY, ENTRIES, WAITING
from memwarden.database import Database, Transaction, among
from memwarden.errors import Invalid, NotFound, VerificationFailed
from memwarden.model import Json, rfc3339

MAX_PAGE = 10_000
SCAN_PAGE = 256

_APPEND = insert(WAITING).values({name: bindparam(name) for name in ("id", "body", "tag")}).inline()
_ANY_WAITING = select(WAITING.c.arrival).order_by(WAITING.c.arrival).limit(1)
_USES = (
    select(BY_MEMORY.c.term, func.count())
    .where(among(BY_MEMORY.c.term, "terms"), BY_MEMORY.c.used == 1)
    .group_by(BY_MEMORY.c.term)
)
_HASHES = select(ENTRIES.c.position, ENTRIES.c.hashes).where(among(ENTRIES.c.position, "positions"))
_LEAF = select(ENTRIES.c.leaf).where(ENTRIES.c.position == bindparam("index"))
_EVERYTHING = Filter()


class AuditLog:
    """Holds no state of its own: any number of threads and processes may use the same log."""

    def __init__(self, database: Database, signer: Signer) -> None:
        self._database = database
        self._signer = signer

    def append(self, tx: Transaction, entry: Entry) -> None:
        """Record an entry in the caller's write transaction: one insert, and no lock."""
        body = body_of(entry)
        tx.run(_APPEND, id=entry.id, body=body, tag=self._signer.tag(body))

    def extend(self) -> int:
        """Move waiting entries into the tree, and return how many. Like every reader, call it outside a write."""
        total, more = 0, self._database.first(_ANY_WAITING) is not None
        while more:
            count, more = self._database.write(partial(writer.extend, signer=self._signer))
            total += count
        return total

    def find(
        self, filter: Filter = _EVERYTHING, limit: int = 100, cursor: str | None = None
    ) -> tuple[list[Json], str | None]:
        """A page of entries, newest first, and the cursor of the next page if there is one."""
        if not 1 <= limit <= MAX_PAGE:
            raise Invalid(f"`limit` must be between 1 and {MAX_PAGE}.")
        self.extend()
        query = Query(self._database, filter)
        span = query.span(cursor)
        rows = query.page(span, limit + 1, newest_first=True)
        next_cursor = cursor_for((span[0], rows[limit - 1][0])) if len(rows) > limit else None
        return [_parsed(*row) for row in rows[:limit]], next_cursor

    def scan(self, filter: Filter = _EVERYTHING) -> Iterator[Json]:
        """Every match that exists now, oldest first, in bounded memory."""
        size, query = self._head().size, Query(self._database, filter)
        start, stop = query.span()
        return (_parsed(*row) for row in _rows(query, start, min(stop, size)))

    def export(self, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        """The lines of an export, for `start <= index < stop`: each is a leaf followed by a newline."""
        size = self._head().size
        rows = _rows(
            Query(self._database, _EVERYTHING), min(max(start, 0), size), size if stop is None else min(stop, size)
        )
        return (_stored(*row) + b"\n" for row in rows)

    def uses(self, memory_ids: Iterable[str]) -> dict[str, int]:
        """For each memory, how many allowed reads and searches have returned it; 0 for none."""
        self.extend()
        terms = {memory_id: key(memory_id) for memory_id in memory_ids}
        found: dict[str, int] = dict(self._database.all(_USES, terms=list(terms.values())))
        return {memory_id: found.get(term, 0) for memory_id, term in terms.items()}

    def activity(self, filter: Filter, bucket_micros: int) -> list[Json]:
        """`{"start", "allowed", "denied"}` for each period that has a match, oldest first. Periods count from 1970."""
        if not 1 <= bucket_micros < 2**62:
            raise Invalid("The period of an activity chart must be a positive number of microseconds.")
        self.extend()
        return [
            {"start": rfc3339(bucket * bucket_micros), "allowed": int(allowed), "denied": count - int(allowed)}
            for bucket, allowed, count in Query(self._database, filter).buckets(bucket_micros)
        ]

    def checkpoint(self) -> str:
        """A signed note over all entries so far. The log keeps a copy."""
        head = self._head()
        self._database.write(partial(writer.keep, head=head))
        return head.note

    def inclusion(self, index: int, size: int | None = None) -> Json:
        """Proof that entry `index` is among the first `size`. For the whole log, it comes with the checkpoint."""
        head = self._head()
        size = head.size if size is None else size
        if not 0 <= index < size <= head.size:
            raise NotFound(f"The log has {head.size} entries, counted from 0. Name one, and a size that includes it.")
        leaf = _stored(index, self._database.scalar(_LEAF, index=index))
        root, proof = self._root(size, head), self._hashes(inclusion_spans(index, size))
        verify_inclusion(leaf_hash(leaf), index, size, proof, root)
        return {
            "index": index,
            "size": size,
            "leaf": leaf.decode(),
            "leaf_hash": leaf_hash(leaf).hex(),
            "root": root.hex(),
            "proof": [node.hex() for node in proof],
            "checkpoint": head.note if size == head.size else None,
        }

    def consistency(self, old: int, new: int | None = None) -> Json:
        """Proof that the first `old` entries are the beginning of the first `new`, by default the whole log."""
        head = self._head()
        new = head.size if new is None else new
        if not 0 < old <= new <= head.size:
            raise Invalid(f"The log has {head.size} entries. Give two sizes from 1 to that, the smaller first.")
        old_root, new_root = self._root(old, head), self._root(new, head)
        return {
            "old_size": old,
            "new_size": new,
            "old_root": old_root.hex(),
            "new_root": new_root.hex(),
            "proof": [node.hex() for node in self._hashes(consistency_spans(old, new))],
            "checkpoint": head.note if new == head.size else None,
        }

    def verify(self, checkpoint: str | bytes | None = None, *, indexes: bool = False) -> Report:
        """Recompute the log from its leaves, and hold it to its own checkpoints and to one that was kept elsewhere.

        `indexes` also checks the indexes by memory and by subject, which takes up to three times as long.
        """
        verifier = self._signer.verifier
        given = None if checkpoint is None else open_checkpoint(checkpoint, verifier)
        return inspection.verify(self._database, verifier, self._head(), given, terms=indexes)

    def new_origin(self) -> str:
        """Go on under a new origin after a restore, so that no two checkpoints of one origin ever disagree.

        Entries that were waiting in the backup may have had other indexes since, so they join under the new origin.
        """
        return self._database.write(partial(writer.change_origin, signer=self._signer))

    def _head(self) -> writer.Head:
        self.extend()
        head = self._database.read(partial(writer.read_head, signer=self._signer))
        return head or self._database.write(partial(writer.lock_head, signer=self._signer))

    def _root(self, size: int, head: writer.Head) -> bytes:
        """The root at an earlier size. Stored hashes are trusted only if they lead to the signed head."""
        root, *proof = self._hashes([(0, size), *consistency_spans(size, head.size)])
        verify_consistency(size, head.size, proof, root, head.root)
        return root

    def _hashes(self, spans: list[Span]) -> list[bytes]:
        parts = [subtrees(span) for span in spans]
        stored: dict[int, bytes] = dict(
            self._database.all(_HASHES, positions=[last for part in parts for last, _ in part])
        )
        return [
            root_of([_stored(last, stored.get(last))[height * HASH_BYTES :][:HASH_BYTES] for last, height in part])
            for part in parts
        ]


def _rows(query: Query, start: int, stop: int) -> Iterator[tuple[int, bytes]]:
    while start < stop and (rows := query.page((start, stop), SCAN_PAGE, newest_first=False)):
        yield from rows
        start = rows[-1][0] + 1


def _stored(index: int, value: object) -> bytes:
    if not isinstance(value, bytes):
        raise _unreadable(index)
    return value


def _parsed(index: int, leaf: bytes) -> Json:
    try:
        entry: Json = orjson.loads(leaf)
    except orjson.JSONDecodeError:
        raise _unreadable(index) from None
    return entry


def _unreadable(index: int) -> VerificationFailed:
    return VerificationFailed(f"Entry {index} is missing or was edited. Run `memwarden audit verify`.")
