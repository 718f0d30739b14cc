"""The tables of the packed audit log. Entries that exist are packed later, by a job."""

from memwarden.database.migrate import run_script

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    """Run this revision's SQL file."""
    run_script("memory", revision)
