"""Keys that have values in the vault and no record, because a write died or was refused between its two commits.

A write that is still in flight looks the same. So a key is fenced before it is destroyed: the fence and the write both
insert its id, and the primary key lets only the first of them succeed. A write that loses starts again with a new key.
"""

from collections.abc import Collection

from sqlalchemy import bindparam, delete, insert, select

from memwarden.database import Database, Transaction, among, insert_new
from memwarden.stores.tables import FENCED_KEYS

_F = FENCED_KEYS.c
_CLAIM, _FENCE = insert(FENCED_KEYS), insert_new(FENCED_KEYS)
_RELEASE = delete(FENCED_KEYS).where(among(_F.key_id, "keys"))
_FENCED_BY = select(_F.key_id).where(among(_F.key_id, "keys"), _F.fenced_at <= bindparam("moment"))


def claim(tx: Transaction, key_ids: Collection[str]) -> None:
    """Raise `Stale` if one of these keys is fenced. A fence that comes later waits for this transaction to end."""
    if key_ids:
        tx.run_many(_CLAIM, ({"key_id": key_id, "fenced_at": 0} for key_id in sorted(key_ids)))
        tx.run(_RELEASE, keys=list(key_ids))


def fence(tx: Transaction, key_ids: Collection[str], now: int) -> None:
    """Once this has committed, those of the keys that have no record never get one."""
    tx.run_many(_FENCE, ({"key_id": key_id, "fenced_at": now} for key_id in sorted(key_ids)))


def fenced_by(database: Database, key_ids: Collection[str], moment: int) -> list[str]:
    return database.column(_FENCED_BY, keys=list(key_ids), moment=moment)


def forget(tx: Transaction, before: int) -> None:
    tx.run(delete(FENCED_KEYS).where(_F.fenced_at < before))
