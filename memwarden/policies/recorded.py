"""Which real requests a draft would decide differently."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from memwarden.model import Cell, Json, Operation, Principal
from memwarden.policies.cells import BIT, boxes
from memwarden.policies.policy import Policy

MAX_EXAMPLES = 5


class Recorded(NamedTuple):
    """A request from the audit log. A check is what was asked of the policy and whether it allowed, before any veto.

    A check without a cell asks whether any cell is allowed. A filter is the set of cells that the policy let a
    search, list or reveal reach.
    """

    index: int  # type: ignore[assignment]
    principal: Principal
    at: datetime
    checks: Sequence[tuple[Operation, Cell | None, bool]]
    filters: Sequence[tuple[Operation, frozenset[Cell]]] = ()
    justified: bool = True


def replay(draft: Policy, requests: Iterable[Recorded]) -> Json:
    """Each request is judged at its own time. Equal differences are one entry, with the first few audit indexes."""
    totals = {"requests": 0, "changed": 0, "newly_allowed": 0, "newly_denied": 0, "refiltered": 0}
    groups: dict[object, Json] = {}
    refiltered: dict[object, Json] = {}
    for request in requests:
        index, principal, at, checks, _, justified = request
        who, directions = {"name": principal.name, "roles": sorted(principal.roles)}, set()
        for operation, gained, lost in _filter_changes(draft, request):
            directions.add("refiltered")
            if (change := (principal, operation, gained, lost)) not in refiltered:
                cells = {"gained": boxes(gained), "lost": boxes(lost)}
                refiltered[change] = {"principal": who, "operation": operation, **cells, "count": 0, "examples": []}
            _note(refiltered[change], index)
        for operation, cell, was_allowed in dict.fromkeys(checks):
            decision = draft.rights(principal, operation, at).for_request(operation, cell, justified=justified)
            if decision.allowed == was_allowed:
                continue
            directions.add("newly_allowed" if decision.allowed else "newly_denied")
            group = groups.setdefault(
                (principal.name, principal.roles, operation, cell, decision.rule),
                {
                    "principal": who,
                    "operation": operation,
                    "memory": cell and cell._asdict(),
                    "allowed": decision.allowed,
                    "rule": decision.rule,
                    "reason": decision.reason,
                    "count": 0,
                    "examples": [],
                },
            )
            _note(group, index)
        for key in ("requests", *directions, *(["changed"] if directions else [])):
            totals[key] += 1
    differences = sorted(groups.values(), key=lambda each: (not each["allowed"], -each["count"]))
    return {**totals, "differences": differences, "filters": list(refiltered.values())}


def _filter_changes(draft: Policy, request: Recorded) -> Iterator[tuple[Operation, int, int]]:
    """The cells gained and lost by a filter that the draft still allows. The log cannot say what they then held."""
    for operation, before in request.filters:
        after = draft.rights(request.principal, operation, request.at).cells
        if after and (old := _mask(before)) != (new := _mask(after)):
            yield operation, new & ~old, old & ~new


@lru_cache(256)
def _mask(cells: frozenset[Cell]) -> int:
    return sum(BIT[cell] for cell in cells)


def _note(group: Json, index: int) -> None:
    group["count"] += 1
    if len(group["examples"]) < MAX_EXAMPLES:
        group["examples"].append(index)
