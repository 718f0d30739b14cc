"""Filters as SQL.

Among the rows, each query walks one index, that of its most selective field, in the order of the
log. What is packed comes from `packed`.
"""

import re
from collections import defaultdict
from dataclasses import asdict, dataclass
from functools import cache
from itertools import chain, islice
from typing import Any

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Select,
    bindparam,
    exists,
    func,
    literal_column,
    select,
)

from memwarden.audit.bundles import SIZE
from memwarden.audit.entries import Filter
from memwarden.audit.indexes import key
from memwarden.audit.merkle import MAX_SIZE, Span
from memwarden.audit.packed import Packed
from memwarden.audit.tables import BY_MEMORY, BY_SUBJECT, ENTRIES
from memwarden.database import TENANT, Database, Row
from memwarden.errors import Invalid
from memwarden.model import Json

_MOST_SELECTIVE_FIRST = (
    "id",
    "memory_id",
    "subject",
    "agent_id",
    "action",
    "operation",
    "allowed",
    "tenant",
)
_TERMS = {"memory_id": BY_MEMORY, "subject": BY_SUBJECT}
_CURSOR = re.compile(r"([0-9]{1,18})-([0-9]{1,18})")
# With `+ 0` the planner uses the index on the time, not the primary key.
_WINDOW = select(func.min(ENTRIES.c.position + 0), func.max(ENTRIES.c.position + 0)).where(
    ENTRIES.c.at >= bindparam("since"), ENTRIES.c.at < bindparam("until")
)
_OWN_WINDOW = _WINDOW.where(ENTRIES.c.tenant == TENANT)
_ACROSS_TENANTS = ("id", *_TERMS)  # the tenant leads the index of every other field


@dataclass(slots=True)
class Tally:
    """The matches in one period."""

    allowed: int = 0
    count: int = 0
    last_at: int = 0

    def add(self, allowed: int, count: int, last_at: int) -> None:
        """Count more matches."""
        self.allowed += allowed
        self.count += count
        self.last_at = max(self.last_at, last_at)


