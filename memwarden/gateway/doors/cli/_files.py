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
    from dataclasses import fields

    from memwarden.gateway.doors.cli.files import ReadOptions

    given: dict[str, Any] = {
        field.name: getattr(arguments, field.name) for field in fields(ReadOptions)
    }
    given |= {name: tuple(value) for name, value in given.items() if isinstance(value, list)}
    try:
        return ReadOptions(**given)
    except Invalid as error:
        raise WrongCall(str(error)) from None


def path_of(name: str | None) -> Path | None:
    """None stands for standard input."""
    return None if name in (None, "-") else Path(str(name))


def progress_bar(path: Path | None, description: str) -> Any:
    """Counts bytes. It appears only if the work takes a while, and refreshes rarely unless a person is watching."""
    from tqdm import tqdm

    total = path.stat().st_size if path is not None and path.is_file() else None
    delay, interval = (2, 0.2) if sys.stderr.isatty() else (10, 5)
    return tqdm(
        desc=description,
        total=total,
        unit="B",
        unit_scale=True,
        delay=delay,
        mininterval=interval,
        leave=False,
    )
