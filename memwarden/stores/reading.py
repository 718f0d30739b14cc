"""Queries for sealed records."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from sqlalchemy import bindparam, func, select, tuple_

from memwarden.database import Database, Row, Transaction, among
from memwarden.stores.record import SealedRecord
from memwarden.stores.tables import LINEAGE, MEMORIES, RECORDS, REPEATS

Reader = Database | Transaction

PAGE = 2000

_R, _H = RECORDS.c, MEMORIES.c
_HEADS = (
    select(RECORDS, _H.withheld)
    .join_from(MEMORIES, RECORDS, (_R.id == _H.id) & (_R.version == _H.version))
    .where(among(_H.id, "ids"))
)
_VERSIONS = select(RECORDS).where(among(_R.id, "ids")).order_by(_R.id, _R.version)
_ONE = select(RECORDS).where(_R.id == bindparam("memory"))
_VERSION = _ONE.where(_R.version == bindparam("number"))
_AS_OF = (
    _ONE.where(_R.valid_from <= bindparam("at"))
    .order_by(_R.valid_from.desc(), _R.version.desc())
    .limit(1)
)
_PAGE = (
    select(RECORDS)
    .where(tuple_(_R.id, _R.version) > tuple_(bindparam("memory"), bindparam("number")))
    .order_by(_R.id, _R.version)
    .limit(bindparam("limit"))
)
_BY_KEY = select(_R.key_id, _R.id).where(among(_R.key_id, "keys"))
_REPLAYED = select(REPEATS).where(among(REPEATS.c.digest, "digests"))
_CHILDREN = select(LINEAGE.c.child).where(among(LINEAGE.c.parent, "ids"))


class Head(NamedTuple):
    """A memory's current version."""

    record: SealedRecord
    withheld: bool


def heads(reader: Reader, ids: Iterable[str]) -> dict[str, Head]:
    return {
        row[0]: Head(SealedRecord._make(row[:-1]), bool(row[-1]))
        for row in reader.all(_HEADS, ids=list(ids))
    }


def versions(reader: Reader, ids: Iterable[str]) -> list[SealedRecord]:
    """Every version of these memories, by id and then oldest first."""
    return list(map(SealedRecord._make, reader.all(_VERSIONS, ids=list(ids))))


def version(reader: Reader, memory_id: str, number: int) -> SealedRecord | None:
    row = reader.first(_VERSION, memory=memory_id, number=number)
    return SealedRecord._make(row) if row else None


def as_of(reader: Reader, memory_id: str, at: int) -> SealedRecord | None:
    """The version that held at a time: one index lookup, however long the history."""
    row = reader.first(_AS_OF, memory=memory_id, at=at)
    return SealedRecord._make(row) if row else None


def page(reader: Reader, after: tuple[str, int]) -> list[SealedRecord]:
    """The next records of the whole store, after an id and version."""
    return list(
        map(SealedRecord._make, reader.all(_PAGE, memory=after[0], number=after[1], limit=PAGE))
    )


def sealed_under(reader: Reader, key_ids: Iterable[str]) -> dict[str, str]:
    """The memory id for each of the keys that a record still uses."""
    return dict(reader.all(_BY_KEY, keys=list(key_ids)))


def replayed(reader: Reader, digests: Collection[str]) -> dict[str, Row]:
    """The memory id, version and summary for each of the idempotency digests that has one."""
    return (
        {row[0]: row[1:] for row in reader.all(_REPLAYED, digests=list(digests))} if digests else {}
    )


def children(reader: Reader, ids: Iterable[str]) -> set[str]:
    """The memories that were derived directly from these."""
    return set(reader.column(_CHILDREN, ids=list(ids)))


def descendants(reader: Reader, ids: Collection[str]) -> set[str]:
    found: set[str] = set()
    while ids := children(reader, ids) - found:
        found |= ids
    return found


def expired(reader: Reader, now: int, after: tuple[int, str], limit: int) -> list[tuple[int, str]]:
    due = select(_H.expires_at, _H.id).where(
        _H.expires_at <= now, tuple_(_H.expires_at, _H.id) > tuple_(*after)
    )
    return reader.all(due.order_by(_H.expires_at, _H.id).limit(limit))


def in_review(reader: Reader, after: str, limit: int) -> list[str]:
    return reader.column(
        select(_H.id).where(_H.in_review == 1, _H.id > after).order_by(_H.id).limit(limit)
    )


def count(reader: Reader) -> int:
    return int(reader.scalar(select(func.count()).select_from(RECORDS)))
