"""From a credential to a caller. Every request reads the key's row, so a revocation holds at once everywhere."""

import hashlib
import hmac
import re
from dataclasses import replace
from typing import NamedTuple

import orjson
from sqlalchemy import bindparam, func, select, update

from memwarden.database import Database
from memwarden.errors import NotFound, Unauthenticated
from memwarden.gateway.actions.identity import tokens
from memwarden.gateway.actions.identity.limits import RateLimit
from memwarden.gateway.actions.identity.oidc import Oidc
from memwarden.gateway.actions.identity.tables import API_KEYS, PRINCIPALS
from memwarden.gateway.core.caller import Caller, check_issuable, vouched_for
from memwarden.gateway.core.services import Services
from memwarden.model import SECOND, Principal
from memwarden.stores import partitions

_API_KEY = re.compile(r"mw_([0-9a-f]{16})_[0-9a-f]{48}")
LAST_USE_PRECISION = 60 * SECOND

_K, _P = API_KEYS.c, PRINCIPALS.c
_KEY = (
    select(_K.id, _K.hash, _K.subject, _K.expires_at, _K.revoked_at, _K.last_used_at, _P.name, _P.roles, _P.teams)
    .join_from(API_KEYS, PRINCIPALS, _P.name == _K.principal)
    .where(_K.id == bindparam("key"))
)
_USED = (
    update(API_KEYS)
    .where(_K.id == bindparam("key"), func.coalesce(_K.last_used_at, 0) < bindparam("now"))
    .values(last_used_at=bindparam("now"))
)
_UNKNOWN = "Send a valid API key as `Authorization: Bearer KEY`. An admin can issue one."


class _Key(NamedTuple):
    id: str
    hash: str
    subject: str | None
    expires_at: int | None
    revoked_at: int | None
    last_used_at: int | None
    name: str
    roles: str
    teams: str


def hash_of(key: str) -> str:
    """A key is 192 random bits, so a fast hash is enough."""
    return hashlib.sha256(key.encode()).hexdigest()


def principal_of(name: str, roles: str, teams: str) -> Principal:
    return Principal(name, frozenset(orjson.loads(roles)), frozenset(orjson.loads(teams)))


def stored_principal(database: Database, name: str) -> Principal | None:
    row = database.first(select(PRINCIPALS).where(_P.name == name))
    return principal_of(*row) if row else None


class Authenticator:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._limit = RateLimit(services)
        issuer = services.settings.oidc_issuer
        self._configured_oidc = None if issuer is None else Oidc(issuer, services.settings)

    def identify(self, credential: str | Caller) -> Caller:
        """An API key, a subject-bound token, an OIDC bearer token, or a caller who is vouched for."""
        if isinstance(credential, Caller):
            return self._unexpired(credential)
        if match := _API_KEY.fullmatch(credential):
            return self._from_key(match[1], credential)
        if credential.startswith(tokens.PREFIX):
            return self._from_grant(tokens.unseal(self._services.vault, credential))
        if self._configured_oidc is not None and credential.count(".") == 2:
            return self._unexpired(self._oidc.from_bearer_token(credential))
        raise Unauthenticated(_UNKNOWN)

    def from_id_token(self, token: str, nonce: str | None = None) -> Caller:
        """Someone who signed in to the console. Give the `nonce` when the token first arrives."""
        return self._unexpired(self._oidc.from_id_token(token, nonce))

    def sign_in_endpoints(self) -> tuple[str, str]:
        """The OIDC issuer's authorization endpoint and token endpoint."""
        return self._oidc.issuer.endpoint("authorization_endpoint"), self._oidc.issuer.endpoint("token_endpoint")

    def admit(self, caller: Caller) -> None:
        """Raise `RateLimited` if this principal is calling too fast."""
        self._limit.admit(caller)

    def has_keys(self) -> bool:
        return self._services.database.first(select(_K.id).limit(1)) is not None

    def named(self, name: str) -> Caller:
        """A stored principal, for the local operator to act as."""
        if (principal := stored_principal(self._services.database, name)) is None:
            raise NotFound("No principal has that name. Make it with `memwarden keys create NAME --role ROLE`.")
        return Caller(principal, "local-operator")

    def embedded(self, name: str, roles: list[str], teams: list[str], subject: str | None) -> Caller:
        """A principal that the embedding program vouches for, under a name that an API key could have."""
        caller = vouched_for(name, roles, teams, subject)
        check_issuable(caller.principal.name)
        return caller

    @property
    def _oidc(self) -> Oidc:
        if self._configured_oidc is None:
            raise Unauthenticated("This gateway has no `oidc_issuer`. Sign in with an API key.")
        return self._configured_oidc

    def _from_key(self, key_id: str, secret: str) -> Caller:
        key = self._key(key_id)
        if not hmac.compare_digest(key.hash, hash_of(secret)):
            raise Unauthenticated(_UNKNOWN)
        return self._use(key, "This API key")

    def _from_grant(self, grant: tokens.Grant) -> Caller:
        if grant.expires_at <= self._services.now():
            raise Unauthenticated("This token has expired. Ask for a new one.")
        if grant.key is None:
            parent = Caller(Principal(grant.name, frozenset(grant.roles), frozenset(grant.teams)))
        else:
            parent = self._use(self._key(grant.key), "The API key behind this token")
        expires_at = min(grant.expires_at, parent.expires_at or grant.expires_at)
        subject = self._subject_id(grant.handle)
        return replace(parent, credential=f"token:{grant.credential}", subject=subject, expires_at=expires_at)

    def _key(self, key_id: str) -> _Key:
        if (row := self._services.database.first(_KEY, key=key_id)) is None:
            raise Unauthenticated(_UNKNOWN)
        return _Key(*row)

    def _use(self, key: _Key, what: str) -> Caller:
        now = self._services.now()
        if key.revoked_at is not None:
            raise Unauthenticated(f"{what} was revoked. Ask an admin for a new one.")
        if key.expires_at is not None and key.expires_at <= now:
            raise Unauthenticated(f"{what} has expired. Ask an admin for a new one.")
        subject = key.subject and self._subject_id(key.subject)
        if now - (key.last_used_at or 0) >= LAST_USE_PRECISION:
            self._services.database.write(lambda tx: tx.run(_USED, key=key.id, now=now))
        return Caller(principal_of(key.name, key.roles, key.teams), key.id, subject, key.expires_at, key=key.id)

    def _unexpired(self, caller: Caller) -> Caller:
        if caller.expires_at is not None and caller.expires_at <= self._services.now():
            raise Unauthenticated("This credential has expired. Sign in again.")
        return caller

    def _subject_id(self, handle: str) -> str:
        """A bound credential names a handle, so it dies when the erasure begins, and fits no later user of the id."""
        subjects = self._services.vault.subjects
        subject = subjects.by_handle([handle]).get(handle)
        erased = partitions.read(self._services.database, {handle})[handle].state in ("erasing", "erased")
        if erased or subject is None or (profile := subjects.profile(subject)) is None:
            raise Unauthenticated("This credential is no longer valid. Ask for a new one.")
        return profile.id
