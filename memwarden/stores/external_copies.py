"""Keep track of the copies outside the transaction: bodies in Redis, and points in a vector index.

Invariants:
- A record that has such a copy is dropped only together with a row in `dead_copies`. That row goes
  only once the store has confirmed the delete.
- The index has every memory of a partition up to that partition's mark. A reader adds what has
  changed since.
- Enrolling takes the partition's lock, so no record is dropped unnoticed between the two.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import Literal

from sqlalchemy import bindparam, delete, func, select, update

from memwarden.database import Reader, Transaction, among, insert_new
from memwarden.stores import partitions
from memwarden.stores.record import SealedRecord, partitions_of, split_handles
from memwarden.stores.tables import (
    DEAD_COPIES,
    IN_REDIS,
    INDEXED,
    MEMBERS,
    ON_HOLD,
    PARTITIONS,
    RECORDS,
    TAGS,
)

Store = Literal["redis", "index"]

PAGE = 250
# As a partition's id, it says that the index was emptied for this state of the database.
# A restore removes it.
_CLEARED = ""

_ADD_DEAD = insert_new(DEAD_COPIES)
_DEAD = (
    select(DEAD_COPIES.c.partition, DEAD_COPIES.c.key_id)
    .where(DEAD_COPIES.c.store == bindparam("store"))
    .limit(PAGE)
)
_CONFIRM = delete(DEAD_COPIES).where(
    DEAD_COPIES.c.store == bindparam("store"),
    DEAD_COPIES.c.partition == bindparam("partition"),
    DEAD_COPIES.c.key_id == bindparam("key_id"),
)

_ADD_INDEXED = insert_new(INDEXED)
_ENROLLED = select(INDEXED.c.partition).where(among(INDEXED.c.partition, "ids"))
_MARKS = select(INDEXED.c.model, INDEXED.c.generation).where(
    INDEXED.c.partition == bindparam("partition")
)
_PROGRESS = (
    select(INDEXED.c.partition, INDEXED.c.generation, PARTITIONS.c.generation)
    .join_from(INDEXED, PARTITIONS, PARTITIONS.c.id == INDEXED.c.partition)
    .where(INDEXED.c.model == bindparam("model"))
    .order_by(INDEXED.c.partition)
)
_ADVANCE = (
    update(INDEXED)
    .where(INDEXED.c.partition == bindparam("which"), INDEXED.c.model == bindparam("of"))
    .values(generation=bindparam("to"))
)

_IN_PARTITION = MEMBERS.c.partition == bindparam("partition")
_SINCE = select(MEMBERS.c.generation).where(
    _IN_PARTITION, MEMBERS.c.generation > bindparam("after")
)
_PAGE_END = _SINCE.order_by(MEMBERS.c.generation).limit(1).offset(PAGE - 1)
_BETWEEN = _SINCE.where(MEMBERS.c.generation <= bindparam("until")).with_only_columns(
    MEMBERS.c.memory_id
)
_COUNT_CHANGED = select(func.count()).select_from(
    _SINCE.where(MEMBERS.c.present == 1).limit(bindparam("most")).subquery()
)
_PRESENT = (
    select(MEMBERS.c.memory_id)
    .where(_IN_PARTITION, MEMBERS.c.present == 1, MEMBERS.c.memory_id > bindparam("after"))
    .order_by(MEMBERS.c.memory_id)
    .limit(4 * PAGE)
)

_KEYS = select(RECORDS.c.key_id).where(among(RECORDS.c.id, "ids"))
_HOLDERS = select(RECORDS.c.key_id, RECORDS.c.id, RECORDS.c.partition, RECORDS.c.subjects).where(
    among(RECORDS.c.key_id, "keys")
)

_ADD_TAG = insert_new(TAGS)
_TAGGED = select(TAGS.c.memory_id).where(
    TAGS.c.partition == bindparam("partition"), TAGS.c.tag == bindparam("tag")
)
_DROP_TAGS = delete(TAGS).where(
    TAGS.c.partition == bindparam("partition"), among(TAGS.c.key_id, "keys")
)

_HELD_IDS = (
    select(MEMBERS.c.memory_id)
    .join(PARTITIONS, PARTITIONS.c.id == MEMBERS.c.partition)
    .where(ON_HOLD)
)
_IN_REDIS = (
    select(RECORDS)
    .where(IN_REDIS, RECORDS.c.key_id > bindparam("after"))
    .order_by(RECORDS.c.key_id)
    .limit(PAGE)
)
_EXPIRED_IN_REDIS = _IN_REDIS.where(RECORDS.c.expires_at <= bindparam("before"))
_HELD_IN_REDIS = _IN_REDIS.where(RECORDS.c.id.in_(_HELD_IDS))
_SET_BODY = (
    update(RECORDS).where(RECORDS.c.key_id == bindparam("key")).values(sealed=bindparam("body"))
)


def note_dropped(tx: Transaction, rows: Sequence[SealedRecord]) -> None:
    """Queue the copies of these records for deletion. The caller holds their partitions' locks."""
    indexed = enrolled(tx, partitions_of(rows))
    dead = []
    for row in rows:
        for partition in row.partitions:
            if partition in indexed:
                dead.append({"store": "index", "partition": partition, "key_id": row.key_id})
        if not row.sealed:
            dead.append({"store": "redis", "partition": row.partition, "key_id": row.key_id})
    tx.run_many(_ADD_DEAD, dead)


