"""A compliance officer's file of many requests."""

from collections.abc import Callable, Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

from memwarden.errors import Invalid
from memwarden.gateway.files import times, values
from memwarden.gateway.files.columns import Layout
from memwarden.gateway.files.options import ReadOptions, Row
from memwarden.gateway.files.rows import read_rows
from memwarden.model import Json, system_clock

_TYPES = ("erasure", "access", "rectification", "restriction")


def read_requests(path: Path | None, options: ReadOptions) -> Iterator[Row]:
    """Each row as `type`, `subject` and/or `identifiers`, and `received` and `reference` where it gives them."""
    return read_rows(path, options, _LAYOUT)


def _finish(fields: Json) -> Json:
    if not fields.get("identifiers"):
        fields.pop("identifiers", None)
    if faults := list(_faults(fields)):
        raise Invalid(". ".join(faults))
    return fields


def _faults(fields: Json) -> Iterator[str]:
    """The register checks these again, but stops at the first. Here one run shows all that there is to correct."""
    yield from (f"{name}: {value}" for name, value in fields.items() if isinstance(value, Invalid))
    if fields.get("type") not in _TYPES:  # never assumed: an erasure cannot be undone
        yield f"type must be one of {', '.join(_TYPES)}"
    if "subject" not in fields:
        if "identifiers" not in fields:
            yield "the request names nobody; give a subject, identifiers or both"
        elif fields.get("type") in ("rectification", "restriction"):
            yield f"a request for {fields['type']} needs a subject"
    tomorrow = system_clock().date() + timedelta(days=1)  # a day for time zones
    if isinstance(received := fields.get("received"), str) and received > tomorrow.isoformat():
        yield "received lies in the future"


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
        "type": _or_fault(values.choice),
        "subject": _or_fault(values.person),
        "identifiers": _or_fault(values.identifiers),
        "received": _or_fault(times.day),
        "reference": _or_fault(values.label),
    },
    aliases={
        "request_type": "type",
        **dict.fromkeys(("user_id", "subject_id"), "subject"),
        "identifier": "identifiers",
        **dict.fromkeys(("date_received", "received_at", "received_on"), "received"),
        "ref": "reference",
    },
    required=(("type",), ("subject", "identifiers")),
    wrappers=frozenset({"requests"}),
    finish=_finish,
)
