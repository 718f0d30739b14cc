"""The legal holds in force. A hold's reason lies in a sealed note with the hold's id."""

from sqlalchemy import BigInteger, Column, Text, bindparam, delete, select

from memwarden.database import MEMORY, Reader, Transaction, insert_new, tenant_table
from memwarden.model import Json

HOLDS = tenant_table(
    "holds",
    MEMORY,
    Column("id", Text, primary_key=True),
    Column("subject", Text, nullable=False),
    Column("placed_by", Text, nullable=False),
    Column("placed_at", BigInteger, nullable=False),
)
_COLUMNS = [str(column.name) for column in HOLDS.columns]
_ADD = insert_new(HOLDS)
_ALL = select(HOLDS).order_by(HOLDS.c.id)
_IDS = select(HOLDS.c.id)
_SUBJECT = select(HOLDS.c.subject).where(HOLDS.c.id == bindparam("hold"))
_REMOVE = delete(HOLDS).where(HOLDS.c.id == bindparam("hold")).returning(HOLDS.c.subject)


def lock(tx: Transaction) -> None:
    """Order this transaction against all others that place, lift or rely on a hold."""
    tx.lock("memwarden holds")


def in_force(reader: Reader) -> list[Json]:
    """Every hold, by column name, oldest first."""
    return [dict(zip(_COLUMNS, row, strict=True)) for row in reader.all(_ALL)]


def ids(reader: Reader) -> set[str]:
    """The id of every hold."""
    return set(reader.column(_IDS))


def subject_of(reader: Reader, hold_id: str) -> str | None:
    """The handle of the subject whom a hold keeps, if the hold exists."""
    handle: str | None = reader.scalar(_SUBJECT, hold=hold_id)
    return handle


def add(tx: Transaction, hold: Json) -> bool:
    """Add a hold. Returns whether it is new."""
    return bool(tx.run(_ADD, **hold))


def remove(tx: Transaction, hold_id: str) -> str | None:
    """Delete a hold. Returns its subject's handle, if it existed."""
    handles: list[str] = tx.column(_REMOVE, hold=hold_id)
    return next(iter(handles), None)
