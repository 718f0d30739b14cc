"""One row for each erasure. Its `state` is JSON, which `compliance.erasure_state` defines."""

from collections.abc import Collection

from sqlalchemy import Column, Text, bindparam, func, select

from memwarden.database import MEMORY, Reader, Transaction, all_tenants, among, tenant_table, upsert

ERASURES = tenant_table(
    "erasures",
    MEMORY,
    Column("id", Text, primary_key=True),
    Column("subject", Text, index=True),
    Column("status", Text, nullable=False, index=True),
    Column("state", Text, nullable=False),
)
_RUNNING = ERASURES.c.status == "running"
_UNFINISHED = (ERASURES.c.status == "held") | _RUNNING

_SAVE = upsert(ERASURES)
_IDS = select(ERASURES.c.id)
_RUNNING_IDS = _IDS.where(_RUNNING)
_RUNNING_AMONG = _RUNNING_IDS.where(among(ERASURES.c.id, "ids"))
_RUNNING_COUNT = select(func.count()).where(_RUNNING)
_STATES = select(ERASURES.c.state)
_BY_IDS = _STATES.where(among(ERASURES.c.id, "ids")).order_by(ERASURES.c.id)
_LOCKED = _STATES.where(ERASURES.c.id == bindparam("erasure")).with_for_update()
_NEWEST_FIRST = _STATES.order_by(ERASURES.c.id.desc())


def save(tx: Transaction, erasure_id: str, handle: str | None, status: str, state: str) -> None:
    """Add or replace an erasure's row."""
    tx.run(_SAVE, id=erasure_id, subject=handle, status=status, state=state)


def all_ids(reader: Reader) -> list[str]:
    """The id of every erasure."""
    return reader.column(_IDS)


def running_ids(reader: Reader) -> list[str]:
    """The ids of the erasures that are running."""
    return reader.column(_RUNNING_IDS)


def count_running(reader: Reader) -> int:
    """How many erasures are running."""
    return int(reader.scalar(_RUNNING_COUNT))


def count_running_anywhere(reader: Reader) -> int:
    """How many erasures are running, in all tenants together."""
    return int(
        reader.scalar(select(func.count()).where(all_tenants(ERASURES).c.status == "running"))
    )


def any_running(reader: Reader, ids: Collection[str]) -> bool:
    """Whether one of these erasures is running."""
    return reader.first(_RUNNING_AMONG, ids=list(ids)) is not None


def states(reader: Reader, ids: Collection[str]) -> list[str]:
    """The states of these erasures, oldest first."""
    return reader.column(_BY_IDS, ids=list(ids))


def locked_state(tx: Transaction, erasure_id: str) -> str:
    """An erasure's state, which nobody else can change until this transaction ends."""
    state: str = tx.scalar(_LOCKED, erasure=erasure_id)
    return state


def running_states(reader: Reader) -> list[str]:
    """The states of the running erasures, newest first."""
    return reader.column(_NEWEST_FIRST.where(_RUNNING))


def unfinished_states(reader: Reader, handle: str | None = None) -> list[str]:
    """The states of the running and held erasures, of one subject or of all. Newest first."""
    query = _NEWEST_FIRST.where(_UNFINISHED)
    if handle is not None:
        query = query.where(ERASURES.c.subject == handle)
    return reader.column(query)


def page_of_states(reader: Reader, before: str | None, limit: int) -> list[str]:
    """The states of the erasures whose id is below `before`, newest first."""
    query = _NEWEST_FIRST.limit(limit)
    if before is not None:
        query = query.where(ERASURES.c.id < before)
    return reader.column(query)
