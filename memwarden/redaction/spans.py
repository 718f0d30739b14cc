"""Spans, and how overlapping claims on a text are settled."""

from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple

from memwarden.model import CLASSIFICATIONS, PiiRule, PiiRules

_ACTIONS = ("keep", "tokenize", "drop", "reject")  # mildest first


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
    """One recogniser's finding. Claims may overlap until they are settled."""

    start: int
    end: int
    type: str
    rank: Rank


def settle(text: str, claims: Iterable[Claim]) -> list[Span]:
    """Sorted spans that do not overlap and that cover every letter and digit of every claim.

    Overlapping claims of one type become one. Otherwise the higher rank wins, and the loser keeps
    what sticks out. A claim that wholly contains a name or a place wins over it, as an address does
    over its town.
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


def strictness(type: str, rules: PiiRules) -> tuple[int, int]:
    """Return a key that sorts types by what the rules do with them, the mildest first."""
    rule = rules.get(type, PiiRule("confidential"))
    return _ACTIONS.index(rule.action), CLASSIFICATIONS.index(rule.classification)


def with_strictest_types(claims: Iterable[Claim], rules: PiiRules) -> list[Claim]:
    """Where several types fit one value, leave only the one that the rules treat most strictly.

    An admin's pattern is not overruled, and neither is the choice between a person and a place.
    """
    kept = []
    rivals: dict[tuple[int, int], list[Claim]] = {}
    for claim in claims:
        is_name = claim.type in ("PERSON", "LOCATION")
        if is_name or claim.rank == Rank.ADMIN:
            kept.append(claim)
        else:
            rivals.setdefault((claim.start, claim.end), []).append(claim)

    for same_value in rivals.values():
        best_rank = max(claim.rank for claim in same_value)
        winner = max(same_value, key=lambda claim: (strictness(claim.type, rules), claim.rank))
        kept.append(winner._replace(rank=best_rank))
    return kept


def uncovered(text: str, start: int, end: int, taken: bytearray) -> Iterator[tuple[int, int]]:
    """The parts of a range that are not taken, without punctuation at their cut edges."""
    first = taken.find(0, start, end)
    while first >= 0:
        gap_end = taken.find(1, first, end)
        if gap_end < 0:
            gap_end = end
        last = gap_end
        while start < first < last and not text[first].isalnum():
            first += 1
        while first < last < end and not text[last - 1].isalnum():
            last -= 1
        if first < last:
            yield first, last
        first = taken.find(0, gap_end, end)


def _precedence(claim: Claim) -> tuple[bool, int, int]:
    """Sort names and places last, then higher ranks first, then longer claims first."""
    is_name = claim.type in ("PERSON", "LOCATION") and claim.rank < Rank.ADMIN
    length = claim.end - claim.start
    return is_name, -claim.rank, -length


def _merge(claims: Iterable[Claim]) -> list[Claim]:
    """Join the overlapping claims of each type."""
    merged: list[Claim] = []
    for claim in sorted(claims, key=lambda claim: (claim.type, claim.start)):
        if merged and merged[-1].type == claim.type and claim.start < merged[-1].end:
            previous = merged[-1]
            end = max(previous.end, claim.end)
            merged[-1] = Claim(previous.start, end, claim.type, max(previous.rank, claim.rank))
        else:
            merged.append(claim)
    return merged
