"""Changes to sealed records. Each runs inside the transaction that also holds its audit entry.

Invariants:
- Nothing is added to a partition that is not open. That is the fence that an erasure sets.
- Nothing is deleted or re-sealed in a partition under a legal hold, without `despite_holds`.
- A change that was planned on rows which have changed since raises `Stale`, and so undoes the
  transaction.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import bindparam, delete, insert, null, select, update

from memwarden.database import Stale, Transaction, among, insert_new, upsert
from memwarden.errors import Conflict
from memwarden.stores import external_copies, partitions, provenance, reading, strays
from memwarden.stores.partitions import Partition
from memwarden.stores.record import Record, SealedRecord, partitions_of
from memwarden.stores.tables import LINEAGE, MEMBERS, MEMORIES, RECORDS, REPEATS

_KEYS = select(RECORDS.c.key_id).where(among(RECORDS.c.key_id, "keys"))
_KEYS_LOCKED = _KEYS.with_for_update(read=True)
_ADD_RECORD = insert(RECORDS)
_DROP_RECORDS = delete(RECORDS).where(among(RECORDS.c.key_id, "keys"))

_ADD_HEAD = insert(MEMORIES)
_MOVE_HEAD = (
    update(MEMORIES)
    .where(MEMORIES.c.id == bindparam("memory"), MEMORIES.c.version == bindparam("previous"))
    .values(
        version=bindparam("version"),
        expires_at=bindparam("expires_at"),
        in_review=bindparam("in_review"),
    )
)
_DROP_HEADS = delete(MEMORIES).where(among(MEMORIES.c.id, "ids"))

_PUT_MEMBER = upsert(MEMBERS)
_DROP_MEMBER = delete(MEMBERS).where(
    MEMBERS.c.partition == bindparam("partition"), MEMBERS.c.memory_id == bindparam("memory_id")
)

_ADD_REPEAT = insert(REPEATS)
_PUT_REPEAT = upsert(REPEATS)
_BLANK_REPEATS = update(REPEATS).where(among(REPEATS.c.memory_id, "ids")).values(summary=null())
_DROP_REPEATS = delete(REPEATS).where(among(REPEATS.c.memory_id, "ids"))

_ADD_LINK = insert_new(LINEAGE)
_DROP_LINKS_FROM = delete(LINEAGE).where(among(LINEAGE.c.parent, "ids"))
_DROP_LINKS_TO = delete(LINEAGE).where(among(LINEAGE.c.child, "ids"))


class Addition(NamedTuple):
    """A new version, with the one before it and the ids of the memories it was derived from."""

    record: SealedRecord
    previous: Record | None = None
    parents: Sequence[str] = ()
    in_review: bool = False
    basis: int = 0  # the version whose words it builds on


def require(tx: Transaction, key_ids: Collection[str], *, lock: bool) -> None:
    """Raise `Stale` unless these records exist. With `lock`, they stay until the commit."""
    if not key_ids:
        return
    query = _KEYS_LOCKED if lock else _KEYS
    if len(tx.all(query, keys=list(key_ids))) != len(key_ids):
        raise Stale


def check_open(states: Iterable[Partition]) -> None:
    """Raise `Conflict` unless all of these partitions take new memories."""
    for partition in states:
        if partition.state == "restricted":
            raise Conflict(
                "Processing of this subject's data is restricted. "
                "A compliance officer can lift that."
            )
        if partition.state != "open":
            raise Conflict("This subject is being erased, so nothing was stored.")


def add(tx: Transaction, additions: Sequence[Addition]) -> None:
    """Store new memories, and new versions of others."""
    records = [addition.record for addition in additions]
    left: set[str] = set()  # the partitions that some memory leaves
    for addition in additions:
        if addition.previous is not None:
            left |= set(addition.previous.partitions) - set(addition.record.partitions)
    states = partitions.bump(tx, left, removed=True)
    states |= partitions.bump(tx, partitions_of(records))
    check_open(states.values())
    strays.claim(tx, [record.key_id for record in records])

    for addition in additions:
        record = addition.record
        _set_head(tx, addition)
        tx.run(_ADD_RECORD, **record._asdict())
        _set_members(tx, record, addition.previous, states)
        links = [{"parent": parent, "child": record.id} for parent in addition.parents]
        tx.run_many(_ADD_LINK, links)


def add_repeats(tx: Transaction, answers: Mapping[str, tuple[str, int, str]]) -> None:
    """Keep, by idempotency digest, the answer's memory id and version and the request's summary."""
    rows = []
    for digest, (memory_id, version, summary) in answers.items():
        rows.append(
            {"digest": digest, "memory_id": memory_id, "version": version, "summary": summary}
        )
    tx.run_many(_ADD_REPEAT, rows)


def move_repeat(tx: Transaction, digest: str, memory_id: str, version: int) -> None:
    """Let a digest lead to this version, wherever it led before."""
    tx.run(_PUT_REPEAT, digest=digest, memory_id=memory_id, version=version, summary=None)


def drop_repeats(tx: Transaction, digests: Collection[str]) -> None:
    """Forget these idempotency digests."""
    tx.run(delete(REPEATS).where(among(REPEATS.c.digest, "digests")), digests=list(digests))


def rewrite(
    tx: Transaction,
    before: Sequence[SealedRecord],
    after: Sequence[SealedRecord],
    *,
    despite_holds: bool = False,
    orphans: Collection[str] = (),
) -> list[str]:
    """Replace every version of some memories with `after`. A memory with none there is deleted.

    What was derived from a deleted memory must be rewritten with it, or be among the `orphans`.
    Returns the ids of the keys that no record uses any more, which the caller must destroy.
    """
    states = partitions.bump(tx, partitions_of([*before, *after]), removed=True)
    if not despite_holds and any(partition.holds for partition in states.values()):
        raise Conflict(
            "A legal hold keeps this memory, or one derived from it. "
            "It can go once the hold is lifted."
        )
    ids = {record.id for record in before}
    if _key_ids(reading.versions(tx, ids)) != _key_ids(before):
        raise Stale

    dead_keys = _replace_records(tx, before, after)
    _replace_members(tx, before, after, states)

    provenance.forget(tx, _versions(before) - _versions(after))

    kept = {record.id for record in after}
    deleted = sorted(ids - kept)
    if not reading.children(tx, deleted) <= ids.union(orphans):
        raise Stale
    tx.run(_BLANK_REPEATS, ids=sorted(kept))
    for statement in (_DROP_HEADS, _DROP_REPEATS, _DROP_LINKS_FROM, _DROP_LINKS_TO):
        tx.run(statement, ids=deleted)
    return dead_keys


def unlink(tx: Transaction, child: str, parents: Collection[str]) -> None:
    """Let a memory no longer go with these sources."""
    tx.run(_DROP_LINKS_FROM.where(LINEAGE.c.child == child), ids=list(parents))


def send_to_review(tx: Transaction, memory_id: str) -> None:
    """List a memory among those that wait for review."""
    tx.run(update(MEMORIES).where(MEMORIES.c.id == memory_id).values(in_review=1))


def withhold(tx: Transaction, ids: Collection[str], step: int) -> None:
    """Count one more (1) or one fewer (-1) erasure that waits for these memories.

    Agents do not see them while any waits.
    """
    announce(tx, ids)
    heads = update(MEMORIES).where(among(MEMORIES.c.id, "ids"))
    tx.run(heads.values(withheld=MEMORIES.c.withheld + step), ids=list(ids))


def announce(tx: Transaction, ids: Collection[str]) -> None:
    """Make every cache and index read these memories again."""
    records = [head.record for head in reading.heads(tx, ids).values()]
    states = partitions.bump(tx, partitions_of(records))
    for record in records:
        _set_members(tx, record, None, states)


def _set_head(tx: Transaction, addition: Addition) -> None:
    """Make a version its memory's newest, or raise `Stale` if another came first."""
    record = addition.record
    head = {"version": record.version, "expires_at": record.expires_at, "in_review": None}
    if addition.in_review:
        head["in_review"] = 1
    if addition.previous is None:
        tx.run(_ADD_HEAD, id=record.id, withheld=0, quarantined=0, **head)
    elif not tx.run(_MOVE_HEAD, memory=record.id, previous=addition.previous.version, **head):
        raise Stale


