"""The one table copy, between any two databases of one schema, in bounded memory."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, Table, exc, func, inspect, select, text

from memwarden.database.engine import Database
from memwarden.errors import Unavailable

ROWS_AT_ONCE = 200

_NO_TIME_LIMITS = (
    "SET LOCAL statement_timeout = 0",
    "SET LOCAL idle_in_transaction_session_timeout = 0",
)
_TRIGGERS = text(
    "SELECT quote_ident(tgname), tgenabled = 'A' FROM pg_trigger "
    "WHERE tgrelid = to_regclass(:name) AND NOT tgisinternal AND tgenabled <> 'D'"
)


@contextmanager
def snapshot(database: Database) -> Iterator[Connection]:
    """A connection that sees the database as it is now, whatever is committed later."""
    if database.path is None:
        begin = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
        first_read = "SELECT 1"
    else:
        begin = "BEGIN"
        first_read = "SELECT count(*) FROM sqlite_master"
    with _transaction(database, begin) as connection:
        connection.exec_driver_sql(first_read).all()  # the snapshot starts with it
        yield connection


def copy_tables(source: Connection, target: Database) -> dict[str, int]:
    """Fill `target` in one transaction, and return the rows by table.

    An SQLite target must be new. PostgreSQL's rows are replaced, which takes the tables' owner.
    """
    counts = {}
    begin = "BEGIN IMMEDIATE" if target.path else "BEGIN"
    with _transaction(target, begin) as connection:
        for table in target.schema.sorted_tables:
            if target.path is None and inspect(connection).has_table(table.name):
                _empty(connection, table)
            if _is_backed_up(table):
                counts[table.name] = _copy(source, connection, table)
        connection.exec_driver_sql("COMMIT")
    return counts


def has_rows(database: Database) -> bool:
    """Whether a copy would replace anything."""
    for table in database.schema.sorted_tables:
        if _is_backed_up(table) and database.first(select(table).limit(1)):
            return True
    return False


def _is_backed_up(table: Table) -> bool:
    return bool(table.info.get("backup", True))


def _copy(source: Connection, target: Connection, table: Table) -> int:
    count = 0
    names = table.c.keys()
    with source.execute(select(table).execution_options(yield_per=ROWS_AT_ONCE)) as result:
        for rows in result.partitions():
            target.execute(table.insert(), [dict(zip(names, row, strict=True)) for row in rows])
            count += len(rows)
    serial = table.autoincrement_column
    if count and serial is not None and target.dialect.name == "postgresql":
        sequence = func.pg_get_serial_sequence(table.name, serial.name)
        target.execute(select(func.setval(sequence, func.max(serial))))
    return count


def _empty(connection: Connection, table: Table) -> None:
    """The triggers that keep the log append-only are off for one statement, in this session."""
    name = connection.dialect.identifier_preparer.format_table(table)
    triggers = connection.execute(_TRIGGERS, {"name": name}).all()
    for trigger, _ in triggers:
        connection.exec_driver_sql(f"ALTER TABLE {name} DISABLE TRIGGER {trigger}")
    connection.exec_driver_sql(f"TRUNCATE {name}")
    for trigger, always in triggers:
        enable = "ENABLE ALWAYS" if always else "ENABLE"
        connection.exec_driver_sql(f"ALTER TABLE {name} {enable} TRIGGER {trigger}")


@contextmanager
def _transaction(database: Database, begin: str) -> Iterator[Connection]:
    """Its connection is closed at the end, which undoes whatever was not committed."""
    statements = [begin]
    if database.path is None:
        statements += _NO_TIME_LIMITS
    try:
        with database.engine.connect() as connection:
            try:
                for statement in statements:
                    connection.exec_driver_sql(statement)
                yield connection
            finally:
                connection.invalidate()
    except exc.SQLAlchemyError as error:  # its message would hold rows
        cause = getattr(error, "orig", error)
        code = getattr(cause, "sqlite_errorname", None) or type(cause).__name__
        raise Unavailable(
            f"The {database.name} database could not be copied ({code}). Check that both sides are "
            "reachable, that there is free space, and that the role which fills a PostgreSQL "
            "database owns its tables."
        ) from None
