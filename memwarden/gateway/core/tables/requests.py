"""The request register. A row holds the type, the dates and the result, and names nobody."""

from dataclasses import asdict, dataclass
from datetime import date

from dateutil.relativedelta import relativedelta
from sqlalchemy import BigInteger, Column, Text, bindparam, func, select

from memwarden.database import MEMORY, Reader, Transaction, tenant_table, upsert

REQUESTS = tenant_table(
    "requests",
    MEMORY,
    Column("id", Text, primary_key=True),
    Column("type", Text, nullable=False),
    Column("received", Text, nullable=False),
    Column("registered_by", Text, nullable=False),
    Column("subject", Text),
    Column("months", BigInteger, nullable=False),
    Column("status", Text, nullable=False, index=True),
    Column("closed_at", BigInteger),
    Column("erasure", Text),
    Column("entry", Text),
    Column("revision", BigInteger, nullable=False),
)
_SAVE = upsert(REQUESTS)
_COUNT = select(func.count()).select_from(REQUESTS)
_ALL = select(REQUESTS).order_by(REQUESTS.c.id)
_OPEN = _ALL.where(REQUESTS.c.status == "open")
_BY_ID = _ALL.where(REQUESTS.c.id == bindparam("request"))
_ANSWERED_BY = _ALL.where(REQUESTS.c.erasure == bindparam("answer"), REQUESTS.c.type == "erasure")


@dataclass(frozen=True, slots=True)
class Case:
    """A row of the register."""

    id: str
    type: str
    received: str  # an ISO date
    registered_by: str
    subject: str | None = None  # a handle, if the person had a key when the request came
    months: int = 1
    status: str = "open"  # then done, refused, nothing_held, or superseded by the person's erasure
    closed_at: int | None = None
    erasure: str | None = None
    entry: str | None = None  # the audit entry of what closed it
    revision: int = 0

    @property
    def case_number_id(self) -> str:
        """The id of the note that holds its case number."""
        return f"{self.id}-case"

    @property
    def deadline(self) -> date:
        """The same day of a later month, or that month's last day."""
        return date.fromisoformat(self.received) + relativedelta(months=self.months)


def lock(tx: Transaction) -> None:
    """Order this transaction against all others that change the register."""
    tx.lock("memwarden requests")


def save(tx: Transaction, case: Case) -> None:
    """Add or replace a row."""
    tx.run(_SAVE, **asdict(case))


def count(reader: Reader) -> int:
    """How many requests have been registered."""
    return int(reader.scalar(_COUNT))


def all_cases(reader: Reader) -> list[Case]:
    """Every request, oldest first."""
    return [Case(*row) for row in reader.all(_ALL)]


def open_cases(reader: Reader) -> list[Case]:
    """The open requests, oldest first."""
    return [Case(*row) for row in reader.all(_OPEN)]


def get(reader: Reader, request_id: str) -> Case | None:
    """The request with this id."""
    row = reader.first(_BY_ID, request=request_id)
    if row is None:
        return None
    return Case(*row)


def answered_by(reader: Reader, erasure_id: str) -> Case | None:
    """The oldest request for erasure that this erasure answers."""
    row = reader.first(_ANSWERED_BY, answer=erasure_id)
    if row is None:
        return None
    return Case(*row)
