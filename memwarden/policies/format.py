"""Version 1 of the policy file.

What is unknown or ambiguous is an error, because a typo must not widen a rule.
"""

import graphlib
import re
import zoneinfo
from collections.abc import Collection
from dataclasses import replace
from functools import cache
from types import MappingProxyType
from typing import Literal, get_args

import regex
from cronsim import CronSimError

from memwarden.model import (
    AUDIT_LEVELS,
    BUILT_IN_PII,
    CLASSIFICATIONS,
    OTHER_OPERATIONS,
    TENANT_NAME,
    TENANT_NAME_RULE,
    PiiAction,
    PiiRule,
    PiiRules,
)
from memwarden.policies.cells import FILTERS, OPERATIONS, mask_of
from memwarden.policies.hours import Hours
from memwarden.policies.purposes import Purposes, read_purpose_name, read_purposes, read_sensitive
from memwarden.policies.reader import Reader, quote, suggest
from memwarden.policies.rules import (
    EVERYONE,
    RESERVED_IDS,
    RESERVED_PREFIX,
    Obligations,
    Rule,
    RuleBook,
)
from memwarden.policies.tree import Node

MAX_TYPE_NAME = 40  # characters
MAX_PATTERN = 2_000  # characters
MAX_REPEATS = 10_000  # `regex` writes counted repeats out when it compiles

TOP_KEYS = ("version", "roles", "rules", "pii", "purposes", "sensitive")
ROLE_KEYS = ("inherits", "description")
RULE_KEYS = (
    "id",
    "description",
    "effect",
    "roles",
    "agents",
    "tenants",
    "operations",
    *FILTERS,
    "access_hours",
    "timezone",
    "retention_days",
    "audit_level",
    "require_justification",
    "purpose",
)
PII_KEYS = ("action", "classification", "pattern", "allow")
EFFECTS: tuple[Literal["allow", "deny"], ...] = ("allow", "deny")
PII_ACTIONS: tuple[PiiAction, ...] = get_args(PiiAction)

_CRON_EXAMPLE = (
    'Write minute, hour, day, month and weekday. "* 9-16 * * mon-fri" is from 09:00 to 16:59, '
    'and "* 22-23,0-5 * * *" is from 22:00 to 05:59.'
)
_TYPE_NAME = re.compile(r"[A-Z][A-Z0-9]*(_[A-Z0-9]+)*")
_COUNTED_REPEAT = re.compile(r"(\)?)\s*\{([0-9]{1,12})")

_Fields = dict[str, Node]
_Inherits = dict[str, tuple[str, ...]]  # each role's parents


def read_policy(reader: Reader) -> RuleBook:
    """Read a whole policy. The result means something only if the reader has no errors."""
    top = reader.top_level("the policy", TOP_KEYS, ("version", "rules"))
    read_version(reader, top.get("version"))
    inherits = _read_roles(reader, top.get("roles"))
    purposes = read_purposes(reader, top.get("purposes"))
    rules: dict[str, Rule] = {}
    for position, node in enumerate(reader.sequence(top.get("rules"), "rules")):
        rule = _read_rule(reader, node, position, inherits, purposes)
        if rule is None:
            continue
        first = rules.setdefault(rule.id.casefold(), rule)
        if first is not rule:
            cause = f"The id {quote(rule.id)} is already on line {first.line}."
            reader.error(node, cause, "Rename one of them.")
    pii = _read_pii(reader, top.get("pii"))
    sensitive = read_sensitive(reader, top.get("sensitive"))
    return RuleBook(inherits, tuple(rules.values()), pii, purposes, sensitive)


def read_version(reader: Reader, node: Node | None) -> None:
    """Note an error if a file gives a version other than 1."""
    version = reader.scalar(node, "version")
    if node and version and version.strip() not in ("1", "1.0"):
        reader.error(node, f"Unknown version {quote(version)}.", "This release reads `version: 1`.")