def _replace_records(
    tx: Transaction, before: Sequence[SealedRecord], after: Sequence[SealedRecord]
) -> list[str]:
    """A record that keeps its key stays as it is. Returns the keys of those that were dropped."""
    old_keys = _key_ids(before)
    new_keys = _key_ids(after)
    dropped = [record for record in before if record.key_id not in new_keys]
    added = [record for record in after if record.key_id not in old_keys]
    dead_keys = list(old_keys - new_keys)

    strays.claim(tx, new_keys - old_keys)
    external_copies.note_dropped(tx, dropped)
    tx.run(_DROP_RECORDS, keys=dead_keys)
    tx.run_many(_ADD_RECORD, map(SealedRecord._asdict, added))
    return dead_keys


def _replace_members(
    tx: Transaction,
    before: Sequence[SealedRecord],
    after: Sequence[SealedRecord],
    states: Mapping[str, Partition],
) -> None:
    members = {}
    for record in before:
        for partition in record.partitions:
            members[partition, record.id] = {"partition": partition, "memory_id": record.id}
    tx.run_many(_DROP_MEMBER, members.values())

    newest: dict[str, SealedRecord] = {}
    for record in sorted(after):
        _set_members(tx, record, newest.get(record.id), states)
        newest[record.id] = record


def _set_members(
    tx: Transaction,
    record: SealedRecord,
    previous: Record | SealedRecord | None,
    states: Mapping[str, Partition],
) -> None:
    """List a memory as present in its partitions, and as absent from those that it has left."""
    current = record.partitions
    touched = set(current)
    if previous is not None:
        touched.update(previous.partitions)
    for partition in touched:
        tx.run(
            _PUT_MEMBER,
            partition=partition,
            memory_id=record.id,
            generation=states[partition].generation,
            present=int(partition in current),
        )


def _key_ids(records: Iterable[SealedRecord]) -> set[str]:
    return {record.key_id for record in records}


def _versions(records: Iterable[SealedRecord]) -> set[tuple[str, int]]:
    return {(record.id, record.version) for record in records}
