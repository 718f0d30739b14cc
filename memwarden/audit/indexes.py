"""What filters look entries up by. All of it is derived from the leaves, so `verify` can derive it again."""

from collections import defaultdict
from datetime import datetime
from functools import lru_cache
from hashlib import sha256
from typing import Any

import orjson
from sqlalchemy import text

from memwarden.audit.tables import BY_MEMORY, BY_SUBJECT
from memwarden.database import Transaction
from memwarden.model import SECOND, Json, rfc3339, to_micros

MAX_KEY_LENGTH = 200
COLUMNS = ("id", "at", "agent_id", "operation", "action", "allowed")
TERMS = {"memory_ids": BY_MEMORY, "subjects": BY_SUBJECT}
_USING = frozenset({"read", "search", "search_all"})

# A batch travels as one JSON object, {term: [2 * position + used]}, which is far cheaper than a statement for each row.
_FROM_JSON = {
    "sqlite": "SELECT term.key, mark.value >> 1, mark.value & 1 "
    "FROM json_each(:batch) term, json_each(term.value) mark",
    "postgresql": "SELECT term.key, CAST(mark AS bigint) >> 1, CAST(mark AS bigint) & 1 "
    "FROM json_each(CAST(:batch AS json)) term, json_array_elements_text(term.value) mark",
}
_INSERTS = {
    (dialect, field): text(f"INSERT INTO {table.name} (term, position, used) {rows}")
    for dialect, rows in _FROM_JSON.items()
    for field, table in TERMS.items()
}


def key(name: str) -> str:
    """A name as an index holds it. Databases refuse a NUL or a very long key, so unusual names go in as a digest."""
    if len(name) <= MAX_KEY_LENGTH and name.isascii() and name.isprintable():
        return name
    return "\t" + sha256(name.encode(errors="surrogatepass")).hexdigest()


def keys(names: list[str]) -> set[str]:
    joined = "".join(names)
    if joined.isascii() and joined.encode().isalnum() and max(map(len, names)) <= MAX_KEY_LENGTH:
        return set(names)  # the usual ids, checked all at once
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


def are_columns_of(leaf: bytes, values: tuple[Any, ...]) -> bool:
    """Whether `values` are the leaf's `COLUMNS`. Spelling out what it must say is far cheaper than parsing it."""
    entry_id, at, *decision = values
    second, micros = divmod(at, SECOND)
    spelt = f'"id":"{entry_id}","timestamp":"{_spelt_second(second)}.{micros:06d}Z{_spelt_decision(*decision)}'
    if type(entry_id) is str and len(entry_id) == 32 and leaf.startswith(spelt.encode(), leaf.index(b'"id":')):
        return True
    return values == columns(orjson.loads(leaf))  # a whole second, or an unusual name


@lru_cache(maxsize=1)
def _spelt_second(second: int) -> str:
    return rfc3339(second * SECOND).removesuffix("Z")


@lru_cache(maxsize=1024)
def _spelt_decision(agent_id: str, operation: str, action: str, allowed: int) -> str:
    if not all(name == key(name) and not {'"', "\\"} & set(name) for name in (agent_id, operation, action)):
        return "\n"  # which no leaf holds
    names = f'","agent_id":"{agent_id}","operation":"{operation}","action":"{action}"'
    return names + ',"policy_evaluation":{"allowed":' + {0: "false", 1: "true"}[allowed]


def is_use(entry: Json) -> bool:
    return entry["operation"] in _USING and entry["policy_evaluation"]["allowed"] is True


def add(tx: Transaction, entries: list[Json]) -> None:
    """Index parsed leaves by memory and by subject."""
    for field in TERMS:
        batch: defaultdict[str, list[int]] = defaultdict(list)
        for entry in entries:
            mark = 2 * entry["index"] + is_use(entry)
            for term in keys(entry[field]):
                batch[term].append(mark)
        if batch:
            statement = _INSERTS["postgresql" if tx.is_postgresql else "sqlite", field]
            tx.run(statement, batch=orjson.dumps(batch, option=orjson.OPT_SORT_KEYS).decode())
