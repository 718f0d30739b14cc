"""Which real requests a draft would decide differently."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from memwarden.model import Cell, Json, Operation, Principal
from memwarden.policies.policy import Policy

MAX_EXAMPLES = 5


class Recorded(NamedTuple):
    """A request from the audit log. A check is what was asked of the policy and whether it allowed, before any veto.

    A check without a cell asks whether any cell is allowed.
    """

    index: int  # type: ignore[assignment]
    principal: Principal
    at: datetime
    checks: Sequence[tuple[Operation, Cell | None, bool]]


def replay(draft: Policy, requests: Iterable[Recorded]) -> Json:
    """Each request is judged at its own time. Equal differences are one entry, with the first few audit indexes."""
    totals = {"requests": 0, "changed": 0, "newly_allowed": 0, "newly_denied": 0}
    groups: dict[object, Json] = {}
    for index, principal, at, checks in requests:
        directions = set()
        for operation, cell, was_allowed in dict.fromkeys(checks):
            decision = draft.rights(principal, operation, at).decide(cell)
            if decision.allowed == was_allowed:
                continue
            directions.add("newly_allowed" if decision.allowed else "newly_denied")
            group = groups.setdefault(
                (principal.name, principal.roles, operation, cell, decision.rule),
                {
                    "principal": {"name": principal.name, "roles": sorted(principal.roles)},
                    "operation": operation,
                    "memory": cell and cell._asdict(),
                    "allowed": decision.allowed,
                    "rule": decision.rule,
                    "reason": decision.reason,
                    "count": 0,
                    "examples": [],
                },
            )
            group["count"] += 1
            if len(group["examples"]) < MAX_EXAMPLES:
                group["examples"].append(index)
        for key in ("requests", *directions, *(["changed"] if directions else [])):
            totals[key] += 1
    return {**totals, "differences": sorted(groups.values(), key=lambda each: (not each["allowed"], -each["count"]))}
