"""The tenants other than `default`, which always exists and has no row.

An erased tenant keeps its row, with the receipt. Its name may then go to a new tenant, with another
id, which sees nothing of the old one.
"""

from typing import Any, Literal, NamedTuple

from sqlalchemy import (
    BigInteger,
    Column,
    ColumnElement,
    Table,
    Text,
    bindparam,
    delete,
    exists,
    func,
    insert,
    select,
    tuple_,
    update,
)

from memwarden.database import (
    MEMORY,
    TENANT,
    Database,
    Reader,
    Transaction,
    per_tenant_tables,
    upsert,
)
from memwarden.model import tenant_name
from memwarden.stores.tables import MEMORIES, RECORDS

ROWS_AT_ONCE = 2000

TENANTS = Table(
    "tenants",
    MEMORY,
    Column("id", Text, primary_key=True),
    Column("folded_name", Text, nullable=False, index=True),  # in lower case
    Column("created_at", BigInteger, nullable=False),
    Column("state", Text, nullable=False),
    Column("max_memories", BigInteger),
    Column("requests_per_second", BigInteger),
    Column("receipt", Text),
)


class Tenant(NamedTuple):
    """A row of the table. A limit that is None comes from the settings."""

    id: str
    folded_name: str
    created_at: int
    state: Literal["open", "erasing", "erased"] = "open"
    max_memories: int | None = None
    requests_per_second: int | None = None
    receipt: str | None = None  # JSON; signed once the state is `erased`

    @property
    def name(self) -> str:
        """As credentials and rules have it."""
        return tenant_name(self.id)

    @property
    def number(self) -> int:
        """1 for the first tenant of its name, 2 for the next, and so on."""
        return int(self.id.partition("#")[2] or 1)


_C = TENANTS.c
_ALL = select(TENANTS).order_by(_C.folded_name, _C.created_at)
_NAMED = select(TENANTS).where(_C.folded_name == bindparam("folded"))
_OWN = select(TENANTS).where(_C.id == TENANT)
_IN_STATE = select(_C.id).where(_C.state == bindparam("wanted")).order_by(_C.id)
_CLOSED = select(_C.id).where(_C.state != "open")
_MEMORIES = select(func.count()).select_from(MEMORIES)
_BYTES = select(func.sum(func.length(RECORDS.c.sealed)))


def lock(tx: Transaction, *, shared: bool = False) -> None:
    """Every commit in a tenant holds this shared. The start of its erasure holds it alone."""
    tx.lock("memwarden tenant", shared=shared)


def named(reader: Reader, name: str) -> Tenant | None:
    """The newest tenant of this name, in any case."""
    found = map(Tenant._make, reader.all(_NAMED, folded=name.lower()))
    return max(found, key=lambda tenant: tenant.number, default=None)


def own(reader: Reader) -> Tenant | None:
    """The row of the tenant whose database this is."""
    row = reader.first(_OWN)
    if row is None:
        return None
    return Tenant._make(row)


def every(reader: Reader) -> list[Tenant]:
    """Every row, by name."""
    return list(map(Tenant._make, reader.all(_ALL)))


def ids(reader: Reader, state: str = "open") -> list[str]:
    """The ids of the tenants in a state."""
    return reader.column(_IN_STATE, wanted=state)


def closed_ids(reader: Reader) -> list[str]:
    """The ids of the tenants that are erased, or being erased."""
    return reader.column(_CLOSED)


def ids_with(reader: Reader, stored: Table, *conditions: ColumnElement[Any]) -> list[str]:
    """The open tenants that have such a row in a table, which is given as `all_tenants` has it."""
    has_row = exists().where(stored.c.tenant == _C.id, *conditions)
    return reader.column(_IN_STATE.where(has_row), wanted="open")


def add(tx: Transaction, tenant: Tenant) -> None:
    """Raises `Stale` if the id has been taken meanwhile."""
    tx.run(insert(TENANTS), **tenant._asdict())


def save(tx: Transaction, tenant: Tenant) -> None:
    """Add or replace a row."""
    tx.run(upsert(TENANTS), **tenant._asdict())


def set_limits(tx: Transaction, tenant_id: str, limits: dict[str, int | None]) -> None:
    """Set `max_memories`, `requests_per_second` or both."""
    tx.run(update(TENANTS).where(_C.id == tenant_id).values(**limits))


def count_memories(reader: Reader) -> int:
    """How many memories the reader's tenant has."""
    return int(reader.scalar(_MEMORIES))


def stored_bytes(reader: Reader) -> int:
    """The size of the tenant's sealed records."""
    return int(reader.scalar(_BYTES) or 0)


def delete_some_rows(database: Database) -> bool:
    """Delete a batch of this tenant's rows from each table. Returns whether there were any."""

    def delete_batch(tx: Transaction) -> bool:
        deleted = 0
        for table in per_tenant_tables(database.schema):
            key = list(table.primary_key)
            batch = select(*key).where(table.c.tenant == TENANT).limit(ROWS_AT_ONCE)
            deleted += tx.run(delete(table).where(tuple_(*key).in_(batch.correlate(None))))
        return deleted > 0

    return database.write(delete_batch)
