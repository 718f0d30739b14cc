"""Marks, which are stored, and tokens, which are shown.

A stored string has a mark where each detected value stood: U+FDD0, the type, a colon, the value's
slot in the record's token map, U+FDD1. A U+FDD0 that the user typed is stored as an empty mark. A
token such as {{PERSON_1}} exists only in a response, so one that a user types is just text.
"""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any

OPEN = "\ufdd0"
CLOSE = "\ufdd1"
MARK = re.compile(f"{OPEN}(?:([A-Z0-9_]+):([0-9]+))?{CLOSE}")
TOKEN = re.compile(r"\{\{([A-Z][A-Z0-9_]{0,63}_[1-9][0-9]{0,8})\}\}")
ERASED = "ERASED"
ERASED_MARK = f"{OPEN}{ERASED}:0{CLOSE}"
ERASED_TOKEN = "{{ERASED}}"  # noqa: S105
TYPED_OPEN = OPEN + CLOSE
_SMALLEST_IDENTIFYING_NUMBER = 1000


def mark(token_type: str, slot: int) -> str:
    """Return the mark for the value in a slot of the record's token map."""
    return f"{OPEN}{token_type}:{slot}{CLOSE}"


def type_of(name: str) -> str:
    """Return the type in a token's name, such as GOV_ID in GOV_ID_2."""
    return name.rpartition("_")[0]


def fill(marked: str, show: Callable[[str, int], str]) -> str:
    """Replace each mark with `show(type, slot)`."""
    if OPEN not in marked:
        return marked

    def replace(match: re.Match[str]) -> str:
        token_type, slot = match.groups()
        if token_type is None:  # the user typed this character
            return OPEN
        if token_type == ERASED:
            return ERASED_TOKEN
        return show(token_type, int(slot))

    return MARK.sub(replace, marked)


def bare(marked: str) -> str:
    """Each mark as its type alone, such as {{PERSON}}: the form that is embedded and indexed."""
    return fill(marked, lambda token_type, _: f"{{{{{token_type}}}}}")


def slots(marked: str) -> list[int]:
    """Return the slot of each marked value, in order."""
    found = []
    for token_type, slot in MARK.findall(marked):
        if token_type and token_type != ERASED:
            found.append(int(slot))
    return found


def strings(value: Any, key: str | None = None) -> Iterator[tuple[str | int, str | None, bool]]:
    """Everything in a JSON value that could identify someone, as (item, the key above it, whether
    it is a key).
    """
    if isinstance(value, dict):
        for name, inner in value.items():
            yield name, None, True
            yield from strings(inner, name)
    elif isinstance(value, list):
        for inner in value:
            yield from strings(inner, key)
    else:
        item = _identifying(value)
        if item is not None:
            yield item, key, False


def map_strings(value: Any, change: Callable[[Any], Any]) -> Any:
    """Copy a JSON value, applying `change` to all that `strings` yields, in the same order."""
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
    if item is None:
        return value
    new_item = change(item)
    if new_item == item:
        return value  # so that an unchanged float stays a float
    return new_item


def _identifying(value: Any) -> str | int | None:
    """A string, or a long whole number, also one that a data frame has made a float."""
    if isinstance(value, str):
        return value
    is_whole = type(value) is int or (type(value) is float and value.is_integer())
    if is_whole and _SMALLEST_IDENTIFYING_NUMBER <= value < 2**63:
        return int(value)
    return None


class Numbering:
    """Tokens by type, in order of first appearance.

    One value has one token, and no token has two meanings.
    """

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
            self.last[token_type] = number
            self.names[token_type, identity] = f"{token_type}_{number}"
        return self.names[token_type, identity]

    def is_given(self, name: str) -> bool:
        """Return whether this numbering has already given the token to a value."""
        token_type, _, number = name.rpartition("_")
        return int(number) <= self.last.get(token_type, 0) and name not in self.typed

    def skip_typed(self, text: str) -> set[str]:
        """Keep clear of the tokens typed in a text. Returns those for which it is too late."""
        typed = set(TOKEN.findall(text))
        given = set(filter(self.is_given, typed))
        self.typed |= typed - given
        return given
