"""The log's tables, and the triggers that keep them append-only."""

from sqlalchemy import DDL, BigInteger, Column, Index, Integer, LargeBinary, Table, Text, event

from memwarden.audit.bundles import SIZE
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

# The entries that are not packed yet.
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
        Index(f"{name}_by_position", "position"),
        sqlite_with_rowid=False,
    )


# Which of those entries name a memory, and which a subject.
BY_MEMORY = _term_table("audit_by_memory")
BY_SUBJECT = _term_table("audit_by_subject")

# Each 256 entries, packed. `hashes` are those of the last entry, and the times are the earliest and
# the latest.
BUNDLES = Table(
    "audit_bundles",
    MEMORY,
    Column("number", _ROW_NUMBER, primary_key=True, autoincrement=False),
    Column("format", BigInteger, nullable=False),
    Column("first_at", BigInteger, nullable=False),
    Column("last_at", BigInteger, nullable=False),
    Column("hashes", LargeBinary, nullable=False),
    Column("summaries", LargeBinary, nullable=False),
    Index("audit_bundles_by_time", "last_at", "first_at", "number"),
)
BUNDLE_LEAVES = Table(
    "audit_bundle_leaves",
    MEMORY,
    Column("number", _ROW_NUMBER, primary_key=True, autoincrement=False),
    Column("packed", LargeBinary, nullable=False),
)
POSTINGS = Table(
    "audit_postings",
    MEMORY,
    Column("span", BigInteger, primary_key=True),
    Column("bucket", BigInteger, primary_key=True),
    Column("bundle", BigInteger, primary_key=True),
    Column("packed", LargeBinary, nullable=False),
)
# Each principal that has a packed entry.
CALLERS = Table(
    "audit_callers",
    MEMORY,
    Column("tenant", Text, primary_key=True),
    Column("name", _KEY, primary_key=True),
    sqlite_with_rowid=False,
)
# The leaves of the first `size` entries are in the archive.
ARCHIVED = Table(
    "audit_archived",
    MEMORY,
    Column("size", _ROW_NUMBER, primary_key=True, autoincrement=False),
)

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
_ROW_TABLES = ("audit_entries", "audit_by_memory", "audit_by_subject")  # packing empties these
_REFUSED = {
    "audit_waiting": ("UPDATE",),
    "audit_entries": ("UPDATE",),
    "audit_by_memory": ("UPDATE",),
    "audit_by_subject": ("UPDATE",),
    "audit_bundles": ("UPDATE", "DELETE"),
    "audit_bundle_leaves": ("UPDATE",),
    "audit_postings": ("UPDATE", "DELETE"),
    "audit_callers": ("UPDATE", "DELETE"),
    "audit_archived": ("UPDATE", "DELETE"),
    "audit_checkpoints": ("UPDATE", "DELETE"),
    "audit_head": ("DELETE",),
}
# A row may be deleted once what it holds has moved on. By table: the name of PostgreSQL's function,
# and the query that finds where it went.
_IN_A_BUNDLE = (
    "audit_refuse_unpacked",
    f"SELECT 1 FROM audit_bundles WHERE number = OLD.position / {SIZE}",  # noqa: S608
)
_MOVED_ON = {
    "audit_waiting": ("audit_refuse_unlogged", "SELECT 1 FROM audit_entries WHERE id = OLD.id"),
    **dict.fromkeys(_ROW_TABLES, _IN_A_BUNDLE),
    "audit_bundle_leaves": (
        "audit_refuse_unarchived",
        f"SELECT 1 FROM audit_archived WHERE size > OLD.number * {SIZE}",  # noqa: S608
    ),
}
# SQLite's INSERT OR REPLACE deletes a row without running its DELETE trigger.
_NEVER_REPLACED = {
    "audit_waiting": "arrival",
    "audit_entries": "position",
    "audit_bundles": "number",
    "audit_bundle_leaves": "number",
}
_DROP_PACKED_ROWS = " ".join(
    f"DELETE FROM {table} "  # noqa: S608
    f"WHERE position >= NEW.number * {SIZE} AND position < (NEW.number + 1) * {SIZE};"
    for table in _ROW_TABLES
)


def _sqlite_guards(table: str) -> list[str]:
    conditions = dict.fromkeys(_REFUSED[table], "1")
    if table in _MOVED_ON:
        conditions["DELETE"] = f"NOT EXISTS ({_MOVED_ON[table][1]})"
    if table in _NEVER_REPLACED:
        key = _NEVER_REPLACED[table]
        conditions["INSERT"] = f"EXISTS (SELECT 1 FROM {table} WHERE {key} = NEW.{key})"  # noqa: S608
    statements = []
    for verb, condition in conditions.items():
        statements.append(
            f"CREATE TRIGGER {table}_guard_{verb.lower()} BEFORE {verb} ON {table} "
            f"WHEN {condition} "
            f"BEGIN SELECT RAISE(ABORT, '{_REFUSAL}'); END"
        )
    if table == "audit_bundles":
        statements.append(
            "CREATE TRIGGER audit_bundles_drop_rows AFTER INSERT ON audit_bundles "
            f"BEGIN {_DROP_PACKED_ROWS} END"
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
    if table in _MOVED_ON:
        function, moved = _MOVED_ON[table]
        statements += [
            _function(function, f"IF NOT EXISTS ({moved}) THEN {refuse}; END IF; RETURN OLD;"),
            f"CREATE TRIGGER guard_delete BEFORE DELETE ON {table} "
            f"FOR EACH ROW EXECUTE FUNCTION {function}()",
            f"ALTER TABLE {table} ENABLE ALWAYS TRIGGER guard_delete",
        ]
    if table == "audit_bundles":
        statements += [
            _function("audit_drop_rows", f"{_DROP_PACKED_ROWS} RETURN NULL;", "SECURITY DEFINER "),
            # Otherwise any role could put it on a table of its own.
            "REVOKE ALL ON FUNCTION audit_drop_rows() FROM PUBLIC",
            "CREATE TRIGGER drop_rows AFTER INSERT ON audit_bundles "
            "FOR EACH ROW EXECUTE FUNCTION audit_drop_rows()",
        ]
    return statements


def _function(name: str, body: str, options: str = "") -> str:
    """With pg_temp last, a temporary table cannot stand in for one of the log's."""
    return (
        "SELECT set_config('search_path', quote_ident(current_schema()) || ', pg_temp', true); "  # noqa: S608
        f"CREATE OR REPLACE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql {options}"
        f"SET search_path FROM CURRENT SET enable_seqscan = off AS $$ BEGIN {body} END $$"
    )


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
