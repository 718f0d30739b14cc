"""Connections, transactions and migrations for SQLite and PostgreSQL. No business rules."""

from memwarden.database.engine import Database
from memwarden.database.outage import Outage
from memwarden.database.reader import Reader
from memwarden.database.schema import LEDGER, MEMORY, VAULT
from memwarden.database.statements import Row, Stale, Transaction, among, insert_new, upsert
from memwarden.database.tenancy import (
    TENANT,
    all_tenants,
    per_tenant_tables,
    tenant_column,
    tenant_table,
)

__all__ = [
    "LEDGER",
    "MEMORY",
    "TENANT",
    "VAULT",
    "Database",
    "Outage",
    "Reader",
    "Row",
    "Stale",
    "Transaction",
    "all_tenants",
    "among",
    "insert_new",
    "per_tenant_tables",
    "tenant_column",
    "tenant_table",
    "upsert",
]
