"""Which real requests a draft would decide differently."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from memwarden.model import Cell, Json, Operation, Principal
from memwarden.policies.cells import BIT, boxes
from memwarden.policies.policy import Policy
from memwarden.policies.purposes import Choices
from memwarden.policies.rights import Decision
from memwarden.policies.rules import describe_principal

MAX_EXAMPLES = 5


class Recorded(NamedTuple):
    """A request from the audit log.

    A check is what was asked of the policy and whether it allowed, before any veto. A check without
    a cell asks whether any cell is allowed. A filter is the set of cells that the policy let a
    search, list or reveal reach. `people` has the choices that each person whom it concerned had
    made by then.
    """

    index: int  # type: ignore[assignment]
    principal: Principal
    at: datetime
    checks: Sequence[tuple[Operation, Cell | None, bool]]
    filters: Sequence[tuple[Operation, frozenset[Cell]]] = ()
    justified: bool = True
    people: Sequence[Choices] = ()

    def decision(self, policy: Policy, operation: Operation, cell: Cell | None) -> Decision:
        """How a policy decides one of the checks. Choices bear only on a check with a cell."""
        closed: frozenset[str] = frozenset()
        if cell is not None:
            closed = policy.closed_for(self.people)
        rights = policy.rights(self.principal, operation, self.at, closed)
        return rights.for_request(operation, cell, justified=self.justified)

    def reach(self, policy: Policy, operation: Operation) -> frozenset[Cell]:
        """The cells of these people's memories that a policy lets the operation reach."""
        closed = policy.closed_for(self.people)
        return policy.rights(self.principal, operation, self.at, closed).cells


def replay(draft: Policy, requests: Iterable[Recorded]) -> Json:
    """Judge each request by the draft, at the request's own time, and report what changes.

    Equal differences are one entry, with a count and the first few audit indexes.
    """
    totals = {"requests": 0, "changed": 0, "newly_allowed": 0, "newly_denied": 0, "refiltered": 0}
    decisions: dict[object, Json] = {}
    filters: dict[object, Json] = {}
    for request in requests:
        changes = _compare_filters(draft, request, filters)
        changes |= _compare_checks(draft, request, decisions)
        totals["requests"] += 1
        if changes:
            totals["changed"] += 1
        for change in changes:
            totals[change] += 1
    differences = sorted(decisions.values(), key=lambda each: (not each["allowed"], -each["count"]))
    return {**totals, "differences": differences, "filters": list(filters.values())}


def _compare_checks(draft: Policy, request: Recorded, found: dict[object, Json]) -> set[str]:
    """Add the checks that the draft decides otherwise to `found`. Return the kinds of change."""
    principal = request.principal
    changes = set()
    for operation, cell, was_allowed in dict.fromkeys(request.checks):
        decision = request.decision(draft, operation, cell)
        if decision.allowed == was_allowed:
            continue
        changes.add("newly_allowed" if decision.allowed else "newly_denied")
        key = (principal.name, principal.roles, principal.tenant, operation, cell, decision.rule)
        if key not in found:
            memory = cell._asdict() if cell else None
            found[key] = _new_entry(
                principal,
                operation,
                memory=memory,
                allowed=decision.allowed,
                rule=decision.rule,
                reason=decision.reason,
            )
        _count(found[key], request.index)
    return changes


def _compare_filters(draft: Policy, request: Recorded, found: dict[object, Json]) -> set[str]:
    """Add the filters that the draft changes, but still allows, to `found`.

    Only the cells gained and lost are reported: the log cannot say which memories they held.
    """
    changes = set()
    for operation, old_cells in request.filters:
        old = _mask(old_cells)
        new = _mask(request.reach(draft, operation))
        if new == old or not draft.rights(request.principal, operation, request.at).cells:
            continue
        changes.add("refiltered")
        gained = new & ~old
        lost = old & ~new
        key = (request.principal, operation, gained, lost)
        if key not in found:
            found[key] = _new_entry(
                request.principal, operation, gained=boxes(gained), lost=boxes(lost)
            )
        _count(found[key], request.index)
    return changes


@lru_cache(256)
def _mask(cells: frozenset[Cell]) -> int:
    return sum(BIT[cell] for cell in cells)


def _new_entry(principal: Principal, operation: Operation, **details: object) -> Json:
    return {
        "principal": describe_principal(principal),
        "operation": operation,
        **details,
        "count": 0,
        "examples": [],
    }


def _count(entry: Json, index: int) -> None:
    entry["count"] += 1
    if len(entry["examples"]) < MAX_EXAMPLES:
        entry["examples"].append(index)
