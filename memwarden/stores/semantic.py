"""Semantic memory: facts and free text, which of two statements holds, and the graph of facts.

Invariants:
- A less trusted source never changes what a more trusted one said, not even its confidence.
- Between two writers the order is total. It depends on who wrote first only if all else is equal.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from memwarden.model import SOURCES, Source
from memwarden.stores.content import MARK_OPEN, Comparable, Content, Field, Slot

DEFAULT_CONFIDENCE = 0.85
SIMILAR_COSINE = 0.85  # above this, two texts are about one thing

# What becomes of a new statement: it is the live value, is kept for review, or is history already.
Verdict = Literal["wins", "disputed", "outdated"]
# A fact's entity and value, as they are compared. None leads nowhere.
Edge = tuple[str | None, str | None]

NEGATION = re.compile(
    r"\b(?:no|not|never|none|neither|nor|nobody|nothing|cannot|without"
    r"|dont|doesnt|didnt|isnt|cant|wont)\b"
    r"|n['\u2019]t\b",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"\d+(?:[.,:]\d+)*")


class SemanticContent(Content):
    """A fact, which has an entity, a relation and a value, or else free text."""

    __slots__ = ()

    kind = "semantic"
    own_fields = ("entity", "relation", "value", "confidence", "many_valued", "evidence_count")
    composed_from = ("entity", "relation", "value")

    # These three are empty in free text.
    entity = Field[str](default="")
    relation = Field[str](default="")
    value = Field[str](default="")

    confidence = Field[float](default=DEFAULT_CONFIDENCE)
    many_valued = Field[bool | None]()
    evidence_count = Field[int | None]()
    conflicts_with = Field[str | None]()  # the id of the memory that it disagrees with
    counted_sources = Field[Sequence[str]]("_counted", default=())  # under any of its values

    _kept_by_rollback = (*Content._kept_by_rollback, conflicts_with, counted_sources)

    @property
    def is_fact(self) -> bool:
        """Whether it has an entity, a relation and a value."""
        return "entity" in self._stored

    @property
    def can_be_disputed(self) -> bool:
        """Whether it is active free text, which no slot keeps from disagreeing with another."""
        return self.state == "active" and not self.is_fact and self.key is None

    @property
    def is_plain(self) -> bool:
        """Only free text that is in no dispute."""
        return super().is_plain and not self.is_fact and self.conflicts_with is None

    @property
    def can_be_archived(self) -> bool:
        """A fact cannot."""
        return super().can_be_archived and not self.is_fact

    @property
    def protects_its_source(self) -> bool:
        """A fact does."""
        return self.is_fact or super().protects_its_source

    @property
    def _text_follows_fields(self) -> bool:
        return self.is_fact or self.text_is_composed

    def slot(self, comparable: Comparable) -> Slot | None:
        """A fact's slot is its entity and relation, and its value too if it is many-valued."""
        if self.key is not None or not self.is_fact:
            return super().slot(comparable)
        entity = comparable(self.entity)
        relation = comparable(self.relation)
        if entity is None or relation is None:
            return None
        slot = ("fact", entity, normalize_relation(relation))
        if self.many_valued:
            return (*slot, comparable(self.value))
        return slot

    def check_shape(self) -> None:
        """A fact has all three of its parts, and no key."""
        self._check_needs("entity", "relation", "value")
        self._check_needs("relation", "entity", "value")
        self._check_needs("value", "entity", "relation")
        self._check_needs("many_valued", "entity")
        self._check_needs("evidence_count", "entity")
        self._check_not_both("key", "entity")

    def compose_text(self) -> str:
        """A fact reads as its entity, relation and value."""
        if not self.entity:
            return self.text
        relation = self.relation
        if MARK_OPEN not in relation:  # the type in a mark may have an underscore
            relation = relation.replace("_", " ")
        return f"{self.entity} {relation} {self.value}"

    def follow_update(self, changes: Mapping[str, Any], now: int) -> None:
        """A new value starts again from one piece of evidence."""
        super().follow_update(changes, now)
        if "value" in changes and self.is_fact:
            self.evidence_count = 1
            self.occurred_at = changes.get("occurred_at", now)

    def fill_in_evidence(self) -> None:
        """Store the defaults of a new fact: one piece of evidence, or one for each source."""
        self._stored.setdefault("confidence", DEFAULT_CONFIDENCE)
        self.evidence_count = self.evidence_count or len(self.derived_from) or 1

    def has_counted(self, statement: "SemanticContent") -> bool:
        """Whether a statement has sources, and all of them are in this fact's evidence already."""
        sources = set(statement.derived_from)
        return bool(sources) and sources.issubset(all_sources(self))

    def add_up(self, earlier: "SemanticContent", repeat: "SemanticContent") -> None:
        """Set the evidence of the version that follows `earlier` when `repeat` agrees with it."""
        new_evidence = repeat.evidence_count or 1
        if repeat.derived_from:
            new_evidence = len(set(repeat.derived_from).difference(all_sources(earlier)))
        sources = dict.fromkeys([*earlier.derived_from, *repeat.derived_from])

        self.evidence_count = (earlier.evidence_count or 1) + new_evidence
        self.confidence = reinforced(earlier.confidence, repeat.confidence)
        self.occurred_at = max(earlier.occurred_at, repeat.occurred_at)
        self.importance = max(earlier.importance, repeat.importance)
        self.derived_from = list(sources) or None
        self.many_valued = earlier.many_valued or repeat.many_valued
        self.counted_sources = all_sources(earlier, repeat)
        self.text_is_composed = repeat.text_is_composed or None
        self.conflicts_with = None
        self.updated_at = None
        self.tag_versions = None


