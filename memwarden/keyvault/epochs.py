"""Root epochs: the outer wrapping of every vault row.

Invariants:
- A write wraps under the epoch that is newest inside its own transaction, and holds the vault lock shared. Beginning
  or retiring an epoch holds that lock alone. So no row can appear under an epoch that rotation has left behind.
- An epoch is retired only when no row uses it.
"""

import hmac
from collections.abc import Callable
from typing import TypeVar

from sqlalchemy import Table, delete, func, insert, select, update

from memwarden.database import Database, Transaction
from memwarden.errors import Conflict, Unavailable, VerificationFailed
from memwarden.keyvault.custody import Custody
from memwarden.keyvault.sealing import Key, derive, digest
from memwarden.keyvault.tables import EPOCHS, WRAPPED
from memwarden.model import Json

T = TypeVar("T")

_LOCK = "memwarden vault"
_ALL = select(EPOCHS.c.epoch, EPOCHS.c.check_value, EPOCHS.c.ticket).order_by(EPOCHS.c.epoch)
_NEWEST = select(func.max(EPOCHS.c.epoch))


class Epoch:
    """One root key, as the two keys that are derived from it."""

    def __init__(self, number: int, root: bytes) -> None:
        self.number = number
        self.check_value = derive(root, "check").hex()
        self._wrapping = Key(f"epoch-{number}", root)
        self._blinding = derive(root, "blind index")

    def wrap(self, table: Table, row_id: str, plain: bytes) -> Json:
        """The three columns that every wrapped row has."""
        wrapped = self._wrapping.seal(plain, f"{table.name}/{row_id}".encode())
        return {"id": row_id, "epoch": self.number, "wrapped": wrapped}

    def unwrap(self, table: Table, row_id: str, wrapped: bytes) -> bytes:
        return self._wrapping.open(wrapped, f"{table.name}/{row_id}".encode())

    def blind(self, fingerprint: bytes) -> str:
        """A fingerprint as it is stored: of no use once this epoch is retired."""
        return digest(self._blinding, fingerprint).hex()


class Epochs:
    def __init__(self, database: Database, custody: Custody) -> None:
        self.database = database
        self._custody = custody
        self._live: dict[int, Epoch] = {}

    def known(self) -> list[Epoch]:
        """The live epochs as last read, oldest first."""
        return list(self._live.values())

    def refresh(self, tx: Transaction | None = None) -> list[Epoch]:
        """The live epochs now, oldest first."""
        rows, known = (tx or self.database).all(_ALL), self._live
        live = {number: known.get(number) or self._load(number, check, ticket) for number, check, ticket in rows}
        self._live = live
        return list(live.values())

    def get(self, number: int, tx: Transaction | None = None) -> Epoch:
        found = self._live.get(number) or next((e for e in self.refresh(tx) if e.number == number), None)
        if found is None:
            raise VerificationFailed("A vault row is wrapped under a root epoch that does not exist.")
        return found

    def write(self, work: Callable[[Transaction, Epoch], T]) -> T:
        """A vault transaction, given the epoch to wrap under."""

        def locked(tx: Transaction) -> T:
            tx.lock(_LOCK, shared=True)
            return work(tx, self.refresh(tx)[-1])

        return self.database.write(locked)

    def alone(self, work: Callable[[Transaction], T]) -> T:
        """A vault transaction during which no other writes to the vault."""

        def locked(tx: Transaction) -> T:
            tx.lock(_LOCK)
            return work(tx)

        return self.database.write(locked)

    def begin(self, tx: Transaction) -> Epoch:
        """Start the next epoch, inside `alone`."""
        number, root, ticket = self._custody.create(tx.scalar(_NEWEST) or 0)
        epoch = Epoch(number, root)
        tx.run(insert(EPOCHS), epoch=number, check_value=epoch.check_value, ticket=ticket, backed_up=0)
        return epoch

    def describe(self) -> list[Json]:
        """The live epochs without their keys, in the form that `adopt` takes."""
        return [dict(zip(("epoch", "check_value", "ticket"), row, strict=True)) for row in self.database.all(_ALL)]

    def adopt(self, described: Json) -> None:
        """Make a restored vault aware of an epoch that began after its backup."""

        def add(tx: Transaction) -> None:
            if described["epoch"] > tx.scalar(_NEWEST):
                tx.run(insert(EPOCHS), backed_up=0, **described)

        self.alone(add)
        self.refresh()

    def rows_behind(self, tx: Transaction | None = None) -> int:
        """How many rows are still wrapped under an older epoch than the newest."""
        newest = _NEWEST.scalar_subquery()
        counts = (select(func.count()).select_from(table).where(table.c.epoch < newest) for table in WRAPPED)
        return sum((tx or self.database).scalar(count) for count in counts)

    def note_backup(self, number: int) -> None:
        """Record that a backup exists which needs no epoch before `number`."""
        self.database.write(lambda tx: _note_backup(tx, number))

    def is_backed_up(self, tx: Transaction | None = None) -> bool:
        """Whether a backup exists that needs only the newest epoch."""
        return bool((tx or self.database).scalar(select(EPOCHS.c.backed_up).order_by(EPOCHS.c.epoch.desc()).limit(1)))

    def check_retirable(self, tx: Transaction | None = None) -> None:
        if (tx or self.database).scalar(_NEWEST) == 1:
            raise Conflict("There is no older root key to retire. Run `memwarden vault rotate` first.")
        if self.rows_behind(tx):
            raise Conflict("Some rows are still under an older root key. Run `memwarden vault rotate` to finish.")
        if not self.is_backed_up(tx):
            raise Conflict(
                "No backup exists under the newest root key, and retiring the older ones kills every earlier "
                "backup. Run `memwarden backup DIR` first."
            )

    def retire(self) -> int:
        """Destroy every root key but the newest, and return the epoch that is left.

        The rows go first and the keys second: a crash between the two leaves a vault that still opens, and
        running it again finishes the job.
        """

        def forget(tx: Transaction) -> tuple[int, str]:
            self.check_retirable(tx)
            newest, check_value, ticket = tx.all(_ALL)[-1]
            self._load(newest, check_value, ticket)  # the key in this process's memory must not be the last copy
            tx.run(delete(EPOCHS).where(EPOCHS.c.epoch < newest))
            return newest, ticket

        newest, ticket = self.alone(forget)
        self._custody.destroy_before(newest, ticket)
        self.refresh()
        return newest

    def _load(self, number: int, check_value: str, ticket: str) -> Epoch:
        epoch = Epoch(number, self._custody.load(number, ticket))
        if not hmac.compare_digest(epoch.check_value, check_value):
            raise Unavailable(
                f"The root key of epoch {number} is not the one that this vault was made with. Put the right one back."
            )
        return epoch


def trim_backup(copy: Database) -> int:
    """Make a copy of the vault forget the epochs before the oldest that it uses, and return that one."""

    def trim(tx: Transaction) -> int:
        used = (tx.scalar(select(func.min(table.c.epoch))) for table in WRAPPED)
        oldest: int = min(filter(None, used))
        tx.run(delete(EPOCHS).where(EPOCHS.c.epoch < oldest))
        _note_backup(tx, oldest)
        return oldest

    return copy.write(trim)


def _note_backup(tx: Transaction, number: int) -> None:
    tx.run(update(EPOCHS).where(EPOCHS.c.epoch == number).values(backed_up=1))
