"""Sequences of actions that keep succeeding, found with PrefixSpan (Pei et al., 2001)."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

SHORTEST = 2  # steps
LONGEST = 50
MOST_PREFIXES = 20_000  # the search stops here, so that no history can make it run for ever

_VALUE = re.compile(r"\{\{([A-Z][A-Z0-9_]*)\}\}")
_NUMBER = re.compile(r"(?<![\w.])\d+(?:[.,:]\d+)*\b")

# For each task that has a sequence, where its steps first stand.
Places = dict[int, tuple[int, ...]]


class Pattern(NamedTuple):
    """A sequence of steps, and the tasks that have it."""

    steps: tuple[str, ...]
    places: Places
    successes: int


def step_of(text: str) -> str:
    """An action without its particulars.

    "Refund 20 to {{PERSON}}." becomes "refund <number> to <person>".
    """
    general = _NUMBER.sub("<number>", _VALUE.sub(r"<\1>", text))
    return " ".join(general.casefold().split()).rstrip(".")


def procedures(
    tasks: Sequence[Sequence[str]], succeeded: Sequence[bool], fewest: int, rate: float
) -> list[Pattern]:
    """The longest sequences in `fewest` tasks or more, of which more than `rate` succeeded."""
    good = []
    for steps, places in prefix_span(tasks, fewest):
        successes = sum(succeeded[task] for task in places)
        if len(steps) >= SHORTEST and successes / len(places) > rate:
            good.append(Pattern(steps, places, successes))
    longest: list[Pattern] = []
    for pattern in sorted(good, key=lambda one: (-len(one.steps), one.steps)):
        if not any(is_within(pattern.steps, other.steps) for other in longest):
            longest.append(pattern)
    return longest


def prefix_span(
    tasks: Sequence[Sequence[str]], fewest: int
) -> Iterator[tuple[tuple[str, ...], Places]]:
    """Frequent sequences, gaps allowed.

    Some are left out that lie within a longer one with the same tasks.
    """
    waiting: list[tuple[tuple[str, ...], Places]] = [((), dict.fromkeys(range(len(tasks)), ()))]
    for _ in range(MOST_PREFIXES):
        if not waiting:
            return
        prefix, places = waiting.pop()
        if prefix:
            yield prefix, places
        if len(prefix) >= LONGEST:
            continue
        frequent = _frequent_next_steps(tasks, places, fewest)
        for step, where in frequent.items():
            if not any(_always_before(other, where) for other in frequent.values()):
                waiting.append(((*prefix, step), where))


def is_within(short: Sequence[str], long: Sequence[str]) -> bool:
    """Whether `long` has all steps of `short`, in their order."""
    rest = iter(long)
    return all(step in rest for step in short)


def _frequent_next_steps(
    tasks: Sequence[Sequence[str]], places: Places, fewest: int
) -> dict[str, Places]:
    next_steps: dict[str, Places] = defaultdict(dict)
    for task, found in places.items():
        start = found[-1] + 1 if found else 0
        for place in range(start, len(tasks[task])):
            next_steps[tasks[task][place]].setdefault(task, (*found, place))
    return {step: where for step, where in sorted(next_steps.items()) if len(where) >= fewest}


def _always_before(one: Places, other: Places) -> bool:
    """Then whatever goes on with `other` is also found, with the same tasks, after `one`."""
    return all(task in one and one[task][-1] < found[-1] for task, found in other.items())