def _read_roles(reader: Reader, node: Node | None) -> _Inherits:
    entries = reader.entries(node, "roles")
    inherits: _Inherits = {}
    spellings: dict[str, str] = {}
    for name, (key, value) in entries.items():
        if EVERYONE in name or "," in name:
            cause = f"The role {quote(name)} has a * or a comma."
            reader.error(key, cause, "Give each role one plain name.")
        other = spellings.setdefault(name.casefold(), name)
        if other != name:
            cause = f"The roles {quote(other)} and {quote(name)} differ only in case."
            reader.error(key, cause, "Keep one of them.")
        fields = reader.fields(value, f"the role {quote(name)}", ROLE_KEYS)
        reader.scalar(fields.get("description"), "description")
        inherits[name] = _read_parents(reader, fields.get("inherits"), entries)
    try:
        graphlib.TopologicalSorter(inherits).prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        key, _ = entries[cycle[0]]
        cause = f"Roles inherit in a cycle: {' -> '.join(cycle[:20])}."
        reader.error(key, cause, "Remove one of these `inherits`.")
    return inherits


def _read_parents(reader: Reader, node: Node | None, roles: Collection[str]) -> tuple[str, ...]:
    parents = []
    for item in reader.several(node, "inherits", may_be_empty=True):
        parent = reader.name_in(item, "inherits")
        if not parent:
            continue
        if parent in roles:
            parents.append(parent)
        else:
            reader.unknown(item, "role", parent, roles)
    return tuple(dict.fromkeys(parents))


def _read_rule(
    reader: Reader, node: Node, position: int, inherits: _Inherits, purposes: Purposes
) -> Rule | None:
    errors_before = len(reader.errors)
    fields = reader.fields(node, "the rule", RULE_KEYS, ("id", "operations"))
    keys_are_valid = len(reader.errors) == errors_before
    rule_id = reader.name_in(fields.get("id"), "id")
    if rule_id and _is_reserved(rule_id):
        cause = f"The id {quote(rule_id)} is reserved for the gateway."
        reader.error(fields["id"], cause, "Choose another.")
    reader.scalar(fields.get("description"), "description")
    effect = reader.word(fields.get("effect"), "effect", EFFECTS) or "allow"
    roles, agents = _read_roles_and_agents(reader, fields, inherits)
    if "roles" not in fields and "agents" not in fields:
        roles = (EVERYONE,)
        if effect == "allow" and keys_are_valid:
            cause = "This rule allows, but does not say whom."
            reader.error(node, cause, 'Add roles or agents; roles: ["*"] is all.')
    operations = reader.words(fields.get("operations"), "operation", OPERATIONS)
    filters = _read_filters(reader, fields, operations)
    tenants = _read_tenants(reader, fields)
    obligations = _read_obligations(reader, fields)
    hours = _read_hours(reader, fields)
    purpose = read_purpose_name(reader, fields.get("purpose"), purposes)
    if purpose and effect == "deny":
        cause = "A rule that denies has no purpose: it would stop denying where that is closed."
        reader.error(fields["purpose"], cause, "Put the purpose on the rules that allow.")
    if rule_id is None:
        return None
    return Rule(
        id=rule_id,
        position=position,
        line=node.line,
        effect=effect,
        roles=roles,
        agents=agents,
        tenants=tenants,
        operations=operations,
        filters=filters,
        mask=mask_of(filters),
        hours=hours,
        obligations=obligations,
        purpose=purpose,
    )


def _is_reserved(rule_id: str) -> bool:
    folded = rule_id.casefold()
    return folded in RESERVED_IDS or folded.startswith(RESERVED_PREFIX)


def _read_filters(
    reader: Reader, fields: _Fields, operations: tuple[str, ...]
) -> tuple[tuple[str, ...], ...]:
    filters = []
    for key, known in FILTERS.items():
        values = reader.words(fields.get(key), key.removesuffix("s"), known)
        filters.append(values or known)
    used = [key for key in (*FILTERS, "purpose") if key in fields]
    others = [operation for operation in operations if operation in OTHER_OPERATIONS]
    if used and others:
        cause = f"'{used[0]}' filters memories, and cannot narrow {', '.join(others)}."
        reader.error(
            fields[used[0]], cause, "Move those operations to a rule without memory filters."
        )
    return tuple(filters)


