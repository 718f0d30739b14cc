"""Answers about the policy."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from memwarden.client.answers.audit import PolicyEvaluation
from memwarden.model import AuditLevel, Classification, Json, Kind, Scope, Source

Coverage = Literal["all", "some", "none"]

# A JSON Schema. Some of its keys are no Python names, so it cannot be written as a class.
PolicyFileSchema = TypedDict(
    "PolicyFileSchema",
    {
        "$schema": str,
        "$defs": Json,
        "title": str,
        "description": str,
        "type": str,
        "properties": Json,
        "required": list[str],
        "additionalProperties": bool,
    },
    total=False,
)


class PolicyVersion(TypedDict):
    """Who applied a version of the policy, and when."""

    version: int
    applied_by: str
    applied_at: str
    same_as: NotRequired[int | None]  # in the history: the first version with this text


class PolicyText(PolicyVersion):
    """A version of the policy, as YAML."""

    text: str


class PolicyHistory(TypedDict):
    """The versions of the policy, newest first."""

    versions: list[PolicyVersion]


class PolicyProblem(TypedDict):
    """An error or a warning."""

    line: int
    cause: str
    suggestion: str


class PolicyCheck(TypedDict):
    """The problems of a policy file. It is `ok` if it could be applied."""

    file: str
    ok: bool
    errors: list[PolicyProblem]
    more_errors: bool
    warnings: list[PolicyProblem]
    roles: int
    rules: int
    outline: NotRequired[Json]


class Cells(TypedDict):
    """A set of memories, written like the filters of a rule."""

    scopes: list[Scope]
    classifications: list[Classification]
    kinds: list[Kind]
    sources: list[Source]


class Holder(TypedDict):
    """Whoever has these roles, or is this agent."""

    roles: list[str]
    agent: str | None
    tenant: NotRequired[str]  # absent: in any tenant, unless its own rules say otherwise


class ChangeHours(TypedDict):
    """The access hours inside and outside of which a change holds."""

    inside: list[str]
    outside: list[str]
    example: str
    in_words: dict[str, str]


class RightChange(TypedDict):
    """A right that is gained or lost, or an obligation that is loosened or tightened."""

    change: Literal["gained", "loosened", "lost", "tightened"]
    obligation: str | None
    old: Any
    new: Any
    who: list[Holder]
    operations: list[str]
    cells: list[Cells]
    when: ChangeHours | None
    choices: dict[str, bool] | None


class PiiChange(TypedDict):
    """A change in how one type of value is treated."""

    change: Literal["loosened", "tightened"]
    type: str
    key: str
    old: str | list[str] | None
    new: str | list[str] | None


class SectionChange(TypedDict):
    """A change in a purpose's basis, or in how a sensitive topic is treated. `type` names it."""

    change: Literal["loosened", "tightened", "changed"]
    type: str
    key: str
    old: str | None
    new: str | None


class PolicyDiff(TypedDict):
    """Every difference between two policies. `gains` says whether anything opens."""

    gains: bool
    changes: list[RightChange]
    pii: list[PiiChange]
    purposes: list[SectionChange]
    sensitive: list[SectionChange]
    roles_added: list[str]
    roles_removed: list[str]


class AppliedPolicy(TypedDict):
    """The result of applying a policy. `version` is the one in force afterwards."""

    version: int
    base_version: int
    applied: bool
    changed: bool
    locks_out_admins: bool
    diff: PolicyDiff
    keys_of_removed_roles: dict[str, int]
    warnings: list[PolicyProblem]


class CaseResult(TypedDict):
    """The result of one test case."""

    name: str
    line: int
    passed: bool
    failure: str | None


class RuleCoverage(TypedDict):
    """How many rules the cases reach, and the ids of the others."""

    rules: int
    covered: int
    uncovered: list[str]


class CaseResults(TypedDict):
    """The results of a policy's test cases."""

    file: str
    ok: bool
    passed: int
    failed: int
    cases: list[CaseResult]
    coverage: RuleCoverage


class TimedRule(TypedDict):
    """A rule that holds only during its access hours."""

    rule: str
    effect: str
    hours: str


class AllowedHolder(Holder):
    """A role or an agent that may do a thing, and by which rules."""

    rules: list[str]
    cells: list[Cells]
    hours: list[TimedRule]
    purposes: list[str]


class WhoCan(TypedDict):
    """Who may do an operation on the described memories."""

    operation: str
    memory: Cells
    holders: list[AllowedHolder]


class MatrixRow(Holder):
    """One holder's rights: `memories[scope][operation][classification]`, `other[operation]`."""

    memories: dict[str, dict[str, dict[str, Coverage]]]
    other: dict[str, Coverage]
    rules: list[str]
    by_hours: dict[str, list[Cells]]  # by operation: where the right comes and goes
    by_choice: dict[str, list[Cells]]  # by operation: where it rests on a purpose


class RightsMatrix(TypedDict):
    """The rights of each role and named agent at one time."""

    at: str
    rows: list[MatrixRow]
    outline: Json  # the policy's roles, rules, purposes and sensitive topics


class AskingPrincipal(TypedDict):
    """Who asks."""

    name: str
    roles: list[str]
    tenant: NotRequired[str]


class RuleOutcome(TypedDict):
    """The decision for some of the described memories."""

    allowed: bool
    rule: str
    reason: str | None
    retention_days: float | None
    audit_level: AuditLevel
    needs_justification: bool
    line: int | None
    hours: NotRequired[str]  # the rule's, in words
    cells: list[Cells]


class NearMiss(TypedDict):
    """A rule that would allow the request, but for the conditions in `only_for`."""

    rule: str
    line: int
    only_for: dict[str, list[str]]
    hours: NotRequired[str]  # in words


class Explanation(TypedDict):
    """Why a described request is allowed or denied."""

    principal: AskingPrincipal
    unknown_roles: list[str]
    operation: str
    memory: Cells
    at: str
    closed_purposes: list[str]
    allowed: bool
    verdict: Literal["allowed", "partly allowed", "denied"]
    outcomes: list[RuleOutcome]
    nearest_misses: list[NearMiss]


class ExplainedEntry(PolicyEvaluation):
    """Why a logged request was allowed or denied."""

    index: int
    timestamp: str
    agent_id: str
    operation: str
    action: str
    decided_by: str
    checks: list[Explanation]


class ReplayedRequests(TypedDict):
    """Logged requests of one kind. `examples` has the audit indexes of the first few."""

    principal: AskingPrincipal
    operation: str
    count: int
    examples: list[int]


class ChangedDecision(ReplayedRequests):
    """Requests that the draft would decide differently."""

    memory: dict[str, str] | None
    allowed: bool
    rule: str
    reason: str | None


class ChangedFilter(ReplayedRequests):
    """Searches that the draft would filter differently."""

    gained: list[Cells]
    lost: list[Cells]


class PolicyReplay(TypedDict):
    """What a draft policy would have changed for the logged requests."""

    requests: int
    changed: int
    newly_allowed: int
    newly_denied: int
    refiltered: int
    vetoed_by_opa: int
    differences: list[ChangedDecision]
    filters: list[ChangedFilter]
