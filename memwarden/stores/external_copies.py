"""The books on copies that lie outside the transaction: bodies in Redis, and points in a vector index.

Invariants:
- A record that has such a copy is dropped only together with a row in `dead_copies`. That row goes only once the
  store has confirmed the delete.
- The index has every memory of a partition up to that partition's mark. A reader adds what has changed since.
- Enrolling takes the partition's lock, so no record is dropped unnoticed between the two.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import Literal

from sqlalchemy import bindparam, delete, func, select, update

from memwarden.database import Database, Transaction, among, insert_new
from memwarden.stores import partitions
from memwarden.stores.record import SealedRecord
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
Reader = Database | Transaction

PAGE = 250
_CLEARED = ""  # as a partition: the index was emptied for this state of the database, which a restore undoes

_D, _I, _M, _P, _R, _T = DEAD_COPIES.c, INDEXED.c, MEMBERS.c, PARTITIONS.c, RECORDS.c, TAGS.c
_HERE = _M.partition == bindparam("partition")
_ADD_DEAD, _ADD_INDEXED, _ADD_TAG = insert_new(DEAD_COPIES), insert_new(INDEXED), insert_new(TAGS)
_DEAD = select(_D.partition, _D.key_id).where(_D.store == bindparam("store")).limit(PAGE)
_CONFIRM = delete(DEAD_COPIES).where(*(column == bindparam(column.name) for column in _D))
_ENROLLED = select(_I.partition).where(among(_I.partition, "ids"))
_MARKS = select(_I.model, _I.generation).where(_I.partition == bindparam("partition"))
_BEHIND = (
    select(_I.partition, _I.generation, _P.generation)
    .join_from(INDEXED, PARTITIONS, _P.id == _I.partition)
    .where(_I.model == bindparam("model"))
    .order_by(_I.partition)
)
_ADVANCE = (
    update(INDEXED)
    .where(_I.partition == bindparam("which"), _I.model == bindparam("of"))
    .values(generation=bindparam("to"))
)
_SINCE = select(_M.generation).where(_HERE, _M.generation > bindparam("after"))
_PAGE_END = _SINCE.order_by(_M.generation).limit(1).offset(PAGE - 1)
_BETWEEN = _SINCE.where(_M.generation <= bindparam("until")).with_only_columns(_M.memory_id)
_NEW = select(func.count()).select_from(
    _SINCE.where(_M.present == 1).limit(bindparam("most")).subquery()
)
_PRESENT = select(_M.memory_id).where(_HERE, _M.present == 1, _M.memory_id > bindparam("after"))
_IN_ORDER = _PRESENT.order_by(_M.memory_id).limit(4 * PAGE)
_KEYS = select(_R.key_id).where(among(_R.id, "ids"))
_HOLDERS = select(_R.key_id, _R.id, _R.partition, _R.subjects).where(among(_R.key_id, "keys"))
_TAGGED = select(_T.memory_id).where(
    _T.partition == bindparam("partition"), _T.tag == bindparam("tag")
)
_DROP_TAGS = delete(TAGS).where(_T.partition == bindparam("partition"), among(_T.key_id, "keys"))
_ELSEWHERE = (
    select(RECORDS).where(IN_REDIS, _R.key_id > bindparam("after")).order_by(_R.key_id).limit(PAGE)
)
_OUTSTAYING = (
    _ELSEWHERE.where(_R.expires_at <= bindparam("before")),
    _ELSEWHERE.where(
        _R.id.in_(select(_M.memory_id).join(PARTITIONS, _P.id == _M.partition).where(ON_HOLD))
    ),
)
_BRING_HOME = update(RECORDS).where(_R.key_id == bindparam("key")).values(sealed=bindparam("body"))


def note_dropped(tx: Transaction, rows: Sequence[SealedRecord]) -> None:
    """Queue the copies of these records for deletion. The caller holds their partitions' locks."""
    indexed = enrolled(tx, {partition for row in rows for partition in row.partitions})
    dead = [
        ("index", partition, row.key_id)
        for row in rows
        for partition in row.partitions
        if partition in indexed
    ]
    dead += [("redis", row.partition, row.key_id) for row in rows if not row.sealed]
    tx.run_many(_ADD_DEAD, (dict(zip(_D.keys(), one, strict=True)) for one in dead))


def dead_copies(reader: Reader, store: Store) -> list[tuple[str, str]]:
    """A page of what waits to be deleted, as partitions and key ids."""
    return reader.all(_DEAD, store=store)


def confirm(tx: Transaction, store: Store, places: Iterable[tuple[str, str]]) -> None:
    tx.run_many(
        _CONFIRM,
        ({"store": store, "partition": one, "key_id": key_id} for one, key_id in sorted(places)),
    )


