"""Text to vectors, on this machine. Callers pass text through `embeddable` first."""

import hashlib
import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Protocol

import numpy as np

from memwarden.inference import shortest_name
from memwarden.stores.search.lazy import LazyEncoder
from memwarden.stores.search.model import DEFAULT_EMBEDDER
from memwarden.stores.search.vectors import quantise

CHUNK_TOKENS = 256
OVERLAP = 0.15


class Embedder(Protocol):
    """A model that turns redacted text into vectors."""

    @property
    def name(self) -> str:
        """The name of the vector space. Never compare vectors made under different names."""

    def documents(self, texts: Sequence[str]) -> list[np.ndarray]:
        """Return an int8 array [chunks, dimensions] for each text, with at least one chunk."""

    def query(self, text: str) -> np.ndarray:
        """Return an int8 array [dimensions]. A query longer than one chunk is cut."""

    def warm(self) -> None:
        """Load now what the first call would load."""


def windows(length: int, size: int) -> list[slice]:
    """Return overlapping slices of at most `size` that cover `length`, and always at least one."""
    overlap = round(size * OVERLAP)
    starts = range(0, max(length - overlap, 1), size - overlap)
    return [slice(start, start + size) for start in starts]


class LocalEmbedder:
    """A sentence-embedding model from Hugging Face or a folder.

    Each chunk runs alone, so no text affects the vector of another.
    """

    def __init__(self, model: str = DEFAULT_EMBEDDER) -> None:
        self._model = model
        self._encoder = LazyEncoder(model, "hidden")
        self._query_prefix = ""
        self._document_prefix = ""
        name, _, _ = Path(model).name.partition("@")
        if "e5" in name.lower().split("-"):  # E5 models were trained with prefixes
            self._query_prefix = "query: "
            self._document_prefix = "passage: "

    @cached_property
    def name(self) -> str:
        """The model's name or, for a folder, a digest of its weights.

        A folder may move, and another model may take its place.
        """
        folder = Path(self._model).expanduser()
        if not folder.is_dir():
            return f"local:{shortest_name(self._model)}"
        digest = hashlib.sha256()
        for path in sorted(folder.rglob("*")):
            if path.suffix in (".safetensors", ".onnx"):
                with path.open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
        return f"local:sha256:{digest.hexdigest()[:32]}"

    def documents(self, texts: Sequence[str]) -> list[np.ndarray]:
        """Return an int8 array [chunks, dimensions] for each text."""
        embedded = []
        for text in texts:
            chunks = self._chunks(self._document_prefix, text)
            embedded.append(np.stack([self._vector(chunk) for chunk in chunks]))
        return embedded

    def query(self, text: str) -> np.ndarray:
        """Return an int8 array [dimensions] for the first chunk of the text."""
        chunks = self._chunks(self._query_prefix, text)
        return self._vector(chunks[0])

    def warm(self) -> None:
        """Load the model now."""
        self.query("")

    def _chunks(self, prefix: str, text: str) -> list[list[int]]:
        """Return the token ids of each chunk: the start token, prefix, text and end token."""
        *opening, end = self._prefix_ids[prefix]
        ids = self._encoder.get().token_ids(text)
        room = CHUNK_TOKENS - len(opening) - 1
        return [[*opening, *ids[window], end] for window in windows(len(ids), room)]

    def _vector(self, ids: list[int]) -> np.ndarray:
        states = self._encoder.get().run([ids])[0]
        if self._pools_first_token:
            return quantise(states[0])
        return quantise(np.add.reduce(states))  # the sum has the direction of the mean

    @cached_property
    def _prefix_ids(self) -> dict[str, list[int]]:
        """The token ids of each prefix, between the start token and the end token."""
        tokenizer = self._encoder.get().tokenizer
        return {
            self._query_prefix: tokenizer.encode(self._query_prefix).ids,
            self._document_prefix: tokenizer.encode(self._document_prefix).ids,
        }

    @cached_property
    def _pools_first_token(self) -> bool:
        path = self._encoder.get().folder / "1_Pooling" / "config.json"
        if not path.is_file():
            return False
        pooling = json.loads(path.read_bytes())
        return bool(pooling.get("pooling_mode_cls_token"))
