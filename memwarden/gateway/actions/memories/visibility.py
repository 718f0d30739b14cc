"""Fetch memories by id for a caller. Absent, erased, expired and unreadable all look alike from outside."""

from collections.abc import Collection
from typing import NoReturn

from memwarden.errors import NotFound
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.sealer import Opened
from memwarden.model import Operation
from memwarden.stores import reading

NOT_FOUND = "There is no such memory, or this credential may not read it."


def fetch(access: Access, operation: Operation, memory_id: str) -> Opened:
    """The newest version, once `operation` on it is allowed."""
    return fetch_all(access, operation, [memory_id])[0]


def fetch_all(access: Access, operation: Operation, ids: Collection[str]) -> list[Opened]:
    heads = reading.heads(access.database, ids)
    if len(heads) < len(set(ids)):
        hide(access, operation, "No such memory.")
    for row, _ in heads.values():
        label, handles, on_label = (
            row.label,
            row.handles,
            access.rights(operation).decide(row.label.cell),
        )
        decision = access.decide(operation, label, handles)
        lacks_only_a_reason = on_label.allowed and decision.rule == on_label.rule
        if not (decision.allowed or lacks_only_a_reason or access.may("read", label, handles)):
            access.entry.check(operation, label.cell, on_label.allowed)
            access.entry.aimed_at(row)
            access.refuse(operation, decision.rule, decision.reason or "", NotFound(NOT_FOUND))
    opened = access.records.open([head.record for head in heads.values()])
    if len(opened) < len(heads):
        hide(access, operation, "The memory's key is destroyed.")
    for one in opened:
        if reason := why_hidden(access, one._replace(withheld=heads[one.record.id].withheld)):
            access.entry.aimed_at(heads[one.record.id].record)
            hide(access, operation, reason)
        if not access.may(operation, one.record.label, one.record.subjects):
            access.entry.aimed_at(heads[one.record.id].record)
        access.require_on(operation, one.record.label, one.record.subjects)
    by_id = {one.record.id: one for one in opened}
    return [by_id[memory_id] for memory_id in dict.fromkeys(ids)]


def why_hidden(access: Access, opened: Opened) -> str | None:
    """Why no agent may see a memory now, whatever the policy says."""
    record = opened.record
    if record.expires_at is not None and record.expires_at <= access.now:
        return "The memory has expired."
    if opened.withheld or access.people.closed(record.subjects):
        return "The memory is restricted, or is being erased."
    if record.content["state"] == "review":
        return "The memory waits for review."
    return None


def hide(access: Access, operation: Operation, reason: str) -> NoReturn:
    access.refuse(operation, "not-found", reason, NotFound(NOT_FOUND))
