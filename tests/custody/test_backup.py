import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from memwarden.database import MEMORY, VAULT, Database, copying
from memwarden.errors import Conflict, Unavailable
from memwarden.gateway.actions.admin.backup import back_up, taking
from memwarden.keyvault import FileCustody, Vault
from memwarden.stores import reading
from tests.custody import support as s
from tests.support.gateway import files_holding


def test_a_backup_holds_no_key_no_ledger_and_no_text(site):
    s.populate(site)
    backup = s.backup(site)
    assert sorted(path.name for path in backup.iterdir()) == [
        "manifest.json",
        "memory.db",
        "vault.db",
    ]
    keys = [
        (site.folder / "keys" / name).read_bytes().split()[1]
        for name in ("root-1.key", "signing.key")
    ]
    raw = [FileCustody(site.folder / "keys").load(1, "file"), site.services.vault.signing_seed]
    assert not files_holding(backup, *keys, *raw, *s.GONE, "ledger_events")
    assert backup.stat().st_mode & 0o077 == 0
    manifest = json.loads((backup / "manifest.json").read_text())
    assert (manifest["format"], manifest["oldest_epoch"], manifest["rows"]["records"]) == (1, 1, 7)


def test_every_record_of_a_backup_under_load_has_its_key(any_site, monkeypatch):
    site, stop = any_site, threading.Event()
    monkeypatch.setattr(copying, "ROWS_AT_ONCE", 3)
    site.trusted.remember("one that stays", subjects=[])

    def churn():
        while not stop.is_set():
            site.trusted.forget(
                site.trusted.remember(
                    "call 555-123-4567", subjects=[str(site.services.ledger.position())]
                ).id
            )

    with ThreadPoolExecutor(2) as pool:
        work = [pool.submit(churn), pool.submit(site.admin.call, "POST /v1/vault/rotate")]
        try:
            backups = [s.backup(site, f"backup-{number}") for number in range(4)]
        finally:
            stop.set()
        [one.result() for one in work]
    for backup in backups:
        with (
            closing(Database(backup / "memory.db", MEMORY)) as memory,
            closing(Database(backup / "vault.db", VAULT)) as v,
        ):
            rows = reading.page(memory, ("", 0))
            opened = Vault(v, FileCustody(site.folder / "keys"), create=False).records.open(
                {r.key_id: r.handles for r in rows}
            )
            assert len(opened) == len(rows) >= 1


def test_what_is_committed_during_the_copy_is_replayed_and_not_copied(any_site, monkeypatch):
    site, ids = any_site, s.populate(any_site)

    def copy_later(source, target):
        if target.name == "vault":
            s.erase_and_delete(site, ids)
        return copying.copy_tables(source, target)

    monkeypatch.setattr(taking, "copy_tables", copy_later)
    backup = s.backup(site)
    scratch = site.folder.parent / "mix"
    assert s.leaks_of_copies(
        backup / "memory.db", backup / "vault.db", site.folder / "keys", scratch
    ) == list(s.GONE)
    s.restore_site(site, backup)
    assert s.texts(site, ids) == s.SURVIVORS


def test_a_backup_is_whole_or_absent_and_replaces_nothing(site, tmp_path, monkeypatch):
    site.admin.call("POST /v1/vault/rotate")
    (tmp_path / "empty").mkdir()

    def full(_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(taking, "digest_of", full)
        for name in ("new", "empty"):
            with pytest.raises(Unavailable, match="No space left"):
                back_up(site.services, tmp_path / name)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data", "empty"]
    assert not site.admin.call("GET /v1/vault")["backed_up"]
    assert len(list(s.backup(site, "empty").iterdir())) == 3
    for taken in (tmp_path / "empty", site.folder, site.folder / "memory.db"):
        with pytest.raises(Conflict, match="exists already"):
            back_up(site.services, taken)
