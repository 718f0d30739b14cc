"""Move every vault row to the newest root epoch, while the gateway serves."""

from collections.abc import Iterator
from functools import partial

from sqlalchemy import Table, bindparam, select, update

from memwarden.database import Stale, Transaction
from memwarden.keyvault.epochs import Epoch, Epochs
from memwarden.keyvault.records import reindex
from memwarden.keyvault.sealing import KEY_BYTES
from memwarden.keyvault.tables import SUBJECT_KEYS, TOKEN_MAPS, WRAPPED

BATCH_ROWS = 500


def rewrap(epochs: Epochs) -> Iterator[int]:
    """Move rows in batches, and yield the size of each.

    Each batch commits by itself, so a run that was stopped can resume.
    """
    for table in WRAPPED:
        after = ""
        while True:
            try:
                moved = epochs.write(partial(_rewrap_batch, epochs, table, after))
            except Stale:  # it lost a deadlock with a delete
                continue
            if not moved:
                break
            after = moved[-1]
            yield len(moved)


def _rewrap_batch(
    epochs: Epochs, table: Table, after: str, tx: Transaction, newest: Epoch
) -> list[str]:
    """Move the next rows whose ids follow `after`, and return their ids."""
    behind = (
        select(table.c.id, table.c.epoch, table.c.wrapped)
        .where(table.c.id > after, table.c.epoch < newest.number)
        .order_by(table.c.id)
        .limit(BATCH_ROWS)
        .with_for_update()
    )
    bodies = {}
    changes = []
    for row_id, epoch, wrapped in tx.all(behind):
        body = epochs.get(epoch, tx).unwrap(table, row_id, wrapped)
        bodies[row_id] = body
        change = newest.wrap(table, row_id, body)
        change["row_id"] = row_id
        if table is SUBJECT_KEYS:
            fingerprint = body[KEY_BYTES:]
            change["lookup"] = newest.blind(fingerprint)
        changes.append(change)
    statement = update(table).where(table.c.id == bindparam("row_id"))
    statement = statement.values(epoch=bindparam("epoch"), wrapped=bindparam("wrapped"))
    if table is SUBJECT_KEYS:
        statement = statement.values(lookup=bindparam("lookup"))
    tx.run_many(statement, changes)
    if table is TOKEN_MAPS:
        reindex(tx, newest, bodies)
    return list(bodies)
