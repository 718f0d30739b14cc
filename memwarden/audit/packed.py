"""Reads the packed part of the log, from the database or from the archive.

Packing goes on meanwhile. So whoever reads both parts reads the rows first, then asks for `size`,
and takes all that lies below it from here.
"""

from collections.abc import Iterator
from typing import NamedTuple

import orjson
from sqlalchemy import bindparam, func, select

from memwarden.audit import bundles, indexes, postings
from memwarden.audit.archive import Archive
from memwarden.audit.bundles import SIZE, Summary
from memwarden.audit.merkle import Span
from memwarden.audit.tables import ARCHIVED, BUNDLE_LEAVES, BUNDLES
from memwarden.database import Database, Reader, among
from memwarden.errors import Unavailable, VerificationFailed
from memwarden.model import Json

_IN_SUMMARY = Summary._fields[1:]
_IN_LEAF = ("id", "memory_id", "subject")

_B = BUNDLES.c
_NEWEST = select(_B.number, _B.format).order_by(_B.number.desc()).limit(1)
_BUNDLE = select(BUNDLES).where(_B.number == bindparam("number"))
_HASHES = select(_B.number, _B.hashes).where(among(_B.number, "numbers"))
_LEAVES = select(BUNDLE_LEAVES.c.packed).where(BUNDLE_LEAVES.c.number == bindparam("number"))
_ARCHIVED = select(func.max(ARCHIVED.c.size))
# With `+ 0` the planner uses the index on the time, not the primary key.
_WINDOW = select(func.min(_B.number + 0), func.max(_B.number + 0)).where(
    _B.last_at >= bindparam("since"), _B.first_at < bindparam("until")
)


class Bundle(NamedTuple):
    """A row of `audit_bundles`."""

    number: int
    format: int
    first_at: int
    last_at: int
    hashes: bytes
    summaries: bytes


def count_bundles(reader: Reader) -> int:
    """How many bundles the log has. Every read asks, so a later format is refused here."""
    newest = reader.first(_NEWEST)
    if newest is None:
        return 0
    number, stored_format = newest
    if stored_format != bundles.FORMAT:
        raise VerificationFailed(
            f"Entries from {number * SIZE} on were packed by a later release of memwarden, or "
            "were edited. Upgrade this one, and verify the log."
        )
    return int(number) + 1


