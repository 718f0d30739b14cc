"""The revisions of the guards that order writers of one slot or session."""

from sqlalchemy import BigInteger, Column, bindparam, delete, select, update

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
    .values(revision=bindparam("new"))
)
_IS_OLD = GUARDS.c.revision < bindparam("before")
_ANY_OLD = select(GUARDS.c.id).where(_IS_OLD).limit(1)
_EXPIRE = delete(GUARDS).where(_IS_OLD)


def revision(reader: Reader, guard: int) -> int:
    """A guard's revision. One without a row is at 0."""
    return int(reader.scalar(_READ, guard=guard) or 0)


def advance(tx: Transaction, guard: int, seen: int, now: int) -> None:
    """Raise a guard's revision to the time, or raise `Stale` if it is no longer at `seen`."""
    if seen == 0:
        tx.run(_CREATE, id=guard, revision=0)
    if not tx.run(_ADVANCE, guard=guard, seen=seen, new=max(now, seen + 1)):
        raise Stale


def any_before(reader: Reader, before: int) -> bool:
    """Whether there is anything for `expire`."""
    return reader.first(_ANY_OLD, before=before) is not None


def expire(tx: Transaction, before: int) -> None:
    """Delete the guards that last changed before a time."""
    tx.run(_EXPIRE, before=before)
