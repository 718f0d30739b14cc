"""The models that the settings name. They load on first use, once in a process."""

from functools import cache, cached_property

from memwarden.errors import Invalid
from memwarden.gateway.core.outgoing import AuditedEmbedder
from memwarden.gateway.core.storage import secret_text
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

_shared_detector = cache(Detector)
_shared_embedder = cache(LocalEmbedder)
_shared_reranker = cache(Reranker)


class Models:
    """The detector, the embedder and the reranker of one installation."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.embeds_remotely = settings.embedding_url is not None
        self.reranker = _shared_reranker(settings.rerank_model or DEFAULT_RERANKER)
        self.embedder = _embedder_for(settings)

    @cached_property
    def detector(self) -> Detector:
        """What finds personal data in text."""
        return _shared_detector(self._settings.name_model or DEFAULT_NAME_MODEL)

    def warm(self) -> None:
        """Download and load what every write needs."""
        self.detector.warm()
        self.embedder.warm()

    def close(self) -> None:
        """Close the connection to a remote embedder."""
        if isinstance(self.embedder, RemoteEmbedder):
            self.embedder.close()


def _embedder_for(settings: Settings) -> Embedder:
    if settings.embedding_url is None:
        return _shared_embedder(settings.embedding_model or DEFAULT_EMBEDDER)
    if settings.embedding_model is None:
        raise Invalid(
            "With `embedding_url`, set `embedding_model` to the model's name at that endpoint."
        )
    key = secret_text(settings.embedding_api_key)
    return AuditedEmbedder(settings.embedding_url, settings.embedding_model, key)
