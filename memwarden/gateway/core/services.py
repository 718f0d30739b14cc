"""The five lower packages, opened on one installation."""

import threading
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

from sqlalchemy import MetaData

from memwarden.audit import AuditLog, Signer
from memwarden.database import LEDGER, MEMORY, VAULT, Database, insert_new
from memwarden.errors import MemwardenError, Unavailable
from memwarden.gateway.core.bodies import Bodies
from memwarden.gateway.core.custody import open_ledger, open_vault
from memwarden.gateway.core.models import Models
from memwarden.gateway.core.outbox import Outbox
from memwarden.gateway.core.policies import POLICIES, Policies
from memwarden.gateway.core.sealer import RecordSealer
from memwarden.gateway.core.storage import open_database, open_redis, open_vector_index
from memwarden.gateway.settings import Settings
from memwarden.model import Clock, to_micros
from memwarden.policies import STARTER_POLICY, Veto


class Services:
    """`create` allows a new installation to be made. Nothing is ever made anew beside data that needs the old one."""

    def __init__(self, folder: Path, settings: Settings, clock: Clock, *, create: bool) -> None:
        self.folder, self.settings, self.clock = folder, settings, clock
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
            if redis := open_redis(settings, self.vault.installation):
                self.resources.callback(redis.close)
            if index := open_vector_index(settings, self.vault.installation):
                self.resources.callback(index.close)
            self.redis = redis
            self.records = RecordSealer(self.database, self.vault, self.models, settings, Bodies(redis, self.now), index)
            self.veto = self._open_veto()
            self.resources = self.resources.pop_all()

    def close(self) -> None:
        self.resources.close()

    def now(self) -> int:
        return to_micros(self.clock())

    def _discard_spare_secrets(self) -> None:
        with suppress(MemwardenError):  # then a job reclaims them, as after a crash
            self.vault.records.spares.discard()

    def _open_storage(self, create: bool) -> None:
        folder, settings = self.folder, self.settings
        absent = Unavailable(f"There is no installation in {folder}. Check --data, or run `memwarden init`.")
        in_folder = any((folder / name).exists() for name in ("memory.db", "keys/ledger.db"))
        if not create and settings.database_url is None and not in_folder:
            raise absent
        self.ledger = open_ledger(self._database(LEDGER), settings)
        self.database = self._database(MEMORY)
        self.policies = Policies(self.database)
        self.is_new = self.policies.newest() is None
        if self.is_new and not create and "installation" not in self.ledger.flags():
            raise absent
        self.vault = open_vault(self._database(VAULT), self.ledger, folder, settings, create=self.is_new)
        if self.is_new and not self.vault.is_unused() and self.policies.newest() is None:
            raise Unavailable(
                "The memory database is empty or missing, but the vault has data. Put the memory database back, "
                "or run `memwarden restore`."
            )
        if any(map(self.vault.subjects.by_handle, self.ledger.erased())):
            raise Unavailable(
                "The vault is an old copy: it has the key of a person who has been erased since. Put the newest vault "
                "back, or run `memwarden restore`, which repeats the erasures."
            )
        if self.is_new:
            first = {"version": 1, "text": STARTER_POLICY, "applied_by": "memwarden", "applied_at": self.now()}
            self.is_new = bool(self.database.write(lambda tx: tx.run(insert_new(POLICIES), **first)))

    def _database(self, schema: MetaData) -> Database:
        database = open_database(self.settings, self.folder, schema)
        self.resources.callback(database.close)
        return database

    def _open_veto(self) -> Veto | None:
        settings = self.settings
        if settings.opa_url is None:
            return None
        token = settings.opa_token.get_secret_value() if settings.opa_token else None
        veto = Veto(settings.opa_url, path=settings.opa_path, timeout=settings.opa_timeout_seconds, token=token)
        self.resources.callback(veto.close)
        return veto
