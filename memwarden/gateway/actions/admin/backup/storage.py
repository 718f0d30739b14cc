"""An installation's databases without a gateway on them, as a restore or a move needs them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from pydantic import SecretStr

from memwarden.database import LEDGER, MEMORY, VAULT, Database
from memwarden.database.maintenance import is_in_use, is_owned
from memwarden.errors import Conflict
from memwarden.gateway.core.access import Access, perform
from memwarden.gateway.core.caller import OPERATOR
from memwarden.gateway.core.services import Services
from memwarden.gateway.core.storage import location, open_database
from memwarden.gateway.settings import Settings
from memwarden.keyvault import Ledger
from memwarden.model import Json

_NOT_FOR_COPIES = (
    "database_owner_url",
    "ledger_owner_url",
    "vector_index",
    "pgvector_url",
    "qdrant_url",
)


class Storage:
    """The three databases. Nothing is connected to, or created, until it is used."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        self._folder = folder
        self._settings = settings
        self.memory = Database(location(settings, folder, MEMORY, owner=True), MEMORY)
        self.vault = Database(location(settings, folder, VAULT, owner=True), VAULT)
        self.ledger = Ledger(Database(location(settings, folder, LEDGER, owner=True), LEDGER))

    def prepare(self, database: Database) -> None:
        """Make one of the three, or bring its tables and privileges up to date, as a start does."""
        open_database(self._settings, self._folder, database.schema).close()

    def close(self) -> None:
        """Close the connections. They open again when they are needed."""
        for database in (self.memory, self.vault, self.ledger.database):
            database.close()

    def check_unused(self) -> None:
        """Raise `Conflict` if a gateway runs.

        Every gateway holds the ledger open, even one whose other files were deleted under it.
        """
        self.close()
        if is_in_use(self.memory) or is_in_use(self.ledger.database):
            raise Conflict(
                "A gateway, or another program, has this installation's databases open. "
                "Stop every replica first."
            )

    def check_owned(self) -> None:
        """Raise `Conflict` unless the roles in the settings may replace the tables' rows."""
        for database in (self.memory, self.vault):
            if not is_owned(database):
                raise Conflict(
                    f"Replacing the {database.name} database takes the role that owns its tables. "
                    "For the memory database, set MEMWARDEN_DATABASE_OWNER_URL."
                )

    @contextmanager
    def barred(self, command: str) -> Iterator[None]:
        """Keep gateways from starting, until the caller removes the ledger's flag `unfinished`.

        A gateway connects before it reads the flag, so the second check sees one that started
        just before it was set.
        """
        before = self.ledger.flags().get("unfinished")
        self.ledger.set_flags(unfinished=command)
        try:
            self.check_unused()
        except Conflict:
            self.ledger.set_flags(unfinished=before)
            raise
        with self.ledger.database.exclusive("maintenance") as mine:
            if not mine:
                raise Conflict("Another restore or move is running. Wait for it to end.")
            yield


def pointed_at(settings: Settings, urls: Mapping[str, str | None]) -> Settings:
    """Settings for working on other databases for a moment. They leave the vector index alone."""
    changes: dict[str, SecretStr | None] = dict.fromkeys([*_NOT_FOR_COPIES, *urls])
    for name, url in urls.items():
        if url:
            changes[name] = SecretStr(url)
    return settings.model_copy(update=changes)


def audited(services: Services, action: str, facts: Json) -> None:
    """Log what the local operator does."""

    def record(access: Access) -> None:
        access.require("manage")
        access.entry.facts = facts

    perform(services, lambda: OPERATOR, action, record)
