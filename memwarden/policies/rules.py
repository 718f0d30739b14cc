"""A policy after parsing: its rules, and which of them concern whom."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from memwarden.errors import Invalid
from memwarden.model import AUDIT_LEVELS, AuditLevel, Json, Operation, PiiRules
from memwarden.policies.hours import Hours

EVERYONE = "*"  # as a role in a rule
DEFAULT_DENY, VETOED, FAILED = "default-deny", "opa", "error"
# An audit entry names these where no rule decided, so no rule may pass for one.
_OF_THE_GATEWAY = ("scope", "subject-binding", "built-in", "authenticated", "refused", "not-found")
RESERVED_IDS = (DEFAULT_DENY, VETOED, FAILED, *_OF_THE_GATEWAY)
RESERVED_PREFIX = "pii."


class Obligations(NamedTuple):
    retention_days: float | None = None
    audit_level: AuditLevel = "access"
    needs_justification: bool = False


def strictest(obligations: Iterable[Obligations]) -> Obligations:
    """The shortest retention, the highest audit level, and a justification if any asks for one."""
    distinct = set(obligations)
    return Obligations(
        min((each.retention_days for each in distinct if each.retention_days is not None), default=None),
        max((each.audit_level for each in distinct), key=AUDIT_LEVELS.index) if distinct else "access",
        any(each.needs_justification for each in distinct),
    )


@dataclass(frozen=True, slots=True, eq=False)
class Rule:
    id: str
    position: int
    line: int
    effect: Literal["allow", "deny"]
    roles: tuple[str, ...]
    agents: tuple[str, ...]
    operations: tuple[Operation, ...]
    filters: tuple[tuple[str, ...], ...]  # in the order of FILTERS; an omitted list is spelt out
    mask: int  # the cells that pass the filters
    hours: Hours | None
    obligations: Obligations

    @property
    def subjects(self) -> list[str]:
        """Roles and agents under prefixes, so that a principal named like a role does not hold it."""
        return [*(f"role:{role}" for role in self.roles), *(f"agent:{agent}" for agent in self.agents)]

    def in_force(self, at: datetime) -> bool:
        return self.hours is None or self.hours.matches(at)

    def awake(self, matching: Set[Hours]) -> bool:
        """Whether the rule is in force at a time when these schedules match and no others."""
        return self.hours is None or self.hours in matching


def allowed_cells(rules: Iterable[Rule]) -> int:
    """What these rules allow together. The tools reason with this; requests are decided by Casbin."""
    masks = {"allow": 0, "deny": 0}
    for rule in rules:
        masks[rule.effect] |= rule.mask
    return masks["allow"] & ~masks["deny"]


def cells_by_obligations(rules: Iterable[Rule]) -> dict[Obligations, int]:
    masks: dict[Obligations, int] = {}
    for rule in rules:
        masks[rule.obligations] = masks.get(rule.obligations, 0) | rule.mask
    return masks


class Holder(NamedTuple):
    """All that rules can see of a principal. Without an agent, it stands for anyone whom no rule names."""

    roles: frozenset[str] = frozenset()
    agent: str | None = None

    def to_json(self) -> Json:
        return {"roles": sorted(self.roles), "agent": self.agent}


class RuleBook:
    def __init__(self, inherits: Mapping[str, Sequence[str]], rules: Sequence[Rule], pii: PiiRules) -> None:
        self.inherits, self.rules, self.pii = inherits, rules, pii
        self.agents = dict.fromkeys(agent for rule in rules for agent in rule.agents).keys()
        self._index: dict[tuple[str, str], list[Rule]] = {}
        for rule in rules:
            for subject in rule.subjects:
                for operation in rule.operations:
                    self._index.setdefault((subject, operation), []).append(rule)

    def holder(self, name: str | None, roles: Iterable[str]) -> Holder:
        return Holder(frozenset(role for role in roles if role in self.inherits), name if name in self.agents else None)

    def holders(self) -> list[Holder]:
        """Someone with no role, then each role alone, then each named agent alone."""
        roles = [Holder(frozenset({role})) for role in self.inherits]
        return [Holder(), *roles, *(Holder(agent=agent) for agent in self.agents)]

    def subjects(self, holder: Holder) -> set[str]:
        """Every name under which a rule reaches the holder, through inheritance of any depth."""
        held, pending = {EVERYONE}, [role for role in holder.roles if role in self.inherits]
        while pending:
            if (role := pending.pop()) not in held:
                held.add(role)
                pending += self.inherits[role]
        return {f"role:{role}" for role in held} | (set() if holder.agent is None else {f"agent:{holder.agent}"})

    def concerning(self, holder: Holder, operation: str) -> list[Rule]:
        """The rules for this holder and operation, in the order of the file."""
        found = {rule for subject in self.subjects(holder) for rule in self._index.get((subject, operation), ())}
        return sorted(found, key=lambda rule: rule.position)


def require_zone(at: datetime) -> None:
    if at.tzinfo is None:
        raise Invalid("The time of a request needs a time zone. Write it like 2026-03-02T09:30:00Z.")
