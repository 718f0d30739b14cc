"""The promises, checked from outside: sealed at rest, audited, and closed when something fails."""

import logging
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import orjson
import pytest

from memwarden.audit import commit_to
from memwarden.errors import Denied, NotFound, Unavailable, VerificationFailed
from memwarden.gateway.core import registry
from memwarden.gateway.core.fields import Request
from memwarden.gateway.pipeline import Pipeline
from tests.support.gateway import CALL, STORED, Site, files_holding

PLANTED = [
    "Brannock",
    "Veldtmoor",
    "7700 900456",
    "cust-zq81",
    "sess-zq82",
    "task-zq83",
    "quokkaberry",
    "xylocarp",
    "why-zq84",
]


def sql(site, statement, *parameters, database="memory.db"):
    with closing(sqlite3.connect(site.folder / database)) as connection, connection:
        return connection.execute(statement, parameters).fetchall()


def test_nothing_planted_is_in_any_file_or_log_before_or_after_erasure(site, caplog):
    caplog.set_level(logging.DEBUG)
    about = {"session": "sess-zq82", "task": "task-zq83", "justification": "why-zq84"}
    memory = site.support.remember(
        "Brannock Veldtmoor rang from +44 7700 900456 about a xylocarp",
        subjects=["cust-zq81"],
        metadata={"flavour": "quokkaberry"},
        idempotency_key="cust-zq81",
        **about,
    )
    site.key("agent", name="app", subject="cust-zq81")
    site.support.call("POST /v1/subjects", subject="cust-zq81", identifiers=["Brannock Veldtmoor"])
    assert site.support.recall("Veldtmoor xylocarp", subject="cust-zq81", reveal=True, **about)
    site.support.update(memory.id, text="Still wants the xylocarp")
    with pytest.raises(Denied):
        site.agent.recall("xylocarp", subject="cust-zq81", reveal=True, **about)
    with pytest.raises(NotFound):
        site.agent.get("cust-zq81")
    assert files_holding(site.folder, "support-1")  # the search itself works
    assert files_holding(site.folder, *PLANTED) == []
    assert site.officer.erase("cust-zq81", identifiers=["+44 7700 900456"])["status"] == "erased"
    assert files_holding(site.folder, *PLANTED) == []
    seen = caplog.text + str(site.entries())
    assert [word for word in PLANTED if word.lower() in seen.lower()] == []


def test_an_entry_says_who_read_what_and_why(site):
    memory = site.agent.remember(CALL, subjects=["u1"])
    site.agent.recall(
        "did Omar Haddad ring from 555-123-4567?", subject="u1", justification="Nadia Ferris asked"
    )
    (entry,) = site.entries(operation="search")
    assert (entry["agent_id"], entry["memory_type"], entry["memory_ids"]) == (
        "agent-1",
        "episodic",
        [memory.id],
    )
    assert entry["query"] == "did {{PERSON_1}} ring from {{PHONE_1}}?"
    assert entry["access_justification"] == "{{PERSON_2}} asked"
    assert entry["policy_evaluation"]["allowed"] and entry["policy_evaluation"][
        "policy_id"
    ].startswith("agent")
    detail = site.services.records.notes([entry["id"]])[entry["id"]]
    assert commit_to(bytes.fromhex(detail.pop("salt")), orjson.dumps(detail)) == entry["commitment"]
    (without_detail,) = site.admin.call("GET /v1/audit", operation="search")["entries"]
    assert (without_detail["query"], without_detail["access_justification"]) == (None, None)


def test_a_refusal_looks_alike_outside_and_has_its_reason_in_the_log(site):
    hidden = site.trusted.remember(
        "A note", subjects=["u1"], scope="team", classification="restricted"
    )
    messages = set()
    for memory_id in (hidden.id, "0" * 32):
        with pytest.raises(NotFound) as refusal:
            site.agent.get(memory_id)
        messages.add(str(refusal.value))
    absent, unreadable = (entry["policy_evaluation"] for entry in site.entries(allowed=False))
    assert len(messages) == 1
    assert "restricted" in unreadable["denied_reason"] and absent["policy_id"] == "not-found"


@pytest.mark.parametrize(
    ("level", "query", "content"),
    [("none", None, False), ("access", "account", False), ("content", "account", True)],
)
def test_audit_levels(site, level, query, content):
    site.apply_policy(
        "version: 1\nroles: {agent: {}, compliance: {}}\nrules:\n"
        f"- {{id: a, roles: [agent], operations: [write, search, delete], audit_level: {level}}}\n"
        "- {id: b, roles: [compliance], operations: [audit, audit_detail]}"
    )
    memory = site.agent.remember(CALL, subjects=["u1"])
    site.agent.recall("account", subject="u1")
    (entry,) = site.entries(operation="search")
    assert (entry["query"], entry.get("content")) == (
        query,
        {memory.id: STORED} if content else None,
    )
    site.agent.forget(memory.id)
    assert not site.entries(operation="search")[0].get("content")


