"""Version 1 of the policy file. What is unknown or ambiguous is an error, because a typo must not widen a rule."""

import graphlib
import math
import re
import zoneinfo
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
    PiiAction,
    PiiRule,
    PiiRules,
)
from memwarden.policies.cells import FILTERS, OPERATIONS, mask_of
from memwarden.policies.hours import Hours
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

MAX_PATTERN = 2_000  # characters
MAX_REPEATS = 10_000  # `regex` writes counted repeats out when it compiles

TOP_KEYS = ("version", "roles", "rules", "pii")
ROLE_KEYS = ("inherits", "description")
RULE_KEYS = (
    *("id", "description", "effect", "roles", "agents", "operations", *FILTERS),
    *("access_hours", "timezone", "retention_days", "audit_level", "require_justification"),
)
PII_KEYS = ("action", "classification", "pattern", "allow")
EFFECTS: tuple[Literal["allow", "deny"], ...] = ("allow", "deny")
PII_ACTIONS: tuple[PiiAction, ...] = get_args(PiiAction)

_CRON_EXAMPLE = 'Write minute, hour, day, month and weekday, like "* 9-17 * * mon-fri" or "* 22-23,0-5 * * *".'


def read_policy(reader: Reader) -> RuleBook:
    """The result means something only if the reader has no errors afterwards."""
    top = reader.fields(reader.root, "the policy", TOP_KEYS, ("version", "rules")) if reader.root else {}
    read_version(reader, top.get("version"))
    inherits = _roles(reader, top.get("roles"))
    rules: dict[str, Rule] = {}
    for position, node in enumerate(reader.sequence(top.get("rules"), "rules")):
        rule = _rule(reader, node, position, inherits)
        if rule and (first := rules.setdefault(rule.id.casefold(), rule)) is not rule:
            reader.error(node, f"The id {quote(rule.id)} is already on line {first.line}.", "Rename one of them.")
    return RuleBook(inherits, tuple(rules.values()), _pii(reader, top.get("pii")))


def read_version(reader: Reader, node: Node | None) -> None:
    if node and (version := reader.scalar(node, "version")) and version.strip() not in ("1", "1.0"):
        reader.error(node, f"Unknown version {quote(version)}.", "This release reads `version: 1`.")


def _roles(reader: Reader, node: Node | None) -> dict[str, tuple[str, ...]]:
    entries = reader.entries(node, "roles")
    inherits: dict[str, tuple[str, ...]] = {}
    spellings: dict[str, str] = {}
    for name, (key, value) in entries.items():
        if EVERYONE in name or "," in name:
            reader.error(key, f"The role {quote(name)} has a * or a comma.", "Give each role one plain name.")
        if (other := spellings.setdefault(name.casefold(), name)) != name:
            reader.error(key, f"The roles {quote(other)} and {quote(name)} differ only in case.", "Keep one of them.")
        fields = reader.fields(value, f"the role {quote(name)}", ROLE_KEYS)
        reader.scalar(fields.get("description"), "description")
        parents: dict[str, None] = {}
        for item in reader.several(fields.get("inherits"), "inherits", may_be_empty=True):
            if (parent := reader.name_in(item, "inherits")) in entries:
                parents[str(parent)] = None
            elif parent:
                reader.unknown(item, "role", parent, entries)
        inherits[name] = tuple(parents)
    try:
        graphlib.TopologicalSorter(inherits).prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        cause = f"Roles inherit in a cycle: {' -> '.join(cycle[:20])}."
        reader.error(entries[cycle[0]][0], cause, "Remove one of these `inherits`.")
    return inherits


def _rule(reader: Reader, node: Node, position: int, inherits: dict[str, tuple[str, ...]]) -> Rule | None:
    errors = len(reader.errors)
    fields = reader.fields(node, "the rule", RULE_KEYS, ("id", "operations"))
    well_keyed = len(reader.errors) == errors
    rule_id = reader.name_in(fields.get("id"), "id")
    if rule_id and (rule_id.casefold() in RESERVED_IDS or rule_id.casefold().startswith(RESERVED_PREFIX)):
        reader.error(fields["id"], f"The id {quote(rule_id)} is reserved for the gateway.", "Choose another.")
    reader.scalar(fields.get("description"), "description")
    effect = reader.word(fields.get("effect"), "effect", EFFECTS) or "allow"
    roles, agents = _who(reader, fields, inherits)
    if "roles" not in fields and "agents" not in fields:
        roles = (EVERYONE,)
        if effect == "allow" and well_keyed:
            reader.error(node, "This rule allows, but does not say whom.", 'Add roles or agents; roles: ["*"] is all.')
    operations = reader.words(fields.get("operations"), "operation", OPERATIONS)
    filters = tuple(reader.words(fields.get(key), key[:-1], known) or known for key, known in FILTERS.items())
    used = [key for key in FILTERS if key in fields]
    if used and (others := [operation for operation in operations if operation in OTHER_OPERATIONS]):
        cause = f"'{used[0]}' filters memories, and cannot narrow {', '.join(others)}."
        reader.error(fields[used[0]], cause, "Move those operations to a rule without memory filters.")
    obligations = Obligations(
        reader.days(fields.get("retention_days"), "retention_days"),
        reader.word(fields.get("audit_level"), "audit level", AUDIT_LEVELS) or "access",
        reader.flag(fields.get("require_justification"), "require_justification") or False,
    )
    hours = _hours(reader, fields)
    if rule_id is None:
        return None
    mask = mask_of(filters)
    return Rule(rule_id, position, node.line, effect, roles, agents, operations, filters, mask, hours, obligations)


