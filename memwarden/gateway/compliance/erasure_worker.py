"""Drive erasures through their steps. One process at a time does so, and any other takes over if it dies."""

import contextlib
import logging
import time
from collections.abc import Callable, Collection
from functools import partial

from sqlalchemy import select

from memwarden.database import Stale
from memwarden.errors import Conflict, MemwardenError, Unavailable, VerificationFailed
from memwarden.gateway.admin.vector_index import delete_dead_points
from memwarden.gateway.admin.working_bodies import tend_working_bodies
from memwarden.gateway.compliance import erasure_state
from memwarden.gateway.compliance.erasure_state import ERASURES, Erasure
from memwarden.gateway.compliance.erasure_steps import STEPS
from memwarden.gateway.compliance.receipts import seal_receipt
from memwarden.gateway.compliance.strays import destroy_strays_now
from memwarden.gateway.core.access import Access, as_job
from memwarden.gateway.core.parts import Parts
from memwarden.gateway.core.registry import job

_ORDER = [*STEPS, "finish"]
_FAILURES = (Stale, Unavailable, VerificationFailed)
_RUNNING = select(ERASURES.c.id).where(ERASURES.c.status == "running")
_log = logging.getLogger(__name__)


@job(seconds=1)
def finish_erasures(parts: Parts) -> None:
    drive(parts, lambda: False)


def wait_for(parts: Parts, ids: Collection[str], seconds: float) -> None:
    """Work on the erasures, or wait for whoever does, until these no longer run or the time is up.

    A failure is logged and not raised: the intent is durable, the receipt says `running`, and the job tries again.
    """
    deadline = time.monotonic() + seconds

    def enough() -> bool:
        over = time.monotonic() >= deadline or parts.stopping.is_set()
        return over or _running(parts).isdisjoint(ids)

    try:
        while not enough():
            if not drive(parts, enough):
                time.sleep(0.02)
    except _FAILURES as failure:
        _log.error("An erasure stopped, and will be tried again: %s", failure)


def drive(parts: Parts, enough: Callable[[], bool]) -> bool:
    """Returns whether it did anything. The earliest step goes first, so a new erasure's key never waits for a sweep.

    An erasure that fails holds up no other: its error is raised once they are done.
    """
    if not _running(parts):
        return False
    failed: dict[str, MemwardenError] = {}
    ranks: dict[str, int] = {}  # kept between steps: reading every erasure for each would make a backlog quadratic
    with parts.database.exclusive("erasures") as mine:
        while mine and not parts.stopping.is_set() and not enough():
            if not (running := _running(parts) - failed.keys()):
                break
            ranks |= {key: _rank(_load(parts, key)) for key in running - ranks.keys()}
            due = _load(parts, min(running, key=lambda key: (ranks[key], key)))
            del ranks[due.id]
            try:
                if due.step == "finish":
                    _finish(parts, due)
                else:
                    as_job(parts, "erasure", "erase", partial(_step, due.id))
            except _FAILURES as failure:
                failed[due.id] = failure
    if failed:
        raise next(iter(failed.values()))
    return mine


def _running(parts: Parts) -> set[str]:
    return set(parts.database.column(_RUNNING))


def _load(parts: Parts, erasure_id: str) -> Erasure:
    return erasure_state.find(parts.database, ERASURES.c.id == erasure_id)[0]


def _rank(erasure: Erasure) -> int:
    return min(_ORDER.index(erasure.step), _ORDER.index("mentions"))


def _step(erasure_id: str, access: Access) -> None:
    erasure = erasure_state.load(access.parts.database, erasure_id)
    if erasure is None:
        raise Stale
    access.trail.facts = {"erasure": erasure.id, "step": erasure.step}
    access.trail.subjects.update(filter(None, [erasure.subject]))
    if erasure.status != "running" or erasure.step not in STEPS:
        return  # another worker has taken it further
    loaded = erasure.as_json()
    STEPS[erasure.step](access, erasure)
    access.stage(lambda tx: erasure.save_over(tx, loaded))
    try:
        access.commit()
    except Conflict:
        raise Stale from None  # a hold was placed since this step looked


def _finish(parts: Parts, erasure: Erasure) -> None:
    """All keys are destroyed. Clear them out of the files and this process, then sign, and tell the ledger."""
    parts.outbox.flush()
    if erasure.identifiers or erasure.kept:  # any other stray of theirs has died with their key
        destroy_strays_now(parts)
    delete_dead_points(parts)  # raises until the index confirms, so the receipt stays `running`
    with contextlib.suppress(Unavailable):  # Redis holds only ciphertext whose key is gone
        tend_working_bodies(parts)
    parts.library.cache.drop_changed()
    erasure.files_cleared = parts.vault.clear_files()
    parts.database.scrub_files()
    seal_receipt(parts, erasure)
