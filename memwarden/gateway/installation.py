"""What the local operator does to an installation as a whole.

These take local paths, so they have no route. Each is audited like an action. `restore` and `move`
work where no pipeline can open.
"""

from pathlib import Path

from memwarden.gateway.actions.admin import audit_aging, backup
from memwarden.gateway.actions.admin.backup import move, restore
from memwarden.gateway.pipeline import Pipeline
from memwarden.model import Json

__all__ = ["archive_log", "back_up", "ledger_file", "move", "restore"]


def back_up(pipeline: Pipeline, destination: Path) -> Json:
    """Write a backup to a new folder."""
    return backup.back_up(pipeline.services, destination)


def archive_log(pipeline: Pipeline, older_than_days: int, *, dry_run: bool) -> Json:
    """Move old audit entries to `audit_archive`."""
    return audit_aging.archive_log(pipeline.services, older_than_days, dry_run=dry_run)


def ledger_file(pipeline: Pipeline) -> Path | None:
    """None if the ledger is on PostgreSQL."""
    return pipeline.services.ledger.database.path
