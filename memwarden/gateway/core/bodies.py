"""Working memory in Redis. The sealed body lies there; its row, audit entry and generation stay in the transaction.

A body is stored before the commit, but nothing leads to it until the row and its entry have committed together. Redis
holds only ciphertext, so destroying a key shreds it as it does any other copy.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from memwarden.errors import Unavailable
from memwarden.model import SECOND
from memwarden.stores.record import SealedRecord

if TYPE_CHECKING:
    from memwarden.stores.redis import Redis

GRACE = 60 * SECOND  # a body outlives its expiry by this, so that one which is still needed can be moved in time
_MOST_NOTED = 10_000


class Bodies:
    def __init__(self, redis: "Redis | None", now: Callable[[], int]) -> None:
        self.redis, self._now = redis, now
        self.lost: set[str] = set()  # memories of which Redis was found to lack a body

    def send(self, rows: list[SealedRecord]) -> list[SealedRecord]:
        """The rows to store. Those of new working memories that expire are left without their body."""
        now = self._now()
        lives = {
            row.key_id: (row.expires_at - now + GRACE) // 1000
            for row in rows
            if row.kind == "working" and not row.revision and row.expires_at is not None and row.expires_at > now
        }
        if self.redis is None or not lives:
            return rows
        self.redis.put(
            [(row.partition, row.key_id, row.sealed, lives[row.key_id]) for row in rows if row.key_id in lives]
        )
        return [row._replace(sealed=b"") if row.key_id in lives else row for row in rows]

    def fetch(self, rows: Sequence[SealedRecord]) -> tuple[list[SealedRecord], list[SealedRecord]]:
        """The rows with their bodies, and those whose body Redis does not have."""
        if not (away := [row for row in rows if not row.sealed]):
            return list(rows), []
        if self.redis is None and any((row.expires_at or 0) > self._now() for row in away):
            raise Unavailable("Some working memories lie in Redis. Set `redis_url`, or wait until they have expired.")
        bodies = self.redis.get((row.partition, row.key_id) for row in away) if self.redis else {}
        whole = [
            row._replace(sealed=row.sealed or bodies[row.key_id]) for row in rows if row.sealed or row.key_id in bodies
        ]
        return whole, [row for row in away if row.key_id not in bodies]

    def note_lost(self, rows: Sequence[SealedRecord]) -> None:
        if len(self.lost) < _MOST_NOTED:
            self.lost.update(row.id for row in rows)
