import json
import shutil
from contextlib import closing

import pytest
from sqlalchemy import delete

from memwarden.audit.tables import ENTRIES
from memwarden.database import copying
from memwarden.errors import (
    Conflict,
    Invalid,
    MemwardenError,
    Unauthenticated,
    Unavailable,
    VerificationFailed,
)
from memwarden.gateway.actions.admin.backup import restoring
from memwarden.gateway.core.outbox import Outbox
from memwarden.gateway.offline import verify_receipt
from memwarden.stores import notes, reading
from tests.backends.stack import run_jobs, valkey, with_roles, without_owners
from tests.custody import support as s
from tests.support.gateway import Site, files_holding


def origin(site):
    return site.services.log.checkpoint().split("\n")[0]


def hold(site, subject):
    return site.officer.call("POST /v1/holds", subject=subject, reason="a lawsuit")["id"]


def lift(site, hold_id):
    site.officer.call("DELETE /v1/holds/{id}", id=hold_id)


def test_a_restore_brings_nobody_back_and_loses_nobody_else(any_site):
    site, ids = any_site, s.populate(any_site)
    keys = [site.key("agent", name=name) for name in ("kept", "revoked")]
    backup, origins = s.backup(site), {origin(site)}
    erasure = s.erase_and_delete(site, ids)
    site.admin.call("DELETE /v1/keys/{id}", id=keys[1].split("_")[1])
    hold(site, "bob")
    ids["later"] = site.trusted.remember("written after the backup", subjects=["bob"]).id
    events = list(site.services.ledger.since(0))
    for times in (1, 2):
        assert s.restore_site(site, backup)["erasures_to_repeat"] == []
        assert s.texts(site, ids) == s.SURVIVORS
        assert s.leaks(site.services.database, site.services.vault) == []
        assert not site.services.vault.subjects.find(["ann"])
        assert s.receipt(site, erasure) == erasure
        assert [event["type"] for event in site.services.ledger.since(0)] == [
            e["type"] for e in events
        ] + ["restored"] * times
        origins.add(origin(site))
    assert len(origins) == 3
    assert site.pipeline.identify(keys[0]).principal.name == "kept"
    with pytest.raises(Unauthenticated):
        site.pipeline.identify(keys[1])
    with pytest.raises(Conflict, match="legal hold"):
        site.trusted.forget(ids["bob"])
    with pytest.raises(Unavailable):
        site.services.database.write(lambda tx: tx.run(delete(ENTRIES)))
    assert site.officer.call("POST /v1/audit/verify")["ok"]
    assert "restore" in {entry["action"] for entry in site.entries(agent_id="local-operator")}
    assert verify_receipt(json.dumps(s.receipt(site, erasure)), site.services.signer.verifier_key)


@pytest.mark.parametrize("damage", ["deleted", "garbled"])
def test_the_command_needs_only_the_keys_folder(site, cli, damage):
    ids, backup = s.populate(site), s.backup(site)
    s.erase_and_delete(site, ids)
    site.close()
    for name in ("memory.db", "vault.db"):
        (site.folder / name).unlink() if damage == "deleted" else (site.folder / name).write_bytes(
            b"garbled" * 999
        )
    assert cli("init", "--data", site.folder)[0] == 1
    assert cli("restore", backup, "--data", site.folder, stdin="\n")[0] == 1
    code, output, _ = cli("restore", backup, "--data", site.folder, "--json", stdin="yes\n")
    assert (code, json.loads(output)["ledger_complete"]) == (0, True)
    site.open()
    assert s.texts(site, ids) == s.SURVIVORS
    assert not files_holding(site.folder, *s.GONE)
    assert not (site.folder / ".restoring").exists()


def test_it_is_refused_while_a_gateway_has_the_data_open(any_site):
    backup = s.backup(any_site)
    with pytest.raises(Conflict, match="Stop every replica"):
        s.restore_closed(any_site, backup)
    any_site.restart()
    assert any_site.admin.call("GET /v1/vault")["epoch"] == 1


@pytest.mark.parametrize(
    "ledger", ["missing", "made anew", "from before the backup", "from before the erasure"]
)
def test_it_is_refused_without_the_very_ledger(site, tmp_path, ledger):
    path, ids = site.folder / "keys" / "ledger.db", s.populate(site)

    def keep(name):
        site.close()
        shutil.copy(path, tmp_path / name)
        site.open()

    keep("from before the backup")
    backup = s.backup(site)
    keep("from before the erasure")
    s.erase_and_delete(site, ids)
    site.close()
    shutil.copy(tmp_path / ledger, path) if ledger.startswith("from") else path.unlink()
    if ledger == "made anew":
        Site(site.folder).close()
    with pytest.raises(Conflict, match="--unsafe-revive-erased-data"):
        s.restore_site(site, backup)
    assert s.texts(site, ids) == s.SURVIVORS
    s.restore_site(site, backup, unsafe_revive_erased_data=True)
    assert s.texts(site, ids).keys() == ids.keys()


