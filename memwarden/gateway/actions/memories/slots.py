"""A slot is a place that holds one live memory: a key, an entity's relation, or a skill's name.

Slots are made of the values behind the tokens, so they are never written to disk. Each open
partition has a catalogue of their hashes, which follows its changes. Finding a slot's memory
therefore costs the same however many there are.
"""

import threading
from collections import defaultdict
from collections.abc import Sequence
from weakref import WeakKeyDictionary

from memwarden.gateway.core.access import Access
from memwarden.gateway.core.sealer import Opened, spelled
from memwarden.keyvault import Value
from memwarden.model import Label
from memwarden.redaction import tokens
from memwarden.stores import partitions
from memwarden.stores.cache import OpenPartition
from memwarden.stores.content import Content, Slot
from memwarden.stores.record import scope_holder
from memwarden.stores.search import Index
from memwarden.stores.semantic import normalize


def home_of(label: Label, subjects: Sequence[str] = ()) -> Slot:
    """Which memories share their slots: those of one kind, in one scope, about the same people."""
    return label.kind, label.scope, scope_holder(label), "\0".join(sorted(subjects))


def slot_of(label: Label, content: Content, values: Sequence[Value]) -> Slot | None:
    """The slot that a memory holds, if it holds one."""
    slot = content.slot(lambda marked: words(marked, values))
    if slot is None:
        return None
    return home_of(label, content.subjects) + slot


def words(marked: str, values: Sequence[Value]) -> str | None:
    """A stored string as it is compared, or None if a value in it was erased or dropped."""
    if tokens.ERASED_MARK in marked:
        return None
    for index in tokens.slots(marked):
        if values[index].spelling is None:
            return None
    return normalize(spelled(marked, values))


def occupants(
    access: Access, partition: OpenPartition, partition_id: str, slot: Slot
) -> list[Opened]:
    """The memories in a slot, whoever may read them."""
    if partition.large is not None:
        items = partition.large.tagged(slot, lambda item: _slot_of_stored(item.payload) == slot)
        return [item.payload for item in items]

    with _CATALOGUES_LOCK:
        catalogue = _CATALOGUES.setdefault(partition.index, _Catalogue())
    with catalogue.lock:
        generation = partition.generation
        if catalogue.generation < generation:
            changed = partitions.changed_since(access.database, partition_id, catalogue.generation)
            catalogue.add(changed, partition.index)
            catalogue.generation = generation
        return catalogue.find(slot, partition.index)


class _Catalogue:
    """The ids of a partition's memories, by the hash of their slot."""

    def __init__(self) -> None:
        self.generation = 0
        self.lock = threading.Lock()
        self._ids: dict[int, set[str]] = defaultdict(set)

    def add(self, ids: Sequence[str], index: Index) -> None:
        for memory_id in ids:
            item = index.get(memory_id)
            if item is None:
                continue
            slot = _slot_of_stored(item.payload)
            if slot is not None:
                self._ids[hash(slot)].add(memory_id)

    def find(self, slot: Slot, index: Index) -> list[Opened]:
        """An entry is only a hint: the memory may have gone or moved since."""
        ids = self._ids.get(hash(slot), set())
        found = []
        for memory_id in sorted(ids):
            item = index.get(memory_id)
            if item is None:
                ids.remove(memory_id)
            elif _slot_of_stored(item.payload) == slot:
                found.append(item.payload)
        return found


def _slot_of_stored(opened: Opened) -> Slot | None:
    return slot_of(opened.record.label, opened.record.content, opened.values)


_CATALOGUES_LOCK = threading.Lock()
_CATALOGUES: WeakKeyDictionary[Index, _Catalogue] = WeakKeyDictionary()
