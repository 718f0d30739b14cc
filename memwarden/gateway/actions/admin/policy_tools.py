"""Questions about a policy. Sending policy text needs `manage`; the one in force, `audit` too."""

from collections.abc import Iterator
from datetime import datetime
from functools import partial
from typing import cast

import orjson
from pydantic import Field

from memwarden import policies
from memwarden.audit import Filter
from memwarden.audit.entries import tenant_of
from memwarden.errors import Invalid, NotFound
from memwarden.gateway.actions.memories import topics
from memwarden.gateway.core import tenants
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.choices import latest
from memwarden.gateway.core.fields import Name, Request, TenantName, Time
from memwarden.gateway.core.registry import action
from memwarden.gateway.core.tables import credentials
from memwarden.model import (
    DAY,
    DEFAULT_TENANT,
    Cell,
    Classification,
    Json,
    Kind,
    Operation,
    Principal,
    Scope,
    Source,
    from_micros,
    tenant_name,
    to_micros,
)
from memwarden.policies import Choices, Policy, Recorded
from memwarden.stores import partitions

_FILTERING = ("search", "search_all", "read", "reveal")
# These actions ask for such a right, and reach no memory.
_WITHOUT_A_FILTER = ("mint_token", "redact")


class Draft(Request):
    text: str
    """A policy, as YAML."""


class MaybeDraft(Request):
    text: str | None = None
    """A policy, as YAML. By default, the one in force."""


class Check(Draft):
    outline: bool = False
    """Also answer with the rules, purposes and sensitive topics of a valid policy."""


class Cases(MaybeDraft):
    cases: str
    """The test cases, as YAML."""


class Comparison(Draft):
    old: str | None = None
    """The policy to compare with. By default, the one in force."""


class Replay(Draft):
    days: float = Field(7, gt=0, le=36_500)
    only_this_change: bool = False
    """Compare the draft with the policy in force, and not with each request's own version."""


class Doing(MaybeDraft):
    operation: Operation
    scope: Scope | None = None
    """Like the classification, kind and source: left out, it means every one."""
    classification: Classification | None = None
    kind: Kind | None = None
    source: Source | None = None

    def memory(self) -> Json:
        """What the request says of the memory."""
        return {field: getattr(self, field) for field in Cell._fields}


class Described(Doing):
    agent: Name | None = None
    """The principal's name."""
    roles: list[Name] | None = Field(None, max_length=1000)
    """By default, the roles that the principal's API keys have."""
    tenant: TenantName = DEFAULT_TENANT
    """The principal's tenant, for rules that name `tenants`."""
    at: Time | None = None
    choices: dict[Name, bool] = Field(default_factory=dict, max_length=1000)
    """What the memory's subject has chosen, by purpose. By default, nothing."""


class Logged(Request):
    index: int = Field(ge=0, lt=2**63)


class Matrix(MaybeDraft):
    at: Time | None = None


@action("GET /v1/policy/schema")
def policy_schema(access: Access, request: Request) -> Json:
    """The JSON Schema of the policy file, for editors."""
    access.require("manage", "audit")
    return cast(Json, orjson.loads(policies.POLICY_SCHEMA))


@action("POST /v1/policy/check", slow=True, installation=True)
def check_policy(access: Access, request: Check) -> Json:
    """Errors and warnings, each with its line, cause and a suggestion.

    `ok` says whether it could be applied.
    """
    access.require("manage")
    report = policies.check(request.text)
    if request.outline and report["ok"]:
        report["outline"] = policies.outline(Policy.parse(request.text))
    return report


@action("POST /v1/policy/test", slow=True, installation=True)
def run_policy_cases(access: Access, request: Cases) -> Json:
    """Run test cases, and name the rules that none reaches. No cases is a failure."""
    access.require("manage")
    return policies.run_cases(_chosen(access, request.text), request.cases)


@action("POST /v1/policy/diff", slow=True, installation=True)
def diff_policy(access: Access, request: Comparison) -> Json:
    """Every right gained or lost, and every obligation loosened or tightened.

    `gains` says if anything opens.
    """
    new = _chosen(access, request.text)
    return policies.diff(_chosen(access, request.old), new)


