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

# Where a cell may begin: at the start, and after a semicolon, tab or line break, since a spreadsheet that expects
# another separator ignores our quotes. Full-width signs count: some locales convert them.
_FORMULA = re.compile(r"""(?:^|(?<=[;\t\r\n]))(?=(?>(?:[^\S\t\r\n]|["\ufeff\u200b])*)[-=+@－＝＋＠])|^(?=[\t\r\n])""")
_UNWRITABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff]")


def to_csv(entries: Iterable[Json], columns: Sequence[str] = COLUMNS) -> Iterator[str]:
    """The header, then a row for each entry, each ending in CRLF. A key that an entry lacks gives an empty cell."""
    yield _row(columns)
    for entry in entries:
        flat = {**entry, **entry.get("policy_evaluation", {})}
        yield _row([flat.get(column) for column in columns])


def _row(values: Sequence[object]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer).writerow([_FORMULA.sub("'", _UNWRITABLE.sub("\ufffd", _text(value))) for value in values])
    return buffer.getvalue()


def _text(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return " ".join(value)
    return "" if value is None or value == {} else orjson.dumps(value).decode()
