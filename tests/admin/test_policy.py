import json
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memwarden import policies
from memwarden.errors import Conflict, Denied, Invalid, NotFound, VersionMismatch
from memwarden.model import CLASSIFICATIONS, SCOPES, SOURCES
from memwarden.policies import STARTER_POLICY, Policy
from tests.support.gateway import Site
from tests.support.servers import ROOT

BASE = """version: 1
roles: {agent: {}, admin: {}, compliance: {}}
rules:
  - {id: admins, roles: [admin], operations: [manage, audit]}
  - {id: officers, roles: [compliance], operations: [audit]}
  - {id: agents, roles: [agent],
     operations: [read, search, write], classifications: [public, internal]}
"""
NO_WRITES = BASE.replace("search, write", "search")
NO_ADMIN = BASE.replace("manage, audit", "audit")
EXAMPLES = ROOT / "examples" / "policies"


def apply(site, text, **fields):
    return site.admin.call("POST /v1/policy", text=text, **fields)


def in_force(site):
    return site.operator.call("GET /v1/policy")


def explain_last(site, **filters):
    return site.officer.call(
        "GET /v1/audit/{index}/explain", index=site.entries(**filters)[0]["index"]
    )


def test_an_applied_policy_holds_in_another_gateway_and_rolls_back(site):
    other = Site(site.folder, site.clock)
    other.agent.remember("The printer is on the second floor.", subjects=[])
    result = apply(site, NO_WRITES)
    assert (result["version"], result["applied"]) == (2, True)
    assert "lost" in {change["change"] for change in result["diff"]["changes"]}
    with pytest.raises(Denied):
        other.agent.remember("The printer moved.", subjects=[])
    assert site.entries(agent_id="admin-1")[0]["facts"]["version"] == 2
    assert site.admin.call("POST /v1/policy/rollback", version=1)["version"] == 3
    other.agent.remember("The printer moved.", subjects=[])
    other.close()
    assert in_force(site)["text"] == STARTER_POLICY
    assert site.admin.call("GET /v1/policy", version=2)["text"] == NO_WRITES
    history = site.admin.call("GET /v1/policy/history")["versions"]
    assert [(one["version"], one["applied_by"]) for one in history] == [
        (3, "admin-1"),
        (2, "admin-1"),
        (1, "memwarden"),
    ]


def test_nothing_but_a_valid_confirmed_change_makes_a_version(site):
    for text in (
        "",
        "rules: [",
        BASE.replace("write", "wirte"),
        BASE + "\0",
        BASE.replace("id: agents", "id: scope"),
    ):
        with pytest.raises(Invalid):
            apply(site, text)
    with pytest.raises(NotFound):
        site.admin.call("POST /v1/policy/rollback", version=9)
    assert apply(site, BASE, dry_run=True)["changed"]
    assert not apply(site, STARTER_POLICY)["applied"]
    assert in_force(site)["version"] == 1


def test_of_two_admins_at_once_one_wins(any_site, monkeypatch):
    site = any_site
    both_have_read, real = threading.Barrier(2), policies.diff

    def diff(old, new):
        both_have_read.wait(30)
        return real(old, new)

    monkeypatch.setattr(policies, "diff", diff)
    with ThreadPoolExecutor(2) as pool:
        attempts = {
            text: pool.submit(apply, site, text, base_version=1) for text in (BASE, NO_WRITES)
        }
    outcomes = {type(attempt.exception()): text for text, attempt in attempts.items()}
    assert outcomes.keys() == {type(None), VersionMismatch}
    assert (in_force(site)["version"], in_force(site)["text"]) == (2, outcomes[type(None)])


def test_one_thread_parses_a_new_version(site, monkeypatch):
    apply(site, BASE)
    parsed, real = [], Policy.parse

    def parse(text):
        parsed.append(text)
        threading.Event().wait(0.1)
        return real(text)

    monkeypatch.setattr(Policy, "parse", parse)
    with ThreadPoolExecutor(6) as pool:
        assert len(set(pool.map(lambda _: site.services.policies.current(), range(6)))) == 1
    assert parsed == [BASE]


def test_locking_out_the_last_admin_needs_a_field(site):
    only_root = NO_ADMIN + "  - {id: root, agents: [root], operations: [manage]}\n"
    site.key("agent", name="root", expires_at="2026-07-02T00:00:00Z")
    site.key("agent", name="root", subject="u1")
    assert not apply(site, only_root, dry_run=True)["locks_out_admins"]
    site.clock.advance(days=1)  # now root has only an expired key and a bound one
    with pytest.raises(Conflict, match="lock_out_admins"):
        apply(site, only_root)
    assert apply(site, only_root, lock_out_admins=True)["applied"]
    with pytest.raises(Denied):
        apply(site, BASE)


