"""A model that is loaded when it is first needed."""

import threading

from memwarden.inference import Encoder, Head, fetch


class LazyEncoder:
    """Builds an `Encoder` on first use, once, however many threads ask for it."""

    def __init__(self, model: str, head: Head) -> None:
        self._model = model
        self._head: Head = head
        self._may_download = True
        self._lock = threading.Lock()
        self._encoder: Encoder | None = None

    def download(self) -> None:
        """Fetch the model's files now. Whether or not that works, `get` never downloads them."""
        with self._lock:
            self._may_download = False
            fetch(self._model)

    def get(self) -> Encoder:
        """Return the encoder. A load that failed is tried again by the next call."""
        with self._lock:
            if self._encoder is None:
                fetch(self._model, download=self._may_download)
                self._encoder = Encoder(self._model, self._head)
            return self._encoder
