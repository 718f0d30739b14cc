"""A partition's row: its generation, whether agents may use it, and its legal holds.

Every change to a partition's memories updates this row first. That lock orders writes against erasures and holds.
"""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from sqlalchemy import bindparam, func, select, update

from memwarden.database import Database, Transaction, among, insert_new
from memwarden.stores.tables import MEMBERS, PARTITIONS, RECORDS

State = Literal["open", "restricted", "erasing", "erased"]


class Partition(NamedTuple):
    id: str
    generation: int = 0
    removals: int = 0
    state: State = "open"
    holds: int = 0


class Activity(NamedTuple):
    memories: int
    first_written: int
    last_written: int


_P, _M = PARTITIONS.c, MEMBERS.c
_THIS = _P.id == bindparam("partition")
_BY_ID = select(PARTITIONS).where(among(_P.id, "ids"))
_CREATE = insert_new(PARTITIONS)
_BUMP = (
    update(PARTITIONS)
    .where(_THIS)
    .values(generation=_P.generation + 1, removals=_P.removals + bindparam("removed"))
    .returning(*PARTITIONS.c)
)
_MEMBERS = select(_M.memory_id).where(_M.partition == bindparam("partition"))
_EVER = (
    _MEMBERS.where(_M.memory_id > bindparam("after"))
    .order_by(_M.memory_id)
    .limit(bindparam("most"))
)
_CHANGED = _MEMBERS.where(_M.present == 1, _M.generation > bindparam("after"))
_NEWEST = _MEMBERS.where(_M.present == 1).order_by(_M.memory_id.desc()).limit(bindparam("most"))
_ACTIVITY = (
    select(
        func.count(_M.memory_id.distinct()),
        func.min(RECORDS.c.valid_from),
        func.max(RECORDS.c.valid_from),
    )
    .join_from(MEMBERS, RECORDS, RECORDS.c.id == _M.memory_id)
    .where(_M.partition == bindparam("partition"), _M.present == 1)
)


def read(database: Database | Transaction, ids: Iterable[str]) -> dict[str, Partition]:
    """Every one of the ids: a partition without a row is open and empty."""
    wanted = list(ids)
    found = (
        {row[0]: Partition._make(row) for row in database.all(_BY_ID, ids=wanted)} if wanted else {}
    )
    return {key: found.get(key) or Partition(key) for key in wanted}


def page(
    database: Database, after: str, state: State = "open", limit: int = 500
) -> list[Partition]:
    query = select(PARTITIONS).where(_P.id > after, _P.state == state).order_by(_P.id).limit(limit)
    return list(map(Partition._make, database.all(query)))


def bump(tx: Transaction, ids: Iterable[str], *, removed: bool = False) -> dict[str, Partition]:
    """Lock partitions, in a fixed order, and raise their generations."""
    bumped = {}
    for key in sorted(set(ids)):
        while (row := tx.first(_BUMP, partition=key, removed=int(removed))) is None:
            tx.run(_CREATE, **Partition(key)._asdict())
        bumped[key] = Partition._make(row)
    return bumped


def set_state(tx: Transaction, partition: str, state: State) -> None:
    bump(tx, [partition])
    tx.run(update(PARTITIONS).where(_THIS).values(state=state), partition=partition)


def add_holds(tx: Transaction, partition: str, number: int) -> None:
    bump(tx, [partition])
    tx.run(update(PARTITIONS).where(_THIS).values(holds=_P.holds + number), partition=partition)


def changed_since(database: Database, partition: str, generation: int) -> list[str]:
    """The memories that are in a partition now, and came or changed after `generation`."""
    return database.column(_CHANGED, partition=partition, after=generation)


def newest_in(database: Database, partition: str, limit: int) -> list[str]:
    """The newest of the memories that are in a partition now."""
    return database.column(_NEWEST, partition=partition, most=limit)


def activity(database: Database, partition: str) -> Activity:
    """How many memories are in a partition now, and when they were written. Without any, the times are 0."""
    memories, first, last = database.all(_ACTIVITY, partition=partition)[0]
    return Activity(memories, first or 0, last or 0)


def ever_in(
    database: Database | Transaction, partition: str, *, after: str = "", limit: int = 2**62
) -> list[str]:
    """The memories of which any version is in a partition, oldest first."""
    return database.column(_EVER, partition=partition, after=after, most=limit)
