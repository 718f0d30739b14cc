"""Who is asking."""

from dataclasses import dataclass, field

from memwarden.errors import Invalid
from memwarden.gateway.core.fields import Fields, Name, parse
from memwarden.model import Principal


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


class _Vouched(Fields):
    name: Name
    roles: list[Name]
    teams: list[Name]
    subject: Name | None


def vouched_for(name: str, roles: list[str], teams: list[str], subject: str | None) -> Caller:
    """A caller whom the program that embeds the gateway has authenticated."""
    fields = {"name": name, "roles": roles, "teams": teams, "subject": subject}
    given = parse(_Vouched, fields, max_depth=2)
    principal = Principal(given.name, frozenset(given.roles), frozenset(given.teams))
    return Caller(principal, "embedded", given.subject)


def built_in(name: str) -> Caller:
    """The local operator, or one of the gateway's own jobs. No credential can name these."""
    return Caller(Principal(name), built_in=True)


OPERATOR = built_in("local-operator")
OIDC_PREFIX = "oidc:"
END_USER = "oidc-end-user"  # everyone whose OIDC token is bound to a subject


def check_issuable(name: str) -> None:
    """No API key may pass for the gateway itself, or for a user of the OIDC issuer."""
    folded = name.strip().casefold()
    is_reserved = folded in (OPERATOR.principal.name, END_USER)
    if is_reserved or folded.endswith("-job") or folded.startswith(OIDC_PREFIX):
        raise Invalid(
            f"The names local-operator, {END_USER}, {OIDC_PREFIX}* and *-job are the gateway's "
            "own. Choose another."
        )