def _read_obligations(reader: Reader, fields: _Fields) -> Obligations:
    days = reader.days(fields.get("retention_days"), "retention_days")
    level = reader.word(fields.get("audit_level"), "audit level", AUDIT_LEVELS)
    justification = reader.flag(fields.get("require_justification"), "require_justification")
    return Obligations(days, level or "access", bool(justification))


def _read_tenants(reader: Reader, fields: _Fields) -> tuple[str, ...]:
    tenants = []
    for item in reader.several(fields.get("tenants"), "tenants", may_be_empty=False):
        tenant = read_tenant(reader, item)
        if tenant:
            tenants.append(tenant)
    return tuple(dict.fromkeys(tenants))


def read_tenant(reader: Reader, node: Node | None) -> str | None:
    """A tenant's name, if the node has one."""
    tenant = reader.name_in(node, "tenants")
    if node is not None and tenant and not TENANT_NAME.fullmatch(tenant):
        cause = f"{quote(tenant)} is not a tenant's name, which is {TENANT_NAME_RULE}."
        reader.error(node, cause, "Write several as [a, b]. For all, leave `tenants` out.")
    return tenant


def _read_roles_and_agents(
    reader: Reader, fields: _Fields, inherits: _Inherits
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    agent_nodes = reader.several(fields.get("agents"), "agents", may_be_empty="roles" in fields)
    role_nodes = reader.several(fields.get("roles"), "roles", may_be_empty=bool(agent_nodes))
    roles = []
    for item in role_nodes:
        role = reader.name_in(item, "roles")
        if not role:
            continue
        roles.append(role)
        if role != EVERYONE and role not in inherits:
            reader.unknown(item, "role", role, inherits)
    agents = []
    for item in agent_nodes:
        agent = reader.name_in(item, "agents")
        if not agent:
            continue
        agents.append(agent)
        if agent == EVERYONE or "," in agent:
            cause = f"The agent {quote(agent)} is not one name."
            reader.error(item, cause, 'Write several as [a, b], and everyone as roles: ["*"].')
        elif "*" in agent:
            cause = f"The * in {quote(agent)} is no wildcard: names match whole."
            reader.warn(item, cause, "Use a role.")
    return tuple(dict.fromkeys(roles)), tuple(dict.fromkeys(agents))


@cache
def _zones() -> dict[str, str]:
    """The names of the time zones, by their lower-case form."""
    names = zoneinfo.available_timezones() - {"localtime"}
    return {name.lower(): name for name in sorted(names)}


def _read_zone(reader: Reader, node: Node | None) -> str | None:
    name = reader.name_in(node, "timezone")
    if node is None or not name:
        return None
    zone = _zones().get(name.lower())
    if zone is None:
        reader.error(node, f"Unknown time zone {quote(name)}.", _suggest_zone(name))
    return zone


def _suggest_zone(city: str) -> str:
    ending = "/" + city.lower().replace(" ", "_")
    for lower_case, zone in _zones().items():
        if lower_case.endswith(ending):
            return f"Did you mean '{zone}'?"
    return "Use a name of the IANA database, like Europe/Berlin."


def _read_hours(reader: Reader, fields: _Fields) -> Hours | None:
    zone = _read_zone(reader, fields.get("timezone"))
    expression = reader.name_in(fields.get("access_hours"), "access_hours")
    if expression is None:
        if zone:
            cause = "A timezone does nothing without access_hours."
            reader.warn(fields["timezone"], cause, "Add them, or remove it.")
        return None
    node = fields["access_hours"]
    parts = expression.lower().split()
    if len(parts) != 5:
        reader.error(node, f"access_hours needs 5 fields, and has {len(parts)}.", _CRON_EXAMPLE)
        return None
    try:
        hours = Hours(" ".join(parts), zone or "UTC")
    except CronSimError as error:
        reader.error(node, f"{error} in access_hours.", _CRON_EXAMPLE)
        return None
    minute, _, day, _, weekday = parts
    if minute.isdigit():
        cause = "These access hours match only one minute of each hour."
        reader.warn(node, cause, "Start them with * for all 60.")
    if not day.startswith("*") and not weekday.startswith("*"):
        cause = "With both a day and a weekday, cron matches when either does."
        reader.warn(node, cause, "Set one of them to *.")
    return hours


def _read_pii(reader: Reader, node: Node | None) -> PiiRules:
    pii = dict(BUILT_IN_PII)
    for folded, (key, value) in reader.entries(node, "pii", folded=True).items():
        name = folded.upper()
        errors_before = len(reader.errors)
        fields = reader.fields(value, f"the type {quote(name)}", PII_KEYS)
        keys_are_valid = len(reader.errors) == errors_before
        if not _TYPE_NAME.fullmatch(name) or len(name) > MAX_TYPE_NAME or name == "ERASED":
            hint = (
                f"Use up to {MAX_TYPE_NAME} capitals, digits and underscores, like EMPLOYEE_ID. "
                "ERASED is reserved."
            )
            reader.error(key, f"{quote(name)} cannot be the name of a type.", hint)
        elif name not in BUILT_IN_PII and "pattern" not in fields and keys_are_valid:
            cause = f"{quote(name)} is not built in and has no pattern, so nothing would find it."
            hint = f"Add a pattern, or name a built-in type. {suggest(name, BUILT_IN_PII)}"
            reader.error(key, cause, hint)
        pii[name] = _read_pii_rule(reader, fields, pii.get(name, PiiRule("confidential")))
    return MappingProxyType(pii)


def _read_pii_rule(reader: Reader, fields: _Fields, default: PiiRule) -> PiiRule:
    classification = reader.word(fields.get("classification"), "classification", CLASSIFICATIONS)
    action = reader.word(fields.get("action"), "action", PII_ACTIONS)
    pattern = _read_pattern(reader, fields.get("pattern"))
    allowed = []
    for item in reader.several(fields.get("allow"), "allow", may_be_empty=True):
        text = reader.name_in(item, "allow")
        if text:
            allowed.append(text)
    return replace(
        default,
        classification=classification or default.classification,
        action=action or default.action,
        pattern=pattern,
        allow=tuple(allowed),
    )


def _read_pattern(reader: Reader, node: Node | None) -> str | None:
    pattern = reader.scalar(node, "pattern")
    if node is None or pattern is None:
        return None
    if len(pattern) > MAX_PATTERN or _most_repeats(pattern) > MAX_REPEATS:
        cause = "The pattern is too long, or its counted repeats are too large."
        reader.error(node, cause, "Simplify it.")
    elif "\b" in pattern or pattern.endswith("\n") or pattern[0] in "“‘":
        cause = (
            "The pattern has a backspace (\\b in double quotes), a final line break or "
            "curly quotes."
        )
        reader.error(node, cause, "Write it on one line, in straight single quotes.")
    else:
        _try_pattern(reader, node, pattern)
    return pattern


def _most_repeats(pattern: str) -> int:
    """An upper bound on how often counted repeats multiply a part, as if all groups were nested."""
    group_repeats = 1
    largest_single_repeat = 1
    for closes_group, digits in _COUNTED_REPEAT.findall(pattern):
        count = max(int(digits), 1)
        if closes_group:
            group_repeats *= count
        else:
            largest_single_repeat = max(largest_single_repeat, count)
    return group_repeats * largest_single_repeat


def _try_pattern(reader: Reader, node: Node, pattern: str) -> None:
    try:
        matches_empty_text = regex.compile(pattern).search("", timeout=1)
    except (
        regex.error,
        RecursionError,
        OverflowError,
        ValueError,
        KeyError,
        TimeoutError,
    ) as error:
        cause = f"The pattern is not a regular expression: {error}."
        reader.error(node, cause, "Check its brackets and escapes.")
        return
    if matches_empty_text:
        reader.error(
            node, "The pattern matches empty text.", "Make it need a character: + instead of *."
        )
