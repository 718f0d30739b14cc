"""Access hours: a cron expression, matched against the wall clock of a time zone.

So daylight saving needs no rule of its own: an hour that the clock skips never matches, and one that it repeats
matches twice. To compare schedules, `situations` finds every way in which they can overlap.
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
_FIRST_DAY = datetime(2026, 1, 5, tzinfo=UTC)
_DAYS = 28 * 365 + 7  # weekdays and leap years repeat after 28 years


@lru_cache(maxsize=16_384)
def _cron(expression: str) -> CronSim:
    return CronSim(expression, _FIRST_DAY)


@dataclass(frozen=True, slots=True, order=True)
class Hours:
    expression: str
    zone: str

    def __post_init__(self) -> None:
        _cron(self.expression)  # raises CronSimError

    def __str__(self) -> str:
        return f'"{self.expression}" ({self.zone})'

    def matches(self, at: datetime) -> bool:
        local, cron = at.astimezone(ZoneInfo(self.zone)), _cron(self.expression)
        return local.minute in cron.minutes and local.hour in cron.hours and self._on(local.date())

    def _on(self, day: date) -> bool:
        cron = _cron(self.expression)
        return day.month in cron.months and cron.match_day(day)

    @property
    def weekly(self) -> bool:
        """Whether the weekday is all that matters about a date."""
        _, _, day, month, weekday = self.expression.upper().split()
        return day == month == "*" and "#" not in weekday and "L" not in weekday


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
    """Every combination of these schedules that matches together in some minute of a 28-year calendar cycle."""
    return _situations(frozenset(filter(None, schedules)))


@lru_cache(maxsize=256)
def _situations(schedules: frozenset[Hours]) -> tuple[Situation, ...]:
    if not schedules:
        return (Situation(frozenset(), _FIRST_DAY),)
    days = _distinct_days(frozenset(hours.zone for hours in schedules), all(hours.weekly for hours in schedules))
    minutes = {hours: _matching_minutes(hours, days) for hours in schedules}
    found = []
    for part in split((1 << len(days) * _MINUTES) - 1, minutes.values()):
        day, minute = divmod(lowest_bit(part), _MINUTES)
        matching = frozenset(hours for hours, mask in minutes.items() if mask & part)
        found.append(Situation(matching, _FIRST_DAY + timedelta(days=days[day], minutes=minute)))
    return tuple(found)


def _matching_minutes(hours: Hours, days: tuple[int, ...]) -> int:
    """One bit for each minute of these UTC days."""
    cron, local_days = _cron(hours.expression), _local_days(hours.zone)
    clock = sum(1 << hour * 60 + minute for hour in cron.hours for minute in cron.minutes)
    rows = []
    for day in days:
        row = position = 0
        for stretch in local_days[day]:
            if hours._on(stretch.day):
                row |= (clock >> stretch.start & (1 << stretch.length) - 1) << position
            position += stretch.length
        rows.append(row.to_bytes(_MINUTES // 8, "little"))
    return int.from_bytes(b"".join(rows), "little")


@lru_cache(maxsize=64)
def _distinct_days(zones: frozenset[str], weekly: bool) -> tuple[int, ...]:
    """The first of each group of UTC days that no schedule in these zones can tell apart."""

    def seen_as(day: date) -> object:
        return day.weekday() if weekly else (day.weekday(), day.month, day.day, calendar.isleap(day.year))

    first: dict[object, int] = {}
    for number, views in enumerate(zip(*map(_local_days, zones), strict=True)):
        first.setdefault(tuple((seen_as(day), start, length) for view in views for day, start, length in view), number)
    return tuple(first.values())


@lru_cache(maxsize=16)
def _local_days(zone: str) -> list[tuple[_Stretch, ...]]:
    return [tuple(_stretches(_FIRST_DAY + timedelta(days=number), ZoneInfo(zone))) for number in range(_DAYS)]


def _stretches(midnight: datetime, zone: ZoneInfo) -> Iterator[_Stretch]:
    def local(minute: int) -> datetime:
        return (midnight + timedelta(minutes=minute)).astimezone(zone)

    steady = local(0).utcoffset() == local(_MINUTES - 1).utcoffset()
    step = _MINUTES if steady else 15  # clocks change on a quarter of an hour
    for _, group in groupby(map(local, range(0, _MINUTES, step)), datetime.utcoffset):
        moments = list(group)
        day, start, length = moments[0].date(), moments[0].hour * 60 + moments[0].minute, len(moments) * step
        yield _Stretch(day, start, min(length, _MINUTES - start))
        if start + length > _MINUTES:
            yield _Stretch(day + timedelta(days=1), 0, start + length - _MINUTES)
