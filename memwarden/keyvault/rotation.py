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
    """Yield the size of each batch that has moved. Each commits by itself, so a run that was stopped can resume."""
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


def _rewrap_batch(epochs: Epochs, table: Table, after: str, tx: Transaction, newest: Epoch) -> list[str]:
    behind = select(table.c.id, table.c.epoch, table.c.wrapped).where(table.c.id > after, table.c.epoch < newest.number)
    rows = tx.all(behind.order_by(table.c.id).limit(BATCH_ROWS).with_for_update())
    plain = {row_id: epochs.get(epoch, tx).unwrap(table, row_id, wrapped) for row_id, epoch, wrapped in rows}
    changes = [{**newest.wrap(table, row_id, body), "row_id": row_id} for row_id, body in plain.items()]
    columns = ["epoch", "wrapped"]
    if table is SUBJECT_KEYS:
        columns.append("lookup")
        for change in changes:
            change["lookup"] = newest.blind(plain[change["id"]][KEY_BYTES:])
    statement = update(table).where(table.c.id == bindparam("row_id"))
    tx.run_many(statement.values({name: bindparam(name) for name in columns}), changes)
    if table is TOKEN_MAPS:
        reindex(tx, newest, plain)
    return list(plain)
