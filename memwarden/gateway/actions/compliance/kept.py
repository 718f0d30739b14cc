"""What earlier erasures of a person still keep for someone else's legal hold.

The person's key is gone by then, so these memories are not found through their handle.
"""

from memwarden.gateway.actions.compliance import erasure_state
from memwarden.gateway.actions.compliance.erasure_state import Erasure
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.tables import holds
from memwarden.model import Json
from memwarden.stores import reading


def holds_awaited(access: Access, erasure: Erasure | None) -> list[str]:
    """The ids of the legal holds that an erasure waits for."""
    if erasure is None or erasure.status != "held":
        return []
    handles = {erasure.subject}
    for row in reading.versions(access.database, erasure.kept):
        handles.update(row.handles)
    return [hold["id"] for hold in holds.in_force(access.database) if hold["subject"] in handles]


def kept_about(access: Access, subject_id: str | None) -> dict[str, Json]:
    """By memory id, what is to happen to each kept memory that is about this subject.

    The memories themselves say whom they are about, even after a restore has lost the orders.
    """
    if subject_id is None:
        return {}
    candidates = _kept_whole(access, subject_id)
    rows = reading.versions(access.database, candidates)
    successor = access.people.find(subject_id)  # a new person under the same id
    if successor is not None:
        rows = [row for row in rows if successor.handle not in row.handles]

    kept = {}
    for opened in access.records.open(rows, set()):
        record = opened.record
        if subject_id in record.content.subjects:
            kept[record.id] = candidates[record.id]
    return kept


def _kept_whole(access: Access, subject_id: str) -> dict[str, Json]:
    """What is kept, other than for a mention, by erasures that may be of this subject."""
    waiting = [erasure for erasure in erasure_state.unfinished(access.database) if erasure.kept]
    kept = {}
    for erasure, order in zip(waiting, erasure_state.orders_of(access, waiting), strict=True):
        if not order.is_lost and order.subject_id != subject_id:
            continue
        for memory_id, pending in erasure.kept.items():
            if pending["then"] != "scrub":
                kept[memory_id] = pending
    return kept
