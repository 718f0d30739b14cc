"""One cell or JSON value to its type. None means empty. The pipeline checks ranges and choices."""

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
    """Whether this is how an export writes an empty cell. In text and ids it is a value."""
    return isinstance(value, str) and value.strip().lower() in _NULLS


def text(value: Any, _: ReadOptions) -> str:
    """A string, as it is."""
    if not isinstance(value, str):
        raise Invalid("must be a string; put it in quotes")
    return value


def choice(value: Any, options: ReadOptions) -> str:
    """One of a field's fixed words, in any case and spacing."""
    word = unicodedata.normalize("NFKC", text(value, options)).strip().lower().rstrip(".")
    return re.sub(r"[\s-]+", "_", word).replace("organisation", "organization")


def label(value: Any, options: ReadOptions) -> str:
    """An id or a name, letter for letter."""
    is_exact_float = type(value) is float and value.is_integer() and abs(value) < 2**53
    if type(value) is int or is_exact_float:
        return str(int(value))
    return text(value, options)


def row_id(value: Any, options: ReadOptions) -> str:
    """A source's id for a row. It only tells rows apart, so 7 and 7.0 are the same."""
    return re.sub(r"^(\d+)\.0+$", r"\1", label(value, options))


def person(value: Any, options: ReadOptions) -> str:
    """A subject's id. Erasure depends on it, so one that an export has damaged is refused."""
    name = _intact(label(value, options))
    if is_placeholder(name):
        raise Invalid(
            "a placeholder stands where the id should be; give the id. "
            "If this is the id, write it in a JSON list"
        )
    if _is_array(name):
        raise Invalid("this is a PostgreSQL array, not one id; write the id without the braces")
    return name


def _intact(name: str) -> str:
    if _LOST_ID.fullmatch(name):
        raise Invalid(
            "an export left a reformatted number or a placeholder where the id was; "
            "export the column as text. If this is the id, write it in a JSON list"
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
    written = unicodedata.normalize("NFKC", str(value)).strip().replace("−", "-")
    found = _NUMBER.fullmatch(written)
    if not found:
        raise Invalid("must be a number, such as 0.8")
    digits, percent_sign = found.groups()
    amount = Decimal(digits.replace(",", "."))
    if percent_sign:
        amount /= 100
    return float(amount)


def count(value: Any, options: ReadOptions) -> int | None:
    """A whole number that is not negative."""
    if is_null(value):
        return None
    digits = label(value, options).strip()
    if not re.fullmatch(r"\d{1,18}", digits):
        raise Invalid("must be a whole number without separators")
    return int(digits)


def flag(value: Any, _: ReadOptions) -> bool | None:
    """True or false, as spreadsheets write them."""
    truth = _TRUTH.get(str(value).strip().lower())
    if truth is None and not is_null(value):
        raise Invalid("must be true or false")
    return truth


def structure(value: Any, _: ReadOptions) -> Any:
    """A JSON object or list, or a cell that holds one."""
    if is_null(value):
        return None
    if isinstance(value, str):
        value = parse(value)
    if not isinstance(value, dict | list):
        raise Invalid('must be a JSON object, such as {"channel": "chat"}')
    return value or None


def nested(value: Any, _: ReadOptions) -> Any:
    """A FIELD.KEY cell: a JSON list or object, or else text, since digits may be an id."""
    if isinstance(value, str) and value.startswith(("[", "{")):
        try:
            return parse(value)
        except Invalid:
            return value
    return value


def people(value: Any, options: ReadOptions) -> list[str]:
    """Subject ids. They may hold any character, so they are never split on a guess."""
    return _list(value, options, separators="", ambiguous=",;|\n", check=person)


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
    """Short values, such as tags."""
    if is_null(value):
        return None
    return _list(value, options, separators=";\n|,") or None


def phrases(value: Any, options: ReadOptions) -> list[str] | None:
    """Sentences, which may hold commas."""
    if is_null(value):
        return None
    return _list(value, options, separators=";\n|") or None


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
    separators: str,
    ambiguous: str = "",
    check: Callable[[Any, ReadOptions], str] = _word,
) -> list[str]:
    """Split at the first of `separators` in the cell. One of `ambiguous` needs the flag."""
    listed = _written_as_list(value)
    if listed is not None:
        return [_list_item(item, options) for item in listed]
    cell = label(value, options)
    separator = options.list_separator or _first_in(cell, separators)
    if separator is None:
        if _first_in(cell, ambiguous):
            raise Invalid(
                "this may be one value or several; name the character between values with "
                '--list-separator, or write a JSON list: ["a", "b"]'
            )
        return [check(cell, options)]
    items = []
    for line in cell.split("\n"):
        for part in line.split(separator):
            if part.strip():
                items.append(check(part.strip(), options))
    if not items:
        raise Invalid("holds separators and no value; write [] for an empty list")
    return items


def _list_item(item: Any, options: ReadOptions) -> str:
    if item is None or not label(item, options).strip():
        raise Invalid("the list has an empty value; remove it")
    return label(item, options)


def _first_in(cell: str, characters: str) -> str | None:
    for character in characters:
        if character in cell:
            return character
    return None
