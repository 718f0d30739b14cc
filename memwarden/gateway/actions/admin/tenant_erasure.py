"""Erase a whole tenant.

1. In one commit: check that it has no legal hold, close it, revoke its keys, and tell the ledger.
   From here on no request of the tenant commits, and a restore repeats the erasure.
2. Destroy its key. All of its vault rows, and so all of its records, depend on that key.
3. Drop its part of the vector index.
4. Delete its rows, which no longer open.
5. Sign the receipt.

Steps 2 to 5 can be repeated, and a job takes them up after a crash.
"""

import base64
from functools import partial

import orjson
import rfc8785

from memwarden.audit import Filter
from memwarden.database import Stale, Transaction
from memwarden.errors import Conflict, Invalid, Unavailable
from memwarden.gateway.actions.admin.tenants import size_of
from memwarden.gateway.actions.memories import index_deletes
from memwarden.gateway.core import tenants
from memwarden.gateway.core.access import Access, as_job
from memwarden.gateway.core.fields import Request, TenantName
from memwarden.gateway.core.outbox import replays
from memwarden.gateway.core.registry import action, job
from memwarden.gateway.core.services import Services, tenant_handle
from memwarden.gateway.core.tables import credentials, holds
from memwarden.gateway.core.tables import tenants as table
from memwarden.gateway.core.tables.tenants import Tenant
from memwarden.keyvault import erasure_event_id
from memwarden.model import DEFAULT_TENANT, Json, new_id, rfc3339
from memwarden.stores import external_copies

FORMAT = 1
WAIT_SECONDS = 60

_EVENT = "tenant_erasure"
_METHODS = {"memories": "key destroyed", "subjects": "key destroyed", "keys": "revoked"}
_NOT_DONE = (
    "Backups from before now hold the tenant's key. A restore destroys it again. It is gone from "
    "them too after `vault rotate` and `vault retire`.",
    "The tenant's audit entries stay. They hold its name and its principals' names, but no "
    "content and no subject id.",
    "Copies outside memwarden, such as exports and what agents have read, were not reached.",
)
_REDIS_NOT_DONE = "Sealed working memories stay in Redis until they expire. They no longer open."
_INDEX_NOT_DONE = "Its vectors were deleted from the index, but not from that store's own backups."


class TenantErasure(Request):
    tenant: TenantName
    dry_run: bool = False
    """Change nothing, and count what would go."""


@action("POST /v1/tenants/erase", waits=True, installation=True)
def erase_tenant(access: Access, request: TenantErasure) -> Json:
    """Shred all of one tenant, and answer with a signed receipt. A legal hold refuses it.

    For a tenant that is erased already, the answer is its receipt.
    """
    access.require("manage")
    if request.tenant == DEFAULT_TENANT:
        raise Invalid("The tenant `default` runs the installation, and cannot be erased.")
    services = access.job_services()
    tenant = tenants.existing(services, request.tenant)
    access.entry.facts = {"tenant": tenant.id, "dry_run": request.dry_run}
    if request.dry_run:
        size = size_of(services, tenant.id)
        return {"dry_run": True, "tenant": tenant.name, "state": tenant.state, **size}
    if tenant.state == "open":
        _stage_closing(access, tenant, size_of(services, tenant.id))  # 1
    access.commit()
    return _finish(services, tenant.id)


@job(seconds=2, installation=True)
def finish_tenant_erasures(services: Services) -> None:
    """Finish what a crash has left, and let go of the tenants that another process has erased."""
    for tenant_id in table.closed_ids(services.database):
        services.forget_tenant(tenant_id)
    for tenant_id in table.ids(services.database, "erasing"):
        _finish(services, tenant_id)


@replays(_EVENT)
def _erase_again(access: Access, event: Json) -> None:
    erased = Tenant(**event["row"])
    services = access.job_services()
    services.database.write(lambda tx: table.save(tx, erased))
    services.vault.destroy_tenant_key(erased.id)
    _delete_rows(services, erased.id)


