"""After a migration on PostgreSQL: the gateway's privileges, and what ANALYZE must not copy."""

from collections.abc import Mapping

from sqlalchemy import MetaData, text

from memwarden.database.statements import Transaction
from memwarden.errors import Unavailable

_EVERY_ROW_RIGHT = "SELECT, INSERT, UPDATE, DELETE"
_CAN_OVERRULE = text(
    "SELECT pg_has_role(CAST(:role AS name), current_user, 'MEMBER') "
    "OR pg_has_role(CAST(:role AS name), nspowner, 'MEMBER') "
    "OR pg_has_role(CAST(:role AS name), (SELECT datdba FROM pg_database WHERE datname = "
    "current_database()), 'MEMBER')"
    " FROM pg_namespace WHERE nspname = current_schema()"
)
_QUOTED_ROLE_AND_SCHEMA = text("SELECT quote_ident(:role), quote_ident(current_schema())")
_TABLES = text(
    "SELECT relname::text, oid::regclass::text FROM pg_class "
    "WHERE relname = ANY(:names) AND relnamespace = to_regnamespace(quote_ident(current_schema()))"
)
_SEQUENCES = text(
    "SELECT objid::regclass::text FROM pg_depend JOIN pg_class ON oid = objid "
    "WHERE refobjid = to_regclass(:name) AND relkind = 'S'"
)
_SAMPLED = text(
    "SELECT attrelid::regclass::text, quote_ident(attname) FROM pg_attribute "
    "WHERE attrelid = to_regclass(:name) AND atttypid IN ('bytea'::regtype, 'text'::regtype) AND "
    "NOT attisdropped "
    "AND attname NOT IN ('id', 'key_id', 'tenant') AND attstattarget IS DISTINCT FROM 0"
)


def grant(tx: Transaction, schema: MetaData, role: str, narrower: Mapping[str, str]) -> None:
    """As the owner, let `role` read and change rows and nothing else.

    `narrower` gives fewer privileges on the tables that it names.
    """
    name = schema.info["name"]
    if tx.scalar(_CAN_OVERRULE, role=role):
        raise Unavailable(
            f"The gateway's role in the {name} database is a superuser, owns the database or its "
            "schema, or belongs "
            "to the owner's role, so no grant can limit it. Give the gateway a role of its own."
        )
    [(quoted, namespace)] = tx.all(_QUOTED_ROLE_AND_SCHEMA, role=role)
    rights = dict.fromkeys(schema.tables, _EVERY_ROW_RIGHT)
    rights[f"{name}_version"] = "SELECT"
    tx.command(f"GRANT USAGE ON SCHEMA {namespace} TO {quoted}")
    for table, identifier in tx.all(_TABLES, names=list(rights)):
        tx.command(f"REVOKE ALL ON {identifier} FROM {quoted}")
        tx.command(f"GRANT {narrower.get(table, rights[table])} ON {identifier} TO {quoted}")
        for sequence in tx.column(_SEQUENCES, name=identifier):
            tx.command(f"GRANT USAGE ON SEQUENCE {sequence} TO {quoted}")


def keep_out_of_statistics(tx: Transaction, schema: MetaData) -> None:
    """Let ANALYZE sample only ids.

    It copies values into pg_statistic, where a destroyed key would outlive its row.
    """
    for name in schema.tables:
        for table, column in tx.all(_SAMPLED, name=name):
            tx.command(f"ALTER TABLE {table} ALTER COLUMN {column} SET STATISTICS 0")
