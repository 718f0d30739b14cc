"""The parsed policy. Each request reads the newest number, so a change holds at once everywhere."""

import threading
from functools import lru_cache

from memwarden.database import Reader
from memwarden.errors import NotFound, Unavailable
from memwarden.gateway.core.tables import policies
from memwarden.policies import Policy


class Policies:
    """The versions of one installation's policy. `version(number)` gives any of them."""

    def __init__(self, database: Reader) -> None:
        self._database = database
        self.version = lru_cache(4)(self._load)
        self._latest: tuple[int, Policy] | None = None
        self._parsing = threading.Lock()

    def newest(self) -> int | None:
        """The number of the version that holds. None in a database that was never set up."""
        return policies.newest(self._database)

    def current(self) -> tuple[int, Policy]:
        """The version that holds, with its number."""
        number = self.newest()
        if number is None:
            raise Unavailable(
                "The memory database holds no policy, so nothing is allowed. "
                "Restore it from a backup."
            )
        latest = self._latest
        if latest is None or latest[0] != number:
            # A large policy takes seconds, so one thread parses it and the others wait.
            with self._parsing:
                latest = (number, self.version(number))
                self._latest = latest
        return latest

    def _load(self, number: int) -> Policy:
        text = policies.text_of(self._database, number)
        if text is None:
            raise NotFound("The policy has no such version. `memwarden policy history` lists them.")
        return Policy.parse(text)
