"""What the first release stored must open, whole, in every later one.

The samples are never made again.

Their keys are test keys, and the people in them are invented.
"""

import json
import shutil
from datetime import UTC, datetime

import pytest

from memwarden.audit import verify_export
from memwarden.errors import NotFound, Unauthenticated
from memwarden.gateway.doors.embedded import EmbeddedClient
from memwarden.gateway.offline import verify_receipt
from tests.support.gateway import Clock, Site
from tests.support.servers import ROOT

SAMPLES = ROOT / "tests" / "frozen" / "format-1"
EXPECTED = json.loads((SAMPLES / "expected.json").read_text(encoding="utf-8"))


@pytest.fixture
def folder(tmp_path):
    shutil.unpack_archive(SAMPLES / "installation.zip", tmp_path)
    return tmp_path


def opened(folder):
    return Site(folder / "data", Clock(datetime(2026, 7, 1, 12, 5, tzinfo=UTC)))


def check_memories(site):
    for stored in EXPECTED["memories"]:
        now = site.trusted.get(stored["id"], reveal=True).raw
        assert {name: now[name] for name in stored} == stored
    with pytest.raises(NotFound):
        site.trusted.get(EXPECTED["erased"])


def test_the_data_folder_opens_whole(folder):
    site = opened(folder)
    check_memories(site)
    first = EXPECTED["memories"][0]
    assert site.trusted.recall("which lamp was ordered?", subject="u1")[0].id == first["id"]
    assert site.trusted.recall("555 123 4567", subject="u1")[0].id == first["id"]
    assert len(site.trusted.history(first["id"]).memories) == 2
    assert site.trusted.reveal("{{PERSON_1}}", session="chat", subject="u1") == "Nadia Ferris"
    assert (
        site.trusted.remember("Once only", subjects=["u1"], idempotency_key="k").id
        == EXPECTED["repeated"]
    )
    for credential in EXPECTED["credentials"]:
        assert EmbeddedClient(site.pipeline, credential).get(first["id"]).id == first["id"]
    with pytest.raises(Unauthenticated):
        EmbeddedClient(site.pipeline, EXPECTED["revoked"]).get(first["id"])
    assert [hold["reason"] for hold in site.officer.call("GET /v1/holds")["holds"]] == ["a dispute"]
    assert [
        request["subject"] for request in site.officer.call("GET /v1/requests")["requests"]
    ] == ["u1"]
    assert site.entries(operation="search")[-1]["access_justification"] == "a call back"
    assert site.officer.call(
        "POST /v1/audit/verify", checkpoint=(SAMPLES / "checkpoint").read_text("utf-8")
    )["ok"]
    receipt = json.loads((SAMPLES / "receipt.json").read_bytes())
    assert (
        site.officer.call("GET /v1/erasures/{id}", id=receipt["id"])["stores"] == receipt["stores"]
    )
    assert site.officer.erase("u1", identifiers=["Nadia Ferris"])["status"] == "erased"
    site.close()


def test_the_backup_restores_with_its_ledger(folder, cli):
    assert cli("restore", folder / "backup", "--data", folder / "data", "--yes")[0] == 0
    site = opened(folder)
    check_memories(site)
    site.close()


def test_the_receipt_and_the_export_verify_offline():
    assert (
        verify_receipt((SAMPLES / "receipt.json").read_bytes(), EXPECTED["key"])["status"]
        == "erased"
    )
    with (SAMPLES / "export.jsonl").open("rb") as export:
        assert (
            verify_export(export, (SAMPLES / "checkpoint").read_bytes(), EXPECTED["key"]).signed
            > 20
        )
