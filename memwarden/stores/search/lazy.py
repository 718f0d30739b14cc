"""A model that loads when it is first needed."""

import threading

from memwarden.inference import Encoder, Head


class LazyEncoder:
    """Loads once, however many threads ask at the same time. A failed load is tried again by the next call."""

    def __init__(self, model: str, head: Head) -> None:
        self._model = model
        self._head: Head = head
        self._lock = threading.Lock()
        self._encoder: Encoder | None = None

    def get(self) -> Encoder:
        with self._lock:
            if self._encoder is None:
                self._encoder = Encoder(self._model, self._head)
            return self._encoder
