"""Drive erasures through their steps. One process at a time does so; another takes over if it dies.

Keys go first. The rest is three kinds of work, which take turns so that a backlog of one starves
no other: an erasure's own steps, the sweep, and finishing. The last two cost about the same for
many erasures as for one. An erasure that comes while a sweep is under way waits for the next, with
all others that have come by then.
"""

import contextlib
import logging
import time
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from weakref import WeakSet

from memwarden.database import Stale
from memwarden.errors import Conflict, MemwardenError, Unavailable, VerificationFailed
from memwarden.gateway.actions.compliance import erasure_state
from memwarden.gateway.actions.compliance.earlier_requests import refuse_earlier_writes
from memwarden.gateway.actions.compliance.erasure_state import Erasure
from memwarden.gateway.actions.compliance.erasure_steps import SHARED_STEPS, take_step
from memwarden.gateway.actions.compliance.receipts import seal_receipt
from memwarden.gateway.actions.compliance.strays import destroy_strays_now
from memwarden.gateway.actions.compliance.sweep_sharing import help_to_sweep
from memwarden.gateway.actions.memories.index_deletes import delete_dead_points
from memwarden.gateway.actions.memories.working_bodies import tend_working_bodies
from memwarden.gateway.core.access import Access, as_job
from memwarden.gateway.core.registry import job
from memwarden.gateway.core.services import Services
from memwarden.gateway.core.tables import erasures as erasures_table
from memwarden.gateway.core.tables import sweep_ranges, tenants_with

MOST_TOGETHER = 500
TURN_SECONDS = 0.25

_KEY_STEPS = ("release", "keep", "key")
_FAILURES = (Stale, Unavailable, VerificationFailed)
_driven_here: WeakSet[Services] = WeakSet()  # a second thread would add no speed
_log = logging.getLogger(__name__)


@job(seconds=1, due=tenants_with.running_erasures)
def finish_erasures(services: Services) -> None:
    """Work until no erasure runs, or help the process that does."""
    if not drive(services, lambda: False) and services not in _driven_here:
        help_to_sweep(services, MOST_TOGETHER)


def wait_for(services: Services, ids: Collection[str], seconds: float) -> None:
    """Wait until these erasures no longer run."""
    _work_until(services, lambda: not erasures_table.any_running(services.database, ids), seconds)


def wait_for_room(services: Services, seconds: float) -> None:
    """Slow down whoever asks for erasures faster than they end, so the backlog stays bounded."""

    def has_room() -> bool:
        return erasures_table.count_running(services.database) <= MOST_TOGETHER

    if not has_room():
        _work_until(services, has_room, seconds)


def drive(services: Services, enough: Callable[[], bool]) -> bool:
    """Take steps until no erasure runs, or `enough`. Returns whether this process did the work.

    An erasure that fails holds up no other: its error is raised at the end.
    """
    if not erasures_table.count_running(services.database):
        return False
    failed: dict[str, MemwardenError] = {}
    with services.database.exclusive("erasures") as mine, contextlib.ExitStack() as stack:
        if not mine:
            return False
        _driven_here.add(services)
        stack.callback(_driven_here.discard, services)
        for due in _turns(services, failed):
            if services.stopping.is_set() or enough():
                break
            with _noting_failure(failed, due):
                if due[0].step == "finish":
                    _finish(services, due, failed)
                else:
                    ids = [erasure.id for erasure in due]
                    as_job(services, "erasure", "erase", partial(_step, ids))
    if failed:
        raise next(iter(failed.values()))
    return True


def _work_until(services: Services, done: Callable[[], bool], seconds: float) -> None:
    """Work on the erasures, or wait for whoever does, until `done` or the time is up.

    A failure is logged and not raised: the intent is durable, the receipt says `running`, and the
    job tries again.
    """
    deadline = time.monotonic() + seconds

    def enough() -> bool:
        return time.monotonic() >= deadline or services.stopping.is_set() or done()

    try:
        while not enough():
            if not drive(services, enough):
                time.sleep(0.05)
        if done():  # whoever signed their receipts may still be signing others
            _destroy_order_keys(services)
    except _FAILURES as failure:
        _log.error("An erasure stopped, and will be tried again: %s", failure)


@contextlib.contextmanager
def _noting_failure(
    failed: dict[str, MemwardenError], erasures: Sequence[Erasure]
) -> Iterator[None]:
    try:
        yield
    except _FAILURES as failure:
        for erasure in erasures:
            failed[erasure.id] = failure