def test_policy_text_needs_manage_and_questions_need_audit(site):
    drafts = {
        "": {},
        "/check": {},
        "/diff": {},
        "/replay": {},
        "/matrix": {},
        "/test": {"cases": "cases: []"},
    }
    drafts |= {
        "/who-can": {"operation": "read"},
        "/explain": {"operation": "read", "roles": ["agent"]},
    }
    for path, fields in drafts.items():
        for client in (site.officer, site.trusted, site.client("admin", subject="u1")):
            with pytest.raises(Denied):
                client.call(f"POST /v1/policy{path}", text="not: [valid", **fields)
        assert site.admin.call(f"POST /v1/policy{path}", text=STARTER_POLICY, **fields)
    questions = {"GET /v1/policy": {}, "GET /v1/policy/history": {}, "GET /v1/policy/schema": {}}
    questions |= {"POST /v1/policy/matrix": {}, "GET /v1/audit/{index}/explain": {"index": 0}}
    for route, fields in questions.items():
        assert site.officer.call(route, **fields)
        with pytest.raises(Denied):
            site.trusted.call(route, **fields)
    with pytest.raises(Denied):
        site.officer.call("POST /v1/policy/rollback", version=1)
    with pytest.raises(Invalid):
        site.admin.call("POST /v1/policy/matrix", at="0001-01-01T00:00:00Z")


def test_an_entry_is_explained_under_its_own_version(site):
    apply(site, BASE)
    with pytest.raises(Denied):
        site.agent.remember("The plan is secret.", subjects=[], classification="confidential")
    apply(site, STARTER_POLICY)
    why = explain_last(site, allowed=False)
    assert (why["policy_version"], why["decided_by"]) == (2, "policy")
    miss = why["checks"][-1]["nearest_misses"][0]
    assert (miss["rule"], miss["only_for"]) == (
        "agents",
        {"classifications": ["public", "internal"]},
    )
    with pytest.raises(NotFound):
        site.officer.call("GET /v1/audit/{index}/explain", index=999)


def test_an_entry_says_when_no_rule_denied_it(site):
    memory = site.agent.remember("The printer is on the second floor.", subjects=[])
    with pytest.raises(NotFound):
        site.support.get(memory.id)
    assert explain_last(site, allowed=False)["decided_by"] == "scope"
    apply(site, BASE.replace("internal]}", "internal], require_justification: true}"))
    with pytest.raises(Denied):
        site.agent.recall("printer", subject=None)
    assert explain_last(site, allowed=False)["decided_by"] == "justification"
    in_force(site)
    why = explain_last(site, agent_id="local-operator")
    assert (why["decided_by"], why["checks"]) == ("built-in", [])


def test_replay_finds_changed_decisions_and_changed_filters(site):
    apply(site, BASE)
    site.agent.remember("This is too old to count.", subjects=[])
    site.clock.advance(days=8)
    site.agent.remember("The printer is on the second floor.", subjects=[])
    with pytest.raises(Denied):
        site.agent.remember("The plan is secret.", subjects=[], classification="confidential")
    site.agent.recall("printer", subject=None)
    site.key("agent")  # by the operator, whom no policy limits
    result = site.operator.call(
        "POST /v1/policy/replay", text=BASE.replace("internal]", "confidential]")
    )
    counts = [result[name] for name in ("requests", "newly_allowed", "newly_denied", "refiltered")]
    assert counts == [3, 1, 2, 1]
    denied = {
        (one["operation"], one["memory"]["classification"])
        for one in result["differences"]
        if not one["allowed"]
    }
    assert denied == {
        ("write", "internal"),
        ("search", "internal"),
    }  # the search would lose what it returned
    (search,) = result["filters"]
    assert [box["classifications"] for box in search["gained"] + search["lost"]] == [
        ["confidential"],
        ["internal"],
    ]
    assert "no longer reaches classifications: internal" in policies.replay_text(result)
    assert site.operator.call("POST /v1/policy/replay", text=BASE, days=30)["changed"] == 0


