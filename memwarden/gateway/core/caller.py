"""Who is asking."""

from dataclasses import dataclass, field

from memwarden.errors import Invalid
from memwarden.gateway.core.fields import Fields, Name, TenantName, parse
from memwarden.model import DEFAULT_TENANT, Principal


@dataclass(frozen=True, slots=True)
class Caller:
    """A principal, and the credential that it came with."""

    principal: Principal
    credential: str | None = None  # the id of the key or the kind of token, for the audit entry
    # The one subject that a bound credential reaches.
    subject: str | None = field(default=None, repr=False)
    expires_at: int | None = None
    # It holds the root key anyway, so the policy does not limit it. It is still audited.
    built_in: bool = False
    key: str | None = None  # the id of the API key that it stands or falls with
    founds_tenant: bool = False  # if its tenant has never existed, it comes into being

    @property
    def limited_as(self) -> str:
        """The name that its limits count under. End users share a principal, but no limit."""
        if self.principal.name == END_USER:
            return f"{END_USER}\0{self.subject}"
        return self.principal.name


class _InTenant(Fields):
    tenant: TenantName


class _Vouched(_InTenant):
    name: Name
    roles: list[Name]
    teams: list[Name]
    subject: Name | None


def vouched_for(
    name: str, roles: list[str], teams: list[str], subject: str | None, tenant: str = DEFAULT_TENANT
) -> Caller:
    """A caller whom the program that embeds the gateway has authenticated."""
    fields = {"name": name, "roles": roles, "teams": teams, "subject": subject, "tenant": tenant}
    given = parse(_Vouched, fields, max_depth=2)
    principal = Principal(given.name, frozenset(given.roles), frozenset(given.teams), given.tenant)
    return Caller(principal, "embedded", given.subject, founds_tenant=True)


def built_in(name: str, tenant: str = DEFAULT_TENANT) -> Caller:
    """The local operator, or one of the gateway's own jobs. No credential can name these."""
    return Caller(Principal(name, tenant=tenant), built_in=True)


OPERATOR = built_in("local-operator")
OIDC_PREFIX = "oidc:"
END_USER = "oidc-end-user"  # everyone whose OIDC token is bound to a subject


def operator_in(tenant: str) -> Caller:
    """The local operator, acting in a tenant."""
    return built_in(
        OPERATOR.principal.name, parse(_InTenant, {"tenant": tenant}, max_depth=2).tenant
    )


def check_issuable(name: str) -> None:
    """No API key may pass for the gateway itself, or for a user of the OIDC issuer."""
    folded = name.strip().casefold()
    is_reserved = folded in (OPERATOR.principal.name, END_USER)
    if is_reserved or folded.endswith("-job") or folded.startswith(OIDC_PREFIX):
        raise Invalid(
            f"The names local-operator, {END_USER}, {OIDC_PREFIX}* and *-job are the gateway's "
            "own. Choose another."
        )
