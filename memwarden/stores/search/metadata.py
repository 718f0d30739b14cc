"""Filters on a memory's metadata. Whatever is not understood is an error: a mistyped filter must not widen a search."""

import math
import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from memwarden.errors import Invalid, TooLarge

MAX_CONDITIONS = 1_000  # each value of an `in` counts as one
MAX_DEPTH = 32

Equal = Callable[[Any, str], bool]

_RANGES = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
_OPERATORS = ("eq", "ne", "in", *_RANGES)
_EITHER = ("or", "$or")
_ABSENT = object()


@dataclass(frozen=True, slots=True)
class _Condition:
    path: str
    operator: str
    wanted: Any

    def holds(self, metadata: Mapping[str, Any], equal: Equal) -> bool:
        stored = _find(metadata, self.path)
        if self.operator in _RANGES:
            alike = isinstance(stored, str) if isinstance(self.wanted, str) else _is_number(stored)
            return alike and bool(_RANGES[self.operator](stored, self.wanted))
        choices = self.wanted if self.operator == "in" else [self.wanted]
        found = any(_same(stored, choice, equal) for choice in choices)
        return found != (self.operator == "ne")


@dataclass(frozen=True, slots=True)
class MetadataFilter:
    """Conditions that must all hold, and alternatives of which one must. Make one with `parse`."""

    _conditions: tuple[_Condition, ...] = field(repr=False)
    _alternatives: tuple[tuple["MetadataFilter", ...], ...] = field(repr=False)

    @classmethod
    def parse(cls, raw: Mapping[str, Any]) -> Self:
        """Raises Invalid, which gives the position of the fault and never a key or a value."""
        _check_size(raw)
        return cls._parse(raw, "The metadata filter")

    @classmethod
    def _parse(cls, raw: object, where: str) -> Self:
        if not isinstance(raw, Mapping) or not all(isinstance(key, str) for key in raw):
            raise Invalid(f"{where} must be an object that maps fields to values or to operators.")
        conditions: list[_Condition] = []
        alternatives = []
        for number, (key, value) in enumerate(raw.items(), 1):
            here = f"{where}, entry {number},"
            if key in _EITHER:
                if not isinstance(value, list | tuple) or not value:
                    raise Invalid(f"{here} is an `or`, which takes a list of one or more filters.")
                alternatives.append(tuple(cls._parse(one, f"{here} choice {n}") for n, one in enumerate(value, 1)))
            elif key.startswith("$"):
                raise Invalid(f"{here} starts with $, but the only operator that joins filters is `or`.")
            else:
                conditions.extend(_conditions(key, value, here))
        return cls(tuple(conditions), tuple(alternatives))

    def matches(self, metadata: Mapping[str, Any] | None, equal: Equal = operator.eq) -> bool:
        """`equal(stored, wanted)` decides when a string is wanted and a string or an opaque object is stored."""
        return all(condition.holds(metadata or {}, equal) for condition in self._conditions) and all(
            any(choice.matches(metadata, equal) for choice in choices) for choices in self._alternatives
        )


def _conditions(path: str, value: object, where: str) -> Iterator[_Condition]:
    if not isinstance(value, Mapping):
        value = {"eq": value}
    if not value:
        raise Invalid(f"{where} has no operator. Give a value, or one of {', '.join(_OPERATORS)}.")
    for key, wanted in value.items():
        name = str(key).removeprefix("$")
        if name not in _OPERATORS:
            raise Invalid(
                f"{where} has an unknown operator. Use one of {', '.join(_OPERATORS)};"
                " reach a nested field with a dotted path."
            )
        if name == "in" and not isinstance(wanted, list | tuple):
            raise Invalid(f"{where} has an `in`, which takes a list.")
        if name in _RANGES and not (isinstance(wanted, str) or _is_number(wanted)):
            raise Invalid(f"{where} has a `{name}`, which takes a number or a string.")
        yield _Condition(path, name, wanted)


def _check_size(raw: object) -> None:
    level, leaves = [raw], 0
    for _ in range(MAX_DEPTH + 1):
        nested = [value for value in level if isinstance(value, Mapping | list | tuple) and value]
        leaves += len(level) - len(nested)
        level = [child for value in nested for child in (value.values() if isinstance(value, Mapping) else value)]
        if leaves + len(level) > MAX_CONDITIONS:
            raise TooLarge(f"A metadata filter may hold {MAX_CONDITIONS} values. Split the search.")
        if not level:
            return
    raise TooLarge(f"A metadata filter may be nested {MAX_DEPTH} deep. Flatten it.")


def _find(value: object, path: str) -> Any:
    """The value at a dotted path. A key that itself has dots wins over the nested reading."""
    while isinstance(value, Mapping):
        if path in value:
            return value[path]
        key, dot, path = path.partition(".")
        value = value.get(key) if dot else None
    return _ABSENT


def _is_number(value: object) -> bool:
    return not math.isnan(value) if isinstance(value, float) else type(value) is int


def _same(stored: Any, wanted: Any, equal: Equal) -> bool:
    """Equality of JSON values: 1 is 1.0, and neither is true."""
    if stored is _ABSENT:
        return False
    if isinstance(wanted, str):
        return not isinstance(stored, Mapping | list | int | float | None) and equal(stored, wanted)
    if isinstance(wanted, list | tuple):
        alike = isinstance(stored, list | tuple) and len(stored) == len(wanted)
        return alike and all(_same(one, other, equal) for one, other in zip(stored, wanted, strict=True))
    if isinstance(wanted, Mapping):
        alike = isinstance(stored, Mapping) and stored.keys() == wanted.keys()
        return alike and all(_same(stored[key], wanted[key], equal) for key in wanted)
    return _is_number(stored) and stored == wanted if _is_number(wanted) else stored is wanted
