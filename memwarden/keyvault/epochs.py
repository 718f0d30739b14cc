"""Root epochs: the outer wrapping of every vault row.

Invariants:
- A write holds the vault lock shared, and wraps under the epoch that is newest inside its own
  transaction. Beginning or retiring an epoch holds that lock exclusively. So no row can appear
  under an epoch that rotation has left behind.
- An epoch is retired only when no row uses it.
- A tenant's rows need the root key and the tenant's key. None is written once that key is gone.
"""

import hmac
from collections.abc import Callable
from time import monotonic
from typing import TypeVar

from sqlalchemy import ColumnElement, Table, bindparam, delete, func, insert, select, update

from memwarden.database import Database, Reader, Transaction, all_tenants
from memwarden.errors import Conflict, Unavailable, VerificationFailed
from memwarden.keyvault.custody import Custody
from memwarden.keyvault.sealing import Key, derive, digest
from memwarden.keyvault.tables import EPOCHS, TENANT_KEYS, WRAPPED
from memwarden.model import DEFAULT_TENANT, Json

T = TypeVar("T")

CHECK_SECONDS = 10  # how long a check of the custody that passed is believed

_LOCK = "memwarden vault"
_ALL = select(EPOCHS.c.epoch, EPOCHS.c.check_value, EPOCHS.c.ticket).order_by(EPOCHS.c.epoch)
_NEWEST = select(func.max(EPOCHS.c.epoch))
_NEWEST_IS_BACKED_UP = select(EPOCHS.c.backed_up).order_by(EPOCHS.c.epoch.desc()).limit(1)
_TENANTS = select(all_tenants(TENANT_KEYS).c.id)
_THIS_TENANT = _TENANTS.where(all_tenants(TENANT_KEYS).c.id == bindparam("which"))


class Epoch:
    """One root key, as the two keys that are derived from it."""

    def __init__(self, number: int, root: bytes) -> None:
        self.number = number
        self.check_value = derive(root, "check").hex()
        self._wrapping = Key(f"epoch-{number}", root)
        self._blinding = derive(root, "blind index")
        self._for_tenants = derive(root, "tenants")

    def for_tenant(self, tenant_material: bytes) -> "Epoch":
        """The epoch of one tenant, whose keys need both this root key and the tenant's."""
        return Epoch(self.number, derive(self._for_tenants + tenant_material, "tenant epoch"))

    def wrap(self, table: Table, row_id: str, plain: bytes) -> Json:
        """Seal `plain` for one row of a table, and return the row's id, epoch and wrapped value."""
        wrapped = self._wrapping.seal(plain, f"{table.name}/{row_id}".encode())
        return {"id": row_id, "epoch": self.number, "wrapped": wrapped}

    def unwrap(self, table: Table, row_id: str, wrapped: bytes) -> bytes:
        """Open what `wrap` sealed for the same table and row."""
        return self._wrapping.open(wrapped, f"{table.name}/{row_id}".encode())

    def blind(self, fingerprint: bytes) -> str:
        """A fingerprint as it is stored: of no use once this epoch is retired."""
        return digest(self._blinding, fingerprint).hex()


