"""An admin's tests of a policy: a YAML file of requests and expected decisions, on a fixed clock.

A case cannot pass by accident: an unknown role is an error, and what a case leaves out must hold
for every value. Only `choices` differs: without it, the person has made none.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from memwarden.model import (
    AUDIT_LEVELS,
    DEFAULT_TENANT,
    OTHER_OPERATIONS,
    Cell,
    Json,
    Operation,
    Principal,
)
from memwarden.policies.cells import FILTERS, OPERATIONS, cells_in, mask_of
from memwarden.policies.format import EFFECTS, read_tenant, read_version
from memwarden.policies.policy import Policy
from memwarden.policies.purposes import read_purpose_name
from memwarden.policies.reader import Reader, quote
from memwarden.policies.rights import describe_request
from memwarden.policies.rules import Rule, allowed_cells
from memwarden.policies.tree import Node

_CASE_KEYS = (
    "name",
    "agent",
    "roles",
    "tenant",
    "operation",
    *Cell._fields,
    "at",
    "choices",
    "expect",
    "rule",
    "retention_days",
    "audit_level",
    "needs_justification",
)
_ANY_TIME = datetime(2026, 1, 1, tzinfo=UTC)  # for a case that no access hours concern


@dataclass(frozen=True, slots=True)
class _Case:
    name: str
    line: int
    principal: Principal
    operations: tuple[Operation, ...]
    mask: int
    at: datetime
    closed: frozenset[str]  # purposes
    expected: Json  # by the names of Decision's fields


def run_cases(policy: Policy, source: str | bytes, name: str = "cases") -> Json:
    """Run a file of cases, and report each result and which rules they cover.

    Raises `Invalid` for a malformed file. `ok` needs at least one case, and all to pass.
    """
    cases = _read_cases(Reader(source, name), policy)
    results: list[Json] = []
    covered: set[Rule] = set()
    failed = 0
    for case in cases:
        failure = _first_failure(policy, case)
        if failure is not None:
            failed += 1
        results.append(
            {"name": case.name, "line": case.line, "passed": failure is None, "failure": failure}
        )
        covered.update(_covered_rules(policy, case))
    rules = policy._book.rules
    return {
        "file": name,
        "ok": bool(cases) and not failed,
        "passed": len(cases) - failed,
        "failed": failed,
        "cases": results,
        "coverage": {
            "rules": len(rules),
            "covered": len(covered),
            "uncovered": [rule.id for rule in rules if rule not in covered],
        },
    }


def _first_failure(policy: Policy, case: _Case) -> str | None:
    for operation in case.operations:
        rights = policy.rights(case.principal, operation, case.at, case.closed)
        for cell in cells_in(case.mask):
            decision = rights.decide(cell)
            for key, expected in case.expected.items():
                actual = getattr(decision, key)
                if actual == expected:
                    continue
                request = describe_request(operation, cell)
                if key != "allowed":
                    return f"Expected {key} {expected}, but it is {actual} for {request}."
                if actual:
                    return f"Expected deny. Rule '{decision.rule}' allows {request}."
                return f"Expected allow. {decision.reason}"
    return None


def _covered_rules(policy: Policy, case: _Case) -> Iterator[Rule]:
    """The denies that match the case, and the allows that match it where no deny does."""
    book = policy._book
    holder = book.holder(case.principal.name, case.principal.roles, case.principal.tenant)
    for operation in case.operations:
        rules = [rule for rule in book.concerning(holder, operation) if rule.in_force(case.at)]
        rules = [rule for rule in rules if rule.purpose not in case.closed]
        reached = {"allow": case.mask & allowed_cells(rules), "deny": case.mask}
        for rule in rules:
            if rule.mask & reached[rule.effect]:
                yield rule


def _read_cases(reader: Reader, policy: Policy) -> list[_Case]:
    top = reader.top_level("the cases file", ("version", "at", "cases"))
    read_version(reader, top.get("version"))
    default_at = _read_time(reader, top.get("at"))
    cases = []
    for node in reader.sequence(top.get("cases"), "cases"):
        cases.append(_read_case(reader, node, policy, default_at))
    reader.raise_errors()
    return cases


def _read_case(reader: Reader, node: Node, policy: Policy, default_at: datetime | None) -> _Case:
    fields = reader.fields(node, "the case", _CASE_KEYS, ("operation", "expect"))
    principal = _read_principal(reader, node, fields, policy)
    operations = reader.words(fields.get("operation"), "operation", OPERATIONS)
    filters = []
    for key, known in zip(Cell._fields, FILTERS.values(), strict=True):
        filters.append(reader.words(fields.get(key), key, known) or known)
    describes_memory = not fields.keys().isdisjoint(Cell._fields)
    others = [operation for operation in operations if operation in OTHER_OPERATIONS]
    if describes_memory and others:
        reader.error(
            node,
            f"{others[0]} is not an operation on memories.",
            "Leave out the memory's attributes.",
        )
    at = _read_time(reader, fields.get("at")) or default_at
    timed_rule = _first_timed_rule(policy, principal, operations)
    if timed_rule and at is None and not reader.errors:
        cause = f"The access hours of {quote(timed_rule.id)} concern this case, and it has no time."
        reader.error(
            node, cause, "Add `at: 2026-03-02T09:30:00Z` to the case or to the top of the file."
        )
    expected = _read_expected(reader, fields)
    name = reader.scalar(fields.get("name"), "name") or f"the case on line {node.line}"
    return _Case(
        name=name.strip(),
        line=node.line,
        principal=principal,
        operations=operations,
        mask=mask_of(filters),
        at=at or _ANY_TIME,
        closed=_read_closed(reader, fields.get("choices"), policy),
        expected=expected,
    )


def _read_closed(reader: Reader, node: Node | None, policy: Policy) -> frozenset[str]:
    choices = {}
    for name, (key, value) in reader.entries(node, "choices").items():
        read_purpose_name(reader, key, policy.purposes)
        choices[name] = bool(reader.flag(value, "choice"))
    return policy.closed_for([choices])


def _read_principal(
    reader: Reader, node: Node, fields: dict[str, Node], policy: Policy
) -> Principal:
    roles = set()
    for item in reader.several(fields.get("roles"), "roles", may_be_empty=True):
        role = reader.name_in(item, "roles")
        if not role:
            continue
        roles.add(role)
        if role not in policy.roles:
            reader.unknown(item, "role", role, policy.roles)
    if "expect" in fields and "roles" not in fields and "agent" not in fields:
        reader.error(
            node,
            "The case does not say who asks.",
            "Add roles or agent; `roles: []` is nobody special.",
        )
    agent = reader.name_in(fields.get("agent"), "agent")
    tenant = read_tenant(reader, fields.get("tenant")) or DEFAULT_TENANT
    return Principal(agent or "", frozenset(roles), tenant=tenant)


def _read_expected(reader: Reader, fields: dict[str, Node]) -> Json:
    expected = {
        "allowed": reader.word(fields.get("expect"), "expectation", EFFECTS) == "allow",
        "rule": reader.name_in(fields.get("rule"), "rule"),
        "retention_days": reader.days(fields.get("retention_days"), "retention_days"),
        "audit_level": reader.word(fields.get("audit_level"), "audit level", AUDIT_LEVELS),
        "needs_justification": reader.flag(
            fields.get("needs_justification"), "needs_justification"
        ),
    }
    return {key: value for key, value in expected.items() if value is not None}


def _first_timed_rule(
    policy: Policy, principal: Principal, operations: tuple[Operation, ...]
) -> Rule | None:
    holder = policy._book.holder(principal.name, principal.roles, principal.tenant)
    for operation in operations:
        for rule in policy._book.concerning(holder, operation):
            if rule.hours:
                return rule
    return None


def _read_time(reader: Reader, node: Node | None) -> datetime | None:
    text = reader.scalar(node, "at")
    if node is None or text is None:
        return None
    try:
        moment = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        moment = None
    if moment is None or moment.tzinfo is None or not 1970 <= moment.year < 9999:
        reader.error(
            node,
            f"{quote(text)} is not a time with a zone.",
            "Write it like 2026-03-02T09:30:00+01:00.",
        )
        return None
    return moment
