"""Who is asking."""

from dataclasses import dataclass, field

from memwarden.errors import Invalid
from memwarden.gateway.core.fields import Fields, Name, parse
from memwarden.model import Principal


@dataclass(frozen=True, slots=True)
class Caller:
    principal: Principal
    credential: str | None = None  # the id of the key or the kind of token, for the audit entry
    subject: str | None = field(default=None, repr=False)  # the one subject that a bound credential reaches
    expires_at: int | None = None
    built_in: bool = False  # holds the root key anyway, so the policy does not limit it; it is still audited
    key: str | None = None  # the id of the API key that it stands or falls with


class _Vouched(Fields):
    name: Name
    roles: list[Name]
    teams: list[Name]
    subject: Name | None


def vouched_for(name: str, roles: list[str], teams: list[str], subject: str | None) -> Caller:
    """A caller whom the program that embeds the gateway has authenticated."""
    given = parse(_Vouched, {"name": name, "roles": roles, "teams": teams, "subject": subject}, max_depth=2)
    return Caller(Principal(given.name, frozenset(given.roles), frozenset(given.teams)), "embedded", given.subject)


def built_in(name: str) -> Caller:
    """The local operator, or one of the gateway's own jobs. No credential can name these."""
    return Caller(Principal(name), built_in=True)


OPERATOR = built_in("local-operator")
OIDC_PREFIX = "oidc:"
END_USER = "oidc-end-user"  # everyone whose OIDC token is bound to a subject


def check_issuable(name: str) -> None:
    """No API key may pass for the gateway itself, or for someone whom the OIDC issuer vouches for."""
    folded = name.strip().casefold()
    if folded in (OPERATOR.principal.name, END_USER) or folded.endswith("-job") or folded.startswith(OIDC_PREFIX):
        raise Invalid(
            f"The names local-operator, {END_USER}, {OIDC_PREFIX}* and *-job are the gateway's own. Choose another."
        )
