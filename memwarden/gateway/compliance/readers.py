"""Who has been given a person's data, from the audit log."""

from collections.abc import Iterable

from memwarden.audit import AuditLog, Filter
from memwarden.database import Database
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Name, Request
from memwarden.gateway.core.registry import action
from memwarden.model import Json
from memwarden.stores import partitions, reading

_READS = ("read", "search", "search_all", "reveal", "export", "review")


class Readers(Request):
    subject: Name


@action("GET /v1/audit/readers", slow=True)
def list_readers(access: Access, request: Readers) -> Json:
    """Who was given memories about a person: how often, when last, and whether with their values."""
    subject = access.people.find(request.subject)
    access.require("audit")
    readers: dict[str, Json] = {}
    if subject is not None:
        database, entries = access.parts.database, access.parts.log.scan(Filter(subject=subject.handle))
        add_readers(readers, reads_of(database, entries, set(partitions.ever_in(database, subject.handle))))
    access.trail.result_count = len(readers)
    return {"readers": listed(readers)}


def reads_of(database: Database, entries: Iterable[Json], theirs: set[str]) -> list[Json]:
    """The entries that returned one of `theirs`, or a memory that is gone and so may have been.

    A search for a person also returns memories about nobody, and being given only those tells nothing about them.
    """
    reads = list(filter(gave_data, entries))
    unrelated = reading.heads(database, {key for entry in reads for key in entry["memory_ids"]} - theirs).keys()
    return [entry for entry in reads if any(key not in unrelated for key in entry["memory_ids"])]


def gave_data(entry: Json) -> bool:
    return bool(entry["policy_evaluation"]["allowed"] and entry["result_count"] and entry["operation"] in _READS)


def add_readers(readers: dict[str, Json], entries: Iterable[Json], *, without: str | None = None) -> None:
    """Count, by principal, the entries that returned something. Those about `without` are counted apart."""
    for entry in entries:
        if gave_data(entry) and without not in entry["subjects"]:
            reader = readers.setdefault(entry["agent_id"], {"accesses": 0, "saw_values": False, "last_access": ""})
            reader["accesses"] += 1
            reader["saw_values"] |= entry["operation"] in ("reveal", "export")
            reader["last_access"] = max(reader["last_access"], entry["timestamp"])


def entries_on(log: AuditLog, memory_ids: Iterable[str]) -> dict[int, Json]:
    """The entries that name any of these memories, by index."""
    return {entry["index"]: entry for memory_id in memory_ids for entry in log.scan(Filter(memory_id=memory_id))}


def readers_of(log: AuditLog, memory_ids: Iterable[str]) -> list[Json]:
    readers: dict[str, Json] = {}
    add_readers(readers, entries_on(log, memory_ids).values())
    return listed(readers)


def listed(readers: dict[str, Json]) -> list[Json]:
    return [{"principal": name, **reader} for name, reader in sorted(readers.items())]
