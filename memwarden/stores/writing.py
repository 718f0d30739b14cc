"""Changes to sealed records. Each runs inside the transaction that also holds its audit entry.

Invariants:
- Nothing is added to a partition that is not open. That is the fence that an erasure sets.
- Nothing is deleted or re-sealed in a partition under a legal hold, unless the caller says `despite_holds`.
- A change that was planned on rows which have changed since raises `Stale`, and so undoes the transaction.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import bindparam, delete, insert, null, select, update

from memwarden.database import Stale, Transaction, among, insert_new, upsert
from memwarden.errors import Conflict
from memwarden.stores import external_copies, partitions, reading, strays
from memwarden.stores.partitions import Partition
from memwarden.stores.record import Record, SealedRecord
from memwarden.stores.tables import LINEAGE, MEMBERS, MEMORIES, RECORDS, REPEATS

_R, _H, _M = RECORDS.c, MEMORIES.c, MEMBERS.c
_ADD_RECORD, _ADD_HEAD, _PUT_MEMBER, _ADD_LINK = (
    insert(RECORDS),
    insert(MEMORIES),
    upsert(MEMBERS),
    insert_new(LINEAGE),
)
_MOVE_HEAD = (
    update(MEMORIES)
    .where(_H.id == bindparam("memory"), _H.version == bindparam("previous"))
    .values({name: bindparam(name) for name in ("version", "expires_at", "in_review")})
)
_KEYS = select(_R.key_id).where(among(_R.key_id, "keys"))
_KEYS_LOCKED = _KEYS.with_for_update(read=True)
_DROP_RECORDS = delete(RECORDS).where(among(_R.key_id, "keys"))
_DROP_HEADS = delete(MEMORIES).where(among(_H.id, "ids"))
_DROP_MEMBER = delete(MEMBERS).where(
    _M.partition == bindparam("partition"), _M.memory_id == bindparam("memory_id")
)
_BLANK_REPEATS = update(REPEATS).where(among(REPEATS.c.memory_id, "ids")).values(summary=null())
_ADD_REPEAT, _DROP_REPEATS = (
    insert(REPEATS),
    delete(REPEATS).where(among(REPEATS.c.memory_id, "ids")),
)
_DROP_LINKS = [delete(LINEAGE).where(among(column, "ids")) for column in LINEAGE.c]


class Addition(NamedTuple):
    record: SealedRecord
    previous: Record | None = None
    parents: Sequence[str] = ()
    in_review: bool = False


def require(tx: Transaction, key_ids: Collection[str], *, lock: bool) -> None:
    """Fail unless these records still exist. With `lock`, they also stay until this transaction ends."""
    if key_ids and len(tx.all(_KEYS_LOCKED if lock else _KEYS, keys=list(key_ids))) != len(key_ids):
        raise Stale


def check_open(states: Iterable[Partition]) -> None:
    for partition in states:
        if partition.state == "restricted":
            raise Conflict(
                "Processing of this subject's data is restricted. A compliance officer can lift that."
            )
        if partition.state != "open":
            raise Conflict("This subject is being erased, so nothing was stored.")


def add(tx: Transaction, additions: Sequence[Addition]) -> None:
    """Store new memories, and new versions of others."""
    left = {
        p
        for new in additions
        if new.previous
        for p in new.previous.partitions
        if p not in new.record.partitions
    }
    states = partitions.bump(tx, left, removed=True)
    states |= partitions.bump(tx, (p for new in additions for p in new.record.partitions))
    check_open(states.values())
    strays.claim(tx, [new.record.key_id for new in additions])
    for record, previous, parents, in_review in additions:
        head = {
            "version": record.version,
            "expires_at": record.expires_at,
            "in_review": 1 if in_review else None,
        }
        if previous is None:
            tx.run(_ADD_HEAD, id=record.id, withheld=0, **head)
        elif not tx.run(_MOVE_HEAD, memory=record.id, previous=previous.version, **head):
            raise Stale
        tx.run(_ADD_RECORD, **record._asdict())
        _place(tx, record, previous.partitions if previous else (), states)
        tx.run_many(_ADD_LINK, ({"parent": parent, "child": record.id} for parent in parents))


def add_repeats(tx: Transaction, answers: Mapping[str, tuple[str, int, str]]) -> None:
    """Keep, for each idempotency digest, the memory id and version that answered it, and its request's summary."""
    tx.run_many(
        _ADD_REPEAT,
        (dict(zip(REPEATS.c.keys(), (key, *to), strict=True)) for key, to in answers.items()),
    )


