"""Nothing that arrived before an erasure lands or answers after it, on any replica.

An erasure leaves marks: blinded digests of the person's id and identifiers, which exist even if
the person had no key. A request is refused if one of its words was marked after it arrived.

Replicas' clocks are never compared. A mark has the database's time. A request knows only how long
it has waited, by its own process's monotonic clock, and takes that off the database's time.
"""

import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import partial

from memwarden.database import Stale, Transaction
from memwarden.errors import Conflict, Unavailable
from memwarden.gateway.core.tables import erasure_marks
from memwarden.keyvault import Vault
from memwarden.model import SECOND
from memwarden.stores.record import Record

LONGEST_WAIT = 3600 * SECOND  # marks are kept this long, so an older request cannot be checked
LOCK = "memwarden erasure marks"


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
        """Raise `Conflict` if an erasure has marked one of the words since the arrival.

        Like `restart_if_closed`, it may raise only when the transaction settles.
        """
        if words:
            erasure_marks.ask_newest(tx, partial(self._check_marks, tx, vault, words))

    def _check_marks(
        self, tx: Transaction, vault: Vault, words: Collection[str], newest: int | None
    ) -> None:
        self._refuse_if_too_old()
        if newest is None:
            return
        now = erasure_marks.database_time(tx)
        since = now - self._waited()  # measured second, so that any delay errs towards refusing
        if newest >= since and erasure_marks.any_since(tx, _digests(vault, words), since):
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
        handles: set[str] = set()
        ids = set()
        for record in shown:
            handles.update(record.subjects)
            ids.add(record.id)
        erasure_marks.ask_closed_by_erasure(tx, handles, ids, self._check_closed)

    def _check_closed(self, closed: set[str]) -> None:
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
    now = erasure_marks.database_time(tx)
    erasure_marks.expire(tx, now - LONGEST_WAIT)
    erasure_marks.put(tx, _digests(vault, words), now)


def any_marks(tx: Transaction) -> bool:
    """Whether there is anything for `expire_marks` to look at."""
    return erasure_marks.newest(tx) is not None


def expire_marks(tx: Transaction) -> None:
    """Delete the marks that no request can need any more."""
    erasure_marks.expire(tx, erasure_marks.database_time(tx) - LONGEST_WAIT)


def _digests(vault: Vault, words: Collection[str]) -> list[str]:
    """Blinded like the blind index, so that retiring the root key ends any guessing."""
    fingerprints = [bytes.fromhex(vault.fingerprint("erasure mark", word)) for word in words]
    digests: list[str] = []
    for epoch in vault.epochs.known():
        digests.extend(map(epoch.blind, fingerprints))
    return digests
