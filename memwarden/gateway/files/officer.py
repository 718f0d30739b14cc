"""A compliance officer's file of many requests."""

from collections.abc import Iterator
from pathlib import Path

from memwarden.errors import Invalid
from memwarden.gateway.files import times, values
from memwarden.gateway.files.columns import Layout
from memwarden.gateway.files.options import ReadOptions, Row
from memwarden.gateway.files.rows import read_rows
from memwarden.model import Json

_TYPES = ("erasure", "access", "rectification", "restriction")


def read_requests(path: Path | None, options: ReadOptions) -> Iterator[Row]:
    """Each row as `type`, `subject` and/or `identifiers`, and `received` and `reference` where it gives them."""
    return read_rows(path, options, _LAYOUT)


def _finish(fields: Json) -> Json:
    if fields.get("type") not in _TYPES:  # never assumed: an erasure cannot be undone
        raise Invalid(f"type must be one of {', '.join(_TYPES)}")
    if not fields.get("identifiers"):
        fields.pop("identifiers", None)
        if "subject" not in fields:
            raise Invalid("the request names nobody; give a subject, identifiers or both")
    return fields


_LAYOUT = Layout(
    fields={
        "type": values.choice,
        "subject": values.person,
        "identifiers": values.identifiers,
        "received": times.day,
        "reference": values.label,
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
