"""The periods that an English query names, such as "7 July, 2023", "in June" or "last week".

Days are in UTC, and are counted from 1 January 1970.
"""

import re
from datetime import date, timedelta

import numpy as np

from memwarden.model import DAY

MAX_PERIODS = 4
# People tell of an event after it, so a period's weight fades over the following days.
_FADE_DAYS = 7
_CUTOFF_DAYS = 4 * _FADE_DAYS
_MAX_YEARS = 10  # a date without a year is sought in this many of the latest years
_DAYS_PER_YEAR = 365.2425

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_YEAR = r"(?:19|20)\d\d"
# How many days ago each period starts and ends.
_DAYS_BACK = {
    "today": (0, 0),
    "yesterday": (1, 1),
    "this week": (6, 0),
    "last week": (13, 1),
    "this month": (30, 0),
    "last month": (61, 1),
}
_RELATIVE = "|".join(_DAYS_BACK).replace(" ", "[ ]")
_DATE = re.compile(
    rf"""\b(?:
        (?P<iso>{_YEAR}-\d\d-\d\d)
      | (?P<cue>(?:in|of|during|since|last|this|early|late|mid)[ -])?
        (?:(?P<before>\d\d?)(?:st|nd|rd|th)?[ ](?:of[ ])?)?
        (?P<month>{_MONTH})\b\.?
        (?:[ ](?P<after>\d\d?)(?:st|nd|rd|th)?\b)?
        (?:,?[ ]?(?P<year>{_YEAR})\b)?
      | (?:in|of|during|spring|summer|autumn|fall|winter)[ ](?P<whole>{_YEAR})\b
      | (?P<relative>{_RELATIVE})\b
    )""",
    re.IGNORECASE | re.VERBOSE | re.ASCII,
)
# A match needs one of these groups: the name of a month is not enough.
_DATE_MARKERS = ("iso", "whole", "relative", "cue", "before", "after", "year")
_EPOCH = date(1970, 1, 1)

_Period = tuple[int, int]  # the first and the last day


def find(query: str) -> list[re.Match[str]]:
    """Return the first phrases that name a period. A bare "may" or "march" does not."""
    phrases = []
    for match in _DATE.finditer(query):
        if any(match.group(*_DATE_MARKERS)):
            phrases.append(match)
        if len(phrases) == MAX_PERIODS:
            break
    return phrases


def nearness(matches: list[re.Match[str]], occurred_at: np.ndarray, now: int) -> np.ndarray:
    """Return, for each time: 1 within one of the periods, fading after it, and 0 before it."""
    days = (occurred_at // DAY).astype(np.float32)
    years = _candidate_years(days)
    days_since = np.full(len(days), np.inf, np.float32)
    for match in matches:
        for first, last in _periods(match, years, today=now // DAY):
            days_after = np.maximum(days - last, 0)
            np.minimum(days_since, days_after, out=days_since, where=days >= first)
    exponent = np.minimum(days_since / _FADE_DAYS, 30)  # capped, so that nothing underflows
    faded: np.ndarray = np.exp(-exponent) * (days_since < _CUTOFF_DAYS)
    return faded


def _candidate_years(days: np.ndarray) -> range:
    """Return the years in which to seek a date that has none: the items' years, and a margin."""
    earliest = _EPOCH.year + int(days.min() // _DAYS_PER_YEAR)
    latest = _EPOCH.year + int(days.max() // _DAYS_PER_YEAR)
    return range(max(earliest - 1, latest - _MAX_YEARS), latest + 2)


def _periods(match: re.Match[str], years: range, today: int) -> list[_Period]:
    """Return each period that the phrase can mean."""
    if match["relative"]:
        first, last = _DAYS_BACK[match["relative"].lower()]
        return [(today - first, today - last)]
    if match["iso"]:
        return _calendar_period(*map(int, match["iso"].split("-")))
    if match["whole"]:
        return _calendar_period(int(match["whole"]))

    month = _MONTHS.index(match["month"][:3].lower()) + 1
    day = None
    if match["before"] or match["after"]:
        day = int(match["before"] or match["after"])
    if match["year"]:
        return _calendar_period(int(match["year"]), month, day)
    periods = []
    for year in years:
        periods.extend(_calendar_period(year, month, day))
    return periods


def _calendar_period(year: int, month: int | None = None, day: int | None = None) -> list[_Period]:
    """Return the one period of a year, month or day, or none for a date such as 31 June."""
    try:
        if month is None:
            first = date(year, 1, 1)
            last = date(year, 12, 31)
        elif day is None:
            first = date(year, month, 1)
            next_month = (first + timedelta(days=31)).replace(day=1)
            last = next_month - timedelta(days=1)
        else:
            first = date(year, month, day)
            last = first
    except (ValueError, OverflowError):
        return []
    return [((first - _EPOCH).days, (last - _EPOCH).days)]
