"""The latest failure of each background job. It is stored because `doctor` is another process."""

from typing import NamedTuple

from sqlalchemy import BigInteger, Column, Table, Text, bindparam, delete, select

from memwarden.database import MEMORY, Reader, Transaction, upsert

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
_REMOVE = delete(JOB_FAILURES).where(_THIS)


class Failure(NamedTuple):
    """A job's latest failure, and how many there have been in a row."""

    job: str
    failures: int
    failed_at: int
    cause: str


def get(reader: Reader, job: str) -> Failure | None:
    """None if the job's last run worked."""
    row = reader.first(_GET, name=job)
    if row is None:
        return None
    return Failure(*row)


def put(tx: Transaction, failure: Failure) -> None:
    """Replace the job's last failure."""
    tx.run(_PUT, **failure._asdict())


def remove(tx: Transaction, job: str) -> None:
    """Forget the job's last failure."""
    tx.run(_REMOVE, name=job)
