"""Apply today's `retention_days` to memories that were written under an earlier policy. It only ever shortens."""

from collections.abc import Iterator
from functools import cache, partial

from sqlalchemy import select

from memwarden.audit import Filter
from memwarden.database import Stale
from memwarden.errors import Conflict
from memwarden.gateway.actions.memories.drafts import Draft, store
from memwarden.gateway.core.access import Access, as_job
from memwarden.gateway.core.fields import Request
from memwarden.gateway.core.registry import action
from memwarden.gateway.core.services import Services
from memwarden.model import Json, Principal, from_micros
from memwarden.stores.tables import MEMORIES

PAGE = 200


class Apply(Request):
    policy_version: int | None = None
    """The version that the preview gave. Without it, this is a preview, and changes nothing."""


@action("POST /v1/retention/apply", slow=True)
def apply_retention(access: Access, request: Apply) -> Json:
    """Give old memories the expiry that the present policy would have given them. Preview first."""
    access.require("erase", "manage")
    version, dry_run = access.policy_version, request.policy_version is None
    if not dry_run and request.policy_version != version:
        raise Conflict(f"The policy is now at version {version}. Look at the preview again.")
    access.entry.facts = {"dry_run": dry_run}
    access.commit()
    services, totals = (
        access.services,
        dict.fromkeys(("shortened", "expire_at_once", "restricted"), 0),
    )
    for ids in _pages(services):
        if dry_run:
            counts = _plan(access, ids)[1]
        else:
            counts = as_job(services, "retention", "update", partial(_shorten, ids, version))
        totals = {name: total + counts[name] for name, total in totals.items()}
    return {"dry_run": dry_run, "policy_version": version, **totals}


def _pages(services: Services) -> Iterator[list[str]]:
    ids, after = select(MEMORIES.c.id).order_by(MEMORIES.c.id).limit(PAGE), ""
    while page := services.database.column(ids.where(MEMORIES.c.id > after)):
        yield page
        after = page[-1]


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
    drafts, at_once, restricted = [], 0, 0
    writer = cache(partial(_writer, access))
    for opened in access.records.current(ids, set()).values():
        record, draft = opened.record, Draft.after(opened)
        written_at = draft.content["created_at"]
        rights = access.policy.rights(writer(record.label.owner), "write", from_micros(written_at))
        draft.apply_retention(rights.decide(record.label.cell), written_at)
        limit = draft.content.get("_retain_until")
        if limit is None or (
            record.expires_at is not None and record.expires_at <= max(limit, access.now)
        ):
            continue
        if opened.withheld or access.people.closed(record.subjects):
            restricted += 1
            continue
        draft.valid_from = record.valid_from
        drafts.append(draft)
        at_once += limit <= access.now
    return drafts, {"shortened": len(drafts), "expire_at_once": at_once, "restricted": restricted}


def _writer(access: Access, name: str) -> Principal:
    """A principal with the roles of its latest write. The log knows them for every kind of credential."""
    entries, _ = access.log.find(Filter(agent_id=name, operation="write", allowed=True), 1)
    return Principal(name, frozenset(entries[0]["roles"] if entries else ()))
