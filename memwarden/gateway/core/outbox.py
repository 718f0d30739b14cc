"""What must follow a commit in another database: ledger events, and the destruction of keys.

Both are first written to the memory database, in the transaction of the change itself. So a crash
cannot lose them, and a change that fails leaves none behind. Every type of event has a function
that repeats it after a restore.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING

from memwarden.database import Database, Reader, Transaction
from memwarden.gateway.core.tables import outbox
from memwarden.keyvault import Ledger, Vault
from memwarden.model import Json, new_id

if TYPE_CHECKING:
    from memwarden.gateway.core.access import Access

Replay = Callable[["Access", Json], object]

REPLAYS: dict[str, Replay] = {}


def replays(event_type: str) -> Callable[[Replay], Replay]:
    """Register `function(access, event)`, which stages an event's change on a restored backup.

    Events come in their order. The backup may have the change already, or lack the rows that it
    was about.
    """

    def register(function: Replay) -> Replay:
        REPLAYS[event_type] = function
        return function

    return register


def waiting_events(database: Reader) -> dict[str, Json]:
    """The events that a memory database has committed, and that the ledger may lack."""
    return outbox.waiting(database, everything=True).events


class Outbox:
    """Carries out, in the ledger and the vault, what the memory database has committed."""

    def __init__(self, database: Database, vault: Vault, ledger: Ledger) -> None:
        self._database = database
        self._vault = vault
        self._ledger = ledger
        self._files_hold_dead_keys = True  # an earlier process may have stopped before clearing

    def add(
        self,
        tx: Transaction,
        event: Json | None,
        key_ids: Iterable[str] = (),
        event_id: str | None = None,
    ) -> None:
        """Queue an event and the destruction of keys, as part of `tx`."""
        outbox.add(tx, event_id or new_id(), event, key_ids)

    def flush(self) -> None:
        """Carry out all that waits. Any number of processes may do so at once."""
        while True:
            batch = outbox.waiting(self._database)
            if not batch.ids:
                return
            self._ledger.append(batch.events)
            for tenant, key_ids in batch.key_ids.items():
                self._vault.records.destroy_in(tenant, key_ids)
                self._files_hold_dead_keys = True
            self._database.write(partial(outbox.remove, ids=batch.ids))

    def clear_files(self) -> None:
        """Clear the keys that were destroyed since the last call out of the vault's files."""
        if self._files_hold_dead_keys and self._vault.database.path is not None:
            self._files_hold_dead_keys = False
            if not self._vault.database.scrub_files():
                self._files_hold_dead_keys = True
