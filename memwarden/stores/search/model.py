"""What a search is given, and what it returns. Content is left out of every repr, so that it cannot reach a log."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from memwarden.model import Label

DEFAULT_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
DEFAULT_RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"

Ranking = Literal["relevance", "blended", "rrf"]


@dataclass(frozen=True, slots=True, eq=False)
class Item:
    """An opened memory, as search sees it. Times are microseconds; subjects, session and task are opaque."""

    id: str
    label: Label
    subjects: tuple[str, ...]
    state: str
    occurred_at: int
    expires_at: int | None
    session: str | None
    task: str | None
    importance: float
    text: str = field(repr=False)  # redacted, with each token as its bare type: "{{PERSON}} called"
    value_terms: tuple[str, ...] = field(repr=False)  # digests of the words of the detected values, in order
    vectors: np.ndarray | None = field(repr=False)  # int8 [chunks, dimensions]; None is found by terms only
    payload: Any = field(default=None, repr=False)


@dataclass(frozen=True, slots=True)
class Filter:
    """Which items a search may see. Nothing else has any effect on its result."""

    admits: Callable[[Label, tuple[str, ...], str], bool]  # label, subjects, state; asked once per combination
    now: int  # an item has expired when expires_at <= now
    oldest: int | None = None  # occurred_at >= oldest
    task: str | None = None
    session: str | None = None  # narrows working memory only
    test: Callable[[Item], bool] | None = None  # asked per item, and only for those that passed the rest


@dataclass(frozen=True, slots=True)
class Query:
    """A question. `candidates` are (start, end, digest) for each word of `text` and each value replaced in it."""

    text: str = field(repr=False)
    candidates: Sequence[tuple[int, int, str]] = field(default=(), repr=False)
    limit: int = 10
    min_relevance: float | None = None  # None: from 0.21 to 0.33, by the number of eligible items
    ranking: Ranking = "relevance"
    rerank: bool = False


@dataclass(frozen=True, slots=True)
class Hit:
    """A result. `score` runs from 0 to 1, and the parts in `trace` add up to it."""

    item: Item
    score: float
    trace: dict[str, float]
