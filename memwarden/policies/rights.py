"""What one holder may do with one operation: a table from cell to decision. No I/O.

- Only Casbin's verdict allows. Whatever is not in the table is denied.
- A table never changes, and `without` only takes away.
- A reason names rules and attributes, never a principal or content, so principals can share a
  table.
"""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from types import MappingProxyType

from memwarden.model import MEMORY_OPERATIONS, AuditLevel, Cell
from memwarden.policies import enforcer
from memwarden.policies.cells import BIT, EVERY_CELL, cells_in
from memwarden.policies.purposes import CLOSED_PREFIX, MEMORY, opted_out
from memwarden.policies.rules import (
    DEFAULT_DENY,
    FAILED,
    VETOED,
    Obligations,
    Rule,
    allowed_cells,
    cells_by_obligations,
    strictest,
    with_effect,
)


@dataclass(frozen=True, slots=True)
class Decision:
    """Whether a request is allowed, by which rule, and with which obligations."""

    allowed: bool
    rule: str
    reason: str | None = None
    retention_days: float | None = None
    audit_level: AuditLevel = "access"
    needs_justification: bool = False


def obligations_of(decision: Decision) -> Obligations:
    """The obligations that a decision carries."""
    return Obligations(decision.retention_days, decision.audit_level, decision.needs_justification)


_NOT_A_CELL = Decision(
    False, DEFAULT_DENY, "No rule covers this scope, classification, kind and source."
)


@dataclass(frozen=True, slots=True, eq=False)
class Rights:
    """The decisions for one holder and operation.

    `cells` holds the allowed cells, and is the search filter. `any` allows if any cell is allowed,
    with the strictest obligations among them. An operation that is not on memories has no cells,
    and `any` is its decision.
    """

    any: Decision
    cells: frozenset[Cell] = field(default=frozenset(), repr=False)
    _table: Mapping[Cell, Decision] = field(default_factory=dict, repr=False)

    def decide(self, cell: Cell | None = None) -> Decision:
        """The decision for a cell, or `any` without one."""
        if cell is None or not self._table:
            return self.any
        return self._table.get(cell, _NOT_A_CELL)

    def for_request(self, operation: str, cell: Cell | None, *, justified: bool) -> Decision:
        """Like `decide`, but what needs a justification is denied without one.

        With no cell, any allowed cell that needs no justification will do.
        """
        decision = self.decide(cell)
        if justified or not (decision.allowed and decision.needs_justification):
            return decision
        if cell is None:
            for allowed_cell in sorted(self.cells):
                if not self._table[allowed_cell].needs_justification:
                    return self._table[allowed_cell]
        reason = (
            f"The policy allows this {operation} only with a `justification`. Say why you need it."
        )
        return Decision(False, decision.rule, reason, audit_level=decision.audit_level)


BROKEN = Rights(
    Decision(False, FAILED, "The policy could not be evaluated; the gateway's log has the cause.")
)


OPTED_OUT = Decision(
    False,
    CLOSED_PREFIX + MEMORY,
    "The purpose 'memory' is closed for this person, so only working memory is kept about them.",
)


def compile_rights(
    rules: Sequence[Rule], out_of_hours: Sequence[Rule], subjects: Set[str], operation: str
) -> Rights:
    """The table for the rules in force. Those outside their access hours only explain a denial."""
    obligation_masks = cells_by_obligations(rules)
    later_allows = with_effect(out_of_hours, "allow")
    on_memories = operation in MEMORY_OPERATIONS
    table = {}
    for group, allowed, rule_id in enforcer.verdicts(rules, subjects, operation):
        for cell in cells_in(group):
            reason = None
            if not allowed:
                later = _first_matching(later_allows, BIT[cell])
                reason = _reason(rule_id, later, describe_request(operation, cell))
            obligations = obligations_on(obligation_masks, BIT[cell])
            table[cell] = Decision(allowed, rule_id or DEFAULT_DENY, reason, *obligations)
            if not on_memories:
                return Rights(table[cell])  # every cell has the same decision
    return _from_table(table, _overall_denial(rules, later_allows, operation))


