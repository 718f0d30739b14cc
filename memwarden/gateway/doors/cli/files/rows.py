"""From a file in any format to rows of named, typed fields."""

import hashlib
import json
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from memwarden.errors import Invalid
from memwarden.gateway.doors.cli.files import documents, values
from memwarden.gateway.doors.cli.files.columns import Columns, Layout
from memwarden.gateway.doors.cli.files.options import HEAD, Notify, ReadOptions, Record, Row
from memwarden.gateway.doors.cli.files.tables import table
from memwarden.gateway.doors.cli.files.text import TextReader, open_text
from memwarden.gateway.doors.cli.files.workbooks import is_workbook, workbook
from memwarden.model import Json

_KEY_VERSION = "1"  # keys are stored, so any change to `digest` needs a new version


def read_rows(
    path: Path | None, options: ReadOptions, layout: Layout, notify: Notify
) -> Iterator[Row]:
    """Each row of a file, or of standard input if `path` is None."""
    columns = Columns(layout, options)
    if path is not None and is_workbook(path):
        for record in workbook(path, columns, options.sheet, notify):
            yield _row(record, options, layout, columns, 0)
        return
    if options.sheet is not None:
        raise Invalid("--sheet needs the name of an .xlsx file")
    with open_text(path, options.encoding, notify) as reader:
        for record in _records(reader, options, layout, columns):
            yield _row(record, options, layout, columns, reader.bytes_read)


def _row(record: Record, options: ReadOptions, layout: Layout, columns: Columns, at: int) -> Row:
    try:
        if record.error:
            raise Invalid(record.error)
        fields = layout.finish(_convert(record.values, options, layout, columns))
    except Invalid as error:
        return Row(record.line, None, str(error), "", at, record.sheet)
    key = digest(layout.keyed(fields))
    row_id = fields.pop("id", None)
    mem0_id = None
    if "memory" in record.values:  # mem0's name for the text
        mem0_id = row_id
    return Row(record.line, fields, None, key, at, record.sheet, mem0_id)


def _records(
    reader: TextReader, options: ReadOptions, layout: Layout, columns: Columns
) -> Iterator[Record]:
    head = reader.peek(HEAD)
    if len(head) < HEAD and not head.strip():
        raise Invalid("the file is empty")
    match options.format or documents.sniff(reader, layout.wrappers):
        case "jsonl":
            return documents.json_lines(reader)
        case "json":
            return documents.json_document(reader, layout.wrappers)
        case _:
            return table(reader, columns, options.delimiter)


def _convert(raw: Json, options: ReadOptions, layout: Layout, columns: Columns) -> Json:
    """Convert each value that is not empty, and gather FIELD.KEY columns into their objects."""
    fields: Json = {}
    for target, name in sorted(columns.resolve(raw).items()):  # an object sorts before its keys
        value = raw[name]
        if value is None or (isinstance(value, str) and not value.strip()):
            continue
        field, _, key = target.partition(".")
        convert = layout.fields.get(target, values.nested)
        try:
            value = convert(value, options)
        except Invalid as error:
            raise Invalid(f"{field}: {error}") from None
        if key:
            put(fields, field, key, value)
        elif value is not None:
            fields[field] = value
    return fields


def put(fields: Json, field: str, key: str, value: Any) -> None:
    """Set a key of an object field, without losing a value that is there."""
    inner = fields.setdefault(field, {})
    if not isinstance(inner, dict) or inner.setdefault(key, value) != value:
        raise Invalid(
            f"{field} and another column give different values for one key; use --ignore-columns"
        )


def digest(value: Any) -> str:
    """The key by which a second import knows a row."""
    spelling = json.dumps(_meaning(value), sort_keys=True, separators=(",", ":"))
    return f"{_KEY_VERSION}-{hashlib.sha256(spelling.encode()).hexdigest()}"


def _meaning(value: Any, name: str = "") -> Any:
    """A value without what saving can change: order, line ends, Unicode form and JSON's types."""
    if isinstance(value, dict):
        return {key: _meaning(item, key) for key, item in value.items() if item not in (None, "")}
    if name in ("subjects", "subject", "id"):  # ids are literal
        if isinstance(value, list):
            return sorted(value, key=str)
        return value
    if isinstance(value, list):
        return [_meaning(item) for item in value]
    if isinstance(value, str):
        composed = unicodedata.normalize("NFC", value)
        return composed.replace("\r\n", "\n").replace("\xa0", " ").strip()
    return json.dumps(value).removesuffix(".0")
