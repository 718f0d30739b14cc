import json
from contextlib import closing
from itertools import product

import pytest

from memwarden.errors import Conflict, Denied, Unavailable
from memwarden.gateway.actions.admin.checkpoints import ship_checkpoint
from memwarden.gateway.actions.admin.vault import tend_root_keys
from memwarden.gateway.offline import verify_receipt
from memwarden.keyvault import FileCustody
from tests.custody import support as s
from tests.support.gateway import Site, files_holding


def test_after_retirement_no_mix_of_backups_and_todays_keys_opens_what_is_gone(any_site, tmp_path):
    site, ids = any_site, s.populate(any_site)
    keys, first = site.folder / "keys", s.backup(site, "first")
    old_key = (keys / "root-1.key").read_bytes()
    s.erase_and_delete(site, ids)
    second = s.backup(site, "second")

    def leaks(memory, vault):
        return s.leaks_of_copies(memory / "memory.db", vault / "vault.db", keys, tmp_path / "mix")

    assert leaks(first, first) == list(s.GONE)  # which is why the receipt does not say final yet
    assert leaks(first, second) == []
    newest = s.retire(site)
    assert [leaks(*mix) for mix in product([first, second, newest], repeat=2)] == [[]] * 9
    assert s.texts(site, ids) == s.SURVIVORS
    assert not files_holding(tmp_path, old_key)


def test_only_erasures_from_before_the_rotation_become_final(any_site):
    site, ids = any_site, s.populate(any_site)
    before = s.erase_and_delete(site, ids)
    site.admin.call("POST /v1/vault/rotate")
    after = s.erase(site, "bob", ())
    s.backup(site)
    assert s.receipt(site, before)["status"] == "erased"
    assert site.admin.call("POST /v1/vault/retire")["unretired_epochs"] == []
    final = json.dumps(s.receipt(site, before))
    assert verify_receipt(final, site.services.signer.verifier_key)["status"] == "final"
    assert s.receipt(site, after)["status"] == "erased"


def test_a_key_that_could_not_be_destroyed_makes_nothing_final(site, monkeypatch):
    erasure = s.erase_and_delete(site, s.populate(site))

    def fail(*_):
        raise Unavailable("The folder is read-only.")

    with monkeypatch.context() as patch:
        patch.setattr(FileCustody, "destroy_before", fail)
        with pytest.raises(Unavailable):
            s.retire(site)
    assert s.receipt(site, erasure)["status"] == "erased"
    assert site.admin.call("GET /v1/vault")["unretired_epochs"] == [1]
    site.admin.call("POST /v1/vault/retire")
    assert s.receipt(site, erasure)["status"] == "final"


def test_another_process_serves_on_and_drops_the_retired_key(any_site):
    site, ids = any_site, s.populate(any_site)
    with closing(Site(site.folder, **site.settings)) as other:
        before = s.texts(other, ids)
        s.retire(site)
        assert [epoch.number for epoch in other.services.vault.epochs.known()] == [1]
        tend_root_keys(other.services)
        assert [epoch.number for epoch in other.services.vault.epochs.known()] == [2]
        assert s.texts(other, ids) == before
        assert other.trusted.recall("555-987-6543", subject="bob")[0].id == ids["bob"]


def test_custody_needs_manage_and_one_rotation_runs_at_a_time(site):
    for route in ("GET /v1/vault", "POST /v1/vault/rotate", "POST /v1/vault/retire"):
        with pytest.raises(Denied):
            site.officer.call(route)
    with (
        site.services.vault.database.exclusive("rotation"),
        pytest.raises(Conflict, match="is running"),
    ):
        site.admin.call("POST /v1/vault/rotate")
    assert site.admin.call("GET /v1/vault")["epoch"] == 1


def test_the_commands_lead_through_a_retirement(site, cli, tmp_path):
    def run(*arguments, **options):
        return cli(*arguments, "--data", site.folder, **options)

    assert "memwarden backup DIR" in run("vault", "rotate")[1]
    code, _, error = run("vault", "retire", "--yes")
    assert (code, "No backup exists" in error) == (1, True)
    code, _, error = run("backup", tmp_path / "new" / "backup")
    assert (code, "apart from it" in error) == (0, True)
    assert "Next: `memwarden vault retire`" in run("vault", "status")[1]
    assert run("vault", "retire", stdin="n\n")[0] == 1
    assert (site.folder / "keys" / "root-1.key").exists()
    assert run("vault", "retire", stdin="y\n")[0] == 0
    assert not (site.folder / "keys" / "root-1.key").exists()
    status = {
        "epoch": 2,
        "custody": "file",
        "unretired_epochs": [],
        "rows_behind": 0,
        "backed_up": True,
    }
    assert json.loads(run("vault", "status", "--json")[1]) == status
    logged = {entry["action"] for entry in site.entries(operation="manage")}
    assert logged >= {"rotate_vault", "rotation", "backup", "retire_vault", "retirement"}


def test_replicas_ship_one_checkpoint_a_period(tmp_path):
    settings = {"checkpoint_destination": str(tmp_path / "shipped"), "checkpoint_seconds": 600}
    with (
        closing(Site(tmp_path / "data", **settings)) as one,
        closing(Site(one.folder, one.clock, **settings)) as two,
    ):
        (tmp_path / "shipped").touch()
        with pytest.raises(Unavailable, match="writable folder"):
            ship_checkpoint(one.services)
        (tmp_path / "shipped").unlink()
        for seconds, expected in ((0, 1), (599, 1), (1, 2)):
            one.clock.advance(seconds=seconds)
            ship_checkpoint(one.services)
            ship_checkpoint(two.services)
            shipped = sorted((tmp_path / "shipped").glob("*/*.checkpoint"))
            assert len(shipped) == expected
        assert one.officer.call("POST /v1/audit/verify", checkpoint=shipped[-1].read_text())["ok"]
