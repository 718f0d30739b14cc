"""Why a request is decided as it is, and the reverse: who may do a thing."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from datetime import datetime

from memwarden.errors import Invalid
from memwarden.model import (
    CLASSIFICATIONS,
    MEMORY_OPERATIONS,
    OTHER_OPERATIONS,
    SCOPES,
    Cell,
    Json,
    Operation,
    Principal,
)
from memwarden.policies.cells import BIT, EVERY_CELL, FILTERS, OPERATIONS, boxes, cells_in, mask_of
from memwarden.policies.hours import situations
from memwarden.policies.policy import Policy
from memwarden.policies.reader import quote, suggest
from memwarden.policies.rights import Decision, obligations_of
from memwarden.policies.rules import Holder, Rule, allowed_cells, require_zone

MAX_MISSES = 3

Description = Cell | Mapping[str, str | Sequence[str] | None] | None
"""Some or all of scope, classification, kind and source, each one value or several. What is left out means all."""


def explain(policy: Policy, principal: Principal, operation: Operation, memory: Description, at: datetime) -> Json:
    """The decisions that the gateway makes for the described memories, before membership and OPA."""
    filters = _filters(operation, memory)
    rights, book = policy.rights(principal, operation, at), policy._book
    groups: dict[object, tuple[Decision, int]] = {}
    for cell in cells_in(mask_of(filters)):
        decision = rights.decide(cell)
        key = (not decision.allowed, decision.rule, obligations_of(decision))
        first, mask = groups.get(key, (decision, 0))
        groups[key] = (first, mask | BIT[cell])
    lines = {rule.id: rule.line for rule in book.rules}
    unmatched = sum(mask for each, mask in groups.values() if each.rule not in lines)
    verdicts = {each.allowed for each, _ in groups.values()}
    return {
        "principal": {"name": principal.name, "roles": sorted(principal.roles)},
        "unknown_roles": sorted(principal.roles.difference(policy.roles)),
        "operation": operation,
        "memory": dict(zip(FILTERS, filters, strict=True)),
        "at": at.isoformat(),
        "allowed": verdicts == {True},
        "verdict": "partly allowed" if len(verdicts) == 2 else "allowed" if True in verdicts else "denied",
        "outcomes": [
            {**asdict(each), "line": lines.get(each.rule), "cells": boxes(mask)} for each, mask in groups.values()
        ],
        "nearest_misses": _nearest_misses(policy, principal, operation, unmatched, at) if unmatched else [],
    }


def _nearest_misses(policy: Policy, principal: Principal, operation: str, wanted: int, at: datetime) -> list[Json]:
    """The allow rules with the fewest unmet conditions. A principal's own rules come before other people's."""
    book = policy._book
    subjects = book.subjects(book.holder(principal.name, principal.roles))
    asked = [set(values) for values in zip(*cells_in(wanted), strict=True)]
    misses = []
    for rule in book.rules:
        comparable = operation in rule.operations or (
            operation in MEMORY_OPERATIONS and rule.operations[0] in MEMORY_OPERATIONS
        )
        foreign = subjects.isdisjoint(rule.subjects)
        if rule.effect == "deny" or not comparable or (foreign and operation not in rule.operations):
            continue
        needs = {key: list(values) for key, values in _unmet_filters(rule, asked, wanted)}
        if foreign:
            needs["who"] = [subject.replace(":", " ", 1) for subject in rule.subjects]
        if operation not in rule.operations:
            needs["operations"] = list(rule.operations)
        if not rule.in_force(at):
            needs["access_hours"] = [str(rule.hours)]
        rank = (len(needs), "operations" in needs, foreign, rule.position)
        misses.append((rank, {"rule": rule.id, "line": rule.line, "only_for": needs}))
    return [miss for _, miss in sorted(misses, key=lambda pair: pair[0])[:MAX_MISSES]]


def _unmet_filters(rule: Rule, asked: list[set[str]], wanted: int) -> list[tuple[str, tuple[str, ...]]]:
    if rule.mask & wanted:
        return []
    narrower = [
        (key, given, values.isdisjoint(given))
        for key, given, values in zip(FILTERS, rule.filters, asked, strict=True)
        if not values.issubset(given)
    ]
    return [(key, given) for key, given, apart in narrower if apart] or [(key, given) for key, given, _ in narrower]


def who_can(policy: Policy, operation: Operation, memory: Description = None) -> Json:
    """Each role and named agent that may do this to any described memory at any time."""
    filters = _filters(operation, memory)
    wanted, found = mask_of(filters), []
    for holder in policy._book.holders():
        rules = [rule for rule in policy._book.concerning(holder, operation) if rule.mask & wanted]
        ever, always = 0, wanted
        for situation in situations(rule.hours for rule in rules):
            allowed = wanted & allowed_cells(rule for rule in rules if rule.awake(situation.matching))
            ever, always = ever | allowed, always & allowed
        if ever:
            timed = [rule for rule in rules if rule.hours and rule.mask & ever & ~always]
            found.append(
                {
                    **holder.to_json(),
                    "rules": [rule.id for rule in rules if rule.effect == "allow" and rule.mask & ever],
                    "cells": boxes(ever),
                    "hours": [{"rule": rule.id, "effect": rule.effect, "hours": str(rule.hours)} for rule in timed],
                }
            )
    return {"operation": operation, "memory": dict(zip(FILTERS, filters, strict=True)), "holders": found}


def matrix(policy: Policy, at: datetime) -> Json:
    """A row for each role and named agent: `memories[scope][operation][classification]` and `other[operation]`.

    Each is "all", "none", or "some" if it depends on the kind or the source.
    """
    require_zone(at)
    squares = {
        (scope, level): mask_of([[scope], [level], FILTERS["kinds"], FILTERS["sources"]])
        for scope in SCOPES
        for level in CLASSIFICATIONS
    }
    rows = []
    for holder in policy._book.holders():
        allowed = {operation: _allowed_at(policy, holder, operation, at) for operation in OPERATIONS}
        if holder == Holder() and not any(allowed.values()):
            continue
        memories = {
            scope: {
                operation: {level: _share(allowed[operation], squares[scope, level]) for level in CLASSIFICATIONS}
                for operation in MEMORY_OPERATIONS
            }
            for scope in SCOPES
        }
        other = {operation: _share(allowed[operation], EVERY_CELL) for operation in OTHER_OPERATIONS}
        rows.append({**holder.to_json(), "memories": memories, "other": other})
    return {"at": at.isoformat(), "rows": rows}


def can_manage(policy: Policy, principals: Iterable[Principal], at: datetime) -> bool:
    """Whether any of them may `manage` at this time. If not, applying the policy locks the admins out."""
    return any(policy.rights(principal, "manage", at).any.allowed for principal in principals)


def _allowed_at(policy: Policy, holder: Holder, operation: str, at: datetime) -> int:
    rules = policy._book.concerning(holder, operation)
    return allowed_cells(rule for rule in rules if rule.in_force(at))


def _share(allowed: int, square: int) -> str:
    return "all" if allowed & square == square else "some" if allowed & square else "none"


def _filters(operation: str, memory: Description) -> list[list[str]]:
    if operation not in OPERATIONS:
        raise Invalid(f"Unknown operation {quote(operation)}. {suggest(operation, OPERATIONS)}")
    given = memory._asdict() if isinstance(memory, Cell) else memory or {}
    filters = {field: list(known) for field, known in zip(Cell._fields, FILTERS.values(), strict=True)}
    for field, value in given.items():
        if field not in filters:
            raise Invalid(f"A memory has no attribute {quote(field)}. {suggest(field, filters)}")
        if not value:
            continue
        if operation in OTHER_OPERATIONS:
            raise Invalid(f"The operation {operation} is not on memories, so it has no {field}. Leave that out.")
        values = [value] if isinstance(value, str) else value
        for each in values:
            if each not in filters[field]:
                raise Invalid(f"Unknown {field} {quote(each)}. {suggest(each, filters[field])}")
        filters[field] = [each for each in filters[field] if each in values]
    return list(filters.values())
