"""A tenant from its first key to its erasure, and through a rotation and a restore."""

import json
import sqlite3
from contextlib import closing

import pytest

from memwarden import Client, Gateway
from memwarden.errors import (
    Conflict,
    Denied,
    Invalid,
    NotFound,
    RateLimited,
    Unauthenticated,
    Unavailable,
    VerificationFailed,
)
from memwarden.gateway.doors.embedded import EmbeddedClient
from memwarden.gateway.installation import back_up
from memwarden.keyvault import Vault
from memwarden.model import system_clock
from tests.tenants.support import Tenant, run_every_job, texts

ANN = "Ann Berg wrote from ann@example.org"
BOB = "Bob Stone wrote from bob@example.org"


@pytest.fixture
def acme(site):
    tenant = Tenant(site, "acme")
    tenant.memory = tenant.trusted.remember(ANN, subjects=["1001"])
    return tenant


@pytest.fixture
def globex(site):
    tenant = Tenant(site, "globex")
    tenant.memory = tenant.trusted.remember(BOB, subjects=["1001"])
    return tenant


def erase_tenant(site, name):
    return site.admin.call("POST /v1/tenants/erase", tenant=name)


def restored(site, cli, backup):
    site.close()
    code, _, error = cli("restore", backup, "--yes", "--data", site.folder)
    site.open()
    assert code == 0, error


def test_keys_and_their_tokens_carry_the_tenant(site, url, acme, globex):
    with Client(url, site.key("admin", tenant="acme")) as admin:
        issued = admin.create_key("trusted-1", roles=["trusted"], teams=["desk"])
        assert {key["name"] for key in admin.list_keys()["keys"]} == {"admin-1", "trusted-1"}
        for other in ("globex", "default", "nobody"):
            with pytest.raises(Denied, match="tenant `default`"):
                admin.call("POST /v1/keys", name="spy", roles=["trusted"], tenant=other)
    with Client(url, issued["key"]) as bot:
        assert bot.call("GET /v1/whoami")["tenant"] == "acme"
        token = bot.call("POST /v1/tokens", subject="1001")["token"]
    with Client(url, token) as person:
        assert texts(person) == [ANN]
    first = acme.officer.read_audit(operation="manage")["entries"][-1]
    assert (first["action"], first["facts"]["by_tenant"]) == ("create_key", "default")


def test_a_tenants_admin_sees_its_own_size_and_limits(site, acme, globex):
    site.admin.call("POST /v1/tenants/limits", tenant="acme", max_memories=5)
    [own] = acme.admin.call("GET /v1/tenants")["tenants"]
    assert (own["name"], own["memories"], own["max_memories"]) == ("acme", 1, 5)


def test_someone_with_one_tenant_never_meets_the_word(site, cli):
    key = site.operator.call("POST /v1/keys", name="bot", roles=["trusted"])
    bot = EmbeddedClient(site.pipeline, key["key"])
    bot.remember(ANN, subjects=["1001"])
    answers = [key, bot.call("GET /v1/whoami"), site.officer.erase("1001"), site.entries()]
    answers.append(cli("find", "1001", "--data", site.folder))
    assert "tenant" not in json.dumps(answers)


def test_as_principal_takes_a_tenant(tmp_path):
    with Gateway.open(tmp_path) as gateway:
        gateway.as_principal("bot", roles=["trusted"], tenant="acme").remember(
            ANN, subjects=["1001"]
        )
        assert texts(gateway.as_principal("bot", roles=["trusted"], tenant="acme")) == [ANN]
        assert texts(gateway.as_principal("bot", roles=["trusted"])) == []
        for name in ("", " acme", "a/b", "acme#2", "é", "x" * 65, None):
            with pytest.raises(Invalid, match="tenant"):
                gateway.as_principal("bot", tenant=name)
        for name in ("Acme", "DEFAULT"):
            with pytest.raises(Conflict, match="spelled"):
                gateway.as_principal("bot", tenant=name).call("GET /v1/whoami")


def test_the_command_line_acts_in_the_tenant_that_it_is_given(site, cli, acme, globex):
    data = ("--data", site.folder)
    assert cli("erase", "1001", "--tenant", "acme", "--yes", *data)[0] == 0
    assert (texts(acme.trusted), texts(globex.trusted)) == ([], [BOB])
    code, _, error = cli("erase", "1001", "--tenant", "globx", "--yes", *data)
    assert (code, "No tenant has that name" in error) == (1, True)
    assert "`default` alone" in cli("find", "1001", *data)[2]
    assert "alone" not in cli("find", "1001", "--tenant", "default", *data)[2]
    assert cli("keys", "create", "x", "--role", "nope", "--tenant", "new", *data)[0] == 1
    listed = json.loads(cli("tenant", "list", "--json", *data)[1])["tenants"]
    sizes = [(row["name"], row["memories"], row["subjects"]) for row in listed]
    assert sizes == [("default", 0, 0), ("acme", 0, 0), ("globex", 1, 1)]


