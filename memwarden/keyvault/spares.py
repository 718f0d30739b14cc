"""Record secrets that are committed ahead, and wait in this process for a record.

A spare is used only while it is young. So an old secret that nothing uses is nobody's spare, and
can be reclaimed.
"""

import os
import threading
import time

from sqlalchemy import delete, insert

from memwarden.database import Transaction, among
from memwarden.keyvault.epochs import Epoch, Epochs
from memwarden.keyvault.sealing import new_secret
from memwarden.keyvault.tables import RECORD_SECRETS
from memwarden.model import new_id

MAX_SPARE_SECRETS = 256
SPARE_SECONDS = 600
_FIRST_BATCH = 2  # it doubles, so that a short-lived or idle process has few to spare

_ADD = insert(RECORD_SECRETS)
_DESTROY = delete(RECORD_SECRETS).where(among(RECORD_SECRETS.c.id, "ids"))


class Spares:
    """This process's unused record secrets. Threads may share it."""

    def __init__(self, epochs: Epochs) -> None:
        self._epochs = epochs
        self._lock = threading.RLock()
        self._waiting: list[tuple[str, bytes]] = []
        self._batch = _FIRST_BATCH
        self._made_at = time.time()
        self._made_by = os.getpid()

    def take(self) -> tuple[str, bytes]:
        """The id and the bytes of a secret that is durable, and that nobody else gets."""
        with self._lock:
            forked = os.getpid() != self._made_by
            too_old = abs(time.time() - self._made_at) > SPARE_SECONDS
            if forked or too_old:
                self.discard()
            if not self._waiting:
                self._refill()
            return self._waiting.pop()

    def discard(self) -> None:
        """Destroy the secrets that were never taken."""
        with self._lock:
            ids = [key_id for key_id, _ in self._waiting]
            self._waiting = []
            self._batch = _FIRST_BATCH
            if ids and os.getpid() == self._made_by:  # after a fork they are still the parent's
                self._epochs.write(lambda tx, _: tx.run(_DESTROY, ids=ids))

    def _refill(self) -> None:
        fresh = [(new_id(), new_secret()) for _ in range(self._batch)]

        def add(tx: Transaction, epoch: Epoch) -> None:
            rows = [epoch.wrap(RECORD_SECRETS, key_id, secret) for key_id, secret in fresh]
            tx.run_many(_ADD, rows)

        self._made_at = time.time()
        self._made_by = os.getpid()
        self._epochs.write(add)
        self._waiting = fresh[::-1]
        self._batch = min(2 * self._batch, MAX_SPARE_SECRETS)
