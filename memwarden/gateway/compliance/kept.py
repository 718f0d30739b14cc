"""What earlier erasures of a person still keep for someone else's legal hold. The person's key is gone by then."""

from memwarden.gateway.compliance import erasure_state
from memwarden.gateway.compliance.erasure_state import UNFINISHED
from memwarden.gateway.core.access import Access
from memwarden.model import Json
from memwarden.stores import reading


def kept_about(access: Access, subject_id: str | None) -> dict[str, Json]:
    """By memory id, what is to happen to it. The memories themselves say whom they are about, even after a restore."""
    if subject_id is None:
        return {}
    database, library = access.parts.database, access.parts.library
    waiting = [one for one in erasure_state.find(database, UNFINISHED) if one.kept]
    orders, kept = library.notes(one.id for one in waiting), dict[str, Json]()
    for erasure in waiting:
        if orders.get(erasure.id, {}).get("erasing", subject_id) == subject_id:
            kept |= {key: what for key, what in erasure.kept.items() if what["then"] != "scrub"}
    today = access.people.find(subject_id)
    rows = [row for row in reading.versions(database, kept) if today is None or today.handle not in row.handles]
    about = (one.record for one in library.open(rows, set()))
    return {record.id: kept[record.id] for record in about if subject_id in record.content["subjects"]}
