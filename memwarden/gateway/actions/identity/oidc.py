"""From an OpenID Connect token to a caller.

- PyJWT checks the signature, issuer, audience and times. The algorithm is the key's, which the
  settings allow.
- A principal's name starts with `oidc:`, which no API key's can, so a claim never takes over a
  key's principal.
- End users share one name, so that no subject's id reaches the audit log. Their binding keeps them
  apart.
"""

from collections.abc import Callable, Mapping, Sequence

import jwt
from pydantic import TypeAdapter, ValidationError

from memwarden.errors import Unauthenticated
from memwarden.gateway.actions.identity.issuer import Issuer
from memwarden.gateway.core.caller import END_USER, OIDC_PREFIX, Caller
from memwarden.gateway.core.fields import Name
from memwarden.gateway.settings import Settings
from memwarden.model import DEFAULT_TENANT, SECOND, TENANT_NAME, TENANT_NAME_RULE, Json, Principal
from memwarden.policies import Policy

MAX_TOKEN_CHARACTERS = 32 * 1024
LEEWAY_SECONDS = 30  # for an issuer whose clock is ahead

_LAST_SECOND = 253_402_300_799  # of the year 9999
_NAMES = TypeAdapter(list[Name])
_CAUSES: Mapping[type[Exception], str] = {
    jwt.ExpiredSignatureError: "has expired",
    jwt.ImmatureSignatureError: "is not valid yet",
    jwt.InvalidAudienceError: "is for another audience",
    jwt.InvalidIssuerError: "is from another issuer",
    jwt.MissingRequiredClaimError: "lacks one of the claims iss, aud, sub and exp",
    jwt.InvalidKeyError: "is signed with a key that is too weak",
}


class Oidc:
    """Checks the tokens of one issuer."""

    def __init__(self, url: str, settings: Settings, policy: Callable[[], Policy]) -> None:
        self.issuer = Issuer(url, settings)
        self._settings = settings
        self._policy = policy

    def from_bearer_token(self, token: str) -> Caller:
        """The caller behind an access token."""
        if self._settings.oidc_audience is None:
            raise Unauthenticated(
                "This gateway has no `oidc_audience`, so it takes no OIDC token. Send an API key."
            )
        return self._caller(self._claims(token, self._settings.oidc_audience))

    def from_id_token(self, token: str, nonce: str | None) -> Caller:
        """The caller behind an ID token from the console's sign-in."""
        client = self._settings.oidc_client_id
        if client is None:
            raise Unauthenticated("This gateway has no `oidc_client_id`. Sign in with an API key.")
        claims = self._claims(token, client)
        if claims.get("azp", client) != client or (
            nonce is not None and claims.get("nonce") != nonce
        ):
            raise _refusal("belongs to another sign-in")
        return self._caller(claims)

    def _claims(self, token: str, audience: str) -> Json:
        if len(token) > MAX_TOKEN_CHARACTERS or not token.isascii():
            raise _refusal("is malformed")
        try:
            header = jwt.get_unverified_header(token)
            if header.get("alg") not in self._settings.oidc_algorithms:
                raise _refusal("is signed with an algorithm that `oidc_algorithms` does not list")
            for key in self.issuer.signing_keys():
                if key.algorithm_name == header["alg"] and header.get("kid") in (None, key.key_id):
                    try:
                        return self._decode(token, key, audience)
                    except jwt.InvalidSignatureError:
                        continue
        except (jwt.PyJWTError, RecursionError) as error:
            raise _refusal(_CAUSES.get(type(error), "is malformed")) from None
        raise _refusal("is not signed by a key of the issuer")

    def _decode(self, token: str, key: jwt.PyJWK, audience: str) -> Json:
        return jwt.decode(
            token,
            key,
            algorithms=self._settings.oidc_algorithms,
            audience=audience,
            issuer=self.issuer.url,
            leeway=LEEWAY_SECONDS,
            options={"require": ["iss", "aud", "sub", "exp"], "enforce_minimum_key_length": True},
        )

    def _caller(self, claims: Json) -> Caller:
        settings = self._settings
        roles = _mapped(_values(claims, settings.oidc_roles_claim), settings.oidc_role_map)
        teams = _mapped(_values(claims, settings.oidc_teams_claim), settings.oidc_team_map)
        expires_at = min(int(claims["exp"]), _LAST_SECOND) * SECOND
        tenant = self._tenant(claims)
        if settings.oidc_subject_claim is not None and not self._is_staff(roles):
            subject = _one(claims, settings.oidc_subject_claim)
            name = END_USER
        else:
            subject = None
            name = OIDC_PREFIX + _one(claims, settings.oidc_name_claim)
        principal = Principal(name, roles, teams, tenant)
        return Caller(principal, "oidc", subject, expires_at, founds_tenant=True)

    def _tenant(self, claims: Json) -> str:
        path = self._settings.oidc_tenant_claim
        if path is None:
            return DEFAULT_TENANT
        tenant = _one(claims, path)
        if not TENANT_NAME.fullmatch(tenant):
            raise _refusal(f"has a claim `{path}` that is not {TENANT_NAME_RULE}")
        return tenant

    def _is_staff(self, roles: frozenset[str]) -> bool:
        """Roles that the policy does not know, such as an issuer's default ones, do not count."""
        staff_roles = set(self._settings.oidc_unbound_roles)
        if roles.isdisjoint(staff_roles):
            return False
        return (roles - staff_roles).isdisjoint(self._policy().roles)


def _values(claims: Json, path: str | None) -> list[str]:
    """A claim as a list of names. A claim whose own name has dots comes before a path."""
    if path is None:
        return []
    value: object = claims
    steps = path.split(".")
    if path in claims:
        steps = [path]
    for step in steps:
        value = value.get(step) if isinstance(value, dict) else None
    if value is None:
        _check_not_left_out(claims, path)
        return []
    # Entra ID says it with `xms_edov`.
    is_verified = claims.get("email_verified", claims.get("xms_edov")) is True
    if path == "email" and not is_verified:
        raise _refusal(
            "has an `email` that the issuer has not verified, by `email_verified` or `xms_edov`"
        )
    if not isinstance(value, list):
        value = [value]
    names = [str(one) if type(one) is int else one for one in value]
    try:
        return _NAMES.validate_python(names, strict=True)
    except ValidationError:
        raise _refusal(f"has a claim `{path}` that is not a name or a list of names") from None


def _check_not_left_out(claims: Json, path: str) -> None:
    """Entra ID replaces a list of groups that is too long with a pointer to it."""
    elsewhere = claims.get("_claim_names")
    is_elsewhere = isinstance(elsewhere, dict) and path in elsewhere
    if is_elsewhere or (path == "groups" and claims.get("hasgroups")):
        raise _refusal(
            f"lacks its `{path}`, because the user has too many. The issuer must send only those "
            "that are assigned to this application"
        )


def _one(claims: Json, path: str) -> str:
    values = _values(claims, path)
    if len(values) != 1:
        raise _refusal(f"needs one value in its claim `{path}`")
    return values[0]


def _mapped(values: list[str], mapping: Mapping[str, Sequence[str]] | None) -> frozenset[str]:
    if mapping is None:
        return frozenset(values)
    names: set[str] = set()
    for value in values:
        names.update(mapping.get(value, ()))
    return frozenset(names)


def _refusal(cause: str) -> Unauthenticated:
    return Unauthenticated(
        f"This OIDC token {cause}. Get a new one from the issuer, or ask an admin."
    )