def dead_copies(reader: Reader, store: Store) -> list[tuple[str, str]]:
    """A page of what waits to be deleted, as partitions and key ids."""
    return reader.all(_DEAD, store=store)


def confirm(tx: Transaction, store: Store, places: Iterable[tuple[str, str]]) -> None:
    """Note that a store has deleted these copies, given as partitions and key ids."""
    deleted = []
    for partition, key_id in sorted(places):
        deleted.append({"store": store, "partition": partition, "key_id": key_id})
    tx.run_many(_CONFIRM, deleted)


def needed_past_ttl(reader: Reader, expired_before: int) -> Iterable[list[SealedRecord]]:
    """Pages of the records whose bodies must not expire in Redis.

    They are under a legal hold, or are still needed after their expiry.
    """
    for query in (_EXPIRED_IN_REDIS, _HELD_IN_REDIS):
        after = ""
        while True:
            rows = reader.all(query, after=after, before=expired_before)
            if not rows:
                break
            records = list(map(SealedRecord._make, rows))
            yield records
            after = records[-1].key_id


def move_to_database(tx: Transaction, row: SealedRecord, body: bytes) -> None:
    """Store a body from Redis in its row.

    The copy in Redis is left to expire, because an earlier backup has only that one.
    """
    tx.run(_SET_BODY, key=row.key_id, body=body)


def enrolled(reader: Reader, ids: Collection[str]) -> set[str]:
    """Those of the partitions that the vector index follows."""
    if not ids:
        return set()
    return set(reader.column(_ENROLLED, ids=list(ids)))


def any_enrolled(reader: Reader) -> bool:
    """Whether the vector index follows any partition."""
    followed = select(INDEXED.c.partition).where(INDEXED.c.partition != _CLEARED)
    return reader.first(followed.limit(1)) is not None


def count_indexed(reader: Reader, rows: Collection[SealedRecord]) -> int:
    """How many of these memories lie in a partition that the vector index follows."""
    indexed = enrolled(reader, partitions_of(rows))
    return len({row.id for row in rows if indexed.intersection(row.partitions)})


def enrol(tx: Transaction, partition: str, model: str) -> None:
    """Let the vector index follow a partition, for one model."""
    partitions.bump(tx, [partition])
    tx.run(_ADD_INDEXED, partition=partition, model=model, generation=0)


def marks(reader: Reader, partition: str) -> dict[str, int]:
    """For each model, the generation up to which the index has a partition."""
    return dict(reader.all(_MARKS, partition=partition))


