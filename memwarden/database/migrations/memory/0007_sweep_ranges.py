"""The ranges of a sweep that other processes have taken on."""

from memwarden.database.migrate import run_script

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    """Run this revision's SQL file."""
    run_script("memory", revision)
