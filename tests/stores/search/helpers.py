"""Items and searches with few words.

In these tests a value's digest is simply its lower-case spelling.
"""

import re
from datetime import UTC, datetime

import numpy as np

from memwarden.model import DAY, Label, to_micros
from memwarden.stores.search import (
    Filter,
    Index,
    Item,
    LocalEmbedder,
    Query,
    Reranker,
    embeddable,
    search,
)

NOW = to_micros(datetime(2024, 6, 15, 12, tzinfo=UTC))
LABEL = Label("private", "internal", "episodic", "user", "bot", None)
EVERYTHING = Filter(lambda *_: True, NOW)
EMBEDDER = LocalEmbedder()
RERANKER = Reranker()


def item(id, text="", vector=(1, 0), *, age=0, source="user", kind="episodic", **fields):
    defaults = {
        "label": LABEL._replace(source=source, kind=kind),
        "subjects": ("u7",),
        "state": "active",
        "occurred_at": NOW - round(age * DAY),
        "expires_at": None,
        "session": None,
        "task": None,
        "importance": 0.5,
        "value_terms": (),
        "vectors": None if vector is None else np.array(vector, np.int8, ndmin=2),
    }
    return Item(id=id, text=text, **defaults | fields)


def embedded(id, text, **fields):
    """An item with real vectors. `[Ann]` in the text is a detected name."""
    names = tuple(word.lower() for name in re.findall(r"\[(.+?)\]", text) for word in name.split())
    text = re.sub(r"\[.+?\]", "{{PERSON}}", text)
    return item(
        id, text, EMBEDDER.documents([embeddable(text)])[0], **{"value_terms": names} | fields
    )


def index_of(items):
    index = Index()
    index.put(items)
    return index


def find(
    source,
    text="query",
    vector=None,
    *,
    filter=EVERYTHING,
    uses=None,
    embed=EMBEDDER.query,
    **options,
):
    """Search items or indexes, with the real embedder unless `vector` is given."""
    indexes = source if source and isinstance(source[0], Index) else [index_of(source)]
    candidates = [(*word.span(), word[0].lower()) for word in re.finditer(r"\w+", text)]
    query = Query(text, **{"candidates": candidates} | options)
    embed = embed if vector is None else lambda _: np.array(vector, np.int8)
    return search(indexes, filter, query, embed=embed, reranker=RERANKER, uses=lambda _: uses or {})


def ids(hits):
    return [hit.item.id for hit in hits]
