"""A model that loads when it is first needed."""

import threading

from memwarden.inference import Encoder, Head


class LazyEncoder:
    """An `Encoder` that loads once, however many threads ask for it at the same time."""

    def __init__(self, model: str, head: Head) -> None:
        self._model = model
        self._head: Head = head
        self._lock = threading.Lock()
        self._encoder: Encoder | None = None

    def get(self) -> Encoder:
        """Return the encoder. A load that failed is tried again by the next call."""
        with self._lock:
            if self._encoder is None:
                self._encoder = Encoder(self._model, self._head)
            return self._encoder
