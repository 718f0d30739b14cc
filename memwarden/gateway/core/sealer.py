"""Where the stores meet the vault: sealing records, opening them, and keeping partitions open for search.

Nothing here decides who may see what. That is `Access`.
"""

import logging
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from memwarden.database import Database, Stale
from memwarden.errors import VerificationFailed
from memwarden.gateway.core.bodies import Bodies
from memwarden.gateway.core.external_index import ExternalIndex
from memwarden.gateway.core.models import Models
from memwarden.gateway.settings import Settings
from memwarden.keyvault import Subject, Value, Vault
from memwarden.model import Json
from memwarden.redaction import KnownValues, tokens
from memwarden.stores import notes, reading
from memwarden.stores.cache import OpenPartition, PartitionCache
from memwarden.stores.indexes import VectorIndex
from memwarden.stores.notes import SealedNote
from memwarden.stores.record import Record, SealedRecord
from memwarden.stores.search import Item, embeddable

_log = logging.getLogger(__name__)


class Opened(NamedTuple):
    """A version of a memory, with the values behind its marks."""

    record: Record
    values: Sequence[Value]
    key_id: str
    withheld: bool = False  # an erasure waits for a legal hold on it

    def spelled(self, marked: str) -> str:
        return spelled(marked, self.values)


def spelled(marked: str, values: Sequence[Value]) -> str:
    """A stored string with every value that the vault still has."""
    return tokens.fill(marked, lambda kind, slot: str(values[slot].spelling or f"{{{{{kind}}}}}"))