def _turns(services: Services, failed: Collection[str]) -> Iterator[list[Erasure]]:
    """The erasures whose step is next, until none runs."""
    # Kept between steps: reading every erasure for each step would make a backlog quadratic.
    known: dict[str, Erasure] = {}
    rotation = _Rotation()
    while True:
        running = set(erasures_table.running_ids(services.database)).difference(failed)
        if not running:
            return
        for erasure in erasure_state.load_all(services.database, running - known.keys()):
            known[erasure.id] = erasure
        waiting = [known[erasure_id] for erasure_id in sorted(running)]
        due = _next_with_key(waiting) or rotation.next_due(waiting)
        yield due
        for erasure in due:
            del known[erasure.id]


class _Rotation:
    """Gives each kind of work `TURN_SECONDS`, or less if it has nothing to do."""

    def __init__(self) -> None:
        self._kinds = deque([_next_with_own_step, _next_to_sweep, _next_to_finish])
        self._turn_began = time.monotonic()

    def next_due(self, waiting: Sequence[Erasure]) -> list[Erasure]:
        """The erasures to work on now. `waiting` must not be empty."""
        while True:
            if time.monotonic() - self._turn_began <= TURN_SECONDS:
                due = self._kinds[0](waiting)
                if due:
                    return due
            self._kinds.rotate(-1)
            self._turn_began = time.monotonic()


def _next_with_key(waiting: Sequence[Erasure]) -> list[Erasure]:
    for erasure in waiting:
        if erasure.step in _KEY_STEPS:
            return [erasure]
    return []


def _next_with_own_step(waiting: Sequence[Erasure]) -> list[Erasure]:
    for erasure in waiting:
        if erasure.step not in SHARED_STEPS and erasure.step != "finish":
            return [erasure]
    return []


def _next_to_sweep(waiting: Sequence[Erasure]) -> list[Erasure]:
    sweeping = [erasure for erasure in waiting if erasure.step in SHARED_STEPS]
    for erasure in sweeping:
        if erasure.suspects:
            return [erasure]
    together = [erasure for erasure in sweeping if _place(erasure) == _place(sweeping[0])]
    return together[:MOST_TOGETHER]


def _next_to_finish(waiting: Sequence[Erasure]) -> list[Erasure]:
    finishing = [erasure for erasure in waiting if erasure.step == "finish"]
    return finishing[:MOST_TOGETHER]


def _place(erasure: Erasure) -> object:
    return erasure.step, erasure.cursor, erasure.suspects


def _step(ids: Sequence[str], access: Access) -> None:
    """Take one step, and commit it together with the progress of the erasures that took it."""
    first, *rest = erasure_state.load_all(access.database, ids)
    if first.status != "running" or first.step == "finish":
        return  # another worker has taken it further
    due = [first]
    if first.step in SHARED_STEPS and not first.suspects:
        for erasure in rest:
            if erasure.status == "running" and _place(erasure) == _place(first):
                due.append(erasure)

    loaded = [erasure.as_json() for erasure in due]
    take_step(access, due)
    if first.step == "finish":
        order = erasure_state.order_of(access, first)
        refuse_earlier_writes(access, order.subject_id, order.identifiers)
    for erasure, before in zip(due, loaded, strict=True):
        access.stage(partial(erasure.save_over, loaded=before))
    try:
        access.commit()
    except Conflict:
        raise Stale from None  # a hold was placed since this step looked


def _finish(
    services: Services, erasures: Sequence[Erasure], failed: dict[str, MemwardenError]
) -> None:
    """Step 10: clear the destroyed keys out of the files and this process, then sign."""
    services.outbox.flush()
    # Without identifiers or kept memories, every stray value of theirs has gone with their key.
    if any(erasure.identifiers or erasure.kept for erasure in erasures):
        destroy_strays_now(services)
    delete_dead_points(services)  # raises until the index confirms, so the receipts stay `running`
    with contextlib.suppress(Unavailable):  # Redis holds only ciphertext whose key is gone
        tend_working_bodies(services)
    services.records.cache.drop_changed()
    files_cleared = services.vault.clear_files()
    services.database.scrub_files()
    for erasure in erasures:
        with _noting_failure(failed, [erasure]):
            erasure.files_cleared = files_cleared
            seal_receipt(services, erasure)
    services.database.write(sweep_ranges.drop_ended)
    _destroy_order_keys(services)


def _destroy_order_keys(services: Services) -> None:
    services.outbox.flush()
    services.outbox.clear_files()
