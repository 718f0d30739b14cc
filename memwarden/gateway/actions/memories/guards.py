"""Keep two writers from both finding a slot empty, or both finding room in a session.

A writer reads a guard's revision before it looks, and its commit advances that revision or fails
with `Stale`. Each slot has a guard of its own, so unrelated writers never conflict.

A guard's id is a blinded digest, as in the blind index, so retiring the root key ends any guessing.
Its revision is the time of its last change, and a job deletes it once no request can rely on it.
"""

import orjson

from memwarden.database import Transaction
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.arrival import LONGEST_WAIT
from memwarden.gateway.core.registry import job
from memwarden.gateway.core.services import Services
from memwarden.gateway.core.tables import guards as table
from memwarden.stores.content import Slot

_ID_HEX_DIGITS = 15


class Guards:
    """The guards that one access has read, and that its commit will advance."""

    def __init__(self, access: Access) -> None:
        self._access = access
        self._revisions: dict[int, int] = {}

    def watch(self, slot: Slot) -> None:
        """Call it before looking at what the slot holds."""
        access = self._access
        fingerprint = access.vault.fingerprint("guard", orjson.dumps(slot).decode())
        if not self._revisions:
            access.stage(self._advance)
        # Every live epoch, since another process may not know of the newest yet.
        for epoch in access.vault.epochs.known():
            guard = int(epoch.blind(bytes.fromhex(fingerprint))[:_ID_HEX_DIGITS], 16)
            if guard not in self._revisions:
                self._revisions[guard] = table.revision(access.database, guard)

    def _advance(self, tx: Transaction) -> None:
        for guard, revision in sorted(self._revisions.items()):
            table.advance(tx, guard, revision, self._access.now)


@job(seconds=600)
def expire_guards(services: Services) -> None:
    """Delete the guards that are older than any request."""
    before = services.now() - 2 * LONGEST_WAIT
    if table.any_before(services.database, before):
        services.database.write(lambda tx: table.expire(tx, before))
