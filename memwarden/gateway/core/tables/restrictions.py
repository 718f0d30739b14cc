"""Restrictions of processing, at most one for each subject."""

from sqlalchemy import BigInteger, Column, Text, delete, select

from memwarden.database import MEMORY, Reader, Transaction, tenant_table, upsert
from memwarden.model import Json
from memwarden.stores.tables import PARTITIONS

RESTRICTIONS = tenant_table(
    "restrictions",
    MEMORY,
    Column("subject", Text, primary_key=True),
    Column("id", Text, nullable=False),
    Column("placed_by", Text, nullable=False),
    Column("placed_at", BigInteger, nullable=False),
)
_COLUMNS = [str(column.name) for column in RESTRICTIONS.columns]
_SAVE = upsert(RESTRICTIONS)
# An erasure ends a restriction by changing the partition's state.
IN_FORCE = (
    select(RESTRICTIONS)
    .join_from(RESTRICTIONS, PARTITIONS, PARTITIONS.c.id == RESTRICTIONS.c.subject)
    .where(PARTITIONS.c.state == "restricted")
    .order_by(RESTRICTIONS.c.id)
)


def in_force(
    reader: Reader, *, restriction_id: str | None = None, handle: str | None = None
) -> list[Json]:
    """The restrictions in force, by column name, oldest first. The keywords narrow them."""
    query = IN_FORCE
    if restriction_id is not None:
        query = query.where(RESTRICTIONS.c.id == restriction_id)
    if handle is not None:
        query = query.where(RESTRICTIONS.c.subject == handle)
    return [dict(zip(_COLUMNS, row, strict=True)) for row in reader.all(query)]


def save(tx: Transaction, restriction: Json) -> None:
    """Add or replace a subject's restriction."""
    tx.run(_SAVE, **restriction)


def remove(tx: Transaction, handle: str) -> None:
    """Delete a subject's restriction."""
    tx.run(delete(RESTRICTIONS).where(RESTRICTIONS.c.subject == handle))
