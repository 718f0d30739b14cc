"""Packs each 256 entries into a bundle, which takes a fraction of the room of their rows.

Storing the bundle removes the rows, through a trigger, so the gateway needs no right to delete.
Rows that disagree with their leaves are never packed: they stay as evidence.
"""

import orjson
from sqlalchemy import bindparam, func, insert, select

from memwarden.audit import bundles, indexes, postings
from memwarden.audit.bundles import SIZE, Summary
from memwarden.audit.packed import count_bundles
from memwarden.audit.tables import BUNDLE_LEAVES, BUNDLES, CALLERS, ENTRIES
from memwarden.database import Database, Row, Transaction, insert_new
from memwarden.model import Json

_LOCK = "memwarden audit packing"
_ROWS = (
    select(ENTRIES)
    .where(ENTRIES.c.position >= bindparam("start"), ENTRIES.c.position < bindparam("stop"))
    .order_by(ENTRIES.c.position)
)
_ENDS = select(
    select(func.min(ENTRIES.c.position)).scalar_subquery(),
    select(func.max(ENTRIES.c.position)).scalar_subquery(),
)
_ADD_BUNDLE = insert(BUNDLES).inline()
_ADD_LEAVES = insert(BUNDLE_LEAVES).inline()
_ADD_CALLER = insert_new(CALLERS)


def is_due(database: Database) -> bool:
    """Whether the rows are enough for a bundle."""
    [(oldest, newest)] = database.all(_ENDS)
    return oldest is not None and newest - oldest + 1 >= SIZE


def pack_next(database: Database, signed: int) -> bool:
    """Pack the next bundle, if it lies within the `signed` entries. Returns whether it does."""
    number = count_bundles(database)
    if (number + 1) * SIZE > signed:
        return False
    rows = database.all(_ROWS, start=number * SIZE, stop=(number + 1) * SIZE)
    if count_bundles(database) != number:
        return True  # another process has packed it
    entries = _checked_entries(number, rows)
    summaries = [Summary(*row[2:-2]) for row in rows]
    packed_leaves = bundles.pack_leaves(row[-1] for row in rows)
    index_rows = postings.rows_of_bundle(number, entries)
    bundle = {
        "number": number,
        "format": bundles.FORMAT,
        "first_at": min(summaries).at,
        "last_at": max(summaries).at,
        "hashes": rows[-1][-2],
        "summaries": bundles.pack_summaries(summaries),
    }
    callers = {(summary.tenant, summary.agent_id) for summary in summaries}

    def store(tx: Transaction) -> None:
        tx.lock(_LOCK, across_tenants=True)
        if count_bundles(tx) != number:
            return
        tx.run(_ADD_LEAVES, number=number, packed=packed_leaves)
        postings.add(tx, number, index_rows)
        for tenant, name in callers:
            tx.for_tenant(tenant).run(_ADD_CALLER, name=name)
        tx.run(_ADD_BUNDLE, **bundle)

    database.write(store)
    return True


def _checked_entries(number: int, rows: list[Row]) -> list[Json]:
    """The parsed leaves of a bundle's rows, which must be whole and agree with them."""
    damaged = bundles.damaged(number, "`memwarden audit verify` says which")
    if len(rows) != SIZE:
        raise damaged
    leaves = [row[-1] for row in rows]
    try:
        entries = [orjson.loads(leaf) for leaf in leaves]
        for row, entry, hashes in zip(rows, entries, bundles.hashes_of(leaves), strict=True):
            expected = (entry["index"], *indexes.columns(entry))
            if row[:-2] != expected or not row[-2].startswith(hashes):
                raise damaged
    except (ValueError, LookupError, TypeError, AttributeError):
        raise damaged from None
    return entries
