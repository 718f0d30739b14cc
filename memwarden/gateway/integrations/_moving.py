"""Move another store's records in, and count them on both sides."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from memwarden.errors import Conflict, Invalid
from memwarden.gateway.integrations._support import Caller
from memwarden.model import Json

_RECORDS_AT_ONCE = 50


@dataclass
class MoveReport:
    """What a move found and did. `arrived` is counted afterwards, by asking the gateway."""

    readable_by: str
    in_source: int = 0
    arrived: int = 0
    already_there: int = 0  # of those that arrived, from an earlier run
    expired: int = 0
    versions_in_source: int = 0
    versions_arrived: int = 0
    failed: dict[str, str] = field(default_factory=dict, repr=False)  # causes, by the old id

    @property
    def complete(self) -> bool:
        """Whether all that had not expired is here, with every version."""
        return self.arrived + self.expired == self.in_source

    def __str__(self) -> str:
        return (
            f"{self.arrived} of {self.in_source} arrived, with {self.versions_arrived} of "
            f"{self.versions_in_source} versions; {self.already_there} were already there, "
            f"{self.expired} had expired, and {len(self.failed)} failed. "
            f"They can be read by {self.readable_by}."
        )


class Record(NamedTuple):
    """A record of the source, as one write for each version. Each has an idempotency key."""

    name: str
    writes: list[Json]


def begin_report(memory: Caller, scope: str) -> MoveReport:
    """An empty report, which says who will see what is moved."""
    if scope == "private":
        return MoveReport(f"the principal {memory.whoami()['name']} alone, as the scope is private")
    return MoveReport(f"the {scope}, as far as the policy allows")


def move(memory: Caller, records: Iterable[Record], report: MoveReport) -> None:
    """Store each record whole or not at all.

    One that is refused is reported, and the rest go on.
    """
    remaining = iter(records)
    while True:
        batch = list(islice(remaining, _RECORDS_AT_ONCE))
        if not batch:
            return
        before = _stored_keys(memory, batch)
        _write(memory, batch, report)
        after = _stored_keys(memory, batch)
        for record in batch:
            keys = {write["idempotency_key"] for write in record.writes}
            report.versions_in_source += len(keys)
            report.versions_arrived += len(keys & after)
            if keys <= after and record.name not in report.failed:
                report.arrived += 1
                report.already_there += keys <= before


def ids_of_writes(memory: Caller, keys: list[str]) -> dict[str, str]:
    """The memories that these idempotency keys stored."""
    ids: dict[str, str] = {}
    for start in range(0, len(keys), 1000):
        some = keys[start : start + 1000]
        ids |= memory.call("POST /v1/writes/find", idempotency_keys=some)["ids"]
    return ids


def _writes(batch: list[Record]) -> list[Json]:
    writes = []
    for record in batch:
        writes += record.writes
    return writes


def _stored_keys(memory: Caller, batch: list[Record]) -> set[str]:
    return set(ids_of_writes(memory, [write["idempotency_key"] for write in _writes(batch)]))


def _write(memory: Caller, batch: list[Record], report: MoveReport) -> None:
    try:
        memory.remember_batch(_writes(batch))
    except (Invalid, Conflict) as error:
        if len(batch) == 1:
            report.failed[batch[0].name] = str(error)
            return
        for record in batch:
            _write(memory, [record], report)
