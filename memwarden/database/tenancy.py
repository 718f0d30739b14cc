"""The wall between tenants, in SQL.

A table made by `tenant_table` is stored with a `tenant` column that leads its primary key and every
index. Statements are written as if that column did not exist. It is added when they are compiled,
and filled from the `Database` that runs them:

    SELECT ... FROM holds      reads (SELECT * FROM holds WHERE tenant = :tenant) AS holds
    UPDATE, DELETE             get AND tenant = :tenant
    INSERT                     sets tenant = :tenant

So a statement cannot forget its tenant. The few that look across tenants say so: `all_tenants`.
"""

import re
from typing import Any

from sqlalchemy import (
    ClauseElement,
    Column,
    Delete,
    Index,
    Insert,
    MetaData,
    PrimaryKeyConstraint,
    Table,
    Text,
    TextClause,
    UniqueConstraint,
    Update,
    bindparam,
    literal_column,
)
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler

from memwarden.model import DEFAULT_TENANT

# The tenant of the database that runs the statement. No caller can give it another value.
TENANT: Any = bindparam("tenant")

_WORD = re.compile(r"\w+")


class _TenantTable(Table):
    """One tenant's rows of a table."""

    inherit_cache = True


def tenant_table(name: str, schema: MetaData, *parts: Any, **options: Any) -> Table:
    """Declare a table in which each tenant has rows of its own. It takes what `Table` takes."""
    own = _TenantTable(name, MetaData(), *parts, **options)
    columns = []
    constraints: list[Any] = [PrimaryKeyConstraint("tenant", *own.primary_key.columns.keys())]
    for column in own.columns:
        columns.append(_stored_column(column))
        if column.unique:
            constraints.append(UniqueConstraint("tenant", column.name))
    indexes = []
    for index in own.indexes:
        names = index.columns.keys()
        indexes.append(Index(index.name, "tenant", *names, **index.dialect_kwargs))
    stored = Table(name, schema, *columns, tenant_column(), *constraints, *indexes, **options)
    stored.info = {**stored.info, "per_tenant": True}
    own.info = {"stored": stored}
    return own


def tenant_column() -> Column[Any]:
    """The column that says whose a row is."""
    return Column("tenant", Text, nullable=False, server_default=DEFAULT_TENANT)


def all_tenants(table: Table) -> Table:
    """A table as it is stored: with every tenant's rows, and the `tenant` column."""
    stored: Table = table.info.get("stored", table)
    return stored


def per_tenant_tables(schema: MetaData) -> list[Table]:
    """Every table of a schema that `tenant_table` declared, as it is stored."""
    return [table for table in schema.sorted_tables if table.info.get("per_tenant")]


def confine(statement: ClauseElement, schema: MetaData) -> ClauseElement:
    """A statement whose changes stay in one tenant. Its reads do so as they are compiled."""
    if isinstance(statement, TextClause):
        _refuse_raw_sql(statement.text, schema)
    if not isinstance(statement, Insert | Update | Delete):
        return statement
    table = statement.table
    if not isinstance(table, _TenantTable):
        return statement
    if not isinstance(statement, Insert):
        return statement.where(literal_column(f"{table.name}.tenant") == TENANT)
    into_stored = statement.inline()  # a copy
    into_stored.table = all_tenants(table)
    if "tenant" in into_stored.compile().params:
        return into_stored  # it inserts whole rows
    return into_stored.values(tenant=TENANT)


@compiles(_TenantTable)
def _own_rows(table: _TenantTable, compiler: SQLCompiler, **options: Any) -> str:
    """Both databases flatten the subquery, so that it costs what a plain condition does."""
    name: str = compiler.visit_table(table, **options)  # type: ignore[no-untyped-call]
    if options.get("iscrud") or not options.get("asfrom"):
        return name
    rows = f"(SELECT * FROM {name} WHERE tenant = {compiler.process(TENANT)})"  # noqa: S608
    alias = options.get("enclosing_alias")
    if alias is not None and alias.element is table:
        return rows
    return f"{rows} AS {name}"


def _stored_column(column: Column[Any]) -> Column[Any]:
    return Column(
        column.name,
        column.type,
        nullable=column.nullable,
        autoincrement=False,
        server_default=getattr(column.server_default, "arg", None),
    )


def _refuse_raw_sql(sql: str, schema: MetaData) -> None:
    words = set(_WORD.findall(sql))
    for table in per_tenant_tables(schema):
        if table.name in words:
            raise TypeError(f"Raw SQL would reach every tenant's rows of {table.name}.")
