"""Filters on a memory's metadata.

Whatever is not understood is an error, because a mistyped filter must not widen a search.
"""

import math
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Self

from memwarden.errors import Invalid, TooLarge

MAX_CONDITIONS = 1_000  # each value of an `in` counts as one
MAX_DEPTH = 32

Equal = Callable[[Any, str], bool]

_COMPARISONS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
_OPERATORS = ("eq", "ne", "in", *_COMPARISONS)
_OR_KEYS = ("or", "$or")
_ABSENT = object()
_TIME = re.compile(r"\d{4}-\d\d-\d\d(?:[Tt ]\d\d:\d\d.{0,20})?")


@dataclass(frozen=True, slots=True)
class _Condition:
    path: str
    operator: str
    wanted: Any

    def holds(self, metadata: Mapping[str, Any], equal: Equal) -> bool:
        """Return whether the metadata meets this condition."""
        stored = _value_at(metadata, self.path)
        values = [stored]
        if isinstance(stored, list | tuple):
            values.extend(stored)  # a list meets a condition that one of its entries meets
        if self.operator == "ne":
            return not any(_same(value, self.wanted, equal) for value in values)
        return any(self._holds_for(value, equal) for value in values)

    def _holds_for(self, stored: Any, equal: Equal) -> bool:
        if self.operator == "eq":
            return bool(_same(stored, self.wanted, equal))
        if self.operator == "in":
            return any(_same(stored, choice, equal) for choice in self.wanted)
        if not _comparable(stored, self.wanted):
            return False
        compare = _COMPARISONS[self.operator]
        stored_time = _as_time(stored)
        wanted_time = _as_time(self.wanted)
        if stored_time is not None and wanted_time is not None:
            return bool(compare(stored_time, wanted_time))
        return bool(compare(stored, self.wanted))


@dataclass(frozen=True, slots=True)
class MetadataFilter:
    """Conditions that must all hold, and `or` lists in each of which one filter must match.

    Make one with `parse`.
    """

    _conditions: tuple[_Condition, ...] = field(repr=False)
    _alternatives: tuple[tuple["MetadataFilter", ...], ...] = field(repr=False)

    @classmethod
    def parse(cls, raw: Mapping[str, Any]) -> Self:
        """Parse a filter. An error gives the position of the fault, never a key or a value."""
        _check_size(raw)
        return cls._parse(raw, "The metadata filter")

    @classmethod
    def _parse(cls, raw: object, where: str) -> Self:
        if not isinstance(raw, Mapping) or not all(isinstance(key, str) for key in raw):
            raise Invalid(f"{where} must be an object that maps fields to values or to operators.")
        conditions = []
        alternatives = []
        for number, (key, value) in enumerate(raw.items(), 1):
            entry = f"{where}, entry {number},"
            if key in _OR_KEYS:
                alternatives.append(cls._parse_or(value, entry))
            elif key.startswith("$"):
                raise Invalid(
                    f"{entry} starts with $, but the only operator that joins filters is `or`."
                )
            else:
                conditions.extend(_parse_conditions(key, value, entry))
        return cls(tuple(conditions), tuple(alternatives))

    @classmethod
    def _parse_or(cls, raw: object, where: str) -> tuple[Self, ...]:
        if not isinstance(raw, list | tuple) or not raw:
            raise Invalid(f"{where} is an `or`, which takes a list of one or more filters.")
        choices = []
        for number, choice in enumerate(raw, 1):
            choices.append(cls._parse(choice, f"{where} choice {number}"))
        return tuple(choices)

    def matches(self, metadata: Mapping[str, Any] | None, equal: Equal = operator.eq) -> bool:
        """Return whether the metadata passes the filter.

        `equal(stored, wanted)` decides when a string is wanted, and a string or an opaque object
        is stored.
        """
        for condition in self._conditions:
            if not condition.holds(metadata or {}, equal):
                return False
        for choices in self._alternatives:
            if not any(choice.matches(metadata, equal) for choice in choices):
                return False
        return True


