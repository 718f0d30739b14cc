"""Run SQLAlchemy Core statements on a driver connection.

A statement object is compiled once per dialect, so one that is built at module level costs a few microseconds a call.
Values always travel as bound parameters. Rows are plain tuples.
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import orjson
from sqlalchemy import Boolean, ClauseElement, ColumnElement, Dialect, Insert, Table, bindparam
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from memwarden.errors import Conflict

Row = tuple[Any, ...]


class Stale(Conflict):
    """What a transaction relied on has changed since it was read. Reading again and retrying is safe."""

    def __init__(self) -> None:
        super().__init__("Another request changed the same data at the same moment. Try again.")


class _Among(FunctionElement[bool]):
    type = Boolean()
    inherit_cache = True

    def self_group(self, against: Any = None) -> Any:
        return self  # SQLite would otherwise append "= 1", which hides the index from its planner


@compiles(_Among, "sqlite")
def _among_sqlite(element: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(clause, **options) for clause in element.clauses)
    return f"{column} IN (SELECT value FROM json_each({values}))"  # noqa: S608


@compiles(_Among, "postgresql")
def _among_postgresql(element: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(clause, **options) for clause in element.clauses)
    return f"{column} = ANY({values})"


def among(column: ColumnElement[Any], parameter: str) -> ColumnElement[bool]:
    """`column IN parameter`, for a `list` of strings or integers of any length."""
    return _Among(column, bindparam(parameter))


class _OnConflict(Insert):
    inherit_cache = False
    resolution = ""


@compiles(_OnConflict)
def _on_conflict(element: _OnConflict, compiler: SQLCompiler, **options: Any) -> str:
    return f"{compiler.visit_insert(element, **options)} ON CONFLICT {element.resolution}"  # type: ignore[no-untyped-call]


def insert_new(table: Table) -> Insert:
    """Insert whole rows, and skip those that exist."""
    statement = _OnConflict(table)
    statement.resolution = "DO NOTHING"
    return statement


def upsert(table: Table) -> Insert:
    """Insert whole rows, and replace those with the same primary key."""
    key = ", ".join(f'"{column.name}"' for column in table.primary_key)
    rest = ", ".join(f'"{column.name}" = excluded."{column.name}"' for column in table.c if not column.primary_key)
    statement = _OnConflict(table)
    statement.resolution = f"({key}) DO UPDATE SET {rest}"
    return statement


class _Compiled(NamedTuple):
    sql: str
    order: tuple[str, ...] | None
    constants: dict[str, Any]

    def bind(self, parameters: Mapping[str, Any]) -> Any:
        values = {**self.constants, **parameters} if self.constants else parameters
        if self.order is None:
            return values
        return [orjson.dumps(v).decode() if type(v := values[name]) is list else v for name in self.order]


class Compiler:
    """Compiles statements for one dialect, and remembers each for as long as the statement object lives."""

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self._compiled: WeakKeyDictionary[ClauseElement, _Compiled] = WeakKeyDictionary()

    def __call__(self, statement: ClauseElement) -> _Compiled:
        if (found := self._compiled.get(statement)) is None:
            compiled: Any = statement.compile(dialect=self.dialect)
            constants = {name: bind.effective_value for bind, name in compiled.bind_names.items() if not bind.required}
            order = tuple(compiled.positiontup or ()) if self.dialect.positional else None
            found = self._compiled[statement] = _Compiled(str(compiled), order, constants)
        return found


class Transaction:
    """A connection on loan from a `Database`. Keyword arguments fill the statement's bound parameters."""

    def __init__(self, connection: Any, compiler: Compiler) -> None:
        self._connection = connection
        self._compiler = compiler

    @property
    def is_postgresql(self) -> bool:
        return self._compiler.dialect.name == "postgresql"

    def _execute(self, statement: ClauseElement, parameters: Mapping[str, Any]) -> Any:
        compiled = self._compiler(statement)
        return self._connection.execute(compiled.sql, compiled.bind(parameters))

    def run(self, statement: ClauseElement, /, **parameters: Any) -> int:
        """Run a statement, and return how many rows it changed."""
        return int(self._execute(statement, parameters).rowcount)

    def run_many(self, statement: ClauseElement, rows: Iterable[Mapping[str, Any]]) -> None:
        compiled = self._compiler(statement)
        if bound := [compiled.bind(row) for row in rows]:
            self._connection.cursor().executemany(compiled.sql, bound)

    def all(self, statement: ClauseElement, /, **parameters: Any) -> list[Row]:
        rows: list[Row] = self._execute(statement, parameters).fetchall()
        return rows

    def first(self, statement: ClauseElement, /, **parameters: Any) -> Row | None:
        rows = self.all(statement, **parameters)
        return rows[0] if rows else None

    def scalar(self, statement: ClauseElement, /, **parameters: Any) -> Any:
        """The first column of the first row, or None."""
        rows = self.all(statement, **parameters)
        return rows[0][0] if rows else None

    def column(self, statement: ClauseElement, /, **parameters: Any) -> list[Any]:
        return [row[0] for row in self.all(statement, **parameters)]

    def command(self, sql: str) -> None:
        """Run SQL that takes no parameters, such as a grant. It must hold nothing that a caller supplied."""
        self._connection.execute(sql)

    def lock(self, name: str, *, shared: bool = False) -> None:
        """Hold a named lock until this write transaction ends. SQLite's one writer already holds them all."""
        if self.is_postgresql:
            function = "pg_advisory_xact_lock_shared" if shared else "pg_advisory_xact_lock"
            self._connection.execute(f"SELECT {function}(hashtextextended(%s, 0))", [name])
