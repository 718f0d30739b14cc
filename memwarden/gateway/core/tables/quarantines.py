"""The quarantines in force. `stores.provenance` has the versions that each one hides."""

from typing import Literal, NamedTuple

from sqlalchemy import BigInteger, Column, Text, delete, select, update

from memwarden.database import MEMORY, Reader, Transaction, tenant_table, upsert

QUARANTINES = tenant_table(
    "quarantines",
    MEMORY,
    Column("id", Text, primary_key=True),
    Column("principal", Text, nullable=False),
    Column("since", BigInteger),
    Column("until", BigInteger),
    Column("placed_by", Text, nullable=False),
    Column("placed_at", BigInteger, nullable=False),
    Column("ending", Text),
    Column("applied", BigInteger, nullable=False),
)
_ALL = select(QUARANTINES).order_by(QUARANTINES.c.id)
_SAVE = upsert(QUARANTINES)
_LOCK = "quarantines"
_FOREVER = 2**62


class Quarantine(NamedTuple):
    """A row of the `quarantines` table."""

    id: str
    principal: str
    since: int | None
    until: int | None
    placed_by: str
    placed_at: int
    ending: Literal["lift", "shred"] | None = None
    applied: int = 0  # 1 once all that it covers is hidden

    @property
    def period(self) -> tuple[int, int]:
        """Its first and its last moment."""
        first = -_FOREVER if self.since is None else self.since
        last = _FOREVER if self.until is None else self.until
        return first, last

    def covers(self, author: str | None, moment: int) -> bool:
        """Whether it hides what this principal wrote at this moment."""
        first, last = self.period
        return author == self.principal and first <= moment <= last


def every(reader: Reader) -> list[Quarantine]:
    """All of them, oldest first."""
    return list(map(Quarantine._make, reader.all(_ALL)))


def locked(tx: Transaction) -> list[Quarantine]:
    """All of them. None is placed, ended or applied further until `tx` commits."""
    tx.lock(_LOCK, shared=True)
    return every(tx)


def lock(tx: Transaction) -> None:
    """Wait for the writes that are committing, and hold up later ones until `tx` commits."""
    tx.lock(_LOCK)


def save(tx: Transaction, quarantine: Quarantine) -> None:
    """Add or replace one."""
    lock(tx)
    tx.run(_SAVE, **quarantine._asdict())


def set_applied(tx: Transaction, quarantine_id: str) -> None:
    """Note that all that it covers is hidden."""
    tx.run(update(QUARANTINES).where(QUARANTINES.c.id == quarantine_id).values(applied=1))


def remove(tx: Transaction, quarantine_id: str) -> None:
    """Delete one that has ended."""
    tx.run(delete(QUARANTINES).where(QUARANTINES.c.id == quarantine_id))
