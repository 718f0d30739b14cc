"""CSV and TSV as records.

The `csv` module has one cell limit for the whole process, and after a longer cell it reads the rest of that cell as
new rows, which here would be memories about the wrong person. So cells are cut here, by the rules of RFC 4180.
"""

import io
import re
from collections.abc import Iterator
from itertools import chain, islice, zip_longest
from typing import NamedTuple

from memwarden.errors import Invalid
from memwarden.gateway.doors.cli.files.columns import Columns
from memwarden.gateway.doors.cli.files.options import (
    HEAD,
    MAX_COLUMNS,
    MAX_ROW,
    MAX_TITLE_ROWS,
    TOO_LONG,
    Record,
)
from memwarden.gateway.doors.cli.files.text import TextReader

_DELIMITERS = ",;\t|"
_QUOTE = re.compile('"')
_SEP_LINE = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*[\r\n]', re.IGNORECASE)
_TEXT_FORMULA = re.compile(r'="([^"]*)"')  # how exports keep leading zeros from a spreadsheet
_UNNAMED = re.compile(r"(Unnamed: \d+)?")


class Cells(NamedTuple):
    """One row of a table."""

    line: int
    cells: list[str]
    error: str | None


def table(reader: TextReader, columns: Columns, delimiter: str | None) -> Iterator[Record]:
    delimiter, header_line = _find_header(reader.peek(HEAD), columns, delimiter)
    rows = _rows(reader, delimiter)
    header = next(row for row in rows if row.line >= header_line)
    yield from records_under(header, rows, columns, "line")


def records_under(
    top: Cells, rows: Iterator[Cells], columns: Columns, place: str
) -> Iterator[Record]:
    """The rows, named by the header `top`. `place` is what an error calls a row."""
    header = [cell.strip() for cell in top.cells]
    names = ["" if _UNNAMED.fullmatch(name) else name for name in header]
    try:
        columns.check_header([name for name in names if name])
    except Invalid as error:
        raise Invalid(f"{place} {top.line}: {error}") from None
    # Some programs end every row with a delimiter. In a single row, a spare cell means that the others have shifted.
    first = list(islice(rows, 5))
    width = max(len(header), min((len(row.cells) for row in first if row.cells), default=0))
    for row in chain(first, rows):
        if row.error:
            yield Record(row.line, {}, row.error)
        elif len(row.cells) > width:
            yield Record(
                row.line,
                {},
                "more cells than the header; put quotes around a cell with the delimiter in it",
            )
        elif [cell.strip() for cell in row.cells] != header:  # joined files repeat their header
            yield _record(row, names, columns)


def _record(row: Cells, names: list[str], columns: Columns) -> Record:
    values = {}
    for number, (name, cell) in enumerate(zip_longest(names, row.cells, fillvalue=""), 1):
        if name:
            values[name] = cell if columns.target(name) == "text" else cell.strip()
        elif cell.strip() and not (
            number == 1 and cell.isdigit()
        ):  # a data frame's row numbers have no header
            cause = f"cell {number} has no header; name its column, or put quotes around a cell with the delimiter in it"
            return Record(row.line, {}, cause)
    return Record(row.line, values)


def _find_header(head: str, columns: Columns, delimiter: str | None) -> tuple[str, int]:
    """The first row that has all the needed columns or, for the error message, the one that comes closest."""
    if delimiter is None and (declared := _SEP_LINE.match(head)):
        delimiter = declared[1]
    found = []
    for candidate in delimiter or _DELIMITERS:
        for row in islice(
            _rows(TextReader(io.BytesIO(head.encode(errors="replace")), "utf-8"), candidate),
            MAX_TITLE_ROWS,
        ):
            if known := [cell for cell in row.cells if columns.target(cell)]:
                rank = (1, 0) if columns.missing(known) else (0, row.line)
                found.append((rank, -len(known), row.line, candidate))
    if not found:
        raise Invalid(
            f"no header was found: a row must name the columns {columns.needed}. Add one, map other names with "
            "--rename-columns OLD=NEW, or say how to read the file with --delimiter, --format or --encoding"
        )
    *_, line, delimiter = min(found)
    return delimiter, line


def _rows(reader: TextReader, delimiter: str) -> Iterator[Cells]:
    """Every row that is not empty."""
    stop = re.compile(f"[{re.escape(delimiter)}\r\n]")
    padding = " \t\ufeff\x1a".replace(delimiter, "")
    while reader.skip("\r\n"):
        line, room, mark, error = reader.line, MAX_ROW, delimiter, None
        cells: list[str] = []
        while mark == delimiter:
            quoted = reader.skip(padding) == '"'
            inside = _quoted(reader, room) if quoted else ""
            last_line = reader.line
            rest, mark = reader.until(stop, room)
            if inside is None:
                error = "a quote is never closed, so the rest of the file was not read; close it"
            elif quoted and rest.strip():
                error = 'a quoted cell goes on after its closing quote; write a quote inside a cell as ""'
            cell = (inside or "") + rest
            room -= len(cell) + 1
            if room < 0 or len(cells) == MAX_COLUMNS:
                error = error or (
                    TOO_LONG if room < 0 else f"the row has more than {MAX_COLUMNS:,} cells"
                )
            else:
                cells.append(_plain(inside or rest.strip()))
        if error:
            yield Cells(
                line,
                [],
                error + (f" (the row runs to line {last_line})" if last_line > line else ""),
            )
        elif any(cell.strip() for cell in cells):
            yield Cells(line, cells, None)


def _quoted(reader: TextReader, room: int) -> str | None:
    """Consume a quoted cell. None if it never ends."""
    reader.read(1)
    parts = []
    while True:
        text, mark = reader.until(_QUOTE, room)
        if not mark:
            return None
        if room >= 0:
            parts.append(text)
            room -= len(text) + 1
        if reader.peek() != '"':
            return '"'.join(parts)
        reader.read(1)


def _plain(cell: str) -> str:
    formula = _TEXT_FORMULA.fullmatch(cell)
    return formula[1] if formula else cell.replace("\r\n", "\n").replace("\r", "\n")
