"""What must be known before a database is replaced: whether it is in use, and who owns it."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

from sqlalchemy import URL, text

from memwarden.database.engine import Database

_PATIENCE_SECONDS = 1  # PostgreSQL lists a session for a moment after it has closed
_OTHER_SESSIONS = text(
    "SELECT count(*) FROM pg_stat_activity "
    "WHERE datname = current_database() AND pid <> pg_backend_pid() AND usesysid IS NOT NULL"
)
_FOREIGN_TABLES = text(
    "SELECT tablename FROM pg_tables "
    "WHERE schemaname = current_schema() AND NOT pg_has_role(tableowner, 'USAGE')"
)


def sqlite_url(path: Path) -> str:
    """The URL of an SQLite file."""
    return URL.create("sqlite", database=str(path)).render_as_string()


def is_absent(database: Database) -> bool:
    """Whether this is an SQLite database without a file."""
    return database.path is not None and not database.path.exists()


def is_owned(database: Database) -> bool:
    """Whether the connection's role owns the schema's tables, so that it may replace their rows."""
    if database.path is not None:
        return True
    return database.schema.tables.keys().isdisjoint(database.column(_FOREIGN_TABLES))


def is_in_use(database: Database) -> bool:
    """Whether any other connection is open. Close this process's own first."""
    if database.path is not None:
        return database.path.exists() and _is_file_in_use(database.path)
    deadline = time.monotonic() + _PATIENCE_SECONDS
    with closing(database):
        while database.scalar(_OTHER_SESSIONS):
            if time.monotonic() >= deadline:
                return True
            time.sleep(0.05)
    return False


def _is_file_in_use(path: Path) -> bool:
    """With a write-ahead log, each connection holds a shared lock that dies with its process."""
    try:
        with closing(sqlite3.connect(path, timeout=0, isolation_level=None)) as connection:
            connection.execute("PRAGMA locking_mode=EXCLUSIVE")
            connection.execute("BEGIN EXCLUSIVE")
    except sqlite3.Error as error:
        # Any other error means a damaged file, which no gateway can be serving.
        return error.sqlite_errorname.startswith("SQLITE_BUSY")
    return False
