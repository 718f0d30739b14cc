import json
from datetime import UTC, datetime
from pathlib import Path

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from memwarden import policies
from memwarden.errors import Invalid
from memwarden.model import Cell, Principal
from memwarden.policies import (
    POLICY_SCHEMA,
    STARTER_POLICY,
    Policy,
    Recorded,
    check,
    diff,
    run_cases,
)
from memwarden.policies.format import RULE_KEYS

EXAMPLES = Path(__file__).parents[2] / "examples" / "policies"
NOW = datetime(2026, 3, 2, 10, tzinfo=UTC)
STARTER = Policy.parse(STARTER_POLICY)
AGENT = Principal("bot", frozenset(["agent"]))
CELL = Cell("team", "internal", "episodic", "user")
BASE = "version: 1\nroles: {a: {}}\nrules:\n- id: r\n  roles: [a]\n  operations: [read]\n"
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 20}]\n" for n in range(1, 12))


@pytest.mark.parametrize(
    ("source", "line", "words"),
    [
        (BASE + "  scope: [team]", 7, "Did you mean 'scopes'"),
        (BASE + "  scopes: [organisation]", 7, "Did you mean 'organization'"),
        (BASE + "  scopes: []", 7, "is empty"),
        (BASE + "  scopes:", 7, "no value"),
        (BASE + "  Roles: [a]", 7, "already on line 5"),
        (BASE + "  agents: x, y", 7, "not one name"),
        (BASE + "  access_hours: * 9-17 * * *", 7, "Put quotes"),
        (BASE + "  access_hours: '* 22-6 * * *'", 7, "Bad hour"),
        (BASE + "  timezone: Berlin", 7, "Europe/Berlin"),
        (BASE + "  retention_days: 1:30", 7, "must be a number"),
        (BASE + "  retention_days: 1.095", 7, "thousands"),
        (BASE + "\teffect: deny", 7, "not tabs"),
        (BASE + "  scopes: !private team", 7, "tags"),
        (BASE + "- {id: R, roles: [a], operations: [read]}", 7, "already on line 4"),
        (BASE + "- {id: s, operations: [read]}", 7, "does not say whom"),
        (BASE + "- {id: s, roles: [A], operations: [read]}", 7, "Did you mean 'a'"),
        (
            BASE + "- {id: s, roles: [a], operations: [erase], kinds: [working]}",
            7,
            "cannot narrow erase",
        ),
        (BASE + "pii: {CREDIT_CARD: {action: reject}}", 7, "no pattern"),
        (BASE + "pii: {ERASED: {pattern: x}}", 7, "reserved"),
        (BASE + 'pii: {X: {pattern: "\\bx"}}', 7, "backspace"),
        (BASE + "pii: {X: {pattern: '('}}", 7, "not a regular expression"),
        (BASE + "pii: {X: {pattern: '(a{999}){999}'}}", 7, "repeats"),
        (BASE + "---\nversion: 1", 8, "second YAML document"),
        (BASE.replace("{a: {}}", "{a: {inherits: [b]}, b: {inherits: [a]}}"), 2, "cycle"),
        ((BASE + "# café").encode("cp1252"), 7, "UTF-8"),
        ("", 1, "'version' is missing"),
        pytest.param("[" * 100_000, 1, "nest", id="deep"),
        ("[" * 20 + "]" * 20, 1, "nested"),
        ("```yaml\n" + BASE + "```", 1, "Markdown"),
        (BASE.replace("version: 1", "version:\xa01"), 1, "no-break space"),
        pytest.param(BOMB, 6, "expand", id="aliases"),
        pytest.param("#" * 5_000_000, 1, "larger", id="large"),
    ],
)
def test_an_error_has_file_line_cause_and_suggestion(source, line, words):
    assert not check(source)["ok"]
    with pytest.raises(Invalid, match=f"p.yaml:{line}: .*{words}"):
        Policy.parse(source, "p.yaml")


@pytest.mark.parametrize(
    ("extra", "words"),
    [
        ("- {id: s, roles: [a], operations: [read], scopes: [team]}", "'s' is shadowed"),
        ("- {id: s, effect: deny, operations: [read]}", "'r' is dead"),
        ("- {id: s, roles: ['*'], operations: [write]}", "every principal"),
        ("  access_hours: '0 9-17 * * *'", "one minute"),
        ("  retention_days: 5", "nothing is written"),
        ("", "Nobody may manage"),
    ],
)
def test_warnings(extra, words):
    report = check(BASE + extra)
    assert report["ok"]
    assert words in policies.check_text(report)


@given(st.integers(0, len(BASE)), st.text("[]{}:,-*&!<|>'\"#%?\\ \n\ta1\x00\ud800", max_size=8))
def test_check_never_raises(position, noise):
    report = check(BASE[:position] + noise + BASE[position:])
    assert report["ok"] != bool(report["errors"])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows(encoding):
    assert (
        Policy.parse(STARTER_POLICY.replace("\n", "\r\n").encode(encoding)).text == STARTER_POLICY
    )


def test_names_that_yaml_would_retype_stay_text():
    assert Policy.parse("version: 1\nroles: {no: {}, 010: {}}\nrules: []").roles == ("no", "010")


