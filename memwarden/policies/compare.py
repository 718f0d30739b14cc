"""Every difference between two policies, for every principal, operation, cell and minute.

A principal may hold any set of roles, yet comparing holders alone and in pairs misses no gain. If
some set gains a right, then one of its holders is allowed it by the new policy, and at most one
other explains the old denial. Those two gain it by themselves. The same goes for a lost right and
a loosened obligation. A pair is listed only for what neither of its members shows alone.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from itertools import product
from typing import NamedTuple

from memwarden.model import CLASSIFICATIONS, Json, Operation, PiiRule
from memwarden.policies.cells import EVERY_CELL, OPERATIONS, boxes, split
from memwarden.policies.compare_purposes import purpose_changes, sensitive_changes, telling_choices
from memwarden.policies.hours import Hours, Situation, situations
from memwarden.policies.policy import Policy
from memwarden.policies.rights import obligations_on
from memwarden.policies.rules import (
    Holder,
    Obligations,
    Rule,
    RuleBook,
    allowed_cells,
    cells_by_obligations,
    rules_in_force,
    schedules_of,
    strictest,
)

_ORDER = ("gained", "loosened", "lost", "tightened")
OPENING_CHANGES = ("gained", "loosened")
_PII_ACTIONS = ("keep", "tokenize", "drop", "reject")  # loosest first


class _Change(NamedTuple):
    change: str
    obligation: str | None = None
    old: object = None
    new: object = None


class _Sides(NamedTuple):
    """The rules for one holder and operation in each policy."""

    old: Sequence[Rule]
    new: Sequence[Rule]


class _When(NamedTuple):
    schedules: frozenset[Hours]
    situation: Situation


class _Finding(NamedTuple):
    change: _Change
    mask: int
    when: _When | None  # None for always


class _Group(NamedTuple):
    """Holders whose rules have the same effects, so that one comparison serves them all."""

    holders: list[Holder]
    sides: _Sides
    changed: bool
    only_plain_allows: bool


def diff(old: Policy, new: Policy) -> Json:
    """Report the differences between two policies.

    `gains` is true if anyone gains a right at any time, or an obligation or PII rule is loosened.
    """
    changes = _changes_for_everyone(old, new)
    purposes = purpose_changes(old._book, new._book)
    sensitive = sensitive_changes(old._book, new._book)
    pii: list[Json] = []
    for name in {**old.pii, **new.pii}:
        pii.extend(_pii_changes(name, old.pii.get(name), new.pii.get(name)))
    everything = changes + pii + purposes + sensitive
    return {
        "gains": any(entry["change"] in OPENING_CHANGES for entry in everything),
        "changes": changes,
        "pii": pii,
        "purposes": purposes,
        "sensitive": sensitive,
        "roles_added": sorted(set(new.roles) - set(old.roles)),
        "roles_removed": sorted(set(old.roles) - set(new.roles)),
    }


def _changes_for_everyone(old: Policy, new: Policy) -> list[Json]:
    """The changes where every purpose is open, then those that only some `choices` show."""
    found = _rule_changes(old._book, new._book)
    entries = [entry | {"choices": None} for entry in found]
    compared = set()
    for choices in telling_choices(old._book, new._book):
        closed = (old.closed_for([choices]), new.closed_for([choices]))
        if closed in compared:
            continue
        compared.add(closed)
        for entry in _rule_changes(old._book.without(closed[0]), new._book.without(closed[1])):
            if entry not in found:
                found.append(entry)
                entries.append(entry | {"choices": dict(choices)})
    return sorted(entries, key=lambda entry: _ORDER.index(entry["change"]))


def _rule_changes(old: RuleBook, new: RuleBook) -> list[Json]:
    """One entry for each finding, with all the holders and operations that share it."""
    holders = [holder for holder in old.holders() + new.holders() if holder.tenant is None]
    operations_of: dict[tuple[_Finding, Holder], list[Operation]] = defaultdict(list)
    for operation in OPERATIONS:
        for holder, finding in _findings_by_tenant(old, new, holders, operation):
            operations_of[finding, holder].append(operation)
    holders_of: dict[tuple[_Finding, tuple[Operation, ...]], list[Holder]] = defaultdict(list)
    for (finding, holder), operations in operations_of.items():
        holders_of[finding, tuple(operations)].append(holder)
    entries = []
    for (finding, shared_operations), who in holders_of.items():
        entries.append(_entry(finding, shared_operations, who))
    return entries


def _findings_by_tenant(
    old: RuleBook, new: RuleBook, holders: list[Holder], operation: Operation
) -> Iterator[tuple[Holder, _Finding]]:
    """What changes in the tenants that no rule names, and what else changes in each named one."""
    anywhere = set()
    for tenant in (None, *(old.tenants | new.tenants)):
        sides = {}
        for holder in holders:
            inside = holder._replace(tenant=tenant)
            old_rules = old.concerning(inside, operation)
            new_rules = new.concerning(inside, operation)
            sides[holder] = _Sides(old_rules, new_rules)
        for holder, finding in _findings(sides):
            if tenant is None:
                anywhere.add((holder, finding))
            elif (holder, finding) in anywhere:
                continue
            yield holder._replace(tenant=tenant), finding


def _entry(finding: _Finding, operations: Sequence[Operation], who: list[Holder]) -> Json:
    when = None
    if finding.when is not None:
        when = _when(finding.when)
    return {
        **finding.change._asdict(),
        "who": [holder.to_json() for holder in who],
        "operations": list(operations),
        "cells": boxes(finding.mask),
        "when": when,
    }


def _findings(sides: dict[Holder, _Sides]) -> Iterator[tuple[Holder, _Finding]]:
    """What changes in one operation, for each holder alone and for each pair."""
    groups = _group_holders(sides)
    for index, group in enumerate(groups):
        if not group.changed:
            continue
        for finding in _compare(group.sides):
            for holder in group.holders:
                yield holder, finding
        for partner_index, partner in enumerate(groups):
            if partner.changed and partner_index <= index:
                continue  # this pair was compared already
            if group.only_plain_allows and partner.only_plain_allows:
                continue  # neither can restrict the other
            for finding in _compare(group.sides, partner.sides):
                for pair in _pairs(group.holders, partner.holders):
                    yield pair, finding


def _group_holders(sides: dict[Holder, _Sides]) -> list[_Group]:
    alike: dict[tuple[frozenset[object], frozenset[object]], list[Holder]] = defaultdict(list)
    for holder, (old, new) in sides.items():
        if old or new:
            alike[_effects(old), _effects(new)].append(holder)
    groups = []
    for (old_effects, new_effects), holders in alike.items():
        rules = sides[holders[0]]
        only_plain_allows = all(map(_is_plain_allow, (*rules.old, *rules.new)))
        groups.append(_Group(holders, rules, old_effects != new_effects, only_plain_allows))
    return groups


def _pairs(holders: list[Holder], partners: list[Holder]) -> Iterator[Holder]:
    for one, other in product(holders, partners):
        if not (one.agent and other.agent):  # a principal has only one name
            yield Holder(one.roles | other.roles, one.agent or other.agent)


def _effects(rules: Sequence[Rule]) -> frozenset[object]:
    """What rules do, without their ids or their order."""
    return frozenset((rule.effect, rule.mask, rule.hours, rule.obligations) for rule in rules)


def _is_plain_allow(rule: Rule) -> bool:
    return rule.effect == "allow" and rule.obligations == Obligations()


def _compare(*members: _Sides) -> Iterator[_Finding]:
    """The changes for one holder, or those for a pair that neither member has alone."""
    old_rules: list[Rule] = []
    new_rules: list[Rule] = []
    for member in members:
        old_rules.extend(member.old)
        new_rules.extend(member.new)
    joined = _Sides(old_rules, new_rules)
    schedules = schedules_of(old_rules + new_rules)
    by_situation = {}
    for situation in situations(schedules):
        changes = _changes(joined, situation.matching)
        if len(members) > 1:
            changes = _only_as_a_pair(changes, members, situation.matching)
        by_situation[situation] = changes
    return _merge_situations(by_situation, schedules)


def _only_as_a_pair(
    changes: dict[_Change, int], members: Sequence[_Sides], matching: Set[Hours]
) -> dict[_Change, int]:
    """Take out of a pair's changes what is tightened, and what one member shows alone."""
    remaining = {change: mask for change, mask in changes.items() if change.change != "tightened"}
    if not remaining:
        return remaining
    for member in members:
        for alone, mask in _changes(member, matching).items():
            for change in remaining:
                if change.change == alone.change and change.obligation == alone.obligation:
                    remaining[change] &= ~mask
    return remaining


