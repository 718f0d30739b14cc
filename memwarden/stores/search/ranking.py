"""A search, from the filter to the hits.

1. Select the eligible items. Every later step sees these alone.
2. Read the query against them, and embed it without its names.
3. Weigh the evidence for each item, and drop those below the relevance floor.
4. Add up the signals, or fuse their ranks, and keep a short list.
5. If asked, let the cross-encoder add its opinion, and blend in age, importance and use.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import reduce

import numpy as np

from memwarden.errors import Invalid
from memwarden.stores.search import passages
from memwarden.stores.search.decay import LIFETIME, strength
from memwarden.stores.search.index import Index
from memwarden.stores.search.model import Filter, Hit, Item, Query
from memwarden.stores.search.pool import Pool
from memwarden.stores.search.question import read
from memwarden.stores.search.reranker import Reranker
from memwarden.stores.search.signals import weigh

RRF_K = 60
RERANK_CANDIDATES = 30
BLEND_CANDIDATES = 200

_KEPT_IN_RERANK = 0.45  # the cross-encoder judges an item's own words better, but does not see its context
_LOGIT_RANGE = 12  # a cross-encoder's scores lie within about this of 0
_HALF_FREQUENT = 5  # uses
_RELEVANCE, _RECENCY, _IMPORTANCE, _FREQUENCY = 0.5, 0.2, 0.2, 0.1  # the weights of `blended`, which add up to 1


def search(
    indexes: Iterable[Index],
    filter: Filter,
    query: Query,
    *,
    embed: Callable[[str], np.ndarray],
    reranker: Reranker,
    uses: Callable[[list[str]], Mapping[str, int]],
) -> list[Hit]:
    """The best eligible items, best first. `embed` gets text that has already been through `embeddable`."""
    if query.ranking not in ("relevance", "blended", "rrf") or query.limit < 0:
        raise Invalid("`ranking` must be relevance, blended or rrf, and `limit` must not be negative.")
    pool = Pool(indexes, filter)
    if not pool or not query.limit:
        return []

    question = read(query, pool)
    vector = None

    def compare() -> np.ndarray:
        nonlocal vector
        vector = embed(question.nameless) if question.nameless else None
        return np.zeros(len(pool), np.float32) if vector is None else pool.cosines(vector)

    signals, relevant = weigh(pool, question, compare, query.min_relevance, filter.now)

    if query.ranking == "rrf":
        signals = _by_rank(signals)
    count = max(query.limit, query.rerank * RERANK_CANDIDATES, (query.ranking == "blended") * BLEND_CANDIDATES)
    positions = _best(reduce(np.add, signals.values()) * relevant, count)
    parts = {name: signal[positions].astype(np.float64) for name, signal in signals.items()}
    items = [pool.item(position) for position in positions]

    if query.rerank and items:
        texts = [passages.passage(question, vector, item) for item in items[:RERANK_CANDIDATES]]
        logits = reranker.scores(passages.asked(question), texts)
        parts["rerank"] = np.zeros(len(items))
        parts["rerank"][: len(texts)] = np.clip(0.5 + logits / (2 * _LOGIT_RANGE), 0, 1)
        for name in ("vector", "terms"):
            parts[name] *= _KEPT_IN_RERANK
    table = np.array(list(parts.values())).T
    table /= table.sum(axis=1).max(initial=1)
    hits = [_hit(item, dict(zip(parts, row, strict=True))) for item, row in zip(items, table.tolist(), strict=True)]
    if query.ranking == "blended" and hits:
        used = uses([item.id for item in items])
        hits = [_blended(hit, filter.now, used.get(hit.item.id, 0)) for hit in hits]
    hits.sort(key=lambda hit: (-hit.score, -hit.item.occurred_at))
    seen: dict[str, Hit] = {}  # two partitions may hold different versions of a memory for a moment
    return [hit for hit in hits if seen.setdefault(hit.item.id, hit) is hit][: query.limit]


def _best(totals: np.ndarray, count: int) -> list[int]:
    """The positions of the highest totals above 0, best first. Of equal ones the later wins."""
    positions = np.flatnonzero(totals > 0)[::-1]
    if len(positions) > count:
        kept = totals[positions]
        positions = positions[kept >= np.partition(kept, -count)[-count]]
    best: list[int] = positions[np.argsort(-totals[positions], kind="stable")[:count]].tolist()
    return best


def _by_rank(signals: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Reciprocal rank fusion of the vector and term rankings, scaled so that first in both is 1."""
    lexical = signals["terms"] + signals.get("speaker", 0)
    fused = {}
    for name, signal in (("vector", signals["vector"]), ("terms", lexical)):
        ranks = 1 + len(signal) - np.sort(signal).searchsorted(signal, side="right")
        fused[name] = (signal > 0) * (RRF_K + 1) / (RRF_K + ranks) / 2
    return fused


def _hit(item: Item, parts: dict[str, float]) -> Hit:
    return Hit(item, min(sum(parts.values()), 1.0), parts)


def _blended(hit: Hit, now: int, uses: int) -> Hit:
    age = max(now - hit.item.occurred_at, 0)
    parts = {name: _RELEVANCE * part for name, part in hit.trace.items()}
    parts["recency"] = _RECENCY * math.exp(-age / LIFETIME)
    parts["importance"] = _IMPORTANCE * hit.item.importance
    parts["frequency"] = _FREQUENCY * uses / (uses + _HALF_FREQUENT)
    factor = strength(hit.item.importance, age, uses)
    return _hit(hit.item, {name: part * factor for name, part in parts.items()})
