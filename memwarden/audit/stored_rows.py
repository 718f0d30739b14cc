"""Every entry as a row of `audit_entries`, packed or not, for verification."""

from collections.abc import Iterator

import orjson
from sqlalchemy import Table, bindparam, select

from memwarden.audit import bundles, indexes, postings
from memwarden.audit.bundles import SIZE, Summary
from memwarden.audit.merkle import MAX_SIZE
from memwarden.audit.packed import Packed
from memwarden.audit.tables import CALLERS, ENTRIES, POSTINGS
from memwarden.database import Database, Row
from memwarden.model import Json

PAGE = 512

_ID_OPENING = b'"id":"'
_CALLERS = select(CALLERS)
_PAGE = (
    select(ENTRIES)
    .where(ENTRIES.c.position >= bindparam("start"), ENTRIES.c.position < bindparam("stop"))
    .order_by(ENTRIES.c.position)
    .limit(PAGE)
)
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, OverflowError)


class StoredRows:
    """Reads the log once, while it is being packed. With `terms`, it compares the indexes too.

    An index that differs is only noted, in `edited_index`: the leaves may be what was edited.
    """

    def __init__(self, database: Database, packed: Packed, *, terms: bool) -> None:
        self._database = database
        self._packed = packed
        self._terms = terms
        self._callers: set[Row] = set()
        self.edited_index: str | None = None

    def below(self, stop: int) -> Iterator[Row]:
        """The rows of the entries below `stop`. Within a bundle, their hashes are None."""
        start = -MAX_SIZE
        while start < stop:
            rows = []
            if max(start, 0) >= self._packed.size():
                rows = self._database.all(_PAGE, start=start, stop=stop)
            if max(start, 0) < self._packed.size():
                number, skipped = divmod(max(start, 0), SIZE)
                rows = self._bundle_rows(number)[skipped : stop - number * SIZE]
            elif rows and self._terms:
                self._compare_row_indexes(rows)
            if not rows:
                return
            yield from rows
            start = rows[-1][0] + 1

    def _bundle_rows(self, number: int) -> list[Row]:
        bundle = self._packed.bundle(number)
        leaves = self._packed.unchecked_leaves(number)
        summaries = bundles.unpack_summaries(number, bundle.summaries)
        expected = (bundles.FORMAT, min(summaries).at, max(summaries).at)
        if (bundle.format, bundle.first_at, bundle.last_at) != expected:
            raise bundles.damaged(number, "their row in audit_bundles disagrees with itself")
        if self._terms:
            self._compare_packed_indexes(number, leaves, summaries)
        rows: list[Row] = []
        for index, (summary, leaf) in enumerate(zip(summaries, leaves, strict=True), number * SIZE):
            entry_id = leaf.partition(_ID_OPENING)[2][:32].decode(errors="replace")
            hashes = bundle.hashes if (index + 1) % SIZE == 0 else None
            rows.append((index, entry_id, *summary, hashes, leaf))
        return rows

    def _compare_packed_indexes(
        self, number: int, leaves: list[bytes], summaries: list[Summary]
    ) -> None:
        try:
            intact = postings.are_intact(self._database, number, list(map(orjson.loads, leaves)))
        except _MALFORMED:
            intact = False
        if not intact:
            self.edited_index = POSTINGS.name
        callers = {(summary.tenant, summary.agent_id) for summary in summaries}
        if not callers <= self._callers:
            self._callers = set(self._database.all(_CALLERS))
        if not callers <= self._callers:
            self.edited_index = CALLERS.name

    def _compare_row_indexes(self, rows: list[Row]) -> None:
        for field, table in indexes.TERMS.items():
            try:
                expected = _index_rows(field, [orjson.loads(row[-1]) for row in rows])
            except _MALFORMED:
                expected = set()
            differing = expected ^ self._stored_index_rows(table, rows[0][0], rows[-1][0])
            size = self._packed.size()  # what was packed meanwhile has left the index
            if any(position >= size for _, position, _ in differing):
                self.edited_index = table.name

    def _stored_index_rows(self, table: Table, first: int, last: int) -> set[Row]:
        return set(self._database.all(select(table).where(table.c.position.between(first, last))))


def _index_rows(field: str, entries: list[Json]) -> set[Row]:
    rows: set[Row] = set()
    for entry in entries:
        used = int(indexes.is_use(entry))
        rows.update((term, entry["index"], used) for term in indexes.keys(entry[field]))
    return rows
