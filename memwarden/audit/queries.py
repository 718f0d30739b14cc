"""Filters as SQL. Each query walks one index, that of its most selective field, in the order of the log."""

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
from memwarden.database import Database
from memwarden.errors import Invalid
from memwarden.model import Json

_MOST_SELECTIVE_FIRST = ("id", "memory_id", "subject", "agent_id", "action", "operation", "allowed")
_TERMS = {"memory_id": BY_MEMORY, "subject": BY_SUBJECT}
_CURSOR = re.compile(r"([0-9]{1,18})-([0-9]{1,18})")
_WINDOW = select(func.min(ENTRIES.c.position + 0), func.max(ENTRIES.c.position + 0)).where(
    ENTRIES.c.at >= bindparam("since"), ENTRIES.c.at < bindparam("until")
)


class Query:
    """A filter, ready to run."""

    def __init__(self, database: Database, filter: Filter) -> None:
        self._database = database
        given = {name: value for name, value in asdict(filter).items() if value is not None}
        self._timed = "since" in given or "until" in given
        self._fields = tuple(name for name in _MOST_SELECTIVE_FIRST if name in given)
        self._values = {
            name: key(value) if isinstance(value, str) else max(-MAX_SIZE, min(int(value), MAX_SIZE - 1))
            for name, value in {"since": -MAX_SIZE, "until": MAX_SIZE, **given}.items()
        }

    def span(self, cursor: str | None = None) -> Span:
        """The part of the log that can still hold matches."""
        values: Json = self._values
        start, stop = (values["index"], values["index"] + 1) if "index" in values else (0, MAX_SIZE)
        if cursor is not None:
            if not (match := _CURSOR.fullmatch(cursor)):
                raise Invalid("That is not a cursor of the audit log. Pass `next_cursor` as it was given.")
            return max(start, int(match[1])), min(stop, int(match[2]))
        if self._timed and not values.keys() & {"index", "id", "memory_id", "subject"}:
            # Replicas' clocks differ, so the order of the log is not quite that of time.
            [(first, last)] = self._database.all(_WINDOW, **values)
            return (0, 0) if first is None else (first, last + 1)
        return start, stop

    def page(self, span: Span, limit: int, *, newest_first: bool) -> list[tuple[Any, ...]]:
        """Up to `limit` matches, as (index, leaf)."""
        statement = _page(self._fields, newest_first)
        return self._database.all(statement, start=span[0], stop=span[1], limit=limit, **self._values)

    def buckets(self, width: int) -> list[tuple[Any, ...]]:
        """Matches by time, as (bucket number, allowed, all)."""
        start, stop = self.span()
        return self._database.all(_buckets(self._fields), start=start, stop=stop, width=width, **self._values)


def cursor_for(span: Span) -> str:
    return f"{span[0]}-{span[1]}"


@cache
def _page(fields: tuple[str, ...], newest_first: bool) -> Select[Any]:
    statement, position = _matching(select(ENTRIES.c.position, ENTRIES.c.leaf), fields)
    return statement.order_by(position.desc() if newest_first else position).limit(bindparam("limit"))


@cache
def _buckets(fields: tuple[str, ...]) -> Select[Any]:
    bucket = (ENTRIES.c.at // bindparam("width", type_=BigInteger)).label("bucket")
    statement, _ = _matching(select(bucket, func.sum(ENTRIES.c.allowed), func.count()), fields)
    return statement.group_by(literal_column("bucket")).order_by(literal_column("bucket"))


def _matching(statement: Any, fields: tuple[str, ...]) -> tuple[Select[Any], ColumnElement[int]]:
    position = ENTRIES.c.position
    for name in fields:
        value: ColumnElement[Any] = bindparam(name)
        terms, leads = _TERMS.get(name), name == fields[0]
        if terms is not None and leads:
            statement = statement.join_from(terms, ENTRIES, terms.c.position == position).where(terms.c.term == value)
            position = terms.c.position
        elif terms is not None:
            statement = statement.where(exists().where(terms.c.term == value, terms.c.position == ENTRIES.c.position))
        else:
            statement = statement.where((ENTRIES.c[name] if leads else _unindexed(name)) == value)
    at = _unindexed("at")
    within = (position >= bindparam("start"), position < bindparam("stop"))
    return statement.where(*within, at >= bindparam("since"), at < bindparam("until")), position


def _unindexed(name: str) -> ColumnElement[Any]:
    """A column as an expression, so that the planner does not prefer its index to the leading one."""
    column = ENTRIES.c[name]
    return column + (0 if isinstance(column.type, BigInteger) else "")
