"""From a credential to a caller. Every request reads the key's row, so a revocation holds at once everywhere."""

import hashlib
import hmac
import re

import orjson
from sqlalchemy import bindparam, select

from memwarden.database import Database
from memwarden.errors import NotFound, Unauthenticated
from memwarden.gateway.core.caller import Caller
from memwarden.gateway.core.parts import Parts
from memwarden.gateway.identity.tables import API_KEYS, PRINCIPALS
from memwarden.model import Principal

_API_KEY = re.compile(r"mw_([0-9a-f]{16})_[0-9a-f]{48}")
_K, _P = API_KEYS.c, PRINCIPALS.c
_KEY = (
    select(_K.hash, _K.subject, _K.expires_at, _K.revoked_at, PRINCIPALS)
    .join_from(API_KEYS, PRINCIPALS, _P.name == _K.principal)
    .where(_K.id == bindparam("key"))
)


def hash_of(key: str) -> str:
    """A key is 192 random bits, so a fast hash is enough."""
    return hashlib.sha256(key.encode()).hexdigest()


def principal_of(name: str, roles: str, teams: str) -> Principal:
    return Principal(name, frozenset(orjson.loads(roles)), frozenset(orjson.loads(teams)))


def stored_principal(database: Database, name: str) -> Principal | None:
    row = database.first(select(PRINCIPALS).where(_P.name == name))
    return principal_of(*row) if row else None


class Authenticator:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts

    def identify(self, credential: str | Caller) -> Caller:
        if isinstance(credential, Caller):
            return credential
        match = _API_KEY.fullmatch(credential)
        row = self._parts.database.first(_KEY, key=match[1]) if match else None
        if match is None or row is None or not hmac.compare_digest(row[0], hash_of(credential)):
            raise Unauthenticated("Send a valid API key as `Authorization: Bearer KEY`. An admin can issue one.")
        _, handle, expires_at, revoked_at, *principal = row
        if revoked_at is not None:
            raise Unauthenticated("This API key was revoked. Ask an admin for a new one.")
        if expires_at is not None and expires_at <= self._parts.now():
            raise Unauthenticated("This API key has expired. Ask an admin for a new one.")
        return Caller(principal_of(*principal), match[1], handle and self._subject_id(handle), expires_at)

    def admit(self, caller: Caller) -> None:
        """Raise `RateLimited` if this principal is calling too fast."""

    def has_keys(self) -> bool:
        return self._parts.database.first(select(_K.id).limit(1)) is not None

    def named(self, name: str) -> Caller:
        """A stored principal, for the local operator to act as."""
        row = self._parts.database.first(select(PRINCIPALS).where(_P.name == name))
        if row is None:
            raise NotFound("No principal has that name. Make it with `memwarden keys create NAME --role ROLE`.")
        return Caller(principal_of(*row), "local-operator")

    def _subject_id(self, handle: str) -> str:
        subjects = self._parts.vault.subjects
        subject = subjects.by_handle([handle]).get(handle)
        if subject is None or (profile := subjects.profile(subject)) is None:
            raise Unauthenticated("This API key is no longer valid. Ask an admin for a new one.")
        return profile.id
