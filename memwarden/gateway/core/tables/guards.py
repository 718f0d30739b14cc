"""The revisions of the guards that order writers of one slot or session."""

from sqlalchemy import BigInteger, Column, bindparam, select, update

from memwarden.database import MEMORY, Reader, Stale, Transaction, insert_new, tenant_table

GUARDS = tenant_table(
    "guards",
    MEMORY,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("revision", BigInteger, nullable=False),
)

_READ = select(GUARDS.c.revision).where(GUARDS.c.id == bindparam("guard"))
_CREATE = insert_new(GUARDS)
_ADVANCE = (
    update(GUARDS)
    .where(GUARDS.c.id == bindparam("guard"), GUARDS.c.revision == bindparam("seen"))
    .values(revision=GUARDS.c.revision + 1)
)


def revision(reader: Reader, guard: int) -> int:
    """A guard's revision. One without a row is at 0."""
    return int(reader.scalar(_READ, guard=guard) or 0)


def advance(tx: Transaction, guard: int, seen: int) -> None:
    """Raise a guard's revision by one, or raise `Stale` if it is no longer at `seen`."""
    if seen == 0:
        tx.run(_CREATE, id=guard, revision=0)
    if not tx.run(_ADVANCE, guard=guard, seen=seen):
        raise Stale
