"""A search, from the filter to the hits."""

import math
from collections.abc import Callable, Iterable, Mapping

import numpy as np

from memwarden.stores.search.decay import LIFETIME, strength
from memwarden.stores.search.index import Column, Index
from memwarden.stores.search.model import DEFAULT_MIN_RELEVANCE, BlendWeights, Filter, Hit, Query
from memwarden.stores.search.pool import Pool
from memwarden.stores.search.question import read
from memwarden.stores.search.reranker import Reranker

RRF_K = 60


def search(
    indexes: Iterable[Index],
    filter: Filter,
    query: Query,
    *,
    embed: Callable[[str], np.ndarray],
    reranker: Reranker,
    uses: Callable[[list[str]], Mapping[str, int]],
    weights: BlendWeights = BlendWeights(),  # noqa: B008
) -> list[Hit]:
    pool = Pool(indexes, filter)
    if not pool:
        return []
    question = read(query, pool)
    cosines = pool.cosines(embed(question.nameless))
    lengths = pool.column(Column.LENGTH)
    damping = 1.2 * (0.6 + 0.4 * lengths / max(lengths.mean(), 1))
    words, total = np.zeros(len(pool)), 1e-9
    for term in question.terms:
        holders = 0 if term.counts is None else np.count_nonzero(term.counts)
        rarity = math.log(1 + (len(pool) - holders + 0.5) / (holders + 0.5))
        total += rarity
        if term.counts is not None:
            words += rarity * term.counts * 2.2 / (term.counts + damping)
    words /= total
    floor = DEFAULT_MIN_RELEVANCE if query.min_relevance is None else query.min_relevance
    passing = np.flatnonzero((cosines >= floor) | (words >= floor))
    parts = {"vector": cosines[passing], "terms": words[passing]}
    if query.ranking == "rrf":
        parts = {k: (v > 0) * (RRF_K + 1) / 2 / (RRF_K + 1 + (-v).argsort().argsort()) for k, v in parts.items()}
    raw = parts["vector"] + parts["terms"]
    scale = float(raw.max(initial=1))
    hits = [
        Hit(pool.item(passing[i]), float(raw[i]) / scale, {k: float(v[i]) / scale for k, v in parts.items()})
        for i in np.argsort(-raw, kind="stable")[
            : max(query.limit, 50 if query.rerank or query.ranking == "blended" else 0)
        ]
    ]
    if query.rerank:
        odds = 1 / (1 + np.exp(-reranker.scores(query.text, [hit.item.text for hit in hits[:50]]) / 4))
        hits[:50] = [Hit(h.item, float(p), {"rerank": float(p)}) for h, p in zip(hits, odds, strict=False)]
    if query.ranking == "blended":
        counts = uses([hit.item.id for hit in hits])
        for i, hit in enumerate(hits):
            age, used = max(filter.now - hit.item.occurred_at, 0), counts.get(hit.item.id, 0)
            factor = strength(hit.item.importance, age, used)
            trace = {name: part * weights.similarity * factor for name, part in hit.trace.items()}
            trace["recency"] = weights.recency * math.exp(-age / LIFETIME) * factor
            trace["importance"] = weights.importance * hit.item.importance * factor
            trace["frequency"] = weights.frequency * used / (used + 5) * factor
            hits[i] = Hit(hit.item, sum(trace.values()), trace)
    return sorted(hits, key=lambda hit: -hit.score)[: query.limit]
