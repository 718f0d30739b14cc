"""The audit log in a database.

`append` makes an entry durable together with the access that it records. `extend`, in any process,
later gives it its place in the tree, and packs it once 256 are together. Every reader extends
first, so it sees all that was committed before it was called.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import starmap

import orjson
from sqlalchemy import bindparam, func, insert, literal_column, select

from memwarden.audit import inspection, packing, postings, writer
from memwarden.audit.archive import Archive
from memwarden.audit.archiving import Archiver
from memwarden.audit.bundles import SIZE
from memwarden.audit.checkpoints import Checkpoint, Signer, open_checkpoint, sign_checkpoint
from memwarden.audit.entries import Entry, Filter, body_of, tenant_of
from memwarden.audit.indexes import key
from memwarden.audit.merkle import (
    HASH_BYTES,
    MAX_SIZE,
    Span,
    consistency_spans,
    inclusion_spans,
    leaf_hash,
    root_of,
    subtrees,
    verify_consistency,
    verify_inclusion,
)
from memwarden.audit.packed import Packed
from memwarden.audit.queries import Query, cursor_for
from memwarden.audit.replay import Report
from memwarden.audit.tables import BY_MEMORY, ENTRIES, WAITING
from memwarden.database import Database, Transaction, among
from memwarden.errors import Denied, Invalid, NotFound, VerificationFailed
from memwarden.model import DEFAULT_TENANT, Json, rfc3339

MAX_PAGE = 10_000
SCAN_PAGE = 256
_BUNDLES_A_BATCH = 2  # as many as a batch of waiting entries can complete

_APPEND = (
    insert(WAITING)
    .values(id=bindparam("id"), body=bindparam("body"), tag=bindparam("tag"))
    .inline()
)
_ANY_WAITING = select(WAITING.c.arrival).order_by(WAITING.c.arrival).limit(1)
_USES = (
    select(BY_MEMORY.c.term, (BY_MEMORY.c.position // SIZE).label("bundle"), func.count())
    .where(among(BY_MEMORY.c.term, "terms"), BY_MEMORY.c.used == 1)
    .group_by(BY_MEMORY.c.term, literal_column("bundle"))
)
_HASHES = select(ENTRIES.c.position, ENTRIES.c.hashes).where(among(ENTRIES.c.position, "positions"))
_LEAF = select(ENTRIES.c.leaf).where(ENTRIES.c.position == bindparam("index"))
_EVERYTHING = Filter()


class AuditLog:
    """The append-only log. It holds no state, so any threads and processes may share one log.

    All tenants share one tree. `find`, `scan` and `activity` see the entries of the database's
    tenant, or with `whole` those of all.
    """

    def __init__(
        self,
        database: Database,
        signer: Signer,
        *,
        whole: bool = False,
        archive: Archive | None = None,
    ) -> None:
        self._database = database
        self._archive = archive
        self._packed = Packed(database, archive)
        self._whole = whole
        self._signer = signer

    def whole(self) -> "AuditLog":
        """The log with every tenant's entries, which only `default` may read."""
        self._require_default()
        return AuditLog(self._database, self._signer, whole=True, archive=self._archive)

    def on(self, database: Database) -> "AuditLog":
        """This log as another tenant sees it, or as a copy of the database holds it."""
        return AuditLog(database, self._signer, archive=self._archive)

    def append(self, tx: Transaction, entry: Entry) -> None:
        """Record an entry in the caller's write transaction: one insert, and no lock."""
        body = body_of(entry, tx.tenant)
        tx.queue(_APPEND, id=entry.id, body=body, tag=self._signer.tag(body))

    def extend(self) -> int:
        """Move waiting entries into the tree, and return how many.

        Like every method that reads the log, it must be called outside a write transaction.
        """
        total = 0
        more = self._database.first(_ANY_WAITING) is not None
        while more:
            count, more = self._database.write(partial(writer.extend, signer=self._signer))
            total += count
            with suppress(VerificationFailed):  # the log goes on; the job that packs reports it
                self.pack(_BUNDLES_A_BATCH)
        return total

    def pack(self, most: int) -> None:
        """Pack up to `most` bundles. Only a log from before packing has many that wait."""
        if not packing.is_due(self._database):
            return
        head = self._database.read(partial(writer.read_head, signer=self._signer))
        for _ in range(most):
            if head is None or not packing.pack_next(self._database, head.size):
                return

    @property
    def archive_place(self) -> str:
        """Where old entries go."""
        return self._required_archive().place

    def check_archive(self) -> None:
        """Read the oldest and the newest archived entry, if any. `verify` reads them all."""
        archived = self._packed.archived()
        if archived:
            self._leaf(0)
            self._leaf(archived - 1)

    def archivable(self, before: int) -> range:
        """The entries that `move_to_archive` would move: whole bundles from before a time."""
        size = self._head().size
        while packing.pack_next(self._database, size):
            pass
        stop = self._packed.size()
        newer = self._packed.window(before, MAX_SIZE)
        if newer is not None:
            stop = newer[0]
        return range(self._packed.archived(), stop)

    def move_to_archive(self, entries: range, owner: Database, retain_days: int) -> str:
        """Move what `archivable` gave, and return where. `owner` may delete from the tables."""
        archive = self._required_archive()
        head = self._head()

        def checkpoint_at(size: int) -> str:
            checkpoint = Checkpoint(head.origin, size, self._root(size, head))
            return sign_checkpoint(checkpoint, self._signer)

        def prove(index: int) -> None:
            self._proof(index, self._leaf(index), head.size, head.root)

        Archiver(
            self._packed, archive, owner, retain_days, self._hashes, checkpoint_at, prove
        ).move(entries.stop)
        return archive.place

    def find(
        self, filter: Filter = _EVERYTHING, limit: int = 100, cursor: str | None = None
    ) -> tuple[list[Json], str | None]:
        """Return a page of entries, newest first, and the cursor of the next page, if any."""
        if not 1 <= limit <= MAX_PAGE:
            raise Invalid(f"`limit` must be between 1 and {MAX_PAGE}.")
        self.extend()
        query = self._query(filter)
        start, stop = query.span(cursor)
        rows = query.page((start, stop), limit + 1, newest_first=True)
        next_cursor = None
        if len(rows) > limit:
            oldest_index = rows[limit - 1][0]
            next_cursor = cursor_for((start, oldest_index))
        entries = [self._entry(index, leaf) for index, leaf in rows[:limit]]
        return entries, next_cursor

    def scan(self, filter: Filter = _EVERYTHING, after: str | None = None) -> Iterator[Json]:
        """Iterate over every match that exists now, oldest first, in bounded memory.

        `after` is the id of the entry after which to begin.
        """
        return (self._entry(index, leaf) for index, leaf in self._matches(filter, after))

    def lines(self, filter: Filter, after: str | None = None) -> Iterator[bytes]:
        """Like `scan`, with each match as its line of an export."""

        def line(index: int, leaf: bytes) -> bytes:
            self._entry(index, leaf)  # it is readable, and this tenant's
            return leaf + b"\n"

        return starmap(line, self._matches(filter, after))

    def export(self, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        """Iterate over the leaves with `start <= index < stop`, each followed by a newline."""
        size = self._head().size
        start = min(max(start, 0), size)
        if stop is None or stop > size:
            stop = size
        rows = _rows(self.whole()._query(_EVERYTHING), start, stop)
        return (_stored(index, leaf) + b"\n" for index, leaf in rows)

    def uses(self, memory_ids: Iterable[str]) -> dict[str, int]:
        """For each memory, how many allowed reads and searches have returned it; 0 for none."""
        self.extend()
        terms = {memory_id: key(memory_id) for memory_id in memory_ids}
        rows = self._database.all(_USES, terms=list(terms.values()))
        bundle_count = self._packed.size() // SIZE
        recent: Counter[str] = Counter()
        for term, bundle, count in rows:
            if bundle >= bundle_count:
                recent[term] += count
        hashed = {term: postings.term("memory_id", term) for term in terms.values()}
        older = postings.uses(self._database, list(hashed.values()), bundle_count)
        counts = {}
        for memory_id, term in terms.items():
            counts[memory_id] = recent[term] + older[hashed[term]]
        return counts

    def use_since(self, since: int) -> tuple[int, int | None]:
        """How many entries there are from a time on, and the time of the last."""
        tally = self._query(Filter(since=max(since, 0))).buckets(MAX_SIZE).get(0)
        if tally is None:
            return 0, None
        return tally.count, tally.last_at

    def activity(self, filter: Filter, bucket_micros: int) -> list[Json]:
        """Return `{"start", "allowed", "denied"}` for each period with a match, oldest first.

        Periods are counted from 1970.
        """
        if not 1 <= bucket_micros < 2**62:
            raise Invalid(
                "The period of an activity chart must be a positive number of microseconds."
            )
        self.extend()
        periods = []
        for bucket, tally in sorted(self._query(filter).buckets(bucket_micros).items()):
            start = rfc3339(bucket * bucket_micros)
            denied = tally.count - tally.allowed
            periods.append({"start": start, "allowed": tally.allowed, "denied": denied})
        return periods

    def checkpoint(self) -> str:
        """A signed note over all entries so far. The log keeps a copy."""
        head = self._head()
        self._database.write(partial(writer.keep, head=head))
        return head.note

    def inclusion(self, index: int, size: int | None = None) -> Json:
        """Prove that entry `index` is among the first `size`, by default the whole log.

        A proof for the whole log comes with its checkpoint.
        """
        head = self._head()
        if size is None:
            size = head.size
        if not 0 <= index < size <= head.size:
            raise NotFound(
                f"The log has {head.size} entries, counted from 0. "
                "Name one, and a size that includes it."
            )
        leaf = self._leaf(index)
        tenant = self._database.tenant
        if tenant != DEFAULT_TENANT and tenant_of(_parsed(index, leaf)) != tenant:
            raise NotFound("The audit log has no entry with that index.")
        root = self._root(size, head)
        proof = self._proof(index, leaf, size, root)
        return {
            "index": index,
            "size": size,
            "leaf": leaf.decode(),
            "leaf_hash": leaf_hash(leaf).hex(),
            "root": root.hex(),
            "proof": _in_hex(proof),
            "checkpoint": head.note if size == head.size else None,
        }

    def consistency(self, old: int, new: int | None = None) -> Json:
        """Prove that the first `old` entries begin the first `new`, by default the whole log."""
        head = self._head()
        if new is None:
            new = head.size
        if not 0 < old <= new <= head.size:
            raise Invalid(
                f"The log has {head.size} entries. Give two sizes from 1 to that, the "
                "smaller first."
            )
        old_root = self._root(old, head)
        new_root = self._root(new, head)
        proof = self._hashes(consistency_spans(old, new))
        return {
            "old_size": old,
            "new_size": new,
            "old_root": old_root.hex(),
            "new_root": new_root.hex(),
            "proof": _in_hex(proof),
            "checkpoint": head.note if new == head.size else None,
        }

    def verify(self, checkpoint: str | bytes | None = None, *, indexes: bool = False) -> Report:
        """Recompute the log from its leaves, and check it against its own checkpoints.

        `checkpoint` is one more to check against, which was kept elsewhere. `indexes` also checks
        the indexes by memory and by subject, which takes up to three times as long.
        """
        self._require_default()
        verifier = self._signer.verifier
        given = None
        if checkpoint is not None:
            given = open_checkpoint(checkpoint, verifier)
        return inspection.verify(
            self._database, self._packed, verifier, self._head(), given, terms=indexes
        )

    def new_origin(self) -> str:
        """Take a new origin after a restore, so that two checkpoints of one origin never disagree.

        Entries that were waiting in the backup may have had other indexes since, so they join
        under the new origin.
        """
        return self._database.write(partial(writer.change_origin, signer=self._signer))

    def _require_default(self) -> None:
        if self._database.tenant != DEFAULT_TENANT:
            raise Denied(
                "The whole log needs a credential of the tenant `default`. Export your own entries "
                "as csv, and prove any of them with its inclusion proof."
            )

    def _required_archive(self) -> Archive:
        self._require_default()
        if self._archive is None:
            raise Invalid("Set `audit_archive` to a folder, or to s3://BUCKET/PREFIX.")
        return self._archive

    def _query(self, filter: Filter) -> Query:
        return Query(self._database, self._packed, filter, whole=self._whole)

    def _matches(self, filter: Filter, after: str | None) -> Iterator[tuple[int, bytes]]:
        size = self._head().size
        query = self._query(filter)
        start, stop = query.span()
        if after is not None:
            found, _ = self.find(Filter(id=after), 1)
            if not found:
                raise NotFound(
                    "`after` is not the id of an entry in this log. If the log was restored from "
                    "a backup, go on with `since`, from the time of that backup."
                )
            start = max(start, found[0]["index"] + 1)
        return _rows(query, start, min(stop, size))

    def _leaf(self, index: int) -> bytes:
        leaf = self._database.scalar(_LEAF, index=index)
        if index < self._packed.size():
            return self._packed.leaves(self._packed.bundle(index // SIZE))[index % SIZE]
        return _stored(index, leaf)

    def _proof(self, index: int, leaf: bytes, size: int, root: bytes) -> list[bytes]:
        proof = self._hashes(inclusion_spans(index, size))
        verify_inclusion(leaf_hash(leaf), index, size, proof, root)
        return proof

    def _entry(self, index: int, leaf: bytes) -> Json:
        """The leaf, and not the column beside it, says whose entry it is."""
        entry = _parsed(index, leaf)
        if not self._whole and tenant_of(entry) != self._database.tenant:
            raise _unreadable(index)
        return entry

    def _head(self) -> writer.Head:
        self.extend()
        head = self._database.read(partial(writer.read_head, signer=self._signer))
        if head is not None:
            return head
        return self._database.write(partial(writer.lock_head, signer=self._signer))

    def _root(self, size: int, head: writer.Head) -> bytes:
        """The root at an earlier size. Stored hashes count only if they lead to the signed head."""
        root, *proof = self._hashes([(0, size), *consistency_spans(size, head.size)])
        verify_consistency(size, head.size, proof, root, head.root)
        return root

    def _hashes(self, spans: list[Span]) -> list[bytes]:
        """The hash of each span, from the subtree hashes that are stored with the entries."""
        subtrees_by_span = [subtrees(span) for span in spans]
        positions = []
        for parts in subtrees_by_span:
            for last_leaf, _ in parts:
                positions.append(last_leaf)
        stored: dict[int, bytes] = dict(self._database.all(_HASHES, positions=positions))
        size = self._packed.size()
        stored |= self._packed.hashes([position for position in positions if position < size])
        hashes = []
        for parts in subtrees_by_span:
            peaks = []
            for last_leaf, height in parts:
                packed = _stored(last_leaf, stored.get(last_leaf))
                offset = height * HASH_BYTES
                peaks.append(packed[offset : offset + HASH_BYTES])
            hashes.append(root_of(peaks))
        return hashes


def _rows(query: Query, start: int, stop: int) -> Iterator[tuple[int, bytes]]:
    while start < stop:
        rows = query.page((start, stop), SCAN_PAGE, newest_first=False)
        if not rows:
            return
        yield from rows
        start = rows[-1][0] + 1


def _in_hex(hashes: list[bytes]) -> list[str]:
    return [node.hex() for node in hashes]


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
    return VerificationFailed(
        f"Entry {index} is missing or was edited. Run `memwarden audit verify`."
    )
