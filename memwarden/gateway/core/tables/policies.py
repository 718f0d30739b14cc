"""Every version of the policy, as its text. Rows are only ever added."""

from typing import NamedTuple

from sqlalchemy import BigInteger, Column, Table, Text, bindparam, func, insert, select

from memwarden.database import MEMORY, Reader, Transaction, insert_new

POLICIES = Table(
    "policies",
    MEMORY,
    Column("version", BigInteger, primary_key=True, autoincrement=False),
    Column("text", Text, nullable=False),
    Column("applied_by", Text, nullable=False),
    Column("applied_at", BigInteger, nullable=False),
)
_NEWEST = select(func.max(POLICIES.c.version))
_TEXT = select(POLICIES.c.text).where(POLICIES.c.version == bindparam("number"))
_HISTORY = select(POLICIES.c.version, POLICIES.c.applied_by, POLICIES.c.applied_at)
_FIRST_ALIKE = select(
    POLICIES.c.version, func.min(POLICIES.c.version).over(partition_by=POLICIES.c.text)
)


class Applied(NamedTuple):
    """Who applied a version, and when."""

    version: int
    applied_by: str
    applied_at: int


def newest(reader: Reader) -> int | None:
    """The number of the version that holds. None in a database that was never set up."""
    number: int | None = reader.scalar(_NEWEST)
    return number


def text_of(reader: Reader, number: int) -> str | None:
    """The text of one version."""
    text: str | None = reader.scalar(_TEXT, number=number)
    return text


def history(reader: Reader) -> list[Applied]:
    """Every version, oldest first."""
    return [Applied(*row) for row in reader.all(_HISTORY.order_by(POLICIES.c.version))]


def repeats(reader: Reader) -> dict[int, int]:
    """For each version whose text had been applied before, the first version with that text."""
    return {version: first for version, first in reader.all(_FIRST_ALIKE) if first != version}


def add(tx: Transaction, applied: Applied, text: str) -> None:
    """Add a version. Raises `Stale` if another has taken its number."""
    tx.run(insert(POLICIES), text=text, **applied._asdict())


def add_first(tx: Transaction, text: str, now: int) -> bool:
    """Add version 1, and say whether this call was the one that did."""
    first = Applied(1, "memwarden", now)
    return bool(tx.run(insert_new(POLICIES), text=text, **first._asdict()))
