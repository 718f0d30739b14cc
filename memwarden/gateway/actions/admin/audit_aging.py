"""What becomes of old audit entries: their details are shredded, and they move to the archive."""

from collections.abc import Iterable
from contextlib import closing
from functools import partial

from memwarden.database import MEMORY, Database, Reader, Stale, Transaction
from memwarden.gateway.actions.admin.backup.storage import audited
from memwarden.gateway.core.access import Access, as_job
from memwarden.gateway.core.audit_entry import DETAIL
from memwarden.gateway.core.registry import job
from memwarden.gateway.core.services import Services
from memwarden.gateway.core.storage import location
from memwarden.gateway.core.tables import holds
from memwarden.model import DAY, Json
from memwarden.stores import notes, partitions
from memwarden.stores.notes import SealedNote

_WAIT_SECONDS = 5


@job(seconds=3600)
def shred_old_details(services: Services) -> None:
    """Shred the details that are older than `audit_detail_days`. Their entries stay."""
    days = services.settings.audit_detail_days
    if days is None:
        return
    before = f"{max(services.now() - days * DAY, 0):014x}"  # an id opens with its time
    with services.database.exclusive("audit-details") as mine:
        after = ""
        while mine and not services.stopping.is_set():
            page = notes.page_before(services.database, after, before, DETAIL)
            if not page:
                return
            if _unprotected(services.database, page):
                as_job(services, "audit-details", "delete", partial(_shred, page, days))
            after = page[-1].id


def archive_log(services: Services, older_than_days: int, *, dry_run: bool) -> Json:
    """Move old entries to `audit_archive`, as the owner of the log's tables."""
    place = services.log.archive_place
    settings = services.settings
    refusal = "Another `memwarden audit archive` is running. Let it finish."
    with services.database.exclusive_waiting("audit-archive", _WAIT_SECONDS, refusal):
        entries = services.log.archivable(services.now() - older_than_days * DAY)
        if entries and not dry_run:
            audited(services, "archive_audit", {"start": entries.start, "stop": entries.stop})
            where = location(settings, services.folder, MEMORY, owner=True)
            with closing(Database(where, MEMORY)) as owner:
                services.log.move_to_archive(entries, owner, settings.checkpoint_retain_days)
    archived = entries.start
    if not dry_run:
        archived += len(entries)
    return {"dry_run": dry_run, "moved": len(entries), "archived": archived, "place": place}


def _shred(page: list[SealedNote], days: int, access: Access) -> None:
    note_ids = _unprotected(access.database, page)

    def remove(tx: Transaction) -> list[str]:
        holds.lock(tx)
        if _unprotected(tx, page) != note_ids:
            raise Stale
        return notes.remove(tx, note_ids)

    access.entry.result_count = len(note_ids)
    access.entry.facts = {"days": days}
    access.stage_lasting(None, remove)


def _unprotected(reader: Reader, details: Iterable[SealedNote]) -> list[str]:
    """The ids of the details that no legal hold and no restriction keeps."""
    handles_by_id = {detail.id: detail.handles for detail in details}
    protected = set()
    for partition in partitions.read(reader, set().union(*handles_by_id.values())).values():
        if partition.holds or partition.state == "restricted":
            protected.add(partition.id)
    return [note_id for note_id, handles in handles_by_id.items() if protected.isdisjoint(handles)]