def _parse_conditions(path: str, value: object, where: str) -> list[_Condition]:
    """Parse what a filter asks of one field: a plain value, or an object of operators."""
    if not isinstance(value, Mapping):
        return [_Condition(path, "eq", value)]
    if not value:
        raise Invalid(f"{where} has no operator. Give a value, or one of {', '.join(_OPERATORS)}.")
    conditions = []
    for key, wanted in value.items():
        name = str(key).removeprefix("$")
        if name not in _OPERATORS:
            raise Invalid(
                f"{where} has an unknown operator. Use one of {', '.join(_OPERATORS)};"
                " reach a nested field with a dotted path."
            )
        if name == "in" and not isinstance(wanted, list | tuple):
            raise Invalid(f"{where} has an `in`, which takes a list.")
        if name in _COMPARISONS and not (isinstance(wanted, str) or _is_number(wanted)):
            raise Invalid(f"{where} has a `{name}`, which takes a number or a string.")
        conditions.append(_Condition(path, name, wanted))
    return conditions


def _check_size(raw: object) -> None:
    """Refuse a filter that is too large or too deep. Goes level by level, without recursion."""
    level = [raw]
    leaves = 0
    for _ in range(MAX_DEPTH + 1):
        children: list[object] = []
        for value in level:
            if not isinstance(value, Mapping | list | tuple) or not value:
                leaves += 1
            elif isinstance(value, Mapping):
                children.extend(value.values())
            else:
                children.extend(value)
        if leaves + len(children) > MAX_CONDITIONS:
            raise TooLarge(f"A metadata filter may hold {MAX_CONDITIONS} values. Split the search.")
        if not children:
            return
        level = children
    raise TooLarge(f"A metadata filter may be nested {MAX_DEPTH} deep. Flatten it.")


def _value_at(value: object, path: str) -> Any:
    """Return the value at a dotted path. A key that itself has dots wins over a nested one."""
    while isinstance(value, Mapping):
        if path in value:
            return value[path]
        key, dot, path = path.partition(".")
        if not dot:
            break
        value = value.get(key)
    return _ABSENT


def _is_number(value: object) -> bool:
    if isinstance(value, float):
        return not math.isnan(value)
    return type(value) is int  # which excludes a bool


def _as_time(value: object) -> datetime | None:
    """Return an ISO 8601 date or time as a moment. One without an offset is in UTC."""
    if not isinstance(value, str) or not _TIME.fullmatch(value):
        return None
    try:
        moment = datetime.fromisoformat(value.upper())
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC)


def _comparable(stored: object, wanted: object) -> bool:
    if isinstance(wanted, str):
        return isinstance(stored, str)
    return _is_number(stored)


def _same(stored: Any, wanted: Any, equal: Equal) -> bool:
    """Compare as JSON values: 1 equals 1.0, and neither equals true."""
    if stored is _ABSENT:
        return False
    if isinstance(wanted, str):
        if isinstance(stored, Mapping | list | int | float | None):
            return False
        return equal(stored, wanted)
    if isinstance(wanted, list | tuple):
        return _same_list(stored, wanted, equal)
    if isinstance(wanted, Mapping):
        return _same_object(stored, wanted, equal)
    if _is_number(wanted):
        return _is_number(stored) and stored == wanted
    return stored is wanted


def _same_list(stored: Any, wanted: Sequence[Any], equal: Equal) -> bool:
    if not isinstance(stored, list | tuple) or len(stored) != len(wanted):
        return False
    return all(_same(one, other, equal) for one, other in zip(stored, wanted, strict=True))


def _same_object(stored: Any, wanted: Mapping[str, Any], equal: Equal) -> bool:
    if not isinstance(stored, Mapping) or stored.keys() != wanted.keys():
        return False
    return all(_same(stored[key], wanted[key], equal) for key in wanted)
