"""A policy after parsing: its rules, and which of them concern whom."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from memwarden.errors import Invalid
from memwarden.model import (
    AUDIT_LEVELS,
    DEFAULT_TENANT,
    AuditLevel,
    Json,
    Operation,
    PiiRules,
    Principal,
)
from memwarden.policies.hours import Hours
from memwarden.policies.purposes import Purposes, Sensitive

EVERYONE = "*"  # as a role in a rule
DEFAULT_DENY = "default-deny"
VETOED = "opa"
FAILED = "error"
# An audit entry names these where no rule decided, so no rule may pass for one.
_GATEWAY_IDS = ("scope", "subject-binding", "built-in", "authenticated", "refused", "not-found")
RESERVED_IDS = (DEFAULT_DENY, VETOED, FAILED, *_GATEWAY_IDS)
RESERVED_PREFIX = "pii."


class Obligations(NamedTuple):
    """What a rule demands of the requests that it matches."""

    retention_days: float | None = None
    audit_level: AuditLevel = "access"
    needs_justification: bool = False


def strictest(obligations: Iterable[Obligations]) -> Obligations:
    """The shortest retention, the highest audit level, and a justification if any asks for one."""
    distinct = set(obligations)
    if not distinct:
        return Obligations()
    retentions = []
    levels = []
    needs_justification = False
    for each in distinct:
        if each.retention_days is not None:
            retentions.append(each.retention_days)
        levels.append(each.audit_level)
        needs_justification |= each.needs_justification
    highest_level = max(levels, key=AUDIT_LEVELS.index)
    return Obligations(min(retentions, default=None), highest_level, needs_justification)


@dataclass(frozen=True, slots=True, eq=False)
class Rule:
    """One rule of the policy file."""

    id: str
    position: int
    line: int
    effect: Literal["allow", "deny"]
    roles: tuple[str, ...]
    agents: tuple[str, ...]
    tenants: tuple[str, ...]  # none means every tenant
    operations: tuple[Operation, ...]
    filters: tuple[tuple[str, ...], ...]  # in the order of FILTERS; an omitted list is spelt out
    mask: int  # the cells that pass the filters
    hours: Hours | None
    obligations: Obligations
    purpose: str | None

    @property
    def subjects(self) -> list[str]:
        """Its roles and agents, prefixed so that a principal named like a role does not hold it."""
        roles = [f"role:{role}" for role in self.roles]
        agents = [f"agent:{agent}" for agent in self.agents]
        return roles + agents

    def holds_in(self, tenant: str | None) -> bool:
        """Whether the rule concerns a tenant. None stands for any that no rule names."""
        return not self.tenants or tenant in self.tenants

    def hours_in_words(self) -> str | None:
        """Its access hours, if it has any."""
        if self.hours is None:
            return None
        return self.hours.in_words()

    def in_force(self, at: datetime) -> bool:
        """Whether the rule's access hours, if it has any, include this time."""
        return self.hours is None or self.hours.matches(at)

    def in_force_during(self, matching: Set[Hours]) -> bool:
        """Whether the rule is in force at a time when these schedules match and no others."""
        return self.hours is None or self.hours in matching


def rules_in_force(rules: Iterable[Rule], matching: Set[Hours]) -> list[Rule]:
    """The rules that are in force at a time when these schedules match and no others."""
    return [rule for rule in rules if rule.in_force_during(matching)]


def schedules_of(rules: Iterable[Rule]) -> frozenset[Hours]:
    """The distinct access hours of these rules."""
    return frozenset(rule.hours for rule in rules if rule.hours)


def with_effect(rules: Iterable[Rule], effect: str) -> list[Rule]:
    """The rules that allow, or those that deny."""
    return [rule for rule in rules if rule.effect == effect]


def allowed_cells(rules: Iterable[Rule]) -> int:
    """The mask that these rules allow together. Only tools use it: Casbin decides requests."""
    masks = {"allow": 0, "deny": 0}
    for rule in rules:
        masks[rule.effect] |= rule.mask
    return masks["allow"] & ~masks["deny"]


def cells_by_obligations(rules: Iterable[Rule]) -> dict[Obligations, int]:
    """For each distinct set of obligations, the mask of the cells to which the rules attach it."""
    masks: dict[Obligations, int] = {}
    for rule in rules:
        masks[rule.obligations] = masks.get(rule.obligations, 0) | rule.mask
    return masks


