"""When a checkpoint was last shipped. It is not backed up, so a restored log ships at once."""

from sqlalchemy import BigInteger, Column, Table, select

from memwarden.database import MEMORY, Reader, Transaction, upsert

LAST_SHIPMENT = Table(
    "last_shipment",
    MEMORY,
    Column("slot", BigInteger, primary_key=True, autoincrement=False),  # always 0: there is one row
    Column("shipped_at", BigInteger, nullable=False),
    info={"backup": False},
)


def last(reader: Reader) -> int | None:
    """None if no checkpoint has been shipped."""
    shipped_at: int | None = reader.scalar(select(LAST_SHIPMENT.c.shipped_at))
    return shipped_at


def note(tx: Transaction, now: int) -> None:
    """Record a shipment."""
    tx.run(upsert(LAST_SHIPMENT), slot=0, shipped_at=now)
