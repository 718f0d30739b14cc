"""Read, export and verify the audit log. Reading it is an entry too."""

from collections.abc import Container, Iterator
from dataclasses import asdict, replace
from functools import partial
from itertools import chain, islice
from typing import Literal, TypeVar

from pydantic import Field

from memwarden.audit import Filter, to_csv
from memwarden.errors import Invalid, VerificationFailed
from memwarden.gateway.actions.admin import audit_sifting
from memwarden.gateway.actions.admin.audit_sifting import Outcome, Sieve
from memwarden.gateway.actions.memories.showing import plain_tokens
from memwarden.gateway.core.access import Access, again_if_stale
from memwarden.gateway.core.audit_details import words_of
from memwarden.gateway.core.fields import Id, Name, Request, Time
from memwarden.gateway.core.registry import Document, action, job
from memwarden.gateway.core.services import Services
from memwarden.model import DEFAULT_TENANT, SECOND, Json, Operation
from memwarden.stores import reading

T = TypeVar("T")

MOST_ENTRIES = 1000
_LINES_A_CHUNK = 256
_BUNDLES_A_RUN = 8


class Entries(Request):
    agent_id: Name | None = None
    subject: Name | None = None
    memory_id: Id | None = None
    operation: Literal[Operation, "authenticate"] | None = None
    allowed: bool | None = None
    since: Time | None = None
    until: Time | None = None
    index: int | None = Field(None, ge=0)
    outcome: Outcome | None = None
    """Like `allowed`, but tells a denial from a request that was allowed and then `failed`."""
    id_ending: str | None = Field(None, pattern=r"^[0-9a-f]{8,32}$")
    """The end of an id that the entry names: its own, a memory's, a key's or an erasure's."""

    def sieve(self) -> Sieve:
        """The filters that no index serves."""
        return Sieve(self.outcome, self.id_ending)


class Page(Entries):
    limit: int = Field(100, ge=1, le=MOST_ENTRIES)
    cursor: Id | None = None
    described: bool = False
    """Add each entry's `outcome`, what became of its `detail`, and with `audit_detail` the ids of
    its `people`, null for an erased one."""


class Activity(Entries):
    period_seconds: int = Field(3600, ge=1, le=366 * 86400)
    failures: bool = False
    """Also count how many of the `denied` had been allowed and then `failed`."""


class Export(Entries):
    format: Literal["jsonl", "csv"] = "jsonl"
    after: Id | None = None
    """The `id` of the last entry that you have. The export begins with the next one."""
    limit: int | None = Field(None, ge=1, le=10**12)
    """End after this many entries."""


class Verification(Request):
    checkpoint: str | None = None
    """A checkpoint kept elsewhere. Only that exposes a log that was cut short or rolled back."""
    indexes: bool = False
    """Also check the indexes by memory and by subject, which receipts rely on. It is slower."""


class Inclusion(Request):
    index: int = Field(ge=0)
    size: int | None = Field(None, ge=1)


class Consistency(Request):
    old_size: int = Field(ge=1)
    new_size: int | None = Field(None, ge=1)


@job(seconds=0.5, installation=True)
def extend_log(services: Services) -> None:
    """Give the entries that have been committed their places in the tree."""
    services.log.extend()


@job(seconds=1, installation=True)
def pack_log(services: Services) -> None:
    """Pack what extending has left: the entries of a log from before packing."""
    services.log.pack(_BUNDLES_A_RUN)


@action("GET /v1/audit", slow=True)
def read_audit(access: Access, request: Page) -> Json:
    """Entries, newest first.

    The query and justification need `audit_detail`, and are null once they are shredded.
    """
    chosen = _filter(access, request)
    entries, cursor = audit_sifting.find(
        access.log, chosen, request.sieve(), request.limit, request.cursor
    )
    access.entry.result_count = len(entries)
    shown = _may_see_details(access)
    with_details(access, entries, shown=shown)
    if request.described:
        _describe(access, entries, shown=shown)
    return {"entries": entries, "next_cursor": cursor}


@action("GET /v1/audit/activity", slow=True)
def audit_activity(access: Access, request: Activity) -> Json:
    """How many accesses were allowed and denied in each period."""
    chosen = _filter(access, request)
    width = request.period_seconds * SECOND
    if request.failures or request.sieve().reads_entries:
        return audit_sifting.activity(access.log, chosen, request.sieve(), width)
    return {"periods": access.log.activity(chosen, width)}


@action("GET /v1/audit/export", documents=("application/jsonl", "text/csv"), slow=True)
def export_audit(access: Access, request: Export) -> Document:
    """The log as JSON Lines, each a Merkle leaf. Or chosen entries as CSV, with details.

    To follow the log, begin with `since`, and then pass the last line's `id` as `after`.
    """
    chosen = _filter(access, request)
    if request.format == "jsonl":
        return _export_lines(access, request, chosen)
    shown = _may_see_details(access)
    access.commit()
    matches = filter(request.sieve().passes, access.log.scan(chosen, request.after))
    pages = _started(_batches(islice(matches, request.limit)))

    def detailed() -> Iterator[Json]:
        for page in pages:
            yield from with_details(access, page, shown=shown)

    return Document("text/csv; charset=utf-8", (row.encode() for row in to_csv(detailed())))


@action("GET /v1/audit/checkpoint")
def audit_checkpoint(access: Access, request: Request) -> Json:
    """A signed checkpoint over all entries so far, this call's included. Keep it somewhere else."""
    access.require("audit")
    access.commit()
    return {"checkpoint": access.log.checkpoint()}