class Epochs:
    """The root epochs of one vault. A method that takes `tx` reads inside it, if it is given."""

    def __init__(self, database: Database, custody: Custody) -> None:
        self.database = database
        self._custody = custody
        self._live: dict[int, Epoch] = {}
        self.root = self  # the installation's
        self._checked_at = float("-inf")
        self.tenant_material = b""  # what binds a key to its tenant; `default` has none

    def for_tenant(self, tenant: str, secret: bytes) -> "Epochs":
        """The same epochs, as they wrap and blind the rows of a tenant other than `default`."""
        return _TenantEpochs(self, tenant, secret)

    def reader(self, tx: Transaction | None) -> Reader:
        """The transaction if there is one, or else the vault's database."""
        return tx or self.database

    def known(self) -> list[Epoch]:
        """The live epochs as last read, oldest first."""
        return list(self._live.values())

    def refresh(self, tx: Transaction | None = None) -> list[Epoch]:
        """The live epochs now, oldest first."""
        rows = self.reader(tx).all(_ALL)
        known = self._live
        live = {}
        for number, check_value, ticket in rows:
            live[number] = known.get(number) or self._load(number, check_value, ticket)
        self._live = live
        return list(live.values())

    def check_custody(self) -> None:
        """Raise `Unavailable` if a process that started now could not get the root keys.

        Asking also renews the login, where the custody has one.
        """
        self.refresh()
        if monotonic() - self._checked_at < CHECK_SECONDS:
            return
        for number, check_value, ticket in self.database.all(_ALL):
            self._load(number, check_value, ticket)
        self._checked_at = monotonic()

    def get(self, number: int, tx: Transaction | None = None) -> Epoch:
        """The epoch that a row names. Another process may have begun it."""
        known = self._live.get(number)
        if known is not None:
            return known
        for epoch in self.refresh(tx):
            if epoch.number == number:
                return epoch
        raise VerificationFailed("A vault row is wrapped under a root epoch that does not exist.")

    def write(self, work: Callable[[Transaction, Epoch], T]) -> T:
        """A vault transaction, given the epoch to wrap under."""

        def locked(tx: Transaction) -> T:
            lock_shared(tx)
            _require_tenant_key(tx)
            newest = self.refresh(tx)[-1]
            return work(tx, newest)

        return self.database.write(locked)

    def alone(self, work: Callable[[Transaction], T]) -> T:
        """A vault transaction during which no other writes to the vault."""

        def locked(tx: Transaction) -> T:
            tx.lock(_LOCK, across_tenants=True)
            return work(tx)

        return self.database.write(locked)

    def begin(self, tx: Transaction) -> Epoch:
        """Start the next epoch, inside `alone`."""
        number, root, ticket = self._custody.create(tx.scalar(_NEWEST) or 0)
        epoch = Epoch(number, root)
        tx.run(
            insert(EPOCHS), epoch=number, check_value=epoch.check_value, ticket=ticket, backed_up=0
        )
        return epoch

    def describe(self) -> list[Json]:
        """The live epochs without their keys, in the form that `adopt` takes."""
        described = []
        for number, check_value, ticket in self.database.all(_ALL):
            described.append({"epoch": number, "check_value": check_value, "ticket": ticket})
        return described

    def adopt(self, described: Json) -> None:
        """Make a restored vault aware of an epoch that began after its backup."""

        def add(tx: Transaction) -> None:
            if described["epoch"] > tx.scalar(_NEWEST):
                tx.run(insert(EPOCHS), backed_up=0, **described)

        self.alone(add)
        self.refresh()

    def rows_behind(self, tx: Transaction | None = None) -> int:
        """How many rows, of any tenant, are still wrapped under an older epoch than the newest."""
        newest = _NEWEST.scalar_subquery()
        total = 0
        for table in map(all_tenants, WRAPPED):
            count = select(func.count()).where(table.c.epoch < newest, _has_tenant_key(table))
            total += self.reader(tx).scalar(count)
        return total

    def note_backup(self, number: int) -> None:
        """Record that a backup exists which needs no epoch before `number`."""
        self.database.write(lambda tx: _note_backup(tx, number))

    def is_backed_up(self, tx: Transaction | None = None) -> bool:
        """Whether a backup exists that needs only the newest epoch."""
        return bool(self.reader(tx).scalar(_NEWEST_IS_BACKED_UP))

    def check_retirable(self, tx: Transaction | None = None) -> None:
        """Raise `Conflict` unless the older root keys can be destroyed without losing data."""
        if self.reader(tx).scalar(_NEWEST) == 1:
            raise Conflict(
                "There is no older root key to retire. Run `memwarden vault rotate` first."
            )
        if self.rows_behind(tx):
            raise Conflict(
                "Some rows are still under an older root key. "
                "Run `memwarden vault rotate` to finish."
            )
        if not self.is_backed_up(tx):
            raise Conflict(
                "No backup exists under the newest root key, and retiring the older ones kills "
                "every earlier "
                "backup. Run `memwarden backup DIR` first."
            )

    def retire(self) -> int:
        """Destroy every root key but the newest, and return the epoch that is left.

        The rows go first and the keys second. A crash between the two leaves a vault that still
        opens, and running it again finishes the job.
        """

        def forget(tx: Transaction) -> tuple[int, str]:
            self.check_retirable(tx)
            newest, check_value, ticket = tx.all(_ALL)[-1]
            # Load it afresh: the key in this process's memory must not be the last copy.
            self._load(newest, check_value, ticket)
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
                f"The root key of epoch {number} is not the one that this vault was made with. "
                "Put the right one back."
            )
        return epoch


class _TenantEpochs(Epochs):
    """Derives a tenant's epochs from the installation's, which alone hold the root keys."""

    def __init__(self, root: Epochs, tenant: str, secret: bytes) -> None:
        super().__init__(root.database.for_tenant(tenant), root._custody)
        self.root = root
        self.tenant_material = secret + tenant.encode()
        self._follow(root.known())

    def known(self) -> list[Epoch]:
        """The live epochs as this process last read them, oldest first."""
        return self._follow(self.root.known())

    def refresh(self, tx: Transaction | None = None) -> list[Epoch]:
        """The live epochs now, oldest first."""
        return self._follow(self.root.refresh(tx))

    def _follow(self, roots: list[Epoch]) -> list[Epoch]:
        known = self._live
        live = {}
        for root in roots:
            live[root.number] = known.get(root.number) or root.for_tenant(self.tenant_material)
        self._live = live
        return list(live.values())


def lock_shared(tx: Transaction) -> None:
    """Keep this write from overlapping a backup's snapshot, or the start or end of an epoch."""
    tx.lock(_LOCK, shared=True, across_tenants=True)


def _require_tenant_key(tx: Transaction) -> None:
    if tx.tenant != DEFAULT_TENANT and tx.first(_THIS_TENANT, which=tx.tenant) is None:
        raise Conflict("This tenant has been erased, so nothing was stored.")


def _has_tenant_key(table: Table) -> ColumnElement[bool]:
    """The other rows are an erased tenant's: they never open, and wait to be deleted."""
    return (table.c.tenant == DEFAULT_TENANT) | table.c.tenant.in_(_TENANTS.correlate(None))


def trim_backup(copy: Database) -> int:
    """Drop unused older epochs from a copy of the vault, and return the oldest that it uses."""

    def trim(tx: Transaction) -> int:
        used: list[int] = []
        for table in map(all_tenants, WRAPPED):
            oldest_in_table = tx.scalar(
                select(func.min(table.c.epoch)).where(_has_tenant_key(table))
            )
            if oldest_in_table:
                used.append(oldest_in_table)
        oldest = min(used)
        tx.run(delete(EPOCHS).where(EPOCHS.c.epoch < oldest))
        _note_backup(tx, oldest)
        return oldest

    return copy.write(trim)


def _note_backup(tx: Transaction, number: int) -> None:
    tx.run(update(EPOCHS).where(EPOCHS.c.epoch == number).values(backed_up=1))