def test_a_backup_that_cannot_be_used_changes_nothing(site, tmp_path):
    ids, retired = s.populate(site), s.backup(site, "retired")
    old_key = (site.folder / "keys" / "root-1.key").read_bytes()
    s.erase_and_delete(site, ids)
    good = s.retire(site)
    (site.folder / "keys" / "root-1.key").write_bytes(old_key)
    with closing(Site(tmp_path / "other")) as other:
        foreign = s.backup(other, "foreign")

    def edited(name, change):
        copy = shutil.copytree(good, tmp_path / f"copy-{len(list(tmp_path.iterdir()))}")
        (copy / name).write_bytes(change((copy / name).read_bytes()))
        return copy

    for source, error, message in [
        (retired, Conflict, "`vault retire` has destroyed"),
        (foreign, Conflict, "another installation"),
        (tmp_path / "absent", Invalid, "not a backup"),
        (
            edited("vault.db", lambda data: data[:-1]),
            VerificationFailed,
            "vault.db is missing, cut short or changed",
        ),
        (edited("manifest.json", lambda data: data[:50]), VerificationFailed, "manifest.json"),
        (
            edited("manifest.json", lambda data: data.replace(b'"format": 1', b'"format": 2')),
            Invalid,
            "later release",
        ),
        (
            edited("manifest.json", lambda data: data.replace(b'_epoch": 2', b'_epoch": 3')),
            Conflict,
            "not describe",
        ),
    ]:
        with pytest.raises(error, match=message):
            s.restore_site(site, source)
    site.services.ledger.append({"future": {"type": "from a later release"}})
    with pytest.raises(MemwardenError, match="cannot replay"):
        s.restore_site(site, good, unsafe_revive_erased_data=True)
    assert s.texts(site, ids) == s.SURVIVORS


def test_a_restored_vault_knows_later_epochs_and_receipts_stay_true(site):
    ids, first = s.populate(site), s.backup(site, "first")
    site.admin.call("POST /v1/vault/rotate")
    erasure = s.erase_and_delete(site, ids)
    s.restore_site(site, first)
    assert site.admin.call("POST /v1/vault/rotate")["resumed"]
    second = s.backup(site, "second")
    site.admin.call("POST /v1/vault/retire")
    s.restore_site(site, second)
    assert s.receipt(site, erasure)["status"] == "erased"  # epoch 2 once wrapped her key
    third = s.retire(site)
    s.restore_site(site, third)
    assert s.receipt(site, erasure)["status"] == "final"
    assert s.texts(site, ids) == s.SURVIVORS


def test_backups_restore_in_any_order_unless_an_erasure_never_saw_one(site):
    ids, older = s.populate(site), s.backup(site, "older")
    ids["newer"] = site.trusted.remember("zebrafinch won", subjects=["bob"]).id
    newer = s.backup(site, "newer")
    s.restore_site(site, older)
    s.restore_site(site, newer)
    assert s.texts(site, ids)["newer"] == "zebrafinch won"
    s.restore_site(site, older)
    s.erase_and_delete(site, ids)
    with pytest.raises(Conflict, match="never saw"):
        s.restore_site(site, newer)
    s.restore_site(site, older)
    assert s.texts(site, ids) == s.SURVIVORS


@pytest.mark.parametrize("waits_in", ["the backup", "the database that is replaced"])
def test_an_event_that_never_left_the_outbox_still_counts(site, monkeypatch, waits_in):
    ids, older = s.populate(site), s.backup(site, "older")
    with monkeypatch.context() as patch:
        patch.setattr(Outbox, "flush", lambda _: None)
        site.trusted.forget(ids["deleted"])
        newer = s.backup(site, "newer")
    if waits_in == "the backup":
        site.close()
        (site.folder / "memory.db").unlink()
        s.restore_site(site, newer)
    s.restore_site(site, older)
    assert "mistake" not in s.leaks(site.services.database, site.services.vault)
    assert [event["type"] for event in site.services.ledger.since(0)].count("shred") == 1


@pytest.mark.parametrize("held", ["ann", "bob"])
@pytest.mark.parametrize("taken", ["first", "while held"])
def test_an_erasure_that_waits_for_a_hold_waits_after_a_restore_too(site, held, taken):
    ids, backup = s.populate(site), s.backup(site)
    site.trusted.forget(ids["deleted"])
    hold_id, erasure = hold(site, held), s.erase(site)
    waiting = s.texts(site, ids)
    backup = backup if taken == "first" else s.backup(site, "held")
    s.restore_site(site, backup)
    assert (erasure["status"], s.receipt(site, erasure), s.texts(site, ids)) == (
        "held",
        erasure,
        waiting,
    )
    assert "allergic to cats" in s.all_that_opens(site.services.database, site.services.vault)
    lift(site, hold_id)
    for _ in range(2):
        assert (s.receipt(site, erasure)["status"], s.texts(site, ids)) == ("erased", s.SURVIVORS)
        assert s.leaks(site.services.database, site.services.vault) == []
        s.restore_site(site, backup)


