"""Run SQLAlchemy Core statements on a driver connection.

SQLAlchemy builds and compiles each statement, once for each dialect, and the driver runs
it. Values always travel as bound parameters. Rows are plain tuples.

`Connection.execute` is not used because a request runs many small statements. With it and its
pool, a whole request took this much more CPU time on SQLite and on PostgreSQL: a get 68% and 47%,
a search 24% and 23%, a write 9% and 13%. (An embedded gateway that starts with 100 memories;
medians of 100 calls, the two ways taking turns.)
"""

import copy
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import orjson
from sqlalchemy import (
    Boolean,
    ClauseElement,
    ColumnElement,
    Dialect,
    Insert,
    MetaData,
    Table,
    bindparam,
)
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from memwarden.database.tenancy import all_tenants, confine
from memwarden.errors import Conflict

Row = tuple[Any, ...]


class Stale(Conflict):
    """What a transaction relied on has changed since it was read. It is safe to try again."""

    def __init__(self) -> None:
        super().__init__("Another request changed the same data at the same moment. Try again.")


class _Among(FunctionElement[bool]):
    type = Boolean()
    inherit_cache = True

    def self_group(self, against: Any = None) -> Any:
        """Stay unwrapped. On SQLite "= 1" would be appended, which hides the index."""
        return self


