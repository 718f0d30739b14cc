"""One cell, or one JSON value, to its JSON type. None means empty. Ranges and choices are the pipeline's to check."""

import re
import unicodedata
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from memwarden.errors import Invalid
from memwarden.gateway.doors.cli.files.documents import parse
from memwarden.gateway.doors.cli.files.options import ReadOptions
from memwarden.identifiers import is_placeholder

_NULLS = frozenset({"null", "none", "nan", "nat", "na", "n/a", "#n/a", "\\n", "-"})
_LOST_ID = re.compile(r"\d[.,]\d+[Ee]\+\d+|\d+\.0|NULL|\\N|#?N/A|#(?:REF|VALUE)!|#NAME\?")
_INVISIBLE = re.compile("[\x00-\x1f\u200b\ufeff]")
_NUMBER = re.compile(
    r"([+-]?(?:\d{1,20}(?:[.,]\d{0,30})?|[.,]\d{1,30})(?:[eE][+-]?\d{1,2})?)\s?(%?)"
)
_SINGLE_QUOTED_LIST = re.compile(
    r"\[\s*'[^'\"\\]*'(?:\s*,\s*'[^'\"\\]*')*\s*\]"
)  # as a data frame writes one
_ARRAY_ITEM = re.compile(r'"((?:[^"\\]|\\.)*)"|([^\s,{}"\\][^,{}"\\]*)')
_GUID = re.compile(r"\{[0-9A-F]{8}(?:-[0-9A-F]{4}){3}-[0-9A-F]{12}\}")  # as Windows writes one
_TRUTH = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "x", "wahr", "ja", "vrai", "oui"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "falsch", "nein", "faux", "non"), False),
}


def is_null(value: Any) -> bool:
    """Whether this is an export's way to write an empty cell. Not for text or ids, where these are values."""
    return isinstance(value, str) and value.strip().lower() in _NULLS


def text(value: Any, _: ReadOptions) -> str:
    if not isinstance(value, str):
        raise Invalid("must be a string; put it in quotes")
    return value


def choice(value: Any, options: ReadOptions) -> str:
    word = unicodedata.normalize("NFKC", text(value, options)).strip().lower().rstrip(".")
    return re.sub(r"[\s-]+", "_", word).replace("organisation", "organization")


def label(value: Any, options: ReadOptions) -> str:
    """An id or a name, letter for letter."""
    if type(value) is int or (type(value) is float and value.is_integer() and abs(value) < 2**53):
        return str(int(value))
    return text(value, options)


def row_id(value: Any, options: ReadOptions) -> str:
    """A source's id for a row. It only tells rows apart, so 7 and a data frame's 7.0 are the same."""
    return re.sub(r"^(\d+)\.0+$", r"\1", label(value, options))


def person(value: Any, options: ReadOptions) -> str:
    """An id that erasure will depend on, so what a spreadsheet or a database left in its place is refused."""
    name = _intact(label(value, options))
    if is_placeholder(name):
        raise Invalid(
            "a placeholder stands where the id should be; give the id. If this is the id, write it in a JSON list"
        )
    if _is_array(name):
        raise Invalid("this is a PostgreSQL array, not one id; write the id without the braces")
    return name


def _intact(name: str) -> str:
    if _LOST_ID.fullmatch(name):
        raise Invalid(
            "an export left a reformatted number or a placeholder where the id was; export the column as text. "
            "If this is the id, write it in a JSON list"
        )
    if _INVISIBLE.search(name):
        raise Invalid(
            "an id has an invisible character in it; remove that, or write the id in a JSON list"
        )
    return name


def number(value: Any, _: ReadOptions) -> float | None:
    """A small number, such as a share or a score: a comma is a decimal comma."""
    if is_null(value):
        return None
    if not (
        found := _NUMBER.fullmatch(
            unicodedata.normalize("NFKC", str(value)).strip().replace("−", "-")
        )
    ):
        raise Invalid("must be a number, such as 0.8")
    return float(Decimal(found[1].replace(",", ".")) / (100 if found[2] else 1))


def count(value: Any, options: ReadOptions) -> int | None:
    if is_null(value):
        return None
    if not re.fullmatch(r"\d{1,18}", digits := label(value, options).strip()):
        raise Invalid("must be a whole number without separators")
    return int(digits)


def flag(value: Any, _: ReadOptions) -> bool | None:
    truth = _TRUTH.get(str(value).strip().lower())
    if truth is None and not is_null(value):
        raise Invalid("must be true or false")
    return truth


