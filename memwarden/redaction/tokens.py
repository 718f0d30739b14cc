"""Marks, which are stored, and tokens, which are shown.

A stored string has a mark where each detected value stood: U+FDD0, the type, a colon, the value's slot in the record's
token map, U+FDD1. A U+FDD0 that the user typed is stored as an empty mark. A token such as {{PERSON_1}} exists only in
a response, so one that a user types is just text.
"""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any

OPEN, CLOSE = "\ufdd0", "\ufdd1"
MARK = re.compile(f"{OPEN}(?:([A-Z0-9_]+):([0-9]+))?{CLOSE}")
TOKEN = re.compile(r"\{\{([A-Z][A-Z0-9_]{0,63}_[1-9][0-9]{0,8})\}\}")
ERASED = "ERASED"
ERASED_MARK = f"{OPEN}{ERASED}:0{CLOSE}"
ERASED_TOKEN = "{{ERASED}}"  # noqa: S105
TYPED_OPEN = OPEN + CLOSE
_SMALLEST_IDENTIFYING_NUMBER = 1000


def mark(token_type: str, slot: int) -> str:
    return f"{OPEN}{token_type}:{slot}{CLOSE}"


def fill(marked: str, show: Callable[[str, int], str]) -> str:
    """Replace each mark with `show(type, slot)`."""

    def one(match: re.Match[str]) -> str:
        if match[1] is None:
            return OPEN
        return ERASED_TOKEN if match[1] == ERASED else show(match[1], int(match[2]))

    return MARK.sub(one, marked) if OPEN in marked else marked


def bare(marked: str) -> str:
    """Each mark as its type alone, such as {{PERSON}}: the form that is embedded and indexed."""
    return fill(marked, lambda token_type, _: f"{{{{{token_type}}}}}")


def slots(marked: str) -> list[int]:
    return [int(slot) for token_type, slot in MARK.findall(marked) if token_type and token_type != ERASED]


def strings(value: Any, key: str | None = None) -> Iterator[tuple[str | int, str | None, bool]]:
    """Everything in a JSON value that could identify someone, as (item, the key above it, whether it is a key)."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield name, None, True
            yield from strings(inner, name)
    elif isinstance(value, list):
        for inner in value:
            yield from strings(inner, key)
    elif (item := _identifying(value)) is not None:
        yield item, key, False


def map_strings(value: Any, change: Callable[[Any], Any]) -> Any:
    """A copy of a JSON value with `change` applied to all that `strings` yields, in the same order."""
    if isinstance(value, dict):
        changed: dict[str, Any] = {}
        for name, inner in value.items():
            new_name = str(change(name))
            if new_name in changed:  # two spellings of one value: neither entry may be lost
                new_name = f"{new_name} ({len(changed) + 1})"
            changed[new_name] = map_strings(inner, change)
        return changed
    if isinstance(value, list):
        return [map_strings(inner, change) for inner in value]
    item = _identifying(value)
    return value if item is None or (new := change(item)) == item else new


def _identifying(value: Any) -> str | int | None:
    """A string, or a long whole number, also one that a data frame has made a float."""
    if isinstance(value, str):
        return value
    is_whole = type(value) is int or (type(value) is float and value.is_integer())
    return int(value) if is_whole and _SMALLEST_IDENTIFYING_NUMBER <= value < 2**63 else None


class Numbering:
    """Tokens by type, in order of first appearance. One value has one token, and no token has two meanings."""

    def __init__(self, last: dict[str, int] | None = None, typed: Iterable[str] = ()) -> None:
        self.last = last or {}  # the highest number used, by type
        self.typed = set(typed)  # names that users typed, which numbering skips
        self.names: dict[Hashable, str] = {}

    def name(self, token_type: str, identity: Hashable) -> str:
        """The token without its braces."""
        if (token_type, identity) not in self.names:
            number = self.last.get(token_type, 0) + 1
            while f"{token_type}_{number}" in self.typed:
                number += 1
            name = f"{token_type}_{number}"
            self.last[token_type], self.names[token_type, identity] = number, name
        return self.names[token_type, identity]

    def is_given(self, name: str) -> bool:
        token_type, _, number = name.rpartition("_")
        return int(number) <= self.last.get(token_type, 0) and name not in self.typed

    def skip_typed(self, text: str) -> set[str]:
        """Keep clear of the tokens typed in a text. Returns those for which it is too late."""
        typed = set(TOKEN.findall(text))
        given = set(filter(self.is_given, typed))
        self.typed |= typed - given
        return given
