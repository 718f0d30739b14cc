"""An installation's databases without a gateway on them: to restore or move it, nothing else may have them open."""

import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from pydantic import SecretStr
from sqlalchemy import text

from memwarden.database import LEDGER, MEMORY, VAULT, Database
from memwarden.errors import Conflict
from memwarden.gateway.core.access import Access, perform
from memwarden.gateway.core.caller import OPERATOR
from memwarden.gateway.core.services import Services
from memwarden.gateway.core.storage import location, open_database
from memwarden.gateway.settings import Settings
from memwarden.keyvault import Ledger
from memwarden.model import Json

_PATIENCE_SECONDS = 1  # PostgreSQL lists a session for a moment after it has closed
_OTHER_SESSIONS = text(
    "SELECT count(*) FROM pg_stat_activity "
    "WHERE datname = current_database() AND pid <> pg_backend_pid() AND usesysid IS NOT NULL"
)
_FOREIGN_TABLES = text(
    "SELECT tablename FROM pg_tables WHERE schemaname = current_schema() AND NOT pg_has_role(tableowner, 'USAGE')"
)


class Storage:
    """Nothing is connected to, or created, until it is used."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        self._folder, self._settings = folder, settings
        self.memory, self.vault, ledger = (
            Database(location(settings, folder, schema, owner=True), schema)
            for schema in (MEMORY, VAULT, LEDGER)
        )
        self.ledger = Ledger(ledger)

    def prepare(self, database: Database) -> None:
        """Make one of the three, or bring its tables and privileges up to date, as a start would."""
        open_database(self._settings, self._folder, database.schema).close()

    def close(self) -> None:
        for database in (self.memory, self.vault, self.ledger.database):
            database.close()

    def check_unused(self) -> None:
        """Every gateway holds the ledger open, even one whose other files were deleted from under it."""
        self.close()
        if any(map(_in_use, (self.memory, self.ledger.database))):
            raise Conflict(
                "A gateway, or another program, has this installation's databases open. Stop every replica first."
            )

    def check_owned(self) -> None:
        for database in (self.memory, self.vault):
            if database.path is None and database.schema.tables.keys() & set(
                database.column(_FOREIGN_TABLES)
            ):
                raise Conflict(
                    f"Replacing the {database.name} database takes the role that owns its tables. "
                    "For the memory database, set MEMWARDEN_DATABASE_OWNER_URL."
                )

    @contextmanager
    def barred(self, command: str) -> Iterator[None]:
        """Keep gateways from starting. The caller lifts the bar, by removing the ledger's flag `unfinished`.

        A gateway connects before it reads the flag, so one that started just before it is seen by the second check.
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
    """Settings for a gateway that works on other databases for a moment. It must leave the vector index alone."""
    unset = dict.fromkeys(
        ("database_owner_url", "ledger_owner_url", "vector_index", "pgvector_url", "qdrant_url")
    )
    return settings.model_copy(
        update=unset | {name: SecretStr(url) if url else None for name, url in urls.items()}
    )


def is_absent(database: Database) -> bool:
    return database.path is not None and not database.path.exists()


def audited(services: Services, action: str, facts: Json) -> None:
    def record(access: Access) -> None:
        access.require("manage")
        access.entry.facts = facts

    perform(services, lambda: OPERATOR, action, record)


def _in_use(database: Database) -> bool:
    if database.path is not None:
        return database.path.exists() and _file_in_use(database.path)
    deadline = time.monotonic() + _PATIENCE_SECONDS
    with closing(database):
        while (others := database.scalar(_OTHER_SESSIONS)) and time.monotonic() < deadline:
            time.sleep(0.05)
    return bool(others)


def _file_in_use(path: Path) -> bool:
    """With a write-ahead log, every open connection holds a shared lock on the file, which dies with its process."""
    try:
        with closing(sqlite3.connect(path, timeout=0, isolation_level=None)) as connection:
            connection.execute("PRAGMA locking_mode=EXCLUSIVE")
            connection.execute("BEGIN EXCLUSIVE")
    except (
        sqlite3.Error
    ) as error:  # any other error means a damaged file, which no gateway can be serving
        return error.sqlite_errorname.startswith("SQLITE_BUSY")
    return False
