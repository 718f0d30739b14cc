"""A parsed policy, and the caches that make a decision a few dictionary look-ups."""

import logging
from collections.abc import Set
from datetime import datetime
from functools import lru_cache
from importlib.resources import files
from typing import Self

from memwarden.model import Operation, PiiRules, Principal
from memwarden.policies.format import read_policy
from memwarden.policies.hours import Hours
from memwarden.policies.reader import Reader
from memwarden.policies.rights import BROKEN, Rights, compile_rights
from memwarden.policies.rules import Holder, Rule, RuleBook, require_zone

STARTER_POLICY = files(__package__).joinpath("starter.yaml").read_text(encoding="utf-8")
POLICY_SCHEMA = files(__package__).joinpath("policy.schema.json").read_text(encoding="utf-8")

MAX_CACHED_PRINCIPALS = 16_384  # pairs of principal and operation
MAX_CACHED_TABLES = 1_024

_log = logging.getLogger(__name__)


class _Standing:
    """The rules for one holder and operation, and their table as of the minute last asked about."""

    def __init__(self, book: RuleBook, holder: Holder, operation: Operation) -> None:
        self.operation = operation
        self.subjects: Set[str] = book.subjects(holder)
        self.rules = book.concerning(holder, operation)
        self.schedules = {rule.hours for rule in self.rules if rule.hours}
        self.latest: tuple[float | None, Rights] = (None, BROKEN)  # replaced whole, so threads need no lock

    def compile(self, matching: frozenset[Hours]) -> Rights:
        awake: list[Rule] = []
        asleep: list[Rule] = []
        for rule in self.rules:
            (awake if rule.awake(matching) else asleep).append(rule)
        return compile_rights(awake, asleep, self.subjects, self.operation)


class Policy:
    """One version of the policy. It never changes, and threads may share it. Make one with `Policy.parse`."""

    def __init__(self, text: str, book: RuleBook) -> None:
        self.text = text
        self.roles: tuple[str, ...] = tuple(book.inherits)
        self.pii: PiiRules = book.pii
        self._book = book  # the tools of this package read it
        by_holder = lru_cache(MAX_CACHED_TABLES)(lambda holder, operation: _Standing(book, holder, operation))
        self._standing = lru_cache(MAX_CACHED_PRINCIPALS)(
            lambda name, roles, operation: by_holder(book.holder(name, roles), operation)
        )
        self._compile = lru_cache(MAX_CACHED_TABLES)(_Standing.compile)

    @classmethod
    def parse(cls, source: str | bytes, name: str = "policy") -> Self:
        """Raises Invalid with the file name, line, cause and suggestion for each error."""
        reader = Reader(source, name)
        book = read_policy(reader)
        reader.raise_errors()
        return cls(reader.text, book)

    def rights(self, principal: Principal, operation: Operation, at: datetime) -> Rights:
        """The same object comes back while the same rules are in force, so callers may key caches on it."""
        require_zone(at)
        standing = self._standing(principal.name, principal.roles, operation)
        minute = at.timestamp() // 60 if standing.schedules else 0
        known_minute, rights = standing.latest
        if minute == known_minute:
            return rights
        try:
            rights = self._compile(standing, frozenset(hours for hours in standing.schedules if hours.matches(at)))
        except Exception:  # noqa: BLE001 - Casbin has no error type. Any failure denies, and is not remembered.
            _log.exception("The policy could not be evaluated, so the request is denied")
            return BROKEN
        standing.latest = (minute, rights)
        return rights
