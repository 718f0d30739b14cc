"""Connections, transactions and migrations for SQLite and PostgreSQL. No business rules."""

from memwarden.database.engine import Database
from memwarden.database.outage import Outage
from memwarden.database.reader import Reader
from memwarden.database.schema import LEDGER, MEMORY, VAULT
from memwarden.database.statements import Row, Stale, Transaction, among, insert_new, upsert

__all__ = [
    "LEDGER",
    "MEMORY",
    "VAULT",
    "Database",
    "Outage",
    "Reader",
    "Row",
    "Stale",
    "Transaction",
    "among",
    "insert_new",
    "upsert",
]
