import json
from contextlib import closing

import pytest

from memwarden.database import copying
from memwarden.errors import Unavailable
from memwarden.gateway.actions.admin.backup import moving
from tests.backends.stack import with_roles, without_owners
from tests.custody import support as s
from tests.support.gateway import Site


def move(cli, site, urls, *more):
    options = [part for name, url in urls.items() for part in (f"--{name.replace('_', '-')}", url)]
    return cli("move", "--data", site.folder, *options, *(more or ["--yes"]))


@pytest.mark.parametrize("ledger", ["apart", "with the vault"])
def test_a_moved_installation_goes_on_under_its_origin(site, cli, urls, ledger):
    if ledger == "with the vault":
        del urls["ledger_url"]
    ids, backup = s.populate(site), s.backup(site)
    erasure, checkpoint = s.erase_and_delete(site, ids), site.services.log.checkpoint()
    assert "Stop every replica" in move(cli, site, urls)[2]
    site.close()
    code, output, _ = move(cli, site, urls, "--yes", "--json")
    assert (code, json.loads(output)["origin"]) == (0, checkpoint.split("\n")[0])
    with pytest.raises(Unavailable, match="has moved to PostgreSQL"):
        Site(site.folder)
    assert "moved already" in move(cli, site, urls)[2]
    for name in ("memory.db", "vault.db"):
        (site.folder / name).unlink()
    with closing(Site(site.folder, **urls)) as moved:
        assert (s.texts(moved, ids), s.receipt(moved, erasure)) == (s.SURVIVORS, erasure)
        moved.trusted.forget(
            moved.trusted.remember("written on the new server", subjects=["bob"]).id
        )
        assert moved.officer.call("POST /v1/audit/verify", checkpoint=checkpoint)["ok"]
        assert moved.services.log.checkpoint().split("\n")[0] == checkpoint.split("\n")[0]
        s.restore_site(moved, backup)  # from SQLite, with the ledger that was written there
        assert s.texts(moved, ids) == s.SURVIVORS


def test_a_move_overwrites_nothing_and_can_be_tried_again(
    site, cli, urls, postgres, tmp_path, monkeypatch
):
    ids, used = s.populate(site), postgres.new_database()
    before = s.texts(site, ids)
    site.close()
    Site(tmp_path / "other", database_url=used).close()
    for wrong, message in [
        ({"database_url": used}, "not empty"),
        ({"vault_url": urls["database_url"]}, "a database of their own"),
        ({"vault_url": f"sqlite:///{tmp_path}/elsewhere.db"}, "must start with postgresql://"),
    ]:
        code, _, error = move(cli, site, urls | wrong)
        assert (code, message in error) == (1, True)
    assert move(cli, site, urls, "--json")[0] == 1  # it asked, and got no answer

    def fail_on_memory(source, target):
        if target.name == "memory":
            raise Unavailable("The server went away.")
        return copying.copy_tables(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(moving, "copy_tables", fail_on_memory)
        assert move(cli, site, urls)[0] == 1
    site.open()
    assert s.texts(site, ids) == before
    site.close()
    assert move(cli, site, urls)[0] == 0
    with closing(Site(site.folder, **urls)) as moved:
        assert s.texts(moved, ids) == before


def test_a_move_to_separate_roles_takes_the_owners_urls(site, cli, postgres, monkeypatch):
    roles = with_roles(postgres)
    urls = without_owners(roles)
    ids = s.populate(site)
    before = s.texts(site, ids)
    site.close()
    assert "`move` that failed, with the owner's URL" in move(cli, site, urls)[2]
    with monkeypatch.context() as patch:
        for name in ("database_owner_url", "ledger_owner_url"):
            patch.setenv(f"MEMWARDEN_{name.upper()}", roles[name])
        assert move(cli, site, urls)[0] == 0
    with closing(Site(site.folder, **urls)) as moved:
        assert s.texts(moved, ids) == before
        moved.trusted.forget(moved.trusted.remember("Likes tea.", subjects=["bob"]).id)
        assert moved.officer.call("POST /v1/audit/verify")["ok"]