@pytest.mark.parametrize("to", ["globex", "default"])
def test_rows_that_are_moved_to_another_tenant_do_not_open(site, acme, globex, to):
    def move(file, *tables):
        with closing(sqlite3.connect(site.folder / file)) as database, database:
            for table in tables:
                database.execute(f"UPDATE {table} SET tenant = ? WHERE tenant = 'acme'", [to])

    thief = Tenant(site, to).trusted
    move("memory.db", "records", "memories", "members", "partitions")
    with pytest.raises(NotFound):
        thief.get(acme.memory.id)
    move("vault.db", "record_secrets", "token_maps", "subject_keys", "profiles")
    with pytest.raises(VerificationFailed):
        thief.get(acme.memory.id)


def test_an_audit_entry_that_is_moved_is_not_shown_and_fails_verification(site, acme, globex):
    site.services.log.extend()
    with closing(sqlite3.connect(site.folder / "memory.db")) as database, database:
        database.execute("DROP TRIGGER audit_entries_guard_update")
        database.execute("UPDATE audit_entries SET tenant = 'globex' WHERE tenant = 'acme'")
    with pytest.raises(VerificationFailed):
        globex.officer.read_audit()
    assert not site.officer.call("POST /v1/audit/verify")["ok"]


def test_a_quota_refuses_new_memories_and_nothing_else(site, acme, globex):
    site.admin.call("POST /v1/tenants/limits", tenant="acme", max_memories=2)
    with pytest.raises(Conflict, match="quota is 2 memories"):
        acme.trusted.remember_batch([{"text": f"n{n}", "subjects": ["1001"]} for n in range(2)])
    assert texts(acme.trusted) == [ANN]
    second = acme.trusted.remember("second", subjects=["1001"])
    acme.trusted.update(second.id, text="changed")
    globex.trusted.remember_batch([{"text": f"n{n}", "subjects": ["1001"]} for n in range(3)])
    site.admin.call("POST /v1/tenants/limits", tenant="acme", max_memories=None)
    acme.trusted.remember("third", subjects=["1001"])


def test_a_tenants_rate_is_shared_by_its_principals_alone(site, acme, globex, monkeypatch):
    monkeypatch.setattr("memwarden.gateway.actions.identity.limits.monotonic", lambda: 1e9)
    site.admin.call("POST /v1/tenants/limits", tenant="acme", requests_per_second=1)
    acme.trusted.call("GET /v1/whoami")
    acme.officer.call("GET /v1/whoami")
    with pytest.raises(RateLimited, match="This tenant's principals"):
        acme.admin.call("GET /v1/whoami")
    globex.admin.call("GET /v1/whoami")


def test_jobs_reach_every_tenant_that_has_work(site, acme, globex):
    acme.trusted.update(acme.memory.id, expires_at="2026-07-02T00:00:00Z")
    globex.officer.erase("1001", wait=0)
    site.clock.advance(days=2)
    run_every_job(site)
    assert acme.rows()["records"] == globex.rows()["records"] == []


def test_erasing_a_tenant(site, cli, tmp_path, acme, globex):
    bot = EmbeddedClient(site.pipeline, site.key("trusted", tenant="acme"))
    token = EmbeddedClient(
        site.pipeline, acme.trusted.call("POST /v1/tokens", subject="1")["token"]
    )
    hold = acme.officer.place_hold("1001", "A dispute")
    with pytest.raises(Conflict, match="legal holds"):
        erase_tenant(site, "acme")
    assert texts(bot) == [ANN]
    acme.officer.lift_hold(hold["id"])

    receipt = erase_tenant(site, "acme")
    assert receipt["stores"]["memories"]["count"] == receipt["stores"]["keys"]["count"] == 1
    assert receipt == erase_tenant(site, "acme")
    assert not any(acme.rows().values())
    assert site.services.vault.tenants() == ["globex"]
    assert texts(globex.trusted) == [BOB]
    for credential in (bot, token, acme.trusted):
        with pytest.raises(Unauthenticated):
            credential.call("GET /v1/whoami")

    key = site.officer.call("GET /v1/audit/key")["key"]
    for document, code in ((receipt, 0), (receipt | {"tenant": "globex"}, 1)):
        (tmp_path / "receipt.json").write_text(json.dumps(document))
        assert cli("receipt", "verify", tmp_path / "receipt.json", "--key", key)[0] == code

    officer = EmbeddedClient(site.pipeline, site.key("compliance", tenant="acme"))
    assert [entry["action"] for entry in officer.read_audit()["entries"]] == ["create_key"]
    assert texts(acme.trusted) == []


