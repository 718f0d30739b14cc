"""What a restore must not undo: erasures, deletions, holds and revocations.

The ledger is a database of its own, outside the backup set. Its events hold handles, ids and
positions, and no content. They are only ever appended, each of them once.

An event is JSON with `format` and `type`. One from inside a tenant also has `tenant`.

- `shred`: `ids` of memories. `weakened` is the version that each generalisation kept, and `person`
  a handle that they no longer count.
- `scrub`, `scrub_note`: where mentions were cut. `plans` by memory and version, or a note's `id`,
  `revision` and `cuts`.
- `erasure`, `erasure_ended`: the `erasure`'s state, at the end with its receipt. Once the key is
  destroyed, the last event's id begins with `erased-HANDLE-`.
- `hold`, `lift`, `restriction`: the `hold`, its `id`, or the `subject` and its restriction or null.
- `identifiers_corrected`: the `subject`'s handle.
- `choice`: the `subject`'s handle. The choice and the person's id are wrapped under the root key,
  so like a backup they open until that epoch is retired, even after an erasure.
- `quarantine`, `webhook`: the row of the `quarantine`, or of a `delivery` that has ended.
- `requests_cleared`: `ids` in the request register, the `erasure` and the time.
- `revoke`, `key_ends`: an API `key`'s id, and the time `at` which it ends.
- `principal`: a `name` with its `roles` and `teams`.
- `tenant`, `tenant_erasure`: a new tenant's `id`, or an erased one's `row`.
- `epoch`, `retired`: `root`, a row of `root_epochs`; or `oldest_kept` and `retired_at`.
- `backup`, `restored`: the backup's id. A restore replays what follows its `backup` event.

`ledger_flags` names the installation, and says whether a restore or move is unfinished, whether it
has moved, and whether it has ever been restored.
"""

from collections.abc import Iterator, Mapping

import orjson
from sqlalchemy import BigInteger, Column, Table, Text, bindparam, delete, func, insert, select

from memwarden.database import LEDGER, Database, Transaction, insert_new
from memwarden.errors import Unavailable
from memwarden.model import Json, new_id

FORMAT = 1

EVENTS = Table(
    "ledger_events",
    LEDGER,
    Column("position", BigInteger, primary_key=True, autoincrement=False),
    Column("id", Text, nullable=False, unique=True),
    Column("event", Text, nullable=False),
)
# What must be known of an installation even while its other databases are missing or half replaced.
FLAGS = Table(
    "ledger_flags",
    LEDGER,
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)

_LAST = select(func.coalesce(func.max(EVENTS.c.position), 0))
_ADD = insert_new(EVENTS)
_PAGE = (
    select(EVENTS)
    .where(EVENTS.c.position > bindparam("after"))
    .order_by(EVENTS.c.position)
    .limit(1000)
)
# "erasee" is the first text after all that begin with "erased", so this reads a range of the index.
_ERASED = (
    select(EVENTS.c.id)
    .where(EVENTS.c.id > bindparam("after"), EVENTS.c.id < "erasee")
    .order_by(EVENTS.c.id)
    .limit(5000)
)


def erasure_event_id(handle: str) -> str:
    """An id for the event that says a subject's key is destroyed.

    `Ledger.erased` finds the handle from the id alone, without reading events.
    """
    return f"erased-{handle}-{new_id()}"


class Ledger:
    """The events and flags of one installation."""

    def __init__(self, database: Database) -> None:
        self.database = database

    def position(self) -> int:
        """The position of the last event, or 0."""
        return int(self.database.scalar(_LAST))

    def position_of(self, event_id: str) -> int | None:
        """The position of the event with this id, if there is one."""
        position: int | None = self.database.scalar(
            select(EVENTS.c.position).where(EVENTS.c.id == event_id)
        )
        return position

    def append(self, events: Mapping[str, Json]) -> None:
        """Append events in order, by id. One whose id is there already is skipped."""
        lines = {}
        for event_id, event in events.items():
            lines[event_id] = orjson.dumps({"format": FORMAT, **event}).decode()

        def add(tx: Transaction) -> None:
            tx.lock("memwarden ledger")
            position = tx.scalar(_LAST)
            rows = []
            for event_id, line in lines.items():
                position += 1
                rows.append({"position": position, "id": event_id, "event": line})
            tx.run_many(_ADD, rows)

        if lines:
            self.database.write(add)

    def since(self, position: int) -> Iterator[Json]:
        """The events after a position, in order."""
        while True:
            rows = self.database.all(_PAGE, after=position)
            if not rows:
                return
            for event_position, _, line in rows:
                yield _parsed(event_position, line)
            position = rows[-1][0]

    def erased(self) -> Iterator[list[str]]:
        """Pages of the handles whose keys an erasure has destroyed."""
        after = "erased"
        while True:
            ids = self.database.column(_ERASED, after=after)
            if not ids:
                return
            yield [event_id.split("-")[1] for event_id in ids]
            after = ids[-1]

    def flags(self) -> dict[str, str]:
        """Every flag, by name."""
        return dict(self.database.all(select(FLAGS)))

    def set_flags(self, **flags: str | None) -> None:
        """Set these flags together. None removes one."""

        def replace(tx: Transaction) -> None:
            for name, value in flags.items():
                tx.run(delete(FLAGS).where(FLAGS.c.name == name))
                if value is not None:
                    tx.run(insert(FLAGS), name=name, value=value)

        self.database.write(replace)

    def claim(self, installation: str) -> None:
        """A ledger serves one installation: the first that opened it."""
        if "installation" not in self.flags():
            self.database.write(
                lambda tx: tx.run(insert_new(FLAGS), name="installation", value=installation)
            )
        if self.flags()["installation"] != installation:
            raise Unavailable(
                "The ledger and the vault belong to different installations. "
                "Check --data and the URLs."
            )


def _parsed(position: int, line: str) -> Json:
    try:
        event: Json = orjson.loads(line)
    except (ValueError, TypeError):
        raise _damaged(position) from None
    if not isinstance(event, dict) or "format" not in event or "type" not in event:
        raise _damaged(position)
    if event.pop("format") != FORMAT:
        raise Unavailable(
            "The ledger was written by a later release of memwarden. Upgrade this one."
        )
    return event


def _damaged(position: int) -> Unavailable:
    return Unavailable(
        f"Event {position} of the ledger is damaged. Put your copy of the ledger back."
    )
