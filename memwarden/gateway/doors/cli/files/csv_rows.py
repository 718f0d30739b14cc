"""Rows of cells, cut by the `csv` module.

After an error, that module reads the rest of a quoted cell as new rows, which here would be
memories about the wrong person. So it runs leniently and without its own limit on a cell, and
each row is checked afterwards.
"""

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

from memwarden.errors import Invalid
from memwarden.gateway.doors.cli.files.options import MAX_COLUMNS, MAX_ROW, TOO_LONG
from memwarden.gateway.doors.cli.files.text import LINE_ENDS, TextReader

_MAX_HELD = 2 * MAX_ROW  # characters of a row that is too long, while its end is looked for
_PADDING = " \t\ufeff\x1a"  # also a byte-order mark where files were joined, and DOS's end mark
_TEXT_FORMULA = re.compile(r'="([^"]*)"')  # how exports keep leading zeros from a spreadsheet


class Cells(NamedTuple):
    """One row of a table."""

    line: int
    cells: list[str]
    error: str | None


def read_cells(reader: TextReader, delimiter: str) -> Iterator[Cells]:
    """Every row that is not empty."""
    csv.field_size_limit(max(csv.field_size_limit(), 2 * _MAX_HELD))
    source = _RowSource(reader, delimiter)
    for cells in source.parse(iter(source.read_line, "")):
        row = source.finish_row(cells)
        if row.error or any(cell.strip() for cell in row.cells):
            yield row


class _RowSource:
    """Hands lines to the `csv` module, and keeps those of the current row to check it."""

    def __init__(self, reader: TextReader, delimiter: str) -> None:
        self._reader = reader
        self._delimiter = delimiter
        self._padding = _PADDING.replace(delimiter, "")
        escaped = re.escape(delimiter)
        self._before_quote = re.compile(rf'(^|{escaped})[{self._padding}]+(?="[^"{escaped}\s])')
        self._after_quote = re.compile(rf'"[^\S{escaped}\r\n]+(?=[{escaped}\r\n]|$)')
        self._cell_text = re.compile(rf'([^"{escaped}\r\n ])[^"{escaped}\r\n]+')
        self._start_row()

    def _start_row(self) -> None:
        self._first_line = self._reader.line
        self._last_line = self._reader.line
        self._lines: list[str] = []
        self._length = 0
        self._held = 0
        self._file_ended = False

    def parse(self, lines: Iterator[str], *, strict: bool = False) -> Iterator[list[str]]:
        """The rows in these lines."""
        skip_spaces = self._delimiter != " "
        return csv.reader(
            lines, delimiter=self._delimiter, skipinitialspace=skip_spaces, strict=strict
        )

    def read_line(self) -> str:
        """The next line. Past the limit on a row, only what shows where the row ends is kept."""
        line = ""
        while True:
            number = self._reader.line
            piece = self._reader.read_piece()
            if not piece:
                self._file_ended = not line
                break
            self._last_line = number
            self._length += len(piece)
            if self._length > MAX_ROW:
                if self._lines and not line and '"' not in piece:
                    continue  # the inside of a quoted cell
                piece = self._cell_text.sub(r"\1", piece)
            self._held += len(piece)
            if self._held > _MAX_HELD:
                raise Invalid(f"line {self._first_line}: {TOO_LONG}")
            line += piece
            if piece.endswith(LINE_ENDS):
                break
        if self._length > MAX_ROW:
            line = self._cell_text.sub(r"\1", line)
        line = self._before_quote.sub(r"\1", line)
        self._lines.append(line)
        return line

    def finish_row(self, cells: list[str]) -> Cells:
        """Check and clean the row that the lines so far gave."""
        written = "".join(self._lines)
        error = self._fault(cells, written)
        if error is None:
            row = Cells(self._first_line, [self._clean(cell, written) for cell in cells], None)
        else:
            if self._last_line > self._first_line:
                error += f" (the row runs to line {self._last_line})"
            row = Cells(self._first_line, [], error)
        self._start_row()
        return row

    def _fault(self, cells: list[str], written: str) -> str | None:
        if self._file_ended:
            return "a quote is never closed, so the rest of the file was not read; close it"
        if self._length > MAX_ROW:
            return TOO_LONG
        if len(cells) > MAX_COLUMNS:
            return f"the row has more than {MAX_COLUMNS:,} cells"
        if '"' in written:
            try:
                next(self.parse(iter([self._after_quote.sub('"', written)]), strict=True))
            except csv.Error:
                return (
                    "a quoted cell goes on after its closing quote; "
                    'write a quote inside a cell as ""'
                )
        return None

    def _clean(self, cell: str, written: str) -> str:
        """Spaces around a cell count only inside quotes."""
        bare = cell.lstrip(self._padding).strip()
        if bare != cell and _in_quotes(cell) not in written:
            cell = bare
        formula = _TEXT_FORMULA.fullmatch(cell)
        if formula:
            return formula[1]
        return cell.replace("\r\n", "\n").replace("\r", "\n")


def _in_quotes(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'
