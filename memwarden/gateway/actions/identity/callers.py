"""What a caller can do about its own credential: look at it, and mint a narrower one."""

from typing import cast

from pydantic import Field

from memwarden.errors import Conflict, Denied, Invalid
from memwarden.gateway.actions.identity import tokens
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Name, Request
from memwarden.gateway.core.registry import action
from memwarden.gateway.core.tables import tenants
from memwarden.model import (
    DEFAULT_TENANT,
    MEMORY_OPERATIONS,
    OTHER_OPERATIONS,
    SECOND,
    Json,
    Operation,
    rfc3339,
)
from memwarden.policies import Decision

DEFAULT_TOKEN_SECONDS = 900

_EVERY: tuple[Operation, ...] = (*MEMORY_OPERATIONS, *OTHER_OPERATIONS)
# These are never about one subject alone.
_CROSSING = ("search_all", "review", "audit", "audit_detail", "manage")
_WHEN_BOUND = tuple(operation for operation in _EVERY if operation not in _CROSSING)


class NewToken(Request):
    subject: Name
    """The one subject that the token reaches."""
    seconds: int | None = Field(None, ge=1)
    """How long it works: by default 900, and never longer than the credential that mints it."""


@action("GET /v1/whoami")
def whoami(access: Access, request: Request) -> Json:
    """The caller's principal, and the operations that it may do now, on some memory at least."""
    access.entry.decided(cast(Operation, "identify"), Decision(True, "authenticated"))
    caller = access.caller
    possible = _EVERY
    if caller.subject is not None:
        possible = _WHEN_BOUND
    operations = [operation for operation in possible if access.rights(operation).any.allowed]
    answer: Json = {
        "name": caller.principal.name,
        "roles": sorted(caller.principal.roles),
        "teams": sorted(caller.principal.teams),
        "bound": caller.subject is not None,
        "subject": caller.subject,
        "expires_at": None if caller.expires_at is None else rfc3339(caller.expires_at),
        "operations": operations,
    }
    if caller.principal.tenant != DEFAULT_TENANT:
        answer["tenant"] = caller.principal.tenant
    elif "manage" in operations and tenants.every(access.database):
        answer["has_tenants"] = True
    return answer


@action("POST /v1/tokens", status=201)
def mint_token(access: Access, request: NewToken) -> Json:
    """Mint a short-lived bearer token for the caller's principal that reaches one subject alone.

    It stops when it expires, when the caller's API key does or is revoked, and when the subject is
    erased.
    """
    caller = access.caller
    most = access.settings.max_token_seconds
    if caller.subject is not None or caller.built_in:
        reason = "Only a principal's credential that is not bound to a subject can mint a token."
        access.refuse("read", "subject-binding", reason, Denied(reason))
    access.require(*_WHEN_BOUND, about=request.subject)
    access.entry.result_count = 0
    seconds = request.seconds or min(DEFAULT_TOKEN_SECONDS, most)
    if seconds > most:
        raise Invalid(
            f"`seconds` may be at most {most}. Ask for less, or raise `max_token_seconds`."
        )
    handle = access.people.ensure([request.subject])[request.subject].handle
    if access.people.partitions([handle])[0].state in ("erasing", "erased"):
        raise Conflict("This subject is being erased, so no token can be bound to them.")
    expires_at = access.now + seconds * SECOND
    if caller.expires_at:
        expires_at = min(expires_at, caller.expires_at)
    grant = tokens.Grant(
        handle=handle,
        expires_at=expires_at,
        key=caller.key,
        credential=caller.credential,
        name=caller.principal.name,
        roles=list(caller.principal.roles),
        teams=list(caller.principal.teams),
        tenant=access.database.tenant,
    )
    access.entry.facts = {"expires_at": rfc3339(expires_at)}
    return {"token": tokens.seal(access.vault, grant), "expires_at": rfc3339(expires_at)}
