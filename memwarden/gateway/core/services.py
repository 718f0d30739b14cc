"""The five lower packages, opened on one installation."""

import threading
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

from sqlalchemy import MetaData

from memwarden.audit import AuditLog, Signer
from memwarden.database import LEDGER, MEMORY, VAULT, Database
from memwarden.errors import MemwardenError, Unavailable
from memwarden.gateway.core.bodies import Bodies
from memwarden.gateway.core.custody import open_ledger, open_vault
from memwarden.gateway.core.models import Models
from memwarden.gateway.core.outbox import Outbox
from memwarden.gateway.core.policies import Policies
from memwarden.gateway.core.sealer import RecordSealer
from memwarden.gateway.core.storage import open_database, open_redis, open_vector_index, secret_text
from memwarden.gateway.core.tables import policies
from memwarden.gateway.settings import Settings
from memwarden.model import Clock, to_micros
from memwarden.policies import STARTER_POLICY, Veto


class Services:
    """The databases, vault, log and models. Jobs run on these; an action gets an `Access`.

    `create` allows a new installation to be made. Nothing is ever made anew beside data that needs
    the old one.
    """

    def __init__(self, folder: Path, settings: Settings, clock: Clock, *, create: bool) -> None:
        self.folder = folder
        self.settings = settings
        self.clock = clock
        self.stopping = threading.Event()
        self.job_failures: Counter[str] = Counter()  # in a row, by job, in this process
        with ExitStack() as self.resources:
            self._open_storage(create)
            self.resources.callback(self._discard_spare_secrets)
            self.signer = Signer(f"memwarden/{self.vault.installation}", self.vault.signing_seed)
            self.log = AuditLog(self.database, self.signer)
            self.outbox = Outbox(self.database, self.vault, self.ledger)
            self.models = Models(settings)
            self.resources.callback(self.models.close)
            self.redis = open_redis(settings, self.vault.installation)
            if self.redis is not None:
                self.resources.callback(self.redis.close)
            self.records = self._open_records()
            self.veto = self._open_veto()
            self.resources = self.resources.pop_all()

    def close(self) -> None:
        """Close every connection."""
        self.resources.close()

    def now(self) -> int:
        """The time, as it is stored."""
        return to_micros(self.clock())

    def _discard_spare_secrets(self) -> None:
        with suppress(MemwardenError):  # then a job reclaims them, as after a crash
            self.vault.records.spares.discard()

    def _open_storage(self, create: bool) -> None:
        folder = self.folder
        absent = Unavailable(
            f"There is no installation in {folder}. Check --data, or run `memwarden init`."
        )
        in_folder = (folder / "memory.db").exists() or (folder / "keys/ledger.db").exists()
        if not create and self.settings.database_url is None and not in_folder:
            raise absent
        self.ledger = open_ledger(self._open_database(LEDGER), self.settings)
        self.database = self._open_database(MEMORY)
        self.policies = Policies(self.database)
        self.is_new = self.policies.newest() is None
        if self.is_new and not create and "installation" not in self.ledger.flags():
            raise absent
        self.vault = open_vault(
            self._open_database(VAULT), self.ledger, folder, self.settings, create=self.is_new
        )
        self._check_databases_belong_together()
        if self.is_new:
            now = self.now()
            self.is_new = self.database.write(
                lambda tx: policies.add_first(tx, STARTER_POLICY, now)
            )

    def _check_databases_belong_together(self) -> None:
        if self.is_new and not self.vault.is_unused() and self.policies.newest() is None:
            raise Unavailable(
                "The memory database is empty or missing, but the vault has data. Put the memory "
                "database back, or run `memwarden restore`."
            )
        for handles in self.ledger.erased():
            if self.vault.subjects.by_handle(handles):
                raise Unavailable(
                    "The vault is an old copy: it has the key of a person who has been erased "
                    "since. Put the newest vault back, or run `memwarden restore`, which repeats "
                    "the erasures."
                )

    def _open_database(self, schema: MetaData) -> Database:
        database = open_database(self.settings, self.folder, schema)
        self.resources.callback(database.close)
        return database

    def _open_records(self) -> RecordSealer:
        index = open_vector_index(self.settings, self.vault.installation)
        if index is not None:
            self.resources.callback(index.close)
        bodies = Bodies(self.redis, self.now)
        return RecordSealer(self.database, self.vault, self.models, self.settings, bodies, index)

    def _open_veto(self) -> Veto | None:
        settings = self.settings
        if settings.opa_url is None:
            return None
        veto = Veto(
            settings.opa_url,
            path=settings.opa_path,
            timeout=settings.opa_timeout_seconds,
            token=secret_text(settings.opa_token),
        )
        self.resources.callback(veto.close)
        return veto
