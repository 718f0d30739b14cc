"""Create and upgrade a database's tables, through the Alembic revisions in `migrations/`.

A revision is `NAME/NNNN_words.py`, and never changes once it is released. Alembic is slow to
import, so it loads only when a database is behind.
"""

from pathlib import Path

from sqlalchemy import Connection, column, inspect, select, table, text

from memwarden.database import sqlite
from memwarden.database.engine import Database
from memwarden.errors import Unavailable

_FOLDER = Path(__file__).with_name("migrations")
_EXISTS = {
    "sqlite": text("SELECT name FROM sqlite_master WHERE name = :name"),
    "postgresql": text("SELECT to_regclass(:name)::text"),
}


def upgrade(database: Database) -> None:
    """Apply the missing revisions in one transaction, or as `run_by_table` says.

    The caller holds the migration lock.
    """
    revision_files = (_FOLDER / database.name).glob("[0-9]*.py")
    known = sorted(path.name[:4] for path in revision_files)
    version_table = f"{database.name}_version"
    current = _current_revision(database, version_table)
    if current == known[-1]:
        return
    if current is not None and current not in known:
        raise Unavailable(
            f"The {database.name} database was migrated by a later release of memwarden. "
            "Upgrade this one."
        )
    _run_alembic(database, version_table)


def _current_revision(database: Database, version_table: str) -> str | None:
    if not database.scalar(_EXISTS[database.engine.name], name=version_table):
        return None
    revision: str | None = database.scalar(select(table(version_table, column("version_num"))))
    return revision


def _run_alembic(database: Database, version_table: str) -> None:
    from alembic import command
    from alembic.config import Config

    with database.engine.connect() as connection:
        config = Config(attributes={"connection": connection, "version_table": version_table})
        config.set_main_option("path_separator", "newline")
        config.set_main_option("script_location", str(_FOLDER).replace("%", "%%"))
        config.set_main_option("version_locations", str(_FOLDER / database.name).replace("%", "%%"))
        connection.exec_driver_sql("BEGIN")
        try:
            command.upgrade(config, "head")
            if database.path is not None:
                sqlite.describe_tenant_indexes(connection)
            connection.exec_driver_sql("COMMIT")
        finally:
            connection.invalidate()  # closing it rolls back whatever was not committed


def run_script(name: str, revision: str) -> None:
    """Run a revision's SQL file for this dialect. An empty line follows each statement in it."""
    from alembic import op

    connection = op.get_bind()
    _run(connection, _script(connection, name, revision))


def run_by_table(name: str, revision: str, new_column: str) -> None:
    """Run a revision that rewrites large tables, so that it resumes if it is killed.

    In its SQL file, a line `-- table NAME` opens each part that commits by itself. A table that has
    `new_column` is done. What stands before the first part commits last, with the revision.
    """
    from alembic import op

    connection = op.get_bind()
    last, *parts = _script(connection, name, revision).split("-- table ")
    for part in parts:
        table_name, _, statements = part.partition("\n")
        present = [one["name"] for one in inspect(connection).get_columns(table_name)]
        if new_column not in present:
            _run(connection, statements)
            connection.exec_driver_sql("COMMIT")
            connection.exec_driver_sql("BEGIN")
    _run(connection, last)


def _script(connection: Connection, name: str, revision: str) -> str:
    path = _FOLDER / name / f"{revision}.{connection.dialect.name}.sql"
    return path.read_text(encoding="utf-8")


def _run(connection: Connection, script: str) -> None:
    for statement in script.strip().split(";\n\n"):
        connection.exec_driver_sql(statement, execution_options={"no_parameters": True})
