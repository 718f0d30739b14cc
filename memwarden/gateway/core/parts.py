"""The five lower packages, opened on one installation."""

import threading
from contextlib import ExitStack
from pathlib import Path

from pydantic import SecretStr
from sqlalchemy import MetaData

from memwarden.audit import AuditLog, Signer
from memwarden.database import LEDGER, MEMORY, VAULT, Database, insert_new
from memwarden.errors import Unavailable
from memwarden.gateway.core.custody import custody_for
from memwarden.gateway.core.library import Library
from memwarden.gateway.core.models import Models
from memwarden.gateway.core.outbox import Outbox
from memwarden.gateway.core.policies import POLICIES, Policies
from memwarden.gateway.settings import Settings
from memwarden.keyvault import Ledger, Vault
from memwarden.model import Clock, to_micros
from memwarden.policies import STARTER_POLICY, Veto


class Parts:
    """`create` allows a new installation to be made. Nothing is ever made anew beside data that needs the old one."""

    def __init__(self, folder: Path, settings: Settings, clock: Clock, *, create: bool) -> None:
        self.folder, self.settings, self.clock = folder, settings, clock
        self.stopping = threading.Event()
        with ExitStack() as self.resources:
            self._open_storage(create)
            self.signer = Signer(f"memwarden/{self.vault.installation}", self.vault.signing_seed)
            self.log = AuditLog(self.database, self.signer)
            self.outbox = Outbox(self.database, self.vault, self.ledger)
            self.models = Models(settings)
            self.resources.callback(self.models.close)
            self.library = Library(self.database, self.vault, self.models, settings)
            self.veto = self._open_veto()
            self.resources = self.resources.pop_all()

    def close(self) -> None:
        self.resources.close()

    def now(self) -> int:
        return to_micros(self.clock())

    def _open_storage(self, create: bool) -> None:
        folder, settings = self.folder, self.settings
        absent = Unavailable(f"There is no installation in {folder}. Check --data, or run `memwarden init`.")
        if not create and settings.database_url is None and not (folder / "memory.db").exists():
            raise absent
        self.database = self._database(settings.database_url, folder / "memory.db", MEMORY)
        self.policies = Policies(self.database)
        self.is_new = self.policies.newest() is None
        if self.is_new and not create:
            raise absent
        vault_database = self._database(settings.vault_url, folder / "vault.db", VAULT)
        self.vault = Vault(vault_database, custody_for(folder, settings), create=self.is_new)
        if self.is_new and not self.vault.is_unused() and self.policies.newest() is None:
            raise Unavailable(
                "The memory database is empty or missing, but the vault has data. Put the memory database back, "
                "or run `memwarden restore`."
            )
        self.ledger = Ledger(self._database(settings.ledger_url, folder / "keys" / "ledger.db", LEDGER))
        if self.is_new:
            first = {"version": 1, "text": STARTER_POLICY, "applied_by": "memwarden", "applied_at": self.now()}
            self.is_new = bool(self.database.write(lambda tx: tx.run(insert_new(POLICIES), **first)))

    def _database(self, url: SecretStr | None, file: Path, schema: MetaData) -> Database:
        try:
            if url is None:
                self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                file.parent.mkdir(mode=0o700, exist_ok=True)
            database = Database(url.get_secret_value() if url else file, schema)
            self.resources.callback(database.close)
            database.migrate()
        except OSError as error:
            raise Unavailable(f"Cannot use the data folder {self.folder}: {error.strerror}.") from None
        return database

    def _open_veto(self) -> Veto | None:
        settings = self.settings
        if settings.opa_url is None:
            return None
        token = settings.opa_token.get_secret_value() if settings.opa_token else None
        veto = Veto(settings.opa_url, path=settings.opa_path, timeout=settings.opa_timeout_seconds, token=token)
        self.resources.callback(veto.close)
        return veto
