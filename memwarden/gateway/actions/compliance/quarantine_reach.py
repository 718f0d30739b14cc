"""Which versions a quarantine covers. It only reads.

A version is covered if:
1. the principal wrote it in the period; or
2. it builds on a covered version. A write that replaces a key's or a fact's whole value does not;
3. it gained a source whose version at that moment was covered; or
4. upkeep archived it in favour of a memory that is covered.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from memwarden.audit import Filter
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.sealer import Opened
from memwarden.gateway.core.tables.quarantines import Quarantine
from memwarden.model import rfc3339
from memwarden.stores import lineage, provenance, reading

PAGE = 200


class _Version(NamedTuple):
    """What the rules need of a version. It holds none of its words."""

    number: int
    written_at: int
    by_principal: bool  # in the period
    basis: int
    sources: frozenset[str]
    archived_into: str | None


def covered_versions(access: Access, quarantine: Quarantine) -> dict[str, set[int]]:
    """By memory id, the versions that the quarantine covers."""
    return _Search(access, quarantine).run()


def histories(access: Access, ids: Collection[str]) -> dict[str, list[Opened]]:
    """By memory id, the versions that open, oldest first."""
    found: dict[str, list[Opened]] = {}
    for opened in access.records.open(reading.versions(access.database, ids), set()):
        found.setdefault(opened.record.id, []).append(opened)
    return found


def pages(ids: Sequence[str]) -> Iterator[Sequence[str]]:
    """As many ids at a time as one step takes."""
    for start in range(0, len(ids), PAGE):
        yield ids[start : start + PAGE]


class _Search:
    def __init__(self, access: Access, quarantine: Quarantine) -> None:
        self._access = access
        self._quarantine = quarantine
        self._histories: dict[str, list[_Version]] = {}
        self._covered: dict[str, set[int]] = {}
        self._logged: set[tuple[str, str]] = set()  # a memory's id, and a time of access to it

    def run(self) -> dict[str, set[int]]:
        database = self._access.database
        waiting = self._written()
        while waiting:  # rules 1 to 3
            self._load(waiting)
            grown = [memory_id for memory_id in sorted(waiting) if self._cover(memory_id)]
            waiting = reading.children(database, grown)

        self._load(lineage.parents(database, self._covered))
        found = dict(self._covered)
        for memory_id, versions in self._histories.items():  # rule 4
            for version in versions:
                if self._was_covered(version.archived_into, version.written_at):
                    found[memory_id] = found.get(memory_id, set()) | {version.number}
        return found

    def _written(self) -> set[str]:
        """The memories that may have a version of the principal's."""
        database = self._access.database
        principal = self._quarantine.principal
        first, last = self._quarantine.period
        ids = provenance.written_by(database, principal, first, last)

        # Release 0.1.0 noted no authors. The owner wrote version 1, and the log knows the rest.
        edited = set()
        for memory_id, number, owner in provenance.without_author(database):
            if number > 1:
                edited.add(memory_id)
            elif owner == principal:
                ids.add(memory_id)
        if edited:
            accesses = Filter(agent_id=principal, allowed=True, since=first, until=last + 1)
            for entry in self._access.log.scan(accesses):
                for memory_id in edited.intersection(entry["memory_ids"]):
                    ids.add(memory_id)
                    self._logged.add((memory_id, entry["timestamp"]))
        return ids

    def _load(self, ids: set[str]) -> None:
        for page in pages(sorted(ids - self._histories.keys())):
            for memory_id, versions in histories(self._access, page).items():
                self._histories[memory_id] = list(map(self._version, versions))

    def _version(self, opened: Opened) -> _Version:
        record = opened.record
        content = record.content
        author = record.author_of(content)
        if author is None and (record.id, rfc3339(content.updated_at)) in self._logged:
            author = self._quarantine.principal
        by_principal = self._quarantine.covers(author, content.updated_at)
        basis = record.version - 1 if content.basis is None else content.basis
        sources = frozenset(content.derived_from) - {record.id}
        archived_into = content.archival["into"] if content.archival else None
        if content.written_for == "quarantine":  # a copy, covered only if its basis is
            return _Version(record.version, content.updated_at, False, basis, sources, None)
        return _Version(
            record.version, content.updated_at, by_principal, basis, sources, archived_into
        )

    def _cover(self, memory_id: str) -> bool:
        """Apply rules 1 to 3 to one memory. Says whether more of it is covered now."""
        before = self._covered.get(memory_id, set())
        covered = set(before)
        sources: dict[int, frozenset[str]] = {}
        for version in self._histories.get(memory_id, ()):
            sources[version.number] = version.sources
            gained = version.sources - sources.get(version.basis, frozenset())
            derived = any(self._was_covered(source, version.written_at) for source in gained)
            if version.by_principal or version.basis in covered or derived:
                covered.add(version.number)
        if covered == before:
            return False
        self._covered[memory_id] = covered
        return True

    def _was_covered(self, memory_id: str | None, moment: int) -> bool:
        """Whether a memory's newest version at a moment is covered. In a tie, any one counts."""
        if memory_id is None or memory_id not in self._covered:
            return False
        versions = self._histories[memory_id]
        then = [version for version in versions if version.written_at == moment]
        if not then:
            earlier = [version for version in versions if version.written_at < moment]
            then = earlier[-1:] or versions[:1]
        return any(version.number in self._covered[memory_id] for version in then)