def test_a_real_search_returns_what_explain_allows(site):
    axes = {"scopes": SCOPES, "classifications": CLASSIFICATIONS, "sources": SOURCES}
    labels = [
        dict(zip(("scope", "classification", "source"), one, strict=True))
        for one in product(*axes.values())
    ]
    stored = {}
    for number, label in enumerate(labels):
        team = {"team": "desk"} if label["scope"] == "team" else {}
        stored[
            site.trusted.remember(
                f"The printer has tray {number}.", subjects=[], **label, **team
            ).id
        ] = label
    filters = {
        key: st.lists(st.sampled_from(values), min_size=1, unique=True)
        for key, values in axes.items()
    }
    rule = st.fixed_dictionaries(
        {"effect": st.sampled_from(["allow", "allow", "deny"])}, optional=filters
    )
    sizes = set()

    @settings(max_examples=20)
    @given(st.lists(rule, min_size=1, max_size=4))
    def agree(rules):
        rules = [
            {"id": f"r{n}", "roles": ["trusted"], "operations": ["search"], **one}
            for n, one in enumerate(rules)
        ]
        site.operator.call(
            "POST /v1/policy",
            text=json.dumps({"version": 1, "roles": {"trusted": {}}, "rules": rules}),
        )
        why = site.operator.call(
            "POST /v1/policy/explain", roles=["trusted"], operation="search", kind="episodic"
        )
        boxes = [
            box for outcome in why["outcomes"] if outcome["allowed"] for box in outcome["cells"]
        ]
        allowed = {cell for box in boxes for cell in product(*(box[key] for key in axes))}
        try:
            found = site.trusted.recall("printer tray", subject=None, limit=100, min_relevance=0)
        except Denied:
            found = []
        assert {tuple(stored[one.id].values()) for one in found} == allowed
        sizes.add(len(found))

    agree()
    assert len(sizes) > 3


def test_commands_on_files_need_no_data_folder(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MEMWARDEN_DATA", raising=False)
    files = {
        "base": BASE,
        "less": NO_WRITES,
        "bad": BASE.replace("write", "wirte"),
        "none": "cases: []",
    }
    for name, text in files.items():
        (tmp_path / name).write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    assert cli("policy", "check", "base")[0] == 0
    code, out, _ = cli("policy", "check", "bad")
    assert code == 1 and "bad:7: error" in out and "write" in out
    assert cli("policy", "test", EXAMPLES / "clinic.yaml", EXAMPLES / "clinic.cases.yaml")[0] == 0
    assert cli("policy", "test", "base", "none")[0] == 1
    assert [
        cli("policy", "diff", *pair, "--fail-on-gain")[0]
        for pair in (("base", "less"), ("less", "base"))
    ] == [
        0,
        1,
    ]
    assert cli("policy", "diff", "less", "base")[0] == 0
    asking = ("policy", "explain", "--policy", "less", "--role", "agent", "--operation", "write")
    assert cli(*asking)[1].startswith("Denied")
    assert [cli(*asking, *more)[0] for more in (("--at", "noon"), ("--entry", "0"))] == [2, 2]
    assert "role admin" in cli("policy", "who-can", "--policy", "base", "--operation", "manage")[1]
    assert "rules" in json.loads(cli("policy", "schema")[1])["properties"]
    assert {path.name for path in tmp_path.iterdir()} == files.keys()


def test_commands_on_an_installation(cli, site, tmp_path, monkeypatch):
    monkeypatch.setenv("MEMWARDEN_DATA", str(site.folder))
    site.key("admin")
    (draft := tmp_path / "draft.yaml").write_text(NO_ADMIN)
    code, _, err = cli("policy", "apply", draft, stdin="n\n")
    assert (
        code == 1 and "- lost for role admin: manage" in err and "locks out the last admin" in err
    )
    assert cli("policy", "show")[1] == STARTER_POLICY
    assert cli("policy", "apply", draft, stdin="y\n")[:2] == (0, "Version 2 is in force.\n")
    assert "already" in cli("policy", "apply", draft)[1]
    assert cli("policy", "explain", "--agent", "admin-1", "--operation", "manage")[1].startswith(
        "Denied"
    )
    assert (
        "Nobody can"
        in cli("policy", "who-can", "--operation", "reveal", "--classification", "restricted")[1]
    )
    with pytest.raises(Denied):
        site.admin.call("GET /v1/keys")
    out = cli("policy", "explain", "--entry", site.entries(allowed=False)[0]["index"])[1]
    assert "list_keys by admin-1 was denied under policy version 2" in out
    draft.write_text(BASE)
    assert "+ now allowed" in cli("policy", "replay", draft, "--days", "36500")[1]
    assert json.loads(cli("policy", "rollback", "1", "--yes", "--json")[1])["version"] == 3
    assert len(cli("policy", "history")[1].splitlines()) == 4


def test_apply_stops_if_the_policy_changes_while_it_asks(cli, site, tmp_path, monkeypatch):
    (draft := tmp_path / "draft.yaml").write_text(BASE)
    monkeypatch.setattr(
        "memwarden.gateway.doors.cli.policy.confirm", lambda *_: apply(site, NO_WRITES)
    )
    code, _, err = cli("policy", "apply", draft, "--data", site.folder)
    assert code == 1 and "Version 2 of the policy is in force by now" in err
    assert in_force(site)["text"] == NO_WRITES
