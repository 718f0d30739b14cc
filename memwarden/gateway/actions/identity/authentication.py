"""From a credential to a caller.

Every request reads the key's row, so a revocation holds at once in every process.
"""

import hashlib
import hmac
import re
from dataclasses import replace

from memwarden.errors import NotFound, Unauthenticated
from memwarden.gateway.actions.identity import tokens
from memwarden.gateway.actions.identity.dead_keys import DeadKeys
from memwarden.gateway.actions.identity.limits import RateLimit
from memwarden.gateway.actions.identity.oidc import Oidc
from memwarden.gateway.core import tenants
from memwarden.gateway.core.caller import Caller, check_issuable, operator_in, vouched_for
from memwarden.gateway.core.services import Services
from memwarden.gateway.core.tables import credentials
from memwarden.gateway.core.tables.credentials import ApiKey
from memwarden.gateway.core.tables.tenants import Tenant
from memwarden.model import DEFAULT_TENANT, SECOND, Principal, tenant_name
from memwarden.stores import partitions

LAST_USE_PRECISION = 60 * SECOND

_API_KEY = re.compile(r"mw_([0-9a-f]{16})_[0-9a-f]{48}")
_UNKNOWN = "Send a valid API key as `Authorization: Bearer KEY`. An admin can issue one."


def hash_of(key: str) -> str:
    """A key is 192 random bits, so a fast hash is enough."""
    return hashlib.sha256(key.encode()).hexdigest()


class Authenticator:
    """Checks credentials, and keeps each principal to its rate."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._limit = RateLimit(services)
        self._dead_keys = DeadKeys(services)
        self._configured_oidc: Oidc | None = None
        if services.settings.oidc_issuer is not None:
            self._configured_oidc = Oidc(
                services.settings.oidc_issuer,
                services.settings,
                lambda: services.policies.current()[1],
            )

    def identify(self, credential: str | Caller) -> Caller:
        """The caller behind an API key, a subject token or an OIDC token, or one vouched for."""
        if isinstance(credential, Caller):
            return self._unexpired(credential)
        api_key = _API_KEY.fullmatch(credential)
        if api_key:
            return self._from_key(api_key[1], credential)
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
        issuer = self._oidc.issuer
        return issuer.endpoint("authorization_endpoint"), issuer.endpoint("token_endpoint")

    def admit(self, caller: Caller, tenant: Tenant | None = None) -> None:
        """Raise `RateLimited` if this principal, or its tenant, is calling too fast."""
        self._limit.admit(caller, tenant)

    def has_keys(self) -> bool:
        """Whether an API key was ever issued."""
        return credentials.any_keys(self._services.database)

    def named(self, name: str, tenant: str = DEFAULT_TENANT) -> Caller:
        """A stored principal, for the local operator to act as."""
        database = self._services.database
        row = tenants.of_caller(self._services, operator_in(tenant))
        if row is not None:
            database = database.for_tenant(row.id)
        principal = credentials.principal(database, name)
        if principal is None:
            raise NotFound(
                "No principal has that name. Make it with `memwarden keys create NAME --role ROLE`."
            )
        return Caller(principal, "local-operator")

    def embedded(
        self,
        name: str,
        roles: list[str],
        teams: list[str],
        subject: str | None,
        tenant: str = DEFAULT_TENANT,
    ) -> Caller:
        """A principal that the embedding program vouches for, named as an API key's could be."""
        caller = vouched_for(name, roles, teams, subject, tenant)
        check_issuable(caller.principal.name)
        return caller

    @property
    def _oidc(self) -> Oidc:
        if self._configured_oidc is None:
            raise Unauthenticated("This gateway has no `oidc_issuer`. Sign in with an API key.")
        return self._configured_oidc

    def _from_key(self, key_id: str, secret: str) -> Caller:
        tenant, key = self._key(key_id)
        if not hmac.compare_digest(key.hash, hash_of(secret)):
            raise Unauthenticated(_UNKNOWN)
        return self._use(tenant, key, "This API key")

    def _from_grant(self, grant: tokens.Grant) -> Caller:
        if grant.expires_at <= self._services.now():
            raise Unauthenticated("This token has expired. Ask for a new one.")
        if grant.key is None:
            roles = frozenset(grant.roles)
            teams = frozenset(grant.teams)
            parent = Caller(Principal(grant.name, roles, teams, tenant_name(grant.tenant)))
        else:
            parent = self._use(*self._key(grant.key), "The API key behind this token")
        return replace(
            parent,
            credential=f"token:{grant.credential}",
            subject=self._subject_id(grant.tenant, grant.handle),
            expires_at=min(grant.expires_at, parent.expires_at or grant.expires_at),
        )

    def _key(self, key_id: str) -> tuple[str, ApiKey]:
        key = credentials.key_of_any_tenant(self._services.database, key_id)
        if key is None:
            raise Unauthenticated(_UNKNOWN)
        return key

    def _use(self, tenant: str, key: ApiKey, what: str) -> Caller:
        now = self._services.now()
        if key.revoked_at is not None:
            self._dead_keys.record_use(tenant, key, "revoked")
            raise Unauthenticated(f"{what} was revoked. Ask an admin for a new one.")
        if key.has_expired(now):
            self._dead_keys.record_use(tenant, key, "expired")
            raise Unauthenticated(f"{what} has expired. Ask an admin for a new one.")
        subject = None
        if key.subject is not None:
            subject = self._subject_id(tenant, key.subject)
        if now - (key.last_used_at or 0) >= LAST_USE_PRECISION:
            database = self._services.database.for_tenant(tenant)
            database.write(lambda tx: credentials.note_use(tx, key.id, now))
        return Caller(key.principal, key.id, subject, key.expires_at, key=key.id)

    def _unexpired(self, caller: Caller) -> Caller:
        if caller.expires_at is not None and caller.expires_at <= self._services.now():
            raise Unauthenticated("This credential has expired. Sign in again.")
        return caller

    def _subject_id(self, tenant: str, handle: str) -> str:
        """The id of the subject to whom a credential is bound.

        The credential names a handle. So it stops when the erasure begins, and fits no later user
        of the id.
        """
        invalid = Unauthenticated("This credential is no longer valid. Ask for a new one.")
        try:
            services = self._services.for_tenant(tenant)
        except NotFound:
            raise invalid from None
        subjects = services.vault.subjects
        subject = subjects.by_handle([handle]).get(handle)
        partition = partitions.read(services.database, {handle})[handle]
        if subject is None or partition.state in ("erasing", "erased"):
            raise invalid
        profile = subjects.profile(subject)
        if profile is None:
            raise invalid
        return profile.id