def drop_repeats(tx: Transaction, digests: Collection[str]) -> None:
    tx.run(delete(REPEATS).where(among(REPEATS.c.digest, "digests")), digests=list(digests))


def rewrite(
    tx: Transaction,
    before: Sequence[SealedRecord],
    after: Sequence[SealedRecord],
    *,
    despite_holds: bool = False,
    orphans: Collection[str] = (),
) -> list[str]:
    """Replace every version of some memories with `after`; a memory with none there is deleted.

    What was derived from a deleted memory must be rewritten with it, or be named among the `orphans`.
    Returns the ids of the keys that no record uses any more, which the caller must destroy.
    """
    ids = sorted({record.id for record in before})
    states = partitions.bump(
        tx, (p for record in (*before, *after) for p in record.partitions), removed=True
    )
    if not despite_holds and any(partition.holds for partition in states.values()):
        raise Conflict(
            "A legal hold keeps this memory, or one derived from it. It can go once the hold is lifted."
        )
    old, kept = {record.key_id for record in before}, {record.key_id for record in after}
    if {record.key_id for record in reading.versions(tx, ids)} != old:
        raise Stale
    strays.claim(tx, kept - old)
    external_copies.note_dropped(tx, [record for record in before if record.key_id not in kept])
    tx.run(_DROP_RECORDS, keys=list(old - kept))
    tx.run_many(_ADD_RECORD, (record._asdict() for record in after if record.key_id not in old))
    places = {(partition, record.id) for record in before for partition in record.partitions}
    tx.run_many(
        _DROP_MEMBER,
        ({"partition": partition, "memory_id": memory_id} for partition, memory_id in places),
    )
    newest: dict[str, SealedRecord] = {}
    for record in sorted(after):
        _place(tx, record, newest[record.id].partitions if record.id in newest else (), states)
        newest[record.id] = record
    gone = [memory_id for memory_id in ids if memory_id not in newest]
    if not reading.children(tx, gone) <= {*ids, *orphans}:
        raise Stale
    tx.run(_BLANK_REPEATS, ids=list(newest))
    for statement in (_DROP_HEADS, _DROP_REPEATS, *_DROP_LINKS):
        tx.run(statement, ids=gone)
    return list(old - kept)


def unlink(tx: Transaction, child: str, parents: Collection[str]) -> None:
    tx.run(
        delete(LINEAGE).where(LINEAGE.c.child == child, among(LINEAGE.c.parent, "ids")),
        ids=list(parents),
    )


def send_to_review(tx: Transaction, memory_id: str) -> None:
    tx.run(update(MEMORIES).where(_H.id == memory_id).values(in_review=1))


def withhold(tx: Transaction, ids: Collection[str], step: int) -> None:
    """Count one more (1) or one fewer (-1) erasure that waits for these memories. Agents do not see them meanwhile."""
    records = [head.record for head in reading.heads(tx, ids).values()]
    states = partitions.bump(
        tx, (partition for record in records for partition in record.partitions)
    )
    tx.run(
        update(MEMORIES).where(among(_H.id, "ids")).values(withheld=_H.withheld + step),
        ids=list(ids),
    )
    for record in records:
        _place(tx, record, (), states)


def _place(
    tx: Transaction, record: SealedRecord, former: Sequence[str], states: dict[str, Partition]
) -> None:
    for partition in {*former, *record.partitions}:
        present, generation = int(partition in record.partitions), states[partition].generation
        tx.run(
            _PUT_MEMBER,
            partition=partition,
            memory_id=record.id,
            generation=generation,
            present=present,
        )
