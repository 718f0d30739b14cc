"""A compliance officer's file of many requests."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import timedelta
from functools import cache, partial
from pathlib import Path
from typing import Any

from memwarden.errors import Invalid
from memwarden.gateway.doors.cli.files import request_words, times, values
from memwarden.gateway.doors.cli.files.columns import Layout
from memwarden.gateway.doors.cli.files.options import Notify, ReadOptions, Row, ignore
from memwarden.gateway.doors.cli.files.rows import read_rows
from memwarden.identifiers import is_placeholder, split_identifiers
from memwarden.model import Json, system_clock

_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_NAME_PARTS = ("first_name", "middle_name", "last_name")
_LISTS = ("name", "email", "phone", "mobile", "identifiers")
_NAMING = ("subject", "identifiers", "name", "last_name", "email", "phone", "mobile")


def read_requests(
    path: Path | None,
    options: ReadOptions,
    notify: Notify = ignore,
    request_type: str | None = None,
) -> Iterator[Row]:
    """Each row as `type`, `subject` and/or `identifiers`, and its `received` and `reference`.

    `request_type` is the type of all rows, for a file that need not give one.
    """
    finish = partial(_finish, request_type=request_type, notify_once=cache(notify))
    layout = replace(_LAYOUT, finish=finish)
    if request_type is not None:
        layout = replace(layout, required=(_NAMING,))
    return read_rows(path, options, layout, notify)


def _finish(fields: Json, request_type: str | None = None, notify_once: Notify = ignore) -> Json:
    """The register checks again, but stops at the first fault. Here one run shows them all."""
    faults = []
    for name, value in fields.items():
        if isinstance(value, Invalid):
            faults.append(f"{name}: {value}")
    if not any(isinstance(fields.get(name), Invalid) for name in (*_NAME_PARTS, *_NAMING)):
        faults += _gather_identifiers(fields, notify_once)
    if request_type is not None and fields.setdefault("type", request_type) != request_type:
        faults.append("type differs from --type")
    if fields.get("type") not in request_words.TYPES:  # never assumed: an erasure is for good
        faults.append(f"type must be one of {', '.join(request_words.TYPES)}")
    tomorrow = system_clock().date() + timedelta(days=1)  # a day for time zones
    received = fields.get("received")
    if isinstance(received, str) and received > tomorrow.isoformat():
        faults.append("received lies in the future")
    if faults:
        raise Invalid(". ".join(faults))
    return fields


def _gather_identifiers(fields: Json, notify_once: Notify) -> list[str]:
    """Join the columns that name the person into `identifiers`. Returns the faults."""
    first, middle, last = (fields.pop(part, "") for part in _NAME_PARTS)
    names = fields.get("name", [])
    # Beside a column for one half of the name, "Name" may be the other half.
    one_half = bool(first) != bool(last)
    if one_half and len(names) == 1 and not _words(first or last) <= _words(names[0]):
        other_half = names.pop()
        first, last = first or other_half, last or other_half
    identifiers = []
    if first and last:
        identifiers.append(f"{first} {last}")
        if middle:
            identifiers.append(f"{first} {middle} {last}")
    elif (first or last) and not names:
        notify_once("A row has only half a name. That is left out: it would match other people.")
    for column in _LISTS:
        identifiers += fields.pop(column, [])
    if identifiers:
        fields["identifiers"] = list(dict.fromkeys(identifiers))
    elif "subject" not in fields:
        return ["the request names nobody; give a subject, a whole name, an address or a number"]
    return []


def _words(name: str) -> set[str]:
    return set(re.findall(r"\w+", name.casefold()))


def _type(value: Any, options: ReadOptions) -> str | None:
    return request_words.type_of(values.text(value, options))


def _subject(value: Any, options: ReadOptions) -> str | None:
    if is_placeholder(values.label(value, options)):
        return None
    return values.person(value, options)


def _label(value: Any, options: ReadOptions) -> str | None:
    label = values.label(value, options)
    if is_placeholder(label):
        return None
    return label


def _name_part(value: Any, options: ReadOptions) -> str | None:
    """On one line, or the register would read two identifiers in the name."""
    part = _label(value, options)
    if part is None:
        return None
    return _legible(" ".join(part.split()))


def _identifiers(value: Any, options: ReadOptions) -> list[str]:
    return [_legible(one) for one in split_identifiers(values.identifiers(value, options))]


def _names(value: Any, options: ReadOptions) -> list[str]:
    """A name that was wrapped in its cell is one name. Half of it would match other people."""
    if isinstance(value, str):
        lines = [line.strip() for line in re.split(r"[\r\n\t]", value) if line.strip()]
        is_a_name = not re.search(r"[\d@]", value) and not any(map(is_placeholder, lines))
        if is_a_name and any(" " not in line for line in lines):
            value = " ".join(lines)
    return _identifiers(value, options)


def _legible(identifier: str) -> str:
    if _CONTROL.search(identifier):
        raise Invalid("has an invisible control character in it; retype the cell")
    return identifier


def _or_fault(convert: Callable[[Any, ReadOptions], Any]) -> Callable[[Any, ReadOptions], Any]:
    """A bad cell becomes its error, so that the rest of its row is still checked."""

    def converted(value: Any, options: ReadOptions) -> Any:
        try:
            return convert(value, options)
        except Invalid as error:
            return error

    return converted


_LAYOUT = Layout(
    fields={
        "type": _or_fault(_type),
        "subject": _or_fault(_subject),
        **dict.fromkeys(_LISTS, _or_fault(_identifiers)),
        "name": _or_fault(_names),
        **dict.fromkeys(_NAME_PARTS, _or_fault(_name_part)),
        "received": _or_fault(times.day),
        "reference": _or_fault(_label),
    },
    aliases=request_words.COLUMNS,
    required=(("type",), _NAMING),
    wrappers=frozenset({"requests"}),
    finish=_finish,
    literal=frozenset({"subject", "reference", *_LISTS, *_NAME_PARTS}),
)