def _merge_situations(
    by_situation: dict[Situation, dict[_Change, int]], schedules: frozenset[Hours]
) -> Iterator[_Finding]:
    """Report a change once for the cells where it always holds, and by situation for the rest."""
    every_change: dict[_Change, int] = {}
    for changes in by_situation.values():
        every_change.update(changes)
    for change in every_change:
        always = EVERY_CELL
        for changes in by_situation.values():
            always &= changes.get(change, 0)
        if always:
            yield _Finding(change, always, None)
        for situation, changes in by_situation.items():
            sometimes = changes.get(change, 0) & ~always
            if sometimes:
                yield _Finding(change, sometimes, _When(schedules, situation))


def _changes(sides: _Sides, matching: Set[Hours]) -> dict[_Change, int]:
    """Each change and its cells, at a time when these schedules match and no others."""
    old = rules_in_force(sides.old, matching)
    new = rules_in_force(sides.new, matching)
    before = allowed_cells(old)
    after = allowed_cells(new)
    changes: dict[_Change, int] = defaultdict(int)
    changes[_Change("gained")] = after & ~before
    changes[_Change("lost")] = before & ~after
    old_masks = cells_by_obligations(old)
    new_masks = cells_by_obligations(new)
    for part in split(before & after, [*old_masks.values(), *new_masks.values()]):
        was = obligations_on(old_masks, part)
        now = obligations_on(new_masks, part)
        for change in _obligation_changes(was, now):
            changes[change] |= part
    return {change: mask for change, mask in changes.items() if mask}


