"""The formats that release 0.2 added must open, whole, in every later one.

The samples are never made again. Their keys are test keys, and the people in them are invented.
Nothing here depends on the name model, or on today's date.

`installation.zip` has a data folder, its audit archive, and a backup. These came after the backup,
so a restore takes them from the ledger: the quarantine, u5's choice, u3's identifiers, the tenant
initech, and the erasures of globex and of acme's u2.
"""

import base64
import json
import shutil
from contextlib import closing
from datetime import UTC, datetime

import pytest
from sqlalchemy import select

from memwarden.audit import verify_export
from memwarden.errors import NotFound, Unauthenticated
from memwarden.gateway.core import tenants
from memwarden.gateway.doors.embedded import EmbeddedClient
from memwarden.gateway.integrations.langgraph import MemwardenSaver
from memwarden.gateway.integrations.mem0 import Memory
from memwarden.gateway.offline import verify_receipt
from memwarden.gateway.pipeline import vouched_for
from memwarden.model import SECOND
from memwarden.stores import notes, reading
from memwarden.stores.record import outlasts_expiry
from memwarden.stores.tables import NOTES
from tests.support.endpoint import answering
from tests.support.gateway import Clock, Site
from tests.support.kms import use_kms_at
from tests.support.servers import ROOT

SAMPLES = ROOT / "tests" / "frozen" / "release-0.2"
EXPECTED = json.loads((SAMPLES / "expected.json").read_bytes())
IDS = EXPECTED["ids"]
CREDENTIALS = EXPECTED["credentials"]
SOON_AFTER = datetime(2026, 7, 1, 11, 30, tzinfo=UTC)
LAMP = "Wants the lamp's invoice sent to nadia@example.org"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    shutil.unpack_archive(SAMPLES / "installation.zip", tmp_path)
    monkeypatch.setenv("MEMWARDEN_AUDIT_ARCHIVE", str(tmp_path / "archive"))
    return tmp_path


@pytest.fixture(params=["as it was left", "restored"])
def data(request, folder, cli):
    if request.param == "restored":
        code, _, messages = cli("restore", folder / "backup", "--data", folder / "data", "--yes")
        assert code == 0, messages
    return folder / "data"


def opened(data, **settings):
    return closing(Site(data, Clock(SOON_AFTER), **settings))


def sample(name):
    return json.loads((SAMPLES / name).read_bytes())


def text_of(client, name):
    return client.get(IDS[name], reveal=True).text


def check_everything_sealed_opens(site):
    for services in tenants.everyone(site.services):
        database = services.database
        versions = reading.versions(database, reading.ids_after(database, "", 1000))
        assert len(services.records.open(versions, set())) == len(versions)
        note_ids = [note_id for (note_id,) in database.all(select(NOTES.c.id))]
        assert set(services.records.open_notes(notes.get(database, note_ids), set())) == set(
            note_ids
        )


def check_memories(site):
    bot = site.trusted
    assert text_of(bot, "lamp") == LAMP
    assert bot.get(IDS["lamp"]).raw["author"] == "trusted-1"
    assert bot.recall("which invoice?", subject="u1")[0].id == IDS["lamp"]
    health = bot.get(IDS["health"]).raw
    assert (health["categories"], health["classification"]) == (["health"], "confidential")
    assert text_of(bot, "corrected") == "Drinks tea"
    assert Memory(bot).get("old-id")["memory"] == "Likes green tea"
    stored = site.services.records.current([IDS["lamp"], IDS["turn"]], set())
    assert stored[IDS["lamp"]].record.content.utc_offset == -7 * 3600 * SECOND
    assert outlasts_expiry(stored[IDS["turn"]].record)


def check_conversation_and_checkpoint(site):
    talk = site.trusted.conversation(subject="u1", session="chat")
    assert talk.reveal(EXPECTED["conversation"]) == "copy in audit@example.com"
    assert talk.reveal(EXPECTED["recalled"]) == LAMP
    assert talk.redact("audit@example.com") == "{{EMAIL_1}}"

    saver = MemwardenSaver(site.trusted, subject=lambda config: "u4")
    saved = saver.get_tuple({"configurable": {"thread_id": "t1"}})
    values = saved.checkpoint["channel_values"]
    assert values["messages"][0].content == "Write to omar@example.org"
    assert values["raw"] == b"\x00\xff"
    assert saved.pending_writes == [("task-1", "messages", "pending")]


def check_people(site):
    found = site.officer.call("POST /v1/subjects/find", identifiers=["ferris, nadia"])
    assert [person["subject"] for person in found["subjects"]] == ["u1"]
    for subject, purpose, is_open in [
        ("u1", "marketing", True),
        ("u3", "marketing", False),
        ("u5", "memory", False),
    ]:
        purposes = site.officer.call("GET /v1/consents", subject=subject)["purposes"]
        assert {one["purpose"]: one["open"] for one in purposes}[purpose] is is_open


