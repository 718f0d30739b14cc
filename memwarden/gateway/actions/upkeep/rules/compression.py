"""Compression keeps authority.

Invariants:
- A memory with `authority` never goes into a summary, and a summary never has any.
- A status check gives way only to a later one that repeats all of its authority but the status and its time.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from memwarden.gateway.actions.upkeep.rules.likeness import (
    absorbed,
    grouped,
    negations,
    numbers,
    unit,
)
from memwarden.model import Json, Source, rfc3339

_STATUS = ("status", "state")
_TIME_OF_CHECK = re.compile(r"at|as_of|time|timestamp|(?:checked|verified|observed|updated)_at")
_SAME_MATTER = 0.6
# Above these cosines, an episode adds nothing to a later one. A tool's later reading replaces its earlier one.
_REPEATS: dict[Source, float] = {"verified_tool": 0.7, "user": 0.9, "model_summary": 0.9}


class Episode(NamedTuple):
    text: str  # with each value as its type
    values: tuple[Hashable, ...]  # what tells those values apart
    vector: np.ndarray
    authority: Any = None


def superseded(checks: Sequence[Episode]) -> dict[int, int]:
    """For each status check that a later one replaces, the last of those. `checks` are newest first."""
    rows = unit([check.vector for check in checks])
    rests = [_besides_status(check.authority) for check in checks]
    matters = [_matter(check) for check in checks]
    names = [  # the numbers in each text that its authority has too, such as an order's
        {str(value).casefold() for value in (rest or {}).values()}.intersection(matter[1])
        for rest, matter in zip(rests, matters, strict=True)
    ]

    def replaces(later: int, earlier: int) -> bool:
        old, new = rests[earlier], rests[later]
        if (
            old is None
            or new is None
            or any(name not in new or new[name] != value for name, value in old.items())
        ):
            return False
        named = names[earlier]
        alike = matters[earlier] == matters[later] and rows[earlier] @ rows[later] > _SAME_MATTER
        return bool(
            alike
            or (
                named
                and named <= set(matters[later][1])
                and matters[earlier][0] == matters[later][0]
            )
        )

    last: dict[int, int] = {}
    staying: dict[Hashable, list[int]] = defaultdict(
        list
    )  # by matter and by each number, so few pairs are compared
    for at, matter in enumerate(matters):
        later = min(
            (staying.get(key, []) for key in matter[1] if key in names[at]),
            key=len,
            default=staying[matter],
        )
        if (found := next((other for other in later if replaces(other, at)), None)) is not None:
            last[at] = found
        elif rests[at] is not None:
            for key in (matter, *matter[1]):
                staying[key].append(at)
    return last


def extract(episodes: Sequence[Episode], source: Source) -> list[int]:
    """The episodes that a summary quotes: those that no later one repeats. They come newest first."""
    quoted: list[int] = []
    for group in grouped(
        range(len(episodes)), lambda at: (_matter(episodes[at]), negations(episodes[at].text))
    ):
        repeated = absorbed([episodes[at].vector for at in group], _REPEATS[source])
        quoted += [at for place, at in enumerate(group) if place not in repeated]
    return sorted(quoted)


def line(text: str, occurred_at: int, source: Source) -> str:
    return f"{rfc3339(occurred_at - occurred_at % 1_000_000)} ({source}): {text}"


def _matter(episode: Episode) -> tuple[tuple[Hashable, ...], tuple[str, ...]]:
    return episode.values, numbers(episode.text, clock_times=False)


def _besides_status(authority: Any) -> Json | None:
    """None unless this is the authority of a status check."""
    if not isinstance(authority, dict) or authority.keys().isdisjoint(_STATUS):
        return None
    return {
        name: value
        for name, value in authority.items()
        if not (name in _STATUS or _TIME_OF_CHECK.fullmatch(name))
    }