@pytest.mark.parametrize("name", ["support-desk", "clinic", "coding-agents"])
def test_the_examples_pass_their_cases_and_the_schema(name):
    source = (EXAMPLES / f"{name}.yaml").read_bytes()
    causes = [warning["cause"] for warning in check(source)["warnings"]]
    if name == "clinic":  # its front desk is meant to be refused a diagnosis
        assert "those writes will be refused" in causes.pop()
    assert causes == []
    jsonschema.validate(yaml.safe_load(source), json.loads(POLICY_SCHEMA))
    report = run_cases(Policy.parse(source), (EXAMPLES / f"{name}.cases.yaml").read_bytes())
    assert report["ok"]
    assert report["coverage"]["uncovered"] == []


def test_the_schema_has_the_keys_of_the_reader():
    schema = json.loads(POLICY_SCHEMA)
    assert set(schema["$defs"]["rule"]["properties"]) == set(RULE_KEYS)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(
            yaml.safe_load(BASE.replace("read", "erase") + "  kinds: [working]"), schema
        )


def test_cases_cannot_pass_by_accident():
    assert not run_cases(STARTER, "cases: []")["ok"]
    report = run_cases(STARTER, "cases: [{roles: [agent], operation: read, expect: allow}]")
    assert not report["ok"]
    assert "restricted" in policies.cases_text(report)
    with pytest.raises(Invalid, match="Did you mean 'agent'"):
        run_cases(STARTER, "cases: [{roles: [agnet], operation: read, expect: deny}]")
    timed = Policy.parse(BASE + "  access_hours: '* 9 * * *'")
    with pytest.raises(Invalid, match="has no time"):
        run_cases(timed, "cases: [{roles: [a], operation: read, expect: deny}]")


def test_explain_and_its_reverse():
    report = policies.explain(STARTER, AGENT, "reveal", CELL, NOW)
    assert "'support-reveals'" in policies.explain_text(report)
    assert report["nearest_misses"][0]["only_for"] == {"who": ["role support"]}
    reverse = policies.who_can(STARTER, "reveal", {"classification": "restricted"})
    assert [each["roles"] for each in reverse["holders"]] == [["trusted"]]
    assert "role trusted" in policies.who_can_text(reverse)
    with pytest.raises(Invalid, match="Did you mean 'team'"):
        policies.who_can(STARTER, "read", {"scope": "teem"})


def test_the_matrix_and_the_lock_out_check():
    report = policies.matrix(STARTER, NOW)
    team = report["rows"][0]["memories"]["team"]
    assert (team["read"]["public"], team["write"]["public"], team["read"]["restricted"]) == (
        "all",
        "some",
        "none",
    )
    assert not policies.can_manage(STARTER, [AGENT], NOW)
    assert policies.can_manage(STARTER, [AGENT, Principal("x", frozenset(["admin"]))], NOW)


def test_diff_finds_a_gain_that_only_daylight_saving_or_a_leap_day_opens():
    def hours(cron, zone):
        return Policy.parse(BASE + f"  access_hours: '{cron}'\n  timezone: {zone}")

    assert not diff(hours("* 8-10 * * *", "UTC"), hours("* 10 * * *", "Europe/Berlin"))["gains"]
    assert diff(hours("* 9-10 * * *", "UTC"), hours("* 10 * * *", "Europe/Berlin"))["gains"]
    assert "2028-02-29" in policies.diff_text(
        diff(hours("* * 1-28 2 *", "UTC"), hours("* * * 2 *", "UTC"))
    )


@pytest.mark.parametrize(
    "pii", ["SECRET: {action: tokenize}", "CARD: {classification: public}", "IP: {allow: [x]}"]
)
def test_a_looser_pii_rule_is_a_gain(pii):
    looser = Policy.parse(f"{STARTER_POLICY}pii: {{{pii}}}")
    assert diff(STARTER, looser)["gains"]
    assert not diff(looser, STARTER)["gains"]


@pytest.mark.parametrize(
    ("pii", "gains"),
    [
        ("LOCATION: {action: keep, pattern: '.+'}", True),
        ("LOCATION: {action: keep}, ANY: {pattern: '.+', classification: public}", True),
        ("LOCATION: {action: keep}, BADGE: {pattern: 'B-[0-9]+'}", False),
    ],
)
def test_a_new_pattern_that_could_expose_other_types_is_a_gain(pii, gains):
    old, new = (
        Policy.parse(f"{STARTER_POLICY}pii: {{{one}}}") for one in ("LOCATION: {action: keep}", pii)
    )
    assert diff(old, new)["gains"] is gains


def test_replay_groups_what_would_change():
    requests = [
        Recorded(1, AGENT, NOW, [("read", CELL, True)]),
        Recorded(2, AGENT, NOW, [("read", CELL, True), ("reveal", None, True)]),
        Recorded(3, AGENT, NOW, [("reveal", None, True)]),
        Recorded(4, Principal("\x1b[2J", AGENT.roles), NOW, [("search", None, False)]),
    ]
    report = json.loads(json.dumps(policies.replay(STARTER, requests)))
    assert [report[key] for key in ("requests", "changed", "newly_allowed", "newly_denied")] == [
        4,
        3,
        1,
        2,
    ]
    assert [each["examples"] for each in report["differences"]] == [[4], [2, 3]]
    assert "\x1b" not in policies.replay_text(report)