def _who(
    reader: Reader, fields: dict[str, Node], inherits: dict[str, tuple[str, ...]]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    roles, agents = [], []
    agent_nodes = reader.several(fields.get("agents"), "agents", may_be_empty="roles" in fields)
    for item in reader.several(fields.get("roles"), "roles", may_be_empty=bool(agent_nodes)):
        if role := reader.name_in(item, "roles"):
            roles.append(role)
            if role != EVERYONE and role not in inherits:
                reader.unknown(item, "role", role, inherits)
    for item in agent_nodes:
        if agent := reader.name_in(item, "agents"):
            agents.append(agent)
            if agent == EVERYONE or "," in agent:
                cause = f"The agent {quote(agent)} is not one name."
                reader.error(item, cause, 'Write several as [a, b], and everyone as roles: ["*"].')
            elif "*" in agent:
                reader.warn(item, f"The * in {quote(agent)} is no wildcard: names match whole.", "Use a role.")
    return tuple(dict.fromkeys(roles)), tuple(dict.fromkeys(agents))


@cache
def _zones() -> dict[str, str]:
    return {zone.lower(): zone for zone in sorted(zoneinfo.available_timezones() - {"localtime"})}


def _hours(reader: Reader, fields: dict[str, Node]) -> Hours | None:
    zone = reader.name_in(fields.get("timezone"), "timezone")
    if zone and zone.lower() not in _zones():
        close = [name for name in _zones().values() if name.lower().endswith("/" + zone.lower().replace(" ", "_"))]
        hint = f"Did you mean '{close[0]}'?" if close else "Use a name of the IANA database, like Europe/Berlin."
        reader.error(fields["timezone"], f"Unknown time zone {quote(zone)}.", hint)
        zone = None
    if (expression := reader.name_in(fields.get("access_hours"), "access_hours")) is None:
        if zone:
            reader.warn(fields["timezone"], "A timezone does nothing without access_hours.", "Add them, or remove it.")
        return None
    node, parts = fields["access_hours"], expression.lower().split()
    if len(parts) != 5:
        reader.error(node, f"access_hours needs 5 fields, and has {len(parts)}.", _CRON_EXAMPLE)
        return None
    try:
        hours = Hours(" ".join(parts), _zones()[zone.lower()] if zone else "UTC")
    except CronSimError as error:
        reader.error(node, f"{error} in access_hours.", _CRON_EXAMPLE)
        return None
    if parts[0].isdigit():
        reader.warn(node, "These access hours match only one minute of each hour.", "Start them with * for all 60.")
    if not parts[2].startswith("*") and not parts[4].startswith("*"):
        reader.warn(node, "With both a day and a weekday, cron matches when either does.", "Set one of them to *.")
    return hours


def _pii(reader: Reader, node: Node | None) -> PiiRules:
    pii = dict(BUILT_IN_PII)
    for folded, (key, value) in reader.entries(node, "pii", folded=True).items():
        name, errors = folded.upper(), len(reader.errors)
        fields = reader.fields(value, f"the type {quote(name)}", PII_KEYS)
        if not re.fullmatch(r"[A-Z][A-Z0-9]*(_[A-Z0-9]+)*", name) or len(name) > 40 or name == "ERASED":
            hint = "Use up to 40 capitals, digits and underscores, like EMPLOYEE_ID. ERASED is reserved."
            reader.error(key, f"{quote(name)} cannot be the name of a type.", hint)
        elif name not in BUILT_IN_PII and "pattern" not in fields and len(reader.errors) == errors:
            hint = f"Add a pattern, or name a built-in type. {suggest(name, BUILT_IN_PII)}"
            reader.error(key, f"{quote(name)} is not built in and has no pattern, so nothing would find it.", hint)
        base = pii.get(name, PiiRule("confidential"))
        allowed = reader.several(fields.get("allow"), "allow", may_be_empty=True)
        pii[name] = replace(
            base,
            classification=reader.word(fields.get("classification"), "classification", CLASSIFICATIONS)
            or base.classification,
            action=reader.word(fields.get("action"), "action", PII_ACTIONS) or base.action,
            pattern=_pattern(reader, fields.get("pattern")),
            allow=tuple(text for item in allowed if (text := reader.name_in(item, "allow"))),
        )
    return MappingProxyType(pii)


def _pattern(reader: Reader, node: Node | None) -> str | None:
    if node is None or (pattern := reader.scalar(node, "pattern")) is None:
        return None
    counts = [
        (group, int(count) or 1) for group, count in re.findall(r"(\)?)\s*\{([0-9]{1,12})", pattern[:MAX_PATTERN])
    ]
    repeats = math.prod(n for group, n in counts if group) * max((n for group, n in counts if not group), default=1)
    if len(pattern) > MAX_PATTERN or repeats > MAX_REPEATS:
        reader.error(node, "The pattern is too long, or its counted repeats are too large.", "Simplify it.")
    elif "\b" in pattern or pattern.endswith("\n") or pattern[0] in "“‘":
        cause = "The pattern has a backspace (\\b in double quotes), a final line break or curly quotes."
        reader.error(node, cause, "Write it on one line, in straight single quotes.")
    else:
        try:
            if regex.compile(pattern).search("", timeout=1):
                reader.error(node, "The pattern matches empty text.", "Make it need a character: + instead of *.")
        except (regex.error, RecursionError, OverflowError, ValueError, KeyError, TimeoutError) as error:
            reader.error(node, f"The pattern is not a regular expression: {error}.", "Check its brackets and escapes.")
    return pattern
