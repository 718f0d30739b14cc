"""A parsed policy, and the caches that make a decision a few dictionary look-ups."""

import logging
from collections.abc import Iterable, Set
from datetime import datetime
from functools import lru_cache
from importlib.resources import files
from typing import Self

from memwarden.model import Operation, PiiRules, Principal
from memwarden.policies.format import read_policy
from memwarden.policies.hours import Hours
from memwarden.policies.purposes import MEMORY, Choices, Purposes, Sensitive, closed_for
from memwarden.policies.reader import Reader
from memwarden.policies.rights import BROKEN, Rights, compile_rights, under_choices
from memwarden.policies.rules import Holder, Rule, RuleBook, require_zone, schedules_of

STARTER_POLICY = files(__package__).joinpath("starter.yaml").read_text(encoding="utf-8")
POLICY_SCHEMA = files(__package__).joinpath("policy.schema.json").read_text(encoding="utf-8")

MAX_CACHED_PRINCIPALS = 16_384  # pairs of principal and operation
MAX_CACHED_TABLES = 1_024

_log = logging.getLogger(__name__)


class _HolderRules:
    """The rules for one holder and operation, and their rights in the minute last asked about."""

    def __init__(self, book: RuleBook, holder: Holder, operation: Operation) -> None:
        self.operation = operation
        self.subjects: Set[str] = book.subjects(holder)
        self.rules = book.concerning(holder, operation)
        self.schedules = schedules_of(self.rules)
        self.purposes = {MEMORY, *(rule.purpose for rule in self.rules)}
        # Replaced whole, so threads need no lock.
        self.latest: tuple[float | None, Rights] = (None, BROKEN)

    def compile(self, matching: frozenset[Hours], closed: frozenset[str]) -> Rights:
        """The rights when just these schedules match, and just these purposes are closed."""
        closed_rules: list[Rule] = []
        in_force: list[Rule] = []
        out_of_hours: list[Rule] = []
        for rule in self.rules:
            if not rule.in_force_during(matching):
                out_of_hours.append(rule)
            elif rule.purpose in closed:
                closed_rules.append(rule)
            else:
                in_force.append(rule)
        rights = compile_rights(in_force, out_of_hours, self.subjects, self.operation)
        if closed:
            return under_choices(rights, closed_rules, closed, self.operation)
        return rights


class Policy:
    """One version of the policy, made by `Policy.parse`. It is immutable and thread-safe."""

    def __init__(self, text: str, book: RuleBook) -> None:
        self.text = text
        self.roles: tuple[str, ...] = tuple(book.inherits)
        self.pii: PiiRules = book.pii
        self.purposes: Purposes = book.purposes
        self.sensitive: Sensitive = book.sensitive
        self._book = book  # the tools of this package read it

        @lru_cache(MAX_CACHED_TABLES)
        def _by_holder(holder: Holder, operation: Operation) -> _HolderRules:
            return _HolderRules(book, holder, operation)

        @lru_cache(MAX_CACHED_PRINCIPALS)
        def _by_principal(
            name: str, roles: frozenset[str], tenant: str, operation: Operation
        ) -> _HolderRules:
            return _by_holder(book.holder(name, roles, tenant), operation)

        self._rules_for = _by_principal
        self._compile = lru_cache(MAX_CACHED_TABLES)(_HolderRules.compile)

    @classmethod
    def parse(cls, source: str | bytes, name: str = "policy") -> Self:
        """Read a policy file.

        Raises `Invalid` with the file name, line, cause and suggestion for each error.
        """
        reader = Reader(source, name)
        book = read_policy(reader)
        reader.raise_errors()
        return cls(reader.text, book)

    def closed_for(self, people: Iterable[Choices]) -> frozenset[str]:
        """The purposes that are closed for a memory about people who have made these choices."""
        return closed_for(self.purposes, people)

    def rights(
        self,
        principal: Principal,
        operation: Operation,
        at: datetime,
        closed: frozenset[str] = frozenset(),
    ) -> Rights:
        """What a principal may do with an operation at a time, where these purposes are closed.

        The same object comes back while the same rules are in force, so it can be a cache key.
        """
        require_zone(at)
        holder_rules = self._rules_for(principal.name, principal.roles, principal.tenant, operation)
        minute = 0.0
        if holder_rules.schedules:
            minute = at.timestamp() // 60
        known_minute, rights = holder_rules.latest
        if closed:
            closed &= holder_rules.purposes
        if minute == known_minute and not closed:
            return rights
        try:
            matching = frozenset(hours for hours in holder_rules.schedules if hours.matches(at))
            rights = self._compile(holder_rules, matching, closed)
        except Exception:  # noqa: BLE001 - Casbin has no error type
            # Any failure denies, and is not cached.
            _log.exception("The policy could not be evaluated, so the request is denied")
            return BROKEN
        if not closed:
            holder_rules.latest = (minute, rights)
        return rights
