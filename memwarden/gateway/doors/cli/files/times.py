"""Dates and times as people write them, parsed by dateutil.

Nothing is guessed, and nothing is filled in from today's date or this machine's time zone.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from dateutil import parser

from memwarden.errors import Invalid
from memwarden.gateway.doors.cli.files.options import ReadOptions
from memwarden.gateway.doors.cli.files.values import is_null

_MAX_LENGTH = 100
_UNREADABLE = "not a whole, valid date; write it as 2026-03-04 or 2026-03-04T09:30:00Z"
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d.*)?|\d{8}(?:T.*)?")
_UNIX_SECONDS = re.compile(r"\d{9,10}(?:\.\d+)?")
_UNIX_MILLISECONDS = re.compile(r"\d{13}")
_SPREADSHEET_DAYS = re.compile(r"[2-7]\d{4}(?:[.,]\d+)?")  # from 1954 to 2119
_SPREADSHEET_EPOCH = datetime.fromisoformat("1899-12-30")
_YEAR_FIRST = re.compile(
    r"(?<![\d:])(?P<year>\d{4}) ?[-/.年] ?(?P<first>\d\d?) ?[-/.月] ?(?P<second>\d\d?)(?!\d)[.日]?"
)
_YEAR_LAST = re.compile(
    r"(?<![\d:])(?P<first>\d\d?)([-/.] ?| )(?P<second>\d\d?)\2(?P<year>\d{4}|\d\d)(?![\d:])\.?"
)
# dateutil inverts the sign of GMT+1, and cannot read a zone's name in brackets.
_ZONE_NAMES = re.compile(r"(?:GMT|UTC) ?(?=[+-]\d)| \([^)]*\)$", re.IGNORECASE)
_WORD = re.compile(r"([^\W\d_]{3,})\.?")
_MONTHS = (  # English, German, French, Spanish, Italian, Dutch
    "jan january januar janvier janv enero ene gennaio januari",
    "feb february februar février févr febrero febbraio februari",
    "mar march märz mär mrz mars marzo maart",
    "apr april avril avr abril abr aprile",
    "may mai mayo maggio mei",
    "jun june juni juin junio giugno",
    "jul july juli juillet juil julio luglio",
    "aug august août agosto augustus",
    "sep sept september septembre septiembre settembre",
    "oct october oktober okt octobre octubre ottobre",
    "nov november novembre noviembre",
    "dec december dezember dez décembre déc diciembre dic dicembre",
)
# A date that differs under these two took its day, month or year from them.
_DEFAULTS = (datetime.fromisoformat("2000-01-01"), datetime.fromisoformat("2004-03-03"))


class _Vocabulary(parser.parserinfo):
    MONTHS = [tuple(names.split()) for names in _MONTHS]  # type: ignore[misc]  # noqa: RUF012
    JUMP = [*parser.parserinfo.JUMP, "de", "uhr"]  # noqa: RUF012

    def convertyear(self, year: int, century_specified: bool = False) -> int:
        """Two-digit years run from 1969 to 2068, whatever the year is now."""
        if century_specified or year >= 100:
            return year
        if year < 69:
            return 2000 + year
        return 1900 + year


_VOCABULARY = _Vocabulary()


class InUtc(str):
    """A time in UTC, which a row's key is made from. `local` has the offset that the file gave."""

    __slots__ = ("local",)
    local: str

    @classmethod
    def of(cls, time: datetime) -> "InUtc":
        """Both spellings of a time that has a zone."""
        in_utc = time.astimezone(UTC)
        spelt = cls(in_utc.isoformat().replace("+00:00", "Z"))
        spelt.local = str(spelt)
        if in_utc.second == time.second:  # RFC 3339 has no offsets with seconds
            spelt.local = time.isoformat()
        return spelt


def moment(value: Any, options: ReadOptions) -> str | None:
    """RFC 3339, in UTC. A date alone is the start of that day."""
    if is_null(value):
        return None
    parsed = _parse(value, options)
    try:
        if parsed.tzinfo is None:
            parsed = parsed.replace(tzinfo=options.zone())
            clocks_changed = parsed.utcoffset() != parsed.replace(fold=1).utcoffset()
            if clocks_changed and (parsed.hour or parsed.minute):
                raise Invalid(
                    "the clocks changed at this time in the --timezone; "
                    "add its offset, such as +01:00"
                )
        return InUtc.of(parsed)
    except (OverflowError, ValueError):
        raise Invalid(_UNREADABLE) from None