class Packed:
    """The bundles of all tenants. A filter's `values` are as `Query` holds them."""

    def __init__(self, database: Database, archive: Archive | None) -> None:
        self._database = database
        self._archive = archive

    def size(self) -> int:
        """How many entries, from the first on, are packed."""
        return count_bundles(self._database) * SIZE

    def archived(self) -> int:
        """How many entries, from the first on, have their leaves in the archive."""
        return int(self._database.scalar(_ARCHIVED) or 0)

    def bundle(self, number: int) -> Bundle:
        """A bundle's row."""
        row = self._database.first(_BUNDLE, number=number)
        if row is None:
            raise bundles.damaged(number, f"their row in {BUNDLES.name} is missing")
        return Bundle(*row)

    def unchecked_leaves(self, number: int) -> list[bytes]:
        """A bundle's leaves, for a caller that holds them against the tree."""
        packed = self._database.scalar(_LEAVES, number=number)
        if packed is not None:
            leaves = bundles.unpack_leaves(number, packed)
        elif number * SIZE >= self.archived():
            raise bundles.damaged(number, f"their row in {BUNDLE_LEAVES.name} is missing")
        elif self._archive is None:
            raise Unavailable(
                f"The first {self.archived()} audit entries are in an archive. "
                "Set `audit_archive` to its place."
            )
        else:
            leaves = self._archive.leaves(number)
        if len(leaves) != SIZE:
            raise bundles.damaged(number, f"{len(leaves)} leaves stand in their place")
        return leaves

    def leaves(self, bundle: Bundle) -> list[bytes]:
        """A bundle's leaves, which have the hash that the database keeps for them."""
        leaves = self.unchecked_leaves(bundle.number)
        if bundles.root_in(bundles.hashes_of(leaves)[-1]) != bundles.root_in(bundle.hashes):
            raise bundles.damaged(bundle.number, "they do not have the hash that was stored")
        return leaves

    def hashes(self, positions: list[int]) -> dict[int, bytes]:
        """The hashes that these entries complete. Only a bundle's last entry has them stored."""
        found = {}
        ends = [position // SIZE for position in positions if (position + 1) % SIZE == 0]
        for number, hashes in self._database.all(_HASHES, numbers=ends):
            found[(number + 1) * SIZE - 1] = hashes
        for number in {position // SIZE for position in positions if (position + 1) % SIZE}:
            inner = bundles.hashes_of(self.unchecked_leaves(number))[:-1]
            found.update(enumerate(inner, number * SIZE))
        return found

    def window(self, since: int, until: int) -> Span | None:
        """The part of the log in which packed entries of this period lie."""
        [(first, last)] = self._database.all(_WINDOW, since=since, until=until)
        if first is None:
            return None
        return first * SIZE, (last + 1) * SIZE

    def matches(
        self, values: Json, span: Span, size: int, *, newest_first: bool
    ) -> Iterator[tuple[int, bytes]]:
        """The matches among the first `size` entries, as (index, leaf)."""
        for bundle, summaries in self._candidates(values, span, size, newest_first):
            leaves = self._matching_leaves(bundle, summaries, values)
            yield from sorted(leaves.items(), reverse=newest_first)

    def summaries(self, values: Json, span: Span, size: int) -> Iterator[Summary]:
        """The summaries of the matches. Leaves are read only for a filter that needs them."""
        needs_leaves = any(name in values for name in _IN_LEAF)
        for bundle, summaries in self._candidates(values, span, size, False):
            if needs_leaves:
                for index in self._matching_leaves(bundle, summaries, values):
                    yield summaries[index]
            else:
                yield from summaries.values()

    def _candidates(
        self, values: Json, span: Span, size: int, newest_first: bool
    ) -> Iterator[tuple[Bundle, dict[int, Summary]]]:
        """Each bundle that may hold matches, with the summaries that match, by index."""
        within = range(max(span[0], 0), min(span[1], size))
        if not within:
            return
        for number in self._numbers(values, within, size, newest_first):
            bundle = self.bundle(number)
            stored = bundles.unpack_summaries(number, bundle.summaries)
            matching = {}
            for index, summary in enumerate(stored, number * SIZE):
                if index in within and _summary_matches(summary, values):
                    matching[index] = summary
            if matching:
                yield bundle, matching

    def _numbers(self, values: Json, within: range, size: int, newest_first: bool) -> Iterator[int]:
        numbers = range(within[0] // SIZE, within[-1] // SIZE + 1)
        names = [name for name in (*_IN_LEAF, *_IN_SUMMARY) if name in values]
        if not names:
            return reversed(numbers) if newest_first else iter(numbers)
        terms = [postings.term(name, values[name]) for name in names]
        return postings.bundles_with(
            self._database, terms, numbers, size // SIZE, newest_first=newest_first
        )

    def _matching_leaves(
        self, bundle: Bundle, summaries: dict[int, Summary], values: Json
    ) -> dict[int, bytes]:
        leaves = self.leaves(bundle)
        wanted = {name: values[name] for name in _IN_LEAF if name in values}
        matching = {}
        for index in summaries:
            leaf = leaves[index % SIZE]
            if not wanted or _leaf_matches(leaf, wanted):
                matching[index] = leaf
        return matching


def _summary_matches(summary: Summary, values: Json) -> bool:
    for name in _IN_SUMMARY:
        if name in values and getattr(summary, name) != values[name]:
            return False
    return bool(values["since"] <= summary.at < values["until"])


def _leaf_matches(leaf: bytes, wanted: dict[str, str]) -> bool:
    for value in wanted.values():
        if value.isalnum() and value.encode() not in leaf:
            return False  # the usual ids stand in a leaf as they are, so few leaves are parsed
    entry = orjson.loads(leaf)
    held = {"id": [entry["id"]], "memory_id": entry["memory_ids"], "subject": entry["subjects"]}
    return all(value in indexes.keys(held[name]) for name, value in wanted.items())
