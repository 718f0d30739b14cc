"""Who wrote each version, and which versions a quarantine hides.

The sealed record has its author too, and that one decides. The `authors` table only finds it.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable

from sqlalchemy import bindparam, delete, exists, func, select, update

from memwarden.database import Reader, Transaction, among, insert_new
from memwarden.stores.record import SealedRecord
from memwarden.stores.tables import AUTHORS, MEMORIES, QUARANTINED, RECORDS

# By memory id and then by version, the quarantines that hide it.
Marks = dict[str, dict[int, set[str]]]

_ADD_AUTHOR = insert_new(AUTHORS)
_WRITTEN_BY = select(AUTHORS.c.memory_id).where(
    AUTHORS.c.author == bindparam("author"),
    AUTHORS.c.written_at.between(bindparam("since"), bindparam("until")),
)
_WITHOUT_AUTHOR = select(RECORDS.c.id, RECORDS.c.version, RECORDS.c.owner).where(
    ~exists().where(AUTHORS.c.memory_id == RECORDS.c.id, AUTHORS.c.version == RECORDS.c.version)
)

_ADD_MARK = insert_new(QUARANTINED)
_MARKS = select(QUARANTINED).where(among(QUARANTINED.c.memory_id, "ids"))
_OF_QUARANTINE = QUARANTINED.c.quarantine == bindparam("quarantine")
_MARKED_IDS = select(QUARANTINED.c.memory_id).where(_OF_QUARANTINE).distinct()
_UNMARK = delete(QUARANTINED).where(_OF_QUARANTINE, among(QUARANTINED.c.memory_id, "ids"))
_MARKED_KEYS = (
    select(RECORDS.c.id)
    .join_from(RECORDS, QUARANTINED, QUARANTINED.c.memory_id == RECORDS.c.id)
    .where(QUARANTINED.c.version == RECORDS.c.version, among(RECORDS.c.key_id, "keys"))
)

_SET_HIDDEN = (
    update(MEMORIES).where(among(MEMORIES.c.id, "ids")).values(quarantined=bindparam("hidden"))
)
_HIDDEN = select(MEMORIES.c.id, MEMORIES.c.withheld).where(
    among(MEMORIES.c.id, "ids"), MEMORIES.c.quarantined == 1
)
_COUNTS = select(func.count(), func.sum(MEMORIES.c.quarantined)).where(
    MEMORIES.c.id.in_(_MARKED_IDS)
)
_FORGET = [
    delete(table).where(
        table.c.memory_id == bindparam("memory"), table.c.version == bindparam("number")
    )
    for table in (AUTHORS, QUARANTINED)
]


def add_authors(tx: Transaction, records: Iterable[SealedRecord], author: str, now: int) -> None:
    """Note who has written these versions."""
    rows = []
    for record in records:
        rows.append(
            {"memory_id": record.id, "version": record.version, "author": author, "written_at": now}
        )
    tx.run_many(_ADD_AUTHOR, rows)


def written_by(reader: Reader, author: str, since: int, until: int) -> set[str]:
    """The memories of which a principal wrote a version in a period."""
    return set(reader.column(_WRITTEN_BY, author=author, since=since, until=until))


def without_author(reader: Reader) -> list[tuple[str, int, str]]:
    """The id, version and owner of each record that release 0.1.0 stored."""
    return reader.all(_WITHOUT_AUTHOR)


def forget(tx: Transaction, versions: Collection[tuple[str, int]]) -> None:
    """Drop the rows of versions that no longer exist."""
    rows = [{"memory": memory_id, "number": number} for memory_id, number in versions]
    for statement in _FORGET:
        tx.run_many(statement, rows)


def marks(reader: Reader, ids: Iterable[str]) -> Marks:
    """The quarantined versions of these memories. A memory without any maps to nothing."""
    found: Marks = defaultdict(dict)
    for memory_id, version, quarantine in reader.all(_MARKS, ids=list(ids)):
        found[memory_id].setdefault(version, set()).add(quarantine)
    return found


def mark(tx: Transaction, quarantine: str, memory_id: str, versions: Iterable[int]) -> None:
    """Put versions of a memory into a quarantine."""
    row = {"quarantine": quarantine, "memory_id": memory_id}
    tx.run_many(_ADD_MARK, [row | {"version": version} for version in versions])


def unmark(tx: Transaction, quarantine: str, ids: Iterable[str]) -> None:
    """Take every version of these memories out of a quarantine."""
    tx.run(_UNMARK, quarantine=quarantine, ids=list(ids))


def marked_ids(reader: Reader, quarantine: str) -> list[str]:
    """The memories that have a version in a quarantine, newest first."""
    return sorted(reader.column(_MARKED_IDS, quarantine=quarantine), reverse=True)


def marked_under(reader: Reader, key_ids: Iterable[str]) -> set[str]:
    """The memories whose version under one of these keys is quarantined."""
    return set(reader.column(_MARKED_KEYS, keys=list(key_ids)))


def set_hidden(tx: Transaction, ids: Iterable[str], *, hidden: bool) -> None:
    """Hide memories whole, or no longer. The caches learn of it by `writing.announce`."""
    tx.run(_SET_HIDDEN, ids=list(ids), hidden=int(hidden))


def hidden(reader: Reader, ids: Iterable[str]) -> dict[str, bool]:
    """Those of the memories that are hidden whole, and whether an erasure withholds them too."""
    return {memory_id: bool(count) for memory_id, count in reader.all(_HIDDEN, ids=list(ids))}


def counts(reader: Reader, quarantine: str) -> tuple[int, int]:
    """How many memories have a version in a quarantine, and how many of them are hidden whole."""
    memories, whole = reader.all(_COUNTS, quarantine=quarantine)[0]
    return memories, int(whole or 0)