@action("POST /v1/policy/who-can", slow=True, installation=True)
def who_can(access: Access, request: Doing) -> Json:
    """Each role and named agent that may do this at any time."""
    return policies.who_can(_chosen(access, request.text), request.operation, request.memory())


@action("POST /v1/policy/matrix", slow=True, installation=True)
def policy_matrix(access: Access, request: Matrix) -> Json:
    """By role or named agent, scope, operation and classification: `all`, `some` or `none`.

    A named agent has the roles of its API keys.
    """
    policy = _chosen(access, request.text)
    matrix = policies.matrix(policy, _moment(access, request.at), partial(_roles_of, access))
    return matrix | {"outline": policies.outline(policy)}


@action("POST /v1/policy/explain", slow=True, installation=True)
def explain_request(access: Access, request: Described) -> Json:
    """The rule that decides a described request, or the nearest misses."""
    policy = _chosen(access, request.text)
    principal = _described_principal(access, request)
    moment = _moment(access, request.at)
    memory = request.memory()
    return policies.explain(policy, principal, request.operation, memory, moment, [request.choices])


@action("GET /v1/audit/{index}/explain", slow=True)
def explain_entry(access: Access, request: Logged) -> Json:
    """Why a logged request was allowed or denied, under the policy of that moment.

    `decided_by` is `policy`, or what else settled it: `opa`, `scope`, `subject-binding`,
    `choice`, `credential`, `justification`, `built-in`, `authenticated`, or `refused` when the
    request was allowed and then failed.
    """
    access.require("audit")
    entries, _ = access.log.find(Filter(index=request.index), 1)
    if not entries:
        raise NotFound(
            "The audit log has no entry with that index. `memwarden audit log` lists them."
        )
    entry = entries[0]
    evaluation = entry["policy_evaluation"]
    policy = access.policies.version(evaluation["policy_version"])
    asked = _recorded(entry)._replace(people=_choices_then(access, entry))
    explained = []
    if _went_through_the_policy(entry):
        for operation, cell, _ in asked.checks:
            people = asked.people if cell else ()
            explained.append(
                policies.explain(policy, asked.principal, operation, cell, asked.at, people)
            )
    access.entry.facts = {"index": request.index}
    return {
        **{name: entry[name] for name in ("index", "timestamp", "agent_id", "operation", "action")},
        **evaluation,
        "decided_by": _decided_by(entry, explained),
        "checks": explained,
    }


@action("POST /v1/policy/replay", slow=True, installation=True)
def replay_policy(access: Access, request: Replay) -> Json:
    """Which logged requests a draft would decide, or filter, differently.

    It shows what principals did, so it needs `audit` as well as `manage`.
    """
    draft = _chosen(access, request.text)
    access.require("audit")
    access.log.extend()
    since = max(0, access.now - int(request.days * DAY))
    vetoed = 0

    def requests() -> Iterator[Recorded]:
        nonlocal vetoed
        for entry in access.log.whole().scan(Filter(since=since)):
            if not _went_through_the_policy(entry):
                continue
            evaluation = entry["policy_evaluation"]
            if evaluation["policy_id"] == "opa":
                vetoed += 1
            then = access.policy
            if not request.only_this_change:
                then = access.policies.version(evaluation["policy_version"])
            yield _as_the_policy_saw_it(entry, then, _choices_then(access, entry))

    return policies.replay(draft, requests()) | {"vetoed_by_opa": vetoed}


def _chosen(access: Access, text: str | None) -> Policy:
    if text is None:
        access.require("manage", "audit")
        return access.policy
    access.require("manage")
    return Policy.parse(text)


def _described_principal(access: Access, request: Described) -> Principal:
    if request.roles is not None:
        return Principal(request.agent or "", frozenset(request.roles), tenant=request.tenant)
    if request.agent is None:
        raise Invalid("Say who asks: give `roles`, `agent` or both.")
    stored = _stored_principal(access, request.agent, request.tenant)
    if stored is None:
        raise NotFound(
            "No API key was issued to that principal, so its roles are not known. "
            "Give its `roles` (--role) too."
        )
    return stored