def _stage_closing(access: Access, tenant: Tenant, size: Json) -> None:
    stores = {}
    for name, method in _METHODS.items():
        stores[name] = {"count": size[name], "method": method}
    draft = {
        "format": FORMAT,
        "id": new_id(),
        "tenant": tenant.name,
        "requested_at": rfc3339(access.now),
        "requested_by": access.caller.principal.name,
        "stores": stores,
    }
    closed = tenant._replace(state="erasing", receipt=orjson.dumps(draft).decode())

    def close(tx: Transaction) -> None:
        inside = tx.for_tenant(tenant.id)
        table.lock(inside)
        if table.own(inside) != tenant:
            raise Stale
        held = len(holds.ids(inside))
        if held:
            raise Conflict(
                f"This tenant has legal holds in force ({held}), so nothing was erased. "
                "Its officer can lift them. `memwarden hold list --tenant TENANT` shows them."
            )
        credentials.revoke_all(inside, access.now)
        table.save(tx, closed)

    access.stage_lasting(_event(closed), close)


def _event(tenant: Tenant) -> Json:
    return {"type": _EVENT, "row": tenant._asdict()}


def _finish(services: Services, tenant_id: str) -> Json:
    """Steps 2 to 5, in one process at a time. Returns the receipt."""
    database = services.database.for_tenant(tenant_id)
    busy = "The tenant is closed, and its erasure goes on. Ask again for the receipt."
    with database.exclusive_waiting("tenant-erasure", WAIT_SECONDS, busy):
        tenant = table.own(database)
        if tenant is None or tenant.receipt is None:
            raise Unavailable("This tenant's row was changed in the database. Restore a backup.")
        receipt: Json = orjson.loads(tenant.receipt)
        if tenant.state == "erased":
            return receipt
        if receipt["format"] > FORMAT:
            raise Unavailable(
                "A later release of memwarden began this tenant's erasure. Upgrade this one."
            )
        services.outbox.flush()
        services.vault.destroy_tenant_key(tenant_id)  # 2
        _drop_vectors(services, tenant_id)  # 3
        _delete_rows(services, tenant_id)  # 4
        services.vault.clear_files()
        services.database.scrub_files()
        receipt = _signed(services, tenant, receipt)  # 5
        erased = tenant._replace(state="erased", receipt=orjson.dumps(receipt).decode())
        services.database.write(partial(_end, services, erased))
        services.outbox.flush()
        return receipt


def _end(services: Services, erased: Tenant, tx: Transaction) -> None:
    table.save(tx, erased)
    services.outbox.add(tx, _event(erased), event_id=erasure_event_id(tenant_handle(erased.id)))


def _drop_vectors(services: Services, tenant_id: str) -> None:
    database = services.database.for_tenant(tenant_id)
    index = services.index_of(tenant_id)
    if index is not None:
        busy = "The vector index is being written to. The erasure goes on by itself."
        with database.exclusive_waiting(index_deletes.LOCK, index_deletes.WAIT_SECONDS, busy):
            index.clear()
            database.write(external_copies.withdraw)
    elif external_copies.any_enrolled(database):
        raise Unavailable(
            "The tenant's key is destroyed, but a vector index holds points that must go. "
            "Set `vector_index` and its URL here too."
        )


def _delete_rows(services: Services, tenant_id: str) -> None:
    services.forget_tenant(tenant_id)
    for database in (services.vault.database, services.database):
        while table.delete_some_rows(database.for_tenant(tenant_id)):
            if services.stopping.is_set():
                raise Unavailable("The gateway is stopping. The erasure goes on once it is back.")


def _signed(services: Services, tenant: Tenant, draft: Json) -> Json:
    """The receipt, in the form that `receipt verify` checks."""

    def record(access: Access) -> str:
        counts = {name: store["count"] for name, store in draft["stores"].items()}
        outcome = {"erasure": draft["id"], "status": "erased", "counts": counts}
        access.entry.facts = {"tenant": tenant.id, **outcome}
        return access.entry.id

    entry_id = as_job(services, "tenant-erasure", "erase", record)
    entries, _ = services.log.find(Filter(id=entry_id), 1)
    not_done = list(_NOT_DONE)
    if services.redis is not None:
        not_done.append(_REDIS_NOT_DONE)
    if services.records.external_index is not None:
        not_done.append(_INDEX_NOT_DONE)
    receipt = {
        **draft,
        "status": "erased",
        "headline": f"The tenant {tenant.name} was erased: its key is destroyed.",
        "completed_at": rfc3339(services.now()),
        "not_done": not_done,
        "root_epoch": services.vault.epochs.refresh()[-1].number,
        "log": services.log.inclusion(entries[0]["index"]),
    }
    signature = services.signer.sign(rfc8785.dumps(receipt))
    return receipt | {"signature": base64.b64encode(signature).decode()}
