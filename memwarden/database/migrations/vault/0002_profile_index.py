"""A blind index over subjects' ids and registered identifiers. It is filled afterwards, in batches."""

from memwarden.database.migrate import run_script

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    run_script("vault", revision)
