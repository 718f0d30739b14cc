"""Casbin, the table, the search filter, the tools and a small independent model agree on generated
policies.
"""

from datetime import UTC, datetime
from itertools import combinations, product
from zoneinfo import ZoneInfo

import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from memwarden.model import CLASSIFICATIONS, KINDS, SCOPES, SOURCES, Cell, Principal
from memwarden.policies import Policy, check, diff, enforcer, explain, who_can

FILTERS = {"scopes": SCOPES, "classifications": CLASSIFICATIONS, "kinds": KINDS, "sources": SOURCES}
CELLS = [Cell(*values) for values in product(*FILTERS.values())]
ROLES = ["a", "b", "c"]
LEVELS = ["none", "access", "content"]
HOURS = {
    "* 9-17 * * mon-fri": (
        "Europe/Berlin",
        lambda local: 9 <= local.hour <= 17 and local.weekday() < 5,
    ),
    "* 0-11 * * *": ("UTC", lambda local: local.hour < 12),
}
TIMES = [
    datetime(2026, 3, 2, hour, tzinfo=UTC) for hour in (3, 10, 14, 22)
]  # each overlap of the two
PRINCIPALS = [
    Principal(name, frozenset(roles))
    for name in ("a", "z")
    for size in range(4)
    for roles in combinations(ROLES, size)
]
PURPOSES = {"care": {"basis": "contract"}, "ads": {"basis": "consent"}}
AGREED = {"ads": True}  # the choices of someone for whom every purpose is open
CHOICES = st.dictionaries(st.sampled_from([*PURPOSES, "memory"]), st.booleans())


def some(values):
    return st.lists(st.sampled_from(values), min_size=1, unique=True)


RULES = st.builds(
    lambda who, rest: {**who, **rest} | ({"effect": "allow"} if "purpose" in rest else {}),
    st.sampled_from(
        [{"roles": [role]} for role in [*ROLES, "*"]]
        + [{"agents": ["a"]}, {"roles": ["b"], "agents": ["a"]}]
    ),
    st.fixed_dictionaries(
        {
            "operations": st.sampled_from([["read"], ["read", "write"], ["write"]]),
            "effect": st.sampled_from(["allow", "allow", "deny"]),
        },
        optional={
            **{key: some(values) for key, values in FILTERS.items()},
            "access_hours": st.sampled_from(list(HOURS)),
            "retention_days": st.sampled_from([1, 30]),
            "audit_level": st.sampled_from(LEVELS),
            "require_justification": st.booleans(),
            "purpose": st.sampled_from(list(PURPOSES)),
        },
    ),
)
INHERITS = st.sampled_from([{}, {"b": ["a"]}, {"b": ["a"], "c": ["b"]}])
DOCUMENTS = st.tuples(INHERITS, st.lists(RULES, min_size=2, max_size=7))


def source(document):
    inherits, rules = document
    zones = [
        {"timezone": HOURS[rule["access_hours"]][0]} if "access_hours" in rule else {}
        for rule in rules
    ]
    rules = [{"id": f"r{n}", **rule, **zones[n]} for n, rule in enumerate(rules)]
    return yaml.dump(
        {
            "version": 1,
            "roles": {r: {"inherits": inherits.get(r, [])} for r in ROLES},
            "purposes": PURPOSES,
            "rules": rules,
        }
    )


def model(document, principal, at, people=(AGREED,)):
    """For `read`, by cell: allowed, rule, retention, audit level, justification.

    Shares no code with the package.
    """
    inherits, rules = document
    held = {"*", *principal.roles}
    for _ in ROLES:
        held |= {parent for role in held for parent in inherits.get(role, [])}
    closed = {
        name
        for choices in people
        for name in (*PURPOSES, "memory")
        if not choices.get(name, name != "ads")
    }
    matches = {cell: [] for cell in CELLS}
    for number, rule in enumerate(rules):
        zone, holds = HOURS.get(rule.get("access_hours"), ("UTC", lambda _: True))
        mine = held & set(rule.get("roles", [])) or principal.name in rule.get("agents", [])
        if mine and "read" in rule["operations"] and holds(at.astimezone(ZoneInfo(zone))):
            for cell in product(*(rule.get(key, values) for key, values in FILTERS.items())):
                matches[cell].append({"id": f"r{number}", **rule})
    return {cell: under_choices(cell, found, closed) for cell, found in matches.items()}


def under_choices(cell, rules, closed):
    if "memory" in closed and cell.kind != "working":
        return False, "purpose.memory", None, "access", False
    in_force = [rule for rule in rules if rule.get("purpose") not in closed]
    if rules and not in_force:
        return False, f"purpose.{rules[0]['purpose']}", None, "access", False
    return outcome(in_force)


