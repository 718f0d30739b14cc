"""Which background jobs fail, on any replica."""

from collections.abc import Iterator

from memwarden.gateway.core.registry import Job, jobs
from memwarden.gateway.core.services import Services
from memwarden.gateway.core.tables import job_failures
from memwarden.gateway.core.tables.job_failures import Failure
from memwarden.model import SECOND

KEEPS_FAILING = 3  # times in a row
_FORGOTTEN_AFTER_SECONDS = 900  # beyond the job's period: the process that failed is gone


def record(services: Services, job: Job, failures: int, cause: str) -> None:
    """Note a failure. `cause` must hold no content."""
    failure = Failure(job.name, failures, services.now(), cause)
    services.database.write(lambda tx: job_failures.put(tx, failure))


def clear(services: Services, job: Job) -> None:
    """Note that a job works. A replica on which it still fails records that again."""
    if job_failures.get(services.database, job.name):
        services.database.write(lambda tx: job_failures.remove(tx, job.name))


def current(services: Services) -> Iterator[Failure]:
    """The jobs whose last run failed."""
    for job in jobs():
        failure = job_failures.get(services.database, job.name)
        if failure is None:
            continue
        if services.now() - failure.failed_at < (job.seconds + _FORGOTTEN_AFTER_SECONDS) * SECOND:
            yield failure
