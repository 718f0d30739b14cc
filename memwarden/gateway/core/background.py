"""The threads that run the registered jobs in a serving process."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from memwarden.errors import MemwardenError
from memwarden.gateway.core import job_failures
from memwarden.gateway.core.registry import Job, jobs
from memwarden.gateway.core.services import Services
from memwarden.gateway.core.tables import tenants

_RECORD_EVERY_SECONDS = 30
_log = logging.getLogger(__name__)


def start_jobs(services: Services) -> list[threading.Thread]:
    """One thread a job, so that a long sweep holds up no other. `services.stopping` ends them."""
    threads = []
    for job in jobs():
        thread = threading.Thread(target=_repeat, args=(services, job), name=job.name, daemon=True)
        thread.start()
        threads.append(thread)
    return threads


def _repeat(services: Services, job: Job) -> None:
    last_cause = None
    failures = 0
    recorded_at: float | None = 0  # None while the database is known to have no failure of ours
    while not services.stopping.is_set():
        cause = run_once(services, job)
        if cause is None:
            failures = 0
        else:
            failures += 1
        services.job_failures[job.name] = failures
        if cause not in (None, last_cause):
            _log.error("The job %s failed and will run again: %s", job.name, cause)
        last_cause = cause
        with suppress(MemwardenError):  # the metric still tells, and the next round tries again
            if cause is not None and _worth_recording(failures, recorded_at):
                recorded_at = time.monotonic()
                job_failures.record(services, job, failures, cause)
            elif cause is None and recorded_at is not None:
                job_failures.clear(services, job)
                recorded_at = None
        services.stopping.wait(job.seconds)


def run_once(services: Services, job: Job) -> str | None:
    """Run a job in every tenant, and say why it failed, if it did. No tenant holds up another."""
    causes = [_cause_of_failure(services, partial(job.run, services))]
    due: list[str] = []
    causes.append(_cause_of_failure(services, lambda: due.extend(_other_tenants(services, job))))
    for tenant in due:
        if not services.stopping.is_set():
            causes.append(_cause_of_failure(services, partial(_run_in, services, job, tenant)))
    return next(filter(None, causes), None)


def _other_tenants(services: Services, job: Job) -> list[str]:
    if job.installation:
        return []
    if job.due is None:
        return tenants.ids(services.database)
    return sorted(set(job.due(services)))


def _run_in(services: Services, job: Job, tenant: str) -> None:
    try:
        job.run(services.for_tenant(tenant))
    except MemwardenError:
        if tenant not in tenants.closed_ids(services.database):  # else it was erased meanwhile
            raise


def _cause_of_failure(services: Services, work: Callable[[], object]) -> str | None:
    try:
        work()
    except MemwardenError as error:
        if services.stopping.is_set():
            return None  # it was cut short
        return str(error)
    except Exception as error:  # noqa: BLE001 - a job grants nothing by failing, and must run again
        return type(error).__name__  # its message might hold content
    return None


def _worth_recording(failures: int, recorded_at: float | None) -> bool:
    if recorded_at is None or failures <= job_failures.KEEPS_FAILING:
        return True
    return time.monotonic() - recorded_at >= _RECORD_EVERY_SECONDS
