"""Give stored memories the vectors of the embedder that the settings name now.

Until then a memory is found by its terms alone: vectors of two models are never compared. Each
record says which model made its vectors, so there is no progress to store, and a run that was cut
short goes on where the work is left.
"""

from dataclasses import replace
from itertools import chain
from typing import Annotated

from pydantic import Field, StringConstraints

from memwarden.gateway.actions.memories.earlier_versions import with_resealed
from memwarden.gateway.actions.memories.storing import discard_unless_committed
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Request
from memwarden.gateway.core.registry import action
from memwarden.gateway.core.sealer import Opened
from memwarden.model import Json
from memwarden.stores import reading, writing
from memwarden.stores.record import SealedRecord

_LAST_VERSION = 2**62


class Reembedding(Request):
    """One page of the memories to re-embed."""

    limit: int = Field(200, ge=1, le=2000)
    """The most memories to re-embed in this call."""
    cursor: Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{32}$")] | None = None
    dry_run: bool = False


@action("POST /v1/upkeep/reembed", slow=True)
def reembed(access: Access, request: Reembedding) -> Json:
    """Re-embed the next memories that another model embedded, in every version.

    Repeat until `next_cursor` is null. `left` counts those that are restricted, expired or
    damaged: they are not processed.
    """
    access.require("manage")
    page = reading.page(access.database, (request.cursor or "", _LAST_VERSION))
    ids = list(dict.fromkeys(row.id for row in page))
    rows = reading.versions(access.database, ids)
    heads = reading.heads(access.database, ids)
    damaged: set[str] = set()
    outdated: dict[str, list[Opened]] = {}
    for opened in access.records.open(rows, damaged):
        if access.records.vectors_of(opened.record) is None:
            outdated.setdefault(opened.record.id, []).append(opened)

    last = None
    if len(outdated) > request.limit:
        last = sorted(outdated)[request.limit - 1]
    elif ids:
        last = ids[-1]
    left = {memory_id for memory_id in damaged if memory_id <= (last or "")}
    due: dict[str, list[Opened]] = {}
    for memory_id in sorted(outdated)[: request.limit]:
        if memory_id in left or not may_process(access, outdated[memory_id], heads.get(memory_id)):
            left.add(memory_id)
        else:
            due[memory_id] = outdated[memory_id]

    if due and not request.dry_run:
        _reseal(access, [row for row in rows if row.id in due], list(chain(*due.values())))
    access.entry.facts = {"dry_run": request.dry_run}
    access.entry.result_count = len(due)
    return {
        "dry_run": request.dry_run,
        "model": access.models.embedder.name,
        "reembedded": len(due),
        "left": len(left),
        "next_cursor": last,
    }


def may_process(access: Access, versions: list[Opened], head: reading.Head | None) -> bool:
    """Whether a memory is neither expired nor about someone who is restricted or being erased."""
    if head is None or head.withheld or head.record.has_expired(access.now):
        return False
    handles = set(head.record.handles)
    for opened in versions:
        handles.update(opened.record.subjects)
    return not access.people.closed(handles)


def _reseal(access: Access, before: list[SealedRecord], outdated: list[Opened]) -> None:
    """Version and revision stay: the content is the same, and the ledger's cuts refer to them."""
    access.entry.touched(opened.record for opened in outdated)
    texts = list(dict.fromkeys(opened.record.content.text for opened in outdated))
    vectors = dict(zip(texts, access.records.embed(texts), strict=True))
    records = []
    for opened in outdated:
        record = replace(opened.record, vectors=vectors[opened.record.content.text])
        records.append((record, opened.values))
    resealed = access.records.seal(records)
    discard_unless_committed(access, [row.key_id for row in resealed])
    after = with_resealed(before, resealed)
    access.stage_lasting(None, lambda tx: writing.rewrite(tx, before, after, despite_holds=True))
