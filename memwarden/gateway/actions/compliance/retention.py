"""Shred what has expired. An expired memory is unreadable at once; this destroys its keys."""

from collections.abc import Collection
from functools import partial

from memwarden.database import Database, Stale, Transaction
from memwarden.errors import Conflict
from memwarden.gateway.actions.memories import shredding
from memwarden.gateway.core.access import Access, again_if_stale, as_job
from memwarden.gateway.core.caller import built_in
from memwarden.gateway.core.fields import Request
from memwarden.gateway.core.registry import action, job
from memwarden.gateway.core.services import Services
from memwarden.model import Json
from memwarden.stores import partitions, reading

PAGE = 500


class Sweep(Request):
    dry_run: bool = False


@action("POST /v1/retention/sweep", slow=True)
def sweep_expired(access: Access, request: Sweep) -> Json:
    """Shred the memories that have expired, except held or restricted ones. A server also does this by itself."""
    access.require("erase", "manage")
    access.commit()
    return _sweep(access.services, dry_run=request.dry_run)


@job(seconds=15)
def enforce_retention(services: Services) -> None:
    if reading.expired(services.database, services.now(), (-(2**63), ""), 1):
        with services.database.exclusive("retention") as mine:
            if mine:
                _sweep(services, dry_run=False)


@job(seconds=2)
def finish_deletions(services: Services) -> None:
    """What a crash or an outage left in the outbox, and what other processes have removed from under the cache."""
    services.outbox.flush()
    services.outbox.clear_files()
    services.records.cache.drop_changed()


def _sweep(services: Services, *, dry_run: bool) -> Json:
    expired, held, after = set[str](), 0, (-(2**63), "")
    planner = Access(
        services, built_in("retention-job"), "retention"
    )  # it only counts, so it is never committed
    while not services.stopping.is_set() and (
        due := reading.expired(services.database, services.now(), after, PAGE)
    ):
        after, ids = due[-1], {memory_id for _, memory_id in due}
        going = again_if_stale(partial(_plan, planner, ids)).doomed.keys()
        held += len(ids - going)
        if going:
            expired |= (
                going
                if dry_run
                else as_job(services, "retention", "delete", partial(_shred, ids & going))
            )
    services.outbox.clear_files()
    return {"dry_run": dry_run, "shredded": len(expired), "held": held}


def _plan(access: Access, ids: set[str]) -> shredding.Shredding:
    """The date in a record's own row decides: that one is sealed, and the index that found it is not."""
    heads = reading.heads(access.database, ids - _kept(access.database, ids))
    damaged: set[str] = set()
    access.records.open([head.record for head in heads.values()], damaged)
    now = access.services.now()
    due = {
        key
        for key, (row, _) in heads.items()
        if row.expires_at is not None and row.expires_at <= now
    } - damaged
    found = shredding.plan(access, due, spare_held=True)
    if _blocked(
        access, found
    ):  # a source must outlast what is kept of it, or that would lose its lineage
        alone = {key: shredding.plan(access, [key], spare_held=True) for key in due}
        found = shredding.plan(
            access, [key for key, plan in alone.items() if not _blocked(access, plan)]
        )
    if any(
        found.doomed[key].version != heads[key].record.version
        for key in found.doomed.keys() & heads.keys()
    ):
        raise Stale
    return found


def _shred(ids: set[str], access: Access) -> set[str]:
    found = _plan(access, ids)
    access.stage(
        partial(
            _still_unrestricted, {handle for row in found.doomed.values() for handle in row.handles}
        )
    )
    shredding.carry_out(access, found)
    if any(found.versions.get(key) != row.version for key, row in found.doomed.items()):
        raise Stale
    try:
        access.commit()
    except Conflict:
        raise Stale from None  # a hold was placed just now
    return set(found.doomed)


def _kept(database: Database, ids: Collection[str]) -> set[str]:
    """Those of the memories that a legal hold or a restriction keeps past their expiry."""
    heads = reading.heads(database, ids)
    states = partitions.read(
        database, {handle for row, _ in heads.values() for handle in row.handles}
    )
    restricted = {handle for handle, partition in states.items() if partition.state == "restricted"}
    return shredding.held_in(database, ids) | {
        key for key, (row, _) in heads.items() if restricted & {*row.handles}
    }


def _blocked(access: Access, found: shredding.Shredding) -> bool:
    return bool(found.held or _kept(access.database, found.doomed))


def _still_unrestricted(handles: set[str], tx: Transaction) -> None:
    if any(partition.state == "restricted" for partition in partitions.bump(tx, handles).values()):
        raise Stale