def progress(reader: Reader, model: str) -> list[tuple[str, int, int]]:
    """Each partition that the index follows for a model, with its mark and its generation."""
    return reader.all(_PROGRESS, model=model)


def next_changes(
    reader: Reader, partition: str, mark: int, generation: int
) -> tuple[list[str], int]:
    """About a page of the memories that changed after the mark, and the mark that follows them."""
    page_end = reader.scalar(_PAGE_END, partition=partition, after=mark)
    until = min(page_end or generation, generation)
    return reader.column(_BETWEEN, partition=partition, after=mark, until=until), until


def advance(tx: Transaction, partition: str, model: str, mark: int) -> None:
    """Note that the index has a partition's changes up to `mark`."""
    tx.run(_ADVANCE, which=partition, of=model, to=mark)


def start_over(tx: Transaction, model: str | None = None) -> None:
    """Set the marks back to 0: one model's, or all."""
    statement = update(INDEXED).values(generation=0)
    if model:
        statement = statement.where(INDEXED.c.model == model)
    tx.run(statement)


def is_cleared(reader: Reader) -> bool:
    """Whether the index was emptied since this database was made or restored."""
    return bool(marks(reader, _CLEARED))


def set_cleared(tx: Transaction, cleared: bool) -> None:
    """Note that the index was emptied, or that it must be again."""
    if cleared:
        tx.run(delete(TAGS))
        tx.run(_ADD_INDEXED, partition=_CLEARED, model="", generation=0)
    else:
        tx.run(delete(INDEXED).where(INDEXED.c.partition == _CLEARED))


def withdraw(tx: Transaction) -> None:
    """Stop following every partition. The index must have been emptied."""
    tx.run(delete(INDEXED))
    tx.run(delete(TAGS))
    tx.run(delete(DEAD_COPIES).where(DEAD_COPIES.c.store == "index"))


def count_changed(reader: Reader, partition: str, generation: int, most: int) -> int:
    """How many of a partition's memories changed after `generation`, up to `most`."""
    return int(reader.scalar(_COUNT_CHANGED, partition=partition, after=generation, most=most))


def with_at_least(reader: Reader, memories: int) -> list[str]:
    """The partitions that have at least this many memories."""
    return reader.column(
        select(MEMBERS.c.partition)
        .where(MEMBERS.c.present == 1)
        .group_by(MEMBERS.c.partition)
        .having(func.count() >= memories)
    )


def present(reader: Reader, partition: str, after: str) -> list[str]:
    """The next page of a partition's memories, by id."""
    return reader.column(_PRESENT, partition=partition, after=after)


def key_ids(reader: Reader, ids: list[str]) -> list[str]:
    """The keys of every version of these memories."""
    return reader.column(_KEYS, ids=ids)


def holders(reader: Reader, partition: str, keys: list[str]) -> dict[str, str]:
    """The memory id for each of the keys that seals a record of this partition."""
    if not keys:
        return {}
    found = {}
    for key_id, memory_id, first_partition, subjects in reader.all(_HOLDERS, keys=keys):
        if partition == first_partition or partition in split_handles(subjects):
            found[key_id] = memory_id
    return found


def tagged(reader: Reader, partition: str, tag: str) -> list[str]:
    """The ids of a partition's memories that have a tag."""
    return reader.column(_TAGGED, partition=partition, tag=tag)


def add_tags(tx: Transaction, partition: str, tags: Iterable[tuple[str, str, str]]) -> None:
    """Store tags, each given as the tag, a key id and a memory id."""
    rows = []
    for tag, key_id, memory_id in tags:
        rows.append({"partition": partition, "tag": tag, "key_id": key_id, "memory_id": memory_id})
    tx.run_many(_ADD_TAG, rows)


def drop_tags(tx: Transaction, partition: str, keys: list[str]) -> None:
    """Remove the tags of the records that are sealed under these keys."""
    tx.run(_DROP_TAGS, partition=partition, keys=keys)
