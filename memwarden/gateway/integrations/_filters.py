"""A LangGraph filter, split in two: equality, which the gateway can test behind a token, and the rest."""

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

    def for_gateway(self) -> Json | None:
        parts = self.wanted if isinstance(self.wanted, list) else [self.wanted]
        if self.operator in _RANGES or holds_tokens(self.wanted) or "." in "".join(self.path):
            return None
        if not all(isinstance(part, str) for part in parts):
            return None
        return {".".join(("value", *self.path)): {self.operator: self.wanted}}

    def holds(self, value: Any) -> bool:
        for key in self.path:
            if not isinstance(value, dict):
                return False
            value = value.get(key)
        if self.operator not in _RANGES:
            return bool(value == self.wanted) == (self.operator == "$eq")
        try:
            return bool(_RANGES[self.operator](float(value), self.wanted))
        except (TypeError, ValueError):  # absent, or no number
            return False


class ValueFilter:
    def __init__(self, raw: Mapping[str, Any] | None) -> None:
        conditions = [
            one for key, wanted in (raw or {}).items() for one in _conditions((key,), wanted)
        ]
        self.for_gateway = [pushed for one in conditions if (pushed := one.for_gateway())]
        self._rest = [one for one in conditions if one.for_gateway() is None]

    def passes(self, value: Json) -> bool:
        """Whether a value that passed `for_gateway` passes the rest."""
        return all(condition.holds(value) for condition in self._rest)


def _conditions(path: tuple[str, ...], wanted: Any) -> Iterator[_Condition]:
    if not isinstance(wanted, Mapping):
        yield _Condition(path, "$eq", list(wanted) if isinstance(wanted, tuple) else wanted)
    elif not any(key.startswith("$") for key in wanted):
        for key, inner in wanted.items():
            yield from _conditions((*path, key), inner)
    else:
        for name, operand in wanted.items():
            if name not in _OPERATORS:
                raise UnknownOperator(
                    f"Unsupported operator in the filter. Use one of {', '.join(_OPERATORS)}."
                )
            try:
                yield _Condition(path, name, float(operand) if name in _RANGES else operand)
            except (TypeError, ValueError):
                raise UnknownOperator(f"`{name}` in a filter takes a number.") from None
