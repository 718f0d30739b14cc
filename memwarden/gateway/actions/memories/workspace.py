"""The memories as one access sees them: the stored ones, and on top the versions it has drafted."""

from collections import defaultdict
from collections.abc import Sequence

from memwarden.gateway.actions.memories import slots
from memwarden.gateway.actions.memories.drafts import Draft
from memwarden.gateway.actions.memories.escalation import check_succession
from memwarden.gateway.actions.memories.guards import Guards
from memwarden.gateway.actions.memories.propagation import with_followers
from memwarden.gateway.actions.memories.storing import store
from memwarden.gateway.actions.memories.visibility import why_hidden
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.sealer import Opened
from memwarden.model import CLASSIFICATIONS, Label
from memwarden.stores import partitions
from memwarden.stores.cache import OpenPartition
from memwarden.stores.content import CONVERGENT, Slot
from memwarden.stores.record import audience_of

Version = tuple[str, int]  # a memory's id, and a version of it


class Workspace:
    """Collects the drafts of one access, so that each write sees those before it."""

    def __init__(self, access: Access) -> None:
        self.access = access
        self.guards = Guards(access)
        self.drafts: list[Draft] = []
        self._newest: dict[str, Draft] = {}
        self._in_slot: dict[Slot, set[str]] = defaultdict(set)
        self._unchanged: dict[Version, Opened] = {}

    def add(self, draft: Draft) -> Version:
        """Keep a decided draft for `store`."""
        self.drafts.append(draft)
        self._newest[draft.id] = draft
        slot = slots.slot_of(draft.label, draft.content, draft.values)
        if slot is not None:
            self._in_slot[slot].add(draft.id)
        return draft.id, draft.version

    def unchanged(self, found: Draft) -> Version:
        """Answer a write with a memory that `find` gave, as it is."""
        self.access.require_on("read", found.label, about=found.content.subjects)
        version = (found.id, found.version - 1)
        if found.previous is not None:
            self._unchanged[version] = found.previous
            self.access.relies_on.add(found.previous.key_id)
        return version

    def find(self, slot: Slot, near: Draft) -> list[Draft]:
        """The next version of each memory in a slot, the last changed first.

        It looks in the partition of `near`. What the caller may not read is left out.
        """
        access = self.access
        self.guards.watch(slot)
        found = [self._newest[memory_id].next() for memory_id in self._in_slot.get(slot, ())]
        located = self.partition(near.label, near.content.subjects)
        if located is not None:
            partition_id, partition = located
            for opened in slots.occupants(access, partition, partition_id, slot):
                if opened.record.id not in self._newest and why_hidden(access, opened) is None:
                    found.append(Draft.after(opened))

        def last_changed_first(draft: Draft) -> tuple[int, str]:
            return -(draft.content.updated_at or access.now), draft.id

        about = near.content.subjects
        readable = [draft for draft in found if access.may("read", draft.label, about=about)]
        return sorted(readable, key=last_changed_first)

    def newest(self, memory: Opened | Draft) -> Draft:
        """The next version of a memory, after whatever this access has drafted for it."""
        if isinstance(memory, Draft):
            return self._newest[memory.id].next()
        if memory.record.id in self._newest:
            return self._newest[memory.record.id].next()
        return Draft.after(memory)

    def partition(self, label: Label, subjects: Sequence[str]) -> tuple[str, OpenPartition] | None:
        """The partition in which such a memory would lie, with its id, if that is open.

        It is read as it is at this moment, and not as it was when the access began.
        """
        access = self.access
        partition_id = audience_of(label)
        if subjects:
            first = subjects[0]
            subject = access.people.find(first) or access.vault.subjects.find([first]).get(first)
            if subject is None:
                return None
            partition_id = subject.handle
        partition = partitions.read(access.database, [partition_id])[partition_id]
        if partition.state != "open":
            return None
        return partition_id, access.records.cache.get(partition)

    def store(self) -> dict[Version, Opened]:
        """Stage all the drafts. Returns every version that `add` or `unchanged` named."""
        versions = dict(self._unchanged)
        if self.drafts:
            for opened in store(self.access, with_followers(self.access, self.drafts)):
                versions[opened.record.id, opened.record.version] = opened
        return versions


def succeed(access: Access, found: Draft, new: Draft) -> Draft:
    """Make a decided write the next version of a memory.

    Its classification and its retention only ever tighten.
    """
    draft = found.with_content_of(new)
    draft.label = _successor_label(found, new)
    draft.content.stamp_plain_change([*CONVERGENT, "tags"], access.now, draft.version)
    about = draft.content.subjects
    access.require_on("update", found.label, about=about)
    access.require_on("update", draft.label, about=about)
    check_succession(access, found, draft)
    draft.apply_retention(access.require_on("write", draft.label, about=about), access.now)
    return draft


def may_succeed(access: Access, found: Draft, new: Draft) -> bool:
    """Whether the policy lets the caller make `new` the next version of `found`."""
    label = _successor_label(found, new)
    about = found.content.subjects
    if not access.may("update", found.label, about=about):
        return False
    return access.may("update", label, about=about) and access.may("write", label, about=about)


def _successor_label(found: Draft, new: Draft) -> Label:
    higher = max(found.label.classification, new.label.classification, key=CLASSIFICATIONS.index)
    return new.label._replace(classification=higher)
