"""Spans, and how overlapping claims on a text are settled."""

from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple


class Span(NamedTuple):
    """A detected value: `text[start:end]`, in code points."""

    start: int
    end: int
    type: str


class Rank(IntEnum):
    """How good the evidence for a span is. Where two overlap, the higher one decides the type."""

    MODEL = 1
    LOOSE = 2  # a shape that other things have too
    KNOWN = 3
    SHAPE = 4
    CUED = 5  # a shape next to a word that says what it is
    CERTAIN = 6  # a checksum or an unmistakable form
    SECRET = 7
    ADMIN = 8


class Claim(NamedTuple):
    start: int
    end: int
    type: str
    rank: Rank


def settle(text: str, claims: Iterable[Claim]) -> list[Span]:
    """Sorted spans that do not overlap and that cover every letter and digit of every claim.

    Overlapping claims of one type become one. Otherwise the higher rank wins, and the loser keeps what sticks out.
    A claim that wholly contains a name or a place wins over it, as an address does over its town.
    """
    merged = _merge(claims)
    if len(merged) < 2:
        return [Span(*claim[:3]) for claim in merged]
    taken = bytearray(len(text))
    spans = []
    for claim in sorted(merged, key=_precedence):
        for start, end in uncovered(text, claim.start, claim.end, taken):
            taken[start:end] = b"\1" * (end - start)
            spans.append(Span(start, end, claim.type))
    return sorted(spans)


def uncovered(text: str, start: int, end: int, taken: bytearray) -> Iterator[tuple[int, int]]:
    """The parts of a range that are not taken, without punctuation at their cut edges."""
    position = start
    while (first := taken.find(0, position, end)) >= 0:
        position = last = stop if (stop := taken.find(1, first, end)) >= 0 else end
        while start < first < last and not text[first].isalnum():
            first += 1
        while first < last < end and not text[last - 1].isalnum():
            last -= 1
        if first < last:
            yield first, last


def _precedence(claim: Claim) -> tuple[bool, int, int]:
    return claim.type in ("PERSON", "LOCATION") and claim.rank < Rank.ADMIN, -claim.rank, claim.start - claim.end


def _merge(claims: Iterable[Claim]) -> list[Claim]:
    merged: list[Claim] = []
    for claim in sorted(claims, key=lambda claim: (claim.type, claim.start)):
        if merged and (last := merged[-1]).type == claim.type and claim.start < last.end:
            merged[-1] = Claim(last.start, max(last.end, claim.end), last.type, max(last.rank, claim.rank))
        else:
            merged.append(claim)
    return merged
