"""The outbox of webhooks: one row for each event and receiver.

A row says nothing about anyone. Its body is a sealed note with the same id. The rows of erasures
stay, for their receipts. The others go once they are confirmed.
"""

from typing import Literal, NamedTuple

from sqlalchemy import BigInteger, Column, Index, Text, bindparam, delete, func, select

from memwarden.database import MEMORY, Reader, Transaction, all_tenants, among, tenant_table, upsert

DELIVERIES = tenant_table(
    "deliveries",
    MEMORY,
    Column("id", Text, primary_key=True),
    Column("receiver", Text, nullable=False),
    Column("type", Text, nullable=False),
    Column("erasure", Text),
    Column("status", Text, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("attempts", BigInteger, nullable=False),
    Column("next_at", BigInteger, nullable=False),
    Column("confirmed_at", BigInteger),
    Column("failure", Text),
    Index("deliveries_by_status", "status", "next_at"),
    Index("deliveries_by_erasure", "erasure"),
)
_C = DELIVERIES.c
_ROWS = select(DELIVERIES).order_by(_C.id)
_BY_ID = _ROWS.where(among(_C.id, "ids"))
_OF_ERASURE = _ROWS.where(_C.erasure == bindparam("erasure"))
_IS_DUE = (_C.status == "waiting") & (_C.next_at <= bindparam("now"))
_DUE_RECEIVERS = select(_C.receiver).where(_IS_DUE).distinct()
_DUE = _ROWS.where(_IS_DUE, _C.receiver == bindparam("receiver"), _C.id > bindparam("after"))
_FAILING = select(_C.receiver).where(_C.status == "waiting", _C.failure.is_not(None)).distinct()
_UNCONFIRMED = (
    select(_C.receiver, _C.status, _C.failure, func.count(), func.min(_C.created_at))
    .where((_C.status == "waiting") | (_C.status == "given_up"))
    .group_by(_C.receiver, _C.status, _C.failure)
)
_SAVE = upsert(DELIVERIES)


class Delivery(NamedTuple):
    """A row of the `deliveries` table."""

    id: str
    receiver: str  # its name in the settings
    type: str
    erasure: str | None
    status: Literal["waiting", "confirmed", "given_up"]
    created_at: int
    attempts: int = 0
    next_at: int = 0
    confirmed_at: int | None = None
    failure: str | None = None  # why the last attempt failed


def get(reader: Reader, ids: list[str]) -> list[Delivery]:
    """Those of the deliveries that exist, oldest first."""
    return list(map(Delivery._make, reader.all(_BY_ID, ids=ids)))


def of_erasure(reader: Reader, erasure_id: str) -> list[Delivery]:
    """The deliveries that tell of one erasure."""
    return list(map(Delivery._make, reader.all(_OF_ERASURE, erasure=erasure_id)))


def due_receivers(reader: Reader, now: int) -> list[str]:
    """The receivers for which something is due."""
    return sorted(reader.column(_DUE_RECEIVERS, now=now))


def next_due(reader: Reader, receiver: str, now: int, after: str) -> Delivery | None:
    """A receiver's oldest delivery that is due, after an id."""
    row = reader.first(_DUE.limit(1), receiver=receiver, now=now, after=after)
    if row is None:
        return None
    return Delivery._make(row)


def failing(reader: Reader) -> set[str]:
    """The receivers that have failed to confirm something that still waits."""
    return set(reader.column(_FAILING))


def unconfirmed(reader: Reader) -> list[tuple[str, str, str | None, int, int]]:
    """By receiver, status and failure: how many are not confirmed, and since when."""
    return reader.all(_UNCONFIRMED)


def count_waiting_anywhere(reader: Reader) -> int:
    """How many wait, in all tenants together."""
    return int(
        reader.scalar(select(func.count()).where(all_tenants(DELIVERIES).c.status == "waiting"))
    )


def save(tx: Transaction, delivery: Delivery) -> None:
    """Add or replace one."""
    tx.run(_SAVE, **delivery._asdict())


def remove(tx: Transaction, delivery_id: str) -> None:
    """Delete one."""
    tx.run(delete(DELIVERIES).where(_C.id == delivery_id))
