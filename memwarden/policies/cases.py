"""An admin's tests of a policy: a YAML file of requests and the decisions expected, on a fixed clock.

A case cannot pass by accident: an unknown role is an error, and what a case leaves out must hold for every value.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from memwarden.model import (
    AUDIT_LEVELS,
    MEMORY_OPERATIONS,
    OTHER_OPERATIONS,
    Cell,
    Json,
    Operation,
    Principal,
)
from memwarden.policies.cells import FILTERS, OPERATIONS, cells_in, mask_of
from memwarden.policies.format import EFFECTS, read_version
from memwarden.policies.policy import Policy
from memwarden.policies.reader import Reader, quote
from memwarden.policies.rights import describe
from memwarden.policies.rules import Rule, allowed_cells
from memwarden.policies.tree import Node

_CASE_KEYS = (
    *("name", "agent", "roles", "operation", *Cell._fields, "at"),
    *("expect", "rule", "retention_days", "audit_level", "needs_justification"),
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
    expected: Json  # by the names of Decision's fields


def run_cases(policy: Policy, source: str | bytes, name: str = "cases") -> Json:
    """Raises Invalid for a malformed file. `ok` needs at least one case, and all to pass."""
    reader = Reader(source, name)
    top = reader.fields(reader.root, "the cases file", ("version", "at", "cases")) if reader.root else {}
    read_version(reader, top.get("version"))
    at = _moment(reader, top.get("at"))
    cases = [_case(reader, node, policy, at) for node in reader.sequence(top.get("cases"), "cases")]
    reader.raise_errors()
    results: list[Json] = []
    covered: set[Rule] = set()
    for case in cases:
        failure = next(_failures(policy, case), None)
        results.append({"name": case.name, "line": case.line, "passed": failure is None, "failure": failure})
        covered.update(_exercised(policy, case))
    failed = sum(not result["passed"] for result in results)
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


def _failures(policy: Policy, case: _Case) -> Iterator[str]:
    for operation in case.operations:
        rights = policy.rights(case.principal, operation, case.at)
        for cell in cells_in(case.mask):
            decision = rights.decide(cell)
            for key, expected in case.expected.items():
                if (actual := getattr(decision, key)) == expected:
                    continue
                request = describe(operation, cell if operation in MEMORY_OPERATIONS else None)
                if key != "allowed":
                    yield f"Expected {key} {expected}, but it is {actual} for {request}."
                elif actual:
                    yield f"Expected deny. Rule '{decision.rule}' allows {request}."
                else:
                    yield f"Expected allow. {decision.reason}"


def _exercised(policy: Policy, case: _Case) -> Iterator[Rule]:
    """The denies that match the case, and the allows that match it where no deny does."""
    holder = policy._book.holder(case.principal.name, case.principal.roles)
    for operation in case.operations:
        rules = [rule for rule in policy._book.concerning(holder, operation) if rule.in_force(case.at)]
        allowed = case.mask & allowed_cells(rules)
        yield from (rule for rule in rules if rule.mask & (allowed if rule.effect == "allow" else case.mask))


def _case(reader: Reader, node: Node, policy: Policy, default_at: datetime | None) -> _Case:
    fields = reader.fields(node, "the case", _CASE_KEYS, ("operation", "expect"))
    roles = set()
    for item in reader.several(fields.get("roles"), "roles", may_be_empty=True):
        if role := reader.name_in(item, "roles"):
            roles.add(role)
            if role not in policy.roles:
                reader.unknown(item, "role", role, policy.roles)
    if "expect" in fields and "roles" not in fields and "agent" not in fields:
        reader.error(node, "The case does not say who asks.", "Add roles or agent; `roles: []` is nobody special.")
    principal = Principal(reader.name_in(fields.get("agent"), "agent") or "", frozenset(roles))
    operations = reader.words(fields.get("operation"), "operation", OPERATIONS)
    filters = zip(Cell._fields, FILTERS.values(), strict=True)
    mask = mask_of(reader.words(fields.get(key), key, known) or known for key, known in filters)
    if any(key in fields for key in Cell._fields) and (others := [op for op in operations if op in OTHER_OPERATIONS]):
        reader.error(node, f"{others[0]} is not an operation on memories.", "Leave out the memory's attributes.")
    at = _moment(reader, fields.get("at")) or default_at
    holder = policy._book.holder(principal.name, roles)
    timed = [rule for operation in operations for rule in policy._book.concerning(holder, operation) if rule.hours]
    if timed and at is None and not reader.errors:
        cause = f"The access hours of {quote(timed[0].id)} concern this case, and it has no time."
        reader.error(node, cause, "Add `at: 2026-03-02T09:30:00Z` to the case or to the top of the file.")
    expected = {
        "allowed": reader.word(fields.get("expect"), "expectation", EFFECTS) == "allow",
        "rule": reader.name_in(fields.get("rule"), "rule"),
        "retention_days": reader.days(fields.get("retention_days"), "retention_days"),
        "audit_level": reader.word(fields.get("audit_level"), "audit level", AUDIT_LEVELS),
        "needs_justification": reader.flag(fields.get("needs_justification"), "needs_justification"),
    }
    name = reader.scalar(fields.get("name"), "name") or f"the case on line {node.line}"
    expected = {key: value for key, value in expected.items() if value is not None}
    return _Case(name.strip(), node.line, principal, operations, mask, at or _ANY_TIME, expected)


def _moment(reader: Reader, node: Node | None) -> datetime | None:
    if node is None or (text := reader.scalar(node, "at")) is None:
        return None
    try:
        moment = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        moment = None
    if moment is None or moment.tzinfo is None or not 1970 <= moment.year < 9999:
        reader.error(node, f"{quote(text)} is not a time with a zone.", "Write it like 2026-03-02T09:30:00+01:00.")
        return None
    return moment
