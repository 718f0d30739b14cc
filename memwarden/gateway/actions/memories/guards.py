"""Keep two writers from both finding a slot empty, or both finding room in a session.

A writer reads a guard's revision before it looks, and its commit advances that revision or fails
with `Stale`. All slots share a few thousand guards, so a row says nothing about anyone, and no
erasure needs to reach it.
"""

import threading
from collections.abc import Hashable, Iterable

import orjson

from memwarden.database import Transaction
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.tables import guards as table
from memwarden.stores.content import Slot

_GUARD_HEX_DIGITS = 3
_QUEUES = [threading.RLock() for _ in range(256)]
_LONGEST_WAIT_SECONDS = 10


class Guards:
    """The guards that one access has read, and that its commit will advance."""

    def __init__(self, access: Access) -> None:
        self._access = access
        self._revisions: dict[int, int] = {}

    def watch(self, slot: Slot) -> None:
        """Call it before looking at what the slot holds."""
        access = self._access
        fingerprint = access.vault.fingerprint("guard", orjson.dumps(slot).decode())
        guard = int(fingerprint[:_GUARD_HEX_DIGITS], 16)
        if not self._revisions:
            access.stage(self._advance)
        if guard not in self._revisions:
            self._revisions[guard] = table.revision(access.database, guard)

    def _advance(self, tx: Transaction) -> None:
        for guard, revision in sorted(self._revisions.items()):
            table.advance(tx, guard, revision)


def queue(access: Access, places: Iterable[Hashable]) -> None:
    """Wait for this process's other writers of these places.

    This only saves retries: the commit decides.
    """
    numbers = {hash(place) % len(_QUEUES) for place in places}
    for number in sorted(numbers):
        lock = _QUEUES[number]
        if not lock.acquire(timeout=_LONGEST_WAIT_SECONDS):
            return
        access.held.callback(lock.release)
