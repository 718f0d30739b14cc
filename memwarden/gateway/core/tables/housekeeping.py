"""The `housekeeping` table: whether upkeep runs on a schedule, and when it last did."""

from typing import NamedTuple

from sqlalchemy import BigInteger, Column, select, update

from memwarden.database import MEMORY, Reader, Transaction, insert_new, tenant_table

HOUSEKEEPING = tenant_table(
    "housekeeping",
    MEMORY,
    Column("id", BigInteger, primary_key=True, autoincrement=False),  # there is one row
    Column("enabled", BigInteger, nullable=False),
    Column("last_run_at", BigInteger),
)


class Schedule(NamedTuple):
    """The table's one row."""

    enabled: bool
    last_run_at: int | None


def get(reader: Reader) -> Schedule:
    """The schedule. It is off until it is first switched on."""
    row = reader.first(select(HOUSEKEEPING.c.enabled, HOUSEKEEPING.c.last_run_at))
    if row is None:
        return Schedule(enabled=False, last_run_at=None)
    return Schedule(bool(row[0]), row[1])


def switch(tx: Transaction, *, enabled: bool) -> None:
    """Turn the scheduled runs on or off."""
    tx.run(insert_new(HOUSEKEEPING), id=1, enabled=0, last_run_at=None)
    tx.run(update(HOUSEKEEPING).values(enabled=int(enabled)))


def record_run(tx: Transaction, now: int) -> None:
    """Note that a scheduled run has finished."""
    tx.run(update(HOUSEKEEPING).values(last_run_at=now))
