"""Principals, and their API keys. A key is stored as a hash, and a bound key names its subject by handle."""

from sqlalchemy import BigInteger, Column, Table, Text

from memwarden.database import MEMORY

PRINCIPALS = Table(
    "principals",
    MEMORY,
    Column("name", Text, primary_key=True),
    Column("roles", Text, nullable=False),
    Column("teams", Text, nullable=False),
)
API_KEYS = Table(
    "api_keys",
    MEMORY,
    Column("id", Text, primary_key=True),
    Column("hash", Text, nullable=False),
    Column("principal", Text, nullable=False),
    Column("subject", Text, index=True),
    Column("created_at", BigInteger, nullable=False),
    Column("expires_at", BigInteger),
    Column("revoked_at", BigInteger),
    Column("last_used_at", BigInteger),
    Column("replaced_by", Text),
)