def structure(value: Any, _: ReadOptions) -> Any:
    if is_null(value):
        return None
    value = parse(value) if isinstance(value, str) else value
    if not isinstance(value, dict | list):
        raise Invalid('must be a JSON object, such as {"channel": "chat"}')
    return value or None


def nested(value: Any, _: ReadOptions) -> Any:
    """A FIELD.KEY cell. A JSON list or object is read as one; all else stays text, since digits may be an id."""
    if isinstance(value, str) and value.startswith(("[", "{")):
        try:
            return parse(value)
        except Invalid:
            return value
    return value


def people(value: Any, options: ReadOptions) -> list[str]:
    """Subject ids. They may hold any character, so they are never split on a guess."""
    return _list(value, options, splits="", doubts=",;|\n", check=person)


def identifiers(value: Any, options: ReadOptions) -> list[str]:
    """The texts of a cell of names, addresses and numbers, which `split_identifiers` then cuts."""
    listed = _written_as_list(value)
    if listed is not None:
        return [label(item, options) for item in listed if item is not None]
    parts = [label(value, options)]
    if options.list_separator is not None:
        parts = parts[0].split(options.list_separator)
    elif " " in parts[0] and ";" not in parts[0]:  # a list with bars, unlike the id auth0|5f7c
        parts = parts[0].split("|")
    return [_intact_line(part) for part in parts if not is_placeholder(part)]


def _intact_line(cell: str) -> str:
    """Refuses a number that a spreadsheet has reformatted."""
    if _LOST_ID.fullmatch(cell.strip()):
        raise Invalid("an export left a reformatted number or an error; export the column as text")
    return cell


def words(value: Any, options: ReadOptions) -> list[str] | None:
    return None if is_null(value) else _list(value, options, splits=";\n|,", doubts="") or None


def phrases(value: Any, options: ReadOptions) -> list[str] | None:
    """Sentences, which may hold commas."""
    return None if is_null(value) else _list(value, options, splits=";\n|", doubts="") or None


def _is_array(cell: str) -> bool:
    return cell.startswith("{") and cell.endswith("}") and not _GUID.fullmatch(cell)


def _array(cell: str) -> list[str | None]:
    """A PostgreSQL array of one dimension, such as {u1,"u 2",NULL}."""
    inside = cell[1:-1].strip()
    items: list[str | None] = []
    for found in _ARRAY_ITEM.finditer(inside):
        if found[2] is None:
            items.append(re.sub(r"\\(.)", r"\1", found[1]))
        elif found[2].strip().upper() == "NULL":
            items.append(None)
        else:
            items.append(found[2].strip())
    shape = "".join(_ARRAY_ITEM.sub("x", inside).split())
    if shape != ",".join("x" * len(items)):
        raise Invalid('this is no plain PostgreSQL array; write a JSON list: ["a", "b"]')
    return items


def _written_as_list(value: Any) -> list[Any] | None:
    """The items of a JSON list, a data frame's list or a PostgreSQL array. None for all else."""
    if isinstance(value, str):
        cell = value.strip()
        if _is_array(cell):
            return _array(cell)
        if _SINGLE_QUOTED_LIST.fullmatch(cell):
            cell = cell.replace("'", '"')
        if cell.startswith("["):
            value = parse(cell)
    if isinstance(value, list):
        return value
    return None


def _word(value: Any, options: ReadOptions) -> str:
    return _intact(label(value, options))


def _list(
    value: Any,
    options: ReadOptions,
    splits: str,
    doubts: str,
    check: Callable[[Any, ReadOptions], str] = _word,
) -> list[str]:
    listed = _written_as_list(value)
    if listed is not None:
        items = [label("" if item is None else item, options) for item in listed]
        if not all(item.strip() for item in items):
            raise Invalid("the list has an empty value; remove it")
        return items
    cell = label(value, options)
    separator = options.list_separator or next((mark for mark in splits if mark in cell), None)
    if separator is None:
        if any(mark in cell for mark in doubts):
            raise Invalid(
                "this may be one value or several; name the character between values with --list-separator, "
                'or write a JSON list: ["a", "b"]'
            )
        return [check(cell, options)]
    parts = [part.strip() for line in cell.split("\n") for part in line.split(separator)]
    if not any(parts):
        raise Invalid("holds separators and no value; write [] for an empty list")
    return [check(part, options) for part in parts if part]
