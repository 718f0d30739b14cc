"""What a search is given, and what it returns.

Content is left out of every repr, so that it cannot reach a log.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from memwarden.model import Label
from memwarden.stores.search.languages import ENGLISH, Languages

DEFAULT_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_EMBEDDER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
DEFAULT_RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"

Ranking = Literal["relevance", "blended", "rrf"]


@dataclass(frozen=True, slots=True, eq=False)
class Item:
    """An opened memory, as search sees it.

    Times are microseconds. Subjects, session and task are opaque strings.

    Attributes:
        text: Redacted, with each token as its bare type: "{{PERSON}} called".
        value_terms: Digests of the words of the detected values, in order.
        vectors: int8 [chunks, dimensions]. An item with None is found by its terms only.
        payload: Whatever the caller wants to get back with the item.
        utc_offset: Of its writer's clock when it occurred.
    """

    id: str
    label: Label
    subjects: tuple[str, ...]
    state: str
    occurred_at: int
    expires_at: int | None
    session: str | None
    task: str | None
    importance: float
    text: str = field(repr=False)
    value_terms: tuple[str, ...] = field(repr=False)
    vectors: np.ndarray | None = field(repr=False)
    payload: Any = field(default=None, repr=False)
    utc_offset: int = 0
    languages: Languages = field(default=ENGLISH, repr=False)


@dataclass(frozen=True, slots=True)
class Filter:
    """Which items a search may see. Other items have no effect on its result.

    Attributes:
        admits: Called once for each combination of label, subjects and state.
        now: Items that have expired by this time are left out.
        oldest: Items that occurred before this time are left out.
        task: Only the items of this task.
        session: Only the working memory of this session. Other kinds are not narrowed.
        test: Called for each item that has passed the rest of the filter.
        only_session: `session` narrows the other kinds too.
    """

    admits: Callable[[Label, tuple[str, ...], str], bool]
    now: int
    oldest: int | None = None
    task: str | None = None
    session: str | None = None
    test: Callable[[Item], bool] | None = None
    only_session: bool = False


@dataclass(frozen=True, slots=True)
class Query:
    """A question, and how to rank its answers.

    Attributes:
        candidates: (start, end, digest) for each word of `text` and each value replaced in it.
        min_relevance: The relevance floor. None is a default for the number of eligible items.
        embedder: The model's name, if it is a known one. It says how to read the cosines.
    """

    text: str = field(repr=False)
    candidates: Sequence[tuple[int, int, str]] = field(default=(), repr=False)
    limit: int = 10
    min_relevance: float | None = None
    ranking: Ranking = "relevance"
    rerank: bool = False
    languages: Languages = field(default=ENGLISH, repr=False)
    embedder: str | None = DEFAULT_EMBEDDER


@dataclass(frozen=True, slots=True)
class Hit:
    """A result. `score` runs from 0 to 1, and the parts in `trace` add up to it."""

    item: Item
    score: float
    trace: dict[str, float]
