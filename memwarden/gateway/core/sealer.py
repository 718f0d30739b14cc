"""Where the stores meet the vault: sealing records, opening them, and keeping partitions open.

Nothing here decides who may see what. That is `Access`.
"""

import logging
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from memwarden.database import Database, Stale
from memwarden.errors import VerificationFailed
from memwarden.gateway.core.bodies import Bodies
from memwarden.gateway.core.choices import ChoiceReader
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
from memwarden.stores.record import Record, SealedRecord, outlasts_expiry
from memwarden.stores.search import Item, embeddable

_log = logging.getLogger(__name__)


class Opened(NamedTuple):
    """A version of a memory, with the values behind its marks."""

    record: Record
    values: Sequence[Value]
    key_id: str
    withheld: bool = False  # an erasure waits for a legal hold on it, or it is quarantined

    def spelled(self, marked: str) -> str:
        """One of this memory's strings, with its values."""
        return spelled(marked, self.values)


def spelled(marked: str, values: Sequence[Value]) -> str:
    """A stored string with every value that the vault still has."""

    def spelling(token_type: str, slot: int) -> str:
        return str(values[slot].spelling or "{{" + token_type + "}}")

    return tokens.fill(marked, spelling)


class RecordSealer:
    """Seals and opens the memories and notes of one installation."""

    def __init__(
        self,
        database: Database,
        vault: Vault,
        models: Models,
        settings: Settings,
        bodies: Bodies,
        index: VectorIndex | None,
    ) -> None:
        self._database = database
        self._vault = vault
        self._models = models
        self.bodies = bodies
        self.choices = ChoiceReader(database, vault, self.open_notes)
        self.cache = PartitionCache(database, self._load_items, _size_of, settings.cache_bytes)
        self.external_index: ExternalIndex | None = None
        if index is not None:
            self.external_index = ExternalIndex(
                index, database, vault, models, self._items, settings.vector_index_threshold
            )
            self.cache.proxy_for = self.external_index.proxy_for

    def embed(self, marked_texts: Sequence[str]) -> list[bytes]:
        """Vectors as a record stores them.

        That is the model's name, a zero byte, the dimensions in two bytes, and int8 chunks.
        """
        texts = [embeddable(tokens.bare(text)) for text in marked_texts]
        stored = []
        for array in self._models.embedder.documents(texts):
            dimensions = array.shape[1]
            stored.append(self._vector_prefix() + dimensions.to_bytes(2) + array.tobytes())
        return stored

    def vectors_of(self, record: Record) -> np.ndarray | None:
        """None if another model made them: vectors of two models are never compared."""
        return self.chunks_in(record.vectors)

    def chunks_in(self, vectors: bytes) -> np.ndarray | None:
        """What `embed` packed, as an array. None if another model made it."""
        prefix = self._vector_prefix()
        if not vectors.startswith(prefix):
            return None
        start = len(prefix) + 2
        dimensions = int.from_bytes(vectors[len(prefix) : start])
        return np.frombuffer(vectors, np.int8, offset=start).reshape(-1, dimensions)

    def seal(
        self,
        records: Sequence[tuple[Record, Sequence[Value]]],
        subjects: dict[str, Subject] | None = None,
    ) -> list[SealedRecord]:
        """Seal each record under a new key that needs all of its subjects.

        The records' values are committed to the vault first.
        """
        known = dict(subjects or {})
        needed: set[str] = set()
        for record, _ in records:
            needed.update(record.subjects)
        known |= self._vault.subjects.by_handle(needed - known.keys())
        if not needed <= known.keys():
            raise Stale  # a subject was erased meanwhile

        token_maps = []
        rows = []
        for record, values in records:
            key = self._vault.records.new([known[handle] for handle in record.subjects])
            token_maps.append((key, values))
            rows.append(record.seal(key))
        self._vault.records.store_values(token_maps)
        lasting = {record.id for record, _ in records if outlasts_expiry(record)}
        return self.bodies.send(rows, lasting)

    def open(self, rows: Sequence[SealedRecord], damaged: set[str] | None = None) -> list[Opened]:
        """Those of the rows whose keys still exist.

        A row that was tampered with raises, or is added to `damaged` if that is given.
        """
        if not rows:
            return []
        keys = self._vault.records.open({row.key_id: row.handles for row in rows})
        opened = []
        for row in self._with_bodies([row for row in rows if row.key_id in keys]):
            key, read_values = keys[row.key_id]
            try:
                opened.append(Opened(row.open(key), read_values(), row.key_id))
            except VerificationFailed:
                if damaged is None:
                    raise
                _log.error(
                    "Memory %s does not open: its row was changed, swapped or relabelled", row.id
                )
                damaged.add(row.id)
        keyless = {row.key_id for row in rows} - keys.keys()
        if keyless and len(reading.sealed_under(self._database, keyless)) < len(keyless):
            raise Stale  # perhaps not shredded, but sealed again since the row was read
        return opened

    def current(self, ids: Iterable[str], damaged: set[str] | None = None) -> dict[str, Opened]:
        """The newest version of those of the memories that open."""
        heads = reading.heads(self._database, ids)
        found = {}
        for opened in self.open([head.record for head in heads.values()], damaged):
            if heads[opened.record.id].withheld:
                opened = opened._replace(withheld=True)
            found[opened.record.id] = opened
        return found

    def confirm_working(self, cached: Sequence[Opened]) -> None:
        """Raise `Stale` if Redis has lost a cached working memory, so that replicas agree."""
        if self.bodies.redis is None:
            return
        working = {}
        for opened in cached:
            if opened.record.label.kind == "working":
                working[opened.record.id] = opened.record
        if not working:
            return
        lost = working.keys() - self.current(working).keys()
        for memory_id in lost:
            self.cache.forget(working[memory_id].partitions)
        if lost:
            raise Stale

    def item(self, opened: Opened) -> Item:
        """A memory as the search index holds it."""
        record = opened.record
        content = record.content
        terms: list[str] = []
        for value in opened.values:
            terms.extend(value.terms)
        return Item(
            record.id,
            record.label,
            record.subjects,
            "withheld" if opened.withheld else content.state,
            content.occurred_at,
            record.expires_at,
            content.session,
            content.task,
            content.importance,
            tokens.bare(content.text),
            tuple(terms),
            self.vectors_of(record),
            opened,
            content.utc_offset,
            self._models.languages,
        )

    def known_values(self, partition: OpenPartition) -> KnownValues:
        """The values that were detected in a partition's memories."""
        known: KnownValues | None = partition.derived
        if known is None:
            with partition.lock:
                known = KnownValues()
                _learn(known, [item.payload for item in partition.index.items()])
                partition.derived = known
        return known

    def seal_note(
        self,
        content: Json,
        note_id: str,
        purpose: str,
        subjects: Iterable[Subject] = (),
        revision: int = 0,
    ) -> SealedNote:
        """Seal what is not a memory, such as an audit detail, under its subjects' keys."""
        by_handle = {subject.handle: subject for subject in subjects}
        key = self._vault.records.new(by_handle.values())
        return SealedNote.of(
            content, key, note_id=note_id, purpose=purpose, handles=by_handle, revision=revision
        )

    def open_notes(
        self, rows: Sequence[SealedNote], damaged: set[str] | None = None
    ) -> dict[str, Json]:
        """The content, by id, of those of the notes whose keys still exist."""
        if not rows:
            return {}
        keys = self._vault.records.open({row.key_id: row.handles for row in rows})
        opened = {}
        for row in rows:
            if row.key_id not in keys:
                continue
            key, _ = keys[row.key_id]
            try:
                opened[row.id] = row.open(key)
            except VerificationFailed:
                if damaged is None:
                    raise
                damaged.add(row.id)
        return opened

    def notes(self, ids: Iterable[str]) -> dict[str, Json]:
        """The content, by id, of those of the notes that open."""
        return self.open_notes(notes.get(self._database, ids), set())

    def _vector_prefix(self) -> bytes:
        return self._models.embedder.name.encode() + b"\0"

    def _with_bodies(self, rows: Sequence[SealedRecord]) -> list[SealedRecord]:
        whole, lost = self.bodies.fetch(rows)
        if lost:
            stored = reading.versions(self._database, {row.id for row in lost})
            if not set(lost) <= set(stored):
                raise Stale  # not lost, but moved or sealed again since the row was read
            self.bodies.note_lost(lost)
        return whole

    def _items(self, ids: Collection[str], damaged: set[str]) -> list[Item]:
        return [self.item(opened) for opened in self.current(ids, damaged).values()]

    def _load_items(self, ids: list[str], partition: OpenPartition) -> list[Item]:
        memories = self.current(ids, partition.damaged).values()
        if partition.derived is not None:
            _learn(partition.derived, memories)
        return [self.item(opened) for opened in memories]


def _learn(known: KnownValues, memories: Iterable[Opened]) -> None:
    distinct = set()
    for opened in memories:
        if opened.withheld:
            continue
        for value in opened.values:
            if value.spelling:
                distinct.add((value.spelling, value.type))
    for spelling, token_type in distinct:
        known.add(str(spelling), token_type)


def _size_of(item: Item) -> int:
    """An estimate of the bytes that a cached memory takes."""
    opened: Opened = item.payload
    return 700 + len(opened.record.body) + len(opened.record.vectors) + 450 * len(opened.values)
