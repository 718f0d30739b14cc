"""The subjects and partitions that one access touches, each read once."""

from collections.abc import Callable, Collection, Iterable, Mapping

from memwarden.gateway.core.choices import Chosen
from memwarden.gateway.core.services import Services
from memwarden.keyvault import Subject
from memwarden.redaction import KnownValues
from memwarden.stores import partitions
from memwarden.stores.cache import OpenPartition
from memwarden.stores.partitions import Partition


class People:
    """Finds subjects by the caller's ids and by handles, and remembers whom the caller named."""

    def __init__(
        self, services: Services, before_new_keys: Callable[[Collection[str]], None]
    ) -> None:
        self._services = services
        self._subjects = services.vault.subjects
        self._before_new_keys = before_new_keys
        self._by_id: dict[str, Subject | None] = {}
        self._partitions: dict[str, Partition] = {}
        self._registered: dict[str, KnownValues] = {}
        self.by_handle: dict[str, Subject] = {}

    @property
    def ids(self) -> list[str]:
        """Every subject id that the caller named."""
        return list(self._by_id)

    @property
    def all_found(self) -> bool:
        """Whether each of those has a key."""
        return None not in self._by_id.values()

    def find(self, subject_id: str) -> Subject | None:
        """The subject with this id, if they have a key."""
        return self.find_all([subject_id]).get(subject_id)

    def find_all(self, subject_ids: Collection[str]) -> dict[str, Subject]:
        """By id, those of the subjects who have a key."""
        unread = [subject_id for subject_id in subject_ids if subject_id not in self._by_id]
        if unread:
            read = self._subjects.find(unread)
            self._by_id |= dict.fromkeys(unread)
            self._remember(read)
        found = {}
        for subject_id in subject_ids:
            subject = self._by_id[subject_id]
            if subject is not None:
                found[subject_id] = subject
        return found

    def ensure(self, subject_ids: Collection[str]) -> dict[str, Subject]:
        """Like `find_all`, but a subject without a key gets one. Call it after the decision."""
        keyless = set(subject_ids) - self.find_all(subject_ids).keys()
        if keyless:
            self._before_new_keys(keyless)
            self._remember(self._subjects.ensure(keyless))
        return self.find_all(subject_ids)

    def with_handles(self, handles: Collection[str]) -> list[Subject]:
        """Those of the subjects whose key still exists."""
        self.by_handle |= self._subjects.by_handle(set(handles) - self.by_handle.keys())
        return [self.by_handle[handle] for handle in handles if handle in self.by_handle]

    def ids_of(self, handles: Collection[str]) -> dict[str, str]:
        """The caller's own id, by handle, for those of the subjects who still exist."""
        ids = {}
        for subject in self.with_handles(handles):
            profile = self._subjects.profile(subject)
            if profile is not None:
                ids[subject.handle] = profile.id
        return ids

    def partitions(self, ids: Collection[str]) -> list[Partition]:
        """The state of these partitions, as this access first saw it."""
        unread = set(ids) - self._partitions.keys()
        self._partitions |= partitions.read(self._services.database, unread)
        return [self._partitions[key] for key in ids]

    def closed(self, handles: Collection[str]) -> set[str]:
        """Those of the subjects who are restricted or being erased. No agent sees their data."""
        return {partition.id for partition in self.partitions(handles) if partition.state != "open"}

    def saw(self, partition: Partition) -> None:
        """Spare `partitions` the reading of a row that the caller has just read."""
        self._partitions.setdefault(partition.id, partition)

    def chosen(self, handle: str) -> Chosen:
        """The choices that a subject has made."""
        (partition,) = self.partitions([handle])
        return self._services.records.choices.of(partition)

    def opened(self, partition_id: str) -> OpenPartition:
        """A partition's memories, decrypted and up to date."""
        (partition,) = self.partitions([partition_id])
        return self._services.records.cache.get(partition)

    def known_values(self, subjects: Iterable[Subject]) -> list[KnownValues]:
        """What is always redacted for these subjects: registered identifiers, and values seen."""
        known = []
        for subject in subjects:
            known.append(self.registered_identifiers(subject))
            if not self.closed([subject.handle]):
                known.append(self._services.records.known_values(self.opened(subject.handle)))
        return [values for values in known if len(values)]

    def registered_identifiers(self, subject: Subject) -> KnownValues:
        """What finds the identifiers that were registered for a subject."""
        if subject.handle not in self._registered:
            profile = self._subjects.profile(subject)
            self._registered[subject.handle] = matcher(profile.identifiers if profile else ())
        return self._registered[subject.handle]

    def _remember(self, found: Mapping[str, Subject]) -> None:
        for subject_id, subject in found.items():
            self._by_id[subject_id] = subject
            self.by_handle[subject.handle] = subject


def matcher(identifiers: Iterable[str], *, strict: bool = False) -> KnownValues:
    """What finds these identifiers in a text."""
    known = KnownValues(strict=strict)
    for identifier in identifiers:
        known.add(identifier)
    return known