class Holder(NamedTuple):
    """All that rules can see of a principal. With no agent, it is anyone whom no rule names."""

    roles: frozenset[str] = frozenset()
    agent: str | None = None
    tenant: str | None = None  # None for any that no rule names

    def to_json(self) -> Json:
        """The holder as reports show it."""
        shown: Json = {"roles": sorted(self.roles), "agent": self.agent}
        if self.tenant is not None:
            shown["tenant"] = self.tenant
        return shown


class RuleBook:
    """The roles, rules and PII rules of one policy, indexed by whom they concern."""

    def __init__(
        self,
        inherits: Mapping[str, Sequence[str]],
        rules: Sequence[Rule],
        pii: PiiRules,
        purposes: Purposes,
        sensitive: Sensitive,
    ) -> None:
        self.inherits = inherits
        self.rules = rules
        self.pii = pii
        self.purposes = purposes
        self.sensitive = sensitive
        self.agents: dict[str, None] = {}  # those that rules name, in the order of the file
        self.tenants: dict[str, None] = {}  # likewise
        self._index: dict[tuple[str, str], list[Rule]] = {}
        for rule in rules:
            self.agents.update(dict.fromkeys(rule.agents))
            self.tenants.update(dict.fromkeys(rule.tenants))
            for subject in rule.subjects:
                for operation in rule.operations:
                    self._index.setdefault((subject, operation), []).append(rule)

    def without(self, closed: Set[str]) -> "RuleBook":
        """The same, less the rules whose purpose is closed."""
        rules = [rule for rule in self.rules if rule.purpose not in closed]
        return RuleBook(self.inherits, rules, self.pii, self.purposes, self.sensitive)

    def holder(
        self, name: str | None, roles: Iterable[str], tenant: str = DEFAULT_TENANT
    ) -> Holder:
        """Reduce a principal to the roles, the name and the tenant that the policy knows."""
        holder = Holder(frozenset(roles).intersection(self.inherits))
        if name in self.agents:
            holder = holder._replace(agent=name)
        if tenant in self.tenants:
            holder = holder._replace(tenant=tenant)
        return holder

    def holders(self) -> list[Holder]:
        """Someone with no role, then each role alone, then each named agent alone.

        Then the same in each named tenant, if one of that tenant's own rules reaches them.
        """
        anywhere = [Holder(), *single_holders(self.inherits, self.agents)]
        holders = list(anywhere)
        for tenant in self.tenants:
            reached: set[str] = set()
            for rule in self.rules:
                if tenant in rule.tenants:
                    reached.update(rule.subjects)
            for holder in anywhere:
                if not reached.isdisjoint(self.subjects(holder)):
                    holders.append(holder._replace(tenant=tenant))
        return holders

    def subjects(self, holder: Holder) -> set[str]:
        """Every name under which a rule reaches the holder, through inheritance of any depth."""
        subjects = {f"role:{EVERYONE}"}
        pending = [role for role in holder.roles if role in self.inherits]
        while pending:
            role = pending.pop()
            if f"role:{role}" not in subjects:
                subjects.add(f"role:{role}")
                pending.extend(self.inherits[role])
        if holder.agent is not None:
            subjects.add(f"agent:{holder.agent}")
        return subjects

    def concerning(self, holder: Holder, operation: str) -> list[Rule]:
        """The rules for this holder and operation, in the order of the file."""
        found: set[Rule] = set()
        for subject in self.subjects(holder):
            found.update(self._index.get((subject, operation), ()))
        found = {rule for rule in found if rule.holds_in(holder.tenant)}
        return sorted(found, key=lambda rule: rule.position)


def single_holders(roles: Iterable[str], agents: Iterable[str]) -> list[Holder]:
    """A holder for each role alone, then one for each agent alone."""
    holders = []
    for role in roles:
        holders.append(Holder(roles=frozenset({role})))
    for agent in agents:
        holders.append(Holder(agent=agent))
    return holders


def describe_principal(principal: Principal) -> Json:
    """A principal as reports show it."""
    shown: Json = {"name": principal.name, "roles": sorted(principal.roles)}
    if principal.tenant != DEFAULT_TENANT:
        shown["tenant"] = principal.tenant
    return shown


def require_zone(at: datetime) -> None:
    """Raise `Invalid` for a time without a time zone."""
    if at.tzinfo is None:
        raise Invalid(
            "The time of a request needs a time zone. Write it like 2026-03-02T09:30:00Z."
        )
