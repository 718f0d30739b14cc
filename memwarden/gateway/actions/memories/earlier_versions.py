"""When a memory gains a subject, redact its earlier versions for that subject too."""

from collections.abc import Collection
from dataclasses import replace

from memwarden.gateway.actions.memories.marking import mark_for_subjects
from memwarden.gateway.core.access import Access
from memwarden.keyvault import Value
from memwarden.stores import reading, writing
from memwarden.stores.record import Record, SealedRecord


def redact_again(access: Access, memory_id: str, gained: Collection[str]) -> list[str]:
    """Stage new seals for the stored versions that hold a value known of the `gained` subjects.

    Returns the new keys. No value is lost, so no hold is in the way, and slots keep their numbers.
    """
    before = reading.versions(access.database, [memory_id])
    changed: list[tuple[Record, list[Value]]] = []
    for opened in access.records.open(before, set()):
        record = opened.record
        content = record.content
        values = list(opened.values)
        marked = mark_for_subjects(access, content, values, gained)
        body = marked.to_bytes()
        if body == content.to_bytes():
            continue
        record = replace(record, revision=record.revision + 1, body=body)
        if marked.text != content.text:
            record = replace(record, vectors=access.records.embed([marked.text])[0])
        changed.append((record, values))
    if not changed:
        return []

    resealed = access.records.seal(changed)
    after = with_resealed(before, resealed)
    access.stage_lasting(None, lambda tx: writing.rewrite(tx, before, after, despite_holds=True))
    return [row.key_id for row in resealed]


def with_resealed(rows: list[SealedRecord], resealed: list[SealedRecord]) -> list[SealedRecord]:
    """The rows, with those versions replaced that were sealed again."""
    by_version = {(row.id, row.version): row for row in resealed}
    return [by_version.get((row.id, row.version), row) for row in rows]
