"""Issue, list, rotate and revoke API keys.

Whatever takes a right away goes to the ledger, and outlasts a restore.
"""

import secrets
from collections.abc import Callable
from typing import TypeVar

from pydantic import Field

from memwarden.database import Stale, Transaction
from memwarden.errors import Conflict, Invalid, NotFound
from memwarden.gateway.actions.identity.authentication import hash_of
from memwarden.gateway.core import tenants
from memwarden.gateway.core.access import Access, perform
from memwarden.gateway.core.caller import check_issuable
from memwarden.gateway.core.fields import Id, Name, Request, TenantName, Time
from memwarden.gateway.core.outbox import replays
from memwarden.gateway.core.registry import action
from memwarden.gateway.core.tables import credentials
from memwarden.gateway.core.tables.credentials import ApiKey
from memwarden.model import DEFAULT_TENANT, SECOND, Json, Principal, rfc3339, tenant_name

T = TypeVar("T")
R = TypeVar("R", bound="InTenant")

MAX_GRACE_SECONDS = 90 * 86400

_LATEST = 253_402_300_799 * SECOND  # the end of the year 9999


class InTenant(Request):
    tenant: TenantName | None = None
    """By default the caller's own. Only a credential of `default` may name another."""


class NewKey(InTenant):
    name: Name
    """The principal. It stands in the audit log for ever, so it should not be a customer's name."""
    roles: list[Name] | None = Field(None, max_length=1000)
    teams: list[Name] | None = Field(None, max_length=1000)
    subject: Name | None = None
    """Bind the key to this one subject."""
    expires_at: Time | None = None
    replace: bool = False
    """Allow the roles or teams of an existing principal to change, for all of its keys."""


class OneKey(InTenant):
    id: Id


class Rotation(OneKey):
    grace_seconds: int = Field(0, ge=0, le=MAX_GRACE_SECONDS)
    """How long the old key still works."""
    expires_at: Time | None = None
    """By default, the new key lasts as long as the old one was meant to."""


class Revocation(InTenant):
    id_or_name: Name
    """The id of one key, or a principal's name for all of its keys."""
    dry_run: bool = False
    """Change nothing, and list what would be revoked."""


@action("POST /v1/keys", status=201)
def create_key(access: Access, request: NewKey) -> Json:
    """Issue an API key. The answer is the only place where it is ever shown."""
    access.require("manage")
    check_issuable(request.name)
    _check_future(access, request.expires_at)
    _check_roles(access, request)
    if _names_another_tenant(access, request):
        return _in_named_tenant(access, create_key, request, found=True)
    principal = _settle_principal(access, request)
    handle = None
    if request.subject:
        handle = access.people.ensure([request.subject])[request.subject].handle
    return _issue(access, principal, handle, request.expires_at)


@action("GET /v1/keys")
def list_keys(access: Access, request: InTenant) -> Json:
    """Every API key, without its secret. `last_used_at` is right to a minute.

    `roles` are those that a new key can have.
    """
    access.require("manage")
    if _names_another_tenant(access, request):
        return _in_named_tenant(access, list_keys, request)
    keys = [_shown(key, access.now) for key in credentials.keys(access.database)]
    return {"keys": keys, "roles": list(access.policy.roles)}


@action("POST /v1/keys/{id}/rotate", status=201)
def rotate_key(access: Access, request: Rotation) -> Json:
    """Replace an API key with a new one for the same principal and subject.

    The old one stops after `grace_seconds`.
    """
    access.require("manage")
    _check_future(access, request.expires_at)
    if _names_another_tenant(access, request):
        return _in_named_tenant(access, rotate_key, request)
    old = _existing_key(access, request.id)
    if old.replaced_by is not None:
        raise Conflict(f"This key was rotated already. Rotate its successor, {old.replaced_by}.")
    if old.revoked_at is not None:
        raise Conflict("This key was revoked. Issue a new one with `memwarden keys create`.")

    expires_at = request.expires_at
    if expires_at is None and old.expires_at is not None:
        lifetime = old.expires_at - old.created_at
        expires_at = min(access.now + lifetime, _LATEST)
    new = _issue(access, old.principal, old.subject, expires_at)

    def name_successor(tx: Transaction) -> None:
        if not credentials.replace(tx, old.id, new["id"]):
            raise Stale

    access.stage(name_successor)
    ends_at = min(access.now + request.grace_seconds * SECOND, old.expires_at or _LATEST)
    if request.grace_seconds:
        event = {"type": "key_ends", "key": old.id, "at": ends_at}
        access.stage_lasting(event, lambda tx: credentials.end_by(tx, old.id, ends_at))
    else:
        _stage_revocation(access, old.id)
    succession = {"replaces": old.id, "old_key_ends_at": rfc3339(ends_at)}
    access.entry.facts |= succession
    return new | succession


@action("DELETE /v1/keys/{id}", status=204)
def revoke_key(access: Access, request: OneKey) -> None:
    """Revoke an API key and the tokens that it minted.

    They fail from the next request on, in every process.
    """
    access.require("manage")
    if _names_another_tenant(access, request):
        _in_named_tenant(access, revoke_key, request)
        return
    key = _existing_key(access, request.id)
    access.entry.facts = {"key": key.id}
    _stage_revocation(access, key.id)