class Query:
    """A filter, ready to run on the entries of the database's tenant, or on the `whole` log."""

    def __init__(self, database: Database, packed: Packed, filter: Filter, *, whole: bool) -> None:
        self._database = database
        self._packed = packed
        self._has_period = filter.since is not None or filter.until is not None
        self._values: Json = {"since": _parameter(-MAX_SIZE), "until": _parameter(MAX_SIZE)}
        for name, value in asdict(filter).items():
            if value is not None:
                self._values[name] = _parameter(value)
        self._window = _WINDOW
        if not whole:
            self._window = _OWN_WINDOW
            self._values["tenant"] = database.tenant
        self._fields = tuple(name for name in _MOST_SELECTIVE_FIRST if name in self._values)

    def span(self, cursor: str | None = None) -> Span:
        """The part of the log that can still hold matches."""
        start = 0
        stop = MAX_SIZE
        if "index" in self._values:
            start = self._values["index"]
            stop = start + 1
        if cursor is not None:
            cursor_start, cursor_stop = _parse_cursor(cursor)
            return max(start, cursor_start), min(stop, cursor_stop)
        is_selective = self._values.keys() & {"index", "id", "memory_id", "subject"}
        if self._has_period and not is_selective:
            return self._period()
        return start, stop

    def page(self, span: Span, limit: int, *, newest_first: bool) -> list[Row]:
        """Up to `limit` matches, as (index, leaf)."""
        statement = _page(self._fields, newest_first)
        start = max(span[0], self._packed.size())
        rows = self._database.all(statement, start=start, stop=span[1], limit=limit, **self._values)
        size = self._packed.size()
        rows = [row for row in rows if row[0] >= size]
        older = self._packed.matches(self._values, span, size, newest_first=newest_first)
        if newest_first:
            return list(islice(chain(rows, older), limit))
        return list(islice(chain(older, rows), limit))

    def buckets(self, width: int) -> dict[int, Tally]:
        """Matches by time, by the number of their bucket."""
        start, stop = self.span()
        rows = self._database.all(
            _buckets(self._fields), start=start, stop=stop, width=width, **self._values
        )
        size = self._packed.size()
        tallies: defaultdict[int, Tally] = defaultdict(Tally)
        for bucket, bundle, allowed, count, last_at in rows:
            if bundle * SIZE >= size:
                tallies[bucket].add(int(allowed), count, last_at)
        for summary in self._packed.summaries(self._values, (start, stop), size):
            tallies[summary.at // width].add(summary.allowed, 1, summary.at)
        return tallies

    def _period(self) -> Span:
        """Replicas' clocks differ, so the order of the log is not quite that of time."""
        [(first, last)] = self._database.all(self._window, **self._values)
        packed = self._packed.window(self._values["since"], self._values["until"])
        if first is None:
            return packed or (0, 0)
        if packed is None:
            return first, last + 1
        return min(first, packed[0]), max(last + 1, packed[1])


def cursor_for(span: Span) -> str:
    """Return the cursor with which a search continues in `span`."""
    start, stop = span
    return f"{start}-{stop}"


def _parse_cursor(cursor: str) -> Span:
    match = _CURSOR.fullmatch(cursor)
    if not match:
        raise Invalid("That is not a cursor of the audit log. Pass `next_cursor` as it was given.")
    return int(match[1]), int(match[2])


def _parameter(value: str | int) -> str | int:
    """A filter's value as the indexes hold it: a name as its key, a number within 64 bits."""
    if isinstance(value, str):
        return key(value)
    return max(-MAX_SIZE, min(int(value), MAX_SIZE - 1))


@cache
def _page(fields: tuple[str, ...], newest_first: bool) -> Select[Any]:
    statement, position = _matching(select(ENTRIES.c.position, ENTRIES.c.leaf), fields)
    if newest_first:
        position = position.desc()
    return statement.order_by(position).limit(bindparam("limit"))


@cache
def _buckets(fields: tuple[str, ...]) -> Select[Any]:
    bucket = (ENTRIES.c.at // bindparam("width", type_=BigInteger)).label("bucket")
    bundle = (ENTRIES.c.position // SIZE).label("bundle")
    counts = select(
        bucket, bundle, func.sum(ENTRIES.c.allowed), func.count(), func.max(ENTRIES.c.at)
    )
    statement, _ = _matching(counts, fields)
    return statement.group_by(literal_column("bucket"), literal_column("bundle"))


def _matching(statement: Any, fields: tuple[str, ...]) -> tuple[Select[Any], ColumnElement[int]]:
    """Add a filter's conditions. Also return the position column of the index that leads."""
    position = ENTRIES.c.position
    for name in fields:
        value: ColumnElement[Any] = bindparam(name)
        terms = _TERMS.get(name)
        leads = name == fields[0]
        if terms is not None and leads:
            statement = statement.join_from(terms, ENTRIES, terms.c.position == position)
            statement = statement.where(terms.c.term == value)
            position = terms.c.position
        elif terms is not None:
            has_term = exists().where(terms.c.term == value, terms.c.position == ENTRIES.c.position)
            statement = statement.where(has_term)
        elif leads or (name == "tenant" and fields[0] not in _ACROSS_TENANTS):
            statement = statement.where(ENTRIES.c[name] == value)
        else:
            statement = statement.where(_unindexed(name) == value)
    at = _unindexed("at")
    statement = statement.where(position >= bindparam("start"), position < bindparam("stop"))
    statement = statement.where(at >= bindparam("since"), at < bindparam("until"))
    return statement, position


def _unindexed(name: str) -> ColumnElement[Any]:
    """A column as an expression, so that the planner keeps to the index that leads."""
    column = ENTRIES.c[name]
    if isinstance(column.type, BigInteger):
        return column + 0
    return column + ""
