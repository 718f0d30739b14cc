"""A partition's row: its generation, whether agents may use it, and its legal holds.

Every change to a partition's memories updates this row first. That lock orders writes against
erasures and holds.
"""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from sqlalchemy import bindparam, func, select, update

from memwarden.database import Reader, Transaction, among, insert_new
from memwarden.stores.tables import MEMBERS, PARTITIONS, RECORDS

State = Literal["open", "restricted", "erasing", "erased"]


class Partition(NamedTuple):
    """A row of the `partitions` table."""

    id: str
    generation: int = 0
    removals: int = 0
    state: State = "open"
    holds: int = 0


class Activity(NamedTuple):
    """How many memories a partition has, and when they were written."""

    memories: int
    first_written: int
    last_written: int


_THIS = PARTITIONS.c.id == bindparam("partition")
_BY_ID = select(PARTITIONS).where(among(PARTITIONS.c.id, "ids"))
_CREATE = insert_new(PARTITIONS)
_BUMP = (
    update(PARTITIONS)
    .where(_THIS)
    .values(
        generation=PARTITIONS.c.generation + 1,
        removals=PARTITIONS.c.removals + bindparam("removed"),
    )
    .returning(*PARTITIONS.c)
)
_MEMBERS = select(MEMBERS.c.memory_id).where(MEMBERS.c.partition == bindparam("partition"))
_EVER = (
    _MEMBERS.where(MEMBERS.c.memory_id > bindparam("after"))
    .order_by(MEMBERS.c.memory_id)
    .limit(bindparam("most"))
)
_CHANGED = _MEMBERS.where(MEMBERS.c.present == 1, MEMBERS.c.generation > bindparam("after"))
_NEWEST = (
    _MEMBERS.where(MEMBERS.c.present == 1)
    .order_by(MEMBERS.c.memory_id.desc())
    .limit(bindparam("most"))
)
_ACTIVITY = (
    select(
        func.count(MEMBERS.c.memory_id.distinct()),
        func.min(RECORDS.c.valid_from),
        func.max(RECORDS.c.valid_from),
    )
    .join_from(MEMBERS, RECORDS, RECORDS.c.id == MEMBERS.c.memory_id)
    .where(MEMBERS.c.partition == bindparam("partition"), MEMBERS.c.present == 1)
)


def read(reader: Reader, ids: Iterable[str]) -> dict[str, Partition]:
    """The row for every one of the ids. A partition without a row is open and empty."""
    found = {partition_id: Partition(partition_id) for partition_id in ids}
    if found:
        for row in reader.all(_BY_ID, ids=list(found)):
            partition = Partition._make(row)
            found[partition.id] = partition
    return found


def page(reader: Reader, after: str, state: State = "open", limit: int = 500) -> list[Partition]:
    """The next partitions that are in a state, in the order of their ids."""
    query = select(PARTITIONS).where(PARTITIONS.c.id > after, PARTITIONS.c.state == state)
    rows = reader.all(query.order_by(PARTITIONS.c.id).limit(limit))
    return list(map(Partition._make, rows))


def bump(tx: Transaction, ids: Iterable[str], *, removed: bool = False) -> dict[str, Partition]:
    """Lock partitions, in a fixed order, and raise their generations."""
    bumped = {}
    for partition_id in sorted(set(ids)):
        row = tx.first(_BUMP, partition=partition_id, removed=int(removed))
        while row is None:
            tx.run(_CREATE, **Partition(partition_id)._asdict())
            row = tx.first(_BUMP, partition=partition_id, removed=int(removed))
        bumped[partition_id] = Partition._make(row)
    return bumped


def set_state(tx: Transaction, partition: str, state: State) -> None:
    """Open, restrict or close a partition."""
    bump(tx, [partition])
    tx.run(update(PARTITIONS).where(_THIS).values(state=state), partition=partition)


def add_holds(tx: Transaction, partition: str, number: int) -> None:
    """Count more legal holds on a partition, or fewer if `number` is negative."""
    bump(tx, [partition])
    tx.run(
        update(PARTITIONS).where(_THIS).values(holds=PARTITIONS.c.holds + number),
        partition=partition,
    )


def changed_since(reader: Reader, partition: str, generation: int) -> list[str]:
    """The memories that are in a partition now, and came or changed after `generation`."""
    return reader.column(_CHANGED, partition=partition, after=generation)


def newest_in(reader: Reader, partition: str, limit: int) -> list[str]:
    """The newest of the memories that are in a partition now."""
    return reader.column(_NEWEST, partition=partition, most=limit)


def activity(reader: Reader, partition: str) -> Activity:
    """The activity of the memories that are in a partition now. Without any, the times are 0."""
    memories, first, last = reader.all(_ACTIVITY, partition=partition)[0]
    return Activity(memories, first or 0, last or 0)


def ever_in(reader: Reader, partition: str, *, after: str = "", limit: int = 2**62) -> list[str]:
    """The memories of which any version is in a partition, oldest first."""
    return reader.column(_EVER, partition=partition, after=after, most=limit)
