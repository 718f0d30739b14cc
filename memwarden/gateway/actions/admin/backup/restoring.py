"""Restore a backup without bringing back what was erased, deleted or revoked since.

1. Check the backup against the ledger, and that no gateway is running. Ask.
2. Bar gateways from starting.
3. Unpack the backup into a scratch folder, start a new log origin there, and replay the ledger.
4. Only then replace the installation's databases, so they never hold anything that was erased.
5. Lift the bar. After a crash it stays, and a second run starts again from the backup.

The scratch copy has a scratch ledger, so replayed events never reach the real one again.
"""

import shutil
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from memwarden.database import Database
from memwarden.database.copying import copy_tables, snapshot
from memwarden.database.maintenance import is_absent, sqlite_url
from memwarden.errors import Conflict, Unavailable
from memwarden.gateway.actions.admin.backup.manifest import Manifest, read_manifest, unpack
from memwarden.gateway.actions.admin.backup.replay import UNSAFE, check_replayable, replay
from memwarden.gateway.actions.admin.backup.storage import Storage, audited, pointed_at
from memwarden.gateway.core.custody import check_not_moved
from memwarden.gateway.core.outbox import waiting_events
from memwarden.gateway.core.registry import actions
from memwarden.gateway.core.services import Services
from memwarden.gateway.core.tables import erasures, holds, restrictions, tenants
from memwarden.gateway.core.tenants import everyone
from memwarden.gateway.settings import Settings
from memwarden.keyvault import Ledger
from memwarden.model import DEFAULT_TENANT, Clock, Json, new_id, system_clock, tenant_name

SCRATCH = ".restoring"


def restore(
    folder: Path,
    settings: Settings,
    backup: Path,
    confirm: Callable[[Json], object],
    *,
    unsafe_revive_erased_data: bool = False,
    clock: Clock = system_clock,
) -> Json:
    """`confirm` is given the manifest before anything changes, and raises to stop the restore."""
    actions()  # their modules declare the tables and the replays
    manifest = read_manifest(backup)
    with closing(Storage(folder, settings)) as storage:
        ledger = storage.ledger
        _check(storage, settings, manifest, unsafe=unsafe_revive_erased_data)  # 1
        confirm(manifest.model_dump())
        storage.prepare(ledger.database)
        bar = ledger.flags().get("unfinished")
        with storage.barred("restore"):  # 2
            scratch = folder / SCRATCH
            scratch_settings = _scratch_settings(settings, scratch)
            try:
                erased = _salvage(storage, manifest)
                check_replayable(ledger, manifest, unsafe=unsafe_revive_erased_data)
                shutil.rmtree(scratch, ignore_errors=True)  # left by a restore that was killed
                unpack(backup, manifest, scratch)  # 3
                with closing(Services(folder, scratch_settings, clock, create=False)) as services:
                    result = _bring_up_to_date(services, ledger, manifest)
                    if not unsafe_revive_erased_data:
                        _check_has_erasures(services, erased)
                bar = "restore"  # from here on, a failure leaves the bar in place
                with closing(Storage(folder, scratch_settings)) as restored:  # 4
                    _replace(storage, storage.vault, restored.vault)
                    _replace(storage, storage.memory, restored.memory)
                ledger.append({new_id(): {"type": "restored", "backup": manifest.id}})
                ledger.set_flags(installation=manifest.installation, restored=manifest.id)
                bar = None
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
                ledger.set_flags(unfinished=bar)  # 5
    return result


def _check(storage: Storage, settings: Settings, manifest: Manifest, *, unsafe: bool) -> None:
    storage.check_unused()
    storage.check_owned()
    if is_absent(storage.ledger.database):
        check_replayable(None, manifest, unsafe=unsafe)
        return
    storage.prepare(storage.ledger.database)
    check_not_moved(storage.ledger, settings)
    check_replayable(storage.ledger, manifest, unsafe=unsafe)


def _check_has_erasures(restored: Services, erased: set[str]) -> None:
    if not erased <= _erasures_in(restored.database):
        raise Conflict(
            "The ledger is an old copy: the database that would be replaced has erasures that it "
            f"does not. Put the newest ledger back, or pass {UNSAFE}."
        )


