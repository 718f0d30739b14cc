"""Give stored memories the vectors of the embedder that the settings name now.

Until then a memory is found by its terms alone: vectors of two models are never compared. Each record says which model
made its vectors, so there is no progress to store, and a run that was cut short goes on where the work is left.
"""

from dataclasses import replace
from typing import Annotated

from pydantic import Field, StringConstraints

from memwarden.gateway.actions.memories.drafts import discard_unless_committed
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Request
from memwarden.gateway.core.registry import action
from memwarden.gateway.core.sealer import Opened
from memwarden.model import Json
from memwarden.stores import reading, writing
from memwarden.stores.record import SealedRecord

_LAST_VERSION = 2**62


class Reembedding(Request):
    limit: int = Field(200, ge=1, le=2000)
    """The most memories to re-embed in this call."""
    cursor: Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{32}$")] | None = None
    dry_run: bool = False


@action("POST /v1/upkeep/reembed", slow=True)
def reembed(access: Access, request: Reembedding) -> Json:
    """Re-embed the next memories that another model embedded, in every version. Repeat until `next_cursor` is null.

    `left` counts those that are restricted, expired or damaged: they are not processed.
    """
    access.require("manage")
    database, library, damaged = access.database, access.records, set[str]()
    ids = list(
        dict.fromkeys(
            row.id for row in reading.page(database, (request.cursor or "", _LAST_VERSION))
        )
    )
    rows, heads = reading.versions(database, ids), reading.heads(database, ids)
    outdated = [
        one for one in library.open(rows, damaged) if library.vectors_of(one.record) is None
    ]
    due = sorted({one.record.id for one in outdated})
    last = due[request.limit - 1] if len(due) > request.limit else ids[-1] if ids else None
    outdated = [one for one in outdated if one.record.id <= (last or "")]
    left = {
        one.record.id for one in outdated if not _may_process(access, one, heads.get(one.record.id))
    }
    left |= {key for key in damaged if key <= (last or "")}
    outdated = [one for one in outdated if one.record.id not in left]
    done = {one.record.id for one in outdated}
    if outdated and not request.dry_run:
        _reseal(access, [row for row in rows if row.id in done], outdated)
    access.entry.facts, access.entry.result_count = {"dry_run": request.dry_run}, len(done)
    model = access.models.embedder.name
    return {
        "dry_run": request.dry_run,
        "model": model,
        "reembedded": len(done),
        "left": len(left),
        "next_cursor": last,
    }


def _may_process(access: Access, opened: Opened, head: reading.Head | None) -> bool:
    if (
        head is None
        or head.withheld
        or access.people.closed({*opened.record.subjects, *head.record.handles})
    ):
        return False
    return head.record.expires_at is None or head.record.expires_at > access.now


def _reseal(access: Access, before: list[SealedRecord], outdated: list[Opened]) -> None:
    """Version and revision stay: the content is the same, and the ledger's cuts are addressed by them."""
    library = access.records
    access.entry.touched(one.record for one in outdated)
    texts = list(dict.fromkeys(one.record.content["text"] for one in outdated))
    vectors = dict(zip(texts, library.embed(texts), strict=True))
    sealed = library.seal(
        [(replace(r, vectors=vectors[r.content["text"]]), values) for r, values, *_ in outdated]
    )
    discard_unless_committed(access, [row.key_id for row in sealed])
    new = {(row.id, row.version): row for row in sealed}
    after = [new.get((row.id, row.version), row) for row in before]
    access.stage_lasting(None, lambda tx: writing.rewrite(tx, before, after, despite_holds=True))
