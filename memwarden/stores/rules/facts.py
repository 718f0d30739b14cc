"""Which of two statements about one thing holds, and walks over the graph that facts form.

Invariants:
- A less trusted source never changes what a more trusted one said, not even its confidence.
- Between two writers the order is total and does not depend on who wrote first, unless all else is equal.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from memwarden.model import SOURCES, Source

DEFAULT_CONFIDENCE = 0.85
SIMILAR = 0.85  # above this cosine, two texts are about one thing

# What becomes of a new statement: it is the live value, it is kept for review, or it is history already.
Verdict = Literal["wins", "disputed", "outdated"]

NEGATION = re.compile(
    r"\b(?:no|not|never|none|neither|nor|nobody|nothing|cannot|without|dont|doesnt|didnt|isnt|cant|wont)\b"
    r"|n['\u2019]t\b",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"\d+(?:[.,:]\d+)*")


class Claim(NamedTuple):
    source: Source
    writer: str
    evidence: int
    confidence: float
    at: int
    rank: int = 0  # of the writer; higher wins


def normal(words: str) -> str:
    """Entities, values and names match whatever their letter case and spacing."""
    return " ".join(unicodedata.normalize("NFKC", words).casefold().split())


def normal_relation(relation: str) -> str:
    return normal(relation.replace("_", " "))


def less_trusted(source: Source, than: Source) -> bool:
    return SOURCES.index(source) > SOURCES.index(than)


def reinforced(one: float, other: float) -> float:
    """The confidence after two statements agree. The weaker counts half, as a repeat is seldom independent."""
    low, high = sorted((one, other))
    return round(high + (1 - high) * low / 2, 6)


def settle(live: Claim, new: Claim) -> Verdict:
    """Trust first. A writer may then change its own mind; another must win on evidence, confidence, time and rank."""
    if less_trusted(new.source, live.source):
        return "disputed"
    if new.source != live.source:
        return "wins"
    if new.writer == live.writer or (new.evidence, new.confidence) == (
        live.evidence,
        live.confidence,
    ):
        if new.at < live.at:
            return "outdated"
        return (
            "wins"
            if new.writer == live.writer or (new.at, new.rank) >= (live.at, live.rank)
            else "disputed"
        )
    return (
        "wins" if (new.evidence, new.confidence) > (live.evidence, live.confidence) else "disputed"
    )


def disagree(one: str, other: str) -> bool:
    """Whether two similar texts differ in a negation or in their numbers."""
    one, other = normal(one), normal(other)
    if len(NEGATION.findall(one)) % 2 != len(NEGATION.findall(other)) % 2:
        return True
    return differ(set(_NUMBER.findall(one)), set(_NUMBER.findall(other)))


def differ(one: set[str], other: set[str]) -> bool:
    """Each has something that the other lacks. If one only adds to the other, they are complementary."""
    return bool(one - other and other - one)


def walk(
    edges: Sequence[tuple[str | None, str | None]], starts: Iterable[str], depth: int
) -> dict[int, int]:
    """For each edge within `depth` hops in either direction, its hop from 1, nearest first. None leads nowhere."""
    touching: dict[str, list[int]] = defaultdict(list)
    for at, ends in enumerate(edges):
        for end in filter(None, ends):
            touching[end].append(at)
    hops: dict[int, int] = {}
    frontier = set(starts)
    for hop in range(1, depth + 1):
        reached = sorted({at for node in frontier for at in touching.pop(node, ())} - hops.keys())
        hops |= dict.fromkeys(reached, hop)
        frontier = {end for at in reached for end in edges[at] if end}
    return hops
