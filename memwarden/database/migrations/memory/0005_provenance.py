"""The author of each version, quarantines, and the deliveries of webhooks."""

from memwarden.database.migrate import run_script

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    """Run this revision's SQL file."""
    run_script("memory", revision)
