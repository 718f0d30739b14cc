"""Which texts say the same. A cosine hardly sees a number or a negation, so those are compared by themselves."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from memwarden.stores.semantic import NEGATION

T = TypeVar("T")

_WORDS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred thousand million billion half "
    "once twice first second third monday tuesday wednesday thursday friday saturday sunday january february march "
    "april may june july august september october november december am pm"
)
# A number keeps its sign, unit and any letters that touch it: -20, $20, 20%, 20kg and A20 all differ from 20.
_NUMBER = re.compile(
    rf"(?<!\w)[-+$€£¥]?(?=\w*\d)\w+(?:[-.,:/]\w+)*%?|\b(?:{_WORDS.replace(' ', '|')})\b"
)
_CLOCK = re.compile(r"\b(?:\d{4}-\d\d-\d\d[T ])?\d\d?:\d\d(?::\d\d)?Z?\b")


def numbers(text: str, *, clock_times: bool = True) -> tuple[str, ...]:
    """Amounts, codes and dates, in order."""
    return tuple(_NUMBER.findall((text if clock_times else _CLOCK.sub(" ", text)).casefold()))


def negations(text: str) -> int:
    return len(NEGATION.findall(text))


def unit(vectors: ArrayLike) -> np.ndarray:
    """Each row at length 1. A zero row stays zero, so it is like nothing."""
    rows = np.asarray(vectors, np.float32)
    lengths = np.linalg.norm(rows, axis=-1, keepdims=True)
    scaled: np.ndarray = rows / np.where(lengths > 0, lengths, 1)
    return scaled


def grouped(things: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups: dict[Hashable, list[T]] = defaultdict(list)
    for thing in things:
        groups[key(thing)].append(thing)
    return list(groups.values())


def absorbed(
    vectors: ArrayLike, above: float, may: Callable[[int, int], bool] = lambda *_: True
) -> dict[int, int]:
    """For each row that is like an earlier one which stays, that one. `may(stays, goes)` can forbid a pair.

    No two rows that stay could absorb each other, so a second pass finds nothing.
    """
    rows, into = unit(vectors), dict[int, int]()
    for at in range(1, len(rows)):
        alike = np.flatnonzero(rows[:at] @ rows[at] > above).tolist()
        if (
            stays := next((other for other in alike if other not in into and may(other, at)), None)
        ) is not None:
            into[at] = stays
    return into


def clusters(vectors: ArrayLike, above: float, most: int) -> list[list[int]]:
    """Every row once: each cluster is its first row, and up to `most` in all that are like that one."""
    rows = unit(vectors)
    free, found = np.ones(len(rows), bool), []
    for at in range(len(rows)):
        if free[at]:
            free[at] = False
            members = [at, *np.flatnonzero(free & (rows @ rows[at] > above))[: most - 1].tolist()]
            free[members] = False
            found.append(members)
    return found


def evenly(things: Sequence[T], most: int) -> list[Sequence[T]]:
    """As few runs as hold at most `most` each, of about one size."""
    count = -(-len(things) // most)
    return [
        things[at * len(things) // count : (at + 1) * len(things) // count] for at in range(count)
    ]
