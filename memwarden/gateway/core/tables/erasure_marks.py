"""The marks that an erasure leaves for an hour: blinded digests, each with the database's time."""

import time
from collections.abc import Callable, Collection

from sqlalchemy import BigInteger, Column, Index, Text, bindparam, delete, func, select, text

from memwarden.database import MEMORY, Reader, Row, Transaction, among, tenant_table, upsert
from memwarden.stores.tables import MEMORIES, PARTITIONS

MARKS = tenant_table(
    "erasure_marks",
    MEMORY,
    Column("digest", Text, primary_key=True),
    Column("marked_at", BigInteger, nullable=False),
    Index("erasure_marks_by_time", "marked_at"),
    info={"backup": False},
)
_PUT = upsert(MARKS)
_EXPIRE = delete(MARKS).where(MARKS.c.marked_at < bindparam("before"))
_MARKED_SINCE = select(MARKS.c.digest).where(
    MARKS.c.marked_at >= bindparam("since"), among(MARKS.c.digest, "digests")
)
_NEWEST = select(func.max(MARKS.c.marked_at))
_POSTGRESQL_TIME = text("SELECT CAST(extract(epoch FROM clock_timestamp()) * 1000000 AS bigint)")
_ERASING = select(PARTITIONS.c.id).where(
    among(PARTITIONS.c.id, "handles"),
    (PARTITIONS.c.state == "erasing") | (PARTITIONS.c.state == "erased"),
)
_WITHHELD = select(MEMORIES.c.id).where(among(MEMORIES.c.id, "ids"), MEMORIES.c.withheld > 0)
_ERASING_OR_WITHHELD = _ERASING.union_all(_WITHHELD)


def database_time(tx: Transaction) -> int:
    """The one clock that all replicas share."""
    if tx.is_postgresql:
        return int(tx.scalar(_POSTGRESQL_TIME))
    return time.time_ns() // 1000  # all who share an SQLite file share one machine


def newest(reader: Reader) -> int | None:
    """The time of the latest mark."""
    marked_at: int | None = reader.scalar(_NEWEST)
    return marked_at


def ask_newest(tx: Transaction, then: Callable[[int | None], None]) -> None:
    """Like `newest`, in the transaction's next round trip."""
    tx.ask(_NEWEST, lambda rows: then(rows[0][0]))


def any_since(reader: Reader, digests: Collection[str], since: int) -> bool:
    """Whether one of these digests was marked at `since` or later."""
    return reader.first(_MARKED_SINCE, since=since, digests=list(digests)) is not None


def put(tx: Transaction, digests: Collection[str], now: int) -> None:
    """Mark these digests."""
    tx.run_many(_PUT, [{"digest": digest, "marked_at": now} for digest in digests])


def expire(tx: Transaction, before: int) -> None:
    """Delete the older marks."""
    tx.run(_EXPIRE, before=before)


def ask_closed_by_erasure(
    tx: Transaction,
    handles: Collection[str],
    ids: Collection[str],
    then: Callable[[set[str]], None],
) -> None:
    """`then` gets those of the subjects who are being erased, and of the memories withheld."""

    def as_set(rows: list[Row]) -> None:
        then({row[0] for row in rows})

    tx.ask(_ERASING_OR_WITHHELD, as_set, handles=list(handles), ids=list(ids))
