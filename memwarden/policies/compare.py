"""Every difference between two policies, for every principal, operation, cell and minute.

A principal may hold any set of roles, yet comparing holders alone and in pairs misses no gain. If some set gains a
right, then one of its holders is allowed it by the new policy, and at most one other explains the old denial; those
two gain it by themselves. The same goes for a lost right and a loosened obligation. A pair is listed only for what
neither of its two shows alone.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple

from memwarden.model import CLASSIFICATIONS, Json, Operation, PiiRule
from memwarden.policies.cells import EVERY_CELL, OPERATIONS, boxes, split
from memwarden.policies.hours import Hours, Situation, situations
from memwarden.policies.policy import Policy
from memwarden.policies.rules import (
    Holder,
    Obligations,
    Rule,
    allowed_cells,
    cells_by_obligations,
    strictest,
)

_ORDER = ("gained", "loosened", "lost", "tightened")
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


_Finding = tuple[_Change, int, _When | None]  # what changes, in which cells, and when if not always


def diff(old: Policy, new: Policy) -> Json:
    """`gains` is true if anyone gains a right at any time, or an obligation or a pii rule is loosened."""
    holders = list(dict.fromkeys(old._book.holders() + new._book.holders()))
    found: dict[tuple[_Finding, Holder], list[Operation]] = defaultdict(list)
    for operation in OPERATIONS:
        sides = {h: _Sides(old._book.concerning(h, operation), new._book.concerning(h, operation)) for h in holders}
        for holder, finding in _findings(sides):
            found[finding, holder].append(operation)
    grouped: dict[tuple[_Finding, tuple[Operation, ...]], list[Holder]] = defaultdict(list)
    for (finding, holder), operations in found.items():
        grouped[finding, tuple(operations)].append(holder)
    changes = [
        {
            **change._asdict(),
            "who": [holder.to_json() for holder in who],
            "operations": list(operations),
            "cells": boxes(mask),
            "when": when and _when(when),
        }
        for ((change, mask, when), operations), who in grouped.items()
    ]
    changes.sort(key=lambda entry: _ORDER.index(entry["change"]))
    pii = [entry for name in {**old.pii, **new.pii} for entry in _pii(name, old.pii.get(name), new.pii.get(name))]
    return {
        "gains": any(entry["change"] in ("gained", "loosened") for entry in changes + pii),
        "changes": changes,
        "pii": pii,
        "roles_added": sorted(set(new.roles) - set(old.roles)),
        "roles_removed": sorted(set(old.roles) - set(new.roles)),
    }


def _findings(sides: dict[Holder, _Sides]) -> Iterator[tuple[Holder, _Finding]]:
    alike: dict[tuple[frozenset[object], frozenset[object]], list[Holder]] = defaultdict(list)
    for holder, (old, new) in sides.items():
        if old or new:
            alike[_shapes(old), _shapes(new)].append(holder)
    groups = [(holders, sides[holders[0]], old != new) for (old, new), holders in alike.items()]
    plain = [all(map(_is_plain, (*rules.old, *rules.new))) for _, rules, _ in groups]
    for index, (holders, rules, changed) in enumerate(groups):
        if not changed:
            continue
        yield from ((holder, finding) for finding in _compare(rules) for holder in holders)
        for other, (partners, partner_rules, partner_changed) in enumerate(groups):
            if (partner_changed and other <= index) or (plain[index] and plain[other]):
                continue  # seen already, or neither can get in the other's way
            for finding in _compare(rules, partner_rules):
                for one, two in ((one, two) for one in holders for two in partners if not (one.agent and two.agent)):
                    yield Holder(one.roles | two.roles, one.agent or two.agent), finding


def _shapes(rules: Sequence[Rule]) -> frozenset[object]:
    return frozenset((rule.effect, rule.mask, rule.hours, rule.obligations) for rule in rules)


def _is_plain(rule: Rule) -> bool:
    return rule.effect == "allow" and rule.obligations == Obligations()


def _compare(*members: _Sides) -> Iterator[_Finding]:
    """The changes for one holder, or those for a pair that neither member has alone."""
    joined = _Sides([rule for each in members for rule in each.old], [rule for each in members for rule in each.new])
    schedules = frozenset(rule.hours for rule in (*joined.old, *joined.new) if rule.hours)
    by_time = {}
    for situation in situations(schedules):
        changes = _changes(joined, situation.matching)
        if len(members) > 1:
            changes = {change: mask for change, mask in changes.items() if change.change != "tightened"}
            for member in members if changes else ():
                for alone, shown in _changes(member, situation.matching).items():
                    changes = {c: mask & ~shown if c[:2] == alone[:2] else mask for c, mask in changes.items()}
        by_time[situation] = changes
    for change in dict.fromkeys(change for changes in by_time.values() for change in changes):
        always = EVERY_CELL
        for changes in by_time.values():
            always &= changes.get(change, 0)
        if always:
            yield change, always, None
        for situation, changes in by_time.items():
            if mask := changes.get(change, 0) & ~always:
                yield change, mask, _When(schedules, situation)


def _changes(sides: _Sides, matching: Set[Hours]) -> dict[_Change, int]:
    old, new = ([rule for rule in rules if rule.awake(matching)] for rules in sides)
    before, after = allowed_cells(old), allowed_cells(new)
    changes = defaultdict(int, {_Change("gained"): after & ~before, _Change("lost"): before & ~after})
    bindings = cells_by_obligations(old), cells_by_obligations(new)
    for part in split(before & after, (mask for binding in bindings for mask in binding.values())):
        was, now = (strictest(each for each, mask in binding.items() if mask & part) for binding in bindings)
        for name, one, two, strict in zip(Obligations._fields, was, now, strictest([was, now]), strict=True):
            if one != two:
                changes[_Change("tightened" if two == strict else "loosened", name, one, two)] |= part
    return {change: mask for change, mask in changes.items() if mask}


def _when(when: _When) -> Json:
    matching, example = when.situation
    return {
        "inside": sorted(map(str, matching)),
        "outside": sorted(map(str, when.schedules - matching)),
        "example": example.isoformat(),
    }


def _pii(name: str, old: PiiRule | None, new: PiiRule | None) -> Iterator[Json]:
    def entry(looser: bool, key: str, was: object, now: object) -> Json:
        return {"change": "loosened" if looser else "tightened", "type": name, "key": key, "old": was, "new": now}

    if old is None or new is None:
        yield entry(new is None or _exposes(new), "action", old and old.action, new and new.action)
        return
    for key, order in (("action", _PII_ACTIONS), ("classification", CLASSIFICATIONS)):
        if (was := getattr(old, key)) != (now := getattr(new, key)):
            yield entry(order.index(now) < order.index(was), key, was, now)
    if old.pattern != new.pattern:  # two patterns cannot be compared, so any edit may find less
        yield entry(old.pattern is not None or _exposes(new), "pattern", old.pattern, new.pattern)
    if set(old.allow) != set(new.allow):
        yield entry(not set(new.allow) <= set(old.allow), "allow", list(old.allow), list(new.allow))


def _exposes(rule: PiiRule) -> bool:
    """A pattern wins any overlap, so a new one can take a value from another type and guard it less than any does."""
    return rule.action == "keep" or (rule.action == "tokenize" and rule.classification in ("public", "internal"))
