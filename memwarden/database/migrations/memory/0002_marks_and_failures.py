"""The marks of recent erasures, the failures of jobs, and an index to find notes by their key."""

from memwarden.database.migrate import run_script

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    """Run this revision's SQL file."""
    run_script("memory", revision)
