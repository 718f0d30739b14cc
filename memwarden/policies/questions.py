"""Why a request is decided as it is, and the reverse: who may do a thing."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict
from datetime import datetime

from memwarden.errors import Invalid
from memwarden.model import (
    CLASSIFICATIONS,
    DEFAULT_TENANT,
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
from memwarden.policies.purposes import CLOSED_PREFIX, Choices, check_known
from memwarden.policies.reader import quote, suggest
from memwarden.policies.rights import Decision, Rights, obligations_of
from memwarden.policies.rules import (
    Holder,
    Rule,
    allowed_cells,
    describe_principal,
    require_zone,
    rules_in_force,
    schedules_of,
    with_effect,
)

MAX_MISSES = 3

Description = Cell | Mapping[str, str | Sequence[str] | None] | None
"""Scope, classification, kind and source, each one value or several. One left out means all."""


def explain(
    policy: Policy,
    principal: Principal,
    operation: Operation,
    memory: Description,
    at: datetime,
    people: Sequence[Choices] = ({},),
) -> Json:
    """The gateway's decisions for the described memories, before membership and OPA.

    `people` has the choices of each person whom they are about: by default one, who has made none.
    """
    for choices in people:
        check_known(policy.purposes, choices)
    closed = policy.closed_for(people)
    filters = _filters(operation, memory)
    rights = policy.rights(principal, operation, at, closed)
    rules = {rule.id: rule for rule in policy._book.rules}
    outcomes = []
    verdicts = set()
    unmatched = 0  # the cells that no rule decided
    for decision, mask in _group_by_outcome(rights, mask_of(filters)):
        outcome = {**asdict(decision), "line": None, "cells": boxes(mask)}
        rule = rules.get(decision.rule)
        if rule is not None:
            outcome["line"] = rule.line
            if rule.hours:
                outcome["hours"] = rule.hours_in_words()
        outcomes.append(outcome)
        verdicts.add(decision.allowed)
        if rule is None and not decision.rule.startswith(CLOSED_PREFIX):
            unmatched |= mask
    return {
        "principal": describe_principal(principal),
        "unknown_roles": sorted(principal.roles.difference(policy.roles)),
        "operation": operation,
        "memory": dict(zip(FILTERS, filters, strict=True)),
        "at": at.isoformat(),
        "closed_purposes": sorted(closed),
        "allowed": verdicts == {True},
        "verdict": _verdict(verdicts),
        "outcomes": outcomes,
        "nearest_misses": _nearest_misses(policy, principal, operation, unmatched, at),
    }


def _group_by_outcome(rights: Rights, cells: int) -> list[tuple[Decision, int]]:
    """Group cells by verdict, rule and obligations, each group as (first decision, mask)."""
    groups: dict[object, tuple[Decision, int]] = {}
    for cell in cells_in(cells):
        decision = rights.decide(cell)
        key = (decision.allowed, decision.rule, obligations_of(decision))
        first, mask = groups.get(key, (decision, 0))
        groups[key] = (first, mask | BIT[cell])
    return list(groups.values())


def _verdict(verdicts: set[bool]) -> str:
    if True not in verdicts:
        return "denied"
    if False in verdicts:
        return "partly allowed"
    return "allowed"


def _nearest_misses(
    policy: Policy, principal: Principal, operation: str, wanted: int, at: datetime
) -> list[Json]:
    """The principal's own rules for the operation, then those with the fewest unmet conditions."""
    if not wanted:
        return []
    book = policy._book
    subjects = book.subjects(book.holder(principal.name, principal.roles))
    asked = [set(values) for values in zip(*cells_in(wanted), strict=True)]
    ranked = []
    for rule in with_effect(book.rules, "allow"):
        if principal.tenant != DEFAULT_TENANT and not rule.holds_in(principal.tenant):
            continue  # a tenant may explain its own entries, and must not learn of other tenants
        for_others = subjects.isdisjoint(rule.subjects)
        other_operation = operation not in rule.operations
        both_on_memories = (
            operation in MEMORY_OPERATIONS and rule.operations[0] in MEMORY_OPERATIONS
        )
        if other_operation and (for_others or not both_on_memories):
            continue
        unmet = _unmet_filters(rule, asked, wanted)
        if for_others:
            unmet["who"] = [subject.replace(":", " ", 1) for subject in rule.subjects]
        if not rule.holds_in(principal.tenant):
            unmet["tenants"] = list(rule.tenants)
        if other_operation:
            unmet["operations"] = list(rule.operations)
        miss: Json = {"rule": rule.id, "line": rule.line, "only_for": unmet}
        if not rule.in_force(at):
            unmet["access_hours"] = [str(rule.hours)]
            miss["hours"] = rule.hours_in_words()
        rank = (for_others or other_operation, len(unmet), other_operation, rule.position)
        ranked.append((rank, miss))
    ranked.sort(key=lambda pair: pair[0])
    return [miss for _, miss in ranked[:MAX_MISSES]]


def _unmet_filters(rule: Rule, asked: list[set[str]], wanted: int) -> dict[str, list[str]]:
    """The filters that exclude every asked value, or else those that exclude some."""
    if rule.mask & wanted:
        return {}
    excluding_all = {}
    excluding_some = {}
    for key, passing, values in zip(FILTERS, rule.filters, asked, strict=True):
        if values.isdisjoint(passing):
            excluding_all[key] = list(passing)
        elif not values.issubset(passing):
            excluding_some[key] = list(passing)
    return excluding_all or excluding_some


