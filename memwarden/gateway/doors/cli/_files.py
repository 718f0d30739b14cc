"""The flags that settle what a file leaves open, and a progress bar for reading it."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from memwarden.errors import Invalid
from memwarden.gateway.doors.cli._support import Arguments, WrongCall

if TYPE_CHECKING:
    from memwarden.gateway.doors.cli.files import ReadOptions


def add_read_flags(parser: argparse.ArgumentParser) -> None:
    """Add a flag for each field of `ReadOptions`."""
    parser.add_argument(
        "--format", choices=("jsonl", "json", "csv"), help="default: told from the content"
    )
    parser.add_argument(
        "--encoding", metavar="NAME", help="of a file without a byte-order mark, such as cp1251"
    )
    parser.add_argument("--delimiter", metavar="CHARACTER", help="of a CSV file; `tab` for a tab")
    parser.add_argument(
        "--date-order", choices=("dmy", "mdy"), help="whether 03/04/2026 is in April or in March"
    )
    parser.add_argument(
        "--timezone",
        default="UTC",
        metavar="NAME",
        help="of times without an offset (default: UTC)",
    )
    parser.add_argument(
        "--list-separator", metavar="TEXT", help="where to split a cell that holds a list"
    )
    parser.add_argument("--sheet", metavar="NAME", help="the one sheet to read of an .xlsx file")
    many: dict[str, Any] = {"action": "extend", "nargs": "+", "default": []}
    parser.add_argument("--ignore-columns", metavar="NAME", help="columns to leave out", **many)
    parser.add_argument(
        "--rename-columns", metavar="OLD=NEW", help="columns to read as another field", **many
    )


def read_options(arguments: Arguments) -> "ReadOptions":
    """What the flags of `add_read_flags` say."""
    from memwarden.gateway.doors.cli.files import ReadOptions

    try:
        return ReadOptions(
            format=arguments.format,
            encoding=arguments.encoding,
            delimiter=arguments.delimiter,
            date_order=arguments.date_order,
            timezone=arguments.timezone,
            list_separator=arguments.list_separator,
            ignore_columns=tuple(arguments.ignore_columns),
            rename_columns=tuple(arguments.rename_columns),
            sheet=arguments.sheet,
        )
    except Invalid as error:
        raise WrongCall(str(error)) from None


def path_of(name: str | None) -> Path | None:
    """The file that an argument names. None stands for standard input."""
    if name is None or name == "-":
        return None
    return Path(name)


def progress_bar(path: Path | None, description: str) -> Any:
    """A bar that counts bytes. It appears only if the work takes a while."""
    from tqdm import tqdm

    total = None
    if path is not None and path.is_file():
        total = path.stat().st_size
    pace: dict[str, Any] = {"delay": 10, "mininterval": 5}  # seconds, for a log
    if sys.stderr.isatty():
        pace = {"delay": 2, "mininterval": 0.2}
    return tqdm(desc=description, total=total, unit="B", unit_scale=True, leave=False, **pace)
