"""Text that leaves for a remote embedder is noted on the access that sent it, wherever in it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from memwarden import pacing
from memwarden.model import Json
from memwarden.stores.search import RemoteEmbedder

_sent: ContextVar[Json | None] = ContextVar("sent", default=None)


@contextmanager
def noted_in(facts: Json) -> Iterator[None]:
    """Within this block, `facts` learns of all that this thread sends."""
    token = _sent.set(facts)
    try:
        yield
    finally:
        _sent.reset(token)


class AuditedEmbedder(RemoteEmbedder):
    """It notes before it sends: a call that fails may have delivered the text all the same."""

    def documents(self, texts: Sequence[str]) -> list[np.ndarray]:
        self._note()
        return super().documents(texts)

    def query(self, text: str) -> np.ndarray:
        self._note()
        return super().query(text)

    def _note(self) -> None:
        pacing.checkpoint()
        facts = _sent.get()
        if facts is not None:
            facts["sent_to_embedder"] = self._model
