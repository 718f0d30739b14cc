"""Nothing that arrived before an erasure lands or answers after it, on any replica.

An erasure leaves marks: blinded digests of the person's id and identifiers, which exist even if
the person had no key. A request is refused if one of its words was marked after it arrived.

Replicas' clocks are never compared. A mark has the database's time. A request knows only how long
it has waited, by its own process's monotonic clock, and takes that off the database's time.
"""

import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from sqlalchemy import BigInteger, Column, Index, Table, Text, bindparam, delete, select, text

from memwarden.database import MEMORY, Stale, Transaction, among, upsert
from memwarden.errors import Conflict, Unavailable
from memwarden.keyvault import Vault
from memwarden.model import SECOND
from memwarden.stores.record import Record
from memwarden.stores.tables import MEMORIES, PARTITIONS

LONGEST_WAIT = 3600 * SECOND  # marks are kept this long, so an older request cannot be checked
LOCK = "memwarden erasure marks"

MARKS = Table(
    "erasure_marks",
    MEMORY,
    Column("digest", Text, primary_key=True),
    Column("marked_at", BigInteger, nullable=False),
    Index("erasure_marks_by_time", "marked_at"),
    info={"backup": False},
)
_PUT = upsert(MARKS)
_EXPIRE = delete(MARKS).where(MARKS.c.marked_at < bindparam("before"))
_MARKED_SINCE = select(MARKS.c.digest).where(MARKS.c.marked_at >= bindparam("since"))
_MATCHING = _MARKED_SINCE.where(among(MARKS.c.digest, "digests"))
_NEWEST = text("SELECT max(marked_at) FROM erasure_marks")
_POSTGRESQL_TIME = text("SELECT CAST(extract(epoch FROM clock_timestamp()) * 1000000 AS bigint)")
_ERASING = select(PARTITIONS.c.id).where(
    among(PARTITIONS.c.id, "handles"),
    (PARTITIONS.c.state == "erasing") | (PARTITIONS.c.state == "erased"),
)
_WITHHELD = select(MEMORIES.c.id).where(among(MEMORIES.c.id, "ids"), MEMORIES.c.withheld > 0)
_ERASING_OR_WITHHELD = _ERASING.union_all(_WITHHELD)


def asking_about(subject_ids: Iterable[str]) -> set[str]:
    """The words of a request that names these subjects."""
    return {f"asks {subject_id}" for subject_id in subject_ids}


def storing(subject_ids: Iterable[str], identities: Iterable[str] = ()) -> set[str]:
    """The words of a request that stores something about these subjects, or these values."""
    words = {f"stores {subject_id}" for subject_id in subject_ids}
    return words | {f"value {identity}" for identity in identities}


@dataclass(slots=True)
class Arrival:
    """When a request reached the server, by `time.monotonic`. Restarts of its action share it."""

    at: float = field(default_factory=time.monotonic)
    _seen_closed: set[str] = field(default_factory=set)

    def refuse_if_marked(self, tx: Transaction, vault: Vault, words: Collection[str]) -> None:
        """Raise `Conflict` if an erasure has marked one of the words since the arrival."""
        if not words:
            return
        newest = tx.scalar(_NEWEST)
        self._refuse_if_too_old()
        if newest is None:
            return
        now = _database_time(tx)
        since = now - self._waited()  # measured second, so that any delay errs towards refusing
        if newest >= since and tx.first(_MATCHING, since=since, digests=_digests(vault, words)):
            raise Conflict(
                "A person in this request was erased, or is being erased, since it arrived. "
                "Nothing was stored or returned."
            )

    def restart_if_closed(self, tx: Transaction, shown: Collection[Record]) -> None:
        """Raise `Stale` if an erasure may have closed one of these memories since it was read.

        A legal hold keeps the rows, so their being there proves nothing. The next attempt is sure
        to see the erasure, and decides by its own rules: an officer may still export.
        """
        if not shown:
            return
        handles = list({handle for record in shown for handle in record.subjects})
        ids = list({record.id for record in shown})
        closed = set(tx.column(_ERASING_OR_WITHHELD, handles=handles, ids=ids))
        if not closed <= self._seen_closed:
            self._seen_closed |= closed
            raise Stale

    def _waited(self) -> int:
        return round((time.monotonic() - self.at) * SECOND)

    def _refuse_if_too_old(self) -> None:
        if self._waited() >= LONGEST_WAIT:
            raise Unavailable("This request has taken more than an hour. Send it again.")


def mark(tx: Transaction, vault: Vault, words: Collection[str]) -> None:
    """Refuse, from this commit on, the requests that have arrived and have one of these words."""
    now = _database_time(tx)
    tx.run(_EXPIRE, before=now - LONGEST_WAIT)
    tx.run_many(_PUT, ({"digest": digest, "marked_at": now} for digest in _digests(vault, words)))


def any_marks(tx: Transaction) -> bool:
    """Whether there is anything for `expire_marks` to look at."""
    return tx.scalar(_NEWEST) is not None


def expire_marks(tx: Transaction) -> None:
    """Delete the marks that no request can need any more."""
    tx.run(_EXPIRE, before=_database_time(tx) - LONGEST_WAIT)


def _digests(vault: Vault, words: Collection[str]) -> list[str]:
    """Blinded like the blind index, so that retiring the root key ends any guessing."""
    fingerprints = [bytes.fromhex(vault.fingerprint("erasure mark", word)) for word in words]
    return [epoch.blind(one) for epoch in vault.epochs.known() for one in fingerprints]


def _database_time(tx: Transaction) -> int:
    if tx.is_postgresql:
        return int(tx.scalar(_POSTGRESQL_TIME))
    return time.time_ns() // 1000  # all who share an SQLite file share one machine