def _erasures_in(database: Database) -> set[str]:
    """The ids of the erased tenants, and of the erasures in all others."""
    found = set(tenants.closed_ids(database))
    for tenant in (DEFAULT_TENANT, *tenants.ids(database)):
        found.update(erasures.all_ids(database.for_tenant(tenant)))
    return found


def _salvage(storage: Storage, manifest: Manifest) -> set[str]:
    """Save the events that a gateway committed as it died, and return the erasures it knew of."""
    waiting: dict[str, Json] = {}
    erased: set[str] = set()
    is_the_same = storage.ledger.flags().get("installation") == manifest.installation
    if is_the_same and not is_absent(storage.memory):
        with suppress(Unavailable):  # it may be damaged: that is why one restores
            storage.prepare(storage.memory)  # an earlier release may have written it
            waiting = waiting_events(storage.memory)
            erased = _erasures_in(storage.memory)
    storage.ledger.append(waiting)
    return erased


def _bring_up_to_date(services: Services, ledger: Ledger, manifest: Manifest) -> Json:
    oldest_epoch = services.vault.epochs.refresh()[0].number
    if (
        services.vault.installation != manifest.installation
        or oldest_epoch != manifest.oldest_epoch
    ):
        raise Conflict(
            "The backup's manifest does not describe its databases. Use another copy of the backup."
        )
    origin = services.log.new_origin()
    # All but the events of a gateway that died are there already.
    ledger.append(waiting_events(services.database))
    services.outbox.flush()
    mark = ledger.position_of(manifest.id)
    replayed = replay(services, ledger.since(mark or 0))
    result = {
        "backup": manifest.id,
        "origin": origin,
        "events_replayed": replayed.events,
        "ledger_complete": mark is not None,
    }
    audited(services, "restore", result)
    corrected = []
    lost_holds = []
    lost_restrictions = []
    for own in everyone(services):
        corrected += _labelled(own, _subject_ids(own, replayed.corrected))
        lost_holds += _labelled(own, _without_subject(own, holds.in_force(own.database)))
        restricted = restrictions.in_force(own.database)
        lost_restrictions += _labelled(own, _without_subject(own, restricted))
    return result | {
        "created_at": manifest.created_at,
        "erasures_to_repeat": replayed.incomplete,
        "identifiers_to_correct": corrected,
        "shredded_whole": replayed.shredded_whole,
        "holds_to_repeat": lost_holds,
        "restrictions_to_repeat": lost_restrictions,
    }


def _labelled(services: Services, ids: list[str]) -> list[str]:
    """Outside `default`, each id comes with its tenant."""
    if services.tenant == DEFAULT_TENANT:
        return ids
    return [f"{one} (tenant {tenant_name(services.tenant)})" for one in ids]


def _subject_ids(services: Services, handles: set[str]) -> list[str]:
    """The ids of those whom the backup knows, and who have not been erased since."""
    ids = []
    for subject in services.vault.subjects.by_handle(handles).values():
        profile = services.vault.subjects.profile(subject)
        if profile is not None:
            ids.append(profile.id)
    return sorted(ids)


def _without_subject(services: Services, rows: list[Json]) -> list[str]:
    """The ids of the holds or restrictions on people who are newer than the backup.

    Those people's ids would come back unprotected.
    """
    known = services.vault.subjects.by_handle({row["subject"] for row in rows})
    return sorted(row["id"] for row in rows if row["subject"] not in known)


def _scratch_settings(settings: Settings, scratch: Path) -> Settings:
    urls = {
        "database_url": sqlite_url(scratch / "memory.db"),
        "vault_url": sqlite_url(scratch / "vault.db"),
        "ledger_url": sqlite_url(scratch / "ledger.db"),
    }
    return pointed_at(settings, urls)


def _replace(storage: Storage, target: Database, source: Database) -> None:
    target.close()
    if target.path is not None:
        for suffix in ("-wal", "-shm", "-journal", ""):
            Path(f"{target.path}{suffix}").unlink(missing_ok=True)
    storage.prepare(target)
    with snapshot(source) as connection:
        copy_tables(connection, target)
