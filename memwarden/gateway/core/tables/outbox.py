"""Ledger events and key destructions that have been committed, and not yet carried out.

All tenants share the queue, so that any flush leaves nothing behind for a backup or a rotation.
"""

from collections.abc import Iterable
from typing import NamedTuple

import orjson
from sqlalchemy import (
    BigInteger,
    Column,
    Integer,
    Table,
    Text,
    bindparam,
    delete,
    func,
    insert,
    select,
)

from memwarden.database import MEMORY, TENANT, Reader, Transaction, among, tenant_column
from memwarden.model import DEFAULT_TENANT, Json

OUTBOX = Table(
    "outbox",
    MEMORY,
    Column("position", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("id", Text, nullable=False),
    Column("event", Text),
    Column("key_ids", Text, nullable=False),
    tenant_column(),
)
_ADD = (
    insert(OUTBOX)
    .values(id=bindparam("id"), event=bindparam("event"), key_ids=bindparam("key_ids"))
    .values(tenant=TENANT)
    .inline()
)
_ALL = select(OUTBOX.c.id, OUTBOX.c.event, OUTBOX.c.key_ids, OUTBOX.c.tenant).order_by(
    OUTBOX.c.position
)
_OLDEST = _ALL.limit(200)
_COUNT = select(func.count()).select_from(OUTBOX)
_REMOVE = delete(OUTBOX).where(among(OUTBOX.c.id, "ids"))


class Waiting(NamedTuple):
    """Some rows of the outbox."""

    ids: list[str]
    events: dict[str, Json]  # by id
    key_ids: dict[str, list[str]]  # by tenant


def add(tx: Transaction, row_id: str, event: Json | None, key_ids: Iterable[str]) -> None:
    """Queue an event, the destruction of keys, or both."""
    encoded = orjson.dumps(event).decode() if event else None
    tx.run(_ADD, id=row_id, event=encoded, key_ids=",".join(key_ids))


def waiting(reader: Reader, *, everything: bool = False) -> Waiting:
    """The oldest batch of rows, or all of them."""
    found = Waiting([], {}, {})
    for row_id, event, key_ids, tenant in reader.all(_ALL if everything else _OLDEST):
        found.ids.append(row_id)
        if event:
            found.events[row_id] = orjson.loads(event)
            if tenant != DEFAULT_TENANT:
                found.events[row_id]["tenant"] = tenant
        if key_ids:
            found.key_ids.setdefault(tenant, []).extend(key_ids.split(","))
    return found


def count(reader: Reader) -> int:
    """How many rows wait."""
    return int(reader.scalar(_COUNT))


def remove(tx: Transaction, ids: list[str]) -> None:
    """Delete rows that have been carried out."""
    tx.run(_REMOVE, ids=ids)
