"""Restore a backup without bringing back what was erased, deleted or revoked since.

1. Check the backup against the ledger, and that no gateway is running. Ask.
2. Bar gateways from starting.
3. Unpack the backup into a scratch folder, start a new log origin there, and replay the ledger on it.
4. Only then replace the installation's databases, so they never hold anything that was erased.
5. Lift the bar. After a crash it stays, and a second run starts again from the backup.

The scratch copy has a scratch ledger, so replayed events never reach the real one again.
"""

import shutil
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from sqlalchemy import URL, select

from memwarden.database import Database
from memwarden.errors import Conflict, Unavailable
from memwarden.gateway.actions.admin.backup.copying import copy_tables, snapshot
from memwarden.gateway.actions.admin.backup.manifest import Manifest, read_manifest, unpack
from memwarden.gateway.actions.admin.backup.replay import UNSAFE, check_replayable, replay
from memwarden.gateway.actions.admin.backup.storage import Storage, audited, is_absent, pointed_at
from memwarden.gateway.actions.compliance.erasure_state import ERASURES, HOLDS
from memwarden.gateway.actions.compliance.restrictions import IN_FORCE, RESTRICTIONS
from memwarden.gateway.core.custody import check_not_moved
from memwarden.gateway.core.outbox import waiting_events
from memwarden.gateway.core.registry import actions
from memwarden.gateway.core.services import Services
from memwarden.gateway.settings import Settings
from memwarden.keyvault import Ledger
from memwarden.model import Clock, Json, new_id, system_clock

SCRATCH = ".restoring"
_ERASURE_IDS = select(ERASURES.c.id)
_RESTRICTED = (RESTRICTIONS.c.id, RESTRICTIONS.c.subject)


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
        storage.check_unused()  # 1
        storage.check_owned()
        if not is_absent(ledger.database):
            storage.prepare(ledger.database)
            check_not_moved(ledger, settings)
        check_replayable(
            None if is_absent(ledger.database) else ledger,
            manifest,
            unsafe=unsafe_revive_erased_data,
        )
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
                    if not unsafe_revive_erased_data and not erased <= set(
                        services.database.column(_ERASURE_IDS)
                    ):
                        raise Conflict(
                            "The ledger is an old copy: the database that would be replaced has erasures that it does "
                            f"not. Put the newest ledger back, or pass {UNSAFE}."
                        )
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


def _salvage(storage: Storage, manifest: Manifest) -> set[str]:
    """Save the events that a gateway committed just before it died, and return the erasures that it knew of."""
    waiting: dict[str, Json] = {}
    erased: set[str] = set()
    if storage.ledger.flags().get("installation") == manifest.installation and not is_absent(
        storage.memory
    ):
        with suppress(Unavailable):  # it may be damaged: that is why one restores
            waiting = waiting_events(storage.memory)
            erased = set(storage.memory.column(_ERASURE_IDS))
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
    ledger.append(
        waiting_events(services.database)
    )  # all but those of a gateway that died are there already
    services.outbox.flush()
    mark = ledger.position_of(manifest.id)
    replayed = replay(services, ledger.since(mark or 0))
    events = replayed.events
    result = {
        "backup": manifest.id,
        "origin": origin,
        "events_replayed": events,
        "ledger_complete": mark is not None,
    }
    audited(services, "restore", result)
    return result | {
        "created_at": manifest.created_at,
        "erasures_to_repeat": replayed.incomplete,
        "identifiers_to_correct": _subject_ids(services, replayed.corrected),
        "shredded_whole": replayed.shredded_whole,
        **_about_nobody(services),
    }


def _subject_ids(services: Services, handles: set[str]) -> list[str]:
    """The ids of those whom the backup knows, and who have not been erased since."""
    ids = []
    for subject in services.vault.subjects.by_handle(handles).values():
        profile = services.vault.subjects.profile(subject)
        if profile is not None:
            ids.append(profile.id)
    return sorted(ids)


def _about_nobody(services: Services) -> Json:
    """Holds and restrictions on people who are newer than the backup, whose ids would come back unprotected."""
    found = {}
    in_force = {
        "holds": select(HOLDS.c.id, HOLDS.c.subject),
        "restrictions": IN_FORCE.with_only_columns(*_RESTRICTED),
    }
    for name, query in in_force.items():
        rows = services.database.all(query)
        known = services.vault.subjects.by_handle({handle for _, handle in rows})
        found[f"{name}_to_repeat"] = sorted(key for key, handle in rows if handle not in known)
    return found


def _scratch_settings(settings: Settings, scratch: Path) -> Settings:
    files = {"database_url": "memory.db", "vault_url": "vault.db", "ledger_url": "ledger.db"}
    urls = {
        name: URL.create("sqlite", database=str(scratch / file)) for name, file in files.items()
    }
    return pointed_at(settings, {name: url.render_as_string() for name, url in urls.items()})


def _replace(storage: Storage, target: Database, source: Database) -> None:
    target.close()
    if target.path is not None:
        for suffix in ("-wal", "-shm", "-journal", ""):
            Path(f"{target.path}{suffix}").unlink(missing_ok=True)
    storage.prepare(target)
    with snapshot(source) as connection:
        copy_tables(connection, target)
