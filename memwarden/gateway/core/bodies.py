"""Working memory in Redis.

The sealed body lies there. Its row, audit entry and generation stay in the transaction. A body is
stored before the commit, but nothing leads to it until the row and its entry have committed
together. Redis holds only ciphertext, so destroying a key shreds it as it does any other copy.
"""

from collections.abc import Callable, Container, Sequence
from typing import TYPE_CHECKING

from memwarden.errors import Unavailable
from memwarden.model import SECOND
from memwarden.stores.record import SealedRecord

if TYPE_CHECKING:
    from memwarden.stores.redis import Redis

# A body outlives its expiry by this, so that one which is still needed can be moved in time.
GRACE = 60 * SECOND
_MOST_NOTED = 10_000


class Bodies:
    """Sends sealed bodies to Redis, if there is one, and fetches them back."""

    def __init__(self, redis: "Redis | None", now: Callable[[], int]) -> None:
        self.redis = redis
        self._now = now
        self.lost: set[str] = set()  # memories of which Redis was found to lack a body

    def send(self, rows: list[SealedRecord], lasting: Container[str] = ()) -> list[SealedRecord]:
        """The rows to store. New working memories that expire are left without their body.

        Those with an id in `lasting` keep it, because it is needed after their expiry.
        """
        if self.redis is None:
            return rows
        now = self._now()
        bodies = []
        to_store = []
        for row in rows:
            is_new_working = row.kind == "working" and not row.revision and row.id not in lasting
            if is_new_working and row.expires_at is not None and row.expires_at > now:
                milliseconds = (row.expires_at - now + GRACE) // 1000
                bodies.append((row.partition, row.key_id, row.sealed, milliseconds))
                to_store.append(row._replace(sealed=b""))
            else:
                to_store.append(row)
        if bodies:
            self.redis.put(bodies)
        return to_store

    def fetch(self, rows: Sequence[SealedRecord]) -> tuple[list[SealedRecord], list[SealedRecord]]:
        """The rows with their bodies, and those whose body Redis does not have."""
        bodiless = [row for row in rows if not row.sealed]
        if not bodiless:
            return list(rows), []
        bodies = self._read(bodiless)
        whole = []
        lost = []
        for row in rows:
            if row.sealed:
                whole.append(row)
            elif row.key_id in bodies:
                whole.append(row._replace(sealed=bodies[row.key_id]))
            else:
                lost.append(row)
        return whole, lost

    def note_lost(self, rows: Sequence[SealedRecord]) -> None:
        """Remember these memories for the job that removes their rows."""
        if len(self.lost) < _MOST_NOTED:
            for row in rows:
                self.lost.add(row.id)

    def _read(self, rows: Sequence[SealedRecord]) -> dict[str, bytes]:
        if self.redis is not None:
            return self.redis.get((row.partition, row.key_id) for row in rows)
        for row in rows:
            if (row.expires_at or 0) > self._now():
                raise Unavailable(
                    "Some working memories lie in Redis. Set `redis_url`, or wait until they have "
                    "expired."
                )
        return {}