@compiles(_Among, "sqlite")
def _among_sqlite(element: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = [compiler.process(clause, **options) for clause in element.clauses]
    return f"{column} IN (SELECT value FROM json_each({values}))"  # noqa: S608


@compiles(_Among, "postgresql")
def _among_postgresql(element: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = [compiler.process(clause, **options) for clause in element.clauses]
    return f"{column} = ANY({values})"


def among(column: ColumnElement[Any], parameter: str) -> ColumnElement[bool]:
    """`column IN parameter`, for a `list` of strings or integers of any length."""
    return _Among(column, bindparam(parameter))


class _OnConflict(Insert):
    inherit_cache = False
    resolution = ""


@compiles(_OnConflict)
def _on_conflict(element: _OnConflict, compiler: SQLCompiler, **options: Any) -> str:
    insert = compiler.visit_insert(element, **options)  # type: ignore[no-untyped-call]
    return f"{insert} ON CONFLICT {element.resolution}"


def insert_new(table: Table) -> Insert:
    """Insert whole rows, and skip those that exist."""
    statement = _OnConflict(all_tenants(table))
    statement.resolution = "DO NOTHING"
    return statement


def upsert(table: Table) -> Insert:
    """Insert whole rows, and replace those with the same primary key."""
    table = all_tenants(table)
    key = []
    assignments = []
    for column in table.primary_key:
        key.append(f'"{column.name}"')
    for column in table.columns:
        if not column.primary_key:
            assignments.append(f'"{column.name}" = excluded."{column.name}"')
    statement = _OnConflict(table)
    statement.resolution = f"({', '.join(key)}) DO UPDATE SET {', '.join(assignments)}"
    return statement


class _Compiled(NamedTuple):
    sql: str
    order: tuple[str, ...]  # of the parameters
    constants: dict[str, Any]  # the values that are part of the statement
    lists_as_json: bool  # as SQLite needs them, for `among`

    def bind(self, parameters: Mapping[str, Any], tenant: str) -> list[Any]:
        """Return the parameters in the driver's form."""
        if parameters.get("tenant", tenant) != tenant:
            raise TypeError("A statement runs in its database's tenant. Use `for_tenant`.")
        parameters = {**self.constants, **parameters, "tenant": tenant}
        positional = []
        for name in self.order:
            value = parameters[name]
            if type(value) is list and self.lists_as_json:
                value = orjson.dumps(value).decode()
            positional.append(value)
        return positional


class Compiler:
    """Compiles statements for one dialect, and caches each while the statement object lives."""

    def __init__(self, dialect: Dialect, schema: MetaData) -> None:
        self._schema = schema
        self.dialect = dialect
        self._compiled: WeakKeyDictionary[ClauseElement, _Compiled] = WeakKeyDictionary()

    def __call__(self, statement: ClauseElement) -> _Compiled:
        compiled = self._compiled.get(statement)
        if compiled is None:
            compiled = self._compile(statement)
            self._compiled[statement] = compiled
        return compiled

    def _compile(self, statement: ClauseElement) -> _Compiled:
        compiled: Any = confine(statement, self._schema).compile(dialect=self.dialect)
        constants = {}
        for parameter, name in compiled.bind_names.items():
            if not parameter.required:
                constants[name] = parameter.effective_value
        order = tuple(compiled.positiontup or ())
        return _Compiled(str(compiled), order, constants, self.dialect.name == "sqlite")


class Transaction:
    """A connection lent by a `Database`. Keyword arguments fill a statement's bound parameters.

    This is SQLite's, which runs every statement at once. PostgreSQL's extends it.
    """

    is_postgresql = False

    def __init__(self, connection: Any, compiler: Compiler, tenant: str) -> None:
        self.tenant = tenant
        self._connection = connection
        self._compiler = compiler

    def for_tenant(self, tenant: str) -> "Transaction":
        """The same transaction, reaching another tenant's rows and locks."""
        view = copy.copy(self)
        view.tenant = tenant
        return view

    def begin(self) -> None:
        """For `Database.write`: start the transaction."""
        self._connection.execute("BEGIN IMMEDIATE")

    def commit(self) -> None:
        """For `Database.write`: end the transaction, and return once it is durable."""
        self._connection.execute("COMMIT")

    def _execute(self, statement: ClauseElement, parameters: Mapping[str, Any]) -> Any:
        compiled = self._compiler(statement)
        return self._connection.execute(compiled.sql, compiled.bind(parameters, self.tenant))

    def run(self, statement: ClauseElement, /, **parameters: Any) -> int:
        """Run a statement, and return how many rows it changed."""
        return int(self._execute(statement, parameters).rowcount)

    def queue(self, statement: ClauseElement, /, **parameters: Any) -> None:
        """Run a statement in its turn, without waiting for it. A later call may raise its error."""
        self._execute(statement, parameters)

    def ask(
        self, statement: ClauseElement, then: Callable[[list[Row]], object], /, **parameters: Any
    ) -> None:
        """Like `queue`, for a query. `then` gets its rows, and may raise.

        That happens before any later call returns a result, and before the commit is sent.
        """
        then(self.all(statement, **parameters))

    def settle(self) -> None:
        """Wait for all that was queued or asked."""

    def run_many(self, statement: ClauseElement, rows: Iterable[Mapping[str, Any]]) -> None:
        """Run a statement once for each set of parameters."""
        compiled = self._compiler(statement)
        bound = [compiled.bind(row, self.tenant) for row in rows]
        if bound:
            self._connection.cursor().executemany(compiled.sql, bound)

    def all(self, statement: ClauseElement, /, **parameters: Any) -> list[Row]:
        """Return the rows of a query."""
        rows: list[Row] = self._execute(statement, parameters).fetchall()
        return rows

    def first(self, statement: ClauseElement, /, **parameters: Any) -> Row | None:
        """Return the first row, or None."""
        rows = self.all(statement, **parameters)
        if not rows:
            return None
        return rows[0]

    def scalar(self, statement: ClauseElement, /, **parameters: Any) -> Any:
        """Return the first column of the first row, or None."""
        rows = self.all(statement, **parameters)
        if not rows:
            return None
        return rows[0][0]

    def column(self, statement: ClauseElement, /, **parameters: Any) -> list[Any]:
        """Return the first column of each row."""
        return [row[0] for row in self.all(statement, **parameters)]

    def command(self, sql: str) -> None:
        """Run SQL without parameters, such as a grant. It must hold no text from a caller."""
        self._connection.execute(sql)

    def lock(self, name: str, *, shared: bool = False, across_tenants: bool = False) -> None:
        """Hold a named lock until this write transaction ends. Each tenant has its own."""
        self.queue_lock(name, shared=shared, across_tenants=across_tenants)
        self.settle()

    def queue_lock(self, name: str, *, shared: bool = False, across_tenants: bool = False) -> None:
        """Like `lock`, without waiting: it orders only this transaction's later statements.

        SQLite has one writer at a time, which holds every lock.
        """
