"""Who has been given a person's data, from the audit log."""

from collections.abc import Iterable

from memwarden.audit import AuditLog, Filter
from memwarden.model import Json

_READS = ("read", "search", "search_all", "reveal", "export")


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
