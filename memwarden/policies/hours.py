"""Access hours: a cron expression, matched against the wall clock of a time zone.

So daylight saving needs no rule of its own: an hour that the clock skips never matches, and one
that it repeats matches twice. To compare schedules, `situations` finds every way in which they can
overlap.
"""

import calendar
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple
from zoneinfo import ZoneInfo

from cronsim import CronSim

from memwarden.policies.cells import lowest_bit, split

_MINUTES = 24 * 60
_MOST_SPANS = 6  # of a day, that are listed one by one
_FIRST_DAY = datetime(2026, 1, 5, tzinfo=UTC)
_DAYS = 28 * 365 + 7  # weekdays and leap years repeat after 28 years


@lru_cache(maxsize=16_384)
def _cron(expression: str) -> CronSim:
    return CronSim(expression, _FIRST_DAY)


@dataclass(frozen=True, slots=True, order=True)
class Hours:
    """A schedule: a five-field cron expression and the name of a time zone."""

    expression: str
    zone: str

    def __post_init__(self) -> None:
        _cron(self.expression)  # raises CronSimError

    def __str__(self) -> str:
        return f'"{self.expression}" ({self.zone})'

    def in_words(self) -> str:
        """Such as "from 09:00 to 17:59 on Monday through Friday (Europe/Berlin)"."""
        minute, hour, *date_fields = self.expression.split()
        spans = _spans_of_a_day(_cron(self.expression))
        if spans == [(0, _MINUTES - 1)]:
            times = "all day"
        elif len(spans) <= _MOST_SPANS:
            times = " and ".join(_span_in_words(*span) for span in spans)
        else:
            times = _cron(f"{minute} {hour} * * *").explain()
            times = times[0].lower() + times[1:]
        days = _cron(" ".join(["*", "*", *date_fields])).explain().removeprefix("Every minute")
        return f"{times} {days.strip() or 'on every day'} ({self.zone})"

    def matches(self, at: datetime) -> bool:
        """Whether the schedule includes this moment."""
        local = at.astimezone(ZoneInfo(self.zone))
        cron = _cron(self.expression)
        if local.minute not in cron.minutes or local.hour not in cron.hours:
            return False
        return self.matches_day(local.date())

    def matches_day(self, day: date) -> bool:
        """Whether the schedule includes any of this local date."""
        cron = _cron(self.expression)
        return day.month in cron.months and cron.match_day(day)

    @property
    def weekly(self) -> bool:
        """Whether the weekday is all that matters about a date."""
        _, _, day, month, weekday = self.expression.upper().split()
        return day == month == "*" and "#" not in weekday and "L" not in weekday


def _spans_of_a_day(cron: CronSim) -> list[tuple[int, int]]:
    """The first and the last minute of each unbroken span."""
    spans: list[tuple[int, int]] = []
    for minute in range(_MINUTES):
        if minute // 60 not in cron.hours or minute % 60 not in cron.minutes:
            continue
        if spans and spans[-1][1] == minute - 1:
            spans[-1] = (spans[-1][0], minute)
        else:
            spans.append((minute, minute))
    return spans


def _span_in_words(first: int, last: int) -> str:
    start = f"{first // 60:02}:{first % 60:02}"
    if first == last:
        return f"for the one minute at {start}"
    return f"from {start} to {last // 60:02}:{last % 60:02}"


class Situation(NamedTuple):
    """Some schedules match and the others do not, as at the moment `example`."""

    matching: frozenset[Hours]
    example: datetime


class _Stretch(NamedTuple):
    """Consecutive minutes of a UTC day, as a local clock shows them."""

    day: date
    start: int
    length: int


def situations(schedules: Iterable[Hours | None]) -> tuple[Situation, ...]:
    """Every combination of these schedules that matches in some minute of a 28-year cycle."""
    return _situations(frozenset(filter(None, schedules)))


@lru_cache(maxsize=256)
def _situations(schedules: frozenset[Hours]) -> tuple[Situation, ...]:
    if not schedules:
        return (Situation(frozenset(), _FIRST_DAY),)
    zones = frozenset(hours.zone for hours in schedules)
    weekly = all(hours.weekly for hours in schedules)
    days = _distinct_days(zones, weekly)
    minutes = {hours: _matching_minutes(hours, days) for hours in schedules}
    every_minute = (1 << (len(days) * _MINUTES)) - 1
    found = []
    for part in split(every_minute, minutes.values()):
        day, minute = divmod(lowest_bit(part), _MINUTES)
        example = _FIRST_DAY + timedelta(days=days[day], minutes=minute)
        matching = frozenset(hours for hours, mask in minutes.items() if mask & part)
        found.append(Situation(matching, example))
    return tuple(found)


def _matching_minutes(hours: Hours, days: tuple[int, ...]) -> int:
    """One bit for each minute of these UTC days."""
    cron = _cron(hours.expression)
    local_days = _local_days(hours.zone)
    local_minutes = 0
    for hour in cron.hours:
        for minute in cron.minutes:
            local_minutes |= 1 << (hour * 60 + minute)
    rows = []
    for day in days:
        row = 0
        position = 0
        for stretch in local_days[day]:
            if hours.matches_day(stretch.day):
                window = (1 << stretch.length) - 1
                row |= ((local_minutes >> stretch.start) & window) << position
            position += stretch.length
        rows.append(row.to_bytes(_MINUTES // 8, "little"))
    return int.from_bytes(b"".join(rows), "little")


@lru_cache(maxsize=64)
def _distinct_days(zones: frozenset[str], weekly: bool) -> tuple[int, ...]:
    """The first of each group of UTC days that no schedule in these zones can tell apart."""
    calendars = [_local_days(zone) for zone in zones]
    first_days: dict[object, int] = {}
    for number in range(_DAYS):
        signature = []
        for local_days in calendars:
            for day, start, length in local_days[number]:
                signature.append((_date_as_cron_sees_it(day, weekly), start, length))
        first_days.setdefault(tuple(signature), number)
    return tuple(first_days.values())


def _date_as_cron_sees_it(day: date, weekly: bool) -> object:
    if weekly:
        return day.weekday()
    return day.weekday(), day.month, day.day, calendar.isleap(day.year)


@lru_cache(maxsize=16)
def _local_days(zone: str) -> list[tuple[_Stretch, ...]]:
    """Each UTC day of the cycle, as the stretches that the zone's clock shows."""
    days = []
    for number in range(_DAYS):
        midnight = _FIRST_DAY + timedelta(days=number)
        days.append(tuple(_stretches(midnight, ZoneInfo(zone))))
    return days


def _stretches(midnight: datetime, zone: ZoneInfo) -> Iterator[_Stretch]:
    """Cut a UTC day at the local midnight, and wherever the zone's clock changes."""

    def local(minute: int) -> datetime:
        return (midnight + timedelta(minutes=minute)).astimezone(zone)

    step = _MINUTES
    if local(0).utcoffset() != local(_MINUTES - 1).utcoffset():
        step = 15  # clocks change on a quarter of an hour
    samples = map(local, range(0, _MINUTES, step))
    for _, same_offset in groupby(samples, datetime.utcoffset):
        moments = list(same_offset)
        day = moments[0].date()
        start = moments[0].hour * 60 + moments[0].minute
        length = len(moments) * step
        yield _Stretch(day, start, min(length, _MINUTES - start))
        if start + length > _MINUTES:
            yield _Stretch(day + timedelta(days=1), 0, start + length - _MINUTES)
