"""Text to vectors, at an OpenAI-compatible endpoint. Give it fully redacted text only."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from memwarden.errors import Invalid, Unavailable
from memwarden.network import may_use_proxy
from memwarden.stores.search.embedders import CHUNK_TOKENS, windows
from memwarden.stores.search.vectors import quantise

BATCH = 32  # the most that Text Embeddings Inference takes by default
RETRIES = 3  # after a 429
LONGEST_PAUSE_SECONDS = 3.0
TIMEOUT_SECONDS = 30.0
MAX_DIMENSIONS = 16_384
# The endpoint's tokenizer is unknown. English has about 4 characters a token.
_CHUNK_CHARACTERS = 4 * CHUNK_TOKENS


class RemoteEmbedder:
    """An `Embedder` that calls an API. Redirects are not followed.

    `url` is the API's base, such as http://127.0.0.1:8080/v1.
    """

    def __init__(self, url: str, model: str, api_key: str | None = None) -> None:
        import httpx

        try:
            base = httpx.URL(url)
        except httpx.InvalidURL:
            base = httpx.URL()
        if base.scheme not in ("http", "https") or not base.host:
            raise Invalid(
                "The embedding endpoint must be an http or https URL, such as https://HOST/v1."
            )
        base_path = base.path.rstrip("/").removesuffix("/embeddings")

        self.name = f"remote:{model}"
        self._model = model
        self._url = base.copy_with(path=base_path + "/embeddings")
        self._client = httpx.Client(
            headers=_headers(api_key), timeout=TIMEOUT_SECONDS, trust_env=may_use_proxy(url)
        )

    def documents(self, texts: Sequence[str]) -> list[np.ndarray]:
        """Return an int8 array [chunks, dimensions] for each text."""
        chunks: list[str] = []
        chunks_of_texts = []
        for text in texts:
            first = len(chunks)
            for window in windows(len(text), _CHUNK_CHARACTERS):
                chunks.append(text[window])
            chunks_of_texts.append(slice(first, len(chunks)))

        vectors: list[np.ndarray] = []
        for start in range(0, len(chunks), BATCH):
            vectors.extend(self._embed(chunks[start : start + BATCH]))
        sizes = set(map(len, vectors))
        if len(sizes) > 1:
            raise Unavailable(
                "The embedding endpoint sent vectors of different sizes. Have it serve one model."
            )
        return [np.stack(vectors[own_chunks]) for own_chunks in chunks_of_texts]

    def query(self, text: str) -> np.ndarray:
        """Return an int8 array [dimensions] for the first chunk of the text."""
        vector: np.ndarray = self._embed([text[:_CHUNK_CHARACTERS]])[0]
        return vector

    def warm(self) -> None:
        """Do nothing. An endpoint that is down should not stop the gateway from starting."""

    def close(self) -> None:
        """Close the connections."""
        self._client.close()

    def _embed(self, chunks: list[str]) -> np.ndarray:
        """Make one call. Errors drop their causes, which may quote the URL or the reply."""
        import httpx

        inputs = []
        for chunk in chunks:
            if chunk.strip():
                inputs.append(chunk)
            else:
                inputs.append(".")  # endpoints refuse an empty input
        try:
            reply = self._post({"model": self._model, "input": inputs})
        except httpx.HTTPError as error:
            cause = type(error).__name__
            raise Unavailable(
                f"The embedding endpoint did not answer ({cause}). Check its URL and health."
            ) from None
        if reply.status_code != httpx.codes.OK:
            raise Unavailable(
                f"The embedding endpoint answered {reply.status_code}. "
                "Check its URL, model and API key."
            )
        try:
            return quantise(_parse_vectors(reply.json(), len(inputs)))
        except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError):
            raise Unavailable(
                "The embedding endpoint did not send one vector for each input. "
                "Check that it is OpenAI-compatible."
            ) from None

    def _post(self, request: object) -> Any:
        """Send a request, and repeat it if the endpoint asks for a short pause."""
        reply = self._client.post(self._url, json=request)
        for attempt in range(RETRIES):
            if reply.status_code != 429:
                break
            asked = reply.headers.get("Retry-After", "")
            pause = 0.25 * 2**attempt
            if asked.isdecimal():
                pause = float(asked)
            if pause > LONGEST_PAUSE_SECONDS:
                break
            time.sleep(pause)
            reply = self._client.post(self._url, json=request)
        return reply


def _headers(api_key: str | None) -> dict[str, str]:
    if not api_key:
        return {}
    if not api_key.isascii() or not api_key.isprintable():
        raise Invalid(
            "The embedding endpoint's API key has a line break or another stray character. "
            "Remove it."
        )
    return {"Authorization": f"Bearer {api_key}"}


def _parse_vectors(reply: Any, count: int) -> np.ndarray:
    """Return the reply's vectors in the order of the inputs."""
    entries = reply["data"]
    # Endpoints that are built on Protocol Buffers leave out an index of 0.
    by_index = {entry.get("index", 0): entry["embedding"] for entry in entries}
    vectors = np.array([by_index[index] for index in range(count)], np.float64)
    if len(entries) != count or vectors.ndim != 2:
        raise ValueError("not one vector for each input")
    if not 0 < vectors.shape[1] <= MAX_DIMENSIONS:
        raise ValueError("the vectors are empty or too long")
    if not np.isfinite(vectors).all():
        raise ValueError("a vector is not finite")
    return vectors
