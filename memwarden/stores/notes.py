"""Small sealed records that are not memories, such as audit details and reasons for holds.

A note is a JSON object with a record key of its own. Its context is `note`, then
`[id, purpose, revision, subjects]` as JSON.

- An audit detail holds the random salt of its entry's `commitment`. So that proves the detail while
  it exists, and says nothing once it is shredded.
- A webhook that waits has `format` and `data`, under the id of its row in `deliveries`.
- A person's choices have `format` and the latest `choices`, under `choices-HANDLE`.
"""

from collections.abc import Iterable
from typing import NamedTuple

import orjson
from sqlalchemy import bindparam, delete, select

from memwarden.database import Reader, Transaction, among, upsert
from memwarden.model import Json
from memwarden.stores import strays
from memwarden.stores.record import Sealer, split_handles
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
_OLD = _PAGE.where(NOTES.c.id < bindparam("before"), NOTES.c.purpose == bindparam("purpose"))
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
        """Seal a note. `handles` are those of the subjects whose erasure destroys `key`."""
        clear = (note_id, purpose, revision, ",".join(sorted(handles)))
        sealed = key.seal(orjson.dumps(content), b"note" + orjson.dumps(clear))
        return cls(*clear, key.id, sealed)

    @property
    def handles(self) -> tuple[str, ...]:
        """Its subjects' handles, sorted."""
        return split_handles(self.subjects)

    def open(self, key: Sealer) -> Json:
        """Decrypt it, or raise `VerificationFailed`."""
        clear = (self.id, self.purpose, self.revision, self.subjects)
        context = b"note" + orjson.dumps(clear, default=list)
        content: Json = orjson.loads(key.open(self.sealed, context))
        return content


def put(tx: Transaction, note: SealedNote) -> None:
    """Store a note, in place of any with its id."""
    strays.claim(tx, [note.key_id])
    tx.queue(_PUT, **note._asdict())


def get(reader: Reader, ids: Iterable[str]) -> list[SealedNote]:
    """Those of the notes that exist."""
    return list(map(SealedNote._make, reader.all(_BY_ID, ids=list(ids))))


def keys_in_use(reader: Reader, key_ids: Iterable[str]) -> set[str]:
    """Those of the keys that a note is sealed under."""
    return set(reader.column(_KEYS, keys=list(key_ids)))


def page(reader: Reader, after: str) -> list[SealedNote]:
    """The next notes, in the order of their ids."""
    return list(map(SealedNote._make, reader.all(_PAGE, after=after, limit=PAGE)))


def page_before(reader: Reader, after: str, before: str, purpose: str) -> list[SealedNote]:
    """Like `page`, for the notes of one purpose whose ids lie below `before`."""
    rows = reader.all(_OLD, after=after, before=before, purpose=purpose, limit=PAGE)
    return list(map(SealedNote._make, rows))


def remove(tx: Transaction, ids: Iterable[str]) -> list[str]:
    """Delete notes, and return the ids of the keys that must now be destroyed."""
    return tx.column(_REMOVE, ids=list(ids))
