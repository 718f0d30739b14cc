"""The languages in which memories have arrived that the embedder does not serve."""

from memwarden.database.migrate import run_script

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    """Run this revision's SQL file."""
    run_script("memory", revision)