def who_can(policy: Policy, operation: Operation, memory: Description = None) -> Json:
    """Each role and named agent that may do this to any described memory at any time."""
    filters = _filters(operation, memory)
    wanted = mask_of(filters)
    holders = []
    for holder in policy._book.holders():
        rules = [rule for rule in policy._book.concerning(holder, operation) if rule.mask & wanted]
        access = access_given_by(rules, wanted)
        if access is not None:
            holders.append({**holder.to_json(), **access})
    return {
        "operation": operation,
        "memory": dict(zip(FILTERS, filters, strict=True)),
        "holders": holders,
    }


def access_given_by(rules: list[Rule], wanted: int) -> Json | None:
    """Which wanted cells the rules ever allow, through which rules, and in which hours."""
    ever, always = _ever_and_always(rules, wanted)
    if not ever:
        return None
    allowing = []
    timed = []
    for rule in rules:
        if rule.effect == "allow" and rule.mask & ever:
            allowing.append(rule.id)
        if rule.hours and rule.mask & ever & ~always:
            timed.append({"rule": rule.id, "effect": rule.effect, "hours": str(rule.hours)})
    purposes = sorted({rule.purpose for rule in rules if rule.purpose and rule.id in allowing})
    return {"rules": allowing, "cells": boxes(ever), "hours": timed, "purposes": purposes}


def _ever_and_always(rules: list[Rule], wanted: int = EVERY_CELL) -> tuple[int, int]:
    """The wanted cells that the rules allow at some time, and those that they always allow."""
    ever = 0
    always = wanted
    for situation in situations(schedules_of(rules)):
        allowed = wanted & allowed_cells(rules_in_force(rules, situation.matching))
        ever |= allowed
        always &= allowed
    return ever, always


def matrix(
    policy: Policy, at: datetime, roles_of: Callable[[str, str], frozenset[str]] | None = None
) -> Json:
    """A row for each role and named agent, with what it may do at this time.

    A row has `memories[scope][operation][classification]` and `other[operation]`. Each is "all",
    "none", or "some" if it depends on the kind or the source. By operation, `by_hours` has the
    memories on which the right comes and goes, and `by_choice` those on which it rests on a
    purpose. `roles_of` gives the roles of a named agent in a tenant.
    """
    require_zone(at)
    rows = []
    for named in policy._book.holders():
        holder = named
        if named.agent is not None and roles_of is not None:
            holder = named._replace(roles=roles_of(named.agent, named.tenant or DEFAULT_TENANT))
        allowed: dict[str, int] = {}
        by_hours: Json = {}
        by_choice: Json = {}
        concerning: set[Rule] = set()
        for operation in OPERATIONS:
            rules = policy._book.concerning(holder, operation)
            concerning.update(rules)
            in_force = [rule for rule in rules if rule.in_force(at)]
            allowed[operation] = allowed_cells(in_force)
            ever, always = _ever_and_always(rules)
            if ever != always:
                by_hours[operation] = boxes(ever & ~always)
            unconditional = allowed_cells(rule for rule in in_force if not rule.purpose)
            if allowed[operation] & ~unconditional:
                by_choice[operation] = boxes(allowed[operation] & ~unconditional)
        if holder == Holder() and not by_hours and not any(allowed.values()):
            continue
        memories = {scope: _scope_matrix(allowed, scope) for scope in SCOPES}
        other = {name: _share(allowed[name], EVERY_CELL) for name in OTHER_OPERATIONS}
        row = {**holder.to_json(), "memories": memories, "other": other}
        row["rules"] = [rule.id for rule in sorted(concerning, key=lambda rule: rule.position)]
        rows.append(row | {"by_hours": by_hours, "by_choice": by_choice})
    return {"at": at.isoformat(), "rows": rows}


def _scope_matrix(allowed: dict[str, int], scope: str) -> Json:
    by_operation: Json = {}
    for level in CLASSIFICATIONS:
        cells = mask_of([[scope], [level], FILTERS["kinds"], FILTERS["sources"]])
        for operation in MEMORY_OPERATIONS:
            by_operation.setdefault(operation, {})[level] = _share(allowed[operation], cells)
    return by_operation


def _share(allowed: int, cells: int) -> str:
    if allowed & cells == cells:
        return "all"
    if allowed & cells:
        return "some"
    return "none"


def can_manage(policy: Policy, principals: Iterable[Principal], at: datetime) -> bool:
    """Whether any of them may `manage` at this time. If not, the policy locks the admins out."""
    for principal in principals:
        if policy.rights(principal, "manage", at).any.allowed:
            return True
    return False


def _filters(operation: str, memory: Description) -> list[list[str]]:
    """Check a description, and return the values of each attribute, in the order of FILTERS."""
    if operation not in OPERATIONS:
        raise Invalid(f"Unknown operation {quote(operation)}. {suggest(operation, OPERATIONS)}")
    if isinstance(memory, Cell):
        memory = memory._asdict()
    filters = dict(zip(Cell._fields, map(list, FILTERS.values()), strict=True))
    for field, values in (memory or {}).items():
        if field not in filters:
            raise Invalid(f"A memory has no attribute {quote(field)}. {suggest(field, filters)}")
        if not values:
            continue
        if operation in OTHER_OPERATIONS:
            raise Invalid(
                f"The operation {operation} is not on memories, so it has no {field}. "
                "Leave that out."
            )
        if isinstance(values, str):
            values = [values]
        known = filters[field]
        for value in values:
            if value not in known:
                raise Invalid(f"Unknown {field} {quote(value)}. {suggest(value, known)}")
        filters[field] = [value for value in known if value in values]
    return list(filters.values())