def outstaying(database: Database, expired_before: int) -> Iterable[list[SealedRecord]]:
    """Pages of the records whose bodies must not lapse in Redis: under a legal hold, or still needed after expiry."""
    for query in _OUTSTAYING:
        after = ""
        while rows := list(
            map(SealedRecord._make, database.all(query, after=after, before=expired_before))
        ):
            yield rows
            after = rows[-1].key_id


def bring_home(tx: Transaction, row: SealedRecord, body: bytes) -> None:
    """The copy in Redis is left to lapse: an earlier backup has only that one."""
    tx.run(_BRING_HOME, key=row.key_id, body=body)


def enrolled(reader: Reader, ids: Collection[str]) -> set[str]:
    """Those of the partitions that the vector index follows."""
    return set(reader.column(_ENROLLED, ids=list(ids))) if ids else set()


def count_indexed(reader: Reader, rows: Collection[SealedRecord]) -> int:
    """How many of these memories lie in a partition that the vector index follows."""
    indexed = enrolled(reader, {partition for row in rows for partition in row.partitions})
    return len({row.id for row in rows if indexed.intersection(row.partitions)})


def enrol(tx: Transaction, partition: str, model: str) -> None:
    partitions.bump(tx, [partition])
    tx.run(_ADD_INDEXED, partition=partition, model=model, generation=0)


def marks(reader: Reader, partition: str) -> dict[str, int]:
    """For each model, the generation up to which the index has a partition."""
    return dict(reader.all(_MARKS, partition=partition))


def progress(reader: Reader, model: str) -> list[tuple[str, int, int]]:
    """Each partition that the index follows for a model, with its mark and its generation."""
    return reader.all(_BEHIND, model=model)


def next_changes(
    reader: Reader, partition: str, mark: int, generation: int
) -> tuple[list[str], int]:
    """About a page of the memories that changed after the mark, and the mark to set once they are indexed."""
    until = min(reader.scalar(_PAGE_END, partition=partition, after=mark) or generation, generation)
    return reader.column(_BETWEEN, partition=partition, after=mark, until=until), until


def advance(tx: Transaction, partition: str, model: str, mark: int) -> None:
    tx.run(_ADVANCE, which=partition, of=model, to=mark)


def start_over(tx: Transaction, model: str | None = None) -> None:
    """Set the marks back to nothing: one model's, or all."""
    tx.run(update(INDEXED).where(*([_I.model == model] if model else [])).values(generation=0))


def is_cleared(reader: Reader) -> bool:
    return bool(marks(reader, _CLEARED))


def set_cleared(tx: Transaction, cleared: bool) -> None:
    if cleared:
        tx.run(delete(TAGS))
        tx.run(_ADD_INDEXED, partition=_CLEARED, model="", generation=0)
    else:
        tx.run(delete(INDEXED).where(_I.partition == _CLEARED))


def withdraw(tx: Transaction) -> None:
    """Stop following every partition. The index must have been emptied."""
    for statement in (
        delete(INDEXED),
        delete(TAGS),
        delete(DEAD_COPIES).where(_D.store == "index"),
    ):
        tx.run(statement)


def count_changed(reader: Reader, partition: str, generation: int, most: int) -> int:
    return int(reader.scalar(_NEW, partition=partition, after=generation, most=most))


def with_at_least(reader: Reader, memories: int) -> list[str]:
    return reader.column(
        select(_M.partition)
        .where(_M.present == 1)
        .group_by(_M.partition)
        .having(func.count() >= memories)
    )


def present(reader: Reader, partition: str, after: str) -> list[str]:
    """The next page of a partition's memories, by id."""
    return reader.column(_IN_ORDER, partition=partition, after=after)


def key_ids(reader: Reader, ids: list[str]) -> list[str]:
    """The keys of every version of these memories."""
    return reader.column(_KEYS, ids=ids)


def holders(reader: Reader, partition: str, keys: list[str]) -> dict[str, str]:
    """The memory id for each of the keys that seals a record of this partition."""
    rows = reader.all(_HOLDERS, keys=keys) if keys else []
    return {
        key: memory_id
        for key, memory_id, first, others in rows
        if partition in (first, *others.split(","))
    }


def tagged(reader: Reader, partition: str, tag: str) -> list[str]:
    return reader.column(_TAGGED, partition=partition, tag=tag)


def add_tags(tx: Transaction, partition: str, tags: Iterable[tuple[str, str, str]]) -> None:
    """Each is a tag, a key id and a memory id."""
    tx.run_many(_ADD_TAG, (dict(zip(_T.keys(), (partition, *tag), strict=True)) for tag in tags))


def drop_tags(tx: Transaction, partition: str, keys: list[str]) -> None:
    tx.run(_DROP_TAGS, partition=partition, keys=keys)
