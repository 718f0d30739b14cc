"""An old log through the gateway: its details, its archive, a SIEM, and keys that are dead."""

import json
import logging
from contextlib import closing
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from sqlalchemy import select

from memwarden.audit.tables import BUNDLE_LEAVES
from memwarden.errors import Denied, Invalid, NotFound, Unauthenticated
from memwarden.gateway import installation
from memwarden.gateway.actions.admin.audit_aging import shred_old_details
from memwarden.gateway.diagnosis import diagnose
from memwarden.gateway.doors.embedded import EmbeddedClient
from memwarden.gateway.doors.http.server import serving_in_background
from memwarden.gateway.pipeline import vouched_for
from memwarden.model import to_micros
from memwarden.stores import notes
from tests.audit.support import entry
from tests.backends.test_postgresql import with_roles, without_owners
from tests.support.gateway import CALL, Clock, Site
from tests.support.servers import wait_until


def pad(site, count=256):
    """Fill the bundle that is open."""
    at = to_micros(site.clock())
    entries = [entry(number, at=at, subjects=[], memory_ids=[]) for number in range(count)]
    site.services.database.write(lambda tx: [site.services.log.append(tx, one) for one in entries])


def in_acme(site, role):
    return EmbeddedClient(site.pipeline, vouched_for("acme-1", [role], ["desk"], None, "acme"))


def lines(client, **fields):
    text = client.call("GET /v1/audit/export", **fields)
    return [json.loads(line) for line in text.splitlines()]


def test_receipts_readers_and_backups_hold_after_archiving(tmp_path, cli, monkeypatch):
    monkeypatch.setenv("MEMWARDEN_AUDIT_ARCHIVE", str(tmp_path / "archive"))
    with closing(Site(tmp_path / "data")) as site:
        for subject in ("u1", "u2"):
            memory = site.agent.call("POST /v1/memories", text=CALL, subjects=[subject])
            site.agent.call("GET /v1/memories/{id}", id=memory["id"])
        in_acme(site, "agent").remember("Likes tea.", subjects=["u2"])
        old = site.officer.call("POST /v1/erasures", subject="u1")
        readers = site.officer.call("GET /v1/audit/readers", subject="u2")
        assert "agent-1" in json.dumps(readers)
        pad(site)
        command = ("audit", "archive", "--data", site.folder, "--older-than-days", 30)
        assert "Would move 256 entries" in cli(*command, "--dry-run")[1]
        assert not (tmp_path / "archive").exists()
        assert "Moved 256 entries" in cli(*command)[1]
        assert "Nothing to move" in cli(*command)[1]
        assert site.services.database.all(select(BUNDLE_LEAVES)) == []

        assert site.officer.call("GET /v1/audit/readers", subject="u2") == readers
        again = site.officer.call("GET /v1/erasures/{id}", id=old["id"])
        assert again == old
        new = site.officer.call("POST /v1/erasures", subject="u2")
        assert "agent-1" in json.dumps(new["readers"])
        theirs = in_acme(site, "compliance").call("GET /v1/audit", operation="write")["entries"]
        assert [one["agent_id"] for one in theirs] == ["acme-1"]
    assert cli("backup", tmp_path / "backup", "--data", site.folder)[0] == 0
    assert cli("restore", tmp_path / "backup", "--data", site.folder, "--yes")[0] == 0
    assert cli("audit", "verify", "--indexes", "--data", site.folder)[0] == 0


def test_only_the_tables_owner_archives(postgres, tmp_path):
    settings = with_roles(postgres) | {"audit_archive": "archive"}
    with closing(Site(tmp_path, **settings)) as site:
        pad(site)
        site.clock.advance(days=2)
        with closing(Site(tmp_path, site.clock, **without_owners(settings))) as limited:
            with pytest.raises(Denied, match="database_owner_url"):
                installation.archive_log(limited.pipeline, 1, dry_run=False)
            assert installation.archive_log(site.pipeline, 1, dry_run=False)["moved"] == 256
            assert limited.officer.call("POST /v1/audit/verify", indexes=True)["ok"]


def test_old_details_are_shredded_unless_they_are_held(tmp_path):
    with closing(Site(tmp_path, Clock(datetime.now(UTC)), audit_detail_days=30)) as site:
        for subject in ("free", "held", "restricted"):
            site.agent.remember("Likes tea.", subjects=[subject])
            site.agent.call("POST /v1/search", query="which drink", subject=subject)
        hold = site.officer.call("POST /v1/holds", subject="held", reason="A court case")
        site.officer.call("POST /v1/restrictions", subject="restricted")

        def queries_after(days):
            site.clock.advance(days=days)
            shred_old_details(site.services)
            return [one["query"] for one in site.entries(operation="search")][::-1]

        assert queries_after(29) == ["which drink"] * 3
        [detail] = notes.get(site.services.database, [site.entries(operation="search")[-1]["id"]])
        assert queries_after(2) == [None, "which drink", "which drink"]
        assert site.services.records.open_notes([detail]) == {}  # as a backup would hold it
        assert "A court case" in json.dumps(site.officer.call("GET /v1/holds"))
        site.officer.call("DELETE /v1/holds/{id}", id=hold["id"])
        assert queries_after(0) == [None, None, "which drink"]
        assert site.officer.call("POST /v1/audit/verify")["ok"]