def _obligation_changes(was: Obligations, now: Obligations) -> Iterator[_Change]:
    stricter = strictest([was, now])
    for name, old, new, strict in zip(Obligations._fields, was, now, stricter, strict=True):
        if old == new:
            continue
        if new == strict:
            yield _Change("tightened", name, old, new)
        else:
            yield _Change("loosened", name, old, new)


def _when(when: _When) -> Json:
    matching, example = when.situation
    return {
        "inside": sorted(map(str, matching)),
        "outside": sorted(map(str, when.schedules - matching)),
        "example": example.isoformat(),
        "in_words": {str(hours): hours.in_words() for hours in sorted(when.schedules)},
    }


def _pii_changes(name: str, old: PiiRule | None, new: PiiRule | None) -> Iterator[Json]:
    if old and new:
        yield from _pii_edits(name, old, new)
    elif old:
        yield _pii_entry(name, "action", old.action, None, looser=True)
    elif new:
        yield _pii_entry(name, "action", None, new.action, looser=_exposes(new))


def _pii_edits(name: str, old: PiiRule, new: PiiRule) -> Iterator[Json]:
    for key, order in (("action", _PII_ACTIONS), ("classification", CLASSIFICATIONS)):
        was = getattr(old, key)
        now = getattr(new, key)
        if was != now:
            yield _pii_entry(name, key, was, now, looser=order.index(now) < order.index(was))
    if old.pattern != new.pattern:
        # Two patterns cannot be compared, so any edit may find less.
        looser = old.pattern is not None or _exposes(new)
        yield _pii_entry(name, "pattern", old.pattern, new.pattern, looser=looser)
    if set(old.allow) != set(new.allow):
        looser = not set(new.allow) <= set(old.allow)
        yield _pii_entry(name, "allow", list(old.allow), list(new.allow), looser=looser)


def _pii_entry(name: str, key: str, was: object, now: object, *, looser: bool) -> Json:
    change = "loosened" if looser else "tightened"
    return {"change": change, "type": name, "key": key, "old": was, "new": now}


def _exposes(rule: PiiRule) -> bool:
    """Whether a new pattern could weaken protection.

    A pattern wins any overlap, so it can take a value from a type that guards it better.
    """
    if rule.action == "tokenize":
        return rule.classification in ("public", "internal")
    return rule.action == "keep"
