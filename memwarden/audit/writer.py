"""Moves waiting entries into the tree. Everything here that writes runs under one database lock.

- Indexes are handed out only here, in the transaction that stores them: no gap, and no fork.
- The tree grows from the signed head, never from stored entries, so an edited one is never signed.
- Only an entry that carries the signing key's tag gets in.
"""

import hmac
import secrets
from binascii import hexlify
from collections import defaultdict
from dataclasses import dataclass

import orjson
from sqlalchemy import bindparam, delete, func, insert, select

from memwarden.audit import bundles, indexes
from memwarden.audit.checkpoints import Checkpoint, Signer, open_checkpoint, sign_checkpoint
from memwarden.audit.entries import NO_LEAF, OPENING
from memwarden.audit.merkle import HASH_BYTES, Tree, leaf_hash
from memwarden.audit.tables import BUNDLES, CHECKPOINTS, ENTRIES, HEAD, WAITING
from memwarden.database import Transaction, among, insert_new, upsert
from memwarden.errors import VerificationFailed

BATCH_ENTRIES = 512
BATCH_BYTES = 1024 * 1024
KEEP_EVERY = 4096  # entries between the checkpoints that the log keeps unasked

_LOCK = "memwarden audit log"
# One statement, so that the head, the last entry and the last checkpoint are read together.
_STATE = select(
    select(HEAD.c.note).scalar_subquery(),
    select(HEAD.c.peaks).scalar_subquery(),
    select(HEAD.c.last).scalar_subquery(),
    func.coalesce(
        select(func.max(ENTRIES.c.position)).scalar_subquery(),
        select((func.max(BUNDLES.c.number) + 1) * bundles.SIZE - 1).scalar_subquery(),
    ),
    select(func.max(CHECKPOINTS.c.size)).scalar_subquery(),
)
_NEXT = select(WAITING).order_by(WAITING.c.arrival).limit(bindparam("limit"))
_DEQUEUE = delete(WAITING).where(among(WAITING.c.arrival, "arrivals"))
_ADD_ENTRY = insert(ENTRIES).inline()
_SET_HEAD = upsert(HEAD).inline()
_KEEP = insert_new(CHECKPOINTS)
_ROW = ("position", *indexes.COLUMNS, "hashes", "leaf")


@dataclass(frozen=True, slots=True)
class Head:
    """The log as last signed."""

    note: str
    origin: str
    size: int
    root: bytes
    peaks: list[bytes]
    last: bytes


def read_head(tx: Transaction, signer: Signer) -> Head | None:
    """The head, checked against its signature. None for a log that has not started."""
    [(note, packed, last, newest_index, kept_size)] = tx.all(_STATE)
    if note is None and newest_index is None and kept_size is None:
        return None
    if note is None:
        raise _damaged("The log's signed head was removed.")
    try:
        signed = open_checkpoint(note, signer.verifier)
    except VerificationFailed:
        raise _damaged(
            "The log's head was edited, or this is not the signing key that wrote the log."
        ) from None
    peaks = []
    for start in range(0, len(packed), HASH_BYTES):
        peaks.append(packed[start : start + HASH_BYTES])
    expected_length = signed.size.bit_count() * HASH_BYTES
    well_formed = type(packed) is bytes and type(last) is bytes and len(packed) == expected_length
    if not well_formed or Tree(signed.size, peaks).root != signed.root:
        raise _damaged("The log's head was edited: its hashes are not the signed ones.")
    if newest_index is not None and newest_index >= signed.size:
        raise _damaged(
            f"Entries from {signed.size} on are not signed: "
            "they were inserted, or the head was rolled back."
        )
    if kept_size is not None and not (isinstance(kept_size, int) and kept_size <= signed.size):
        raise _damaged(
            f"The log was rolled back to {signed.size} entries: it keeps a checkpoint for more."
        )
    return Head(note, *signed, peaks, last)


def lock_head(tx: Transaction, signer: Signer) -> Head:
    """Take the lock and return the head, starting the log if it is new."""
    tx.lock(_LOCK, across_tenants=True)
    head = read_head(tx, signer)
    if head is not None:
        return head
    return _sign(tx, signer, _fresh_origin(signer), Tree(), NO_LEAF)


def extend(tx: Transaction, signer: Signer) -> tuple[int, bool]:
    """Move one batch into the tree. Return its size, and whether more may be waiting."""
    head = lock_head(tx, signer)
    waiting = tx.all(_NEXT, limit=BATCH_ENTRIES)
    if not waiting:
        return 0, False
    tree = Tree(head.size, head.peaks)
    last = head.last
    rows_by_tenant = defaultdict(list)
    entries = []
    arrivals = []
    batch_bytes = 0
    for arrival, _, body, tag in waiting:
        _check_tag(signer, arrival, body, tag)
        position = tree.size
        leaf = OPENING % (position, hexlify(last)) + body[1:]
        entry = orjson.loads(leaf)
        last = leaf_hash(leaf)
        hashes = tree.add(last)
        values = (position, *indexes.columns(entry), hashes, leaf)
        row = dict(zip(_ROW, values, strict=True))
        rows_by_tenant[str(row["tenant"])].append(row)
        entries.append(entry)
        arrivals.append(arrival)
        batch_bytes += len(leaf)
        if batch_bytes >= BATCH_BYTES:
            break
    for tenant, rows in rows_by_tenant.items():
        tx.for_tenant(tenant).run_many(_ADD_ENTRY, rows)
    indexes.add(tx, entries)
    tx.run(_DEQUEUE, arrivals=arrivals)
    new_head = _sign(tx, signer, head.origin, tree, last)
    if new_head.size // KEEP_EVERY > head.size // KEEP_EVERY:
        keep(tx, new_head)
    more_waiting = len(waiting) == BATCH_ENTRIES or len(entries) < len(waiting)
    return len(entries), more_waiting


def _check_tag(signer: Signer, arrival: int, body: object, tag: object) -> None:
    if type(body) is bytes and type(tag) is bytes and hmac.compare_digest(tag, signer.tag(body)):
        return
    raise VerificationFailed(
        f"Row {arrival} of audit_waiting was edited, or written without the signing key, and "
        "holds up the entries behind it. Keep a copy as evidence, then have the database's owner "
        "delete it (docs/operating.md)."
    )


def keep(tx: Transaction, head: Head) -> None:
    """Store a checkpoint for `verify` to check the log against."""
    tx.run(_KEEP, size=head.size, origin=head.origin, note=head.note)


def change_origin(tx: Transaction, signer: Signer) -> str:
    """Keep the last checkpoint of the old origin, sign the log under a new one, and return it."""
    head = lock_head(tx, signer)
    keep(tx, head)
    origin = _fresh_origin(signer)
    _sign(tx, signer, origin, Tree(head.size, head.peaks), head.last)
    return origin


def _sign(tx: Transaction, signer: Signer, origin: str, tree: Tree, last: bytes) -> Head:
    checkpoint = Checkpoint(origin, tree.size, tree.root)
    note = sign_checkpoint(checkpoint, signer)
    tx.run(_SET_HEAD, slot=0, note=note, peaks=b"".join(tree.peaks), last=last)
    return Head(note, *checkpoint, tree.peaks, last)


def _fresh_origin(signer: Signer) -> str:
    return f"{signer.name}/{secrets.token_hex(8)}"


def _damaged(finding: str) -> VerificationFailed:
    return VerificationFailed(
        f"{finding} Keep a copy of the database as evidence, then restore a backup."
    )
