"""A table of lists that is parsed only where it is read, so that its length costs almost nothing.

Packed, it is the members of a JSON object, each after a line break. Compact JSON holds no other.
"""

from collections.abc import Iterator, MutableMapping
from typing import Any

import orjson

_READ_ONE_BY_ONE = 64  # past this many, parsing all is cheaper than searching


class PackedTable(MutableMapping[str, list[Any]]):
    """Made from what `packed` gave, or from a dict. Its lists may be changed in place."""

    def __init__(self, stored: str | dict[str, list[Any]]) -> None:
        self._text = ""
        self._parsed: dict[str, list[Any]] = {}  # these override the text
        if isinstance(stored, str):
            self._text = stored
        else:
            self._parsed = stored

    def packed(self) -> str:
        """The table as text, which stays the same while the table does."""
        self._parse_all_if_cheaper()
        text = self._text
        added = []
        for key, value in self._parsed.items():
            member = orjson.dumps({key: value})[1:-1].decode()
            start, end = _find(text, key)
            if start == end:
                added.append("\n" + member)
            else:
                text = text[:start] + member + text[end:]
        return text + "".join(added)

    def __getitem__(self, key: str) -> list[Any]:
        self._parse_all_if_cheaper()
        if key not in self._parsed:
            start, end = _find(self._text, key)
            self._parsed |= orjson.loads("{" + self._text[start:end] + "}")
        return self._parsed[key]

    def __setitem__(self, key: str, value: list[Any]) -> None:
        self._parsed[key] = value

    def __delitem__(self, key: str) -> None:
        del self._parse_all()[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._parse_all())

    def __len__(self) -> int:
        return len(self._parse_all())

    def _parse_all_if_cheaper(self) -> None:
        if len(self._parsed) > _READ_ONE_BY_ONE:
            self._parse_all()

    def _parse_all(self) -> dict[str, list[Any]]:
        if self._text:
            members = self._text[1:].replace("\n", ",")
            self._parsed = orjson.loads("{" + members + "}") | self._parsed
            self._text = ""
        return self._parsed


def _find(text: str, key: str) -> tuple[int, int]:
    """Where a key's member lies. The range is empty if there is none."""
    start = text.find(f"\n{orjson.dumps(key).decode()}:") + 1
    if not start:
        return 0, 0
    end = text.find("\n", start)
    if end < 0:
        end = len(text)
    return start, end
