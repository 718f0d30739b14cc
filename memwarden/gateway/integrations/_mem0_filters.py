"""mem0's `filters`, split in two.

The gateway tests equality and ranges of metadata, also behind a token. The rest is tested here,
on a result as it is shown.
"""

import operator
import warnings
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, date, datetime
from typing import Any

from memwarden.gateway.integrations._mem0_arguments import IDS, WrongArgument, checked_ids
from memwarden.gateway.integrations._support import all_of, holds_tokens
from memwarden.model import Json

# Whether the gateway finds a result's memory with a metadata filter.
Lookup = Callable[[Json, Json], bool]
Test = Callable[[Json, Lookup], bool]
Condition = Json | Test  # a metadata filter of the gateway, or a test to make here

_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "eq": operator.eq,
    "ne": operator.ne,
    "gt": operator.gt,
    "gte": operator.ge,
    "lt": operator.lt,
    "lte": operator.le,
    "in": lambda value, choices: value in choices,
}
_SUBSTRINGS = ("contains", "icontains")
_TIMES = ("created_at", "updated_at")
_OF_RESULT = {"data": "memory", "hash": "hash", "user_id": "user_id"} | {t: t for t in _TIMES}


class Filters:
    """`ids` as they were given, `metadata` for the gateway, and `tests` for what is left."""

    def __init__(self, raw: Json | None) -> None:
        self.ids: Json = {}
        conditions: list[Condition] = []
        for name, value in _flattened(raw or {}):
            if name not in IDS or (value == "*" and name != "user_id"):
                conditions.append(_condition(name, value))
            elif name in self.ids:
                raise WrongArgument(
                    "`filters` may give each of `user_id`, `agent_id` and `run_id` once."
                )
            else:
                self.ids[name] = value
        for name, value in checked_ids(**self.ids).items():
            if name != "user_id":
                conditions.append({name: value})
        self.metadata = all_of([one for one in conditions if isinstance(one, dict)])
        self.tests = [one for one in conditions if not isinstance(one, dict)]

    def passes(self, result: Json, lookup: Lookup) -> bool:
        """Whether a result that passed `metadata` passes the rest."""
        return all(test(result, lookup) for test in self.tests)


def _flattened(filters: object) -> Iterator[tuple[str, Any]]:
    """The conditions that must all hold, with each AND resolved."""
    if not isinstance(filters, Mapping):
        raise _unsupported()
    for name, value in filters.items():
        if name != "AND":
            yield name, value
        elif isinstance(value, list):
            for inner in value:
                yield from _flattened(inner)
        else:
            raise _unsupported()


def _condition(name: str, value: Any) -> Condition:
    if name in ("OR", "NOT"):
        return _alternatives(name, value)
    if value == "*":
        return lambda result, _: _value_of(result, name) is not None
    if isinstance(value, list):
        value = {"in": value}
    if not isinstance(value, Mapping):
        value = {"eq": value}
    if not value:
        raise _unsupported()
    conditions = []
    for operation, operand in value.items():
        if operation in ("in", "nin") and not isinstance(operand, list):
            raise _unsupported()
        if operation == "nin":
            conditions += [_comparison(name, "ne", excluded) for excluded in operand]
        else:
            conditions.append(_comparison(name, operation, operand))
    return _every(conditions)


def _alternatives(name: str, choices: Any) -> Condition:
    if not isinstance(choices, list) or not choices:
        raise _unsupported()
    conditions = []
    for choice in choices:
        conditions.append(_every([_condition(*pair) for pair in _flattened(choice)]))
    if name == "OR" and all(isinstance(one, dict) for one in conditions):
        return {"or": conditions}

    def test(result: Json, lookup: Lookup) -> bool:
        one_holds = any(_holds(one, result, lookup) for one in conditions)
        return one_holds == (name == "OR")

    return test


def _every(conditions: list[Condition]) -> Condition:
    for_gateway = [one for one in conditions if isinstance(one, dict)]
    if len(for_gateway) == len(conditions):
        return all_of(for_gateway)
    return lambda result, lookup: all(_holds(one, result, lookup) for one in conditions)


def _holds(condition: Condition, result: Json, lookup: Lookup) -> bool:
    if isinstance(condition, dict):
        return lookup(result, condition)
    return condition(result, lookup)


def _comparison(name: str, operation: str, operand: Any) -> Condition:
    if operation in _SUBSTRINGS and isinstance(operand, str):
        return lambda result, _: _contains(_value_of(result, name), operand, operation)
    if operation not in _COMPARISONS:
        raise _unsupported()
    if name not in _OF_RESULT:
        return {name: {operation: operand}}
    compare = _COMPARISONS[operation]
    if name not in _TIMES:
        if operation not in ("eq", "ne", "in"):
            raise _unsupported()
        return lambda result, _: bool(compare(_compared(_value_of(result, name)), operand))
    if operation == "in":
        moments = [_moment(one) for one in operand]
        return lambda result, _: _moment(result[name]) in moments
    moment = _moment(operand)
    return lambda result, _: bool(compare(_moment(result[name]), moment))


def _value_of(result: Json, name: str) -> Any:
    if name in _OF_RESULT:
        return result.get(_OF_RESULT[name])
    fields = result | (result["metadata"] or {})
    if name in fields:
        return fields[name]
    value: Any = fields
    for key in name.split("."):
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def _contains(value: Any, part: str, operation: str) -> bool:
    if isinstance(value, list):
        return any(_contains(one, part, operation) for one in value)
    if not isinstance(value, str):
        return False
    if part in value or (operation == "icontains" and part.casefold() in value.casefold()):
        return True
    _compared(value)
    return False


def _compared(value: Any) -> Any:
    """The value, with a warning if a token may hide what a filter looks for."""
    if holds_tokens(value):
        warnings.warn(
            "This filter does not look behind tokens, so it may have missed a memory. "
            "Compare a whole metadata value, or use Memory(reveal=True).",
            stacklevel=2,
        )
    return value


def _moment(value: Any) -> datetime:
    """A time without an offset is in UTC, and a date is the start of its day."""
    if isinstance(value, date):
        value = value.isoformat()
    try:
        moment = datetime.fromisoformat(value)
    except (TypeError, ValueError):
        raise WrongArgument(
            "A filter on `created_at` or `updated_at` takes a time such as 2027-03-31T09:00:00Z."
        ) from None
    return moment.replace(tzinfo=moment.tzinfo or UTC)


def _unsupported() -> WrongArgument:
    return WrongArgument(
        f"This filter is not supported. `filters` takes {', '.join(_COMPARISONS)}, nin, contains, "
        "icontains and *, and lists under AND, OR and NOT."
    )
