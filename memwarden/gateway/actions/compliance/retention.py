"""Shred what has expired. An expired memory is unreadable at once; this destroys its keys."""

from collections.abc import Collection, Iterable
from functools import partial

from memwarden.database import Reader, Stale, Transaction
from memwarden.errors import Conflict
from memwarden.gateway.actions.memories import lapsing, shredding
from memwarden.gateway.core.access import Access, again_if_stale, as_job
from memwarden.gateway.core.caller import built_in
from memwarden.gateway.core.fields import Request
from memwarden.gateway.core.registry import action, job
from memwarden.gateway.core.services import Services
from memwarden.gateway.core.tables import tenants_with
from memwarden.model import Json
from memwarden.stores import partitions, reading
from memwarden.stores.record import SealedRecord

PAGE = 500
_START = (-(2**63), "")  # before every expiry and id


class Sweep(Request):
    """Whether to shred, or only to count."""

    dry_run: bool = False


@action("POST /v1/retention/sweep", slow=True)
def sweep_expired(access: Access, request: Sweep) -> Json:
    """Shred the memories that have expired, except held or restricted ones. A server also does
    this by itself.
    """
    access.require("erase", "manage")
    access.commit()
    return _sweep(access.job_services(), dry_run=request.dry_run)


@job(seconds=15, due=tenants_with.expired_memories)
def enforce_retention(services: Services) -> None:
    """Shred what has expired. One process at a time does so."""
    if not reading.expired(services.database, services.now(), _START, 1):
        return
    with services.database.exclusive("retention") as mine:
        if mine:
            _sweep(services, dry_run=False)


@job(seconds=2, due=tenants_with.open_partitions)
def finish_deletions(services: Services) -> None:
    """Carry out what a crash left in the outbox, and forget what other processes have deleted."""
    services.outbox.flush()
    services.outbox.clear_files()
    services.records.cache.drop_changed()


def _sweep(services: Services, *, dry_run: bool) -> Json:
    # This access only counts, so it is never committed.
    planner = Access(services, built_in("retention-job"), "retention")
    shredded: set[str] = set()
    held = 0
    after = _START
    while not services.stopping.is_set():
        now = services.now()
        due = reading.expired(services.database, now, after, PAGE)
        if not due:
            break
        after = due[-1]
        ids = {memory_id for _, memory_id in due}
        ids -= again_if_stale(partial(_keep_turns, services, ids, dry_run=dry_run))
        going = set(again_if_stale(partial(_plan, planner, ids, now)).to_delete)
        held += len(ids - going)
        if going and not dry_run:
            going = as_job(services, "retention", "delete", partial(_shred, ids & going))
        shredded |= going
    services.outbox.clear_files()
    return {"dry_run": dry_run, "shredded": len(shredded), "held": held}


def _keep_turns(services: Services, ids: set[str], *, dry_run: bool) -> set[str]:
    """Those of the expired memories that become episodes instead of being shredded."""
    planner = Access(services, built_in("retention-job"), "retention")
    expired = services.records.current(ids, set()).values()
    if dry_run:
        return {one.record.id for one in expired if lapsing.is_due(planner, one)}
    return lapsing.keep_lapsed_turns(services, planner, expired)


def _plan(access: Access, ids: set[str], now: int) -> shredding.Shredding:
    """What goes with those of the memories that have expired, and that nothing keeps.

    The date in a record's own row decides: that one is sealed, and the index that found it is not.
    """
    heads = reading.heads(access.database, ids - _kept(access.database, ids))
    rows = [head.record for head in heads.values()]
    damaged: set[str] = set()
    access.records.open(rows, damaged)
    due = {row.id for row in rows if row.has_expired(now)} - damaged

    plan = shredding.plan(access, due, spare_held=True)
    if _is_blocked(access, plan):
        # A source must outlast what is kept of it, or that would lose its lineage.
        free = []
        for memory_id in due:
            if not _is_blocked(access, shredding.plan(access, [memory_id], spare_held=True)):
                free.append(memory_id)
        plan = shredding.plan(access, free)
    for row in rows:
        if row.id in plan.to_delete and plan.to_delete[row.id].version != row.version:
            raise Stale
    return plan


def _shred(ids: set[str], access: Access) -> set[str]:
    plan = _plan(access, ids, access.now)
    access.stage(partial(_check_unrestricted, _handles_of(plan.to_delete.values())))
    shredding.carry_out(access, plan)
    for memory_id, row in plan.to_delete.items():
        if plan.versions.get(memory_id) != row.version:
            raise Stale
    try:
        access.commit()
    except Conflict:
        raise Stale from None  # a hold was placed just now
    return set(plan.to_delete)


def _kept(reader: Reader, ids: Collection[str]) -> set[str]:
    """Those of the memories that a legal hold or a restriction keeps past their expiry."""
    rows = [head.record for head in reading.heads(reader, ids).values()]
    states = partitions.read(reader, _handles_of(rows))
    kept = set(shredding.held_in(reader, ids))
    for row in rows:
        for handle in row.handles:
            if states[handle].state == "restricted":
                kept.add(row.id)
    return kept


def _handles_of(rows: Iterable[SealedRecord]) -> set[str]:
    handles: set[str] = set()
    for row in rows:
        handles.update(row.handles)
    return handles


def _is_blocked(access: Access, plan: shredding.Shredding) -> bool:
    return bool(plan.held or _kept(access.database, plan.to_delete))


def _check_unrestricted(handles: set[str], tx: Transaction) -> None:
    for partition in partitions.bump(tx, handles).values():
        if partition.state == "restricted":
            raise Stale
