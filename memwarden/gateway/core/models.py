"""The models that the settings name. They load on first use, and gateways in one process share them."""

from functools import cache, cached_property

from memwarden.errors import Invalid
from memwarden.gateway.core.outgoing import AuditedEmbedder
from memwarden.gateway.settings import Settings
from memwarden.redaction import DEFAULT_NAME_MODEL, Detector
from memwarden.stores.search import (
    DEFAULT_EMBEDDER,
    DEFAULT_RERANKER,
    Embedder,
    LocalEmbedder,
    RemoteEmbedder,
    Reranker,
)

_detector, _embedder, _reranker = cache(Detector), cache(LocalEmbedder), cache(Reranker)


class Models:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.embeds_remotely = settings.embedding_url is not None
        self.reranker = _reranker(settings.rerank_model or DEFAULT_RERANKER)
        self.embedder: Embedder
        if settings.embedding_url is None:
            self.embedder = _embedder(settings.embedding_model or DEFAULT_EMBEDDER)
        elif settings.embedding_model is None:
            raise Invalid("With `embedding_url`, set `embedding_model` to the model's name at that endpoint.")
        else:
            key = settings.embedding_api_key and settings.embedding_api_key.get_secret_value()
            self.embedder = AuditedEmbedder(settings.embedding_url, settings.embedding_model, key or None)

    @cached_property
    def detector(self) -> Detector:
        return _detector(self._settings.name_model or DEFAULT_NAME_MODEL)

    def warm(self) -> None:
        """Download and load what every write needs."""
        self.detector.warm()
        self.embedder.warm()

    def close(self) -> None:
        if isinstance(self.embedder, RemoteEmbedder):
            self.embedder.close()
