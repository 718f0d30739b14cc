"""Every version of the policy. Each request reads the newest number, so a change holds at once in every process."""

import threading
from functools import lru_cache

from sqlalchemy import BigInteger, Column, Table, Text, func, select

from memwarden.database import MEMORY, Database
from memwarden.errors import NotFound, Unavailable
from memwarden.policies import Policy

POLICIES = Table(
    "policies",
    MEMORY,
    Column("version", BigInteger, primary_key=True, autoincrement=False),
    Column("text", Text, nullable=False),
    Column("applied_by", Text, nullable=False),
    Column("applied_at", BigInteger, nullable=False),
)
_NEWEST = select(func.max(POLICIES.c.version))


class Policies:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.version = lru_cache(4)(self._load)
        self._latest: tuple[int, Policy] | None = None
        self._parsing = threading.Lock()

    def newest(self) -> int | None:
        number: int | None = self._database.scalar(_NEWEST)
        return number

    def current(self) -> tuple[int, Policy]:
        if (number := self.newest()) is None:
            raise Unavailable("The memory database holds no policy, so nothing is allowed. Restore it from a backup.")
        if (latest := self._latest) is None or latest[0] != number:
            with self._parsing:  # a large policy takes seconds, so one thread parses it and the others wait
                latest = self._latest = number, self.version(number)
        return latest

    def _load(self, number: int) -> Policy:
        text = self._database.scalar(select(POLICIES.c.text).where(POLICIES.c.version == number))
        if text is None:
            raise NotFound("The policy has no such version. `memwarden policy history` lists them.")
        return Policy.parse(text)
