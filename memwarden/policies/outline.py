"""A policy as plain data, for a screen that says it in words. No I/O."""

from memwarden.model import Json
from memwarden.policies.cells import FILTERS
from memwarden.policies.policy import Policy
from memwarden.policies.rules import Rule


def outline(policy: Policy) -> Json:
    """The roles, rules, purposes and sensitive topics, in the order of the file."""
    book = policy._book
    return {
        "roles": {role: list(parents) for role, parents in book.inherits.items()},
        "rules": [_rule(rule) for rule in book.rules],
        "purposes": {name: purpose._asdict() for name, purpose in book.purposes.items()},
        "sensitive": {topic: rule._asdict() for topic, rule in book.sensitive.items()},
    }


def _rule(rule: Rule) -> Json:
    return {
        "id": rule.id,
        "line": rule.line,
        "effect": rule.effect,
        "roles": list(rule.roles),
        "agents": list(rule.agents),
        "tenants": list(rule.tenants),
        "operations": list(rule.operations),
        "memory": dict(zip(FILTERS, map(list, rule.filters), strict=True)),
        "hours": rule.hours_in_words(),
        "purpose": rule.purpose,
        **rule.obligations._asdict(),
    }