class Claim(NamedTuple):
    """What decides between two statements of a fact."""

    source: Source
    writer: str
    evidence: int
    confidence: float
    at: int
    rank: int = 0  # of the writer; higher wins


def all_sources(*facts: SemanticContent) -> list[str]:
    """The ids of the episodes that have counted towards these facts, under any of their values."""
    sources: set[str] = set()
    for fact in facts:
        sources.update(fact.counted_sources)
        sources.update(fact.derived_from)
    return sorted(sources)


def normalize(words: str) -> str:
    """Entities, values and names match whatever their letter case and spacing."""
    return " ".join(unicodedata.normalize("NFKC", words).casefold().split())


def normalize_relation(relation: str) -> str:
    """In a relation, an underscore also matches a space."""
    return normalize(relation.replace("_", " "))


def less_trusted(source: Source, than: Source) -> bool:
    """Whether the first source is trusted less than the second."""
    return SOURCES.index(source) > SOURCES.index(than)


def reinforced(one: float, other: float) -> float:
    """The confidence after two statements agree.

    The weaker counts half, because a repeat is seldom independent.
    """
    low, high = sorted((one, other))
    return round(high + (1 - high) * low / 2, 6)


def settle(live: Claim, new: Claim) -> Verdict:
    """Decide between a fact's live value and a different one.

    1. The more trusted source wins.
    2. Between two writers, more evidence wins, and then more confidence.
    3. The later statement wins.
    4. At the same time, a writer may correct itself. Another needs at least the same rank.
    """
    if less_trusted(new.source, live.source):  # 1
        return "disputed"
    if new.source != live.source:
        return "wins"

    same_writer = new.writer == live.writer
    new_weight = (new.evidence, new.confidence)
    live_weight = (live.evidence, live.confidence)
    if not same_writer and new_weight > live_weight:  # 2
        return "wins"
    if not same_writer and new_weight < live_weight:
        return "disputed"

    if new.at > live.at:  # 3
        return "wins"
    if new.at < live.at:
        return "outdated"

    if same_writer or new.rank >= live.rank:  # 4
        return "wins"
    return "disputed"


def disagree(one: str, other: str) -> bool:
    """Whether two similar texts differ in a negation or in their numbers."""
    one = normalize(one)
    other = normalize(other)
    if _is_negated(one) != _is_negated(other):
        return True
    return differ(set(_NUMBER.findall(one)), set(_NUMBER.findall(other)))


def differ(one: set[str], other: set[str]) -> bool:
    """Whether each has something that the other lacks. One that only adds does not differ."""
    return bool(one - other and other - one)


def walk(edges: Sequence[Edge], starts: Iterable[str], depth: int) -> dict[int, int]:
    """The index of each edge within `depth` hops in either direction, with its hop from 1.

    The nearest come first.
    """
    edges_at: dict[str, list[int]] = defaultdict(list)
    for index, edge in enumerate(edges):
        for node in filter(None, edge):
            edges_at[node].append(index)

    hops: dict[int, int] = {}
    frontier = set(starts)
    for hop in range(1, depth + 1):
        reached: set[int] = set()
        for node in frontier:
            reached.update(edges_at.pop(node, ()))
        frontier = set()
        for index in sorted(reached - hops.keys()):
            hops[index] = hop
            frontier.update(filter(None, edges[index]))
    return hops


def _is_negated(text: str) -> bool:
    return len(NEGATION.findall(text)) % 2 == 1
