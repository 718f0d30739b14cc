"""Small sealed records that are not memories: audit details, reasons for holds, an erasure's identifiers."""

from collections.abc import Iterable
from typing import NamedTuple

import orjson
from sqlalchemy import bindparam, delete, select

from memwarden.database import Database, Transaction, among, upsert
from memwarden.model import Json
from memwarden.stores import strays
from memwarden.stores.record import Sealer
from memwarden.stores.tables import NOTES

PAGE = 1000

_PUT = upsert(NOTES)
_BY_ID = select(NOTES).where(among(NOTES.c.id, "ids"))
_PAGE = (
    select(NOTES)
    .where(NOTES.c.id > bindparam("after"))
    .order_by(NOTES.c.id)
    .limit(bindparam("limit"))
)
_KEYS = select(NOTES.c.key_id).where(among(NOTES.c.key_id, "keys"))
_REMOVE = delete(NOTES).where(among(NOTES.c.id, "ids")).returning(NOTES.c.key_id)


class SealedNote(NamedTuple):
    """A row of the `notes` table."""

    id: str
    purpose: str
    revision: int
    subjects: str
    key_id: str
    sealed: bytes

    @classmethod
    def of(
        cls,
        content: Json,
        key: Sealer,
        *,
        note_id: str,
        purpose: str,
        handles: Iterable[str],
        revision: int = 0,
    ) -> "SealedNote":
        clear = (note_id, purpose, revision, ",".join(sorted(handles)))
        return cls(*clear, key.id, key.seal(orjson.dumps(content), b"note" + orjson.dumps(clear)))

    @property
    def handles(self) -> tuple[str, ...]:
        return tuple(self.subjects.split(",")) if self.subjects else ()

    def open(self, key: Sealer) -> Json:
        content: Json = orjson.loads(
            key.open(self.sealed, b"note" + orjson.dumps(self[:4], default=list))
        )
        return content


def put(tx: Transaction, note: SealedNote) -> None:
    strays.claim(tx, [note.key_id])
    tx.run(_PUT, **note._asdict())


def get(database: Database | Transaction, ids: Iterable[str]) -> list[SealedNote]:
    return list(map(SealedNote._make, database.all(_BY_ID, ids=list(ids))))


def keys_in_use(database: Database, key_ids: Iterable[str]) -> set[str]:
    """Those of the keys that a note is sealed under."""
    return set(database.column(_KEYS, keys=list(key_ids)))


def page(database: Database, after: str) -> list[SealedNote]:
    return list(map(SealedNote._make, database.all(_PAGE, after=after, limit=PAGE)))


def remove(tx: Transaction, ids: Iterable[str]) -> list[str]:
    """Delete notes, and return the ids of the keys that must now be destroyed."""
    return tx.column(_REMOVE, ids=list(ids))
