"""From a tenant's name to its services, and the checks that each of its commits passes."""

from contextlib import suppress

from memwarden.database import Stale, Transaction
from memwarden.errors import Conflict, NotFound, Unauthenticated
from memwarden.gateway.core.caller import Caller
from memwarden.gateway.core.services import Services
from memwarden.gateway.core.tables import tenants
from memwarden.gateway.core.tables.tenants import Tenant
from memwarden.gateway.settings import Settings
from memwarden.model import DEFAULT_TENANT, tenant_name

FOUNDED = "tenant"  # the type of the ledger's event

_WAIT_SECONDS = 10
_ERASED = "This tenant has been erased. Only a new API key for its name starts a new one."


def of_caller(services: Services, caller: Caller) -> Tenant | None:
    """The open tenant in which a caller acts. None is `default`."""
    name = caller.principal.tenant
    if name == DEFAULT_TENANT:
        return None
    tenant = tenants.named(services.database, name)
    if tenant is None and caller.founds_tenant:
        tenant = found(services, name, after_erasure=False)
    if tenant is None:
        raise _unknown()
    _check_spelling(name, tenant.name)
    if tenant.state != "open":
        raise Unauthenticated(_ERASED)
    return tenant


def existing(services: Services, name: str) -> Tenant:
    """The newest tenant of this name, in any state."""
    tenant = tenants.named(services.database, name)
    if tenant is None:
        raise _unknown()
    _check_spelling(name, tenant.name)
    return tenant


def found(services: Services, name: str, *, after_erasure: bool) -> Tenant:
    """The tenant of this name, which comes into being if there is none.

    With `after_erasure`, also if the last one of that name has been erased.
    """
    if name.lower() == DEFAULT_TENANT:
        _check_spelling(name, DEFAULT_TENANT)
    installation = services.installation
    busy = "Too many tenants are being made at once. Try again."
    with installation.database.exclusive_waiting("new-tenants", _WAIT_SECONDS, busy):
        last = tenants.named(installation.database, name)
        if last is None:
            return _add(installation, name)
        if last.state == "erased" and after_erasure:
            return _add(installation, f"{name}#{last.number + 1}")
    _check_spelling(name, last.name)
    if last.state == "erasing" and after_erasure:
        raise Conflict("This tenant is being erased. Its name is free once that has ended.")
    return last


def ensure(installation: Services, tenant_id: str) -> Tenant:
    """For a restore: the tenant with this id, which is made if the backup is older than it."""
    tenant = tenants.own(installation.database.for_tenant(tenant_id))
    return tenant or _add(installation, tenant_id)


def _add(installation: Services, tenant_id: str) -> Tenant:
    """Make a tenant. Its key comes first, so that a tenant with a row always has one."""
    tenant = Tenant(tenant_id, "", installation.now())
    tenant = tenant._replace(folded_name=tenant.name.lower())
    installation.vault.add_tenant_key(tenant_id)

    def insert(tx: Transaction) -> None:
        tenants.add(tx, tenant)
        installation.outbox.add(tx, {"type": FOUNDED, "id": tenant_id})

    installation.database.write(insert)
    installation.outbox.flush()
    return tenant


def everyone(services: Services) -> list[Services]:
    """The services of `default`, and of every other open tenant."""
    found = [services.installation]
    for tenant_id in tenants.ids(services.database):
        with suppress(NotFound):  # it was erased just now
            found.append(services.for_tenant(tenant_id))
    return found


def open_names(services: Services) -> list[str]:
    """`default`, and then the names of the other open tenants."""
    return [DEFAULT_TENANT, *map(tenant_name, tenants.ids(services.database))]


def require_open(tx: Transaction) -> None:
    """Put this commit wholly before the erasure of its tenant, or refuse it."""
    if tx.tenant == DEFAULT_TENANT:
        return
    tenants.lock(tx, shared=True)
    tenant = tenants.own(tx)
    if tenant is None or tenant.state != "open":
        raise Conflict("This tenant has been erased, so nothing was stored or returned.")


def quota_of(tenant: Tenant, settings: Settings) -> int:
    """The most memories that a tenant may have. 0 is no limit."""
    if tenant.max_memories is None:
        return settings.tenant_max_memories
    return tenant.max_memories


def rate_of(tenant: Tenant, settings: Settings) -> int:
    """The requests that all of a tenant's principals may make a second. 0 is no limit."""
    if tenant.requests_per_second is None:
        return settings.tenant_requests_per_second
    return tenant.requests_per_second


def check_quota(tx: Transaction, settings: Settings) -> None:
    """After adding memories: raise `Conflict`, and so undo that, if they are too many."""
    if tx.tenant == DEFAULT_TENANT:
        return
    tenant = tenants.own(tx)
    if tenant is None:
        raise Stale
    quota = quota_of(tenant, settings)
    if not quota:
        return
    tx.lock("memwarden quota")  # or two writers would each take the last place
    if tenants.count_memories(tx) > quota:
        raise Conflict(
            f"This tenant's quota is {quota} memories, and this request would go past it, so "
            "nothing was stored. Delete some, or ask the operator for `memwarden tenant limit`."
        )


def _check_spelling(given: str, stored: str) -> None:
    if given != stored:
        raise Conflict(f"That tenant is spelled `{stored}`. Names must differ by more than case.")


def _unknown() -> NotFound:
    return NotFound(
        "No tenant has that name. `memwarden tenant list` shows them, and "
        "`memwarden keys create NAME --tenant TENANT` makes one."
    )