def under_choices(
    rights: Rights, closed_rules: Sequence[Rule], closed: Set[str], operation: str
) -> Rights:
    """Apply the opt-out of memory, and name the purpose where a closed rule would have allowed."""
    table = dict(rights._table)
    for cell, decision in rights._table.items():
        rule = _first_matching(closed_rules, BIT[cell])
        if opted_out(closed, operation, cell.kind):
            table[cell] = OPTED_OUT
        elif rule is not None and decision.rule == DEFAULT_DENY:
            reason = (
                f"Rule '{rule.id}' allows {operation} only for the purpose '{rule.purpose}', "
                "which is closed for this person."
            )
            table[cell] = replace(decision, rule=f"{CLOSED_PREFIX}{rule.purpose}", reason=reason)
    if not table:
        return rights
    denial = rights.any
    if denial.allowed:
        denial = OPTED_OUT
    return _from_table(table, denial)


def obligations_on(obligation_masks: Mapping[Obligations, int], cells: int) -> Obligations:
    """The strictest of the obligations that are attached to any of these cells."""
    attached = []
    for obligations, mask in obligation_masks.items():
        if mask & cells:
            attached.append(obligations)
    return strictest(attached)


def _first_matching(rules: Sequence[Rule], cells: int) -> Rule | None:
    for rule in rules:
        if rule.mask & cells:
            return rule
    return None


def _overall_denial(
    rules: Sequence[Rule], later_allows: Sequence[Rule], operation: str
) -> Decision:
    """What to report if no cell is allowed: a deny rule that is to blame, or the missing right."""
    granted = allowed_cells(with_effect(rules, "allow"))
    denying_rule = None
    for rule in with_effect(rules, "deny"):
        if rule.mask & granted or rule.mask == EVERY_CELL:
            denying_rule = rule.id
            break
    later = next(iter(later_allows), None)
    reason = _reason(denying_rule, later, operation)
    audit_level = strictest(rule.obligations for rule in rules).audit_level
    return Decision(False, denying_rule or DEFAULT_DENY, reason, audit_level=audit_level)


def without(rights: Rights, vetoed: frozenset[Cell | None], operation: str) -> Rights:
    """These rights, less what OPA refused. None stands for an operation that is not on memories."""
    table = {}
    for cell, decision in rights._table.items():
        if cell in vetoed:
            decision = _vetoed(decision, operation, cell)
        table[cell] = decision
    return _from_table(table, _vetoed(rights.any, operation, None))


def _vetoed(decision: Decision, operation: str, cell: Cell | None) -> Decision:
    reason = f"OPA does not allow {describe(operation, cell)}."
    return replace(decision, allowed=False, rule=VETOED, reason=reason)


def _from_table(table: dict[Cell, Decision], denial: Decision) -> Rights:
    allowed = {cell: decision for cell, decision in table.items() if decision.allowed}
    if not allowed:
        return Rights(denial, frozenset(), MappingProxyType(table))
    first = next(iter(allowed.values()))
    obligations = strictest(map(obligations_of, allowed.values()))
    overall = Decision(True, first.rule, None, *obligations)
    return Rights(overall, frozenset(allowed), MappingProxyType(table))


def describe_request(operation: str, cell: Cell) -> str:
    """Like `describe`, but leaves the cell out for an operation that is not on memories."""
    if operation in MEMORY_OPERATIONS:
        return describe(operation, cell)
    return operation


def describe(operation: str, cell: Cell | None) -> str:
    """An operation on a cell, in words."""
    if cell is None:
        return operation
    return (
        f"{operation} on {cell.classification} {cell.kind} memories in {cell.scope} scope with "
        f"source {cell.source}"
    )


def _reason(denying_rule: str | None, later: Rule | None, request: str) -> str:
    if denying_rule:
        return f"Rule '{denying_rule}' denies {request}."
    if later:
        hours = later.hours_in_words()
        return f"Rule '{later.id}' allows {request} only during its access hours, {hours}."
    return f"No rule gives this principal the right to {request}."