def outcome(rules):
    if not rules:
        return False, "default-deny", None, "access", False
    denies = [rule for rule in rules if rule["effect"] == "deny"]
    return (
        not denies,
        (denies or rules)[0]["id"],
        min((rule["retention_days"] for rule in rules if "retention_days" in rule), default=None),
        max((rule.get("audit_level", "access") for rule in rules), key=LEVELS.index),
        any(rule.get("require_justification") for rule in rules),
    )


def spread(boxes):
    return {cell for box in boxes for cell in product(*box.values())}


def allowed(table):
    return {cell for cell in CELLS if table[cell][0]}


@given(
    DOCUMENTS, st.sampled_from(PRINCIPALS), st.sampled_from(TIMES), st.lists(CHOICES, max_size=2)
)
def test_casbin_table_filter_and_explain_agree_with_the_model(document, principal, at, people):
    policy, expected = Policy.parse(source(document)), model(document, principal, at, people)
    closed = policy.closed_for(people)
    rights = policy.rights(principal, "read", at, closed)
    for cell in CELLS:
        got = rights.decide(cell)
        assert (
            got.allowed,
            got.rule,
            got.retention_days,
            got.audit_level,
            got.needs_justification,
        ) == expected[cell]
    assert rights.cells == allowed(expected)
    assert rights.any.allowed == bool(rights.cells)

    # Casbin with every rule in force, not only those that the table was compiled from
    book = policy._book.without(closed)
    subjects = book.subjects(book.holder(principal.name, principal.roles))
    casbin = enforcer.build([rule for rule in book.rules if rule.in_force(at)], subjects)
    assert {
        cell
        for cell in CELLS
        if casbin.enforce(enforcer.CALLER, "read", *cell)
        and ("memory" not in closed or cell.kind == "working")
    } == rights.cells

    outcomes = explain(policy, principal, "read", None, at, people)["outcomes"]
    explained = {
        cell: (each["allowed"], each["rule"]) for each in outcomes for cell in spread(each["cells"])
    }
    assert explained == {cell: expected[cell][:2] for cell in CELLS}

    reverse = {
        tuple(each["roles"]): spread(each["cells"]) for each in who_can(policy, "read")["holders"]
    }
    ever = set().union(
        *(allowed(model(document, Principal("z", frozenset("c")), time)) for time in TIMES)
    )
    assert reverse.get(("c",), set()) == ever


def changes(old, new):
    if old[0] != new[0]:
        yield "gained" if new[0] else "lost"
    elif old[0] and (
        (new[2] or 99) > (old[2] or 99)
        or LEVELS.index(new[3]) < LEVELS.index(old[3])
        or new[4] < old[4]
    ):
        yield "loosened"


def listed(report, at):
    matching = {
        f'"{cron}" ({zone})'
        for cron, (zone, holds) in HOURS.items()
        if holds(at.astimezone(ZoneInfo(zone)))
    }
    for entry in report["changes"]:
        when = entry["when"] or {"inside": [], "outside": []}
        now = matching.issuperset(when["inside"]) and matching.isdisjoint(when["outside"])
        if (
            now
            and not entry["choices"]
            and "read" in entry["operations"]
            and entry["change"] != "tightened"
        ):
            for who in entry["who"]:
                principal = Principal(who["agent"] or "z", frozenset(who["roles"]))
                yield principal, {(entry["change"], cell) for cell in spread(entry["cells"])}


@settings(max_examples=50)
@given(DOCUMENTS, INHERITS, st.lists(RULES, max_size=2), st.integers(0, 6), CHOICES)
def test_diff_lists_exactly_what_changes_for_any_set_of_roles(
    old, inherits, added, removed, choices
):
    new = (inherits, old[1][:removed] + added + old[1][removed + 1 :])
    report = diff(Policy.parse(source(old)), Policy.parse(source(new)))
    for at in TIMES:
        claims = list(listed(report, at))
        for principal in PRINCIPALS:
            before, after = model(old, principal, at), model(new, principal, at)
            real = {
                (change, cell) for cell in CELLS for change in changes(before[cell], after[cell])
            }
            assert all(found <= real for who, found in claims if who == principal)
            parts = [
                found
                for who, found in claims
                if who.roles <= principal.roles and who.name in ("z", principal.name)
            ]
            assert real <= set().union(*parts)
            assert report["gains"] or all(change == "lost" for change, _ in real)
            if not report["gains"]:  # then nothing opens for a person with other choices either
                before, after = (model(one, principal, at, [choices]) for one in (old, new))
                assert {one for cell in CELLS for one in changes(before[cell], after[cell])} <= {
                    "lost"
                }


@given(DOCUMENTS)
def test_removing_every_dead_and_shadowed_rule_changes_nothing(document):
    causes = [each["cause"] for each in check(source(document))["warnings"]]
    idle = {cause.split("'")[1] for cause in causes if "is dead" in cause or "is shadowed" in cause}
    kept = [rule for number, rule in enumerate(document[1]) if f"r{number}" not in idle]
    assert (
        diff(Policy.parse(source(document)), Policy.parse(source((document[0], kept))))["changes"]
        == []
    )
