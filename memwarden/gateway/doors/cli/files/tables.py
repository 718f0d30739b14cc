"""A table as records: finding its header, and naming each row's cells by it."""

import io
import re
from collections.abc import Iterator
from itertools import chain, islice, zip_longest

from memwarden.errors import Invalid
from memwarden.gateway.doors.cli.files.columns import Columns
from memwarden.gateway.doors.cli.files.csv_rows import Cells, read_cells
from memwarden.gateway.doors.cli.files.options import HEAD, MAX_TITLE_ROWS, Record
from memwarden.gateway.doors.cli.files.text import TextReader

_DELIMITERS = ",;\t|"
_SEP_LINE = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*[\r\n]', re.IGNORECASE)
_UNNAMED = re.compile(r"Unnamed: \d+")
_USE_QUOTES = "put quotes around a cell with the delimiter in it"


def table(reader: TextReader, columns: Columns, delimiter: str | None) -> Iterator[Record]:
    """The records of a CSV or TSV file."""
    delimiter, header_line = _find_header(reader.peek(HEAD), columns, delimiter)
    rows = read_cells(reader, delimiter)
    for row in rows:
        if row.line >= header_line:
            yield from records_under(row, rows, columns, "line")


def records_under(
    top: Cells, rows: Iterator[Cells], columns: Columns, place: str
) -> Iterator[Record]:
    """The rows, named by the header `top`. `place` is what an error calls a row."""
    header = _stripped(top)
    names = []
    for name in header:
        if _UNNAMED.fullmatch(name):
            names.append("")
        else:
            names.append(name)
    try:
        columns.check_header([name for name in names if name])
    except Invalid as error:
        raise Invalid(f"{place} {top.line}: {error}") from None
    # Some programs end every row with a delimiter. In a single row, a spare cell means that the
    # others have shifted.
    first_rows = list(islice(rows, 5))
    narrowest = min((len(row.cells) for row in first_rows if row.cells), default=0)
    width = max(len(header), narrowest)
    for row in chain(first_rows, rows):
        if row.error:
            yield Record(row.line, {}, row.error)
        elif len(row.cells) > width:
            yield Record(row.line, {}, f"more cells than the header; {_USE_QUOTES}")
        elif _stripped(row) != header:  # joined files repeat their header
            yield _record(row, names, columns)


def _stripped(row: Cells) -> list[str]:
    return [cell.strip() for cell in row.cells]


def _record(row: Cells, names: list[str], columns: Columns) -> Record:
    values = {}
    for number, (name, cell) in enumerate(zip_longest(names, row.cells, fillvalue=""), 1):
        if not name:
            is_row_number = number == 1 and cell.isdigit()  # as a data frame writes them
            if cell.strip() and not is_row_number:
                cause = f"cell {number} has no header; name its column, or {_USE_QUOTES}"
                return Record(row.line, {}, cause)
        elif columns.target(name) == "text":
            values[name] = cell
        else:
            values[name] = cell.strip()
    return Record(row.line, values)


def _find_header(head: str, columns: Columns, delimiter: str | None) -> tuple[str, int]:
    """The delimiter and line of the first row with all needed columns, or else of the closest."""
    declared = _SEP_LINE.match(head)
    if delimiter is None and declared:
        delimiter = declared[1]
    complete = []
    incomplete = []
    for candidate in delimiter or _DELIMITERS:
        reader = TextReader(io.BytesIO(head.encode(errors="replace")), "utf-8")
        for row in islice(read_cells(reader, candidate), MAX_TITLE_ROWS):
            known = [cell for cell in row.cells if columns.target(cell)]
            if not columns.missing(known):
                complete.append((row.line, -len(known), candidate))
            elif known:
                incomplete.append((-len(known), row.line, candidate))
    if complete:
        line, _, delimiter = min(complete)
    elif incomplete:
        _, line, delimiter = min(incomplete)  # reading it names the missing column
    else:
        raise Invalid(
            f"no header was found: a row must name the columns {columns.needed}. Add one, map "
            "other names with --rename-columns OLD=NEW, or say how to read the file with "
            "--delimiter, --format or --encoding"
        )
    return delimiter, line
