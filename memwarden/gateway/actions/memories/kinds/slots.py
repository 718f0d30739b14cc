"""A slot is a place that holds one live memory: a key, a fact's entity and relation, or a skill's name.

Slots are made of the values behind the tokens, so they exist in memory only. Each open partition has a catalogue of
their hashes, which follows it by deltas, so finding a slot's memory costs the same however many there are.
"""

import threading
from collections import defaultdict
from collections.abc import Sequence
from weakref import WeakKeyDictionary

from memwarden.gateway.core.access import Access
from memwarden.gateway.core.sealer import Opened, spelled
from memwarden.keyvault import Value
from memwarden.model import Json, Label
from memwarden.redaction import tokens
from memwarden.stores import partitions
from memwarden.stores.cache import OpenPartition
from memwarden.stores.rules.facts import normal, normal_relation
from memwarden.stores.search import Index

Slot = tuple[str | None, ...]


def home_of(label: Label, subjects: Sequence[str]) -> Slot:
    """Who shares a slot: one kind, in one scope, about the same people."""
    holder = label.owner if label.scope == "private" else label.team
    return label.kind, label.scope, holder, "\0".join(sorted(subjects))


def slot_of(label: Label, content: Json, values: Sequence[Value]) -> Slot | None:
    home = home_of(label, content["subjects"])
    if (key := content.get("key")) is not None:
        if label.kind != "working":
            return *home, "key", key
        layer = content.get(
            "layer"
        )  # a blackboard belongs to the task, whichever session writes to it
        return (
            *home,
            "key",
            key,
            content.get("task"),
            layer,
            None if layer else content.get("session"),
        )
    if content.get("entity") is not None:
        entity, relation, value = (
            words(content[name], values) for name in ("entity", "relation", "value")
        )
        if entity is None or relation is None:
            return None
        return (
            *home,
            "fact",
            entity,
            normal_relation(relation),
            *([value] if content.get("many_valued") else []),
        )
    if content.get("name") is not None and (name := words(content["name"], values)) is not None:
        return *home, "skill", name
    return None


def words(marked: str, values: Sequence[Value]) -> str | None:
    """A stored string as it is compared. What was erased or dropped is equal to nothing."""
    if tokens.ERASED_MARK in marked or any(
        values[slot].spelling is None for slot in tokens.slots(marked)
    ):
        return None
    return normal(spelled(marked, values))


def occupants(
    access: Access, partition: OpenPartition, partition_id: str, slot: Slot
) -> list[Opened]:
    """The memories in a slot, whoever may read them."""
    if partition.large is not None:
        return [
            item.payload
            for item in partition.large.tagged(slot, lambda it: _slot_of_stored(it.payload) == slot)
        ]
    with _LOCK:
        catalogue = _CATALOGUES.setdefault(partition.index, _Catalogue())
    with catalogue.lock:
        generation = partition.generation
        if catalogue.generation < generation:
            changed = partitions.changed_since(access.database, partition_id, catalogue.generation)
            catalogue.enter(changed, partition.index)
            catalogue.generation = generation
        return catalogue.find(slot, partition.index)


class _Catalogue:
    def __init__(self) -> None:
        self.generation = 0
        self.lock = threading.Lock()
        self._ids: dict[int, set[str]] = defaultdict(set)

    def enter(self, ids: Sequence[str], index: Index) -> None:
        for item in filter(None, map(index.get, ids)):
            if (slot := _slot_of_stored(item.payload)) is not None:
                self._ids[hash(slot)].add(item.id)

    def find(self, slot: Slot, index: Index) -> list[Opened]:
        """An entry is only a hint: the memory may have gone or moved since."""
        ids = self._ids.get(hash(slot), set())
        items = list(filter(None, map(index.get, sorted(ids))))
        ids.intersection_update(item.id for item in items)
        return [item.payload for item in items if _slot_of_stored(item.payload) == slot]


def _slot_of_stored(opened: Opened) -> Slot | None:
    return slot_of(opened.record.label, opened.record.content, opened.values)


_LOCK = threading.Lock()
_CATALOGUES: WeakKeyDictionary[Index, _Catalogue] = WeakKeyDictionary()
