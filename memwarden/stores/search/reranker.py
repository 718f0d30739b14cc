"""A cross-encoder, which reads the question and a memory together. It always runs locally."""

from collections.abc import Sequence

import numpy as np

from memwarden.stores.search.lazy import LazyEncoder
from memwarden.stores.search.model import DEFAULT_RERANKER

_QUESTION_TOKENS = 64
_PASSAGE_TOKENS = 256


class Reranker:
    """A BERT cross-encoder from Hugging Face or a folder, loaded when it is first used."""

    def __init__(self, model: str = DEFAULT_RERANKER) -> None:
        self._encoder = LazyEncoder(model, "sequence")

    def warm(self) -> None:
        """Load the model now."""
        self._encoder.get()

    def scores(self, question: str, passages: Sequence[str]) -> np.ndarray:
        """Return, for each passage, the log-odds that it answers the question."""
        encoder = self._encoder.get()
        start, separator = encoder.tokenizer.encode("").ids
        question_ids = [start, *encoder.token_ids(question)[:_QUESTION_TOKENS], separator]
        logits = []
        for passage in passages:
            passage_ids = [*encoder.token_ids(passage)[:_PASSAGE_TOKENS], separator]
            type_ids = [0] * len(question_ids) + [1] * len(passage_ids)
            output = encoder.run([question_ids + passage_ids], [type_ids])
            logits.append(output[0, -1])
        return np.array(logits, np.float32)
