"""A real process gets SIGKILL after its first durable change, then its second, and so on to the
last.
"""

import shutil
from contextlib import closing
from itertools import count

from memwarden.errors import Unavailable
from memwarden.gateway.actions.compliance.erasure_worker import finish_erasures
from tests.custody import support as s
from tests.support.gateway import Site


def kills(site, work):
    """Yield after each kill of `work`, which starts from the same files each time."""
    site.close()
    start = shutil.copytree(site.folder, site.folder.parent / "start")
    for step in count(1):
        shutil.rmtree(site.folder)
        shutil.copytree(start, site.folder)
        if not s.killed_at(step, work):
            assert step > 5
            return
        yield


def test_an_erasure_ends_or_never_began(site):
    ids, outcomes = s.populate(site), set()
    site.trusted.forget(ids.pop("deleted"))
    before = s.texts(site, ids)
    for _ in kills(site, lambda: s.erase(Site(site.folder))):
        with closing(Site(site.folder)) as after:
            seen = s.texts(after, ids)
            finish_erasures(after.services)
            after.services.outbox.flush()
            events = list(after.services.ledger.since(0))
            ended = [event["erasure"] for event in events if event["type"] == "erasure_ended"]
            outcomes.add(len(ended))
            if ended:
                assert "ann" not in seen
                assert (ended[0]["status"], ended[0]["counts"]["episodic"]) == ("erased", 2)
                assert s.leaks(after.services.database, after.services.vault) == []
            assert s.texts(after, ids) == (s.SURVIVORS if ended else before)
    assert outcomes == {0, 1}


def test_a_rotation_resumes(site):
    ids, resumed = s.populate(site), set()
    before = s.texts(site, ids)
    for _ in kills(site, lambda: Site(site.folder).admin.call("POST /v1/vault/rotate")):
        with closing(Site(site.folder)) as after:
            assert s.texts(after, ids) == before
            status, done = (
                after.admin.call("GET /v1/vault"),
                after.admin.call("POST /v1/vault/rotate"),
            )
            assert (
                done["resumed"] == (status["rows_behind"] > 0) == (done["epoch"] == status["epoch"])
            )
            assert (done["rows_behind"], s.texts(after, ids)) == (0, before)
            resumed.add(done["resumed"])
    assert resumed == {True, False}


def test_a_receipt_is_never_final_while_the_old_key_exists(site):
    ids, old_key = s.populate(site), site.folder / "keys" / "root-1.key"
    erasure = s.erase_and_delete(site, ids)
    site.admin.call("POST /v1/vault/rotate")
    s.backup(site)
    for _ in kills(site, lambda: Site(site.folder).admin.call("POST /v1/vault/retire")):
        with closing(Site(site.folder)) as after:
            assert s.receipt(after, erasure)["status"] == "erased" or not old_key.exists()
            after.admin.call("POST /v1/vault/retire")
            assert (s.receipt(after, erasure)["status"], old_key.exists()) == ("final", False)
            assert s.texts(after, ids) == s.SURVIVORS


def test_a_killed_backup_is_whole_or_absent(site, tmp_path):
    site.admin.call("POST /v1/vault/rotate")
    for _ in kills(site, lambda: s.backup(Site(site.folder))):
        with closing(Site(site.folder)) as after:
            if (tmp_path / "backup").exists():
                assert s.restore_site(after, tmp_path / "backup")["ledger_complete"]
                shutil.rmtree(tmp_path / "backup")
            else:
                assert not after.admin.call("GET /v1/vault")["backed_up"]


def test_a_killed_restore_stops_every_start_until_it_is_run_again(site):
    ids, backup = s.populate(site), s.backup(site)
    erasure, barred = s.erase_and_delete(site, ids), 0
    for _ in kills(site, lambda: s.restore_closed(site, backup)):
        try:
            after = Site(site.folder)
        except Unavailable as error:
            assert "Run `memwarden restore` again" in str(error)
            barred += 1
            s.restore_closed(site, backup)
            after = Site(site.folder)
        with closing(after):
            assert (s.texts(after, ids), s.receipt(after, erasure)) == (s.SURVIVORS, erasure)
            assert s.leaks(after.services.database, after.services.vault) == []
    assert barred > 5
