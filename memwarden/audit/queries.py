"""Filters as SQL.

Each query walks one index, that of its most selective field, in the order of the log.
"""

import re
from dataclasses import asdict
from functools import cache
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

from memwarden.audit.entries import Filter
from memwarden.audit.indexes import key
from memwarden.audit.merkle import MAX_SIZE, Span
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


class Query:
    """A filter, ready to run on the entries of the database's tenant, or on the `whole` log."""

    def __init__(self, database: Database, filter: Filter, *, whole: bool = False) -> None:
        self._database = database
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
            # Replicas' clocks differ, so the order of the log is not quite that of time.
            [(first, last)] = self._database.all(self._window, **self._values)
            if first is None:
                return 0, 0
            return first, last + 1
        return start, stop

    def page(self, span: Span, limit: int, *, newest_first: bool) -> list[Row]:
        """Up to `limit` matches, as (index, leaf)."""
        statement = _page(self._fields, newest_first)
        return self._database.all(
            statement, start=span[0], stop=span[1], limit=limit, **self._values
        )

    def buckets(self, width: int) -> list[Row]:
        """Matches by time, as (bucket number, allowed, all)."""
        start, stop = self.span()
        return self._database.all(
            _buckets(self._fields), start=start, stop=stop, width=width, **self._values
        )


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
    statement, _ = _matching(select(bucket, func.sum(ENTRIES.c.allowed), func.count()), fields)
    return statement.group_by(literal_column("bucket")).order_by(literal_column("bucket"))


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
