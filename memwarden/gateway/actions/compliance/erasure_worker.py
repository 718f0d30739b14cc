"""Drive erasures through their steps. One process at a time does so, and any other takes over if it dies.

Keys go first. The rest is three kinds of work, which take turns so that a backlog of one starves no other: an
erasure's own steps, the sweep, and finishing. The last two cost about the same for many erasures as for one. An erasure
that comes while a sweep is under way waits for the next, with all others that have come by then.
"""

import contextlib
import logging
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial

from memwarden.database import Stale, among
from memwarden.errors import Conflict, MemwardenError, Unavailable, VerificationFailed
from memwarden.gateway.actions.compliance import erasure_state
from memwarden.gateway.actions.compliance.earlier_requests import refuse_earlier_writes
from memwarden.gateway.actions.compliance.erasure_state import (
    ERASURES,
    RUNNING_COUNT,
    RUNNING_IDS,
    Erasure,
)
from memwarden.gateway.actions.compliance.erasure_steps import SHARED_STEPS, take_step
from memwarden.gateway.actions.compliance.receipts import seal_receipt
from memwarden.gateway.actions.compliance.strays import destroy_strays_now
from memwarden.gateway.actions.memories.index_deletes import delete_dead_points
from memwarden.gateway.actions.memories.working_bodies import tend_working_bodies
from memwarden.gateway.core.access import Access, as_job
from memwarden.gateway.core.registry import job
from memwarden.gateway.core.services import Services

MOST_TOGETHER = 500
TURN_SECONDS = 0.25

_KEY_STEPS = ("release", "keep", "key")
_FAILURES = (Stale, Unavailable, VerificationFailed)
_ANY_OF = RUNNING_IDS.where(among(ERASURES.c.id, "ids"))
_log = logging.getLogger(__name__)


@job(seconds=1)
def finish_erasures(services: Services) -> None:
    drive(services, lambda: False)


def wait_for(services: Services, ids: Collection[str], seconds: float) -> None:
    """Wait until these erasures no longer run."""
    _work_until(services, lambda: services.database.first(_ANY_OF, ids=list(ids)) is None, seconds)


def wait_for_room(services: Services, seconds: float) -> None:
    """Slow down whoever asks for erasures faster than they end. Else the backlog would grow without limit."""
    if services.database.scalar(RUNNING_COUNT) > MOST_TOGETHER:
        _work_until(
            services, lambda: services.database.scalar(RUNNING_COUNT) <= MOST_TOGETHER, seconds
        )


def _work_until(services: Services, done: Callable[[], bool], seconds: float) -> None:
    """Work on the erasures, or wait for whoever does, until `done` or the time is up.

    A failure is logged and not raised: the intent is durable, the receipt says `running`, and the job tries again.
    """
    deadline = time.monotonic() + seconds

    def enough() -> bool:
        return time.monotonic() >= deadline or services.stopping.is_set() or done()

    try:
        while not enough():
            if not drive(services, enough):
                time.sleep(0.05)
        if done():  # whoever signed them may still be signing others
            _destroy_job_keys(services)
    except _FAILURES as failure:
        _log.error("An erasure stopped, and will be tried again: %s", failure)


def drive(services: Services, enough: Callable[[], bool]) -> bool:
    """Returns whether it did anything. An erasure that fails holds up no other: its error is raised at the end."""
    if not services.database.scalar(RUNNING_COUNT):
        return False
    failed: dict[str, MemwardenError] = {}
    with services.database.exclusive("erasures") as mine:
        for due in _turns(services, failed) if mine else ():
            if services.stopping.is_set() or enough():
                break
            with _noting(failed, due):
                if due[0].step == "finish":
                    _finish(services, due, failed)
                else:
                    as_job(services, "erasure", "erase", partial(_step, [one.id for one in due]))
    if failed:
        raise next(iter(failed.values()))
    return mine


@contextlib.contextmanager
def _noting(failed: dict[str, MemwardenError], erasures: Sequence[Erasure]) -> Iterator[None]:
    try:
        yield
    except _FAILURES as failure:
        failed.update(dict.fromkeys((one.id for one in erasures), failure))


def _turns(services: Services, failed: Collection[str]) -> Iterator[list[Erasure]]:
    """The erasures whose step is next, until none runs."""
    known: dict[
        str, Erasure
    ] = {}  # kept between steps: reading every erasure for each would make a backlog quadratic
    kinds, began = [_own_steps, _sweeping, _finishing], time.monotonic()
    while running := sorted(set(services.database.column(RUNNING_IDS)).difference(failed)):
        known |= {
            one.id: one
            for one in erasure_state.load_all(services.database, set(running) - known.keys())
        }
        waiting = [known[key] for key in running]
        if not (due := [one for one in waiting if one.step in _KEY_STEPS][:1]):
            while time.monotonic() - began > TURN_SECONDS or not (due := kinds[0](waiting)):
                kinds, began = [*kinds[1:], kinds[0]], time.monotonic()
        yield due
        for one in due:
            del known[one.id]


def _own_steps(waiting: Sequence[Erasure]) -> list[Erasure]:
    return [one for one in waiting if one.step not in SHARED_STEPS and one.step != "finish"][:1]


def _sweeping(waiting: Sequence[Erasure]) -> list[Erasure]:
    sweeping = [one for one in waiting if one.step in SHARED_STEPS]
    if with_suspects := [one for one in sweeping if one.suspects]:
        return with_suspects[:1]
    return [one for one in sweeping if _place(one) == _place(sweeping[0])][:MOST_TOGETHER]


def _finishing(waiting: Sequence[Erasure]) -> list[Erasure]:
    return [one for one in waiting if one.step == "finish"][:MOST_TOGETHER]


def _place(erasure: Erasure) -> object:
    return erasure.step, erasure.cursor, erasure.suspects


def _step(ids: Sequence[str], access: Access) -> None:
    first, *rest = erasure_state.load_all(access.database, ids)
    if first.status != "running" or first.step == "finish":
        return  # another worker has taken it further
    together = first.step in SHARED_STEPS and not first.suspects
    due = [
        first,
        *(
            one
            for one in rest
            if together and one.status == "running" and _place(one) == _place(first)
        ),
    ]
    loaded = [one.as_json() for one in due]
    take_step(access, due)
    if first.step == "finish":
        order = access.records.notes([first.id]).get(first.id, {})
        refuse_earlier_writes(access, order.get("erasing"), order.get("identifiers", ()))
    for erasure, before in zip(due, loaded, strict=True):
        access.stage(partial(erasure.save_over, loaded=before))
    try:
        access.commit()
    except Conflict:
        raise Stale from None  # a hold was placed since this step looked


def _finish(
    services: Services, erasures: Sequence[Erasure], failed: dict[str, MemwardenError]
) -> None:
    """All keys are destroyed. Clear them out of the files and this process, then sign, and tell the ledger."""
    services.outbox.flush()
    if any(
        one.identifiers or one.kept for one in erasures
    ):  # any other stray of theirs has died with their key
        destroy_strays_now(services)
    delete_dead_points(services)  # raises until the index confirms, so the receipts stay `running`
    with contextlib.suppress(Unavailable):  # Redis holds only ciphertext whose key is gone
        tend_working_bodies(services)
    services.records.cache.drop_changed()
    files_cleared = services.vault.clear_files()
    services.database.scrub_files()
    for erasure in erasures:
        with _noting(failed, [erasure]):
            erasure.files_cleared = files_cleared
            seal_receipt(services, erasure)
    _destroy_job_keys(services)


def _destroy_job_keys(services: Services) -> None:
    services.outbox.flush()
    services.outbox.clear_files()