@pytest.mark.parametrize("taken", ["before it began", "after it began"])
def test_an_unfinished_erasure_destroys_the_key_before_anything_is_served(site, taken):
    ids, backup = s.populate(site), s.backup(site)
    erasure = s.erase(site, wait=0)
    early = taken == "before it began"
    result = s.restore_site(site, backup if early else s.backup(site, "running"))
    assert not site.services.vault.subjects.find(["ann"])
    assert result["erasures_to_repeat"] == ([erasure["id"]] if early else [])
    ended = s.receipt(site, erasure, wait=30)
    assert (ended["status"], ended["mentions"] == "mentions not searched") == ("erased", early)
    assert (s.texts(site, ids)["mention"] == s.SURVIVORS["mention"]) != early


def test_postgresql_needs_the_owner_and_a_failure_half_way_bars_every_replica(
    postgres, tmp_path, monkeypatch
):
    roles = with_roles(postgres)
    site = Site(tmp_path / "data", **roles)
    ids, backup = s.populate(site), s.backup(site)
    s.erase_and_delete(site, ids)
    site.settings = without_owners(roles)
    with pytest.raises(Conflict, match="MEMWARDEN_DATABASE_OWNER_URL"):
        s.restore_site(site, backup)
    site.close()

    def fail_on_memory(source, target):
        if target.name == "memory":
            raise Unavailable("The server went away.")
        return copying.copy_tables(source, target)

    site.settings = roles
    with monkeypatch.context() as patch:
        patch.setattr(restoring, "copy_tables", fail_on_memory)
        with pytest.raises(Unavailable, match="went away"):
            s.restore_closed(site, backup)
    with pytest.raises(Unavailable, match="Run `memwarden restore` again"):
        Site(tmp_path / "another replica", **without_owners(roles))
    s.restore_closed(site, backup)
    with closing(Site(site.folder, **without_owners(roles))) as replica:
        assert s.texts(replica, ids) == s.SURVIVORS
        assert replica.officer.call("POST /v1/audit/verify")["ok"]


def test_a_restriction_and_a_narrowed_principal_outlast_a_restore(site):
    ids, key, backup = s.populate(site), site.key("trusted", name="bot"), s.backup(site)
    site.officer.call("POST /v1/restrictions", subject="bob")
    site.key("agent", name="bot", replace=True)
    s.restore_site(site, backup)
    assert s.texts(site, ids).keys() == {"ann", "nobody"}
    assert site.pipeline.identify(key).principal.roles == {"agent"}


def test_what_the_ledgers_cuts_do_not_fit_is_shredded(site):
    ids, backup = s.populate(site), s.backup(site)
    note = notes.page(site.services.database, "")[0].id
    cuts = {"revision": 1, "cuts": [[0, 0, 1]]}
    events = [
        {"type": "scrub", "plans": {ids["missed"]: {"1": cuts}}},
        {"type": "scrub_note", "id": note, **cuts},
    ]
    site.services.ledger.append({event["type"]: event for event in events})
    s.restore_site(site, backup)
    assert s.texts(site, ids).keys() == ids.keys() - {"missed"}
    assert not notes.get(site.services.database, [note])


def test_redis_and_a_vector_index_follow_a_restore(tmp_path):
    index = {"qdrant_url": (tmp_path / "index").as_uri(), "vector_index_threshold": 1}
    with (
        valkey(tmp_path) as redis,
        closing(Site(tmp_path / "data", redis_url=redis.url, **index)) as site,
    ):
        ids = s.populate(site)
        kept, cleared = (
            site.trusted.remember(text, subjects=["bob"], kind="working", session="chat").id
            for text in ("He wants a refund", f"He asked us to ring {s.PHONE}")
        )
        site.trusted.recall("chess", subject="bob")
        run_jobs(site)
        backup = s.backup(site)
        s.erase_and_delete(site, ids)
        s.restore_site(site, backup)
        assert not reading.versions(
            site.services.database, [cleared]
        )  # its body is gone, and its values must follow
        run_jobs(site)
        assert s.texts(site, ids | {"kept": kept}) == s.SURVIVORS | {"kept": "He wants a refund"}
        assert site.trusted.recall("who plays chess?", subject="bob")[0].id == ids["missed"]
