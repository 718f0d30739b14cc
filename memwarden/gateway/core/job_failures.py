"""Which background jobs fail. The database has it, because `doctor` runs in another process."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlalchemy import BigInteger, Column, Table, Text, bindparam, delete, select

from memwarden.database import MEMORY, upsert
from memwarden.gateway.core.registry import Job, jobs
from memwarden.gateway.core.services import Services
from memwarden.model import SECOND

KEEPS_FAILING = 3  # times in a row
_FORGOTTEN_AFTER_SECONDS = 900  # beyond the job's period: the process that failed is gone

JOB_FAILURES = Table(
    "job_failures",
    MEMORY,
    Column("job", Text, primary_key=True),
    Column("failures", BigInteger, nullable=False),
    Column("failed_at", BigInteger, nullable=False),
    Column("cause", Text, nullable=False),
    info={"backup": False},
)
_THIS = JOB_FAILURES.c.job == bindparam("name")
_PUT = upsert(JOB_FAILURES)
_GET = select(JOB_FAILURES).where(_THIS)
_CLEAR = delete(JOB_FAILURES).where(_THIS)


class Failure(NamedTuple):
    """A job's latest failure, and how many there have been in a row."""

    job: str
    failures: int
    failed_at: int
    cause: str


def record(services: Services, job: Job, failures: int, cause: str) -> None:
    """Note a failure. `cause` must hold no content."""
    failure = Failure(job.name, failures, services.now(), cause)
    services.database.write(lambda tx: tx.run(_PUT, **failure._asdict()))


def clear(services: Services, job: Job) -> None:
    """Note that a job works. A replica on which it still fails records that again."""
    if services.database.first(_GET, name=job.name):
        services.database.write(lambda tx: tx.run(_CLEAR, name=job.name))


def current(services: Services) -> Iterator[Failure]:
    """The jobs whose last run failed, on any replica."""
    for job in jobs():
        row = services.database.first(_GET, name=job.name)
        if row is None:
            continue
        failure = Failure._make(row)
        if services.now() - failure.failed_at < (job.seconds + _FORGOTTEN_AFTER_SECONDS) * SECOND:
            yield failure
