"""The vault as a whole: opened with its root keys, or not at all."""

from sqlalchemy import insert, select

from memwarden.database import Database, Transaction, insert_new
from memwarden.errors import Unavailable
from memwarden.keyvault.custody import IN_FILE, Custody
from memwarden.keyvault.epochs import Epochs
from memwarden.keyvault.records import RecordKeys
from memwarden.keyvault.sealing import Key, derive, digest, new_secret
from memwarden.keyvault.subjects import Subjects, TermsOf
from memwarden.keyvault.tables import CONSTANTS, EPOCHS, RECORD_SECRETS

# The ids of the rows in CONSTANTS.
_INSTALLATION_SECRET = "installation"  # noqa: S105
_SIGNING = "signing key"
_SMALL_VAULT_BYTES = 16 << 20


class Vault:
    """The keys of one installation.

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
        secret = self._constant(_INSTALLATION_SECRET)
        if secret is None:
            raise Unavailable(
                "The vault database is damaged: its installation secret is gone. Restore a backup."
            )
        self._secret = secret
        self._fingerprinting = derive(self._secret, "fingerprint")
        self.installation = derive(self._secret, "installation id")[:8].hex()
        self.signing_seed = (
            self._constant(_SIGNING)
            or custody.signing_seed(create=create)
            or derive(secret, "signing")
        )
        self.subjects = Subjects(self.epochs, self.fingerprint, terms_of)
        self.records = RecordKeys(self.epochs, self.subjects)

    def fingerprint(self, purpose: str, text: str) -> str:
        """A keyed digest that stays the same across epochs.

        Store it only sealed, or in a row that erasure deletes.
        """
        return digest(self._fingerprinting, f"{purpose}\0{text}".encode()).hex()

    def service_key(self, purpose: str) -> Key:
        """A key that all replicas share, for what is not personal data."""
        return Key(f"service/{purpose}", self._secret)

    def is_unused(self) -> bool:
        """Whether the vault holds no record secret."""
        return self.database.first(select(RECORD_SECRETS.c.id).limit(1)) is None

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

    def _constant(self, name: str) -> bytes | None:
        query = select(CONSTANTS.c.epoch, CONSTANTS.c.wrapped).where(CONSTANTS.c.id == name)
        row = self.database.first(query)
        if row is None:
            return None
        epoch, wrapped = row
        return self.epochs.get(epoch).unwrap(CONSTANTS, name, wrapped)

    def _first_epoch(self, tx: Transaction) -> None:
        if self.epochs.refresh(tx):
            return  # another process was first
        epoch = self.epochs.begin(tx)
        tx.run(insert(CONSTANTS), **epoch.wrap(CONSTANTS, _INSTALLATION_SECRET, new_secret()))
