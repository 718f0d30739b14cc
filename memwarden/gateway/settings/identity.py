"""Settings for who may call, and how often."""

import json
from ipaddress import ip_address
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    model_validator,
)

Algorithm = Literal[
    "RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"
]


def trusted_url(url: str) -> str:
    """Refuse plain HTTP to another machine: whoever answers at this URL can sign in as anyone."""
    try:
        parts = urlsplit(url)
        host = parts.hostname
        _ = parts.port  # raises if it is no number
        if host and (parts.scheme == "https" or (parts.scheme == "http" and _is_loopback(host))):
            return url
    except ValueError:
        pass
    raise ValueError("it must be an https:// URL, or an http:// one on loopback")


def _is_loopback(host: str) -> bool:
    return host == "localhost" or ip_address(host).is_loopback


def _split(value: object) -> object:
    """A variable gives a list with commas, or as JSON, which is how Helm writes one."""
    if not isinstance(value, str):
        return value
    if value.lstrip().startswith("["):
        return json.loads(value)
    return [part.strip() for part in value.split(",")]


def _from_json(value: object) -> object:
    if isinstance(value, str):
        return json.loads(value)
    return value


_Url = Annotated[str, AfterValidator(trusted_url)]
Names = Annotated[tuple[str, ...], BeforeValidator(_split)]
_Map = Annotated[dict[str, Names], BeforeValidator(_from_json)]


class IdentitySettings(BaseModel, use_attribute_docstrings=True):
    """OPA, OpenID Connect, tokens and rate limits."""

    opa_url: str | None = None
    """An OPA server that may veto what the policy allows."""
    opa_path: str = "memwarden/allow"
    """The Rego rule to ask."""
    opa_timeout_seconds: PositiveFloat = 0.5
    """How long to wait for OPA before answering 503."""
    opa_token: SecretStr | None = None
    """A bearer token for OPA."""
    oidc_issuer: _Url | None = None
    """The OpenID Connect issuer whose tokens are accepted, exactly as in their `iss` claim."""
    oidc_audience: str | None = Field(None, min_length=1)
    """The `aud` that a bearer token must have. Without it, OIDC is only for signing in to the
    console."""
    oidc_jwks_url: _Url | None = None
    """The issuer's keys. By default they are found by discovery."""
    oidc_algorithms: Annotated[
        tuple[Algorithm, ...], BeforeValidator(_split), Field(min_length=1)
    ] = ("RS256", "ES256")
    """The signature algorithms that are accepted, separated by commas."""
    oidc_name_claim: str = "sub"
    """The claim that names the principal, as `oidc:VALUE`. Choose one that users cannot edit."""
    oidc_roles_claim: str = "roles"
    """The claim with the roles. Dots reach into an object, as in `realm_access.roles`."""
    oidc_role_map: _Map | None = None
    """From values of the roles claim to roles, as a table or JSON. Unset, the values are the
    roles."""
    oidc_teams_claim: str | None = None
    """The claim with the teams."""
    oidc_team_map: _Map | None = None
    """From values of the teams claim to teams, as a table or JSON. Unset, the values are the
    teams."""
    oidc_subject_claim: str | None = None
    """Bind each token to the subject in this claim, and refuse one that lacks it."""
    oidc_tenant_claim: str | None = Field(None, min_length=1)
    """Put each token in the tenant that this claim names, and refuse one that lacks it."""
    oidc_unbound_roles: Names = ()
    """Staff roles, separated by commas. A token is not bound if it has one of these, and no
    other role that the policy knows."""
    oidc_client_id: str | None = Field(None, min_length=1)
    """The console's client id at the issuer. It turns on signing in with the browser."""
    oidc_client_secret: SecretStr | None = None
    """The console's client secret, unless it is a public client."""
    oidc_scopes: str = "openid"
    """The scopes that the console asks for, separated by spaces."""
    max_token_seconds: int = Field(3600, ge=1, le=30 * 86400)
    """The longest life of a subject-bound token from `POST /v1/tokens`."""
    rate_limit_per_second: float = Field(5000, ge=0, allow_inf_nan=False)
    """The requests that one principal may make a second, on average. 0 turns the limit off."""
    rate_limit_burst: PositiveInt | None = None
    """The requests that one principal may make at once. By default, those of two seconds."""
    tenant_requests_per_second: int = Field(0, ge=0, le=1_000_000)
    """The requests that one tenant's principals together may make a second, unless `tenant limit`
    says otherwise. 0 is no limit. It does not apply to `default`."""
    tenant_max_memories: int = Field(0, ge=0)
    """The most memories that one tenant may have, unless `tenant limit` says otherwise. 0 is no
    limit. It does not apply to `default`."""

    @model_validator(mode="after")
    def _oidc_is_whole(self) -> Self:
        accepted = self.oidc_audience or self.oidc_client_id
        if self.oidc_issuer and not accepted:
            raise ValueError("`oidc_issuer` needs `oidc_audience`, `oidc_client_id` or both")
        if not self.oidc_issuer and (accepted or self.oidc_jwks_url):
            raise ValueError("the other `oidc_` settings need `oidc_issuer`")
        return self
