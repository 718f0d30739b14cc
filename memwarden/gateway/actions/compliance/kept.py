"""What earlier erasures of a person still keep for someone else's legal hold. The person's key is gone by then."""

from sqlalchemy import select

from memwarden.gateway.actions.compliance import erasure_state
from memwarden.gateway.actions.compliance.erasure_state import HOLDS, UNFINISHED, Erasure
from memwarden.gateway.core.access import Access
from memwarden.model import Json
from memwarden.stores import reading


def holds_awaited(access: Access, erasure: Erasure | None) -> list[str]:
    """The ids of the legal holds that an erasure waits for."""
    if erasure is None or erasure.status != "held":
        return []
    database = access.database
    handles = {erasure.subject}
    for row in reading.versions(database, erasure.kept):
        handles.update(row.handles)
    holds = database.all(select(HOLDS.c.id, HOLDS.c.subject).order_by(HOLDS.c.id))
    return [hold_id for hold_id, handle in holds if handle in handles]


def kept_about(access: Access, subject_id: str | None) -> dict[str, Json]:
    """By memory id, what is to happen to it. The memories themselves say whom they are about, even after a restore."""
    if subject_id is None:
        return {}
    database, library = access.database, access.records
    waiting = [one for one in erasure_state.find(database, UNFINISHED) if one.kept]
    orders, kept = library.notes(one.id for one in waiting), dict[str, Json]()
    for erasure in waiting:
        if orders.get(erasure.id, {}).get("erasing", subject_id) == subject_id:
            kept |= {key: what for key, what in erasure.kept.items() if what["then"] != "scrub"}
    today = access.people.find(subject_id)
    rows = [
        row
        for row in reading.versions(database, kept)
        if today is None or today.handle not in row.handles
    ]
    about = (one.record for one in library.open(rows, set()))
    return {
        record.id: kept[record.id] for record in about if subject_id in record.content["subjects"]
    }
