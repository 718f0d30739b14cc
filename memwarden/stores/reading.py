"""Queries for sealed records."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from sqlalchemy import bindparam, exists, func, select, tuple_

from memwarden.database import Reader, Row, among
from memwarden.stores.record import SealedRecord
from memwarden.stores.tables import LINEAGE, MEMORIES, QUARANTINED, RECORDS, REPEATS

PAGE = 2000

_IS_HEAD = (RECORDS.c.id == MEMORIES.c.id) & (RECORDS.c.version == MEMORIES.c.version)
_HEADS = (
    select(RECORDS, MEMORIES.c.withheld + MEMORIES.c.quarantined)
    .join_from(MEMORIES, RECORDS, _IS_HEAD)
    .where(among(MEMORIES.c.id, "ids"))
)
_IN_ORDER = select(RECORDS).order_by(RECORDS.c.id, RECORDS.c.version)
_VERSIONS = _IN_ORDER.where(among(RECORDS.c.id, "ids"))
_PAGE = _IN_ORDER.where(
    tuple_(RECORDS.c.id, RECORDS.c.version) > tuple_(bindparam("memory"), bindparam("number"))
).limit(bindparam("limit"))
_PAGE_BELOW = _PAGE.where(RECORDS.c.id < bindparam("below"))
_BETWEEN = _IN_ORDER.where(RECORDS.c.id.between(bindparam("first"), bindparam("last")))
_IDS_BELOW = (
    select(RECORDS.c.id)
    .where(RECORDS.c.id < bindparam("memory"))
    .order_by(RECORDS.c.id.desc())
    .limit(bindparam("limit"))
)
_ONE_MORE = select(RECORDS.c.id).order_by(RECORDS.c.id).offset(bindparam("count")).limit(1)
_OF_MEMORY = select(RECORDS).where(RECORDS.c.id == bindparam("memory"))
_NOT_QUARANTINED = ~exists().where(
    QUARANTINED.c.memory_id == RECORDS.c.id, QUARANTINED.c.version == RECORDS.c.version
)
_ANY_VERSION = _OF_MEMORY.where(RECORDS.c.version == bindparam("number"))
_VERSION = _ANY_VERSION.where(_NOT_QUARANTINED)
_AS_OF = (
    _OF_MEMORY.where(RECORDS.c.valid_from <= bindparam("at"), _NOT_QUARANTINED)
    .order_by(RECORDS.c.valid_from.desc(), RECORDS.c.version.desc())
    .limit(1)
)
_BY_KEY = select(RECORDS.c.key_id, RECORDS.c.id).where(among(RECORDS.c.key_id, "keys"))
_REPLAYED = select(REPEATS).where(among(REPEATS.c.digest, "digests"))
_CHILDREN = select(LINEAGE.c.child).where(among(LINEAGE.c.parent, "ids"))


class Head(NamedTuple):
    """A memory's newest version."""

    record: SealedRecord
    withheld: bool  # from agents, by an erasure that waits or by a quarantine


def heads(reader: Reader, ids: Iterable[str]) -> dict[str, Head]:
    """The newest version of each of these memories that exists, by id."""
    found = {}
    for row in reader.all(_HEADS, ids=list(ids)):
        record = SealedRecord._make(row[:-1])
        found[record.id] = Head(record, withheld=bool(row[-1]))
    return found


def versions(reader: Reader, ids: Iterable[str]) -> list[SealedRecord]:
    """Every version of these memories, by id and then oldest first."""
    return list(map(SealedRecord._make, reader.all(_VERSIONS, ids=list(ids))))


def version(
    reader: Reader, memory_id: str, number: int, *, quarantined_too: bool = False
) -> SealedRecord | None:
    """One version of a memory, if it exists and is in no quarantine."""
    query = _ANY_VERSION if quarantined_too else _VERSION
    return _record(reader.first(query, memory=memory_id, number=number))


def as_of(reader: Reader, memory_id: str, at: int) -> SealedRecord | None:
    """The version that held at a time, of those in no quarantine. It takes one index lookup."""
    return _record(reader.first(_AS_OF, memory=memory_id, at=at))


def page(reader: Reader, after: tuple[str, int]) -> list[SealedRecord]:
    """The next records of the whole store, after an id and a version."""
    memory_id, number = after
    rows = reader.all(_PAGE, memory=memory_id, number=number, limit=PAGE)
    return list(map(SealedRecord._make, rows))


def page_below(reader: Reader, after: tuple[str, int], below: str) -> list[SealedRecord]:
    """`page`, but only the records before another memory."""
    memory_id, number = after
    rows = reader.all(_PAGE_BELOW, memory=memory_id, number=number, below=below, limit=PAGE)
    return list(map(SealedRecord._make, rows))


def between(reader: Reader, first_id: str, last_id: str) -> list[SealedRecord]:
    """Every version of the memories from one id to another."""
    return list(map(SealedRecord._make, reader.all(_BETWEEN, first=first_id, last=last_id)))


def ids_below(reader: Reader, memory_id: str, limit: int) -> list[str]:
    """The memory id of each record before a memory, the nearest first."""
    return reader.column(_IDS_BELOW, memory=memory_id, limit=limit)


def has_more_than(reader: Reader, count: int) -> bool:
    """Whether the store has more records than that. It counts no further."""
    return reader.first(_ONE_MORE, count=count) is not None


def sealed_under(reader: Reader, key_ids: Iterable[str]) -> dict[str, str]:
    """The memory id for each of the keys that a record still uses."""
    return dict(reader.all(_BY_KEY, keys=list(key_ids)))


def replayed(reader: Reader, digests: Collection[str]) -> dict[str, Row]:
    """The memory id, version and summary for each of the idempotency digests that has one."""
    if not digests:
        return {}
    return {row[0]: row[1:] for row in reader.all(_REPLAYED, digests=list(digests))}


def children(reader: Reader, ids: Iterable[str]) -> set[str]:
    """The memories that were derived directly from these."""
    return set(reader.column(_CHILDREN, ids=list(ids)))


def descendants(reader: Reader, ids: Collection[str]) -> set[str]:
    """The memories that were derived from these, in any number of steps."""
    found: set[str] = set()
    frontier = children(reader, ids)
    while frontier:
        found |= frontier
        frontier = children(reader, frontier) - found
    return found


def expired(reader: Reader, now: int, after: tuple[int, str], limit: int) -> list[tuple[int, str]]:
    """The next memories that have expired, each as its expiry and its id, in that order."""
    columns = (MEMORIES.c.expires_at, MEMORIES.c.id)
    due = select(*columns).where(MEMORIES.c.expires_at <= now, tuple_(*columns) > tuple_(*after))
    return reader.all(due.order_by(*columns).limit(limit))


def in_review(reader: Reader, after: str, limit: int) -> list[str]:
    """The ids of the next memories that wait for review."""
    waiting = select(MEMORIES.c.id).where(MEMORIES.c.in_review == 1, MEMORIES.c.id > after)
    return reader.column(waiting.order_by(MEMORIES.c.id).limit(limit))


def ids_after(reader: Reader, after: str, limit: int) -> list[str]:
    """The ids of the next memories, oldest first."""
    later = select(MEMORIES.c.id).where(MEMORIES.c.id > after)
    return reader.column(later.order_by(MEMORIES.c.id).limit(limit))


def count(reader: Reader) -> int:
    """How many records there are, counting every version."""
    return int(reader.scalar(select(func.count()).select_from(RECORDS)))


def _record(row: Row | None) -> SealedRecord | None:
    if row is None:
        return None
    return SealedRecord._make(row)
