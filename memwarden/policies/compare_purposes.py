"""What `diff` needs to know of purposes and sensitive topics."""

from collections.abc import Iterator
from itertools import combinations, product

from memwarden.model import CATEGORIES, CLASSIFICATIONS, Json
from memwarden.policies.purposes import CONSENT, Choices, SensitiveRule
from memwarden.policies.rules import Obligations, RuleBook


def telling_choices(old: RuleBook, new: RuleBook) -> Iterator[Choices]:
    """The choices of a few people, among whom every gained right and lost obligation shows.

    A gained right needs one new rule to be in force, so it also shows for someone who refused
    every other purpose. A lost obligation needs one old rule besides, so two purposes are enough.
    """
    bound = [rule for rule in (*old.rules, *new.rules) if rule.purpose]
    names = sorted({rule.purpose or "" for rule in bound})
    if not names:
        return
    most = 1
    if any(rule.obligations != Obligations() for rule in (*old.rules, *new.rules)):
        most = 2
    for size in range(most + 1):
        for spared in combinations(names, size):
            refused = {name: False for name in names if name not in spared}
            for agrees in product((False, True), repeat=size):
                agreed = {name: True for name, yes in zip(spared, agrees, strict=True) if yes}
                yield refused | agreed


def purpose_changes(old: RuleBook, new: RuleBook) -> list[Json]:
    """The changes of basis. Leaving consent opens a purpose for all who never chose."""
    changes = []
    for name, purpose in new.purposes.items():
        if name not in old.purposes or old.purposes[name].basis == purpose.basis:
            continue
        was = old.purposes[name].basis
        change = "changed"
        if was == CONSENT:
            change = "loosened"
        elif purpose.basis == CONSENT:
            change = "tightened"
        changes.append(_entry(change, name, "basis", was, purpose.basis))
    return changes


def sensitive_changes(old: RuleBook, new: RuleBook) -> list[Json]:
    """The changes in how each sensitive topic is treated."""
    changes = []
    for category in CATEGORIES:
        before = old.sensitive.get(category, SensitiveRule())
        after = new.sensitive.get(category, SensitiveRule())
        for key, order in (("classification", CLASSIFICATIONS), ("action", ("label", "reject"))):
            if key == "classification" and after.action == "reject":
                continue  # nothing is stored, so its classification opens nothing
            was = getattr(before, key)
            now = getattr(after, key)
            if order.index(now) < order.index(was):
                changes.append(_entry("loosened", category, key, was, now))
            elif now != was:
                changes.append(_entry("tightened", category, key, was, now))
    return changes


def _entry(change: str, name: str, key: str, was: object, now: object) -> Json:
    return {"change": change, "type": name, "key": key, "old": was, "new": now}
