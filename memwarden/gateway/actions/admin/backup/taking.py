"""Take a backup while the gateway serves.

1. Mark the moment in the ledger. A restore replays all that follows the mark.
2. Freeze the vault, only to open a snapshot of both databases: every record in one has its key in
   the other.
3. Copy the snapshots into SQLite files, in a hidden folder beside the destination.
4. Write the manifest, and rename the folder: the backup is whole, or absent.
5. Note that the backup exists, which `vault retire` waits for.
"""

import shutil
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

from memwarden import durable
from memwarden.database import MEMORY, VAULT, Database
from memwarden.database.copying import copy_tables, snapshot
from memwarden.errors import Conflict, Unavailable
from memwarden.gateway.actions.admin.backup.manifest import FILES, NAME, Manifest, digest_of
from memwarden.gateway.actions.admin.backup.storage import audited
from memwarden.gateway.actions.admin.vault import record_epochs
from memwarden.gateway.core.services import Services
from memwarden.keyvault import trim_backup
from memwarden.model import Json, new_id, rfc3339


def back_up(services: Services, destination: Path) -> Json:
    """Write a backup to a new or empty folder, and return its manifest."""
    destination = destination.resolve()
    try:
        manifest = _write_whole(services, destination)
    except OSError as error:
        raise Unavailable(f"Cannot write a backup to {destination}: {error.strerror}.") from None
    services.vault.epochs.note_backup(manifest.oldest_epoch)  # 5
    return manifest.model_dump()


def _write_whole(services: Services, destination: Path) -> Manifest:
    # A folder that exists may be a mount point, which cannot be renamed over. So the draft is made
    # inside it, and the manifest arrives last.
    in_place = destination.exists()
    if in_place and (not destination.is_dir() or any(destination.iterdir())):
        raise Conflict(
            f"{destination} exists already. Name a new or empty folder: a backup replaces nothing."
        )
    destination.parent.mkdir(parents=True, exist_ok=True)
    parent = destination if in_place else destination.parent
    draft = Path(tempfile.mkdtemp(prefix=".unfinished-backup-", dir=parent))
    try:
        backup_id = new_id()
        audited(services, "backup", {"backup": backup_id})
        manifest = _write(services, backup_id, draft)
        if in_place:
            for name in (*FILES, NAME):
                (draft / name).rename(destination / name)
        else:
            draft.rename(destination)  # 4
        durable.sync(destination, destination.parent)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return manifest


def _write(services: Services, backup_id: str, draft: Path) -> Manifest:
    services.outbox.flush()
    record_epochs(services)
    services.ledger.append({backup_id: {"type": "backup", "id": backup_id}})  # 1
    with ExitStack() as stack:
        memory = stack.enter_context(closing(Database(draft / "memory.db", MEMORY)))
        vault = stack.enter_context(closing(Database(draft / "vault.db", VAULT)))
        memory.migrate()
        vault.migrate()
        of_memory, of_vault = services.vault.epochs.alone(  # 2
            lambda _: (
                stack.enter_context(snapshot(services.database)),
                stack.enter_context(snapshot(services.vault.database)),
            )
        )
        rows = copy_tables(of_vault, vault) | copy_tables(of_memory, memory)  # 3
        oldest_epoch = trim_backup(vault)
        if not (memory.scrub_files() and vault.scrub_files()):
            raise Unavailable(
                "Another program has opened the unfinished backup. Run the backup again."
            )
    for lock in draft.glob(".*.lock"):
        lock.unlink()
    manifest = Manifest(
        format=1,
        id=backup_id,
        installation=services.vault.installation,
        created_at=rfc3339(services.now()),
        oldest_epoch=oldest_epoch,
        sha256={name: digest_of(draft / name) for name in FILES},
        rows=rows,
    )
    (draft / NAME).write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")
    durable.sync(*(draft / name for name in (*FILES, NAME)), draft)
    return manifest
