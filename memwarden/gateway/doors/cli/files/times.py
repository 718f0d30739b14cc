"""Dates and times as people write them. Nothing is filled in from today's date or from this machine's time zone."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any

from memwarden.errors import Invalid
from memwarden.gateway.doors.cli.files.options import ReadOptions
from memwarden.gateway.doors.cli.files.values import is_null

_MAX_LENGTH = 100
_UNREADABLE = "not a whole, valid date; write it as 2026-03-04 or 2026-03-04T09:30:00Z"
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d.*)?|\d{8}(?:T.*)?")
_UNIX = re.compile(r"\d{9,10}(?:\.\d+)?|\d{13}")
_SERIAL = re.compile(r"[2-7]\d{4}(?:[.,]\d+)?")  # a spreadsheet's count of days, from 1954 to 2119
_YEAR_FIRST = re.compile(r"(?<![\d:])(\d{4}) ?[-/.年] ?(\d\d?) ?[-/.月] ?(\d\d?)(?!\d)[.日]?")
_YEAR_LAST = re.compile(r"(?<![\d:])(\d\d?)([-/.] ?| )(\d\d?)\2(\d{4}|\d\d)(?![\d:])\.?")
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
_ENGLISH = {name: names[:3] for names in _MONTHS for name in names.split()}
_WORD = re.compile(r"([^\W\d_]{3,})\.?")


def moment(value: Any, options: ReadOptions) -> str | None:
    """RFC 3339, in UTC. A date alone is the start of that day."""
    if is_null(value):
        return None
    parsed = _parse(value, options)
    try:
        if parsed.tzinfo is None:
            parsed = parsed.replace(tzinfo=options.zone())
            if parsed.utcoffset() != parsed.replace(fold=1).utcoffset() and (
                parsed.hour or parsed.minute
            ):
                raise Invalid(
                    "the clocks changed at this time in the --timezone; add its offset, such as +01:00"
                )
        return parsed.astimezone(UTC).isoformat().replace("+00:00", "Z")
    except (OverflowError, ValueError):
        raise Invalid(_UNREADABLE) from None


def day(value: Any, options: ReadOptions) -> str | None:
    """YYYY-MM-DD: the day as it is written."""
    return None if is_null(value) else _parse(value, options).date().isoformat()


def end_of_day(value: Any, options: ReadOptions) -> str | None:
    """mem0 hides a memory once its expiration date lies before today in UTC, so the day itself still counts."""
    if is_null(value):
        return None
    try:
        return f"{_parse(value, options).date() + timedelta(days=1)}T00:00:00Z"
    except OverflowError:
        return "9999-12-31T23:59:59Z"


def _parse(value: Any, options: ReadOptions) -> datetime:
    text = " ".join(str(value).split())
    if len(text) > _MAX_LENGTH or not isinstance(value, str | int | float):
        raise Invalid(_UNREADABLE)
    try:
        if _UNIX.fullmatch(text):
            return datetime.fromtimestamp(
                float(text) / (1000 if float(text) >= 1e10 else 1), options.zone()
            )
        if _SERIAL.fullmatch(text):
            seconds = round(float(text.replace(",", ".")) * 86_400)
            return datetime.fromisoformat("1899-12-30") + timedelta(seconds=seconds)
        if _ISO.fullmatch(text):
            try:
                return datetime.fromisoformat(text)
            except ValueError:
                return _spelled(text, options)
        return _spelled(text, options)
    except (ValueError, ArithmeticError):
        raise Invalid(_UNREADABLE) from None


def _spelled(text: str, options: ReadOptions) -> datetime:
    """Settle the order of a numeric date here, since dateutil would guess, and leave the rest to dateutil."""
    from dateutil import parser

    text = re.sub(
        r"(?i)(?:GMT|UTC) ?(?=[+-]\d)| \([^)]*\)$| de(?= )| uhr", "", text
    )  # dateutil inverts GMT+1
    text = _WORD.sub(lambda word: _ENGLISH.get(word[1].lower(), word[1]), text)
    if found := _YEAR_FIRST.search(text):
        date = f"{found[1]}-{int(found[2]):02}-{int(found[3]):02}"
    elif any(word in _ENGLISH for word in _WORD.findall(text)):
        date = ""
        text = re.sub(r"^(\d\d?)\. ", r"\1 ", text)
    elif found := _YEAR_LAST.search(text):
        date = _in_order(int(found[1]), int(found[3]), found[4], options)
    else:
        raise Invalid(_UNREADABLE)
    if found:
        datetime.fromisoformat(date)
        text = f"{date} {text[: found.start()]} {text[found.end() :].lstrip('Tt,')}"
    one, other = (
        parser.parse(text, default=datetime.fromisoformat(default), tzinfos=_offset)
        for default in ("2000-01-01", "2004-03-03")
    )
    if one.date() != other.date():  # the day, month or year came from the default
        raise Invalid(_UNREADABLE)
    return one


def _in_order(first: int, second: int, year: str, options: ReadOptions) -> str:
    if options.date_order is None and first != second and 0 < first <= 12 and 0 < second <= 12:
        raise Invalid(
            "the day and the month could be either way round; pass --date-order dmy or --date-order mdy"
        )
    order = options.date_order or ("dmy" if first > 12 else "mdy")
    day_number, month = (first, second) if order == "dmy" else (second, first)
    if month > 12 >= day_number:
        raise Invalid(f"the date does not fit --date-order {order}")
    century = "" if len(year) == 4 else "20" if int(year) < 69 else "19"
    return f"{century}{year}-{month:02}-{day_number:02}"


def _offset(name: str | None, seconds: int | None) -> int | None:
    if name and seconds is None:
        raise Invalid(
            "a time zone's abbreviation can mean several zones; write an offset, or drop it and use --timezone"
        )
    return seconds
