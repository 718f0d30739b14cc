"""What a caller may say about a file, what it gets back, and the limits."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from memwarden.errors import Invalid
from memwarden.model import Json

MAX_ROW = 4 * 1024 * 1024  # characters: the longest memory fits with every character escaped
MAX_COLUMNS = 16_384  # as many as a spreadsheet has
MAX_DEPTH = 64
MAX_TITLE_ROWS = 100
HEAD = 64 * 1024  # characters in which the format, the delimiter and the header are looked for
TOO_LONG = f"the row is longer than {MAX_ROW:,} characters; split it into shorter ones"

Notify = Callable[[str], None]  # tells the user what was assumed about a file, or left out of it


def ignore(_: str) -> None:
    """A `Notify` that tells nobody."""


@dataclass(frozen=True, slots=True)
class ReadOptions:
    """Settles what a file leaves open. Each field is a command-line flag of the same name."""

    format: Literal["jsonl", "json", "csv"] | None = None
    encoding: str | None = None
    delimiter: str | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    timezone: str = "UTC"
    list_separator: str | None = None
    ignore_columns: tuple[str, ...] = ()
    rename_columns: tuple[str, ...] = ()  # each is OLD=NEW
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.delimiter in ("tab", "\\t"):
            object.__setattr__(self, "delimiter", "\t")
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise Invalid(
                "--delimiter must be the word tab, or one character that is no quote or line end"
            )
        if self.list_separator == "":
            raise Invalid("--list-separator must not be empty")
        for pair in self.rename_columns:
            old, _, new = pair.rpartition("=")
            if not old.strip() or not new.strip():
                raise Invalid("--rename-columns takes OLD=NEW, such as customer=subject")
        self.zone()

    def zone(self) -> tzinfo:
        """The zone of times that have no offset."""
        if self.timezone.upper() == "UTC":
            return UTC
        try:
            return ZoneInfo(self.timezone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise Invalid("--timezone must be an IANA name, such as Europe/Berlin or UTC") from None


@dataclass(frozen=True, slots=True)
class Row:
    """One row of a file: either `fields`, or an `error` that gives the cause without the line.

    `key` is a digest of what the row means, and empty unless the row can be imported. It lets a
    guess at the content be confirmed, so it must not be stored in the clear. `position` is the
    number of bytes read so far.
    """

    line: int
    fields: Json | None = field(repr=False)
    error: str | None
    key: str = field(repr=False)
    position: int
    sheet: str | None = None
    mem0_id: str | None = field(default=None, repr=False)

    @property
    def place(self) -> str:
        """Where the user finds this row."""
        if self.sheet is None:
            return f"line {self.line}"
        return f'sheet "{self.sheet}", row {self.line}'


class Record(NamedTuple):
    """A row as its format gives it, before its names and values are understood."""

    line: int
    values: Json
    error: str | None = None
    sheet: str | None = None
