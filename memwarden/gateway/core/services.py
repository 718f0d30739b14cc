"""The five lower packages, opened on one installation."""

import copy
import hashlib
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from sqlalchemy import MetaData

from memwarden.audit import AuditLog, Signer
from memwarden.audit.archive import Archive
from memwarden.audit.destinations import open_destination
from memwarden.database import LEDGER, MEMORY, VAULT, Database
from memwarden.errors import MemwardenError, NotFound, Unavailable
from memwarden.gateway.core.bodies import Bodies
from memwarden.gateway.core.custody import open_ledger, open_vault
from memwarden.gateway.core.models import Models
from memwarden.gateway.core.outbox import Outbox
from memwarden.gateway.core.policies import Policies
from memwarden.gateway.core.sealer import RecordSealer
from memwarden.gateway.core.storage import open_database, open_redis, open_vector_index, secret_text
from memwarden.gateway.core.tables import policies
from memwarden.gateway.settings import Settings
from memwarden.model import DEFAULT_TENANT, Clock, to_micros
from memwarden.policies import STARTER_POLICY, Veto
from memwarden.stores.indexes import VectorIndex


def tenant_handle(tenant: str) -> str:
    """A tenant as the ledger lists it among the erased."""
    return hashlib.sha256(f"tenant {tenant}".encode()).hexdigest()[:32]


class Services:
    """The databases, vault, log and models. Jobs run on these; an action gets an `Access`.

    They reach one tenant's data: that of `default`, unless they come from `for_tenant`.

    `create` allows a new installation to be made. Nothing is ever made anew beside data that needs
    the old one.
    """

    def __init__(self, folder: Path, settings: Settings, clock: Clock, *, create: bool) -> None:
        self.tenant = DEFAULT_TENANT  # its id
        self.installation = self  # the services of `default`
        self._tenants: dict[str, Services] = {}
        self.folder = folder
        self.settings = settings
        self.clock = clock
        self.stopping = threading.Event()
        self.job_failures: Counter[str] = Counter()  # in a row, by job, in this process
        self.counters: list[Callable[[str, int], None]] = []  # shared by all tenants
        with ExitStack() as self.resources:
            self._open_storage(create)
            self.resources.callback(self._discard_spare_secrets)
            self.signer = Signer(f"memwarden/{self.vault.installation}", self.vault.signing_seed)
            self.log = AuditLog(self.database, self.signer, archive=self._open_archive())
            self.outbox = Outbox(self.database, self.vault, self.ledger)
            self.models = Models(settings)
            self.resources.callback(self.models.close)
            self.redis = open_redis(settings, self.vault.installation)
            if self.redis is not None:
                self.resources.callback(self.redis.close)
            self._index = open_vector_index(settings, self.vault.installation)
            if self._index is not None:
                self.resources.callback(self._index.close)
            self.records = self._open_records()
            self.veto = self._open_veto()
            self.resources = self.resources.pop_all()

    def for_tenant(self, tenant: str) -> "Services":
        """The services of the tenant with this id. Raises `NotFound` if it has no key."""
        if tenant == DEFAULT_TENANT:
            return self.installation
        opened = self._tenants.get(tenant)
        if opened is None:
            opened = self._tenants.setdefault(tenant, self.installation._open_tenant(tenant))
        return opened

    def opened_tenants(self) -> list["Services"]:
        """The other tenants that this process has worked in."""
        return list(self._tenants.values())

    def forget_tenant(self, tenant: str) -> None:
        """Let go of an erased tenant's keys and opened partitions."""
        opened = self._tenants.pop(tenant, None)
        if opened is not None:
            opened.records.cache.clear()

    def index_of(self, tenant: str) -> VectorIndex | None:
        """A tenant's part of the vector index. Finding it takes no key."""
        index = self.installation._index
        if index is None:
            return None
        return index.for_tenant(self._tag(tenant))

    def _tag(self, tenant: str) -> str:
        """What stands for a tenant in the names that Redis and a vector index see."""
        return self.installation.vault.fingerprint("tenant tag", tenant)[:12]

    def _open_tenant(self, tenant: str) -> "Services":
        """Everything that holds data is replaced. Settings, models and the policy are shared."""
        vault = self.vault.for_tenant(tenant)
        if vault is None:
            raise NotFound("This tenant has no key: it was erased, or the vault is an old copy.")
        own = copy.copy(self)
        own.tenant = tenant
        own.vault = vault
        own.database = self.database.for_tenant(tenant)
        own.log = self.log.on(own.database)
        if self.redis is not None:
            own.redis = self.redis.for_tenant(self._tag(tenant))
        own._index = self.index_of(tenant)
        own.records = own._open_records()
        own.records.cache.share_room_with(self.records.cache)
        return own

    def close(self) -> None:
        """Close every connection."""
        self.resources.close()

    def add_to_total(self, name: str, number: int) -> None:
        """Count something for the metrics."""
        for count in self.counters:
            count(name, number)

    def now(self) -> int:
        """The time, as it is stored."""
        return to_micros(self.clock())

    def _open_archive(self) -> Archive | None:
        if self.settings.audit_archive is None:
            return None
        destination = open_destination(self.settings.audit_archive, self.folder)
        self.resources.callback(destination.close)
        return Archive(destination, self.signer.name)

    def _discard_spare_secrets(self) -> None:
        for services in (self, *self.opened_tenants()):
            with suppress(MemwardenError):  # then a job reclaims them, as after a crash
                services.vault.records.spares.discard()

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
        tenant_handles = set(map(tenant_handle, self.vault.tenants()))
        for handles in self.ledger.erased():
            if self.vault.has_any_subject(handles) or tenant_handles.intersection(handles):
                raise Unavailable(
                    "The vault is an old copy: it has the key of someone who has been erased "
                    "since. Put the newest vault back, or run `memwarden restore`, which repeats "
                    "the erasures."
                )

    def _open_database(self, schema: MetaData) -> Database:
        database = open_database(self.settings, self.folder, schema)
        self.resources.callback(database.close)
        return database

    def _open_records(self) -> RecordSealer:
        bodies = Bodies(self.redis, self.now)
        return RecordSealer(
            self.database, self.vault, self.models, self.settings, bodies, self._index
        )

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
