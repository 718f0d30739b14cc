"""Casbin decides; this module asks it and writes the answers down as a table.

Casbin's time grows with its rows, so it is given only the rules that can decide something for one holder and
operation, and is asked once for each group of cells that those rules cannot tell apart.

Casbin can fail open. These invariants close each known way:
- an effect is exactly `allow` or `deny` (Casbin ignores a row that says `Deny`);
- the caller is never passed under its own name, and roles and agents have prefixes;
- inheritance arrives flattened (Casbin stops following it after ten levels, and would miss a deny);
- values are compared whole, never as patterns;
- an allow counts only if Casbin names the row that gave it (with no rows, it matches against empty strings).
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
m = among(r.scope, p.scopes) && among(r.classification, p.classifications) && among(r.kind, p.kinds) \
&& among(r.source, p.sources) && among(r.operation, p.operations) && g(r.sub, p.sub)
"""
CALLER = "caller"
_ONE_AT_A_TIME = threading.Lock()  # Casbin parses its matcher with `ast`, which is not thread-safe in Python 3.11


def build(rules: Sequence[Rule], subjects: Set[str]) -> casbin.Enforcer:
    """An enforcer of these rules, in which CALLER goes by these subjects."""
    enforcer = casbin.Enforcer(casbin.Enforcer.new_model(text=MODEL))
    enforcer.add_function("among", lambda value, values: value in values.split())
    # Casbin names the first deny or the last allow. In this order, either is the first of its effect in the file.
    for rule in sorted(rules, key=lambda rule: (0, rule.position) if rule.effect == "deny" else (1, -rule.position)):
        subject = next((name for name in rule.subjects if name in subjects), rule.subjects[0])
        enforcer.add_policy(rule.id, subject, *map(" ".join, (rule.operations, *rule.filters)), rule.effect)
        if subject in subjects:
            enforcer.add_grouping_policy(CALLER, subject)
    return enforcer


def verdicts(rules: Sequence[Rule], subjects: Set[str], operation: str) -> Iterator[tuple[int, bool, str | None]]:
    """For each group of cells: the group, whether it is allowed, and the deciding rule's id if one matched."""
    deciding, covered = [], {"allow": 0, "deny": 0}
    for rule in rules:
        if rule.mask & ~covered[rule.effect]:
            deciding.append(rule)
            covered[rule.effect] |= rule.mask
    enforcer = build(deciding, subjects)
    for group in split(EVERY_CELL, (rule.mask for rule in deciding)):
        with _ONE_AT_A_TIME:
            allowed, row = enforcer.enforce_ex(CALLER, operation, *CELLS[lowest_bit(group)])
        yield group, allowed is True and bool(row), row[0] if row else None
