"""The relevance floor, by which an unrelated question finds nothing."""

import math

import numpy as np

from memwarden.stores.search.index import Column
from memwarden.stores.search.languages import is_in_another_script
from memwarden.stores.search.model import DEFAULT_EMBEDDER, MULTILINGUAL_EMBEDDER, Query
from memwarden.stores.search.pool import Pool
from memwarden.stores.search.question import Question

_TOLERANCE = 1e-6  # so that an exact match passes a floor of 1
_RARE_SHARE = 0.02  # a term is rare if at most this share of the items, or just two, hold it
_ENOUGH_RARE_WORDS = 2
_MULTILINGUAL_MARGIN = 0.05  # that model gives unrelated texts higher cosines
_SHARE_WITHOUT_COSINE = 0.2  # of the question's words, where its cosines say nothing


class Floor:
    """Which of the eligible items are relevant to a question at all."""

    def __init__(self, query: Query, question: Question, pool: Pool) -> None:
        default = _default_floor(len(pool), query.embedder)
        self._cosine = default
        if query.min_relevance is not None:
            self._cosine = query.min_relevance

        # To the English model, all texts in another script look alike.
        is_unread = (
            query.embedder == DEFAULT_EMBEDDER
            and query.min_relevance is None
            and is_in_another_script(question.without_names)
        )
        self._by_terms = _relevant_by_terms(pool, question, lenient=self._cosine <= default)
        if is_unread:
            self._cosine = math.inf
            held, total = _words_held(pool, question)
            self._by_terms |= held >= max(1, _SHARE_WITHOUT_COSINE * total)

    def passed(self, similarity: np.ndarray) -> np.ndarray:
        """Return whether each item reaches the floor, or is relevant by its terms."""
        passed: np.ndarray = (similarity >= self._cosine - _TOLERANCE) | self._by_terms
        return passed


def _default_floor(item_count: int, embedder: str | None) -> float:
    """Return a floor that rises with the pool, as does an unrelated question's best cosine."""
    floor = min(0.21 + 0.06 * math.log10(max(item_count / 5, 1)), 0.33)
    if embedder == MULTILINGUAL_EMBEDDER:
        floor += _MULTILINGUAL_MARGIN
    return floor


def _relevant_by_terms(pool: Pool, question: Question, *, lenient: bool) -> np.ndarray:
    """Return which items count as relevant by their terms, whatever their cosine.

    An item always does if it holds a term that is rare and specific. If `lenient`, which means
    that the caller has not raised the floor, so does an item that:
    - holds a name, value or code of the question,
    - holds most of the question's words, or two rare ones, or
    - holds any of its words, and has no vector to be judged by.
    """
    relevant = np.zeros(len(pool), bool)
    rare_words_held = np.zeros(len(pool), np.uint8)
    for term in question.terms:
        if term.counts is None:
            continue
        holders = term.counts > 0
        is_rare = np.count_nonzero(holders) <= max(2, _RARE_SHARE * len(pool))
        is_value = term.spelling is not None
        if (term.specific and is_rare) or (lenient and is_value):
            relevant |= holders
        if is_rare and not term.is_fragment:
            rare_words_held += holders
    if lenient:
        relevant |= rare_words_held >= _ENOUGH_RARE_WORDS
        for holders in question.codes:
            relevant |= holders
        held, total = _words_held(pool, question)
        relevant |= held > total // 2
        relevant |= (held > 0) & (pool.column(Column.EMBEDDED) == 0)
    return relevant


def _words_held(pool: Pool, question: Question) -> tuple[np.ndarray, int]:
    """Return how many of the question's words and values each item holds, and how many it has."""
    words = [term for term in question.terms if not term.is_fragment]
    held = np.zeros(len(pool), np.uint8)
    for word in words:
        if word.counts is not None:
            held += word.counts > 0
    return held, len(words)
