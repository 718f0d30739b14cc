"""A blind index over subjects' ids and registered identifiers. It is filled later, in batches."""

from memwarden.database.migrate import run_script

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    """Run this revision's SQL file."""
    run_script("vault", revision)
