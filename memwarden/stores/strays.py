"""Keys with values in the vault and no record, left by a write that ended between its two commits.

A write that is still in flight looks the same. So a key is fenced before it is destroyed: the fence
and the write both insert its id, and the primary key lets only the first of them succeed. A write
that loses starts again with a new key.
"""

from collections.abc import Collection

from sqlalchemy import bindparam, delete, insert, select

from memwarden.database import Reader, Transaction, among, insert_new
from memwarden.stores.tables import FENCED_KEYS

_CLAIM = insert(FENCED_KEYS)
_FENCE = insert_new(FENCED_KEYS)
_RELEASE = delete(FENCED_KEYS).where(among(FENCED_KEYS.c.key_id, "keys"))
_FENCED_BY = select(FENCED_KEYS.c.key_id).where(
    among(FENCED_KEYS.c.key_id, "keys"), FENCED_KEYS.c.fenced_at <= bindparam("moment")
)


def claim(tx: Transaction, key_ids: Collection[str]) -> None:
    """Fail the transaction as `Stale` if one of these keys is fenced. A later fence waits."""
    for key_id in sorted(key_ids):
        tx.queue(_CLAIM, key_id=key_id, fenced_at=0)
    if key_ids:
        tx.queue(_RELEASE, keys=list(key_ids))


def fence(tx: Transaction, key_ids: Collection[str], now: int) -> None:
    """Once this has committed, those of the keys that have no record never get one."""
    tx.run_many(_FENCE, ({"key_id": key_id, "fenced_at": now} for key_id in sorted(key_ids)))


def fenced_by(reader: Reader, key_ids: Collection[str], moment: int) -> list[str]:
    """Those of the keys that were fenced at or before `moment`."""
    return reader.column(_FENCED_BY, keys=list(key_ids), moment=moment)


def forget(tx: Transaction, before: int) -> None:
    """Remove the fences that were set before a time."""
    tx.run(delete(FENCED_KEYS).where(FENCED_KEYS.c.fenced_at < before))
