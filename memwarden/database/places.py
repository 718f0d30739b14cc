"""The limit on connections in use, which serves those who wait in their order."""

import threading
from collections import deque


class Places:
    """A semaphore that hands a freed place to the longest waiter.

    With `threading.Semaphore`, a busy thread takes its own place back before a waiter wakes.
    """

    def __init__(self, count: int) -> None:
        self._free = count
        self._waiting: deque[threading.Event] = deque()
        self._lock = threading.Lock()

    def acquire(self, timeout: float) -> bool:
        """Take a place. Return False if none came in time."""
        with self._lock:
            if self._free:
                self._free -= 1
                return True
            turn = threading.Event()
            self._waiting.append(turn)
        try:
            turn.wait(timeout)
        except BaseException:
            if self._stop_waiting(turn):
                self.release()
            raise
        return self._stop_waiting(turn)

    def release(self) -> None:
        """Give a place back."""
        with self._lock:
            if self._waiting:
                self._waiting.popleft().set()
            else:
                self._free += 1

    def _stop_waiting(self, turn: threading.Event) -> bool:
        """Return whether the place came, perhaps at the last moment."""
        with self._lock:
            if turn.is_set():
                return True
            self._waiting.remove(turn)
            return False
