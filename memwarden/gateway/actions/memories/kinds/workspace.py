"""The memories as one access sees them: those that are stored, and on top of them the versions it has drafted."""

from collections import defaultdict
from collections.abc import Sequence

from memwarden.gateway.actions.memories.drafts import Draft, store
from memwarden.gateway.actions.memories.escalation import check_succession
from memwarden.gateway.actions.memories.kinds import slots
from memwarden.gateway.actions.memories.kinds.guards import Guards
from memwarden.gateway.actions.memories.kinds.slots import Slot
from memwarden.gateway.actions.memories.propagation import with_followers
from memwarden.gateway.actions.memories.requests import CONVERGENT
from memwarden.gateway.actions.memories.visibility import why_hidden
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.sealer import Opened
from memwarden.model import CLASSIFICATIONS, Label
from memwarden.stores import partitions
from memwarden.stores.cache import OpenPartition
from memwarden.stores.record import shared_partition

Version = tuple[str, int]  # a memory's id, and a version of it


class Workspace:
    def __init__(self, access: Access) -> None:
        self.access, self.guards = access, Guards(access)
        self.drafts: list[Draft] = []
        self._newest: dict[str, Draft] = {}
        self._in_slot: dict[Slot, dict[str, None]] = defaultdict(dict)
        self._answers: dict[Version, Opened] = {}

    def add(self, draft: Draft) -> Version:
        """Keep a decided draft for `store`."""
        self.drafts.append(draft)
        self._newest[draft.id] = draft
        if (slot := slots.slot_of(draft.label, draft.content, draft.values)) is not None:
            self._in_slot[slot][draft.id] = None
        return draft.id, draft.version

    def unchanged(self, found: Draft) -> Version:
        """Answer a write with a memory that `find` gave, as it is."""
        self.access.require_on("read", found.label)
        if found.previous is not None:
            self._answers[found.id, found.version - 1] = found.previous
            self.access.relies_on.add(found.previous.key_id)
        return found.id, found.version - 1

    def find(self, slot: Slot, near: Draft) -> list[Draft]:
        """The next version of each memory in a slot, the last changed first. What the caller may not read is absent."""
        self.guards.watch(slot)
        found = [self._newest[key].next() for key in self._in_slot.get(slot, ())]
        if (partition := self.partition(near.label, near.content["subjects"])) is not None:
            stored = slots.occupants(self.access, partition[1], partition[0], slot)
            found += [
                Draft.after(one)
                for one in stored
                if self.is_as_stored(one.record.id) and self._shows(one)
            ]
        found = [one for one in found if self.access.may("read", one.label)]
        return sorted(
            found, key=lambda one: (-one.content.get("updated_at", self.access.now), one.id)
        )

    def newest(self, stored: Opened | Draft) -> Draft:
        """The next version of a memory, after whatever this access has drafted for it."""
        if isinstance(stored, Draft):
            return self._newest[stored.id].next()
        return (
            Draft.after(stored)
            if self.is_as_stored(stored.record.id)
            else self._newest[stored.record.id].next()
        )

    def is_as_stored(self, memory_id: str) -> bool:
        return memory_id not in self._newest

    def partition(self, label: Label, subjects: Sequence[str]) -> tuple[str, OpenPartition] | None:
        """Where such a memory would lie, as it is at this moment, and not as it was when the access began."""
        services = self.access.services
        key = shared_partition(label.scope, label.owner if label.scope == "private" else label.team)
        if subjects:
            subject = self.access.people.find(subjects[0]) or services.vault.subjects.find(
                subjects[:1]
            ).get(subjects[0])
            if subject is None:
                return None
            key = subject.handle
        partition = partitions.read(services.database, [key])[key]
        return (key, services.records.cache.get(partition)) if partition.state == "open" else None

    def store(self) -> dict[Version, Opened]:
        """Stage all the drafts. Gives every version that `add` or `unchanged` named."""
        stored = store(self.access, with_followers(self.access, self.drafts)) if self.drafts else []
        return self._answers | {(one.record.id, one.record.version): one for one in stored}

    def _shows(self, opened: Opened) -> bool:
        return why_hidden(self.access, opened) is None


def succeed(access: Access, found: Draft, new: Draft) -> Draft:
    """Make a decided write the next version of a memory. Restrictions and retention only ever tighten."""
    classification = max(
        found.label.classification, new.label.classification, key=CLASSIFICATIONS.index
    )
    draft = found.with_content_of(new)
    draft.label = new.label._replace(classification=classification)
    draft.changed_plainly(access, [*CONVERGENT, "tags"])
    access.require_on("update", found.label)
    access.require_on("update", draft.label)
    check_succession(access, found, draft)
    draft.apply_retention(access.require_on("write", draft.label), access.now)
    return draft


def may_succeed(access: Access, found: Draft, new: Draft) -> bool:
    classification = max(
        found.label.classification, new.label.classification, key=CLASSIFICATIONS.index
    )
    label = new.label._replace(classification=classification)
    return (
        access.may("update", found.label)
        and access.may("update", label)
        and access.may("write", label)
    )