def test_a_job_finishes_the_erasure_of_a_tenant_after_a_failure(site, acme, monkeypatch):
    def fail(*_):
        raise Unavailable("The vault is down.")

    with monkeypatch.context() as patched, pytest.raises(Unavailable):
        patched.setattr(Vault, "destroy_tenant_key", fail)
        erase_tenant(site, "acme")
    with pytest.raises(Unauthenticated):
        texts(acme.trusted)
    run_every_job(site)
    assert not any(acme.rows().values())
    assert site.services.vault.tenants() == []


def test_a_write_that_an_erasure_of_its_tenant_overtakes_stores_nothing(site, acme, monkeypatch):
    seal = acme.services.records.seal

    def seal_and_erase(*arguments):
        rows = seal(*arguments)
        erase_tenant(site, "acme")
        return rows

    monkeypatch.setattr(acme.services.records, "seal", seal_and_erase)
    with pytest.raises(Conflict, match="tenant has been erased"):
        acme.trusted.remember("late", subjects=["1001"])
    assert not any(acme.rows().values())


def test_a_restore_repeats_each_tenants_events_in_that_tenant(site, cli, tmp_path, acme, globex):
    site.trusted.remember(ANN, subjects=["1001"])
    initech = Tenant(site, "initech")
    initech.trusted.remember(ANN, subjects=["1001"])
    back_up(site.pipeline, tmp_path / "backup")
    initech.officer.erase("1001", identifiers=["ann@example.org"])
    receipt = erase_tenant(site, "acme")
    Tenant(site, "later").officer.erase("1001")

    restored(site, cli, tmp_path / "backup")
    assert texts(site.trusted) == [ANN]
    assert texts(Tenant(site, "globex").trusted) == [BOB]
    assert texts(Tenant(site, "initech").trusted) == []
    assert "acme" not in site.services.vault.tenants()
    assert erase_tenant(site, "acme") == receipt


def test_every_tenant_outlives_a_rotation_and_retirement(site, tmp_path, acme, globex):
    assert site.admin.call("POST /v1/vault/rotate")["rows_behind"] == 0
    back_up(site.pipeline, tmp_path / "backup")
    site.admin.call("POST /v1/vault/retire")
    assert texts(acme.trusted) == [ANN]
    site.restart()
    globex = Tenant(site, "globex")
    assert texts(globex.trusted) == [BOB]
    assert globex.officer.find(["bob@example.org"])["subjects"][0]["subject"] == "1001"


def test_an_export_imports_into_another_tenant(site, cli, tmp_path, acme, globex):
    site.clock.now = system_clock()  # as the command line has it
    about = {"subjects": ["1001"], "scope": "organization"}
    fact = {"entity": "user", "relation": "lives_in", "value": "Paris"}
    acme.trusted.remember(kind="semantic", **fact, **about)
    acme.trusted.remember(kind="procedural", name="refund", steps=["ask", "pay"], **about)
    acme.trusted.remember(kind="procedural", tool="pay", parameters={"amount": 1}, **about)
    acme.trusted.remember("hello", kind="working", session="chat", role="user", **about)
    acme.trusted.remember("A summary", derived_from=[acme.memory.id], subjects=["1001"])
    acme.trusted.remember("Open at 9", subjects=[], tags=["a"], metadata={"by": "x@example.org"})
    acme.trusted.remember("A file", kind="working", session="chat", attachment="AA==", **about)
    acme.trusted.remember("For the desk", subjects=["007"], scope="team", team="desk", key="k")
    acme.trusted.conversation(subject="1001", session="chat").redact("From zoe@example.org")
    entries = [{"key": "step", "strings": ["hello"], "data": "AA=="}]
    acme.trusted.call("POST /v1/states", thread="t1", subject="1001", entries=entries)
    acme.trusted.remember("Keep out", subjects=["1002"])
    acme.officer.place_restriction("1002")
    data = ("--data", site.folder)

    def exported(name):
        code, output, error = cli("tenant", "export", name, *data)
        assert code == 0
        (tmp_path / f"{name}.jsonl").write_text(output)
        rows = [json.loads(line) | {"id": None} for line in output.splitlines()]
        return rows, error

    rows, said = exported("acme")
    memories = [row for row in rows if "subject_profile" not in row]
    assert memories[0]["text"] == ANN
    assert len(memories) == 9
    for reason in ("restricted", "saved state", "token values"):
        assert f"Left out 1: {reason}" in said
    site.key("trusted", tenant="copy")
    file = tmp_path / "acme.jsonl"
    code, _, error = cli("import", file, "--as", "trusted-1", "--tenant", "copy", *data)
    assert code == 0, error
    copied = exported("copy")[0]
    assert copied[-9:] == memories
    assert len(copied) == len(rows) and all(row in copied for row in rows)
    assert "owners" not in said
    acme.client("agent").remember("Mine", subjects=[])
    assert "They have 2 owners" in exported("acme")[1]
    with pytest.raises(Denied):
        acme.trusted.call("POST /v1/memories/export")
