"""Apply today's `retention_days` to memories written under an earlier policy. It only shortens."""

from functools import cache, partial

from memwarden.audit import Filter
from memwarden.database import Stale
from memwarden.errors import Conflict
from memwarden.gateway.actions.memories.drafts import Draft
from memwarden.gateway.actions.memories.storing import store
from memwarden.gateway.core.access import Access, as_job
from memwarden.gateway.core.fields import Request
from memwarden.gateway.core.registry import action
from memwarden.model import Json, Principal, from_micros
from memwarden.stores import listing
from memwarden.stores.record import has_expired

PAGE = 200


class Apply(Request):
    """Which policy's retention to apply."""

    policy_version: int | None = None
    """The version that the preview gave. Without it, this is a preview, and changes nothing."""


@action("POST /v1/retention/apply", slow=True)
def apply_retention(access: Access, request: Apply) -> Json:
    """Give old memories the expiry that the present policy would have given them. Preview
    first.
    """
    access.require("erase", "manage")
    version = access.policy_version
    dry_run = request.policy_version is None
    if not dry_run and request.policy_version != version:
        raise Conflict(f"The policy is now at version {version}. Look at the preview again.")
    access.entry.facts = {"dry_run": dry_run}
    access.commit()

    totals = {"shortened": 0, "expire_at_once": 0, "restricted": 0}
    ids = listing.ids_after(access.database, "", PAGE)
    while ids:
        if dry_run:
            _, counts = _plan(access, ids)
        else:
            shorten = partial(_shorten, ids, version)
            counts = as_job(access.job_services(), "retention", "update", shorten)
        for name, count in counts.items():
            totals[name] += count
        ids = listing.ids_after(access.database, ids[-1], PAGE)
    return {"dry_run": dry_run, "policy_version": version, **totals}


def _shorten(ids: list[str], policy_version: int, access: Access) -> dict[str, int]:
    if access.policy_version != policy_version:
        raise Conflict(
            "The policy changed while its retention was being applied. Look at the preview again."
        )
    drafts, counts = _plan(access, ids)
    try:
        if drafts:
            store(access, drafts)
        access.commit()
    except Conflict:
        raise Stale from None  # someone was restricted, or their erasure began, just now
    return counts


def _plan(access: Access, ids: list[str]) -> tuple[list[Draft], dict[str, int]]:
    """The next versions of those of the memories that would expire sooner, and the counts."""
    drafts = []
    at_once = 0
    restricted = 0
    writer = cache(partial(_writer, access))
    for opened in access.records.current(ids, set()).values():
        record = opened.record
        draft = Draft.after(opened)
        written_at = draft.content.created_at
        rights = access.policy.rights(writer(record.label.owner), "write", from_micros(written_at))
        draft.apply_retention(rights.decide(record.label.cell), written_at)
        limit = draft.content.retain_until
        if limit is None or record.has_expired(max(limit, access.now)):
            continue
        if opened.withheld or access.people.closed(record.subjects):
            restricted += 1
            continue
        draft.valid_from = record.valid_from
        drafts.append(draft)
        if has_expired(limit, access.now):
            at_once += 1
    return drafts, {"shortened": len(drafts), "expire_at_once": at_once, "restricted": restricted}


def _writer(access: Access, name: str) -> Principal:
    """A principal with the roles of its latest write, which the log has for every credential."""
    entries, _ = access.log.find(Filter(agent_id=name, operation="write", allowed=True), 1)
    if not entries:
        return Principal(name, frozenset())
    return Principal(name, frozenset(entries[0]["roles"]))
