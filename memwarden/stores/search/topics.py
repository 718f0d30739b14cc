"""Sensitive topics, read from a text's vectors by one linear classifier for each topic.

A classifier fits one embedding model. `training/topics/` makes those in `topics.json`.
"""

import json
from functools import cache
from importlib.resources import files

import numpy as np

from memwarden.model import CATEGORIES, Category, Json
from memwarden.stores.search.embedders import LocalEmbedder
from memwarden.stores.search.vectors import cosine

PROBE = "Which model is this?"
_SAME_MODEL = 0.98  # the cosine between two copies' vectors of the probe


class TopicClassifier:
    """Finds topics in the vectors of one model."""

    def __init__(self, topics: Json) -> None:
        self._weights = np.array([topics[name]["weights"] for name in CATEGORIES], np.float32)
        self._thresholds = np.array([topics[name]["threshold"] for name in CATEGORIES])

    def topics(self, chunks: np.ndarray) -> list[Category]:
        """The topics that any chunk of a text is about."""
        scores = (unit_length(chunks) @ self._weights.T).max(axis=0)
        return [CATEGORIES[index] for index in np.flatnonzero(scores > self._thresholds)]


@cache
def classifier_for(embedder: LocalEmbedder) -> TopicClassifier | None:
    """The classifier that fits a model, under whatever name or folder it is loaded."""
    name = known_model(embedder)
    if name is None:
        return None
    return TopicClassifier(_models()[name]["topics"])


@cache
def known_model(embedder: LocalEmbedder) -> str | None:
    """Which of the models in `topics.json` this is, under whatever name or folder it is loaded."""
    probe = embedder.documents([PROBE])[0][0]
    for name, model in _models().items():
        if len(probe) == len(model["probe"]) and cosine(probe, model["probe"]) > _SAME_MODEL:
            return name
    return None


def _models() -> Json:
    stored = json.loads(files(__package__).joinpath("topics.json").read_bytes())
    return dict(stored["models"])


def unit_length(vectors: np.ndarray) -> np.ndarray:
    """Each row, scaled to a length of 1."""
    rows = vectors.astype(np.float32)
    scaled: np.ndarray = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1)
    return scaled
