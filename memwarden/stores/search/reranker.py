"""A cross-encoder, which reads the question and a memory together. It always runs locally."""

from collections.abc import Sequence

import numpy as np

from memwarden.stores.search.languages import is_in_another_script
from memwarden.stores.search.lazy import LazyEncoder
from memwarden.stores.search.model import DEFAULT_RERANKER

_QUESTION_TOKENS = 64
_PASSAGE_TOKENS = 256


class Reranker:
    """A BERT cross-encoder from Hugging Face or a folder, loaded when it is first used."""

    def __init__(self, model: str = DEFAULT_RERANKER) -> None:
        self._model = model
        self._encoder = LazyEncoder(model, "sequence")

    def download(self) -> None:
        """Fetch the model's files now. Whether or not that works, no later call downloads them."""
        self._encoder.download()

    def can_read(self, question: str) -> bool:
        """Return False where the scores would be noise: the default model is an English one."""
        return self._model != DEFAULT_RERANKER or not is_in_another_script(question)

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
