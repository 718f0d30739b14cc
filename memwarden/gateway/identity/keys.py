"""Issue, list and revoke API keys."""

import secrets

import orjson
from sqlalchemy import insert, select, update

from memwarden.database import Transaction, upsert
from memwarden.errors import Conflict, Invalid, NotFound
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Id, Name, Request, Time
from memwarden.gateway.core.registry import action
from memwarden.gateway.identity.authentication import hash_of, principal_of
from memwarden.gateway.identity.tables import API_KEYS, PRINCIPALS
from memwarden.model import Json, Principal, rfc3339

_K, _P = API_KEYS.c, PRINCIPALS.c


class NewKey(Request):
    name: Name
    """The principal. It stands in the audit log for ever, so it should not be a customer's name."""
    roles: list[Name] | None = None
    teams: list[Name] | None = None
    subject: Name | None = None
    """Bind the key to this one subject."""
    expires_at: Time | None = None
    replace: bool = False
    """Allow the roles or teams of an existing principal to change, for all of its keys."""


class OneKey(Request):
    id: Id


@action("POST /v1/keys", status=201)
def create_key(access: Access, request: NewKey) -> Json:
    """Issue an API key. The answer is the only place where it is ever shown."""
    access.require("manage")
    principal = _principal(access, request)
    handle = access.people.ensure([request.subject])[request.subject].handle if request.subject else None
    key_id = secrets.token_hex(8)
    key = f"mw_{key_id}_{secrets.token_hex(24)}"
    roles, teams = sorted(principal.roles), sorted(principal.teams)
    row = {"id": key_id, "principal": principal.name, "created_at": access.now, "expires_at": request.expires_at}

    def store(tx: Transaction) -> None:
        lists = {"roles": orjson.dumps(roles).decode(), "teams": orjson.dumps(teams).decode()}
        tx.run(upsert(PRINCIPALS), name=principal.name, **lists)
        tx.run(insert(API_KEYS), hash=hash_of(key), subject=handle, revoked_at=None, **row)

    access.stage(store)
    access.trail.facts = {"key": key_id, "principal": principal.name, "roles": roles, "teams": teams}
    return {"id": key_id, "key": key, "name": principal.name, "roles": roles, "teams": teams}


@action("GET /v1/keys")
def list_keys(access: Access, request: Request) -> Json:
    """Every API key, without its secret."""
    access.require("manage")
    query = select(_K.id, _K.subject, _K.created_at, _K.expires_at, _K.revoked_at, PRINCIPALS)
    rows = access.parts.database.all(query.where(_P.name == _K.principal).order_by(_K.created_at))
    keys = []
    for key_id, subject, created_at, expires_at, revoked_at, name, roles, teams in rows:
        times = {"created_at": created_at, "expires_at": expires_at, "revoked_at": revoked_at}
        keys.append(
            {"id": key_id, "name": name, "roles": orjson.loads(roles), "teams": orjson.loads(teams)}
            | {"bound": subject is not None}
            | {label: None if time is None else rfc3339(time) for label, time in times.items()}
        )
    return {"keys": keys}


@action("DELETE /v1/keys/{id}", status=204)
def revoke_key(access: Access, request: OneKey) -> None:
    """Revoke an API key. It fails from the next request on, in every process."""
    access.require("manage")
    if access.parts.database.first(select(_K.id).where(_K.id == request.id)) is None:
        raise NotFound("No API key has that id. `memwarden keys list` shows them.")
    access.trail.facts = {"key": request.id}
    access.stage_lasting({"type": "revoke", "key": request.id}, lambda tx: revoke(tx, request.id, access.now))


def revoke(tx: Transaction, key_id: str, now: int) -> None:
    tx.run(update(API_KEYS).where(_K.id == key_id, _K.revoked_at.is_(None)).values(revoked_at=now))


def revoke_bound_to(tx: Transaction, handle: str, now: int) -> int:
    return tx.run(update(API_KEYS).where(_K.subject == handle, _K.revoked_at.is_(None)).values(revoked_at=now))


def _principal(access: Access, request: NewKey) -> Principal:
    if not set(request.roles or ()) <= set(access.policy.roles):
        raise Invalid(f"The policy does not have that role. Its roles are: {', '.join(access.policy.roles)}.")
    row = access.parts.database.first(select(PRINCIPALS).where(_P.name == request.name))
    before = principal_of(*row) if row else Principal(request.name)
    roles = before.roles if request.roles is None else frozenset(request.roles)
    after = Principal(request.name, roles, before.teams if request.teams is None else frozenset(request.teams))
    if row and after != before and not request.replace:
        raise Conflict(
            f"This principal exists, with roles {sorted(before.roles)} and teams {sorted(before.teams)}. "
            "Other ones would apply to all of its keys. Confirm that with `replace`, or choose another name."
        )
    return after
