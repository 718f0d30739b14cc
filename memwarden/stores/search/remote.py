"""Text to vectors, at an OpenAI-compatible endpoint. Give it fully redacted text only."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np

from memwarden.errors import Invalid, Unavailable
from memwarden.stores.search.embedders import CHUNK_TOKENS, windows
from memwarden.stores.search.vectors import quantise

BATCH = 64
TIMEOUT_SECONDS = 30.0
MAX_DIMENSIONS = 16_384
_CHUNK_CHARACTERS = 4 * CHUNK_TOKENS  # the endpoint's tokenizer is unknown; English has about 4 characters a token


class RemoteEmbedder:
    """`url` is the API's base, such as http://127.0.0.1:8080/v1. Redirects and proxy variables are not followed."""

    def __init__(self, url: str, model: str, api_key: str | None = None) -> None:
        import httpx

        try:
            base = httpx.URL(url)
        except httpx.InvalidURL:
            base = httpx.URL()
        if base.scheme not in ("http", "https") or not base.host:
            raise Invalid("The embedding endpoint must be an http or https URL, such as https://HOST/v1.")
        if api_key and not (api_key.isascii() and api_key.isprintable()):
            raise Invalid("The embedding endpoint's API key has a line break or another stray character. Remove it.")
        self.name = f"remote:{model}"
        self._model = model
        self._url = base.copy_with(path=base.path.rstrip("/").removesuffix("/embeddings") + "/embeddings")
        self._client = httpx.Client(
            headers={"Authorization": f"Bearer {api_key}"} if api_key else {},
            timeout=TIMEOUT_SECONDS,
            transport=httpx.HTTPTransport(),
        )

    def documents(self, texts: Sequence[str]) -> list[np.ndarray]:
        chunked = [[text[window] for window in windows(len(text), _CHUNK_CHARACTERS)] for text in texts]
        flat = [chunk for chunks in chunked for chunk in chunks]
        vectors = [row for start in range(0, len(flat), BATCH) for row in self._embed(flat[start : start + BATCH])]
        if len({len(vector) for vector in vectors}) > 1:
            raise Unavailable("The embedding endpoint sent vectors of different sizes. Have it serve one model.")
        remaining = iter(vectors)
        return [np.stack(list(islice(remaining, len(chunks)))) for chunks in chunked]

    def query(self, text: str) -> np.ndarray:
        vector: np.ndarray = self._embed([text[:_CHUNK_CHARACTERS]])[0]
        return vector

    def warm(self) -> None:
        """There is nothing to load, and an endpoint that is down should not stop the gateway from starting."""

    def close(self) -> None:
        self._client.close()

    def _embed(self, chunks: list[str]) -> np.ndarray:
        """Errors are raised without their causes, which may quote the URL or the reply."""
        import httpx

        inputs = [chunk if chunk.strip() else "." for chunk in chunks]  # endpoints refuse an empty input
        try:
            reply = self._client.post(self._url, json={"model": self._model, "input": inputs})
        except httpx.HTTPError as error:
            cause = type(error).__name__
            raise Unavailable(f"The embedding endpoint did not answer ({cause}). Check its URL and health.") from None
        if reply.status_code != httpx.codes.OK:
            raise Unavailable(f"The embedding endpoint answered {reply.status_code}. Check its URL, model and API key.")
        try:
            return quantise(_vectors(reply.json(), len(inputs)))
        except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
            raise Unavailable(
                "The embedding endpoint did not send one vector for each input. Check that it is OpenAI-compatible."
            ) from None


def _vectors(reply: Any, count: int) -> np.ndarray:
    entries = reply["data"]
    by_index = {entry["index"]: entry["embedding"] for entry in entries}
    vectors = np.array([by_index[index] for index in range(count)], np.float64)
    shaped = len(entries) == count and vectors.ndim == 2 and 0 < vectors.shape[1] <= MAX_DIMENSIONS
    if not shaped or not np.isfinite(vectors).all():
        raise ValueError("not one finite vector for each input")
    return vectors
