"""The subjects and partitions that one access touches, each read once."""

from collections.abc import Callable, Collection, Iterable

from memwarden.gateway.core.services import Services
from memwarden.keyvault import Subject
from memwarden.redaction import KnownValues
from memwarden.stores import partitions
from memwarden.stores.cache import OpenPartition
from memwarden.stores.partitions import Partition


class People:
    def __init__(self, services: Services, before_new_keys: Callable[[Collection[str]], None]) -> None:
        self._services = services
        self._before_new_keys = before_new_keys
        self._by_id: dict[str, Subject | None] = {}
        self._partitions: dict[str, Partition] = {}
        self._registered: dict[str, list[KnownValues]] = {}
        self.by_handle: dict[str, Subject] = {}

    @property
    def ids(self) -> list[str]:
        """Every subject id that the caller named."""
        return list(self._by_id)

    @property
    def all_found(self) -> bool:
        return None not in self._by_id.values()

    def find(self, subject_id: str) -> Subject | None:
        return self.find_all([subject_id]).get(subject_id)

    def find_all(self, subject_ids: Collection[str]) -> dict[str, Subject]:
        if missing := [subject_id for subject_id in subject_ids if subject_id not in self._by_id]:
            self._remember(dict.fromkeys(missing) | self._services.vault.subjects.find(missing))
        return {subject_id: found for subject_id in subject_ids if (found := self._by_id[subject_id])}

    def ensure(self, subject_ids: Collection[str]) -> dict[str, Subject]:
        """Like `find_all`, but a subject without a key gets one. Call it only once the access is allowed."""
        if missing := set(subject_ids) - self.find_all(subject_ids).keys():
            self._before_new_keys(missing)
            self._remember({**self._services.vault.subjects.ensure(missing)})
        return self.find_all(subject_ids)

    def with_handles(self, handles: Collection[str]) -> list[Subject]:
        """Those of the subjects whose key still exists."""
        self.by_handle |= self._services.vault.subjects.by_handle(set(handles) - self.by_handle.keys())
        return [self.by_handle[handle] for handle in handles if handle in self.by_handle]

    def ids_of(self, handles: Collection[str]) -> dict[str, str]:
        """The caller's own id, by handle, for those of the subjects who still exist."""
        profiles = {one.handle: self._services.vault.subjects.profile(one) for one in self.with_handles(handles)}
        return {handle: profile.id for handle, profile in profiles.items() if profile}

    def partitions(self, ids: Collection[str]) -> list[Partition]:
        self._partitions |= partitions.read(self._services.database, set(ids) - self._partitions.keys())
        return [self._partitions[key] for key in ids]

    def closed(self, handles: Collection[str]) -> set[str]:
        """Those of the subjects who are restricted or being erased. No agent sees a memory about one of them."""
        return {partition.id for partition in self.partitions(handles) if partition.state != "open"}

    def opened(self, partition_id: str) -> OpenPartition:
        return self._services.records.cache.get(self.partitions([partition_id])[0])

    def known_values(self, subjects: Iterable[Subject]) -> list[KnownValues]:
        """What is always redacted for these subjects: their registered identifiers, and values seen before."""
        known = []
        for subject in subjects:
            if subject.handle not in self._registered:
                profile = self._services.vault.subjects.profile(subject)
                self._registered[subject.handle] = [matcher(profile.identifiers)] if profile else []
            known += self._registered[subject.handle]
            if not self.closed([subject.handle]):
                known.append(self._services.records.known_values(self.opened(subject.handle)))
        return [values for values in known if len(values)]

    def _remember(self, found: dict[str, Subject | None]) -> None:
        self._by_id |= found
        self.by_handle |= {subject.handle: subject for subject in found.values() if subject}


def matcher(identifiers: Iterable[str], *, strict: bool = False) -> KnownValues:
    known = KnownValues(strict=strict)
    for identifier in identifiers:
        known.add(identifier)
    return known
