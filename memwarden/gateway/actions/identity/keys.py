"""Issue, list, rotate and revoke API keys. Whatever takes a right away goes to the ledger, and outlasts a restore."""

import secrets

import orjson
from pydantic import Field
from sqlalchemy import ColumnElement, insert, or_, select, update

from memwarden.database import Stale, Transaction
from memwarden.errors import Conflict, Invalid, NotFound
from memwarden.gateway.actions.identity.authentication import hash_of, stored_principal
from memwarden.gateway.actions.identity.tables import API_KEYS, PRINCIPALS
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.caller import check_issuable
from memwarden.gateway.core.fields import Id, Name, Request, Time
from memwarden.gateway.core.outbox import replays
from memwarden.gateway.core.registry import action
from memwarden.model import SECOND, Json, Principal, rfc3339

MAX_GRACE_SECONDS = 90 * 86400

_K, _P = API_KEYS.c, PRINCIPALS.c
_TIMES = ("created_at", "expires_at", "revoked_at", "last_used_at")
_LATEST = 253_402_300_799 * SECOND  # the end of the year 9999
_NO_SUCH_KEY = "No API key has that id. `memwarden keys list` shows them."


class NewKey(Request):
    name: Name
    """The principal. It stands in the audit log for ever, so it should not be a customer's name."""
    roles: list[Name] | None = Field(None, max_length=1000)
    teams: list[Name] | None = Field(None, max_length=1000)
    subject: Name | None = None
    """Bind the key to this one subject."""
    expires_at: Time | None = None
    replace: bool = False
    """Allow the roles or teams of an existing principal to change, for all of its keys."""


class OneKey(Request):
    id: Id


class Rotation(OneKey):
    grace_seconds: int = Field(0, ge=0, le=MAX_GRACE_SECONDS)
    """How long the old key still works."""
    expires_at: Time | None = None
    """By default, the new key lasts as long as the old one was meant to."""


class Revocation(Request):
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
    principal = _settle_principal(access, request)
    handle = access.people.ensure([request.subject])[request.subject].handle if request.subject else None
    return _issue(access, principal.name, sorted(principal.roles), sorted(principal.teams), handle, request.expires_at)


@action("GET /v1/keys")
def list_keys(access: Access, request: Request) -> Json:
    """Every API key, without its secret. `last_used_at` is right to a minute."""
    access.require("manage")
    return {"keys": [_shown(access, key) for key in _find(access)]}


@action("POST /v1/keys/{id}/rotate", status=201)
def rotate_key(access: Access, request: Rotation) -> Json:
    """Replace an API key with a new one for the same principal and subject. The old one stops after `grace_seconds`."""
    access.require("manage")
    _check_future(access, request.expires_at)
    if (old := next(iter(_find(access, _K.id == request.id)), None)) is None:
        raise NotFound(_NO_SUCH_KEY)
    if old["replaced_by"] is not None:
        raise Conflict(f"This key was rotated already. Rotate its successor, {old['replaced_by']}.")
    if old["revoked_at"] is not None:
        raise Conflict("This key was revoked. Issue a new one with `memwarden keys create`.")
    as_long = old["expires_at"] and min(access.now + old["expires_at"] - old["created_at"], _LATEST)
    new = _issue(access, old["name"], old["roles"], old["teams"], old["subject"], request.expires_at or as_long)
    ends_at = min(access.now + request.grace_seconds * SECOND, old["expires_at"] or _LATEST)

    def succeed(tx: Transaction) -> None:
        unchanged = (_K.id == request.id, _K.revoked_at.is_(None), _K.replaced_by.is_(None))
        if not tx.run(update(API_KEYS).where(*unchanged).values(replaced_by=new["id"])):
            raise Stale

    access.stage(succeed)
    if request.grace_seconds:
        event = {"type": "key_ends", "key": request.id, "at": ends_at}
        access.stage_lasting(event, lambda tx: _end_key(tx, event))
    else:
        _stage_revocation(access, request.id)
    succession = {"replaces": request.id, "old_key_ends_at": rfc3339(ends_at)}
    access.entry.facts |= succession
    return new | succession


@action("DELETE /v1/keys/{id}", status=204)
def revoke_key(access: Access, request: OneKey) -> None:
    """Revoke an API key and the tokens that it minted. They fail from the next request on, in every process."""
    access.require("manage")
    if not _find(access, _K.id == request.id):
        raise NotFound(_NO_SUCH_KEY)
    access.entry.facts = {"key": request.id}
    _stage_revocation(access, request.id)


@action("POST /v1/keys/revoke")
def revoke_keys(access: Access, request: Revocation) -> Json:
    """Revoke one key by its id, or all of a principal's keys by its name. The answer lists them as they were."""
    access.require("manage")
    if not (found := _find(access, _K.id == request.id_or_name) or _find(access, _P.name == request.id_or_name)):
        raise NotFound("No API key has that id, and no principal has that name. `memwarden keys list` shows them.")
    keys = [key for key in found if key["revoked_at"] is None]
    access.entry.facts = {"keys": [key["id"] for key in keys], "dry_run": request.dry_run}
    for key in () if request.dry_run else keys:
        _stage_revocation(access, key["id"])
    return {"keys": [_shown(access, key) for key in keys]}


