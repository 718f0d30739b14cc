"""Keep two writers from both finding a slot empty, or both finding room in a session.

A writer reads a guard's revision before it looks, and its commit moves that revision on or fails with `Stale`. All
slots share a few thousand guards, so a row says nothing about anyone, and no erasure needs to reach it.
"""

import threading
from collections.abc import Hashable, Iterable

import orjson
from sqlalchemy import BigInteger, Column, Table, bindparam, select, update

from memwarden.database import MEMORY, Stale, Transaction, insert_new
from memwarden.gateway.actions.memories.kinds.slots import Slot
from memwarden.gateway.core.access import Access

GUARDS = Table(
    "guards",
    MEMORY,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("revision", BigInteger, nullable=False),
)
_G = GUARDS.c
_READ, _CREATE = select(_G.revision).where(_G.id == bindparam("guard")), insert_new(GUARDS)
_MOVE = (
    update(GUARDS)
    .where(_G.id == bindparam("guard"), _G.revision == bindparam("seen"))
    .values(revision=_G.revision + 1)
)
_QUEUES = [threading.RLock() for _ in range(256)]
_LONGEST_WAIT_SECONDS = 10


class Guards:
    def __init__(self, access: Access) -> None:
        self._access = access
        self._seen: dict[int, int] = {}

    def watch(self, slot: Slot) -> None:
        """Call it before looking at what the slot holds."""
        services = self._access.services
        guard = int(services.vault.fingerprint("guard", orjson.dumps(slot).decode())[:3], 16)
        if not self._seen:
            self._access.stage(self._move)
        if guard not in self._seen:
            row = services.database.first(_READ, guard=guard)
            self._seen[guard] = row[0] if row else 0

    def _move(self, tx: Transaction) -> None:
        for guard, revision in sorted(self._seen.items()):
            if not revision:
                tx.run(_CREATE, id=guard, revision=0)
            if not tx.run(_MOVE, guard=guard, seen=revision):
                raise Stale


def queue(access: Access, places: Iterable[Hashable]) -> None:
    """Wait for this process's other writers of these places. It only saves retries: the commit decides."""
    for number in sorted({hash(place) % len(_QUEUES) for place in places}):
        if not _QUEUES[number].acquire(timeout=_LONGEST_WAIT_SECONDS):
            return
        access.held.callback(_QUEUES[number].release)
