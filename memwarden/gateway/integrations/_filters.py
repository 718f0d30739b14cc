"""A LangGraph filter, split in two.

The gateway tests equality of strings, which it can do behind a token. The rest is tested here.
"""

import operator
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from memwarden.errors import Invalid
from memwarden.gateway.integrations._support import holds_tokens
from memwarden.model import Json

_RANGES = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
_OPERATORS = ("$eq", "$ne", *_RANGES)


class UnknownOperator(Invalid, ValueError):
    """A ValueError too, as LangGraph's own stores raise."""


class _Condition(NamedTuple):
    path: tuple[str, ...]
    operator: str
    wanted: Any

    def gateway_can_test(self) -> bool:
        """Whether it compares strings for equality, at a path that the gateway can name."""
        if self.operator in _RANGES or holds_tokens(self.wanted):
            return False
        if "." in "".join(self.path[:-1]):  # the gateway takes only a last key with its dots
            return False
        if isinstance(self.wanted, list):
            return all(isinstance(part, str) for part in self.wanted)
        return isinstance(self.wanted, str)

    def as_metadata_filter(self) -> Json:
        """The same condition in the gateway's terms."""
        return {".".join(("value", *self.path)): {self.operator: self.wanted}}

    def holds(self, value: Any) -> bool:
        """Whether an item's value meets the condition."""
        for key in self.path:
            if not isinstance(value, dict):
                return False
            value = _member(value, key)
        if self.operator == "$eq":
            return bool(value == self.wanted)
        if self.operator == "$ne":
            return bool(value != self.wanted)
        try:
            return bool(_RANGES[self.operator](float(value), self.wanted))
        except (TypeError, ValueError):  # absent, or no number
            return False


class ValueFilter:
    """The `filter` of a search. `for_gateway` has the metadata filters that the gateway applies."""

    def __init__(self, raw: Mapping[str, Any] | None) -> None:
        self.for_gateway: list[Json] = []
        self._rest: list[_Condition] = []
        for key, wanted in (raw or {}).items():
            for condition in _conditions((key,), wanted):
                if condition.gateway_can_test():
                    self.for_gateway.append(condition.as_metadata_filter())
                else:
                    self._rest.append(condition)

    def passes(self, value: Json) -> bool:
        """Whether a value that passed `for_gateway` passes the rest."""
        return all(condition.holds(value) for condition in self._rest)


def _member(value: Json, path: str) -> Any:
    """Dots reach into an object, as in LangGraph's SQL stores, unless a key has them itself."""
    if path in value:
        return value[path]
    key, dot, rest = path.partition(".")
    if dot and isinstance(value.get(key), dict):
        return _member(value[key], rest)
    return None


def _conditions(path: tuple[str, ...], wanted: Any) -> Iterator[_Condition]:
    if isinstance(wanted, tuple):
        wanted = list(wanted)
    if not isinstance(wanted, Mapping):
        yield _Condition(path, "$eq", wanted)
    elif any(key.startswith("$") for key in wanted):
        for name, operand in wanted.items():
            yield _with_operator(path, name, operand)
    else:
        for key, inner in wanted.items():
            yield from _conditions((*path, key), inner)


def _with_operator(path: tuple[str, ...], name: str, operand: Any) -> _Condition:
    if name not in _OPERATORS:
        raise UnknownOperator(
            f"Unsupported operator in the filter. Use one of {', '.join(_OPERATORS)}."
        )
    if name not in _RANGES:
        return _Condition(path, name, operand)
    try:
        return _Condition(path, name, float(operand))
    except (TypeError, ValueError):
        raise UnknownOperator(f"`{name}` in a filter takes a number.") from None
