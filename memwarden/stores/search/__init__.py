"""Search over opened memories: filters first, then ranking.

It keeps nothing on disk and knows no keys. `ranking.search` lists the steps.

Importing this package loads NumPy but no model library: a model loads when it is first used.
"""

from memwarden.stores.search.decay import strength
from memwarden.stores.search.embedders import Embedder, LocalEmbedder
from memwarden.stores.search.index import Index
from memwarden.stores.search.languages import Languages, language_of
from memwarden.stores.search.metadata import MetadataFilter
from memwarden.stores.search.model import (
    DEFAULT_EMBEDDER,
    DEFAULT_RERANKER,
    MULTILINGUAL_EMBEDDER,
    Filter,
    Hit,
    Item,
    Query,
)
from memwarden.stores.search.packing import pack
from memwarden.stores.search.pool import eligible
from memwarden.stores.search.ranking import search
from memwarden.stores.search.remote import RemoteEmbedder
from memwarden.stores.search.reranker import Reranker
from memwarden.stores.search.text import embeddable
from memwarden.stores.search.vectors import cosine

__all__ = [
    "DEFAULT_EMBEDDER",
    "DEFAULT_RERANKER",
    "MULTILINGUAL_EMBEDDER",
    "Embedder",
    "Filter",
    "Hit",
    "Index",
    "Item",
    "Languages",
    "LocalEmbedder",
    "MetadataFilter",
    "Query",
    "RemoteEmbedder",
    "Reranker",
    "cosine",
    "eligible",
    "embeddable",
    "language_of",
    "pack",
    "search",
    "strength",
]
