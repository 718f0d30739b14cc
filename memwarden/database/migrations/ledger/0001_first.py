"""The first tables of the ledger database."""

from memwarden.database.migrate import run_script

revision = "0001"
down_revision = None


def upgrade() -> None:
    """Run this revision's SQL file."""
    run_script("ledger", revision)
