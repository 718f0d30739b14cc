"""The `sessions` table: each conversation's token numbers, sealed."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import (
    BigInteger,
    Column,
    LargeBinary,
    Text,
    bindparam,
    delete,
    insert,
    select,
    update,
)

from memwarden.database import MEMORY, Reader, Stale, Transaction, among, tenant_table

SESSIONS = tenant_table(
    "sessions",
    MEMORY,
    Column("id", Text, primary_key=True),
    Column("partition", Text, nullable=False, index=True),
    Column("revision", BigInteger, nullable=False),
    Column("changed_at", BigInteger, nullable=False),
    Column("sealed", LargeBinary, nullable=False),
)

_C = SESSIONS.c
_GET = select(_C.revision, _C.sealed, _C.changed_at).where(_C.id == bindparam("session"))
_ADD = insert(SESSIONS)
_REPLACE = (
    update(SESSIONS)
    .where(_C.id == bindparam("session"), _C.revision == bindparam("loaded"))
    .values(
        revision=_C.revision + 1, changed_at=bindparam("changed_at"), sealed=bindparam("sealed")
    )
)
_IS_IDLE = _C.changed_at < bindparam("before")
_IDLE = select(_C.id).where(_IS_IDLE).limit(10_000)
_DROP = delete(SESSIONS).where(among(_C.id, "ids"))
_DROP_IDLE = _DROP.where(_IS_IDLE)


class SessionRow(NamedTuple):
    """A stored session."""

    revision: int
    sealed: bytes
    changed_at: int


def get(reader: Reader, session_id: str) -> SessionRow | None:
    """The session with this id, if there is one."""
    row = reader.first(_GET, session=session_id)
    if row is None:
        return None
    return SessionRow._make(row)


def add(tx: Transaction, session_id: str, partition: str, sealed: bytes, now: int) -> None:
    """Store a new session. `partition` is its subject's handle, or empty."""
    tx.run(_ADD, id=session_id, partition=partition, revision=1, changed_at=now, sealed=sealed)


def replace(tx: Transaction, session_id: str, revision: int, sealed: bytes, now: int) -> None:
    """Store a session's next revision. Raises `Stale` unless it is still at `revision`."""
    if not tx.run(_REPLACE, session=session_id, loaded=revision, changed_at=now, sealed=sealed):
        raise Stale


def idle(reader: Reader, before: int) -> list[str]:
    """A page of the sessions that were last stored before a time."""
    return reader.column(_IDLE, before=before)


def drop_idle(tx: Transaction, ids: Collection[str], before: int) -> None:
    """Delete those of the sessions that are still idle."""
    tx.run(_DROP_IDLE, ids=list(ids), before=before)


def drop(tx: Transaction, ids: Collection[str]) -> None:
    """Delete these sessions."""
    tx.run(_DROP, ids=list(ids))


def drop_for(tx: Transaction, handle: str) -> int:
    """Delete a subject's sessions, and count them."""
    return tx.run(delete(SESSIONS).where(_C.partition == handle))
