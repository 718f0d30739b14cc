"""The memories that one memory disagrees with, was made from, or would take with it."""

from collections.abc import Collection, Sequence
from typing import Literal

from memwarden.gateway.actions.memories.shredding import held_in, plan
from memwarden.gateway.actions.memories.visibility import why_hidden
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.sealer import Opened
from memwarden.model import Json
from memwarden.stores.record import Record
from memwarden.stores.semantic import SemanticContent

Relation = Literal["conflict", "sources", "dependents"]

MOST_SHOWN = 20  # of each relation


def related_to(
    access: Access, record: Record, relations: Collection[Relation]
) -> tuple[dict[str, list[Opened]], Json | None]:
    """The related memories that the caller may read, and what a delete would do.

    Only a caller who may delete the memory is told of its dependents.
    """
    ids: dict[str, Sequence[str]] = dict.fromkeys(relations, ())
    content = record.content
    if "conflict" in ids and isinstance(content, SemanticContent) and content.conflicts_with:
        ids["conflict"] = [content.conflicts_with]
    if "sources" in ids:
        ids["sources"] = content.derived_from

    deletion = None
    if "dependents" in ids and access.may("delete", record.label, record.subjects):
        shredding = plan(access, [record.id])
        ids["dependents"] = sorted(shredding.to_delete.keys() - {record.id})
        deletion = {
            "dependents": len(ids["dependents"]),
            "weakened": len(shredding.weakened),
            "held": bool(held_in(access.database, shredding.to_delete)),
        }
    return {name: _readable(access, each[:MOST_SHOWN]) for name, each in ids.items()}, deletion


def _readable(access: Access, ids: Sequence[str]) -> list[Opened]:
    readable = []
    for opened in access.records.current(ids, set()).values():
        record = opened.record
        if why_hidden(access, opened) is None and access.may("read", record.label, record.subjects):
            access.require_on("read", record.label, record.subjects)
            access.relies_on.add(opened.key_id)
            readable.append(opened)
    return readable
