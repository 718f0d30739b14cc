"""An audit entry for the use of a revoked or expired API key.

A stranger cannot fill the log with these. It takes the key's secret, or a token made from it, and
each process writes one entry an hour for a key.
"""

import logging
import threading
from collections import Counter
from typing import Literal

from memwarden.audit import Entry
from memwarden.errors import MemwardenError
from memwarden.gateway.core.services import Services
from memwarden.gateway.core.tables.credentials import ApiKey
from memwarden.model import SECOND, new_id

QUIET = 3600 * SECOND

_log = logging.getLogger(__name__)


class DeadKeys:
    """Records uses. It remembers two numbers for each dead key that was used."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._lock = threading.Lock()
        self._recorded_at: dict[str, int] = {}
        self._attempts: Counter[str] = Counter()  # since the key's last entry

    def record_use(self, tenant: str, key: ApiKey, state: Literal["revoked", "expired"]) -> None:
        """Call this only once the caller has shown that they have the key."""
        now = self._services.now()
        with self._lock:
            self._attempts[key.id] += 1
            last = self._recorded_at.get(key.id)
            if last is not None and abs(now - last) < QUIET:
                return
            self._recorded_at[key.id] = now
            attempts = self._attempts.pop(key.id)
        try:
            self._append(tenant, key, state, attempts)
        except MemwardenError:  # the caller is refused either way, and the next use tries again
            _log.warning("The use of the %s key %s could not be audited", state, key.id)
            with self._lock:
                self._recorded_at.pop(key.id, None)
                self._attempts[key.id] += attempts

    def _append(self, tenant: str, key: ApiKey, state: str, attempts: int) -> None:
        policy_version, _ = self._services.policies.current()
        entry = Entry(
            id=new_id(),
            at=self._services.now(),
            agent_id=key.principal.name,
            roles=sorted(key.principal.roles),
            credential=key.id,
            operation="authenticate",
            action="authenticate",
            allowed=False,
            policy_id="credential",
            policy_version=policy_version,
            denied_reason=f"The API key is {state}.",
            facts={"key": state, "attempts": attempts},
        )
        database = self._services.database.for_tenant(tenant)
        database.write(lambda tx: self._services.log.append(tx, entry))
