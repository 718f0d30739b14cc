"""Drive erasures through their steps. One process at a time does so, and any other takes over if it dies."""

import time
from collections.abc import Callable
from functools import partial

from memwarden.database import Stale
from memwarden.errors import Conflict
from memwarden.gateway.compliance import erasure_state
from memwarden.gateway.compliance.erasure_state import ERASURES, Erasure
from memwarden.gateway.compliance.erasure_steps import STEPS
from memwarden.gateway.compliance.receipts import seal_receipt
from memwarden.gateway.core.access import Access, as_job
from memwarden.gateway.core.parts import Parts
from memwarden.gateway.core.registry import job

_ORDER = [*STEPS, "finish"]


@job(seconds=1)
def finish_erasures(parts: Parts) -> None:
    drive(parts, lambda: False)


def wait_for(parts: Parts, erasure_id: str, seconds: float) -> None:
    """Work on the erasures, or wait for whoever does, until this one no longer runs or the time is up."""
    deadline = time.monotonic() + seconds

    def enough() -> bool:
        erasure = erasure_state.load(parts.database, erasure_id)
        return erasure is None or erasure.status != "running" or time.monotonic() >= deadline or parts.stopping.is_set()

    while not enough():
        if not drive(parts, enough):
            time.sleep(0.02)


def drive(parts: Parts, enough: Callable[[], bool]) -> bool:
    """Returns whether it did anything. The earliest step goes first, so a new erasure's key never waits for a sweep."""
    if not _running(parts):
        return False
    with parts.database.exclusive("erasures") as mine:
        while mine and not parts.stopping.is_set() and not enough() and (running := _running(parts)):
            due = min(running, key=lambda one: (min(_ORDER.index(one.step), _ORDER.index("mentions")), one.id))
            if due.step == "finish":
                _finish(parts, due)
            else:
                as_job(parts, "erasure", "erase", partial(_step, due.id))
        return mine


def _running(parts: Parts) -> list[Erasure]:
    return erasure_state.find(parts.database, ERASURES.c.status == "running")


def _step(erasure_id: str, access: Access) -> None:
    erasure = erasure_state.load(access.parts.database, erasure_id)
    if erasure is None:
        raise Stale
    access.trail.facts = {"erasure": erasure.id, "step": erasure.step}
    access.trail.subjects.update(filter(None, [erasure.subject]))
    STEPS[erasure.step](access, erasure)
    access.stage(erasure.save)
    try:
        access.commit()
    except Conflict:
        raise Stale from None  # a hold was placed since this step looked


def _finish(parts: Parts, erasure: Erasure) -> None:
    """All keys are destroyed. Clear them out of the files and this process, then sign, and tell the ledger."""
    parts.outbox.flush()
    parts.library.cache.drop_changed()
    erasure.files_cleared = parts.vault.clear_files()
    parts.database.scrub_files()
    seal_receipt(parts, erasure)