def _stored_principal(access: Access, name: str, tenant: str) -> Principal | None:
    services = access.job_services()
    tenant_id = tenant
    if tenant != DEFAULT_TENANT:
        tenant_id = tenants.existing(services, tenant).id
    return credentials.principal(services.database.for_tenant(tenant_id), name)


def _roles_of(access: Access, name: str, tenant: str) -> frozenset[str]:
    try:
        stored = _stored_principal(access, name, tenant)
    except NotFound:  # a rule may name a tenant that does not exist yet
        return frozenset()
    if stored is None:
        return frozenset()
    return stored.roles


def _moment(access: Access, at: int | None) -> datetime:
    if at is None:
        return access.moment
    moment = from_micros(at)
    if not 1970 <= moment.year < 9999:
        raise Invalid("`at` must lie between the years 1970 and 9998.")
    return moment


def _went_through_the_policy(entry: Json) -> bool:
    """Only the built-in callers have no credential."""
    return entry["credential"] is not None and bool(entry["checks"])


def _recorded(entry: Json) -> Recorded:
    checks = []
    for check in entry["checks"]:
        allowed = check.startswith("+")
        operation, _, cell = check[1:].partition(":")
        checks.append((operation, Cell(*cell.split("/")) if cell else None, allowed))
    tenant = entry["facts"].get("by_tenant") or tenant_name(tenant_of(entry))
    principal = Principal(entry["agent_id"], frozenset(entry["roles"]), tenant=tenant)
    at = datetime.fromisoformat(entry["timestamp"])
    return Recorded(entry["index"], principal, at, checks, justified="justified" in entry["facts"])


def _choices_then(access: Access, entry: Json) -> list[Choices]:
    """What each person whom an entry concerns had chosen by then. Erased choices read as none."""
    evaluation = entry["policy_evaluation"]
    if not entry["subjects"] and evaluation["policy_id"].startswith(policies.CLOSED_PREFIX):
        return [{}]  # someone who had no key yet
    try:
        services = access.job_services().for_tenant(tenant_of(entry))
    except NotFound:
        return []
    known = access.policies.version(evaluation["policy_version"]).purposes
    moment = to_micros(datetime.fromisoformat(entry["timestamp"]))
    people: list[Choices] = []
    for partition in partitions.read(services.database, entry["subjects"]).values():
        history = services.records.choices.of(partition).history
        earlier = [one for one in history if (one.at, one.entry) < (moment, entry["id"])]
        people.append(latest(one for one in earlier if one.purpose in known))
    return people


def _as_the_policy_saw_it(entry: Json, then: Policy, people: list[Choices]) -> Recorded:
    """Ask that moment's policy again: the log includes OPA's veto, which no draft changes."""
    logged = _recorded(entry)._replace(people=people)
    checks = []
    filters = []
    filtered = entry["policy_evaluation"]["allowed"] and entry["action"] not in _WITHOUT_A_FILTER
    for operation, cell, _ in logged.checks:
        decision = logged.decision(then, operation, cell)
        checks.append((operation, cell, decision.allowed))
        if filtered and cell is None and operation in _FILTERING:
            filters.append((operation, logged.reach(then, operation)))
    return logged._replace(checks=checks, filters=filters)


def _decided_by(entry: Json, explained: list[Json]) -> str:
    if entry["operation"] == "authenticate":
        return "credential"
    evaluation = entry["policy_evaluation"]
    rule = evaluation["policy_id"]
    if rule in (
        "opa",
        "scope",
        "subject-binding",
        "built-in",
        "authenticated",
        "refused",
    ):
        return str(rule)
    if rule.startswith(policies.CLOSED_PREFIX) and not evaluation["allowed"]:
        return "choice"
    if rule == "not-found" or rule.startswith(("pii.", topics.RULE_PREFIX)):
        return "refused"
    if evaluation["allowed"]:
        return "policy"
    for check in explained:
        for outcome in check["outcomes"]:
            if outcome["rule"] == rule and outcome["allowed"]:
                return "justification"  # the only way in which an allow rule denies
    return "policy"
