"""Fetch memories by id for a caller. Absent, erased, expired and unreadable all look alike."""

from collections.abc import Collection, Iterable
from typing import NoReturn

from memwarden.errors import NotFound
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.sealer import Opened
from memwarden.model import Operation
from memwarden.stores import reading
from memwarden.stores.record import SealedRecord, shared_partition

NOT_FOUND = "There is no such memory, or this credential may not read it."


def fetch(access: Access, operation: Operation, memory_id: str) -> Opened:
    """The newest version, once `operation` on it is allowed."""
    return fetch_all(access, operation, [memory_id])[0]


def fetch_all(access: Access, operation: Operation, ids: Collection[str]) -> list[Opened]:
    """The newest version of each memory, once `operation` on all of them is allowed.

    1. Before anything is opened, hide what the caller may not know to exist.
    2. Hide what is shredded, expired, restricted or in review.
    3. Require the operation. Only now can a refusal tell that the memory exists.
    """
    heads = reading.heads(access.database, ids)
    if len(heads) < len(set(ids)):
        hide(access, operation, "No such memory.")
    rows = [head.record for head in heads.values()]
    for row in rows:
        _hide_unless_known(access, operation, row)  # 1

    memories = access.records.open(rows)
    if len(memories) < len(rows):
        hide(access, operation, "The memory's key is destroyed.")  # 2
    by_id = {}
    for opened in memories:
        record = opened.record
        head = heads[record.id]
        reason = why_hidden(access, opened._replace(withheld=head.withheld))
        if reason is not None:
            access.entry.aimed_at(head.record)
            hide(access, operation, reason)
        if not access.may(operation, record.label, record.subjects):
            access.entry.aimed_at(head.record)
        access.require_on(operation, record.label, record.subjects)  # 3
        by_id[record.id] = opened
    return [by_id[memory_id] for memory_id in dict.fromkeys(ids)]


def readable_versions(
    access: Access, operation: Operation, rows: Iterable[SealedRecord | None]
) -> list[Opened]:
    """Open earlier versions of memories whose newest version the caller may see.

    Each must also pass on its own label, subjects and expiry. None is skipped.
    """
    allowed = []
    handles: set[str] = set()
    for row in rows:
        if row is None or row.has_expired(access.now):
            continue
        if access.may(operation, row.label, row.handles):
            allowed.append(row)
            handles.update(row.handles)
    closed = access.people.closed(handles)
    versions = access.records.open([row for row in allowed if closed.isdisjoint(row.handles)])
    return [opened for opened in versions if opened.record.content.state != "review"]


def why_hidden(access: Access, opened: Opened) -> str | None:
    """Why no agent may see a memory now, whatever the policy says."""
    if opened.record.content.state == "saved":
        return "It is a framework's saved state, which is not redacted."
    reason = why_unavailable(access, opened)
    if reason is None and opened.record.content.state == "review":
        return "The memory waits for review."
    return reason


def why_unavailable(access: Access, opened: Opened) -> str | None:
    """Why not even a reviewer may see a memory now."""
    if opened.record.has_expired(access.now):
        return "The memory has expired."
    if opened.withheld or access.people.closed(opened.record.subjects):
        return "The memory is restricted or quarantined, or is being erased."
    return None


def hide(access: Access, operation: Operation, reason: str) -> NoReturn:
    """Answer that there is no such memory. Only the audit entry gets the reason."""
    access.refuse(operation, "not-found", reason, NotFound(NOT_FOUND))


def shared_partitions(access: Access) -> list[str]:
    """The partitions of memories about nobody that lie within the caller's scopes."""
    principal = access.caller.principal
    ids = [shared_partition("private", principal.name), shared_partition("organization", None)]
    for team in sorted(principal.teams):
        ids.append(shared_partition("team", team))
    return ids


def _hide_unless_known(access: Access, operation: Operation, row: SealedRecord) -> None:
    label = row.label
    by_policy = access.rights(operation, access.closed_purposes(row.handles)).decide(label.cell)
    decision = access.decide(operation, label, row.handles)
    lacks_only_justification = by_policy.allowed and decision.rule == by_policy.rule
    if decision.allowed or lacks_only_justification or access.may("read", label, row.handles):
        return
    access.entry.check(operation, label.cell, by_policy.allowed)
    access.entry.aimed_at(row)
    access.refuse(operation, decision.rule, decision.reason or "", NotFound(NOT_FOUND))
