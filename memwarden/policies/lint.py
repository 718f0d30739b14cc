"""Errors, and warnings about a valid policy that probably does not do what its author meant."""

from collections.abc import Iterator

from memwarden.model import CLASSIFICATIONS, MEMORY_OPERATIONS, Json
from memwarden.policies.cells import EVERY_CELL, cells_in
from memwarden.policies.format import read_policy
from memwarden.policies.hours import situations
from memwarden.policies.purposes import MEMORY
from memwarden.policies.reader import MAX_ERRORS, Problem, Reader, quote
from memwarden.policies.rules import (
    EVERYONE,
    Holder,
    Rule,
    RuleBook,
    allowed_cells,
    single_holders,
    strictest,
    with_effect,
)

MAX_NAMED_RULES = 5

_WRITING = frozenset({"write", "update", "generalize"})


def check(source: str | bytes, name: str = "policy") -> Json:
    """Report a policy's errors and warnings. Never raises.

    `ok` says that `Policy.parse` accepts the source. Warnings do not change that.
    """
    reader = Reader(source, name)
    book = read_policy(reader)
    warnings = list(reader.warnings)
    if not reader.errors:
        warnings.extend(_warnings(book))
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
    coverage = _Coverage(book)
    for rule in book.rules:
        for cause, suggestion in _rule_warnings(rule, coverage):
            yield Problem(rule.line, f"Rule {quote(rule.id)} {cause}", suggestion)
    yield from _unused_purposes(book)
    yield from _refused_by_raising(book)
    if not _anyone_may_manage(book):
        cause = "Nobody may manage, so only the local operator could change this policy again."
        yield Problem(1, cause, "Allow `manage` to a role.")


def _unused_purposes(book: RuleBook) -> Iterator[Problem]:
    used = {MEMORY, *(rule.purpose for rule in book.rules)}
    for name in book.purposes:
        if name not in used:
            cause = f"No rule has the purpose {quote(name)}, so a choice on it changes nothing."
            yield Problem(1, cause, "Add `purpose` to the rules that serve it.")


def _refused_by_raising(book: RuleBook) -> Iterator[Problem]:
    """A writer needs the right to write at the classification that a topic is raised to."""
    for holder in book.holders():
        allows = with_effect(book.concerning(holder, "write"), "allow")
        writable = {cell.classification for cell in cells_in(allowed_cells(allows))}
        highest = max(map(CLASSIFICATIONS.index, writable), default=len(CLASSIFICATIONS))
        topics = []
        for category, rule in book.sensitive.items():
            if rule.action == "label" and CLASSIFICATIONS.index(rule.classification) > highest:
                topics.append(category)
        if topics:
            cause = (
                f"Rule {quote(allows[0].id)} does not reach the classification that `sensitive` "
                f"gives to {', '.join(topics)}, so those writes will be refused."
            )
            yield Problem(allows[0].line, cause, "Allow `write` there, if they should be kept.")


def _anyone_may_manage(book: RuleBook) -> bool:
    for anyone in book.holders():
        holder = book.holder(anyone.agent, anyone.roles)  # only `default` can change the policy
        rules = book.concerning(holder, "manage")
        permanent_denies = [rule for rule in with_effect(rules, "deny") if not rule.hours]
        if allowed_cells(with_effect(rules, "allow") + permanent_denies):
            return True
    return False


def _rule_warnings(rule: Rule, coverage: "_Coverage") -> Iterator[tuple[str, str]]:
    """The cause and the suggestion of each warning about one rule."""
    useless = _why_useless(rule, coverage)
    if useless:
        yield useless
    allows = rule.effect == "allow"
    if allows and EVERYONE in rule.roles:
        yield "allows every principal, even one with no role.", "Name the roles that need it."
    if allows and rule.mask == EVERY_CELL and set(MEMORY_OPERATIONS) <= set(rule.operations):
        yield (
            "allows everything on all memories.",
            "Keep only the operations and classifications in use.",
        )
    allows_writing = allows and not _WRITING.isdisjoint(rule.operations)
    if rule.obligations.retention_days and not allows_writing:
        yield (
            "has retention_days, but nothing is written under it.",
            "Move it to a rule that allows write.",
        )


def _why_useless(rule: Rule, coverage: "_Coverage") -> tuple[str, str] | None:
    if rule.hours and not any(situation.matching for situation in situations([rule.hours])):
        return "is dead: its access hours never come.", "Correct access_hours."
    if rule.effect == "allow":
        denies = coverage.covering_rules(rule, "deny")
        if denies:
            cause = f"is dead: all that it allows is denied by {_list_ids(denies)}."
            return cause, "Narrow the deny, or remove this rule."
    others = coverage.covering_rules(rule, rule.effect)
    if others:
        cause = f"is shadowed: it adds nothing to {_list_ids(others)}."
        return cause, "Remove it. If it should narrow them, write a deny."
    return None


def _list_ids(rules: list[Rule]) -> str:
    ids = [quote(rule.id) for rule in dict.fromkeys(rules)]
    listed = ", ".join(ids[:MAX_NAMED_RULES])
    if len(ids) > MAX_NAMED_RULES:
        return f"{listed} and others"
    return listed


class _Coverage:
    """Finds the rules that together match wherever, whenever and for whomever a given rule does."""

    def __init__(self, book: RuleBook) -> None:
        self._book = book
        self._distinct: dict[tuple[Holder, str, str], list[Rule]] = {}

    def covering_rules(self, rule: Rule, effect: str) -> list[Rule]:
        """The rules of this effect that cover `rule`, or none if they leave a part of it."""
        covering = []
        for holder in self._holders_of(rule):
            for operation in rule.operations:
                uncovered = rule.mask
                for other in self._candidates(holder, operation, effect):
                    if other.mask & uncovered and _can_cover(other, rule):
                        covering.append(other)
                        uncovered &= ~other.mask
                        if not uncovered:
                            break
                if uncovered:
                    return []
        return covering

    def _holders_of(self, rule: Rule) -> Iterator[Holder]:
        for holder in single_holders(rule.roles, rule.agents):
            for tenant in rule.tenants or (None,):
                yield holder._replace(tenant=tenant)

    def _candidates(self, holder: Holder, operation: str, effect: str) -> list[Rule]:
        """The holder's rules of this effect, without those that repeat an earlier one."""
        key = (holder, operation, effect)
        if key not in self._distinct:
            first: dict[object, Rule] = {}
            for rule in with_effect(self._book.concerning(holder, operation), effect):
                first.setdefault((rule.mask, rule.hours, rule.purpose, rule.obligations), rule)
            self._distinct[key] = list(first.values())
        return self._distinct[key]


def _can_cover(other: Rule, rule: Rule) -> bool:
    if other.purpose not in (None, rule.purpose):
        return False
    if other.effect == rule.effect:
        # Only a wider rule, or an earlier one as wide, counts. So all the shadowed rules
        # can be removed at once.
        if _precedence(other) >= _precedence(rule):
            return False
        if strictest([other.obligations, rule.obligations]) != other.obligations:
            return False
    if other.hours in (None, rule.hours):
        return True
    for matching, _ in situations([other.hours, rule.hours]):
        if rule.in_force_during(matching) and not other.in_force_during(matching):
            return False
    return True


def _precedence(rule: Rule) -> tuple[int, bool, bool, int]:
    return -rule.mask.bit_count(), rule.purpose is not None, bool(rule.tenants), rule.position
