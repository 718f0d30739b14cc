"""Excel workbooks (.xlsx) as records. Each visible sheet that has the header is a table."""

import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing
from datetime import date, time, timedelta
from pathlib import Path
from typing import Any

from memwarden.errors import Invalid, TooLarge
from memwarden.gateway.doors.cli.files.columns import Columns
from memwarden.gateway.doors.cli.files.csv_rows import Cells
from memwarden.gateway.doors.cli.files.options import MAX_TITLE_ROWS, Notify, Record
from memwarden.gateway.doors.cli.files.tables import records_under

MAX_UNPACKED_BYTES = 32 * 1024 * 1024
MAX_CELLS = 2_000_000  # empty ones too, since a few bytes can place a cell far out
_EXACT_BELOW = 10**15  # a spreadsheet keeps 15 digits of a number
_ADDS_CHARACTERS = re.compile(r'["\\]|0[-/ ]+0')  # number formats such as "C-"0 and 000-000
# What openpyxl lets through from the archive, from the XML parser and from its own checks.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    RuntimeError,
    SyntaxError,
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
)

_SheetRow = list[tuple[str, str | None]]  # each cell's text, and why it cannot be an id


def is_workbook(path: Path) -> bool:
    """Whether this is an .xlsx file, whatever its name. Refuses one that is too large."""
    if not path.is_file():
        return False
    try:
        with zipfile.ZipFile(path) as archive:
            parts = archive.infolist()
    except (zipfile.BadZipFile, OSError):
        return False  # the text reader names the cause
    if not any(part.filename == "xl/workbook.xml" for part in parts):
        return False
    if sum(part.file_size for part in parts) > MAX_UNPACKED_BYTES:
        raise TooLarge(
            f"the workbook holds more than {MAX_UNPACKED_BYTES:,} bytes unpacked; save it as CSV"
        )
    return True


def workbook(path: Path, columns: Columns, only: str | None, notify: Notify) -> Iterator[Record]:
    """The records of all sheets, or of the one named. Tells which sheets were not read."""
    try:
        with warnings.catch_warnings(action="ignore"):  # they may quote a cell
            sheets = _load(path, only, notify)
    except _DAMAGE:
        raise Invalid("the workbook is damaged; save it again, as .xlsx or as CSV") from None
    headers = {}
    for title, rows in sheets.items():
        header = _header(rows, columns)
        if header is not None:
            headers[title] = header
    tables = [title for title in headers if not columns.missing(headers[title].cells)]
    if not headers:
        raise Invalid(
            f"no header was found in any sheet: a row must name the columns {columns.needed}. "
            "Add one, or map other names with --rename-columns OLD=NEW"
        )
    if not tables:
        tables = list(headers)[:1]  # reading it names the missing column
    for title, rows in sheets.items():
        if rows and title not in tables:
            notify(f'Sheet "{title}" is not read: no row names the columns {columns.needed}.')
    if len(tables) > 1:
        notify(f"Reading the sheets {', '.join(tables)}. To read only one, pass --sheet NAME.")
    for title in tables:
        header = headers[title]
        below = _below(header, sheets[title], columns)
        for record in records_under(header, below, columns, f'sheet "{title}", row'):
            yield record._replace(sheet=title)


def _load(path: Path, only: str | None, notify: Notify) -> dict[str, dict[int, _SheetRow]]:
    """Each sheet's rows that are not empty, by their number."""
    from openpyxl import load_workbook

    sheets: dict[str, dict[int, _SheetRow]] = {}
    room = MAX_CELLS
    with (
        path.open("rb") as file,
        closing(load_workbook(file, read_only=True, data_only=True)) as results,
        closing(load_workbook(file, read_only=True)) as formulas,
    ):
        if only is not None and only not in results.sheetnames:
            raise Invalid(f"--sheet must be one of: {', '.join(results.sheetnames)}")
        for sheet, sources in zip(results.worksheets, formulas.worksheets, strict=True):
            if only not in (None, sheet.title):
                continue
            if only is None and sheet.sheet_state != "visible":
                notify(f'Sheet "{sheet.title}" is hidden, and not read. To read it, pass --sheet.')
                continue
            rows: dict[int, _SheetRow] = {}
            sheets[sheet.title] = rows
            for number, pair in enumerate(zip(_rows(sheet), _rows(sources), strict=True), 1):
                room -= len(pair[0]) + 1
                if room < 0:
                    raise TooLarge(f"the workbook spans over {MAX_CELLS:,} cells; save it as CSV")
                row = [_cell(cell, source) for cell, source in zip(*pair, strict=True)]
                if any(text or problem for text, problem in row):
                    rows[number] = row
    return sheets


def _rows(sheet: Any) -> Any:
    sheet.reset_dimensions()  # some programs declare too few rows
    return sheet.iter_rows()


def _cell(cell: Any, source: Any) -> tuple[str, str | None]:
    """A cell as text, and what is wrong with taking it for an id."""
    value = cell.value
    if value is None:
        if source.data_type == "f" and cell.data_type != "str":
            return "", "is a formula without a saved result; open the workbook and save it"
        return "", None
    if isinstance(value, date | time):
        return value.isoformat(), "is a date or a time; format the column as text, and retype it"
    if isinstance(value, str | bool | timedelta):
        return str(value).strip(), None
    if abs(value) >= _EXACT_BELOW:
        return str(value), "has lost digits as a number; format the column as text, and retype it"
    if value != int(value):
        return str(value), "is a fraction; format the column as text, and retype it"
    digits = str(int(value))
    if set(cell.number_format) == {"0"}:
        return digits.zfill(len(cell.number_format)), None  # as it is shown
    if _ADDS_CHARACTERS.search(cell.number_format):
        return digits, "is shown with characters that it does not hold; retype it as text"
    return digits, None


def _header(rows: dict[int, _SheetRow], columns: Columns) -> Cells | None:
    """The first row that has all the needed columns, or else the one that comes closest."""
    closest = None
    most = 0
    for number in list(rows)[:MAX_TITLE_ROWS]:
        names = [text for text, _ in rows[number]]
        if not columns.missing(names):
            return Cells(number, names, None)
        known = sum(bool(columns.target(name)) for name in names)
        if known > most:
            closest = Cells(number, names, None)
            most = known
    return closest


def _below(header: Cells, rows: dict[int, _SheetRow], columns: Columns) -> Iterator[Cells]:
    for number, row in rows.items():
        if number <= header.line:
            continue
        error = None
        for name, (text, problem) in zip(header.cells, row, strict=False):
            field = columns.target(name)
            if problem and field and (not text or field in columns.literal):
                error = f"{field}: the cell {problem}"
        texts = [text for text, _ in row]
        texts += [""] * (len(header.cells) - len(texts))
        while len(texts) > len(header.cells) and not texts[-1]:
            texts.pop()
        if error or any(texts):
            yield Cells(number, texts, error)
