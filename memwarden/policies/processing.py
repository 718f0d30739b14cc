"""What a policy says about the processing in one tenant, for the record of processing. No I/O."""

from memwarden.model import MEMORY_OPERATIONS, Json, Operation
from memwarden.policies.cells import EVERY_CELL, boxes
from memwarden.policies.policy import Policy
from memwarden.policies.questions import access_given_by
from memwarden.policies.rules import Holder, single_holders

# The operations that show a memory's words.
_SHOWING: tuple[Operation, ...] = (
    "read",
    "search",
    "search_all",
    "reveal",
    "export",
    "review",
    "audit_detail",
)


def who_may_see(policy: Policy, tenant: str) -> list[Json]:
    """Each role and named agent that may ever see memories. Equal rights share an entry."""
    book = policy._book
    entries: list[Json] = []
    for holder in (Holder(), *single_holders(book.inherits, book.agents)):
        own: list[Json] = []
        for operation in _SHOWING:
            rules = book.concerning(holder._replace(tenant=tenant), operation)
            access = access_given_by(rules, EVERY_CELL)
            if access is None:
                continue
            for entry in own:
                if access.items() <= entry.items():
                    entry["operations"].append(operation)
                    break
            else:
                own.append({**holder.to_json(), "operations": [operation], **access})
        entries += own
    return entries


def rules_by_purpose(policy: Policy, tenant: str) -> dict[str | None, list[str]]:
    """The ids of the rules that allow something on memories. None has those without a purpose."""
    found: dict[str | None, list[str]] = {}
    for rule in policy._book.rules:
        on_memories = not set(rule.operations).isdisjoint(MEMORY_OPERATIONS)
        if rule.effect == "allow" and on_memories and rule.holds_in(tenant):
            found.setdefault(rule.purpose, []).append(rule.id)
    return found


def retention_rules(policy: Policy, tenant: str) -> list[Json]:
    """The rules that limit how long what is written under them is kept."""
    found = []
    for rule in policy._book.rules:
        days = rule.obligations.retention_days
        if days is not None and "write" in rule.operations and rule.holds_in(tenant):
            found.append({"rule": rule.id, "days": days, "cells": boxes(rule.mask)})
    return found
