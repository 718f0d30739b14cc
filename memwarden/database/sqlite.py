"""SQLite engines: a private file, a write-ahead log, and deleted rows overwritten."""

import os
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event

BUSY_SECONDS = 10
KEPT_CONNECTIONS = 20

_PRAGMAS = (
    "journal_mode=WAL",
    "synchronous=FULL",
    "secure_delete=ON",
    "temp_store=MEMORY",
    "cache_size=-512",  # small: each connection has its own, and any other's write empties it
)
_ASSUMED_ROWS = 1_000_000
# Each index that the tenant leads and SQLite has no statistics for. A table without row ids is
# itself the index of its primary key.
_UNDESCRIBED_INDEXES = """
SELECT t.name, iif(t.wr AND i.origin = 'pk', t.name, i.name) AS known_as, i."unique", i.partial,
    (SELECT count(*) FROM pragma_index_info(i.name))
FROM pragma_table_list t, pragma_index_list(t.name) i, pragma_index_info(i.name) c
WHERE c.seqno = 0 AND c.name = 'tenant'
    AND NOT EXISTS (SELECT 1 FROM sqlite_stat1 WHERE idx = known_as)
"""


def open_engine(url: URL) -> Engine:
    """Return an engine that creates the file, readable only by its owner, on first use."""
    path = Path(url.database or "")
    engine = create_engine(
        url,
        isolation_level="AUTOCOMMIT",
        connect_args={"timeout": BUSY_SECONDS},
        pool_size=KEPT_CONNECTIONS,
        max_overflow=-1,
        pool_use_lifo=True,
        pool_reset_on_return=None,
    )

    @event.listens_for(engine, "do_connect")
    def _create_private_file(*_: Any) -> None:
        # Only if it is missing: closing a descriptor would drop SQLite's locks on the file.
        if not path.exists():
            os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))

    @event.listens_for(engine, "connect")
    def _configure(connection: Any, _: Any) -> None:
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}").fetchall()

    return engine


def scrub(connection: Any, *, rebuild: bool) -> bool:
    """Empty the write-ahead log, after a VACUUM if asked. Return False if a reader blocked it."""
    if rebuild:
        connection.execute("VACUUM")
    # Writers wait for as long as the checkpoint does, so it gets only a second.
    connection.execute("PRAGMA busy_timeout=1000").fetchall()
    blocked = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()[0][0]
    connection.execute(f"PRAGMA busy_timeout={BUSY_SECONDS * 1000}").fetchall()
    return not blocked


def describe_tenant_indexes(connection: Connection) -> None:
    """Tell the query planner that a tenant may have all the rows of a table.

    Without statistics it takes the first column of an index to select ten rows, and would read a
    whole tenant to find one record. The other columns get the figures that it assumes by itself.
    """
    connection.exec_driver_sql("ANALYZE sqlite_master")  # makes the table of statistics
    undescribed = connection.exec_driver_sql(_UNDESCRIBED_INDEXES).all()
    for table, index, is_unique, is_partial, columns in undescribed:
        rows = _ASSUMED_ROWS
        if is_partial:
            rows //= 100
        figures = [rows, rows, *range(10, 11 - columns, -1)]
        if is_unique:
            figures[-1] = 1
        row = (table, index, " ".join(map(str, figures)))
        connection.exec_driver_sql("INSERT INTO sqlite_stat1 VALUES (?, ?, ?)", row)
