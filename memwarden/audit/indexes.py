"""What filters look entries up by. All of it is derived from the leaves, so `verify` can derive it again."""

from collections import Counter, defaultdict
from datetime import datetime
from hashlib import sha256

import orjson
from sqlalchemy import text

from memwarden.database import Transaction
from memwarden.model import Json, to_micros

MAX_KEY_LENGTH = 200
COLUMNS = ("id", "at", "agent_id", "operation", "action", "allowed")
_USING = frozenset({"read", "search", "search_all"})

# A batch travels as one JSON value, which costs a fraction of a statement for each row. The key says: PostgreSQL?
_PAIRS = {
    False: "SELECT term.key, place.value FROM json_each(:batch) term, json_each(term.value) place",
    True: "SELECT term.key, CAST(place AS bigint) "
    "FROM json_each(CAST(:batch AS json)) term, json_array_elements_text(term.value) place",
}
_COUNTS = {
    False: "SELECT key, value FROM json_each(:batch) WHERE true",
    True: "SELECT key, CAST(value AS bigint) FROM json_each_text(CAST(:batch AS json))",
}
_ADD_UP = "ON CONFLICT (term) DO UPDATE SET uses = audit_uses.uses + excluded.uses"
_INSERTS = {
    postgresql: (
        text(f"INSERT INTO audit_by_memory (term, position) {_PAIRS[postgresql]}"),
        text(f"INSERT INTO audit_by_subject (term, position) {_PAIRS[postgresql]}"),
        text(f"INSERT INTO audit_uses (term, uses) {_COUNTS[postgresql]} {_ADD_UP}"),
    )
    for postgresql in (False, True)
}


def key(name: str) -> str:
    """A name as an index holds it. Databases refuse a NUL or a very long key, so unusual names go in as a digest."""
    if len(name) <= MAX_KEY_LENGTH and name.isascii() and name.isprintable():
        return name
    return "\t" + sha256(name.encode(errors="surrogatepass")).hexdigest()


def keys(names: list[str]) -> set[str]:
    joined = "".join(names)
    if joined.isascii() and joined.isprintable() and max(map(len, names), default=0) <= MAX_KEY_LENGTH:
        return set(names)
    return set(map(key, names))


def columns(entry: Json) -> tuple[str, int, str, str, str, int]:
    """The values of `COLUMNS` for a parsed leaf."""
    return (
        entry["id"],
        to_micros(datetime.fromisoformat(entry["timestamp"])),
        key(entry["agent_id"]),
        key(entry["operation"]),
        key(entry["action"]),
        int(entry["policy_evaluation"]["allowed"]),
    )


def is_use(entry: Json) -> bool:
    return entry["operation"] in _USING and entry["policy_evaluation"]["allowed"] is True


def add(tx: Transaction, entries: list[Json]) -> None:
    """Index parsed leaves by memory and by subject, and count their uses of each memory."""
    by_memory: defaultdict[str, list[int]] = defaultdict(list)
    by_subject: defaultdict[str, list[int]] = defaultdict(list)
    uses: Counter[str] = Counter()
    for entry in entries:
        index, memories = entry["index"], keys(entry["memory_ids"])
        for term in memories:
            by_memory[term].append(index)
        for term in keys(entry["subjects"]):
            by_subject[term].append(index)
        if is_use(entry):
            uses.update(memories)
    for statement, batch in zip(_INSERTS[tx.is_postgresql], (by_memory, by_subject, uses), strict=True):
        if batch:
            tx.run(statement, batch=orjson.dumps(batch, option=orjson.OPT_SORT_KEYS).decode())
