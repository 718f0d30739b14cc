"""One reading of the whole store, for the preview of an erasure."""

import time
from collections import defaultdict
from collections.abc import Sequence

from memwarden.gateway.actions.compliance import mentions, namespaced
from memwarden.gateway.actions.compliance.sought import Person, ordinary_of
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.people import matcher
from memwarden.gateway.core.sealer import Opened
from memwarden.keyvault import Subject
from memwarden.model import Json
from memwarden.stores import reading
from memwarden.stores.record import Record, SealedRecord

MOST_SPELLINGS = 100


class Survey:
    """What an erasure would cut from other memories, and what it would leave unless it is told."""

    def __init__(
        self,
        access: Access,
        subject_id: str | None,
        subject: Subject | None,
        identifiers: Sequence[str],
    ) -> None:
        self._access = access
        self._handle = subject.handle if subject else None
        self._identifiers = identifiers
        self._person = Person(access, identifiers, subject_id)
        self._ordinary = {
            one: matcher([one], strict=True) for one in ordinary_of(access, subject, identifiers)
        }
        # Each has the memory ids, by spelling.
        self.matched: dict[str, set[str]] = defaultdict(set)
        self.close: dict[str, set[str]] = defaultdict(set)
        self.ordinary: dict[str, set[str]] = {one: set() for one in self._ordinary}
        self.mentioned: set[str] = set()
        self._quoted: dict[str, Record] = {}
        self.items: set[str] = set()
        self.doubtful_items: set[str] = set()

    @property
    def left_as_places(self) -> set[str]:
        """The memories in which an identifier would stay, since it is a place there."""
        return self._person.left_as_places

    def run(self, seconds: float) -> bool:
        """Search, and return whether the time was enough for the whole store."""
        access = self._access
        deadline = time.monotonic() + seconds
        has_items = namespaced.may_exist(
            access, self._person.subject_id, has_key=self._handle is not None
        )
        if not (self._identifiers or self._ordinary or has_items):
            return True
        self._read(reading.versions(access.database, mentions.indexed(access, self._identifiers)))
        for page in mentions.all_pages(access):
            if time.monotonic() > deadline:
                return False
            self._read(page)
        return True

    def rows(self, spellings: dict[str, set[str]], without: set[str]) -> list[Json]:
        """The spellings, rarest first so that a namesake stands out. It needs the export right."""
        if not self._access.has("export"):
            return []
        rows: list[Json] = []
        for spelling, memory_ids in spellings.items():
            shown = memory_ids - without
            if shown or not memory_ids:
                rows.append({"value": spelling, "memories": len(shown)})
        rows.sort(key=lambda row: (row["memories"], row["value"]))
        del rows[MOST_SPELLINGS:]
        for row in rows:
            quoted = (spellings[row["value"]] - without) & self._quoted.keys()
            self._access.entry.show([self._quoted[key] for key in sorted(quoted)], values=True)
        return rows

    def _read(self, rows: Sequence[SealedRecord]) -> None:
        others = [row for row in rows if self._handle not in row.handles]
        memories = self._access.records.open(others, set())
        items = namespaced.items_of(self._person.subject_id, memories)
        self.items.update(items.theirs)
        self.doubtful_items.update(items.doubtful)
        for opened in memories:
            self._look_at(opened)

    def _look_at(self, opened: Opened) -> None:
        memory_id = opened.record.id
        for number, start, end in mentions.cuts_in(opened, self._person):
            marked = mentions.searched_strings(opened)[number]
            self.matched[opened.spelled(marked[start:end])].add(memory_id)
            self.mentioned.add(memory_id)
            self._quoted[memory_id] = opened.record
        for spelling in mentions.close_in(opened, self._person):
            self.close[spelling].add(memory_id)
            self._quoted[memory_id] = opened.record
        for identifier, words in self._ordinary.items():
            if mentions.cuts_in(opened, words):
                self.ordinary[identifier].add(memory_id)