def test_without_its_audit_entry_no_data_leaves_and_nothing_changes(site):
    memory = site.support.remember(CALL, subjects=["u1"])
    sql(
        site,
        "CREATE TRIGGER broken BEFORE INSERT ON audit_waiting BEGIN SELECT RAISE(ABORT, 'full'); "
        "END",
    )
    for attempt in (
        lambda: site.support.get(memory.id, reveal=True),
        lambda: site.support.recall("account", subject="u1"),
        lambda: site.support.list_memories(subject="u1"),
        lambda: site.support.remember("Another", subjects=["u1"]),
        lambda: site.support.update(memory.id, text="Changed"),
        lambda: site.support.forget(memory.id),
        lambda: site.officer.erase("u1"),
    ):
        with pytest.raises(Unavailable):
            attempt()
    sql(site, "DROP TRIGGER broken")
    assert site.support.list_memories(subject="u1").memories == [memory]


def test_an_action_that_asks_for_no_decision_gives_no_answer(site, monkeypatch):
    careless = registry.Action("GET /v1/careless", Request, lambda access, request: {"data": 1})
    monkeypatch.setitem(site.pipeline._actions, careless.route, careless)
    with pytest.raises(Unavailable, match="without a decision"):
        site.trusted.call(careless.route)


@pytest.mark.parametrize(
    "change",
    [
        "scope = 'organization'",
        "classification = 'public'",
        "source = 'verified_tool'",
        "kind = 'semantic'",
        "expires_at = 9e17",
        "subjects = ''",
        "sealed = (SELECT sealed FROM records WHERE id != :id)",
        "sealed = substr(sealed, 1, 9)",
    ],
)
def test_a_relabelled_or_swapped_row_does_not_open(site, change):
    memory, other = site.trusted.remember_batch(
        [{"text": "A private note", "subjects": ["u1"]}] * 2
    )
    with closing(sqlite3.connect(site.folder / "memory.db")) as connection, connection:
        connection.execute(
            f"UPDATE records SET {change.replace('9e17', str(9 * 10**16))} WHERE id = :id",
            {"id": memory.id},
        )
    site.restart()
    with pytest.raises(VerificationFailed):
        site.trusted.get(memory.id)
    listed = site.trusted.call("POST /v1/memories/list", subject="u1")
    assert ([one["id"] for one in listed["memories"]], listed["damaged"]) == ([other.id], 1)


@pytest.mark.parametrize("lost", ["keys/root-1.key", "keys/signing.key", "vault.db", "memory.db"])
def test_a_missing_part_stops_the_start_and_is_never_replaced(tmp_path, lost):
    site = Site(tmp_path)
    memory = site.agent.remember(CALL, subjects=["u1"])
    site.close()
    kept = (tmp_path / lost).rename(tmp_path / "kept")
    for _ in range(2):
        with pytest.raises(Unavailable, match=r"[Pp]ut .* back"):
            Pipeline(tmp_path, create=True)
    assert not (lost.endswith(".key") and (tmp_path / lost).exists())
    kept.replace(tmp_path / lost)
    site.open()
    assert site.agent.get(memory.id).text == STORED
    site.close()


def test_concurrent_writers_and_readers_lose_nothing(site):
    counter = site.agent.remember("0", subjects=["u1"])

    def work(number):
        site.agent.remember(
            f"Mail {number} to user{number}@example.com", subjects=["u1"], session="s"
        )
        site.agent.update(counter.id, metadata={"by": number})
        return site.agent.recall("mail", subject="u1", session="s")

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(work, range(18)))
    listed = site.agent.list_memories(subject="u1", session="s").memories
    assert len({memory.text.split()[-1] for memory in listed}) == 19
    assert site.agent.get(counter.id).version == 19
    assert site.officer.call("POST /v1/audit/verify")["ok"]


NO_NETWORK = """
import sys
attempts = []
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        attempts.append(event)
        raise OSError("this test allows no connection")
sys.addaudithook(refuse)
from memwarden import Gateway
with Gateway.open(sys.argv[1]) as gateway:
    memory = gateway.as_principal("a", roles=["support", "compliance"])
    text = "John Smith wrote from john@example.co.uk, see https://example.com/a"
    memory.remember(text, subjects=["u1"])
    assert "john@" in memory.recall("who wrote?", subject="u1", reveal=True)[0].text
    memory.erase("u1", identifiers=["John Smith"])
import os
print(attempts, os.environ["ORT_DISABLE_TELEMETRY"])
"""


def test_no_connection_is_opened_once_the_models_are_there(site, tmp_path):
    site.pipeline.warm()
    done = subprocess.run(
        [sys.executable, "-c", NO_NETWORK, tmp_path / "other"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert done.stdout == "[] 1\n"


def test_a_replay_knows_which_requests_gave_a_justification(site):
    memory = site.support.remember(CALL, subjects=["u1"])
    site.support.get(memory.id)
    site.support.get(memory.id, justification="a call back")
    draft = (
        "version: 1\nroles: {support: {}}\nrules:\n- {id: w, roles: [support], operations: "
        "[write]}\n"
    )
    draft += "- {id: r, roles: [support], operations: [read], require_justification: true}"
    replayed = site.operator.call("POST /v1/policy/replay", text=draft)
    assert (replayed["requests"], replayed["newly_denied"]) == (3, 1)
