"""What a restore must not undo: erasures, deletions, holds and revocations, as opaque handles and positions.

The ledger is a database of its own, outside the backup set. Events are only ever appended, and replaying one twice is
harmless.
"""

import os
from collections.abc import Iterator, Mapping

import orjson
from sqlalchemy import BigInteger, Column, Table, Text, bindparam, func, select

from memwarden.database import LEDGER, Database, Transaction, insert_new
from memwarden.errors import Unavailable
from memwarden.model import Json

FORMAT = 1

EVENTS = Table(
    "ledger_events",
    LEDGER,
    Column("position", BigInteger, primary_key=True, autoincrement=False),
    Column("id", Text, nullable=False, unique=True),
    Column("event", Text, nullable=False),
)
_LAST = select(func.coalesce(func.max(EVENTS.c.position), 0))
_ADD = insert_new(EVENTS)
_PAGE = select(EVENTS).where(EVENTS.c.position > bindparam("after")).order_by(EVENTS.c.position).limit(1000)


class Ledger:
    def __init__(self, database: Database) -> None:
        self.database = database
        if not self.position():
            self.append({"first": {"type": "ledger", "id": os.urandom(16).hex()}})

    @property
    def id(self) -> str:
        """A ledger that was lost and made anew has another id, which is how a restore notices."""
        return str(next(self.since(0))["id"])

    def position(self) -> int:
        return int(self.database.scalar(_LAST))

    def append(self, events: Mapping[str, Json]) -> None:
        """Append events in order, by id. One whose id is there already is skipped."""
        lines = [(key, orjson.dumps({"format": FORMAT, **event}).decode()) for key, event in events.items()]

        def add(tx: Transaction) -> None:
            tx.lock("memwarden ledger")
            first = tx.scalar(_LAST) + 1
            tx.run_many(
                _ADD, ({"position": at, "id": key, "event": line} for at, (key, line) in enumerate(lines, first))
            )

        if lines:
            self.database.write(add)

    def since(self, position: int) -> Iterator[Json]:
        while rows := self.database.all(_PAGE, after=position):
            for _, _, line in rows:
                event: Json = orjson.loads(line)
                if event.pop("format") != FORMAT:
                    raise Unavailable("The ledger was written by a later release of memwarden. Upgrade this one.")
                yield event
            position = rows[-1][0]
