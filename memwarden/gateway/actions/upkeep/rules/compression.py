"""Which episodes a later one replaces, and which a summary quotes. No authority is lost.

Invariants:
- A memory with `authority` never goes into a summary, and a summary never has any.
- A status check gives way only to a later one that repeats all of its authority, apart from
  the status and its time.
- No cosine decides that an episode is left out: "left knee" and "right knee" have a high one.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from memwarden.gateway.actions.upkeep.rules.likeness import grouped, numbers, without_clock_times
from memwarden.gateway.actions.upkeep.rules.wording import subject, wording
from memwarden.model import SECOND, Json, Source, rfc3339

_STATUS = ("status", "state")
_TIME_OF_CHECK = re.compile(r"at|as_of|time|timestamp|(?:checked|verified|observed|updated)_at")


class Episode(NamedTuple):
    """An episode as these rules see it."""

    text: str  # with each value as its type
    values: tuple[Hashable, ...]  # what tells those values apart
    authority: Any = None
    day: int = 0


class _Matter(NamedTuple):
    """What an episode is about."""

    values: tuple[Hashable, ...]
    numbers: tuple[str, ...]


class _Check(NamedTuple):
    """A status check, prepared for comparing."""

    about: tuple[str, ...]  # the words of its text that say what was checked
    rest: Json  # its authority without the status
    matter: _Matter
    references: set[str]  # the numbers in its text that its authority has too, such as an order's


def superseded(episodes: Sequence[Episode]) -> dict[int, int]:
    """For each status check that a later one replaces, the last of those. Newest come first."""
    checks = _status_checks(episodes)
    replaced_by: dict[int, int] = {}
    # The checks that stay, by their matter and by each number, so that few pairs are compared.
    staying: dict[Hashable, list[int]] = defaultdict(list)
    for index, check in checks.items():
        matter = check.matter
        by_reference = [staying[number] for number in matter.numbers if number in check.references]
        for later in min(by_reference, key=len, default=staying[matter]):
            if _replaces(checks[later], check):
                replaced_by[index] = later
                break
        if index not in replaced_by:
            for key in (matter, *matter.numbers):
                staying[key].append(index)
    return replaced_by


def extract(episodes: Sequence[Episode], source: Source) -> list[int]:
    """The episodes that a summary quotes: those that no later one repeats. Newest come first."""

    def statement(index: int) -> Hashable:
        episode = episodes[index]
        about = subject(without_clock_times(episode.text))
        if source == "verified_tool" and "status" in about:
            return _matter(episode), about  # a later reading replaces an earlier one
        return episode.values, wording(episode.text), episode.day

    return sorted(group[0] for group in grouped(range(len(episodes)), statement))


def line(text: str, occurred_at: int, source: Source) -> str:
    """One episode as a summary quotes it, with its time to the second."""
    return f"{rfc3339(occurred_at - occurred_at % SECOND)} ({source}): {text}"


def _status_checks(episodes: Sequence[Episode]) -> dict[int, _Check]:
    checks = {}
    for index, episode in enumerate(episodes):
        rest = _besides_status(episode.authority)
        if rest is not None:
            matter = _matter(episode)
            in_authority = {str(value).casefold() for value in rest.values()}
            references = in_authority.intersection(matter.numbers)
            checks[index] = _Check(_about(episode), rest, matter, references)
    return checks


def _replaces(later: _Check, earlier: _Check) -> bool:
    for name, value in earlier.rest.items():
        if name not in later.rest or later.rest[name] != value:
            return False
    if earlier.matter == later.matter and earlier.about == later.about:
        return True
    if not earlier.references or earlier.matter.values != later.matter.values:
        return False
    return earlier.references.issubset(later.matter.numbers)


def _about(check: Episode) -> tuple[str, ...]:
    """The subject of its text, or else all its words but those of its status."""
    text = without_clock_times(check.text)
    status: list[str] = []
    for name in _STATUS:
        status.extend(wording(str(check.authority.get(name, "")).replace("_", " ")))
    return subject(text) or tuple(word for word in wording(text) if word not in status)


def _matter(episode: Episode) -> _Matter:
    return _Matter(episode.values, numbers(without_clock_times(episode.text)))


def _besides_status(authority: Any) -> Json | None:
    """None unless this is the authority of a status check."""
    if not isinstance(authority, dict) or authority.keys().isdisjoint(_STATUS):
        return None
    rest = {}
    for name, value in authority.items():
        if name not in _STATUS and not _TIME_OF_CHECK.fullmatch(name):
            rest[name] = value
    return rest
