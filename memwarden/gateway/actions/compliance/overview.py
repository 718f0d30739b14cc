"""One person at a glance: their memories, the corrections made, and an erasure that waits."""

from pydantic import Field

from memwarden.audit import Filter
from memwarden.errors import NotFound
from memwarden.gateway.actions.compliance import erasure_state
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Id, Name, Request
from memwarden.gateway.core.registry import action
from memwarden.gateway.core.sealer import Opened
from memwarden.model import Json, rfc3339
from memwarden.stores import partitions, reading


class Overview(Request):
    """One person."""

    subject: Name


class TheirMemories(Overview):
    """A page of one person's memories."""

    limit: int = Field(25, ge=1, le=200)
    cursor: Id | None = None


@action("POST /v1/subjects/overview", slow=True)
def subject_overview(access: Access, request: Overview) -> Json:
    """How many memories are about a person, their corrections and their unfinished erasures."""
    subject = access.people.find(request.subject)
    access.require("erase", "export", "hold")
    if subject is None:
        raise NotFound("Nobody has that id. Check its spelling.")
    database = access.database
    heads = reading.heads(database, partitions.ever_in(database, subject.handle))
    theirs = [head.record for head in heads.values() if subject.handle in head.record.handles]
    shared = sum(len(record.handles) > 1 for record in theirs)
    unfinished = erasure_state.unfinished(database, subject.handle)
    return {
        "subject": request.subject,
        "own_memories": len(theirs) - shared,
        "shared_memories": shared,
        "corrections": _corrections(access, subject.handle),
        "erasures": [{"id": one.id, "status": one.status} for one in unfinished],
    }


@action("POST /v1/subjects/memories", slow=True)
def subject_memories(access: Access, request: TheirMemories) -> Json:
    """A page of a person's memories with the real values, newest first. It counts as an export."""
    subject = access.people.find(request.subject)
    access.require("export")
    if subject is None:
        raise NotFound("Nobody has that id. Check its spelling.")
    ids = sorted(partitions.changed_since(access.database, subject.handle, 0), reverse=True)
    if request.cursor is not None:
        ids = [memory_id for memory_id in ids if memory_id < request.cursor]
    page = ids[: request.limit]
    damaged: set[str] = set()
    found = access.records.current(page, damaged)
    memories = [found[memory_id] for memory_id in page if memory_id in found]
    access.relies_on |= {one.key_id for one in memories}
    access.entry.show((one.record for one in memories), values=True)
    access.entry.result_count = len(memories)
    next_cursor = None
    if len(ids) > len(page):
        next_cursor = page[-1]
    return {
        "memories": [_shown(one) for one in memories],
        "damaged": sorted(damaged),
        "next_cursor": next_cursor,
    }


def _shown(opened: Opened) -> Json:
    record = opened.record
    return {
        "id": record.id,
        "kind": record.label.kind,
        "text": opened.spelled(record.content.text),
        "occurred_at": rfc3339(record.content.occurred_at),
        "shared": len(record.subjects) > 1,
    }


def _corrections(access: Access, handle: str) -> list[Json]:
    """The rectifications that changed something, from the audit log."""
    corrections = []
    for entry in access.log.scan(Filter(subject=handle, operation="erase", allowed=True)):
        facts = entry["facts"]
        if facts.get("corrected") and not facts.get("dry_run"):
            corrections.append(
                {"at": entry["timestamp"], "by": entry["agent_id"], "memories": facts["corrected"]}
            )
    return corrections