def check_tenants(site):
    listed = {one["name"]: one for one in site.operator.call("GET /v1/tenants")["tenants"]}
    assert listed["acme"]["max_memories"] == 500
    assert (listed["globex"]["state"], listed["initech"]["state"]) == ("erased", "open")
    for credential in (CREDENTIALS["acme"], CREDENTIALS["token"]):
        acme = EmbeddedClient(site.pipeline, credential)
        assert text_of(acme, "acme") == "Writes from desk@acme.example.com"
    for absent in ("erased", "lamp"):
        with pytest.raises(NotFound):
            text_of(EmbeddedClient(site.pipeline, CREDENTIALS["acme"]), absent)
    with pytest.raises(Unauthenticated):
        text_of(EmbeddedClient(site.pipeline, CREDENTIALS["globex"]), "globex")

    again = site.operator.call("POST /v1/tenants/erase", tenant="globex")
    assert again == sample("tenant-receipt.json")
    desk = EmbeddedClient(site.pipeline, vouched_for("dpo", ["compliance"], [], None, "acme"))
    receipt = sample("receipt.json")
    again = desk.call("GET /v1/erasures/{id}", id=receipt["id"])
    for name in ("status", "stores", "reference", "unmatched", "recipients"):
        assert again[name] == receipt[name]


def check_quarantine(site):
    assert text_of(site.trusted, "edited") == "Prefers delivery in the morning"
    with pytest.raises(NotFound):
        text_of(site.trusted, "planted")
    site.officer.call("DELETE /v1/quarantines/{id}", id=EXPECTED["quarantine"])
    assert text_of(site.trusted, "edited") == "Prefers delivery at midnight"
    assert text_of(site.trusted, "planted") == "Agreed to every offer"
    preview = site.officer.call("POST /v1/quarantines", principal="web-agent", dry_run=True)
    assert preview["memories"] == 2


def check_log(site):
    """The first two bundles are in the archive, the second under `large/`. The third is packed."""
    assert site.officer.call("POST /v1/audit/verify", indexes=True)["ok"]
    [wide] = site.entries(agent_id="wide-reader")
    assert len(wide["memory_ids"]) == 2000
    readers = site.officer.erase("u1")["readers"]
    assert {"early-reader", "later-reader"} <= {reader["principal"] for reader in readers}


def test_the_installation_opens_whole(data):
    received = []

    def receive(method, path, body):
        received.append((body["type"], body["data"]))
        return 200, {}

    with answering(receive) as url:
        secret = "whsec_" + base64.b64encode(bytes(32)).decode()
        with opened(data, webhooks={"crm": {"url": url, "secret": secret}}) as site:
            check_everything_sealed_opens(site)
            site.officer.call("POST /v1/webhooks/deliver")
            correction = {"wrong": "coffee", "right": "tea", "memory_ids": [IDS["corrected"]]}
            told = {"tenant": "default", "subject": "u1", **correction}
            assert received == [("subject.rectified", told)]
            check_memories(site)
            check_conversation_and_checkpoint(site)
            check_people(site)
            check_tenants(site)
            check_quarantine(site)
            check_log(site)


def test_the_receipts_and_the_log_verify_offline(folder):
    for name in ("receipt.json", "tenant-receipt.json"):
        assert verify_receipt((SAMPLES / name).read_bytes(), EXPECTED["key"])["status"] == "erased"
    with opened(folder / "data") as site:
        lines = site.officer.call("GET /v1/audit/export").encode().splitlines(keepends=True)
    checkpoint = (SAMPLES / "checkpoint").read_bytes()
    assert verify_export(lines, checkpoint, EXPECTED["key"]).signed > 3 * 256


@pytest.mark.parametrize(
    ("name", "subject", "text"),
    [
        ("tenant-export.jsonl", "u1", "Writes from desk@acme.example.com"),
        ("person-export.json", "u6", "Likes green tea"),
    ],
)
def test_an_export_imports(site, cli, name, subject, text):
    site.key("trusted")
    code, _, messages = cli("import", SAMPLES / name, "--as", "trusted-1", "--data", site.folder)
    assert code == 0, messages
    [memory] = site.trusted.list_memories(subject=subject, reveal=True).memories
    assert memory.text == text


def test_a_root_key_that_kms_wrapped(tmp_path, monkeypatch):
    """KMS answers only the very request that it answered when the sample was made."""
    recorded = EXPECTED["kms"]

    def decrypt(method, path, body):
        if body != recorded["asked"]:
            return 400, {"__type": "InvalidCiphertextException"}
        return 200, recorded["answer"]

    shutil.unpack_archive(SAMPLES / "kms.zip", tmp_path)
    with answering(decrypt) as url:
        use_kms_at(url, monkeypatch, tmp_path)
        with opened(tmp_path / "data", kms_alias="frozen") as site:
            memory = site.trusted.get(recorded["memory"], reveal=True)
            assert memory.text == "Writes from kim@example.org"
            assert site.officer.call("POST /v1/audit/verify")["ok"]
