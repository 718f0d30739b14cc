"""Text to vectors, on this machine. Callers pass text through `embeddable` first."""

import hashlib
import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Protocol

import numpy as np

from memwarden.stores.search.lazy import LazyEncoder
from memwarden.stores.search.model import DEFAULT_EMBEDDER
from memwarden.stores.search.vectors import quantise

CHUNK_TOKENS = 256
OVERLAP = 0.15


class Embedder(Protocol):
    @property
    def name(self) -> str:
        """Identifies the vector space. Vectors made under different names must never be compared."""

    def documents(self, texts: Sequence[str]) -> list[np.ndarray]:
        """For each text, an int8 array [chunks, dimensions] with at least one chunk."""

    def query(self, text: str) -> np.ndarray:
        """An int8 array [dimensions]. A query longer than one chunk is cut."""

    def warm(self) -> None:
        """Load now what the first call would load."""


def windows(length: int, size: int) -> list[slice]:
    """Overlapping slices of at most `size` that cover `length`. Nothing is covered by one empty slice."""
    overlap = round(size * OVERLAP)
    return [slice(start, start + size) for start in range(0, max(length - overlap, 1), size - overlap)]


class LocalEmbedder:
    """A sentence-embedding model from Hugging Face or a folder. Each chunk runs alone, so no text affects another."""

    def __init__(self, model: str = DEFAULT_EMBEDDER) -> None:
        self._model = model
        self._encoder = LazyEncoder(model, "hidden")
        trained_with_prefixes = "e5" in Path(model).name.lower().split("-")
        self._query_prefix, self._document_prefix = ("query: ", "passage: ") if trained_with_prefixes else ("", "")

    @cached_property
    def name(self) -> str:
        """A folder is named by its weights: it may move, and another model may take its place."""
        folder = Path(self._model).expanduser()
        if not folder.is_dir():
            return f"local:{self._model}"
        digest = hashlib.sha256()
        for path in sorted(path for path in folder.rglob("*") if path.suffix in (".safetensors", ".onnx")):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return f"local:sha256:{digest.hexdigest()[:32]}"

    def documents(self, texts: Sequence[str]) -> list[np.ndarray]:
        return [np.stack([self._vector(ids) for ids in self._chunks(self._document_prefix, text)]) for text in texts]

    def query(self, text: str) -> np.ndarray:
        return self._vector(self._chunks(self._query_prefix, text)[0])

    def warm(self) -> None:
        self.query("")

    def _chunks(self, prefix: str, text: str) -> list[list[int]]:
        *head, end = self._framed[prefix]
        ids = self._encoder.get().tokenizer.encode(text, add_special_tokens=False, encode_special_tokens=True).ids
        return [[*head, *ids[window], end] for window in windows(len(ids), CHUNK_TOKENS - len(head) - 1)]

    def _vector(self, ids: list[int]) -> np.ndarray:
        states = self._encoder.get().run([ids])[0]
        return quantise(states[0] if self._pools_first_token else np.add.reduce(states))  # the mean's direction

    @cached_property
    def _framed(self) -> dict[str, list[int]]:
        """The tokens of each prefix, between those that open and end a text."""
        encode = self._encoder.get().tokenizer.encode
        return {prefix: encode(prefix).ids for prefix in (self._query_prefix, self._document_prefix)}

    @cached_property
    def _pools_first_token(self) -> bool:
        path = self._encoder.get().folder / "1_Pooling" / "config.json"
        return path.is_file() and bool(json.loads(path.read_bytes()).get("pooling_mode_cls_token"))
