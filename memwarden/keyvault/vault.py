"""The vault as a whole: opened with its root keys, or not at all."""

import copy
from collections.abc import Collection

from sqlalchemy import Table, delete, func, insert, select

from memwarden.database import Database, Transaction, all_tenants, among, insert_new
from memwarden.errors import Unavailable
from memwarden.keyvault.custody import IN_FILE, Custody
from memwarden.keyvault.epochs import Epoch, Epochs
from memwarden.keyvault.records import RecordKeys
from memwarden.keyvault.sealing import Key, derive, digest, new_secret
from memwarden.keyvault.subjects import Subjects, TermsOf
from memwarden.keyvault.tables import CONSTANTS, EPOCHS, RECORD_SECRETS, SUBJECT_KEYS, TENANT_KEYS

# The ids of the rows in CONSTANTS.
_INSTALLATION_SECRET = "installation"  # noqa: S105
_SIGNING = "signing key"
_SMALL_VAULT_BYTES = 16 << 20


class Vault:
    """The keys of one installation, and of its tenant `default`.

    `create` allows a first root key to be made. Pass it only when no data exists that needs an
    earlier one. `terms_of` gives the terms by which a profile is found. Without it, profiles are
    left to be indexed later.
    """

    def __init__(
        self, database: Database, custody: Custody, *, create: bool, terms_of: TermsOf | None = None
    ) -> None:
        self.database = database
        self.epochs = Epochs(database, custody)
        if not self.epochs.refresh():
            if not create:
                raise Unavailable(
                    "The vault database is empty or missing, but this installation has had data. "
                    "Put the vault back, "
                    "or run `memwarden restore`. A new vault is never made over existing data."
                )
            self.epochs.alone(self._first_epoch)
        secret = self._unwrapped(CONSTANTS, _INSTALLATION_SECRET)
        if secret is None:
            raise Unavailable(
                "The vault database is damaged: its installation secret is gone. Restore a backup."
            )
        self._installation_secret = secret
        self.installation = derive(secret, "installation id")[:8].hex()
        self.signing_seed = (
            self._unwrapped(CONSTANTS, _SIGNING)
            or custody.signing_seed(create=create)
            or derive(secret, "signing")
        )
        self._terms_of = terms_of
        self._bind(self.epochs, secret)

    def _bind(self, epochs: Epochs, secret: bytes) -> None:
        """Set all that differs from one tenant to the next."""
        self.epochs = epochs
        self.database = epochs.database
        self._secret = secret
        self._fingerprinting = derive(secret, "fingerprint")
        self.subjects = Subjects(epochs, self.fingerprint, self._terms_of)
        self.records = RecordKeys(epochs, self.subjects)

    def for_tenant(self, tenant: str) -> "Vault | None":
        """The vault of another tenant: its own rows, keys and fingerprints. None without a key."""
        secret = self._unwrapped(TENANT_KEYS, tenant)
        if secret is None:
            return None
        view = copy.copy(self)
        view._bind(self.epochs.for_tenant(tenant, secret), secret)
        return view

    def tenants(self) -> list[str]:
        """The ids of the other tenants that have a key."""
        return self.database.column(select(TENANT_KEYS.c.id))

    def add_tenant_key(self, tenant: str) -> None:
        """Give a tenant a key, unless it has one."""

        def add(tx: Transaction, epoch: Epoch) -> None:
            tx.run(insert_new(TENANT_KEYS), **epoch.wrap(TENANT_KEYS, tenant, new_secret()))

        self.epochs.write(add)

    def destroy_tenant_key(self, tenant: str) -> None:
        """Destroy a tenant's key, and with it every vault row and record of that tenant."""
        self.epochs.alone(lambda tx: tx.run(delete(TENANT_KEYS).where(TENANT_KEYS.c.id == tenant)))

    def count_subjects(self, tenant: str) -> int:
        """How many people have a key in a tenant."""
        count = select(func.count()).select_from(SUBJECT_KEYS)
        return int(self.database.for_tenant(tenant).scalar(count))

    def has_any_subject(self, handles: Collection[str]) -> bool:
        """Whether any tenant has a key with one of these handles."""
        handle = all_tenants(SUBJECT_KEYS).c.id
        query = select(handle).where(among(handle, "handles")).limit(1)
        return self.database.first(query, handles=list(handles)) is not None

    def fingerprint(self, purpose: str, text: str) -> str:
        """A keyed digest that stays the same across epochs.

        Store it only sealed, or in a row that erasure deletes.
        """
        return digest(self._fingerprinting, f"{purpose}\0{text}".encode()).hex()

    def service_key(self, purpose: str) -> Key:
        """A key of this tenant that all replicas share, for what is not personal data."""
        return Key(f"service/{purpose}", self._secret)

    def installation_key(self, purpose: str) -> Key:
        """Like `service_key`, for what must open before its tenant is known."""
        return Key(f"service/{purpose}", self._installation_secret)

    def is_unused(self) -> bool:
        """Whether the vault holds no record secret."""
        return self.database.first(select(all_tenants(RECORD_SECRETS).c.id).limit(1)) is None

    def clear_files(self) -> bool:
        """Clear destroyed keys out of SQLite's files, and say whether that worked.

        A small vault is also rebuilt.
        """
        path = self.database.path
        is_small = path is not None and path.stat().st_size < _SMALL_VAULT_BYTES
        return self.database.scrub_files(rebuild=is_small)

    def begin_rotation(self) -> bool:
        """Start a new epoch, unless rows still wait to move to the newest. Say whether it did."""
        if self.epochs.rows_behind():
            return False

        def begin(tx: Transaction) -> None:
            epoch = self.epochs.begin(tx)
            ticket = tx.scalar(select(EPOCHS.c.ticket).where(EPOCHS.c.epoch == epoch.number))
            if ticket != IN_FILE:
                # From here on no replica needs a key file, even if there were some before.
                tx.run(insert_new(CONSTANTS), **epoch.wrap(CONSTANTS, _SIGNING, self.signing_seed))

        self.epochs.alone(begin)
        return True

    def _unwrapped(self, table: Table, name: str) -> bytes | None:
        query = select(table.c.epoch, table.c.wrapped).where(table.c.id == name)
        row = self.database.first(query)
        if row is None:
            return None
        epoch, wrapped = row
        return self.epochs.get(epoch).unwrap(table, name, wrapped)

    def _first_epoch(self, tx: Transaction) -> None:
        if self.epochs.refresh(tx):
            return  # another process was first
        epoch = self.epochs.begin(tx)
        tx.run(insert(CONSTANTS), **epoch.wrap(CONSTANTS, _INSTALLATION_SECRET, new_secret()))
