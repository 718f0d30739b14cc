"""Which field a column's name, or a JSON key, stands for."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

from memwarden.errors import Invalid
from memwarden.gateway.doors.cli.files.options import ReadOptions
from memwarden.model import Json

Convert = Callable[[Any, ReadOptions], Any]

_PAIR = re.compile(r"(.+?=[^,=]+)(?:,|$)")  # of OLD=NEW,OLD=NEW
_NAME_LIKE = re.compile(r"[^\W\d](?:[^\W\d]|[ ./()-]){0,38}\d{0,2}")


@dataclass(frozen=True, slots=True)
class Layout:
    """One kind of file."""

    fields: Mapping[str, Convert]
    aliases: Mapping[str, str]
    required: tuple[tuple[str, ...], ...]  # a header needs one name of each group
    wrappers: frozenset[str]  # keys under which a JSON object may hold the rows
    finish: Callable[
        [Json], Json
    ]  # converted values to the fields of a row; `id` goes into the key only
    skipped: frozenset[str] = frozenset()
    objects: frozenset[str] = frozenset()  # fields that may be spread over columns named FIELD.KEY
    literal: frozenset[str] = frozenset()  # ids, which a spreadsheet must not have reformatted


def _fold(name: str) -> str:
    """Case, spacing and punctuation do not matter in a name."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold()) or name.strip()


class Columns:
    def __init__(self, layout: Layout, options: ReadOptions) -> None:
        self._layout = layout
        self.literal = layout.literal
        self._known = {_fold(name): name for name in layout.fields}
        self._known |= {_fold(alias): name for alias, name in layout.aliases.items()}
        self._known |= {_fold(name): "" for name in layout.skipped}
        self._ignored = {
            _fold(name) for names in options.ignore_columns for name in (names, *names.split(","))
        }
        pairs = [
            pair.rpartition("=")
            for given in options.rename_columns
            for pair in _PAIR.findall(given) or [given]
        ]
        self._renamed = {_fold(old): new for old, _, new in pairs}
        self.target = lru_cache(maxsize=1024)(self._target)
        self.needed = " and ".join(group[0] for group in layout.required)
        if any(self._field(new) is None for new in self._renamed.values()):
            raise Invalid(f"--rename-columns must rename to one of: {', '.join(layout.fields)}")

    def _target(self, name: str) -> str | None:
        """The field for a name: empty if it is to be left out, None if it is unknown."""
        folded = _fold(name)
        return "" if folded in self._ignored else self._field(self._renamed.get(folded, name))

    def _field(self, name: str) -> str | None:
        parent, _, key = name.partition(".")
        if _fold(parent) in self._layout.objects and key.strip():
            if _fold(parent) in self._ignored:
                return ""
            # A key keeps its case, unless the whole header was capitalised.
            return f"{_fold(parent)}.{key.strip() if parent.islower() else key.strip().lower()}"
        return self._known.get(_fold(name))

    def missing(self, names: Iterable[str]) -> str | None:
        present = {self.target(name) for name in names}
        return next(
            (group[0] for group in self._layout.required if present.isdisjoint(group)), None
        )

    def check_header(self, names: list[str]) -> None:
        if field := self.missing(names):
            fix = f"add it, or point to it with --rename-columns OLD={field}"
            if field == "type":
                fix += ", or give the type of all rows with --type"
            raise Invalid(f"the header has no column {field}; {fix}")
        self.resolve(names)

    def resolve(self, names: Iterable[str]) -> dict[str, str]:
        """Each field, and the name that it has in the file."""
        fields: dict[str, str] = {}
        unknown = []
        misspelt = ""
        for number, name in enumerate(names, 1):
            field = self.target(name)
            if field is None:  # a key that looks like a value is not repeated
                unknown.append(f'"{name}"' if _NAME_LIKE.fullmatch(name) else f"number {number}")
                for near in get_close_matches(_fold(name), self._known, 1, 0.8):
                    misspelt = misspelt or (
                        self._known[near] and f"{unknown[-1]}; did you mean {self._known[near]}?"
                    )
            elif field in fields:
                raise Invalid(
                    f"two columns stand for {field.partition('.')[0]}; remove one, or use --ignore-columns"
                )
            elif field:
                fields[field] = name
        if misspelt:  # keeping it as metadata could leave a memory less protected than was meant
            raise Invalid(
                f"unknown column {misspelt} Correct it, or use --rename-columns or --ignore-columns"
            )
        if unknown:
            example = "metadata.NAME" if "metadata" in self._layout.objects else "FIELD"
            raise Invalid(
                f"unknown column {', '.join(unknown[:10])}; leave it out with --ignore-columns NAME, "
                f"or keep it with --rename-columns NAME={example}"
            )
        return fields