class RecordSealer:
    def __init__(
        self,
        database: Database,
        vault: Vault,
        models: Models,
        settings: Settings,
        bodies: Bodies,
        index: VectorIndex | None,
    ) -> None:
        self._database, self._vault, self._models = database, vault, models
        self.cache = PartitionCache(database, self._load_items, _weigh, settings.cache_bytes)
        self.bodies = bodies
        threshold = settings.vector_index_threshold
        self.external_index = ExternalIndex(index, database, vault, models, self._items, threshold) if index else None
        self.cache.proxy_for = self.external_index.proxy_for if self.external_index else None

    def embed(self, marked_texts: Sequence[str]) -> list[bytes]:
        """Vectors as a record stores them: the model's name, a zero byte, the dimensions (2 bytes), int8 chunks."""
        embedder = self._models.embedder
        arrays = embedder.documents([embeddable(tokens.bare(text)) for text in marked_texts])
        return [embedder.name.encode() + b"\0" + array.shape[1].to_bytes(2) + array.tobytes() for array in arrays]

    def vectors_of(self, record: Record) -> np.ndarray | None:
        """None if another model made them: vectors of two models are never compared."""
        prefix = self._models.embedder.name.encode() + b"\0"
        if not record.vectors.startswith(prefix):
            return None
        dimensions = int.from_bytes(record.vectors[len(prefix) : len(prefix) + 2])
        return np.frombuffer(record.vectors, np.int8, offset=len(prefix) + 2).reshape(-1, dimensions)

    def seal(
        self, records: Sequence[tuple[Record, Sequence[Value]]], subjects: dict[str, Subject] | None = None
    ) -> list[SealedRecord]:
        """Seal each record under a new key that needs all of its subjects, and commit its values to the vault."""
        known = subjects or {}
        needed = {handle for record, _ in records for handle in record.subjects} - known.keys()
        known = known | self._vault.subjects.by_handle(needed)
        if not needed <= known.keys():
            raise Stale  # a subject was erased meanwhile
        keys = [self._vault.records.new(known[handle] for handle in record.subjects) for record, _ in records]
        self._vault.records.store_values((key, values) for key, (_, values) in zip(keys, records, strict=True))
        return self.bodies.send([record.seal(key) for key, (record, _) in zip(keys, records, strict=True)])

    def open(self, rows: Sequence[SealedRecord], damaged: set[str] | None = None) -> list[Opened]:
        """Those of the rows whose keys still exist. A row that was tampered with raises, or is added to `damaged`."""
        keys = self._vault.records.open({row.key_id: row.handles for row in rows}) if rows else {}
        opened, keyless = [], {row.key_id for row in rows} - keys.keys()
        whole, lost = self.bodies.fetch([row for row in rows if row.key_id in keys])
        if lost and not set(lost) <= set(reading.versions(self._database, {row.id for row in lost})):
            raise Stale  # not lost: moved or re-sealed since the row was read
        self.bodies.note_lost(lost)
        for row in whole:
            found = keys[row.key_id]
            try:
                opened.append(Opened(row.open(found[0]), found[1](), row.key_id))
            except VerificationFailed:
                if damaged is None:
                    raise
                _log.error("Memory %s does not open: its row was changed, swapped or relabelled", row.id)
                damaged.add(row.id)
        if keyless and len(reading.sealed_under(self._database, keyless)) < len(keyless):
            raise Stale  # not shredded, perhaps: re-sealed since the row was read
        return opened

    def current(self, ids: Iterable[str], damaged: set[str] | None = None) -> dict[str, Opened]:
        """The newest version of those of the memories that open."""
        heads = reading.heads(self._database, ids)
        opened = self.open([head.record for head in heads.values()], damaged)
        return {one.record.id: one._replace(withheld=True) if heads[one.record.id].withheld else one for one in opened}

    def confirm_working(self, cached: Sequence[Opened]) -> None:
        """A cached working memory is shown only while Redis has it, so that all replicas answer alike."""
        working = {one.record.id: one.record for one in cached if one.record.label.kind == "working"}
        if self.bodies.redis and working and (lost := working.keys() - self.current(working).keys()):
            self.cache.forget(partition for key in lost for partition in working[key].partitions)
            raise Stale

    def item(self, opened: Opened) -> Item:
        record, content = opened.record, opened.record.content
        return Item(
            record.id,
            record.label,
            record.subjects,
            "withheld" if opened.withheld else content["state"],
            content["occurred_at"],
            record.expires_at,
            content.get("session"),
            content.get("task"),
            content["importance"],
            tokens.bare(content["text"]),
            tuple(term for value in opened.values for term in value.terms),
            self.vectors_of(record),
            opened,
        )

    def known_values(self, partition: OpenPartition) -> KnownValues:
        """The values that were detected in a partition's memories."""
        known: KnownValues | None = partition.derived
        if known is None:
            with partition.lock:
                known = KnownValues()
                _learn(known, (item.payload for item in partition.index.items()))
                partition.derived = known
        return known

    def seal_note(
        self, content: Json, note_id: str, purpose: str, subjects: Iterable[Subject] = (), revision: int = 0
    ) -> SealedNote:
        by_handle = {subject.handle: subject for subject in subjects}
        key = self._vault.records.new(by_handle.values())
        return SealedNote.of(content, key, note_id=note_id, purpose=purpose, handles=by_handle, revision=revision)

    def open_notes(self, rows: Sequence[SealedNote], damaged: set[str] | None = None) -> dict[str, Json]:
        """The content, by id, of those of the notes whose keys still exist."""
        keys = self._vault.records.open({row.key_id: row.handles for row in rows}) if rows else {}
        opened = {}
        for row in rows:
            try:
                if row.key_id in keys:
                    opened[row.id] = row.open(keys[row.key_id][0])
            except VerificationFailed:
                if damaged is None:
                    raise
                damaged.add(row.id)
        return opened

    def notes(self, ids: Iterable[str]) -> dict[str, Json]:
        return self.open_notes(notes.get(self._database, ids), set())

    def _items(self, ids: Collection[str], damaged: set[str]) -> list[Item]:
        return list(map(self.item, self.current(ids, damaged).values()))

    def _load_items(self, ids: list[str], partition: OpenPartition) -> list[Item]:
        opened = self.current(ids, partition.damaged).values()
        if partition.derived is not None:
            _learn(partition.derived, opened)
        return list(map(self.item, opened))


def _learn(known: KnownValues, memories: Iterable[Opened]) -> None:
    distinct = {(v.spelling, v.type) for one in memories if not one.withheld for v in one.values if v.spelling}
    for spelling, token_type in distinct:
        known.add(str(spelling), token_type)


def _weigh(item: Item) -> int:
    opened: Opened = item.payload
    return 700 + len(opened.record.body) + len(opened.record.vectors) + 450 * len(opened.values)
