"""When root keys were retired. Each row says that every earlier root key is destroyed."""

from sqlalchemy import BigInteger, Column, Table, func, select

from memwarden.database import MEMORY, Reader, Transaction, insert_new

RETIREMENTS = Table(
    "retirements",
    MEMORY,
    Column("oldest_kept", BigInteger, primary_key=True, autoincrement=False),
    Column("retired_at", BigInteger, nullable=False),
)
_ADD = insert_new(RETIREMENTS)
_OLDEST_KEPT = select(func.max(RETIREMENTS.c.oldest_kept))


def add(tx: Transaction, oldest_kept: int, retired_at: int) -> None:
    """Record a retirement, unless it is recorded already."""
    tx.run(_ADD, oldest_kept=oldest_kept, retired_at=retired_at)


def oldest_kept(reader: Reader) -> int | None:
    """The oldest root epoch that has not been retired, or None if none ever was."""
    epoch: int | None = reader.scalar(_OLDEST_KEPT)
    return epoch
