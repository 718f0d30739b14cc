"""List the tenants, and set their limits. None of this shows what a tenant has stored."""

from pydantic import Field

from memwarden.database import Stale
from memwarden.errors import Conflict, Invalid
from memwarden.gateway.core import tenants
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Request, TenantName
from memwarden.gateway.core.registry import action
from memwarden.gateway.core.services import Services
from memwarden.gateway.core.tables import credentials, holds
from memwarden.gateway.core.tables import tenants as table
from memwarden.gateway.core.tables.tenants import Tenant
from memwarden.model import DAY, DEFAULT_TENANT, Json, rfc3339

USE_DAYS = 30

_LIMITS = ("max_memories", "requests_per_second")


class Limits(Request):
    tenant: TenantName
    max_memories: int | None = Field(None, ge=0, le=2**40)
    """0 is no limit, and null goes back to the setting `tenant_max_memories`."""
    requests_per_second: int | None = Field(None, ge=0, le=1_000_000)
    """0 is no limit, and null goes back to the setting `tenant_requests_per_second`."""


@action("GET /v1/tenants", slow=True)
def list_tenants(access: Access, request: Request) -> Json:
    """Every tenant, with its size, its limits and its use in the last 30 days.

    Outside `default`, the list has the caller's own tenant alone.
    """
    access.require("manage")
    services = access.job_services()
    services.log.extend()
    if access.database.tenant != DEFAULT_TENANT:
        own = table.own(access.database)
        if own is None:
            raise Stale
        return {"tenants": [_described(services, own)]}
    default = {
        "name": DEFAULT_TENANT,
        "state": "open",
        "created_at": None,
        "max_memories": None,
        "requests_per_second": None,
    }
    rows = [default | size_of(services, DEFAULT_TENANT) | _use_of(services, DEFAULT_TENANT)]
    for tenant in table.every(access.database):
        rows.append(_described(services, tenant))
    return {"tenants": rows}


@action("POST /v1/tenants/limits", installation=True)
def limit_tenant(access: Access, request: Limits) -> Json:
    """Set a tenant's quota of memories, its rate of requests, or both. The rest stays as it is."""
    access.require("manage")
    limits = {}
    for name in _LIMITS:
        if name in request.model_fields_set:
            limits[name] = getattr(request, name)
    if not limits:
        raise Invalid("Give `max_memories`, `requests_per_second` or both.")
    if request.tenant == DEFAULT_TENANT:
        raise Invalid("The tenant `default` runs the installation, and takes no limits.")
    services = access.job_services()
    tenant = tenants.existing(services, request.tenant)
    if tenant.state != "open":
        raise Conflict("This tenant has been erased, so it takes no limits.")
    access.stage(lambda tx: table.set_limits(tx, tenant.id, limits))
    access.entry.facts = {"tenant": tenant.id, **limits}
    return _described(services, tenant._replace(**limits))


def size_of(services: Services, tenant_id: str) -> Json:
    """What a tenant holds, in numbers. Counting needs no key."""
    database = services.database.for_tenant(tenant_id)
    now = services.now()
    working_keys = 0
    for key in credentials.keys(database):
        if key.revoked_at is None and not key.has_expired(now):
            working_keys += 1
    return {
        "memories": table.count_memories(database),
        "subjects": services.vault.count_subjects(tenant_id),
        "bytes": table.stored_bytes(database),
        "keys": working_keys,
        "holds": len(holds.ids(database)),
    }


def _use_of(services: Services, tenant_id: str) -> Json:
    database = services.database.for_tenant(tenant_id)
    accesses, last = services.log.on(database).use_since(services.now() - USE_DAYS * DAY)
    if last is None:
        return {"accesses": accesses, "last_access_at": None}
    return {"accesses": accesses, "last_access_at": rfc3339(last)}


def _described(services: Services, tenant: Tenant) -> Json:
    return {
        "name": tenant.name,
        "state": tenant.state,
        "created_at": rfc3339(tenant.created_at),
        "max_memories": tenants.quota_of(tenant, services.settings) or None,
        "requests_per_second": tenants.rate_of(tenant, services.settings) or None,
        **size_of(services, tenant.id),
        **_use_of(services, tenant.id),
    }
