"""Which texts are alike. Only `wording` tells whether they say the same."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

T = TypeVar("T")

_WORDS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty "
    "ninety hundred thousand million billion half once twice first second third monday tuesday "
    "wednesday thursday friday saturday sunday january february march "
    "april may june july august september october november december am pm"
)
# A number keeps its sign, its unit and any letters that touch it: -20, $20, 20%, 20kg and A20 all
# differ from 20.
_NUMBER = re.compile(
    rf"(?<!\w)[-+$€£¥]?(?=\w*\d)\w+(?:[-.,:/]\w+)*%?|\b(?:{_WORDS.replace(' ', '|')})\b"
)
_CLOCK = re.compile(r"\b(?:\d{4}-\d\d-\d\d[T ])?\d\d?:\d\d(?::\d\d)?Z?\b")


def numbers(text: str) -> tuple[str, ...]:
    """Amounts, codes and dates, in order."""
    return tuple(_NUMBER.findall(text.casefold()))


def without_clock_times(text: str) -> str:
    """The text without times of day, such as 09:30."""
    return _CLOCK.sub(" ", text)


def unit(vectors: ArrayLike) -> np.ndarray:
    """Each row at length 1. A zero row stays zero, so it is like nothing."""
    rows = np.asarray(vectors, np.float32)
    lengths = np.linalg.norm(rows, axis=-1, keepdims=True)
    scaled: np.ndarray = rows / np.where(lengths > 0, lengths, 1)
    return scaled


def grouped(things: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    """The things with equal keys together, in their order."""
    groups: dict[Hashable, list[T]] = defaultdict(list)
    for thing in things:
        groups[key(thing)].append(thing)
    return list(groups.values())


def absorbed(
    vectors: ArrayLike, above: float, may: Callable[[int, int], bool] = lambda *_: True
) -> dict[int, int]:
    """For each row that is like an earlier one which stays, the index of that one.

    `may(stays, goes)` can forbid a pair. No two rows that stay could absorb each other, so a second
    pass finds nothing.
    """
    rows = unit(vectors)
    into: dict[int, int] = {}
    for index in range(1, len(rows)):
        for earlier in np.flatnonzero(rows[:index] @ rows[index] > above).tolist():
            if earlier not in into and may(earlier, index):
                into[index] = earlier
                break
    return into


def clusters(vectors: ArrayLike, above: float, most: int) -> list[list[int]]:
    """Every row once. A cluster is its first row and those like it, up to `most` in all."""
    rows = unit(vectors)
    is_free = np.ones(len(rows), bool)
    found = []
    for index in range(len(rows)):
        if not is_free[index]:
            continue
        is_free[index] = False
        alike = np.flatnonzero(is_free & (rows @ rows[index] > above))
        members = [index, *alike[: most - 1].tolist()]
        is_free[members] = False
        found.append(members)
    return found


def evenly(things: Sequence[T], most: int) -> list[Sequence[T]]:
    """As few batches as hold at most `most` each, of about one size."""
    count = math.ceil(len(things) / most)
    batches = []
    for number in range(count):
        start = number * len(things) // count
        end = (number + 1) * len(things) // count
        batches.append(things[start:end])
    return batches
