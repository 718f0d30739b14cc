"""A cross-encoder, which reads the question and a memory together. It always runs on this machine."""

from collections.abc import Sequence

import numpy as np

from memwarden.stores.search.lazy import LazyEncoder
from memwarden.stores.search.model import DEFAULT_RERANKER

_QUESTION_TOKENS = 64
_PASSAGE_TOKENS = 256


class Reranker:
    """A BERT cross-encoder from Hugging Face or a folder, loaded by the first search that asks for it."""

    def __init__(self, model: str = DEFAULT_RERANKER) -> None:
        self._encoder = LazyEncoder(model, "sequence")

    def warm(self) -> None:
        self._encoder.get()

    def scores(self, question: str, passages: Sequence[str]) -> np.ndarray:
        """For each passage, the log-odds that it answers the question."""
        encoder = self._encoder.get()

        def ids(text: str) -> list[int]:
            return list(encoder.tokenizer.encode(text, add_special_tokens=False, encode_special_tokens=True).ids)

        start, end = encoder.tokenizer.encode("").ids
        first = [start, *ids(question)[:_QUESTION_TOKENS], end]
        seconds = [[*ids(passage)[:_PASSAGE_TOKENS], end] for passage in passages]
        logits = [encoder.run([first + second], [[0] * len(first) + [1] * len(second)])[0, -1] for second in seconds]
        return np.array(logits, np.float32)
