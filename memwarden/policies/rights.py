"""What one holder may do with one operation: a table from cell to decision. No I/O.

- Only Casbin's verdict allows. Whatever is not in the table is denied.
- A table never changes, and `without` only takes away.
- A reason names rules and attributes, never a principal or content, so principals can share a table.
"""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from types import MappingProxyType

from memwarden.model import MEMORY_OPERATIONS, AuditLevel, Cell
from memwarden.policies import enforcer
from memwarden.policies.cells import BIT, EVERY_CELL, cells_in
from memwarden.policies.rules import (
    DEFAULT_DENY,
    FAILED,
    VETOED,
    Obligations,
    Rule,
    allowed_cells,
    cells_by_obligations,
    strictest,
)


@dataclass(frozen=True, slots=True)
class Decision:
    allowed: bool
    rule: str
    reason: str | None = None
    retention_days: float | None = None
    audit_level: AuditLevel = "access"
    needs_justification: bool = False


def obligations_of(decision: Decision) -> Obligations:
    return Obligations(decision.retention_days, decision.audit_level, decision.needs_justification)


_NOT_A_CELL = Decision(False, DEFAULT_DENY, "No rule covers this scope, classification, kind and source.")


@dataclass(frozen=True, slots=True, eq=False)
class Rights:
    """`cells` is the search filter. `any` allows if any cell is allowed, with the strictest obligations among them.

    An operation that is not on memories has no cells, and `any` is its decision.
    """

    any: Decision
    cells: frozenset[Cell] = field(default=frozenset(), repr=False)
    _table: Mapping[Cell, Decision] = field(default_factory=dict, repr=False)

    def decide(self, cell: Cell | None = None) -> Decision:
        if cell is None or not self._table:
            return self.any
        return self._table.get(cell, _NOT_A_CELL)

    def for_request(self, operation: str, cell: Cell | None, *, justified: bool) -> Decision:
        """`decide`, but what needs a justification is denied without one. With no cell, any other cell will do."""
        decision = self.decide(cell)
        if justified or not (decision.allowed and decision.needs_justification):
            return decision
        reason = f"The policy allows this {operation} only with a `justification`. Say why you need it."
        free = (self._table[one] for one in sorted(self.cells) if not self._table[one].needs_justification)
        refusal = Decision(False, decision.rule, reason, audit_level=decision.audit_level)
        return next(free, refusal) if cell is None else refusal


BROKEN = Rights(Decision(False, FAILED, "The policy could not be evaluated; the gateway's log has the cause."))


def compile_rights(rules: Sequence[Rule], asleep: Sequence[Rule], subjects: Set[str], operation: str) -> Rights:
    """The table for the rules in force. Those `asleep`, outside their access hours, only explain a denial."""
    binding = cells_by_obligations(rules)
    waiting = [rule for rule in asleep if rule.effect == "allow"]
    on_memories = operation in MEMORY_OPERATIONS
    table = {}
    for group, allowed, rule_id in enforcer.verdicts(rules, subjects, operation):
        for cell in cells_in(group):
            bit = BIT[cell]
            obligations = strictest(each for each, mask in binding.items() if mask & bit)
            later = None if rule_id else next((rule for rule in waiting if rule.mask & bit), None)
            reason = None if allowed else _reason(rule_id, later, describe(operation, cell if on_memories else None))
            table[cell] = Decision(allowed, rule_id or DEFAULT_DENY, reason, *obligations)
            if not on_memories:
                return Rights(table[cell])
    return _from_table(table, _overall_denial(rules, waiting, operation))


def _overall_denial(rules: Sequence[Rule], waiting: Sequence[Rule], operation: str) -> Decision:
    """What to report if no cell is allowed: a deny rule that took away what was given, or else the missing right."""
    given = allowed_cells(rule for rule in rules if rule.effect == "allow")
    denies = (rule for rule in rules if rule.effect == "deny" and (rule.mask & given or rule.mask == EVERY_CELL))
    culprit = next((rule.id for rule in denies), None)
    reason = _reason(culprit, next(iter(waiting), None), operation)
    return Decision(False, culprit or DEFAULT_DENY, reason, None, strictest(r.obligations for r in rules).audit_level)


def without(rights: Rights, vetoed: frozenset[Cell | None], operation: str) -> Rights:
    """These rights, less what OPA refused. None stands for an operation that is not on memories."""

    def refuse(decision: Decision, cell: Cell | None) -> Decision:
        return replace(decision, allowed=False, rule=VETOED, reason=f"OPA does not allow {describe(operation, cell)}.")

    table = {cell: refuse(each, cell) if cell in vetoed else each for cell, each in rights._table.items()}
    return _from_table(table, refuse(rights.any, None))


def _from_table(table: dict[Cell, Decision], denial: Decision) -> Rights:
    allowed = {cell: decision for cell, decision in table.items() if decision.allowed}
    if not allowed:
        return Rights(denial, frozenset(), MappingProxyType(table))
    first = next(iter(allowed.values()))
    overall = Decision(True, first.rule, None, *strictest(map(obligations_of, allowed.values())))
    return Rights(overall, frozenset(allowed), MappingProxyType(table))


def describe(operation: str, cell: Cell | None) -> str:
    if cell is None:
        return operation
    return f"{operation} on {cell.classification} {cell.kind} memories in {cell.scope} scope with source {cell.source}"


def _reason(denying_rule: str | None, later: Rule | None, request: str) -> str:
    if denying_rule:
        return f"Rule '{denying_rule}' denies {request}."
    if later:
        return f"Rule '{later.id}' allows {request} only during its access hours, {later.hours}."
    return f"No rule gives this principal the right to {request}."