def test_a_siem_follows_the_log_without_a_gap_or_a_repeat(site, cli):
    site.agent.remember("Likes tea.", subjects=["u1"])
    site.clock.advance(days=1)
    in_acme(site, "agent").remember("Likes tea.", subjects=["u1"])
    seen = lines(site.officer, since=site.clock().isoformat())
    first = seen[0]["index"]
    assert first > 0
    for _ in range(4):
        for _ in range(70):
            site.officer.call("GET /v1/audit/key")
        seen += lines(site.officer, after=seen[-1]["id"], limit=70)
    assert [one["index"] for one in seen] == list(range(first, first + len(seen)))
    assert len(seen) > 280
    code, output, _ = cli("audit", "export", "--data", site.folder, "--after", seen[5]["id"])
    assert (code, json.loads(output.splitlines()[0])) == (0, seen[6])

    acme = in_acme(site, "compliance")
    own = lines(acme, since="1970-01-01T00:00:00Z")
    assert own[0] in seen
    assert {one["agent_id"] for one in own + lines(acme, after=own[0]["id"])} == {"acme-1"}
    for client, unknown in ((acme, seen[-1]["id"]), (site.officer, "f" * 32)):
        with pytest.raises(NotFound, match="restored"):
            lines(client, after=unknown)
    with pytest.raises(Invalid, match="csv"):
        lines(site.officer, agent_id="agent-1")


def test_a_dead_key_leaves_an_entry_an_hour_and_a_stranger_none(site):
    revoked = site.key("agent", name="old")
    soon = (site.clock() + timedelta(minutes=1)).isoformat()
    expired = site.key("agent", name="brief", expires_at=soon, tenant="acme")
    site.operator.call("DELETE /v1/keys/{id}", id=revoked.split("_")[1])
    site.clock.advance(minutes=2)

    def use(key):
        with pytest.raises(Unauthenticated):
            site.pipeline.call(key, "POST /v1/search", {"query": "tea"})

    use(revoked[:-48] + "0" * 48)
    assert site.entries(operation="authenticate") == []
    for key in [revoked, expired] * 5:
        use(key)
    site.clock.advance(hours=1)
    use(revoked)
    later, first = site.entries(operation="authenticate", allowed=False)
    assert (first["agent_id"], first["credential"]) == ("old", revoked.split("_")[1])
    assert first["facts"] == {"key": "revoked", "attempts": 1}
    assert later["facts"] == {"key": "revoked", "attempts": 5}
    explained = site.officer.call("GET /v1/audit/{index}/explain", index=first["index"])
    assert explained["decided_by"] == "credential"
    [theirs] = in_acme(site, "compliance").call("GET /v1/audit", allowed=False)["entries"]
    assert (theirs["agent_id"], theirs["facts"]["key"]) == ("brief", "expired")


@pytest.fixture
def archived(tmp_path):
    """A site whose first two bundles are in the archive."""
    with closing(Site(tmp_path / "data", audit_archive=str(tmp_path / "archive"))) as site:
        pad(site, 512)
        site.clock.advance(days=2)
        assert installation.archive_log(site.pipeline, 1, dry_run=False)["moved"] == 512
        yield site


def finding_of(site, check):
    [found] = [one for one in diagnose(site.services) if one["check"] == check]
    return found


def test_doctor_reads_the_archive(archived, tmp_path):
    assert finding_of(archived, "audit log")["result"] == "ok"
    (tmp_path / "archive").rename(tmp_path / "elsewhere")
    found = finding_of(archived, "audit log")
    assert found["result"] == "failed"
    assert "`audit_archive`" in found["advice"]


@pytest.mark.parametrize(
    ("place", "result"), [("new/folder", "ok"), ("file", "failed"), ("file/below", "failed")]
)
def test_doctor_tries_the_checkpoints_folder_and_leaves_nothing(tmp_path, place, result):
    (tmp_path / "file").touch()
    with closing(Site(tmp_path / "data", checkpoint_destination=str(tmp_path / place))) as site:
        assert finding_of(site, "checkpoint_destination")["result"] == result
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data", "file"]


@pytest.mark.parametrize("kind", ["jsonl", "csv"])
def test_an_export_over_a_damaged_tile_is_never_a_success(archived, tmp_path, caplog, kind):
    def damage(name):
        [tile] = (tmp_path / "archive").glob(f"*/tile/entries/{name}")
        tile.chmod(0o644)
        tile.write_bytes(tile.read_bytes()[:-1] + b"x")

    def logged_statuses():
        requests = [one for one in caplog.records if one.name == "memwarden.requests"]
        return [one.fields["status"] for one in requests]

    caplog.set_level(logging.INFO, "memwarden")
    headers = {"Authorization": f"Bearer {archived.key('compliance')}"}
    fields = {"since": "1970-01-01T00:00:00Z", "format": kind}
    with (
        serving_in_background(archived.pipeline) as url,
        httpx.Client(base_url=url, headers=headers, params=fields, trust_env=False) as client,
    ):
        damage("001")
        with pytest.raises(httpx.RemoteProtocolError):
            client.get("/v1/audit/export")
        wait_until(lambda: logged_statuses() == [500])
        assert "cut short" in caplog.text
        assert "256 to 511" in caplog.text
        damage("000")
        answer = client.get("/v1/audit/export")
    assert answer.status_code == 503
    assert "0 to 255" in answer.json()["detail"]
