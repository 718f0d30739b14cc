"""What must follow a commit in another database: ledger events, and the destruction of keys.

Both are first written to the memory database, in the transaction of the change itself. So a crash cannot lose them,
and a change that fails leaves none behind. Every type of event has a function that repeats it after a restore.
"""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import orjson
from sqlalchemy import BigInteger, Column, Integer, Table, Text, bindparam, delete, insert, select

from memwarden.database import MEMORY, Database, Transaction, among
from memwarden.keyvault import Ledger, Vault
from memwarden.model import Json, new_id

if TYPE_CHECKING:
    from memwarden.gateway.core.access import Access

Replay = Callable[["Access", Json], object]

REPLAYS: dict[str, Replay] = {}
OUTBOX = Table(
    "outbox",
    MEMORY,
    Column("position", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("id", Text, nullable=False),
    Column("event", Text),
    Column("key_ids", Text, nullable=False),
)
_ADD = insert(OUTBOX).values({name: bindparam(name) for name in ("id", "event", "key_ids")}).inline()
_WAITING = select(OUTBOX.c.id, OUTBOX.c.event, OUTBOX.c.key_ids).order_by(OUTBOX.c.position).limit(200)
_DONE = delete(OUTBOX).where(among(OUTBOX.c.id, "ids"))


def replays(event_type: str) -> Callable[[Replay], Replay]:
    """Register `function(access, event)`, which stages a ledger event's change again on a restored backup.

    Events come in their order. The backup may have the change already, or lack the rows that it was about.
    """

    def register(function: Replay) -> Replay:
        REPLAYS[event_type] = function
        return function

    return register


def waiting_events(database: Database) -> dict[str, Json]:
    """The events that a memory database has committed, and that may not have reached the ledger."""
    rows = database.all(_WAITING.limit(None))
    return {row_id: orjson.loads(event) for row_id, event, _ in rows if event}


class Outbox:
    def __init__(self, database: Database, vault: Vault, ledger: Ledger) -> None:
        self._database, self._vault, self._ledger = database, vault, ledger
        self._files_hold_dead_keys = True  # an earlier process may have stopped before it cleared them

    def add(
        self, tx: Transaction, event: Json | None, key_ids: Iterable[str] = (), event_id: str | None = None
    ) -> None:
        tx.run(_ADD, id=event_id or new_id(), event=event and orjson.dumps(event).decode(), key_ids=",".join(key_ids))

    def flush(self) -> None:
        """Carry out all that waits. Any number of processes may do so at once."""
        while rows := self._database.all(_WAITING):
            self._ledger.append({row_id: orjson.loads(event) for row_id, event, _ in rows if event})
            if key_ids := [key_id for _, _, joined in rows if joined for key_id in joined.split(",")]:
                self._vault.records.destroy(key_ids)
                self._files_hold_dead_keys = True
            self._database.write(lambda tx: tx.run(_DONE, ids=[row[0] for row in rows]))

    def clear_files(self) -> None:
        """Clear the keys that were destroyed since the last call out of the vault's write-ahead log."""
        if self._files_hold_dead_keys and self._vault.database.path is not None:
            self._files_hold_dead_keys = False
            if not self._vault.database.scrub_files():
                self._files_hold_dead_keys = True
