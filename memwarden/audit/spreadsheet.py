"""Entries as CSV (RFC 4180) in which no cell can run as a formula."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence

import orjson

from memwarden.model import Json

COLUMNS = (
    "index",
    "id",
    "timestamp",
    "agent_id",
    "roles",
    "credential",
    "operation",
    "action",
    "memory_type",
    "memory_ids",
    "subjects",
    "result_count",
    "allowed",
    "policy_id",
    "policy_version",
    "denied_reason",
    "query",
    "access_justification",
    "checks",
    "commitment",
    "facts",
)

# The places where a spreadsheet could start a formula. A cell may also begin after a semicolon,
# tab or line break, since a spreadsheet that expects another separator ignores our quotes.
_FORMULA = re.compile(
    r"(?:^|(?<=[;\t\r\n]))"  # where a cell may begin,
    r'(?=(?>(?:[^\S\t\r\n]|["\ufeff\u200b])*)'  # if only blanks and quotes stand before
    r"[-=+@－＝＋＠])"  # a formula sign, or a full-width one, which some locales convert;
    r"|^(?=[\t\r\n])"  # or before a leading tab or line break
)
_UNWRITABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff]")


def to_csv(entries: Iterable[Json], columns: Sequence[str] = COLUMNS) -> Iterator[str]:
    """Yield the header, then a row for each entry, each ending in CRLF.

    A key that an entry lacks gives an empty cell.
    """
    yield _row(columns)
    for entry in entries:
        flat = {**entry, **entry.get("policy_evaluation", {})}
        yield _row([flat.get(column) for column in columns])


def _row(values: Sequence[object]) -> str:
    cells = []
    for value in values:
        text = _UNWRITABLE.sub("\ufffd", _text(value))
        cells.append(_FORMULA.sub("'", text))
    buffer = io.StringIO()
    csv.writer(buffer).writerow(cells)
    return buffer.getvalue()


def _text(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return " ".join(value)
    if value is None or value == {}:
        return ""
    return orjson.dumps(value).decode()