@action("GET /v1/audit/key")
def audit_key(access: Access, request: Request) -> Json:
    """The public key that verifies checkpoints and receipts."""
    access.require("audit", "erase")
    return {"key": access.verifier_key}


@action("POST /v1/audit/verify", slow=True, installation=True)
def verify_audit(access: Access, request: Verification) -> Json:
    """Recompute the log from its leaves. If it fails, `ok` is false and `problem` says where."""
    access.require("audit")
    access.commit()
    try:
        verified = access.log.verify(request.checkpoint, indexes=request.indexes)
    except VerificationFailed as failure:
        return {"ok": False, "problem": str(failure)}
    return {"ok": True, **asdict(verified)}


@action("GET /v1/audit/inclusion")
def prove_inclusion(access: Access, request: Inclusion) -> Json:
    """An RFC 6962 proof that an entry is in the log."""
    access.require("audit")
    return access.log.inclusion(request.index, request.size)


@action("GET /v1/audit/consistency")
def prove_consistency(access: Access, request: Consistency) -> Json:
    """An RFC 6962 proof that the log at one size is the beginning of the log at another."""
    access.require("audit")
    return access.log.consistency(request.old_size, request.new_size)


def _export_lines(access: Access, request: Export, chosen: Filter) -> Document:
    """`default` gets every tenant's entries. Another tenant can follow its own."""
    is_whole = chosen == Filter() and request.after is None
    if is_whole:
        access.require_default_tenant()
    if replace(chosen, since=None, until=None) != Filter() or request.id_ending:
        raise Invalid(
            "A JSON Lines export is the whole log, or the part that `since`, `until` and `after` "
            "give. Other filters go with the format csv."
        )
    access.commit()
    if is_whole:
        lines = access.log.export()
    elif access.database.tenant == DEFAULT_TENANT:
        lines = access.log.whole().lines(chosen, request.after)
    else:
        lines = access.log.lines(chosen, request.after)
    chunks = (b"".join(batch) for batch in _batches(islice(lines, request.limit)))
    return Document("application/jsonl", _started(chunks))


def with_details(access: Access, entries: list[Json], *, shown: bool) -> list[Json]:
    """Entries with `query` and `access_justification`."""
    details = {}
    if shown:
        details = access.records.notes([entry["id"] for entry in entries if entry["commitment"]])
    words = words_of(access, details)
    for entry in entries:
        detail = details.get(entry["id"], {})
        said = words.get(entry["id"], {})
        entry["query"] = said.get("query")
        entry["access_justification"] = said.get("justification")
        if "versions" in detail and not access.committed:  # a CSV export has no such column
            entry["content"] = again_if_stale(partial(_content, access, detail["versions"]))
    return entries


def _describe(access: Access, entries: list[Json], *, shown: bool) -> None:
    """Add `outcome`, `detail` and `people` to each entry."""
    kept: Container[str] = ()
    ids: dict[str, str] = {}
    if shown:
        kept = access.records.notes([entry["id"] for entry in entries if entry["commitment"]])
        handles: set[str] = set()
        for entry in entries:
            handles.update(entry["subjects"])
        ids = access.people.ids_of(handles)
    for entry in entries:
        entry["outcome"] = audit_sifting.outcome_of(entry)
        if shown:
            entry["people"] = [ids.get(handle) for handle in entry["subjects"]]
        if not entry["commitment"]:
            entry["detail"] = "none"
        elif not shown:
            entry["detail"] = "hidden"
        elif entry["id"] in kept:
            entry["detail"] = "kept"
        else:
            entry["detail"] = "shredded"


def _content(access: Access, versions: dict[str, int]) -> dict[str, str]:
    """At level `content`: the redacted text of the versions that exist and have not expired."""
    rows = []
    for memory_id, head in reading.heads(access.database, versions).items():
        if head.record.has_expired(access.now):
            continue
        row = reading.version(access.database, memory_id, versions[memory_id], quarantined_too=True)
        if row is not None:
            rows.append(row)
    shown = access.records.open(rows, set())
    return {opened.record.id: plain_tokens(access, opened) for opened in shown}


def _may_see_details(access: Access) -> bool:
    if not access.has("audit_detail"):
        return False
    access.require("audit_detail")
    return True


def _filter(access: Access, request: Entries) -> Filter:
    access.require("audit")
    names = Entries.model_fields.keys() - {"justification", *Sieve._fields}
    chosen = Filter(**{name: getattr(request, name) for name in names})
    if request.outcome is not None:
        if request.allowed is not None:
            raise Invalid("Give `allowed` or `outcome`, not both.")
        chosen = replace(chosen, allowed=request.outcome == "allowed")
    if request.id_ending is not None and request.memory_id is None:
        as_a_memory, _ = access.log.find(Filter(memory_id=request.id_ending), 1)
        if as_a_memory:  # it is a memory's whole id, so an index serves it
            chosen = replace(chosen, memory_id=request.id_ending)
    if request.subject is None:
        return chosen
    subject = access.people.find(request.subject)
    if subject is None:
        return chosen  # it may be a handle, which is all that is left of an erased person
    return replace(chosen, subject=subject.handle)


def _started(items: Iterator[T]) -> Iterator[T]:
    """Read the first item now, while a failure can still be answered as an error."""
    first = list(islice(items, 1))
    return chain(first, items)


def _batches(items: Iterator[T]) -> Iterator[list[T]]:
    while True:
        batch = list(islice(items, _LINES_A_CHUNK))
        if not batch:
            return
        yield batch
