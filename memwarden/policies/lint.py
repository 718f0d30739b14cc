"""Errors, and warnings about a valid policy that probably does not do what its author meant."""

from collections.abc import Iterator

from memwarden.model import MEMORY_OPERATIONS, Json
from memwarden.policies.cells import EVERY_CELL
from memwarden.policies.format import read_policy
from memwarden.policies.hours import situations
from memwarden.policies.reader import MAX_ERRORS, Problem, Reader, quote
from memwarden.policies.rules import (
    EVERYONE,
    Holder,
    Obligations,
    Rule,
    RuleBook,
    allowed_cells,
    strictest,
)


def check(source: str | bytes, name: str = "policy") -> Json:
    """Never raises. `ok` says that `Policy.parse` accepts the source; warnings do not change that."""
    reader = Reader(source, name)
    book = read_policy(reader)
    warnings = reader.warnings + ([] if reader.errors else list(_warnings(book)))
    return {
        "file": name,
        "ok": not reader.errors,
        "errors": [problem._asdict() for problem in sorted(reader.errors)],
        "more_errors": len(reader.errors) >= MAX_ERRORS,
        "warnings": [problem._asdict() for problem in sorted(set(warnings))],
        "roles": len(book.inherits),
        "rules": len(book.rules),
    }


def _warnings(book: RuleBook) -> Iterator[Problem]:
    cover = _Cover(book)
    for rule in book.rules:
        for cause, suggestion in _about(rule, cover):
            yield Problem(rule.line, f"Rule {quote(rule.id)} {cause}", suggestion)
    managers = (book.concerning(holder, "manage") for holder in book.holders())
    if not any(allowed_cells(rule for rule in rules if rule.effect == "allow" or not rule.hours) for rules in managers):
        cause = "Nobody may manage, so only the local operator could change this policy again."
        yield Problem(1, cause, "Allow `manage` to a role.")


def _about(rule: Rule, cover: "_Cover") -> Iterator[tuple[str, str]]:
    if rule.hours and not any(situation.matching for situation in situations([rule.hours])):
        yield "is dead: its access hours never come.", "Correct access_hours."
    elif rule.effect == "allow" and (denies := cover.of(rule, "deny")):
        yield f"is dead: all that it allows is denied by {denies}.", "Narrow the deny, or remove this rule."
    elif others := cover.of(rule, rule.effect):
        yield f"is shadowed: it adds nothing to {others}.", "Remove it. If it should narrow them, write a deny."
    if rule.effect == "allow":
        if EVERYONE in rule.roles:
            yield "allows every principal, even one with no role.", "Name the roles that need it."
        if rule.mask == EVERY_CELL and set(MEMORY_OPERATIONS) <= set(rule.operations):
            yield "allows everything on all memories.", "Keep only the operations and classifications in use."
    writes = rule.effect == "allow" and {"write", "update", "generalize"} & set(rule.operations)
    if rule.obligations.retention_days and not writes:
        yield "has retention_days, but nothing is written under it.", "Move it to a rule that allows write."


_Shape = tuple[int, object, Obligations]


class _Cover:
    """Finds the rules that together match wherever, whenever and for whomever a given rule does."""

    def __init__(self, book: RuleBook) -> None:
        self._book = book
        self._distinct: dict[tuple[Holder, str, str], list[Rule]] = {}

    def of(self, rule: Rule, effect: str) -> str:
        """Their ids, or an empty string if some part of the rule is its own."""
        holders = [Holder(frozenset({role})) for role in rule.roles] + [Holder(agent=agent) for agent in rule.agents]
        names: dict[str, None] = {}
        for holder in holders:
            for operation in rule.operations:
                left = rule.mask
                for other in self._candidates(holder, operation, effect):
                    if other.mask & left and self._stands_in(other, rule):
                        names[quote(other.id)] = None
                        if not (left := left & ~other.mask):
                            break
                if left:
                    return ""
        return ", ".join(list(names)[:5]) + (" and others" if len(names) > 5 else "")

    def _candidates(self, holder: Holder, operation: str, effect: str) -> list[Rule]:
        if (key := (holder, operation, effect)) not in self._distinct:
            first: dict[_Shape, Rule] = {}
            for rule in self._book.concerning(holder, operation):
                if rule.effect == effect:
                    first.setdefault((rule.mask, rule.hours, rule.obligations), rule)
            self._distinct[key] = list(first.values())
        return self._distinct[key]

    @staticmethod
    def _stands_in(other: Rule, rule: Rule) -> bool:
        if other.effect == rule.effect:
            # Only a wider rule, or an earlier one as wide, counts. So all shadowed rules can go at once.
            ahead = (-other.mask.bit_count(), other.position) < (-rule.mask.bit_count(), rule.position)
            if not ahead or strictest([other.obligations, rule.obligations]) != other.obligations:
                return False
        return other.hours in (None, rule.hours) or all(
            other.awake(each.matching) for each in situations([other.hours, rule.hours]) if rule.awake(each.matching)
        )
