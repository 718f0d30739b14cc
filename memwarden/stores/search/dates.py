"""The periods that an English query names, such as "7 July, 2023", "in June" or "last week". Days are UTC."""

import re
from collections.abc import Iterator
from datetime import date, timedelta
from itertools import islice

import numpy as np

from memwarden.model import DAY

MAX_PERIODS = 4
_TOLD_WITHIN = 7  # days: people tell of an event after it, so a period's weight fades over the following days
_MAX_YEARS = 10  # a date without a year is sought in this many of the latest years

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    r"|nov(?:ember)?|dec(?:ember)?"
)
_YEAR = r"(?:19|20)\d\d"
_DAYS_BACK = {
    "today": (0, 0),
    "yesterday": (1, 1),
    "this week": (6, 0),
    "last week": (13, 1),
    "this month": (30, 0),
    "last month": (61, 1),
}
_DATE = re.compile(
    rf"""\b(?:
        (?P<iso>{_YEAR}-\d\d-\d\d)
      | (?P<cue>(?:in|of|during|since|last|this|early|late|mid)[ -])?
        (?:(?P<before>\d\d?)(?:st|nd|rd|th)?[ ](?:of[ ])?)?
        (?P<month>{_MONTH})\b\.?
        (?:[ ](?P<after>\d\d?)(?:st|nd|rd|th)?\b)?
        (?:,?[ ]?(?P<year>{_YEAR})\b)?
      | (?:in|of|during|spring|summer|autumn|fall|winter)[ ](?P<whole>{_YEAR})\b
      | (?P<relative>{"|".join(phrase.replace(" ", "[ ]") for phrase in _DAYS_BACK)})\b
    )""",
    re.IGNORECASE | re.VERBOSE | re.ASCII,
)
_EPOCH = date(1970, 1, 1)


def find(query: str) -> list[re.Match[str]]:
    """The phrases that name a period. A bare "may" or "march" does not."""
    telling = ("iso", "whole", "relative", "cue", "before", "after", "year")
    return list(islice((match for match in _DATE.finditer(query) if any(match.group(*telling))), MAX_PERIODS))


def nearness(matches: list[re.Match[str]], occurred_at: np.ndarray, now: int) -> np.ndarray:
    """Per time: 1 within one of the periods, fading after it, and 0 before it."""
    days = (occurred_at // DAY).astype(np.float32)
    latest = 1970 + int(days.max() // 365.2425)
    years = range(max(1970 + int(days.min() // 365.2425) - 1, latest - _MAX_YEARS), latest + 2)
    since = np.full(len(days), np.inf, np.float32)
    for match in matches:
        for first, last in _periods(match, years, now // DAY):
            np.minimum(since, np.maximum(days - last, 0), out=since, where=days >= first)
    near: np.ndarray = np.exp(-np.minimum(since / _TOLD_WITHIN, 30)) * (since < 4 * _TOLD_WITHIN)
    return near


def _periods(match: re.Match[str], years: range, today: int) -> Iterator[tuple[int, int]]:
    """The first and last day, counted from 1970, of each period that the match can mean."""
    if match["relative"]:
        first, last = _DAYS_BACK[match["relative"].lower()]
        yield today - first, today - last
    elif match["iso"]:
        yield from _period(*map(int, match["iso"].split("-")))
    elif match["whole"]:
        yield from _period(int(match["whole"]))
    else:
        day = match["before"] or match["after"]
        month = _MONTHS.index(match["month"][:3].lower()) + 1
        for year in [int(match["year"])] if match["year"] else years:
            yield from _period(year, month, int(day) if day else None)


def _period(year: int, month: int | None = None, day: int | None = None) -> Iterator[tuple[int, int]]:
    try:
        first = date(year, 1 if month is None else month, 1 if day is None else day)
        if day is not None:
            last = first
        elif month is not None:
            last = (first + timedelta(31)).replace(day=1) - timedelta(1)
        else:
            last = date(year, 12, 31)
    except (ValueError, OverflowError):  # 31 June names no period
        return
    yield (first - _EPOCH).days, (last - _EPOCH).days
