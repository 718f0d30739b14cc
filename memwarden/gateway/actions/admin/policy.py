"""Read and change the policy. Versions are only added: a rollback is a new one with an old text."""

import hashlib
from collections import Counter

from pydantic import Field

from memwarden import policies
from memwarden.errors import Conflict, VersionMismatch
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Request
from memwarden.gateway.core.registry import action
from memwarden.gateway.core.tables import credentials
from memwarden.gateway.core.tables import policies as versions
from memwarden.model import Json, Principal, rfc3339
from memwarden.policies import Policy


class Version(Request):
    version: int | None = Field(None, ge=1, lt=2**63)
    """By default, the version in force."""


class Change(Request):
    dry_run: bool = False
    """Change nothing, and answer with the diff and the warnings."""
    base_version: int | None = Field(None, ge=1)
    """The version that the diff was read against. Another in force by now gives 412."""
    lock_out_admins: bool = False
    """Go on even if only the gateway's own command line could change the policy again."""


class Apply(Change):
    text: str
    """The policy, as YAML."""


class Rollback(Change):
    version: int = Field(ge=1)


@action("GET /v1/policy", installation=True)
def show_policy(access: Access, request: Version) -> Json:
    """The text of the policy in force, or of an earlier version."""
    access.require("manage", "audit")
    number = request.version or access.policy_version
    text = access.policies.version(number).text
    history = {applied.version: applied for applied in versions.history(access.database)}
    return {**_shown(history[number]), "text": text}


@action("GET /v1/policy/history", installation=True)
def policy_history(access: Access, request: Request) -> Json:
    """Who applied each version and when, newest first. A rollback is the `same_as` another."""
    access.require("manage", "audit")
    repeats = versions.repeats(access.database)
    shown = []
    for applied in reversed(versions.history(access.database)):
        shown.append(_shown(applied) | {"same_as": repeats.get(applied.version)})
    return {"versions": shown}


@action("POST /v1/policy", slow=True, installation=True)
def apply_policy(access: Access, request: Apply) -> Json:
    """Validate a policy and put it in force from the next request on, in every process.

    The answer has the diff.
    """
    access.require("manage")
    return _change(access, request, Policy.parse(request.text))


@action("POST /v1/policy/rollback", slow=True, installation=True)
def roll_back_policy(access: Access, request: Rollback) -> Json:
    """Apply the text of an earlier version, as a new version."""
    access.require("manage")
    access.entry.facts["rollback_to"] = request.version
    return _change(access, request, access.policies.version(request.version))


def _change(access: Access, request: Change, new: Policy) -> Json:
    base = access.policy_version
    old = access.policy
    if request.base_version not in (None, base):
        raise VersionMismatch(
            f"Version {base} of the policy is in force by now. Read the diff against it, and retry."
        )
    locks_out = _locks_out_admins(access, new)
    if locks_out and not (request.dry_run or request.lock_out_admins):
        raise Conflict(
            "Under this policy neither you nor any holder of an API key could `manage`, so only "
            "the gateway's own command line could change it again. Allow `manage` to an admin, or "
            "confirm with `lock_out_admins`."
        )
    changed = new.text != old.text
    applied = changed and not request.dry_run
    version = base
    if applied:
        # The version is the primary key: of two admins at once, the second starts again.
        version = base + 1
        row = versions.Applied(version, access.caller.principal.name, access.now)
        access.stage(lambda tx: versions.add(tx, row, new.text))
    difference = policies.diff(old, new)
    outcome = {"version": version, "applied": applied, "locks_out_admins": locks_out}
    digest = hashlib.sha256(new.text.encode()).hexdigest()
    access.entry.facts |= {**outcome, "sha256": digest, "gains": difference["gains"]}
    if request.dry_run:
        access.entry.facts["dry_run"] = True
    return {
        **outcome,
        "base_version": base,
        "changed": changed,
        "diff": difference,
        "warnings": policies.check(new.text)["warnings"],
        "keys_of_removed_roles": _keys_of(access, difference["roles_removed"]),
    }


def _keys_of(access: Access, roles: list[str]) -> dict[str, int]:
    """For those of the roles that working API keys have, in any tenant: how many."""
    counts: Counter[str] = Counter()
    if roles:
        for key in credentials.working_keys_of_all_tenants(access.database, access.now):
            counts.update(key.principal.roles.intersection(roles))
    return dict(counts)


def _locks_out_admins(access: Access, new: Policy) -> bool:
    """Whether the caller and the holders of working, unbound keys would all lose `manage`."""
    principals: set[Principal] = set()
    for key in credentials.keys(access.database):
        if key.subject is None and key.revoked_at is None and not key.has_expired(access.now):
            principals.add(key.principal)
    if not access.caller.built_in:
        principals.add(access.caller.principal)
    if not policies.can_manage(access.policy, list(principals), access.moment):
        return False
    return not policies.can_manage(new, list(principals), access.moment)


def _shown(applied: versions.Applied) -> Json:
    return applied._asdict() | {"applied_at": rfc3339(applied.applied_at)}
