"""Shred what has expired. An expired memory is unreadable at once; this destroys its keys."""

from functools import partial

from memwarden.database import Stale
from memwarden.errors import Conflict
from memwarden.gateway.core.access import Access, as_job
from memwarden.gateway.core.fields import Request
from memwarden.gateway.core.parts import Parts
from memwarden.gateway.core.registry import action, job
from memwarden.gateway.memories import shredding
from memwarden.model import Json
from memwarden.stores import reading

PAGE = 500


class Sweep(Request):
    dry_run: bool = False


@action("POST /v1/retention/sweep", slow=True)
def sweep_expired(access: Access, request: Sweep) -> Json:
    """Shred the memories that have expired, except those under a legal hold. A server also does this by itself."""
    access.require("erase", "manage")
    access.commit()
    return _sweep(access.parts, dry_run=request.dry_run)


@job(seconds=15)
def enforce_retention(parts: Parts) -> None:
    if reading.expired(parts.database, parts.now(), (-(2**63), ""), 1):
        with parts.database.exclusive("retention") as mine:
            if mine:
                _sweep(parts, dry_run=False)


@job(seconds=2)
def finish_deletions(parts: Parts) -> None:
    """What a crash or an outage left in the outbox, and what other processes have removed from under the cache."""
    parts.outbox.flush()
    parts.outbox.clear_files()
    parts.library.cache.drop_changed()


def _sweep(parts: Parts, *, dry_run: bool) -> Json:
    expired, held, after = 0, 0, (-(2**63), "")
    while not parts.stopping.is_set() and (due := reading.expired(parts.database, parts.now(), after, PAGE)):
        after, ids = due[-1], {memory_id for _, memory_id in due}
        free = ids - shredding.held_in(parts.database, ids)
        held += len(ids - free)
        if free:
            expired += len(free) if dry_run else as_job(parts, "retention", "delete", partial(_shred, free))
    parts.outbox.clear_files()
    return {"dry_run": dry_run, "shredded": expired, "held": held}


def _shred(ids: set[str], access: Access) -> int:
    """The date in a record's own row decides: that one is sealed, and the index that found it is not."""
    heads = reading.heads(access.parts.database, ids - shredding.held_in(access.parts.database, ids))
    damaged: set[str] = set()
    access.parts.library.open([head.record for head in heads.values()], damaged)
    due = [key for key, (row, _) in heads.items() if row.expires_at is not None and row.expires_at <= access.now]
    found = shredding.plan(access, set(due) - damaged, spare_held=True)
    if found.held:  # a source must outlast what a hold keeps of it, or that would lose its lineage
        free = [key for key in set(due) - damaged if not shredding.plan(access, [key], spare_held=True).held]
        found = shredding.plan(access, free)
    shredding.carry_out(access, found)
    if any(found.versions.get(key) != heads[key].record.version for key in found.doomed.keys() & heads.keys()):
        raise Stale
    try:
        access.commit()
    except Conflict:
        raise Stale from None  # a hold was placed just now
    return len(found.doomed)
