"""Writers of one memory, slot or session take turns within a process.

A lock only saves retries: the commit decides. So an access lets its locks go while a model runs,
and goes on without one that it cannot get. Each name has a lock of its own, so unrelated writers
never wait for each other.
"""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from weakref import WeakValueDictionary

_LONGEST_WAIT_SECONDS = 10
_BY_NAME: WeakValueDictionary[tuple[str, str], threading.RLock] = WeakValueDictionary()
_NAMING = threading.Lock()


class Locks:
    """The locks of one access."""

    def __init__(self, tenant: str) -> None:
        self.is_insistent = False  # it has lost races, so it keeps its locks while models run
        self._tenant = tenant
        self._wanted: dict[str, threading.RLock] = {}
        self._held: list[threading.RLock] = []

    def take(self, names: Iterable[str]) -> None:
        """Wait for this process's other writers of these places."""
        is_busy = False
        for name in set(names) - self._wanted.keys():
            with _NAMING:
                lock = _BY_NAME.setdefault((self._tenant, name), threading.RLock())
            self._wanted[name] = lock
            if lock.acquire(blocking=False):
                self._held.append(lock)
            else:
                is_busy = True
        if is_busy:
            self.release()
            self._wait_for_all()

    def release(self) -> None:
        """Let all of them go."""
        while self._held:
            self._held.pop().release()

    @contextmanager
    def let_go(self) -> Iterator[None]:
        """Run a model without the locks, and take them again afterwards."""
        if self.is_insistent:
            yield
            return
        self.release()
        yield
        self._wait_for_all()

    def _wait_for_all(self) -> None:
        """Everyone waits in the same order, so no two wait for each other."""
        for name in sorted(self._wanted):
            lock = self._wanted[name]
            if not lock.acquire(timeout=_LONGEST_WAIT_SECONDS):
                return
            self._held.append(lock)
