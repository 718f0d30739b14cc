from datetime import UTC, datetime
from itertools import product

import casbin
import pytest

from memwarden.errors import Invalid
from memwarden.model import (
    CLASSIFICATIONS,
    KINDS,
    MEMORY_OPERATIONS,
    OTHER_OPERATIONS,
    SCOPES,
    SOURCES,
    Cell,
    Principal,
)
from memwarden.policies import STARTER_POLICY, Policy, enforcer

NOW = datetime(2026, 3, 2, 10, tzinfo=UTC)
CELL = Cell("team", "internal", "episodic", "user")
READS = "{id: reads, roles: [a], operations: [read]}"


def policy(*rules, roles="a: {}"):
    return Policy.parse(f"version: 1\nroles: {{{roles}}}\nrules: [{', '.join(rules)}]")


def read(policy, *roles, name="bot", at=NOW):
    return policy.rights(Principal(name, frozenset(roles)), "read", at).decide(CELL)


def starter_allows(role, operation, cell):
    if role in ("compliance", "admin"):
        return operation in (
            set(OTHER_OPERATIONS) - {"manage"} if role == "compliance" else {"manage", "audit"}
        )
    if role == "trusted":
        return operation in MEMORY_OPERATIONS and operation != "search_all"
    edits = cell.scope != "organization"
    may = {
        "read": True,
        "search": True,
        "update": edits,
        "delete": edits,
        "reveal": role == "support",
    }
    may["write"] = edits and cell.source != "verified_tool"
    return cell.classification != "restricted" and may.get(operation, False)


def test_the_starter_roles():
    starter = Policy.parse(STARTER_POLICY)
    assert starter.roles == ("agent", "support", "trusted", "compliance", "admin")
    for role, operation in product(starter.roles, MEMORY_OPERATIONS + OTHER_OPERATIONS):
        rights = starter.rights(Principal("x", frozenset([role])), operation, NOW)
        for cell in map(Cell._make, product(SCOPES, CLASSIFICATIONS, KINDS, SOURCES)):
            assert rights.decide(cell).allowed == starter_allows(role, operation, cell)


def test_an_effect_spelt_with_a_capital_still_denies():
    decision = read(policy(READS, "{id: stop, effect: Deny, roles: [a], operations: [read]}"), "a")
    assert (decision.allowed, decision.rule) == (False, "stop")


@pytest.mark.parametrize("name", ["a", "role:a", "caller", "*", ""])
def test_a_principal_named_like_a_role_does_not_hold_it(name):
    assert not read(policy(READS), name=name).allowed


def test_names_are_not_patterns():
    rules = policy("{id: r, agents: ['t/*/notes'], operations: [read]}")
    assert [
        read(rules, name=name).allowed for name in ("t/a/secrets", "t/a/notes", "t/*/notes")
    ] == [
        False,
        False,
        True,
    ]


def test_an_empty_policy_denies_an_empty_request():
    assert not policy().rights(Principal(""), "", NOW).decide(Cell("", "", "", "")).allowed
    assert not enforcer.build([], set()).enforce(*[""] * 6)


def test_a_deny_is_inherited_past_ten_levels():
    roles = "r0: {}, " + ", ".join(f"r{n}: {{inherits: [r{n - 1}]}}" for n in range(1, 30))
    rules = (
        "{id: r, roles: [r29], operations: [read]}",
        "{id: stop, effect: deny, roles: [r0], operations: [read]}",
    )
    assert read(policy(*rules, roles=roles), "r29").rule == "stop"


def test_an_error_in_casbin_denies_and_is_not_remembered(monkeypatch):
    rules = policy(READS)
    with monkeypatch.context() as patch:
        patch.setattr(casbin.Enforcer, "enforce_ex", lambda *_: 1 / 0)
        assert (read(rules, "a").allowed, read(rules, "a").rule) == (False, "error")
    assert read(rules, "a").allowed


def test_unknown_roles_and_cells_get_nothing():
    rules = policy(READS)
    assert not read(rules, "A", "*", "other").allowed
    assert (
        not rules.rights(Principal("x", frozenset("a")), "read", NOW)
        .decide(CELL._replace(scope=""))
        .allowed
    )


@pytest.mark.parametrize(
    ("cron", "at", "expected"),
    [
        ("* 9-17 * * mon-fri", "2026-03-27T07:59:59Z", False),
        ("* 9-17 * * mon-fri", "2026-03-27T16:59:59Z", True),
        ("* 9-17 * * mon-fri", "2026-03-28T10:00:00Z", False),
        ("* 9-17 * * mon-fri", "2026-03-30T07:00:00Z", True),
        ("* 9-17 * * mon-fri", "2026-03-30T16:00:00Z", False),
        ("* 2 * * *", "2026-03-29T01:00:00Z", False),
        ("* 2 * * *", "2026-10-25T00:30:00Z", True),
        ("* 2 * * *", "2026-10-25T01:30:00Z", True),
    ],
)
def test_access_hours_follow_the_wall_clock(cron, at, expected):
    rules = policy(
        f"{{id: r, roles: [a], operations: [read], access_hours: '{cron}', "
        "timezone: Europe/Berlin}"
    )
    assert read(rules, "a", at=datetime.fromisoformat(at)).allowed == expected


def test_the_same_rights_come_back_while_the_same_rules_are_in_force():
    rules = policy("{id: r, roles: [a], operations: [read], access_hours: '* 9-17 * * *'}")
    day, night, later = (
        rules.rights(Principal(f"p{h}", frozenset("a")), "read", NOW.replace(hour=h))
        for h in (9, 20, 11)
    )
    assert day is later
    assert "access hours" in night.any.reason
    with pytest.raises(Invalid, match="time zone"):
        read(rules, "a", at=NOW.replace(tzinfo=None))
