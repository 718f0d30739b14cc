"""Remember that a server hangs, so that queued requests do not each wait for their own timeout."""

import threading
from collections.abc import Callable

_PATIENCE_SECONDS = 0.05


class Outage:
    """A circuit breaker for one server.

    `hangs()` asks the server once, with a timeout. A server that refuses at once does not hang.
    """

    def __init__(self, hangs: Callable[[], bool]) -> None:
        self._hangs = hangs
        self._over = threading.Event()
        self._over.set()
        self._lock = threading.Lock()
        self._closed = False

    def begin(self) -> None:
        """Note that a call timed out. A thread then asks the server until it answers."""
        with self._lock:
            if self._over.is_set():
                self._over.clear()
                threading.Thread(target=self._watch, name="outage", daemon=True).start()

    def lasts(self) -> bool:
        """Whether the server still hangs. Waits a moment, in case it has only just come back."""
        if self._over.is_set():
            return False
        return not self._over.wait(_PATIENCE_SECONDS)

    def close(self) -> None:
        """Stop asking the server."""
        self._closed = True

    def _watch(self) -> None:
        try:
            while not self._closed and self._hangs():
                pass
        finally:
            self._over.set()
