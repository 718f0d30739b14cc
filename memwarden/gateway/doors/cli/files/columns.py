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
    finish: Callable[[Json], Json]  # from converted values to the fields of a row
    skipped: frozenset[str] = frozenset()
    objects: frozenset[str] = frozenset()  # fields that may be spread over columns named FIELD.KEY
    literal: frozenset[str] = frozenset()  # ids, which a spreadsheet must not have reformatted
    keyed: Callable[[Json], Json] = dict  # from a row's fields to what its key is a digest of


def _fold(name: str) -> str:
    """Case, spacing and punctuation do not matter in a name."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\W_]+", "", folded) or name.strip()


class Columns:
    """The column names of one layout, with those that the user has renamed or left out."""

    def __init__(self, layout: Layout, options: ReadOptions) -> None:
        self._layout = layout
        self._known = _known_names(layout)
        self._ignored = _ignored_names(options)
        self._renamed = _new_names(options)
        self.literal = layout.literal
        self.target = lru_cache(maxsize=1024)(self._target)
        self.needed = " and ".join(group[0] for group in layout.required)
        for new in self._renamed.values():
            if self._field(new) is None:
                raise Invalid(f"--rename-columns must rename to one of: {', '.join(layout.fields)}")

    def _target(self, name: str) -> str | None:
        """The field for a name: empty if it is to be left out, None if it is unknown."""
        folded = _fold(name)
        if folded in self._ignored:
            return ""
        return self._field(self._renamed.get(folded, name))

    def _field(self, name: str) -> str | None:
        parent, _, key = name.partition(".")
        key = key.strip()
        if not key or _fold(parent) not in self._layout.objects:
            return self._known.get(_fold(name))
        if _fold(parent) in self._ignored:
            return ""
        if not parent.islower():  # a key keeps its case, unless the whole header was capitalised
            key = key.lower()
        return f"{_fold(parent)}.{key}"

    def missing(self, names: Iterable[str]) -> str | None:
        """The first required field that none of these names stands for."""
        present = set(map(self.target, names))
        for group in self._layout.required:
            if present.isdisjoint(group):
                return group[0]
        return None

    def check_header(self, names: list[str]) -> None:
        """Refuse a header with a missing, unknown or repeated column."""
        field = self.missing(names)
        if field:
            fix = f"add it, or point to it with --rename-columns OLD={field}"
            if field == "type":
                fix += ", or give the type of all rows with --type"
            raise Invalid(f"the header has no column {field}; {fix}")
        self.resolve(names)

    def resolve(self, names: Iterable[str]) -> dict[str, str]:
        """Each field, and the name that it has in the file."""
        fields: dict[str, str] = {}
        unknown = {}
        for number, name in enumerate(names, 1):
            field = self.target(name)
            if field is None:
                unknown[number] = name
            elif field in fields:
                raise Invalid(
                    f"two columns stand for {field.partition('.')[0]}; "
                    "remove one, or use --ignore-columns"
                )
            elif field:
                fields[field] = name
        if unknown:
            raise Invalid(self._explain_unknown(unknown))
        return fields

    def _explain_unknown(self, unknown: dict[int, str]) -> str:
        labels = []
        for number, name in unknown.items():
            label = f"number {number}"  # a key that looks like a value is not repeated
            if _NAME_LIKE.fullmatch(name):
                label = f'"{name}"'
            labels.append(label)
            close = get_close_matches(_fold(name), self._known, 1, 0.8)
            # Keeping a misspelt column as metadata could leave a memory less protected.
            if close and self._known[close[0]]:
                return (
                    f"unknown column {label}; did you mean {self._known[close[0]]}? "
                    "Correct it, or use --rename-columns or --ignore-columns"
                )
        example = "FIELD"
        if "metadata" in self._layout.objects:
            example = "metadata.NAME"
        return (
            f"unknown column {', '.join(labels[:10])}; leave it out with --ignore-columns NAME, "
            f"or keep it with --rename-columns NAME={example}"
        )


def _known_names(layout: Layout) -> dict[str, str]:
    known = {_fold(name): name for name in layout.fields}
    for alias, name in layout.aliases.items():
        known[_fold(alias)] = name
    for name in layout.skipped:
        known[_fold(name)] = ""
    return known


def _ignored_names(options: ReadOptions) -> set[str]:
    ignored = set()
    for given in options.ignore_columns:
        ignored.add(_fold(given))
        ignored.update(map(_fold, given.split(",")))
    return ignored


def _new_names(options: ReadOptions) -> dict[str, str]:
    renamed = {}
    for given in options.rename_columns:
        for pair in _PAIR.findall(given) or [given]:
            old, _, new = pair.rpartition("=")
            renamed[_fold(old)] = new
    return renamed