@action("POST /v1/keys/revoke")
def revoke_keys(access: Access, request: Revocation) -> Json:
    """Revoke one key by its id, or all of a principal's keys by its name.

    The answer lists them as they were.
    """
    access.require("manage")
    if _names_another_tenant(access, request):
        return _in_named_tenant(access, revoke_keys, request)
    keys = [key for key in _keys_named(access, request.id_or_name) if key.revoked_at is None]
    access.entry.facts = {"keys": [key.id for key in keys], "dry_run": request.dry_run}
    if not request.dry_run:
        for key in keys:
            _stage_revocation(access, key.id)
    return {"keys": [_shown(key, access.now) for key in keys]}


@replays("key_ends")
def _end_key_again(access: Access, event: Json) -> None:
    access.stage(lambda tx: credentials.end_by(tx, event["key"], event["at"]))


@replays("principal")
def _change_principal_again(access: Access, event: Json) -> None:
    access.stage(lambda tx: credentials.change_principal(tx, event))


def _names_another_tenant(access: Access, request: InTenant) -> bool:
    return request.tenant not in (None, tenant_name(access.database.tenant))


def _in_named_tenant(
    access: Access, run: Callable[[Access, R], T], request: R, *, found: bool = False
) -> T:
    """Run an action on keys in another tenant. It has an entry in both tenants' logs."""
    access.require_default_tenant()
    services = access.job_services()
    name = request.tenant or DEFAULT_TENANT
    if found:
        tenant = tenants.found(services, name, after_erasure=True)
    else:
        tenant = tenants.existing(services, name)
    if tenant.state != "open":
        raise Conflict("This tenant has been erased, and its keys with it.")
    access.entry.facts = {"tenant": tenant.id}
    access.commit()

    return perform(
        services.for_tenant(tenant.id),
        lambda: access.caller,
        access.entry.action,
        lambda inside: run(inside, request),
        request.justification,
        access.arrival,
    )


def _existing_key(access: Access, key_id: str) -> ApiKey:
    key = credentials.key(access.database, key_id)
    if key is None:
        raise NotFound("No API key has that id. `memwarden keys list` shows them.")
    return key


def _keys_named(access: Access, id_or_name: str) -> list[ApiKey]:
    key = credentials.key(access.database, id_or_name)
    if key is not None:
        return [key]
    keys = credentials.keys(access.database, id_or_name)
    if not keys:
        raise NotFound(
            "No API key has that id, and no principal has that name. "
            "`memwarden keys list` shows them."
        )
    return keys


def _stage_revocation(access: Access, key_id: str) -> None:
    event = {"type": "revoke", "key": key_id}
    access.stage_lasting(event, lambda tx: credentials.revoke(tx, key_id, access.now))


def _issue(
    access: Access, principal: Principal, handle: str | None, expires_at: int | None
) -> Json:
    key_id = secrets.token_hex(8)
    secret = f"mw_{key_id}_{secrets.token_hex(24)}"
    key = ApiKey(principal, key_id, hash_of(secret), handle, access.now, expires_at)
    access.stage(lambda tx: credentials.add_key(tx, key))
    terms = {
        "roles": sorted(principal.roles),
        "teams": sorted(principal.teams),
        "bound": handle is not None,
        "expires_at": _time(expires_at),
    }
    access.entry.facts = {"key": key_id, "principal": principal.name, **terms}
    issued = {"id": key_id, "key": secret, "name": principal.name, **terms}
    if principal.tenant != DEFAULT_TENANT:
        issued["tenant"] = principal.tenant
    return issued


def _settle_principal(access: Access, request: NewKey) -> Principal:
    """Stage the principal if it is new or changes.

    Of two admins who make one at once, the second starts again.
    """
    stored = credentials.principal(access.database, request.name)
    tenant = tenant_name(access.database.tenant)
    before = stored or Principal(request.name, tenant=tenant)
    roles = before.roles
    if request.roles is not None:
        roles = frozenset(request.roles)
    teams = before.teams
    if request.teams is not None:
        teams = frozenset(request.teams)
    after = Principal(request.name, roles, teams, tenant)

    if stored is None:
        access.stage(lambda tx: credentials.add_principal(tx, after))
    elif after != before:
        if not request.replace:
            raise Conflict(
                f"This principal exists, with roles {sorted(before.roles)} and teams "
                f"{sorted(before.teams)}. Other ones would apply to all of its keys. "
                "Confirm that with `replace`, or choose another name."
            )
        row = credentials.principal_row(after)
        event = {"type": "principal", **row}
        access.stage_lasting(event, lambda tx: credentials.change_principal(tx, row))
    return after


def _check_roles(access: Access, request: NewKey) -> None:
    if not set(request.roles or ()) <= set(access.policy.roles):
        known = ", ".join(access.policy.roles)
        raise Invalid(f"The policy does not have that role. Its roles are: {known}.")


def _check_future(access: Access, expires_at: int | None) -> None:
    if expires_at is not None and expires_at <= access.now:
        raise Invalid("`expires_at` has passed, so the key would never work. Give a later time.")


def _shown(key: ApiKey, now: int) -> Json:
    return {
        "id": key.id,
        "name": key.principal.name,
        "roles": sorted(key.principal.roles),
        "teams": sorted(key.principal.teams),
        "replaced_by": key.replaced_by,
        "bound": key.subject is not None,
        "status": _status(key, now),
        "created_at": _time(key.created_at),
        "expires_at": _time(key.expires_at),
        "revoked_at": _time(key.revoked_at),
        "last_used_at": _time(key.last_used_at),
    }


def _status(key: ApiKey, now: int) -> str:
    if key.revoked_at is not None:
        return "revoked"
    if key.has_expired(now):
        return "expired"
    return "active"


def _time(micros: int | None) -> str | None:
    if micros is None:
        return None
    return rfc3339(micros)
