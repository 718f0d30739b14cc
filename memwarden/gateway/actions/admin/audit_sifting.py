"""Filters that no index of the audit log serves, so the entries themselves are read.

The log keeps a request that was allowed and then came to nothing, such as one with a wrong field,
as not allowed. Its outcome is `failed`, so that `denied` means that access was refused.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from typing import Literal, NamedTuple

from memwarden.audit import AuditLog, Filter
from memwarden.audit.queries import cursor_for
from memwarden.model import Json, rfc3339, to_micros

Outcome = Literal["allowed", "denied", "failed"]

MOST_READ = 20_000  # entries, for one page or one chart
_PAGE = 500
_FAILURES = ("refused", "not-found", "failed")


def outcome_of(entry: Json) -> Outcome:
    """How a request ended."""
    evaluation = entry["policy_evaluation"]
    if evaluation["allowed"]:
        return "allowed"
    if evaluation["policy_id"] in _FAILURES:
        return "failed"
    return "denied"


class Sieve(NamedTuple):
    """What an entry must have, beyond passing a `Filter`."""

    outcome: Outcome | None
    id_ending: str | None

    @property
    def reads_entries(self) -> bool:
        """False if the indexes alone can answer."""
        return self.outcome in ("denied", "failed") or self.id_ending is not None

    def passes(self, entry: Json) -> bool:
        """Whether the entry has the outcome, and names such an id."""
        if self.outcome not in (None, outcome_of(entry)):
            return False
        if self.id_ending is None:
            return True
        named = [entry["id"], entry["credential"], *entry["memory_ids"], *entry["facts"].values()]
        return any(isinstance(one, str) and one.endswith(self.id_ending) for one in named)


def find(
    log: AuditLog, chosen: Filter, sieve: Sieve, limit: int, cursor: str | None
) -> tuple[list[Json], str | None]:
    """Like `log.find`. After `MOST_READ` entries a page ends, even if it is short or empty."""
    if not sieve.reads_entries:
        return log.find(chosen, limit, cursor)
    found: list[Json] = []
    for read, entry in enumerate(_newest_first(log, chosen, cursor)):
        passes = sieve.passes(entry)
        if read == MOST_READ or (passes and len(found) == limit):
            return found, cursor_for((0, entry["index"] + 1))
        if passes:
            found.append(entry)
    return found, None


def activity(log: AuditLog, chosen: Filter, sieve: Sieve, width: int) -> Json:
    """Each period's counts. `failed` counts those of the `denied` that only failed.

    `complete` is false if more than `MOST_READ` entries would have had to be read.
    """
    if sieve.reads_entries:
        counts, complete = _count(log, chosen, sieve, width)
        periods: list[Json] = []
        for start, count in sorted(counts.items()):
            not_allowed = count["denied"] + count["failed"]
            periods.append({"start": start, "allowed": count["allowed"], "denied": not_allowed})
    else:
        periods = log.activity(chosen, width)
        counts, complete = defaultdict(Counter), True
        if chosen.allowed is not True:
            counts, complete = _count(log, replace(chosen, allowed=False), sieve, width)
    for period in periods:
        period["failed"] = min(counts[period["start"]]["failed"], period["denied"])
    return {"periods": periods, "complete": complete}


def _count(
    log: AuditLog, chosen: Filter, sieve: Sieve, width: int
) -> tuple[defaultdict[str, Counter[str]], bool]:
    """The outcomes by the start of their period, and whether every entry was read."""
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for read, entry in enumerate(_newest_first(log, chosen, None)):
        if read == MOST_READ:
            return counts, False
        if sieve.passes(entry):
            at = to_micros(datetime.fromisoformat(entry["timestamp"]))
            counts[rfc3339(at // width * width)][outcome_of(entry)] += 1
    return counts, True


def _newest_first(log: AuditLog, chosen: Filter, cursor: str | None) -> Iterator[Json]:
    while True:
        entries, cursor = log.find(chosen, _PAGE, cursor)
        yield from entries
        if cursor is None:
            return
