"""Who has been given a person's data, from the audit log."""

from collections.abc import Iterable

from memwarden.model import Json

_READS = ("read", "search", "search_all", "reveal", "export")


def add_readers(readers: dict[str, Json], entries: Iterable[Json], *, without: str | None = None) -> None:
    """Count, by principal, the entries that returned something. Those about `without` are counted apart."""
    for entry in entries:
        gave_data = entry["policy_evaluation"]["allowed"] and entry["result_count"] and entry["operation"] in _READS
        if gave_data and without not in entry["subjects"]:
            reader = readers.setdefault(entry["agent_id"], {"accesses": 0, "saw_values": False, "last_access": ""})
            reader["accesses"] += 1
            reader["saw_values"] |= entry["operation"] in ("reveal", "export")
            reader["last_access"] = max(reader["last_access"], entry["timestamp"])
