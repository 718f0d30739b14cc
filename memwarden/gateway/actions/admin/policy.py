"""Read and change the policy. Versions are only ever added, so a rollback is a new version with an old text."""

import hashlib

from pydantic import Field
from sqlalchemy import insert, or_, select

from memwarden import policies
from memwarden.errors import Conflict, VersionMismatch
from memwarden.gateway.actions.identity.tables import API_KEYS, PRINCIPALS
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Request
from memwarden.gateway.core.policies import POLICIES
from memwarden.gateway.core.registry import action
from memwarden.gateway.core.tables.credentials import _principal as principal_of
from memwarden.model import Json, Principal, rfc3339
from memwarden.policies import Policy

_V = POLICIES.c


class Version(Request):
    version: int | None = Field(None, ge=1, lt=2**63)
    """By default, the version in force."""


class Change(Request):
    dry_run: bool = False
    """Change nothing, and answer with the diff and the warnings."""
    base_version: int | None = Field(None, ge=1)
    """The version that the diff was read against. If another is in force by now, the answer is 412."""
    lock_out_admins: bool = False
    """Go on even if no admin could change the policy again, except on the gateway's own command line."""


class Apply(Change):
    text: str
    """The policy, as YAML."""


class Rollback(Change):
    version: int = Field(ge=1)


@action("GET /v1/policy")
def show_policy(access: Access, request: Version) -> Json:
    """The text of the policy in force, or of an earlier version."""
    access.require("manage", "audit")
    number = request.version or access.policy_version
    text = access.services.policies.version(number).text
    return {**_versions(access, number)[0], "text": text}


@action("GET /v1/policy/history")
def policy_history(access: Access, request: Request) -> Json:
    """Who applied each version and when, newest first."""
    access.require("manage", "audit")
    return {"versions": _versions(access)}


@action("POST /v1/policy", slow=True)
def apply_policy(access: Access, request: Apply) -> Json:
    """Validate a policy and put it in force from the next request on, in every process. The answer has the diff."""
    access.require("manage")
    return _change(access, request, Policy.parse(request.text))


@action("POST /v1/policy/rollback", slow=True)
def roll_back_policy(access: Access, request: Rollback) -> Json:
    """Apply the text of an earlier version, as a new version."""
    access.require("manage")
    access.entry.facts["rollback_to"] = request.version
    return _change(access, request, access.services.policies.version(request.version))


def _change(access: Access, request: Change, new: Policy) -> Json:
    base, old = access.policy_version, access.policy
    if request.base_version not in (None, base):
        raise VersionMismatch(
            f"Version {base} of the policy is in force by now. Read the diff against it, and retry."
        )
    admins = _key_holders(access) + ([] if access.caller.built_in else [access.caller.principal])
    locks_out = policies.can_manage(old, admins, access.moment) and not policies.can_manage(
        new, admins, access.moment
    )
    if locks_out and not (request.dry_run or request.lock_out_admins):
        raise Conflict(
            "Under this policy neither you nor any holder of an API key could `manage`, so only the gateway's own "
            "command line could change it again. Allow `manage` to an admin, or confirm with `lock_out_admins`."
        )
    difference, changed = policies.diff(old, new), new.text != old.text
    applied = changed and not request.dry_run
    if applied:  # the version is the primary key: of two admins at once, one goes round again and meets the other's
        row = {
            "text": new.text,
            "applied_by": access.caller.principal.name,
            "applied_at": access.now,
        }
        access.stage(lambda tx: tx.run(insert(POLICIES), version=base + 1, **row))
    outcome = {"version": base + applied, "applied": applied, "locks_out_admins": locks_out}
    digest = hashlib.sha256(new.text.encode()).hexdigest()
    access.entry.facts |= {**outcome, "sha256": digest, "gains": difference["gains"]}
    warnings = policies.check(new.text)["warnings"]
    return {
        **outcome,
        "base_version": base,
        "changed": changed,
        "diff": difference,
        "warnings": warnings,
    }


def _key_holders(access: Access) -> list[Principal]:
    """The principals with a working key that is not bound to a subject."""
    key = API_KEYS.c
    live = select(key.principal).where(
        key.subject.is_(None),
        key.revoked_at.is_(None),
        or_(key.expires_at.is_(None), key.expires_at > access.now),
    )
    rows = access.database.all(select(PRINCIPALS).where(PRINCIPALS.c.name.in_(live)))
    return [principal_of(*row) for row in rows]


def _versions(access: Access, only: int | None = None) -> list[Json]:
    query = select(_V.version, _V.applied_by, _V.applied_at).order_by(_V.version.desc())
    rows = access.database.all(query if only is None else query.where(_V.version == only))
    return [
        {"version": number, "applied_by": name, "applied_at": rfc3339(at)}
        for number, name, at in rows
    ]
