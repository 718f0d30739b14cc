"""What the release stored opens whole, and its programs keep working.

Today's code is reached through its public doors only. `fill.py` says what is stored and asked.
"""

import json

import pytest

from memwarden import Client, errors
from memwarden.gateway.integrations.langgraph import MemwardenStore
from tests.release.answers import ask, differences
from tests.support.servers import wait_until


class Served:
    """Today's server, with a client for each credential that the release issued."""

    def __init__(self, url, record):
        self.url = url
        self.clients = {who: Client(url, key) for who, key in record["keys"].items()}
        self.bot = self.clients["bot"]
        self.officer = self.clients["officer"]

    def changes(self, questions):
        lines = []
        for question in questions:
            answer = ask(self.clients[question["who"]], question)
            lines += differences(question["answer"], answer, question["title"])
        return lines

    def check_log(self, record):
        old = record["log"].splitlines()
        new = self.officer.call("GET /v1/audit/export").splitlines()
        assert new[: len(old)] == old
        assert self.officer.call("GET /v1/audit/key") == record["public_key"]
        checkpoint = record["checkpoint"]["checkpoint"]
        verdict = self.officer.call("POST /v1/audit/verify", checkpoint=checkpoint)
        assert verdict["ok"], verdict


def test_the_comparison_names_what_is_lost_and_allows_new_fields():
    old = {"a": [{"b": 1}], "c": None, "d": [1]}
    assert differences(old, {**old, "new": 1}, "x") == []
    assert differences(old, {"a": [{"b": 2}], "d": []}, "x") == [
        "x.a[0].b: was 1, and is 2",
        "x.c: was None, and is missing",
        "x.d: was [1], and is []",
    ]


class TestUpgrade:
    @pytest.fixture(scope="class")
    @staticmethod
    def served(installation):
        with installation.today.serving(installation.data) as url:
            served = Served(url, installation.record)
            # Asked before any test can change the answers.
            served.first_changes = served.changes(installation.record["questions"])
            yield served

    def test_every_answer_is_the_same(self, served):
        assert not served.first_changes, "\n".join(served.first_changes)

    def test_the_log_goes_on_from_the_old_checkpoint(self, served, installation):
        served.check_log(installation.record)

    def test_an_old_receipt_verifies(self, installation, tmp_path):
        file = tmp_path / "receipt.json"
        file.write_text(json.dumps(installation.record["receipt"]))
        key = installation.record["public_key"]["key"]
        verdict = installation.today.command("receipt", "verify", file, "--key", key, "--json")
        assert json.loads(verdict)["ok"]

    def test_a_langgraph_item_is_there(self, served):
        item = MemwardenStore(served.bot, reveal=True).get(("memories", "u2"), "contact")
        assert item.value == {"email": "ann@example.com", "likes": ["tea"]}

    def test_a_person_is_found_by_an_old_identifier(self, served):
        found = served.officer.call("POST /v1/subjects/find", identifiers=["blue-otter-77"])
        assert [row["subject"] for row in found["subjects"]] == ["u1"]

    def test_a_new_value_supersedes_an_old_fact(self, served, installation):
        plan = {"kind": "semantic", "entity": "John Smith", "relation": "plan"}
        fact = served.bot.remember(subjects=["u1"], value="family", **plan)
        assert fact.id == installation.record["ids"]["fact"]
        assert fact.raw["value"] == "family"

    def test_an_erasure_reaches_old_memories_and_mentions(self, served, installation):
        ids = installation.record["ids"]
        assert served.bot.get(ids["leaving"]).text == "Ordered a lamp"
        assert served.officer.erase("leaving")["status"] == "erased"
        with pytest.raises(errors.NotFound):
            served.bot.get(ids["leaving"])
        assert served.bot.get(ids["mention"], reveal=True).text == "Met {{ERASED}}"

    def test_a_waiting_erasure_ends_with_its_hold(self, served, installation):
        record = installation.record
        served.officer.call("DELETE /v1/holds/{id}", id=record["ids"]["hold"])

        def erased():
            receipt = served.officer.call("GET /v1/erasures/{id}", id=record["waiting"]["id"])
            return receipt["status"] == "erased"

        wait_until(erased)

    def test_every_method_of_the_old_clients_works(self, served, installation, release):
        keys = installation.record["keys"]
        unused = release.script("program.py", served.url, keys["bot"], keys["officer"])
        assert unused == []


def test_the_old_backup_restores(installation):
    # A restore keeps what was erased or lifted since the backup, and adds to the receipts.
    moved_on = {"holds", "waiting erasure", "finished erasure"}
    record = installation.record
    questions = [one for one in record["questions"] if one["title"] not in moved_on]
    installation.today.command("restore", installation.backup, "--data", installation.data, "--yes")
    with installation.today.serving(installation.data) as url:
        served = Served(url, record)
        changes = served.changes(questions)
        assert not changes, "\n".join(changes)
        served.check_log(record)
