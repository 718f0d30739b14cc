"""The memories and the people of the caller's tenant, in clear, as rows that `import` reads."""

from collections import Counter
from functools import partial

from pydantic import Field

from memwarden.gateway.actions.compliance.consents import choices_of
from memwarden.gateway.actions.memories.marking import map_free_text, whole_mark_slot
from memwarden.gateway.actions.memories.requests import Write
from memwarden.gateway.actions.memories.visibility import why_unavailable
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Id, Name, Request
from memwarden.gateway.core.registry import action
from memwarden.gateway.core.sealer import Opened
from memwarden.model import Json, rfc3339
from memwarden.stores import provenance, reading

MOST_ROWS = 1000
PROFILE_FORMAT = 1

# The sources of a derived memory get new ids when they are imported, so that link cannot be kept.
_FIELDS = Write.model_fields.keys() - {"derived_from"}
# An import would make each of these a memory that agents read. By state, the reason that is given.
_NOT_MEMORIES = {
    "saved": "saved_state_of_a_framework",
    "conversation": "token_values_of_a_conversation",
    "review": "waiting_for_review",
}


class ExportPage(Request):
    owner: Name | None = None
    """Only what this principal wrote. An import writes as one principal."""
    people: bool = False
    """In place of memories, give each person's identifiers, choices and restriction. Import those
    first."""
    limit: int = Field(500, ge=1, le=MOST_ROWS)
    cursor: Id | None = None


@action("POST /v1/memories/export", slow=True)
def export_memories(access: Access, request: ExportPage) -> Json:
    """A page of all memories, in every scope and with their values: the newest version of each.

    `left_out` counts, by reason, the records that may not be handed over, are not memories or do
    not open.
    """
    access.require("export")
    if request.people:
        return _people(access, request)
    ids = reading.ids_after(access.database, request.cursor or "", request.limit)
    found = access.records.current(ids, set())
    quarantined = provenance.hidden(access.database, ids)
    rows = []
    left_out: Counter[str] = Counter()
    for memory_id in ids:
        opened = found.get(memory_id)
        if opened is None:
            left_out["does_not_open"] += 1
        elif request.owner not in (None, opened.record.label.owner):
            continue
        elif opened.record.has_expired(access.now):
            left_out["expired"] += 1
        elif memory_id in quarantined:
            left_out["quarantined"] += 1
        elif why_unavailable(access, opened) is not None:
            left_out["restricted_or_being_erased"] += 1
        elif opened.record.content.state in _NOT_MEMORIES:
            left_out[_NOT_MEMORIES[opened.record.content.state]] += 1
        else:
            access.entry.show([opened.record], values=True)
            access.relies_on.add(opened.key_id)
            rows.append(_row(opened))
    next_cursor = None
    if len(ids) == request.limit:
        next_cursor = ids[-1]
    return {"memories": rows, "left_out": dict(left_out), "next_cursor": next_cursor}


def _people(access: Access, request: ExportPage) -> Json:
    """A row for each person of a page who has anything besides memories."""
    handles = access.vault.subjects.handles_after(request.cursor or "", request.limit)
    rows = []
    left_out: Counter[str] = Counter()
    subjects = access.people.with_handles(handles)
    states = access.people.partitions([subject.handle for subject in subjects])
    for subject, partition in zip(subjects, states, strict=True):
        profile = access.vault.subjects.profile(subject)
        if profile is None or partition.state in ("erasing", "erased"):
            left_out["person_being_erased"] += 1
            continue
        if partition.holds:
            left_out["legal_hold"] += partition.holds
        choices = []
        for choice in choices_of(access, subject)["consents"]:
            choices.append({name: choice[name] for name in ("purpose", "allowed", "recorded_at")})
        restricted = partition.state == "restricted"
        if profile.identifiers or choices or restricted:
            access.entry.subjects.add(subject.handle)
            person = {
                "format": PROFILE_FORMAT,
                "id": profile.id,
                "identifiers": list(profile.identifiers),
                "choices": choices,
                "restricted": restricted,
            }
            rows.append({"subject_profile": person})
    access.entry.result_count = len(rows)
    next_cursor = None
    if len(handles) == request.limit:
        next_cursor = handles[-1]
    return {"memories": rows, "left_out": dict(left_out), "next_cursor": next_cursor}


def _row(opened: Opened) -> Json:
    record = opened.record
    content = record.content
    fields = map_free_text(content.public_fields(), partial(_in_clear, opened))
    fields |= record.label._asdict()
    fields["occurred_at"] = rfc3339(content.occurred_at)
    if record.expires_at is not None:
        fields["expires_at"] = rfc3339(record.expires_at)
    row: Json = {"id": record.id, "owner": record.label.owner, "state": content.state}
    for name, value in fields.items():
        if name in _FIELDS and value is not None:
            row[name] = value
    return row


def _in_clear(opened: Opened, item: str | int) -> str | int:
    if isinstance(item, int):
        return item
    slot = whole_mark_slot(item)
    if slot is not None:  # a number stays a number
        return opened.values[slot].spelling or opened.spelled(item)
    return opened.spelled(item)
