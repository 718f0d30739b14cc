"""The models that the settings name. They load on first use, once in a process."""

import logging
import threading
from functools import cache, cached_property

from memwarden.errors import Invalid, MemwardenError, Unavailable
from memwarden.gateway.core.outgoing import AuditedEmbedder
from memwarden.gateway.core.storage import secret_text
from memwarden.gateway.settings import Settings
from memwarden.model import Category
from memwarden.redaction import DEFAULT_NAME_MODEL, Detector
from memwarden.stores.search import (
    DEFAULT_EMBEDDER,
    DEFAULT_RERANKER,
    MULTILINGUAL_EMBEDDER,
    Embedder,
    Languages,
    LocalEmbedder,
    RemoteEmbedder,
    Reranker,
)
from memwarden.stores.search.topics import (
    TopicClassifier,
    classifier_for,
    known_model,
)

_log = logging.getLogger(__name__)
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
        self.languages = Languages(settings.languages)
        self.unserved_at: dict[str, int] = {}  # when this process last reported each language

    @property
    def known_embedder(self) -> str | None:
        """The name of the default embedder that this one is, even if it comes from a folder."""
        if not isinstance(self.embedder, LocalEmbedder):
            return None
        if self._settings.embedding_model is None:
            return _default_embedder(self._settings)
        return known_model(self.embedder)

    @cached_property
    def detector(self) -> Detector:
        """What finds personal data in text."""
        return _shared_detector(self._settings.name_model or DEFAULT_NAME_MODEL)

    @cached_property
    def topic_classifier(self) -> TopicClassifier | None:
        """What finds sensitive topics in the embedder's vectors, if there is one for that model."""
        if isinstance(self.embedder, LocalEmbedder):
            return classifier_for(self.embedder)
        return None

    def topics_by_second_model(self, text: str) -> list[Category]:
        """The sensitive topics of a text, where the embedder has no classifier. Nothing leaves."""
        embedder = _shared_embedder(_default_embedder(self._settings))
        classifier = classifier_for(embedder)
        if classifier is None:
            raise Unavailable("The model for sensitive topics is not the expected one. Reinstall.")
        return classifier.topics(embedder.documents([text])[0])

    def warm(self) -> None:
        """Download and load what every write needs."""
        self.detector.warm()
        self.embedder.warm()

    def download_reranker(self) -> None:
        """Start to fetch the reranker, so that no request does. Few need it, so nothing waits."""

        def download() -> None:
            try:
                self.reranker.download()
            except MemwardenError as error:
                _log.warning("Searches with `rerank` will fail. %s", error)

        threading.Thread(target=download, name="reranker-download", daemon=True).start()

    def close(self) -> None:
        """Close the connection to a remote embedder."""
        if isinstance(self.embedder, RemoteEmbedder):
            self.embedder.close()


def _default_embedder(settings: Settings) -> str:
    if settings.languages == ("en",):
        return DEFAULT_EMBEDDER
    return MULTILINGUAL_EMBEDDER


def _embedder_for(settings: Settings) -> Embedder:
    if settings.embedding_url is None:
        return _shared_embedder(settings.embedding_model or _default_embedder(settings))
    if settings.embedding_model is None:
        raise Invalid(
            "With `embedding_url`, set `embedding_model` to the model's name at that endpoint."
        )
    key = secret_text(settings.embedding_api_key)
    return AuditedEmbedder(settings.embedding_url, settings.embedding_model, key)
