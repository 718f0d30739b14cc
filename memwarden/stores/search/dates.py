"""The periods that a query names, such as "7 July, 2023", "25.03.2026" or "last week".

Days are counted from 1 January 1970. A memory's day, and what is today for it, are its writer's.
"""

import re
from collections.abc import Sequence
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np

from memwarden.stores.search import splitting
from memwarden.stores.search.words import DAYS_BACK, MONTHS, RECENT_PERIODS

MAX_PERIODS = 4
# People tell of an event after it, so a period's weight fades over the following days.
_FADE_DAYS = 7
_CUTOFF_DAYS = 4 * _FADE_DAYS
_MAX_YEARS = 10  # a date without a year is sought in this many of the latest years
_DAYS_PER_YEAR = 365.2425
_EPOCH = date(1970, 1, 1)

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_COUNTS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_YEAR = r"(?:19|20)\d\d"
_ORDINAL = r"(?:st|nd|rd|th|er|\.|o)?"
# The words before a month that show it to be one.
_CUE = r"in|of|during|since|last|this|early|late|mid|im|seit|en|em|nel|\u0432|w"
_PATTERN = r"""
    (?<![\d.])(?P<y>{year})[-/.](?P<m>\d\d?)[-/.](?P<d>\d\d?)(?!\d)
  | (?<![\d.])(?P<one>\d\d?)(?P<mark>[-/.])(?P<two>\d\d?)(?P=mark)(?P<three>{year})(?!\d)
  | (?:(?P<east_y>{year})[年년][ ]?)?(?<!\d)(?P<east_m>\d\d?)[月월]
    (?:[ ]?(?P<east_d>\d\d?)[日号일])?
  | \b(?P<cue>(?:{cue})[ -])?
    (?:(?P<before>\d\d?){ordinal}[ ](?:of[ ]|de[ ])?)?
    (?P<month>{months})\b\.?
    (?:[ ](?P<after>\d\d?)(?:st|nd|rd|th)?\b)?
    (?:,?[ ]?(?:del?[ ])?(?P<year>{year})\b)?
  | \b(?:{cue}|spring|summer|autumn|fall|winter)[ ](?P<whole>{year})\b
  | \b(?P<count>\d{{1,3}}|{counts})[ ]days?[ ]ago\b
  | \blast[ ](?P<weekday>{weekdays})\b
  | (?P<recent>{recent})
"""

_Day = int | np.ndarray  # the same for all items, or one for each


class Date(NamedTuple):
    """A day, a month or a year. Without a year it is in any."""

    year: int | None
    month: int | None = None
    day: int | None = None


class Period(NamedTuple):
    """A phrase, with the dates that it can mean, or else how far back it lies."""

    phrase: str
    dates: Sequence[Date] = ()
    days_back: tuple[int, int] | None = None  # to its first day and to its last
    weekday: int | None = None  # the latest such day before today; Monday is 0