def revoke(tx: Transaction, key_id: str, now: int) -> None:
    tx.run(update(API_KEYS).where(_K.id == key_id, _K.revoked_at.is_(None)).values(revoked_at=now))


def revoke_bound_to(tx: Transaction, handle: str, now: int) -> int:
    return tx.run(update(API_KEYS).where(_K.subject == handle, _K.revoked_at.is_(None)).values(revoked_at=now))


def _stage_revocation(access: Access, key_id: str) -> None:
    access.stage_lasting({"type": "revoke", "key": key_id}, lambda tx: revoke(tx, key_id, access.now))


def _end_key(tx: Transaction, event: Json) -> None:
    later = or_(_K.expires_at.is_(None), _K.expires_at > event["at"])
    tx.run(update(API_KEYS).where(_K.id == event["key"], later).values(expires_at=event["at"]))


@replays("key_ends")
def _end_key_again(access: Access, event: Json) -> None:
    access.stage(lambda tx: _end_key(tx, event))


def _set_principal(tx: Transaction, event: Json) -> None:
    tx.run(update(PRINCIPALS).where(_P.name == event["name"]).values(roles=event["roles"], teams=event["teams"]))


@replays("principal")
def _set_principal_again(access: Access, event: Json) -> None:
    access.stage(lambda tx: _set_principal(tx, event))


def _issue(
    access: Access, name: str, roles: list[str], teams: list[str], handle: str | None, expires_at: int | None
) -> Json:
    key_id = secrets.token_hex(8)
    key = f"mw_{key_id}_{secrets.token_hex(24)}"
    row = {"id": key_id, "hash": hash_of(key), "principal": name, "subject": handle, "created_at": access.now}
    row = dict.fromkeys(_K.keys()) | row | {"expires_at": expires_at}
    access.stage(lambda tx: tx.run(insert(API_KEYS), **row))
    terms = {"roles": roles, "teams": teams, "bound": handle is not None, "expires_at": _time(expires_at)}
    access.entry.facts = {"key": key_id, "principal": name, **terms}
    return {"id": key_id, "key": key, "name": name, **terms}


def _settle_principal(access: Access, request: NewKey) -> Principal:
    """Stage the principal if it is new or changes. Of two admins who make one at once, the second starts again."""
    if not set(request.roles or ()) <= set(access.policy.roles):
        raise Invalid(f"The policy does not have that role. Its roles are: {', '.join(access.policy.roles)}.")
    stored = stored_principal(access.database, request.name)
    before = stored or Principal(request.name)
    roles = before.roles if request.roles is None else frozenset(request.roles)
    after = Principal(request.name, roles, before.teams if request.teams is None else frozenset(request.teams))
    row = {"name": after.name, "roles": _listed(after.roles), "teams": _listed(after.teams)}
    if stored is None:
        access.stage(lambda tx: tx.run(insert(PRINCIPALS), **row))
    elif after != before:
        if not request.replace:
            raise Conflict(
                f"This principal exists, with roles {sorted(before.roles)} and teams {sorted(before.teams)}. "
                "Other ones would apply to all of its keys. Confirm that with `replace`, or choose another name."
            )
        access.stage_lasting({"type": "principal", **row}, lambda tx: _set_principal(tx, row))
    return after


def _listed(names: frozenset[str]) -> str:
    return orjson.dumps(sorted(names)).decode()


def _check_future(access: Access, expires_at: int | None) -> None:
    if expires_at is not None and expires_at <= access.now:
        raise Invalid("`expires_at` has passed, so the key would never work. Give a later time.")


def _find(access: Access, *conditions: ColumnElement[bool]) -> list[Json]:
    columns = [_K.id, _P.name, _P.roles, _P.teams, _K.subject, _K.replaced_by, *(_K[name] for name in _TIMES)]
    query = select(*columns).where(_P.name == _K.principal, *conditions).order_by(_K.created_at, _K.id)
    keys = [dict(zip((one.name for one in columns), row, strict=True)) for row in access.database.all(query)]
    return [key | {"roles": orjson.loads(key["roles"]), "teams": orjson.loads(key["teams"])} for key in keys]


def _shown(access: Access, key: Json) -> Json:
    expired = key["expires_at"] is not None and key["expires_at"] <= access.now
    return {
        **{name: key[name] for name in ("id", "name", "roles", "teams", "replaced_by")},
        "bound": key["subject"] is not None,
        "status": "revoked" if key["revoked_at"] is not None else "expired" if expired else "active",
        **{name: _time(key[name]) for name in _TIMES},
    }


def _time(micros: int | None) -> str | None:
    return None if micros is None else rfc3339(micros)
