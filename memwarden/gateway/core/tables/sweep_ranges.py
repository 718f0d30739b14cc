"""The ranges of memory ids that other processes search for an erasure. `findings` is JSON."""

from typing import NamedTuple

from sqlalchemy import Column, Text, bindparam, delete, func, insert, select, update

from memwarden.database import MEMORY, Reader, Transaction, tenant_table
from memwarden.gateway.core.tables.erasures import ERASURES

RANGES = tenant_table(
    "sweep_ranges",
    MEMORY,
    Column("erasure", Text, primary_key=True),
    Column("last_id", Text, primary_key=True),
    Column("first_id", Text, nullable=False),
    Column("findings", Text),
)
_OF_ERASURE = RANGES.c.erasure == bindparam("owner")
_LOWEST = select(func.min(RANGES.c.first_id)).where(_OF_ERASURE)
_AFTER = (
    select(RANGES.c.first_id, RANGES.c.last_id, RANGES.c.findings)
    .where(_OF_ERASURE, RANGES.c.last_id > bindparam("memory"))
    .where(RANGES.c.first_id > bindparam("memory"))
    .order_by(RANGES.c.last_id)
    .limit(1)
)
_CLAIM = insert(RANGES)
_REPORT = (
    update(RANGES)
    .where(_OF_ERASURE, RANGES.c.last_id == bindparam("last"))
    .values(findings=bindparam("found"))
)
_RUNNING = select(ERASURES.c.id).where(ERASURES.c.status == "running")
_DROP_ENDED = delete(RANGES).where(RANGES.c.erasure.not_in(_RUNNING))


class Range(NamedTuple):
    """All versions of the memories from one id to another. `findings` comes when it is searched."""

    first_id: str
    last_id: str
    findings: str | None = None


def lowest_id(reader: Reader, erasure_id: str) -> str | None:
    """Where the ranges begin that have been claimed for an erasure."""
    lowest: str | None = reader.scalar(_LOWEST, owner=erasure_id)
    return lowest


def next_after(reader: Reader, erasure_id: str, memory_id: str) -> Range | None:
    """The first range that lies wholly after a memory."""
    row = reader.first(_AFTER, owner=erasure_id, memory=memory_id)
    if row is None:
        return None
    return Range(*row)


def claim(tx: Transaction, erasure_id: str, part: Range) -> None:
    """Take a range on. Raises `Stale` if another process was first."""
    tx.run(_CLAIM, erasure=erasure_id, **part._asdict())


def report(tx: Transaction, erasure_id: str, part: Range, findings: str) -> None:
    """Say what a range holds."""
    tx.run(_REPORT, owner=erasure_id, last=part.last_id, found=findings)


def drop_ended(tx: Transaction) -> None:
    """Delete the ranges of the erasures that no longer run."""
    tx.run(_DROP_ENDED)
