"""Tenants and their keys: every row that exists becomes one of `default`."""

from memwarden.database.migrate import run_by_table

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    """Run this revision's SQL file, a table at a time."""
    run_by_table("vault", revision, new_column="tenant")
