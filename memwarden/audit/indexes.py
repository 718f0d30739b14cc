"""The values by which filters find entries.

All of them are derived from the leaves, so `verify` can derive them again.
"""

from collections import defaultdict
from datetime import datetime
from functools import cache, lru_cache
from hashlib import sha256
from typing import Any

import orjson
from sqlalchemy import TextClause, text

from memwarden.audit.entries import tenant_of
from memwarden.audit.tables import BY_MEMORY, BY_SUBJECT
from memwarden.database import Transaction
from memwarden.model import DEFAULT_TENANT, SECOND, Json, rfc3339, to_micros

MAX_KEY_LENGTH = 200
COLUMNS = ("id", "at", "agent_id", "operation", "action", "allowed", "tenant")
TERMS = {"memory_ids": BY_MEMORY, "subjects": BY_SUBJECT}
_USING = frozenset({"read", "search", "search_all"})
_JSON_BOOLEANS = {0: "false", 1: "true"}

# A batch travels as one JSON object, {term: [2 * position + used]}, which is far cheaper than a
# statement for each row.
_FROM_JSON = {
    "sqlite": "SELECT term.key, mark.value >> 1, mark.value & 1 "
    "FROM json_each(:batch) term, json_each(term.value) mark",
    "postgresql": "SELECT term.key, CAST(mark AS bigint) >> 1, CAST(mark AS bigint) & 1 "
    "FROM json_each(CAST(:batch AS json)) term, json_array_elements_text(term.value) mark",
}


def key(name: str) -> str:
    """Return a name as an index holds it.

    Databases refuse a NUL or a very long key, so an unusual name goes in as a digest.
    """
    if len(name) <= MAX_KEY_LENGTH and name.isascii() and name.isprintable():
        return name
    return "\t" + sha256(name.encode(errors="surrogatepass")).hexdigest()


def keys(names: list[str]) -> set[str]:
    """Return the `key` of each name."""
    joined = "".join(names)
    alphanumeric = joined.isascii() and joined.encode().isalnum()
    if alphanumeric and max(map(len, names)) <= MAX_KEY_LENGTH:
        return set(names)  # the usual ids, checked all at once
    return set(map(key, names))


def columns(entry: Json) -> tuple[str, int, str, str, str, int, str]:
    """The values of `COLUMNS` for a parsed leaf."""
    return (
        entry["id"],
        to_micros(datetime.fromisoformat(entry["timestamp"])),
        key(entry["agent_id"]),
        key(entry["operation"]),
        key(entry["action"]),
        int(entry["policy_evaluation"]["allowed"]),
        tenant_of(entry),
    )


def are_columns_of(leaf: bytes, values: tuple[Any, ...]) -> bool:
    """Whether `values` are the leaf's `COLUMNS`.

    Writing out the text that the leaf must hold is far cheaper than parsing the leaf.
    """
    entry_id, at, agent_id, operation, action, allowed, tenant = values
    second, micros = divmod(at, SECOND)
    decision = _decision_text(agent_id, operation, action, allowed)
    expected = f'"id":"{entry_id}","timestamp":"{_second_text(second)}.{micros:06d}Z{decision}'
    usual_id = type(entry_id) is str and len(entry_id) == 32
    ending = b"}}"  # of the facts, and of the leaf
    if tenant != DEFAULT_TENANT:
        ending = f',"tenant":"{tenant}"}}'.encode()
    is_usual = usual_id and leaf.endswith(ending)
    if is_usual and leaf.startswith(expected.encode(), leaf.index(b'"id":')):
        return True
    return values == columns(orjson.loads(leaf))  # a whole second, or an unusual name


@lru_cache(maxsize=1)
def _second_text(second: int) -> str:
    return rfc3339(second * SECOND).removesuffix("Z")


@lru_cache(maxsize=1024)
def _decision_text(agent_id: str, operation: str, action: str, allowed: int) -> str:
    for name in (agent_id, operation, action):
        if name != key(name) or '"' in name or "\\" in name:
            return "\n"  # no leaf holds this, so the caller parses the leaf
    names = f'","agent_id":"{agent_id}","operation":"{operation}","action":"{action}"'
    return names + ',"policy_evaluation":{"allowed":' + _JSON_BOOLEANS[allowed]


def is_use(entry: Json) -> bool:
    """Whether a parsed leaf records an allowed read or search."""
    return entry["operation"] in _USING and entry["policy_evaluation"]["allowed"] is True


def add(tx: Transaction, entries: list[Json]) -> None:
    """Index parsed leaves by memory and by subject."""
    for field, table in TERMS.items():
        batch: defaultdict[str, list[int]] = defaultdict(list)
        for entry in entries:
            mark = 2 * entry["index"] + is_use(entry)
            for term in keys(entry[field]):
                batch[term].append(mark)
        if batch:
            encoded = orjson.dumps(batch, option=orjson.OPT_SORT_KEYS).decode()
            tx.run(_insert_batch(table.name, tx.is_postgresql), batch=encoded)


@cache
def _insert_batch(table_name: str, is_postgresql: bool) -> TextClause:
    rows = _FROM_JSON["sqlite"]
    if is_postgresql:
        rows = _FROM_JSON["postgresql"]
    return text(f"INSERT INTO {table_name} (term, position, used) {rows}")
