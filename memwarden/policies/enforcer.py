"""Casbin decides; this module asks it and writes the answers down as a table.

Casbin's time grows with its rows, so it is given only the rules that can decide something for
one holder and operation. It is asked once for each group of cells that those rules treat alike.

Casbin can fail open. These invariants close each known way:
- an effect is exactly `allow` or `deny` (Casbin ignores a row that says `Deny`);
- the caller is never passed under its own name, and roles and agents have prefixes;
- inheritance arrives flattened (Casbin stops after ten levels, and would miss a deny);
- values are compared whole, never as patterns;
- an allow counts only if Casbin names the row that gave it (with no rows, it matches against
  empty strings).
"""

import threading
from collections.abc import Iterator, Sequence, Set

import casbin

from memwarden.policies.cells import CELLS, EVERY_CELL, lowest_bit, split
from memwarden.policies.rules import Rule

MODEL = """
[request_definition]
r = sub, operation, scope, classification, kind, source
[policy_definition]
p = id, sub, operations, scopes, classifications, kinds, sources, eft
[role_definition]
g = _, _
[policy_effect]
e = some(where (p.eft == allow)) && !some(where (p.eft == deny))
[matchers]
m = among(r.scope, p.scopes) && among(r.classification, p.classifications) \
&& among(r.kind, p.kinds) && among(r.source, p.sources) && among(r.operation, p.operations) \
&& g(r.sub, p.sub)
"""
CALLER = "caller"

# Casbin parses its matcher with `ast`, which is not thread-safe in Python 3.11.
_ENFORCE_LOCK = threading.Lock()


def build(rules: Sequence[Rule], subjects: Set[str]) -> casbin.Enforcer:
    """An enforcer of these rules, in which CALLER holds these subjects."""
    enforcer = casbin.Enforcer(casbin.Enforcer.new_model(text=MODEL))
    enforcer.add_function("among", lambda value, values: value in values.split())
    for rule in sorted(rules, key=_row_order):
        subject = _row_subject(rule, subjects)
        value_lists = map(" ".join, (rule.operations, *rule.filters))
        enforcer.add_policy(rule.id, subject, *value_lists, rule.effect)
        if subject in subjects:
            enforcer.add_grouping_policy(CALLER, subject)
    return enforcer


def verdicts(
    rules: Sequence[Rule], subjects: Set[str], operation: str
) -> Iterator[tuple[int, bool, str | None]]:
    """For each group of cells: its mask, whether it is allowed, and the deciding rule's id."""
    deciding = _deciding_rules(rules)
    enforcer = build(deciding, subjects)
    masks = [rule.mask for rule in deciding]
    for group in split(EVERY_CELL, masks):
        cell = CELLS[lowest_bit(group)]
        with _ENFORCE_LOCK:
            allowed, row = enforcer.enforce_ex(CALLER, operation, *cell)
        if row:
            yield group, allowed is True, row[0]
        else:
            yield group, False, None


def _deciding_rules(rules: Sequence[Rule]) -> list[Rule]:
    """The rules that match some cell which no earlier rule of the same effect matches."""
    deciding = []
    covered = {"allow": 0, "deny": 0}
    for rule in rules:
        if rule.mask & ~covered[rule.effect]:
            deciding.append(rule)
            covered[rule.effect] |= rule.mask
    return deciding


def _row_order(rule: Rule) -> tuple[int, int]:
    """Casbin names the first deny or the last allow. In this order, that is the file's first."""
    if rule.effect == "deny":
        return 0, rule.position
    return 1, -rule.position


def _row_subject(rule: Rule, held: Set[str]) -> str:
    """A row has one subject: one that the caller holds, if the rule names any."""
    for subject in rule.subjects:
        if subject in held:
            return subject
    return rule.subjects[0]