class Calendar:
    """Reads dates in figures, and in the words of some languages."""

    def __init__(self, codes: Sequence[str]) -> None:
        self._months: dict[str, int] = {}
        self._recent: dict[str, tuple[int, int]] = {}
        for code in codes:
            self._learn(code)
        recent = sorted(self._recent, key=len, reverse=True)
        pattern = _PATTERN.format(
            year=_YEAR,
            cue=_CUE,
            ordinal=_ORDINAL,
            months="|".join(self._months),
            counts="|".join(_COUNTS),
            weekdays="|".join(_WEEKDAYS),
            recent="|".join(map(_phrase_pattern, recent)),
        )
        self._pattern = re.compile(pattern, re.VERBOSE)

    def find(self, query: str) -> list[Period]:
        """Return the first phrases that name a period. A bare "may" or "march" does not."""
        periods = []
        for match in self._pattern.finditer(splitting.normal(query)):
            if match["month"] and not any(match.group("cue", "before", "after", "year")):
                continue
            periods.append(self._period(match))
            if len(periods) == MAX_PERIODS:
                break
        return periods

    def _learn(self, code: str) -> None:
        for number, forms in enumerate(MONTHS.get(code, "").split(), 1):
            self._months |= dict.fromkeys(forms.split("/"), number)
        if code in RECENT_PERIODS:
            periods = splitting.normal(RECENT_PERIODS[code]).split(",")
            for forms, days_back in zip(periods, DAYS_BACK, strict=True):
                self._recent |= dict.fromkeys(forms.strip().split("/"), days_back)

    def _period(self, match: re.Match[str]) -> Period:
        if match["recent"]:
            return Period(match[0], days_back=self._recent[match["recent"]])
        if match["count"]:
            days = _count(match["count"])
            return Period(match[0], days_back=(days, days))
        if match["weekday"]:
            return Period(match[0], weekday=_WEEKDAYS.index(match["weekday"]))
        return Period(match[0], self._dates(match))

    def _dates(self, match: re.Match[str]) -> list[Date]:
        if match["y"]:
            return [Date(*map(int, match.group("y", "m", "d")))]
        if match["east_m"]:
            return [Date(*map(_number, match.group("east_y", "east_m", "east_d")))]
        if match["whole"]:
            return [Date(int(match["whole"]))]
        if match["month"]:
            day = _number(match["before"] or match["after"])
            return [Date(_number(match["year"]), self._months[match["month"]], day)]
        one, two, year = map(int, match.group("one", "two", "three"))
        if match["mark"] == ".":
            return [Date(year, two, one)]
        return [Date(year, two, one), Date(year, one, two)]  # 3/4/2026 is read both ways


def days_since(periods: list[Period], days: np.ndarray, today: np.ndarray) -> np.ndarray:
    """Return how long after the nearest period each day is: 0 within one, infinite before all."""
    years = _candidate_years(days)
    since = np.full(len(days), np.inf, np.float32)
    for period in periods:
        for first, last in _spans(period, years, today):
            days_after = np.maximum(days - last, 0).astype(np.float32)
            np.minimum(since, days_after, out=since, where=days >= first)
    return since


def faded(since: np.ndarray) -> np.ndarray:
    """Return a weight for each result of `days_since`, from 1 down to 0."""
    exponent = np.minimum(since / _FADE_DAYS, 30)  # capped, so that nothing underflows
    weights: np.ndarray = np.exp(-exponent) * (since < _CUTOFF_DAYS)
    return weights


def _phrase_pattern(phrase: str) -> str:
    if splitting.UNSPACED.match(phrase):
        return re.escape(phrase)
    return rf"\b{re.escape(phrase)}\b"


def _number(digits: str | None) -> int | None:
    if digits is None:
        return None
    return int(digits)


def _count(word: str) -> int:
    if word in _COUNTS:
        return _COUNTS.index(word) + 1
    return int(word)


def _candidate_years(days: np.ndarray) -> range:
    """Return the years in which to seek a date that has none: the items' years, and a margin."""
    earliest = _EPOCH.year + int(days.min() // _DAYS_PER_YEAR)
    latest = _EPOCH.year + int(days.max() // _DAYS_PER_YEAR)
    return range(max(earliest - 1, latest - _MAX_YEARS), latest + 2)


def _spans(period: Period, years: range, today: np.ndarray) -> list[tuple[_Day, _Day]]:
    """Return the first and the last day of all that the period can mean."""
    if period.days_back is not None:
        first, last = period.days_back
        return [(today - first, today - last)]
    if period.weekday is not None:
        yesterday = today - 1
        latest = yesterday - (yesterday + _EPOCH.weekday() - period.weekday) % 7
        return [(latest, latest)]
    spans: list[tuple[_Day, _Day]] = []
    for year, month, day in period.dates:
        if year is not None:
            spans.extend(_calendar_span(year, month, day))
            continue
        for candidate in years:
            spans.extend(_calendar_span(candidate, month, day))
    return spans


def _calendar_span(year: int, month: int | None, day: int | None) -> list[tuple[int, int]]:
    """Return the one span of a year, month or day, or none for a date such as 31 June."""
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