def day(value: Any, options: ReadOptions) -> str | None:
    """YYYY-MM-DD: the day as it is written."""
    if is_null(value):
        return None
    return _parse(value, options).date().isoformat()


def end_of_day(value: Any, options: ReadOptions) -> str | None:
    """The end of that day in UTC: mem0 still shows a memory on its expiration date."""
    if is_null(value):
        return None
    try:
        next_day = _parse(value, options).date() + timedelta(days=1)
    except OverflowError:
        return "9999-12-31T23:59:59Z"
    return f"{next_day}T00:00:00Z"


def _parse(value: Any, options: ReadOptions) -> datetime:
    text = " ".join(str(value).split())
    if len(text) > _MAX_LENGTH or not isinstance(value, str | int | float):
        raise Invalid(_UNREADABLE)
    try:
        if _UNIX_SECONDS.fullmatch(text):
            return datetime.fromtimestamp(float(text), options.zone())
        if _UNIX_MILLISECONDS.fullmatch(text):
            return datetime.fromtimestamp(float(text) / 1000, options.zone())
        if _SPREADSHEET_DAYS.fullmatch(text):
            days = float(text.replace(",", "."))
            return _SPREADSHEET_EPOCH + timedelta(seconds=round(days * 86_400))
        if _ISO.fullmatch(text):
            with suppress(ValueError):  # it may go on in words, such as "UTC" or "pm"
                return datetime.fromisoformat(text)
        return _parse_written(text, options)
    except (ValueError, ArithmeticError):
        raise Invalid(_UNREADABLE) from None


def _parse_written(text: str, options: ReadOptions) -> datetime:
    text = _ZONE_NAMES.sub("", text)
    text = _WORD.sub(r"\1", text)
    text = _with_named_month(text, options)
    one, other = (
        parser.parse(text, _VOCABULARY, default=default, tzinfos=_offset) for default in _DEFAULTS
    )
    if one.date() != other.date():
        raise Invalid(_UNREADABLE)
    return one


def _with_named_month(text: str, options: ReadOptions) -> str:
    """dateutil would guess the order of a date in numbers, so its month is spelled out."""
    numbers = _YEAR_FIRST.search(text)
    day_first = False
    if numbers is None:
        if any(_VOCABULARY.month(word) for word in _WORD.findall(text)):
            return re.sub(r"^(\d\d?)\. ", r"\1 ", text)
        numbers = _YEAR_LAST.search(text)
        if numbers is None:
            raise Invalid(_UNREADABLE)
        day_first = _is_day_first(int(numbers["first"]), int(numbers["second"]), options)
    if day_first:
        day_number, month = int(numbers["first"]), int(numbers["second"])
    else:
        month, day_number = int(numbers["first"]), int(numbers["second"])
    if not 1 <= month <= 12:
        raise Invalid(_UNREADABLE)
    year = _VOCABULARY.convertyear(int(numbers["year"]), len(numbers["year"]) == 4)
    if year < 100:
        raise Invalid(_UNREADABLE)
    before = text[: numbers.start()]
    after = text[numbers.end() :].lstrip("Tt,")
    return f"{day_number} {_MONTHS[month - 1][:3]} {year} {before} {after}"


def _is_day_first(first: int, second: int, options: ReadOptions) -> bool:
    if options.date_order is None:
        if first != second and 0 < first <= 12 and 0 < second <= 12:
            raise Invalid(
                "the day and the month could be either way round; "
                "pass --date-order dmy or --date-order mdy"
            )
        return first > 12
    day_first = options.date_order == "dmy"
    if day_first:
        contradicted = second > 12 >= first
    else:
        contradicted = first > 12 >= second
    if contradicted:
        raise Invalid(f"the date does not fit --date-order {options.date_order}")
    return day_first


def _offset(name: str | None, seconds: int | None) -> int | None:
    if name and seconds is None:
        raise Invalid(
            "a time zone's abbreviation can mean several zones; "
            "write an offset, or drop it and use --timezone"
        )
    return seconds
