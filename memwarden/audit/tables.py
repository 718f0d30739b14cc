"""The log's tables, and the triggers that keep them append-only."""

from sqlalchemy import DDL, BigInteger, Column, Index, Integer, LargeBinary, Table, Text, event

from memwarden.database import MEMORY, tenant_column

_ROW_NUMBER = BigInteger().with_variant(Integer(), "sqlite")
_KEY = Text().with_variant(Text(collation="C"), "postgresql")

# Durable entries that have no index yet. `tag` shows that a holder of the signing key wrote
# the row.
WAITING = Table(
    "audit_waiting",
    MEMORY,
    Column("arrival", _ROW_NUMBER, primary_key=True),
    Column("id", _KEY, nullable=False),
    Column("body", LargeBinary, nullable=False),
    Column("tag", LargeBinary, nullable=False),
)

# `hashes` is the whole tree: the leaf's hash, then that of each subtree which ends with it. The
# columns between `position` and `hashes` repeat the leaf, for filters.
ENTRIES = Table(
    "audit_entries",
    MEMORY,
    Column("position", _ROW_NUMBER, primary_key=True, autoincrement=False),
    Column("id", _KEY, nullable=False),
    Column("at", BigInteger, nullable=False),
    Column("agent_id", _KEY, nullable=False),
    Column("operation", _KEY, nullable=False),
    Column("action", _KEY, nullable=False),
    Column("allowed", BigInteger, nullable=False),
    tenant_column(),
    Column("hashes", LargeBinary, nullable=False),
    Column("leaf", LargeBinary, nullable=False),
    Index("audit_entries_by_id", "id", "position"),
    Index("audit_entries_by_tenant", "tenant", "position"),
    Index("audit_entries_by_at", "tenant", "at", "position"),
    Index("audit_entries_by_agent_id", "tenant", "agent_id", "position"),
    Index("audit_entries_by_operation", "tenant", "operation", "position"),
    Index("audit_entries_by_action", "tenant", "action", "position"),
    Index("audit_entries_by_allowed", "tenant", "allowed", "position"),
)


def _term_table(name: str) -> Table:
    # `used` is 1 for an allowed read or search. It is part of the key so that uses are counted
    # from the index alone.
    return Table(
        name,
        MEMORY,
        Column("term", _KEY, primary_key=True),
        Column("position", BigInteger, primary_key=True),
        Column("used", BigInteger, primary_key=True),
        sqlite_with_rowid=False,
    )


# Which entries name a memory, and which a subject.
BY_MEMORY = _term_table("audit_by_memory")
BY_SUBJECT = _term_table("audit_by_subject")

# One row: the newest checkpoint, the right edge of its tree, and the hash of its last leaf.
HEAD = Table(
    "audit_head",
    MEMORY,
    Column("slot", _ROW_NUMBER, primary_key=True, autoincrement=False),
    Column("note", Text, nullable=False),
    Column("peaks", LargeBinary, nullable=False),
    Column("last", LargeBinary, nullable=False),
)

CHECKPOINTS = Table(
    "audit_checkpoints",
    MEMORY,
    Column("size", BigInteger, primary_key=True),
    Column("origin", _KEY, primary_key=True),
    Column("note", Text, nullable=False),
    sqlite_with_rowid=False,
)

_REFUSAL = "the audit log is append-only"
_REFUSED = {
    "audit_waiting": ("UPDATE",),  # and DELETE, unless the entry has its place in the log
    "audit_entries": ("UPDATE", "DELETE"),
    "audit_by_memory": ("UPDATE", "DELETE"),
    "audit_by_subject": ("UPDATE", "DELETE"),
    "audit_checkpoints": ("UPDATE", "DELETE"),
    "audit_head": ("DELETE",),
}


def _sqlite_guards(table: str) -> list[str]:
    conditions = dict.fromkeys(_REFUSED[table], "1")
    # INSERT OR REPLACE deletes a row without running its DELETE trigger.
    if table == "audit_waiting":
        conditions["DELETE"] = "NOT EXISTS (SELECT 1 FROM audit_entries WHERE id = OLD.id)"
        conditions["INSERT"] = "EXISTS (SELECT 1 FROM audit_waiting WHERE arrival = NEW.arrival)"
    if table == "audit_entries":
        conditions["INSERT"] = "EXISTS (SELECT 1 FROM audit_entries WHERE position = NEW.position)"
    statements = []
    for verb, condition in conditions.items():
        statements.append(
            f"CREATE TRIGGER {table}_guard_{verb.lower()} BEFORE {verb} ON {table} "
            f"WHEN {condition} "
            f"BEGIN SELECT RAISE(ABORT, '{_REFUSAL}'); END"
        )
    return statements


def _postgresql_guards(table: str) -> list[str]:
    refuse = f"RAISE EXCEPTION '{_REFUSAL}' USING ERRCODE = 'insufficient_privilege'"
    statements = [
        "CREATE OR REPLACE FUNCTION audit_refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
        f"{refuse}; END $$",
        f"CREATE TRIGGER guard BEFORE {' OR '.join(_REFUSED[table])} OR TRUNCATE ON {table} "
        "FOR EACH STATEMENT EXECUTE FUNCTION audit_refuse()",
        f"ALTER TABLE {table} ENABLE ALWAYS TRIGGER guard",
    ]
    if table == "audit_waiting":
        statements += [
            # With pg_temp last, a temporary table cannot stand in for audit_entries.
            "SELECT set_config('search_path', quote_ident(current_schema()) || ', "  # noqa: S608
            "pg_temp', true); "
            "CREATE OR REPLACE FUNCTION audit_refuse_unlogged() RETURNS trigger LANGUAGE plpgsql "
            "SET search_path FROM CURRENT SET enable_seqscan = off AS $$ BEGIN "
            f"IF NOT EXISTS (SELECT 1 FROM audit_entries WHERE id = OLD.id) THEN {refuse}; END IF; "
            "RETURN OLD; END $$",
            "CREATE TRIGGER guard_delete BEFORE DELETE ON audit_waiting "
            "FOR EACH ROW EXECUTE FUNCTION audit_refuse_unlogged()",
            "ALTER TABLE audit_waiting ENABLE ALWAYS TRIGGER guard_delete",
        ]
    return statements


# By dialect and table: the statements to run once that table exists.
GUARDS = {
    "sqlite": {table: _sqlite_guards(table) for table in _REFUSED},
    "postgresql": {table: _postgresql_guards(table) for table in _REFUSED},
}


def _create_guards_with_tables() -> None:
    for dialect, guards in GUARDS.items():
        for table, statements in guards.items():
            for statement in statements:
                ddl = DDL(statement).execute_if(dialect=dialect)  # type: ignore[no-untyped-call]
                event.listen(MEMORY.tables[table], "after_create", ddl)


_create_guards_with_tables()
