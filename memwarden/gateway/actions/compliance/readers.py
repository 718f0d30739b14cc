"""Who has been given a person's data, from the audit log.

An entry's fact `shown` says so, whatever its operation: `AuditEntryBuilder.show` sets it where
words are shown.
"""

from collections.abc import Iterable

from memwarden.audit import AuditLog, Filter
from memwarden.database import Reader
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Name, Request
from memwarden.gateway.core.registry import action
from memwarden.model import Json
from memwarden.stores import partitions, reading

_READS = ("read", "search", "search_all", "reveal", "export", "review")
# Before entries had `shown`, these actions answered with content under other operations.
_ONCE_UNMARKED = (
    "update",
    "edit",
    "roll_back",
    "resolve_conflict",
    "record_run",
    "read_audit",
    "export_audit",
)


class Readers(Request):
    """Whose readers to list."""

    subject: Name


@action("GET /v1/audit/readers", slow=True)
def list_readers(access: Access, request: Readers) -> Json:
    """Who was given memories about a person: how often, when last, and whether with their
    values.
    """
    subject = access.people.find(request.subject)
    access.require("audit")
    readers: dict[str, Json] = {}
    if subject is not None:
        theirs = set(partitions.ever_in(access.database, subject.handle))
        entries = access.log.scan(Filter(subject=subject.handle))
        add_readers(readers, reads_of(access.database, entries, theirs))
    access.entry.result_count = len(readers)
    return {"readers": listed(readers)}


def reads_of(database: Reader, entries: Iterable[Json], theirs: set[str]) -> list[Json]:
    """The entries that returned one of `theirs`, or a memory that is gone and so may have been.

    A search for a person also returns memories about nobody, and being given only those tells
    nothing about the person.
    """
    reads = list(filter(gave_data, entries))
    shown: set[str] = set()
    for entry in reads:
        shown.update(shown_ids(entry))
    unrelated = set(reading.heads(database, shown - theirs))
    return [entry for entry in reads if not unrelated.issuperset(shown_ids(entry))]


def only_read(entry: Json) -> bool:
    """Whether an access returned something by an operation that reads."""
    allowed = entry["policy_evaluation"]["allowed"]
    return bool(allowed and entry["result_count"] and entry["operation"] in _READS)


def gave_data(entry: Json) -> bool:
    """Whether an access showed its caller content."""
    if only_read(entry):
        return True
    if not entry["policy_evaluation"]["allowed"] or not entry["memory_ids"]:
        return False
    return bool(entry["facts"].get("shown", entry["action"] in _ONCE_UNMARKED))


def shown_ids(entry: Json) -> list[str]:
    """Which of its memories an entry that gave data showed. A change also names those it led to."""
    shown = entry["facts"].get("shown")
    if isinstance(shown, list) and not only_read(entry):
        return shown
    return list(entry["memory_ids"])


def add_readers(
    readers: dict[str, Json], entries: Iterable[Json], *, without: str | None = None
) -> None:
    """Count, by principal, the entries that showed content.

    Entries about the handle `without` are skipped, for a caller that counts those elsewhere.
    """
    for entry in entries:
        if not gave_data(entry) or without in entry["subjects"]:
            continue
        new_reader = {"accesses": 0, "saw_values": False, "last_access": ""}
        reader = readers.setdefault(entry["agent_id"], new_reader)
        reader["accesses"] += 1
        if entry["operation"] in ("reveal", "export") or "shown_values" in entry["facts"]:
            reader["saw_values"] = True
        reader["last_access"] = max(reader["last_access"], entry["timestamp"])


def entries_on(log: AuditLog, memory_ids: Iterable[str]) -> dict[int, Json]:
    """The entries that name any of these memories, by index, unless they showed only others."""
    entries = {}
    for memory_id in memory_ids:
        for entry in log.scan(Filter(memory_id=memory_id)):
            if memory_id in shown_ids(entry):
                entries[entry["index"]] = entry
    return entries


def readers_of(log: AuditLog, memory_ids: Iterable[str]) -> list[Json]:
    """Who has been shown any of these memories."""
    readers: dict[str, Json] = {}
    add_readers(readers, entries_on(log, memory_ids).values())
    return listed(readers)


def listed(readers: dict[str, Json]) -> list[Json]:
    """Counted readers as answers have them, in the order of their names."""
    return [{"principal": name, **reader} for name, reader in sorted(readers.items())]
