"""A search, from the filter to the hits."""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import reduce

import numpy as np

from memwarden.errors import Invalid
from memwarden.stores.search import passages
from memwarden.stores.search.decay import LIFETIME, strength
from memwarden.stores.search.floor import Floor
from memwarden.stores.search.index import Index
from memwarden.stores.search.model import Filter, Hit, Item, Query
from memwarden.stores.search.pool import Pool
from memwarden.stores.search.question import Question, parse_question
from memwarden.stores.search.reranker import Reranker
from memwarden.stores.search.signals import weigh

RRF_K = 60
RERANK_CANDIDATES = 30
BLEND_CANDIDATES = 200

# The cross-encoder judges an item's own words better, but does not see its context. So it replaces
# only the vector and term signals, and this share of them is kept.
_KEPT_IN_RERANK = 0.45
_LOGIT_RANGE = 12  # a cross-encoder's scores lie within about this of 0

# The weights of the `blended` ranking, which add up to 1.
_RELEVANCE_WEIGHT = 0.5
_RECENCY_WEIGHT = 0.2
_IMPORTANCE_WEIGHT = 0.2
_FREQUENCY_WEIGHT = 0.1
_USES_FOR_HALF_WEIGHT = 5


def search(
    indexes: Iterable[Index],
    filter: Filter,
    query: Query,
    *,
    embed: Callable[[str], np.ndarray],
    reranker: Reranker,
    uses: Callable[[list[str]], Mapping[str, int]],
) -> list[Hit]:
    """Return the best eligible items, best first.

    1. Select the eligible items. Every later step sees these alone.
    2. Parse the query against them, and embed it without its names.
    3. Weigh the evidence for each item, and drop those below the relevance floor.
    4. Add up the signals, or fuse their ranks, and keep a shortlist.
    5. If asked, add the cross-encoder's score, and blend in age, importance and use.

    `embed` gets text that has been through `embeddable`. `uses` says how often memories were used.
    """
    if query.ranking not in ("relevance", "blended", "rrf") or query.limit < 0:
        raise Invalid(
            "`ranking` must be relevance, blended or rrf, and `limit` must not be negative."
        )

    # 1. Select.
    pool = Pool(indexes, filter)
    if not pool or not query.limit:
        return []

    # 2. Parse. The embedding is left for `weigh` to ask for, which is faster.
    question = parse_question(query, pool)
    vector = None

    def compute_cosines() -> np.ndarray:
        nonlocal vector
        if not question.without_names:
            return np.zeros(len(pool), np.float32)
        vector = embed(question.without_names)
        return pool.cosines(vector)

    # 3. Weigh.
    floor = Floor(query, question, pool)
    signals, similarity = weigh(pool, question, compute_cosines, filter.now)

    # 4. Keep a shortlist.
    if query.ranking == "rrf":
        signals = _fuse_ranks(signals)
    totals = reduce(np.add, signals.values()) * floor.passed(similarity)
    positions = _top_positions(totals, _shortlist_size(query))
    if not positions:
        return []
    items = [pool.item(position) for position in positions]
    scores = {name: signal[positions].astype(np.float64) for name, signal in signals.items()}

    # 5. Rerank and blend.
    if query.rerank and reranker.can_read(question.without_names):
        scores["rerank"] = _rerank_scores(reranker, question, vector, items)
        scores["vector"] *= _KEPT_IN_RERANK
        scores["terms"] *= _KEPT_IN_RERANK
    hits = _scaled_hits(items, scores)
    if query.ranking == "blended":
        use_counts = uses([item.id for item in items])
        hits = [_blend(hit, filter.now, use_counts.get(hit.item.id, 0)) for hit in hits]
    return _best_first(hits)[: query.limit]


def _shortlist_size(query: Query) -> int:
    size = query.limit
    if query.rerank:
        size = max(size, RERANK_CANDIDATES)
    if query.ranking == "blended":
        size = max(size, BLEND_CANDIDATES)
    return size


def _top_positions(totals: np.ndarray, count: int) -> list[int]:
    """Return the positions of the highest totals above 0, best first. The later wins a tie."""
    positions = np.flatnonzero(totals > 0)[::-1]
    if len(positions) > count:  # sort only those that can be among the best
        candidates = totals[positions]
        threshold = np.partition(candidates, -count)[-count]
        positions = positions[candidates >= threshold]
    order = np.argsort(-totals[positions], kind="stable")
    top: list[int] = positions[order[:count]].tolist()
    return top


def _fuse_ranks(signals: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Apply reciprocal rank fusion to the vector and term rankings. First in both adds up to 1."""
    lexical = signals["terms"] + signals.get("speaker", 0)
    return {"vector": _reciprocal_ranks(signals["vector"]), "terms": _reciprocal_ranks(lexical)}


def _reciprocal_ranks(signal: np.ndarray) -> np.ndarray:
    better = len(signal) - np.sort(signal).searchsorted(signal, side="right")
    ranks = 1 + better
    scores: np.ndarray = (signal > 0) * (RRF_K + 1) / (RRF_K + ranks) / 2
    return scores


def _rerank_scores(
    reranker: Reranker, question: Question, vector: np.ndarray | None, items: list[Item]
) -> np.ndarray:
    """Return the cross-encoder's score from 0 to 1. Items past `RERANK_CANDIDATES` get 0."""
    texts = [passages.passage(question, vector, item) for item in items[:RERANK_CANDIDATES]]
    logits = reranker.scores(passages.question_as_prose(question), texts)
    scores = np.zeros(len(items))
    scores[: len(texts)] = np.clip(0.5 + logits / (2 * _LOGIT_RANGE), 0, 1)
    return scores


def _scaled_hits(items: list[Item], scores: dict[str, np.ndarray]) -> list[Hit]:
    """Make the hits. If the best total is above 1, all are scaled down to make it 1."""
    table = np.array(list(scores.values())).T  # [item, signal]
    table /= table.sum(axis=1).max(initial=1)
    hits = []
    for item, row in zip(items, table.tolist(), strict=True):
        trace = dict(zip(scores, row, strict=True))
        hits.append(_hit(item, trace))
    return hits


def _hit(item: Item, trace: dict[str, float]) -> Hit:
    score = min(sum(trace.values()), 1.0)
    return Hit(item, score, trace)


def _blend(hit: Hit, now: int, uses: int) -> Hit:
    """Mix a hit's relevance with its recency, importance and use, and scale it by its strength."""
    age = max(now - hit.item.occurred_at, 0)
    trace = {name: _RELEVANCE_WEIGHT * part for name, part in hit.trace.items()}
    trace["recency"] = _RECENCY_WEIGHT * math.exp(-age / LIFETIME)
    trace["importance"] = _IMPORTANCE_WEIGHT * hit.item.importance
    trace["frequency"] = _FREQUENCY_WEIGHT * uses / (uses + _USES_FOR_HALF_WEIGHT)
    factor = strength(hit.item.importance, age, uses)
    for name in trace:
        trace[name] *= factor
    return _hit(hit.item, trace)


def _best_first(hits: list[Hit]) -> list[Hit]:
    """Sort by score and then by recency, and keep one hit for each memory.

    For a moment, two partitions may hold different versions of a memory.
    """
    by_id: dict[str, Hit] = {}
    for hit in sorted(hits, key=lambda hit: (-hit.score, -hit.item.occurred_at)):
        by_id.setdefault(hit.item.id, hit)
    return list(by_id.values())
