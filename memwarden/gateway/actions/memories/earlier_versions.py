"""When a memory gains a subject, redact its earlier versions for that subject too."""

from collections.abc import Collection
from dataclasses import replace

import orjson

from memwarden.gateway.actions.memories.marking import mark_for_new_subjects
from memwarden.gateway.core.access import Access
from memwarden.keyvault import Value
from memwarden.stores import reading, writing
from memwarden.stores.record import Record


def redact_again(access: Access, memory_id: str, gained: Collection[str]) -> list[str]:
    """Stage new seals for the stored versions that hold a value known of the `gained` subjects.

    Returns the new keys. No value is lost, so no hold is in the way, and slots keep their numbers.
    """
    library = access.records
    before = reading.versions(access.database, [memory_id])
    changed: list[tuple[Record, list[Value]]] = []
    for opened in library.open(before, set()):
        record, values = opened.record, list(opened.values)
        content = record.content
        marked = mark_for_new_subjects(access, content | {"subjects": list(gained)}, values, ())
        marked["subjects"] = content["subjects"]
        if marked == content:
            continue
        vectors = record.vectors
        if marked["text"] != content["text"]:
            vectors = library.embed([marked["text"]])[0]
        body = orjson.dumps(marked)
        changed.append(
            (replace(record, revision=record.revision + 1, body=body, vectors=vectors), values)
        )
    if not changed:
        return []
    resealed = {row.version: row for row in library.seal(changed)}
    after = [resealed.get(row.version, row) for row in before]
    access.stage_lasting(None, lambda tx: writing.rewrite(tx, before, after, despite_holds=True))
    return [row.key_id for row in resealed.values()]
