"""Between a LangGraph item and the memory that stores it. No I/O."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from memwarden.client.memory import Memory
from memwarden.model import Json

Namespace = tuple[str, ...]


def signpost_key(prefix: Namespace) -> str:
    """The key of a prefix's signpost. It is a digest, since the prefix may hold a person's id."""
    return hashlib.sha256(json.dumps(prefix).encode()).hexdigest()


def namespace_of(memory: Memory) -> Namespace:
    """The namespace of the item that a memory stores."""
    return tuple(json.loads(memory.key or "")[:-1])


def item_fields(memory: Memory) -> Json:
    """The arguments of LangGraph's `Item`."""
    *namespace, key = json.loads(memory.key or "")
    updated_at = memory.updated_at
    put_at = memory.metadata.get("put_at")
    if put_at is not None:  # a refresh updates the memory, but not the item
        updated_at = datetime.fromtimestamp(put_at, UTC)
    created_at = memory.created_at
    if "moved" in memory.metadata:
        created_at, updated_at = (
            datetime.fromtimestamp(-at, UTC) for at in memory.metadata["moved"]
        )
    return {
        "namespace": tuple(namespace),
        "key": key,
        "value": memory.metadata["value"],
        "created_at": created_at,
        "updated_at": updated_at,
    }


def grouped_by_namespace(memories: Iterable[Memory]) -> Iterator[Memory]:
    """Namespace by namespace, in the order of their first items. The first is given as it comes."""
    first = None
    later: dict[str | None, list[Memory]] = {}
    for memory in memories:
        if first is None:
            first = memory
        if memory.task == first.task:
            yield memory
        else:
            later.setdefault(memory.task, []).append(memory)
    for group in later.values():
        yield from group


def text_lines(value: Any, label: object = "") -> Iterator[str]:
    """A value as lines of text. Each keeps its key, by which the detector knows a password."""
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from text_lines(inner, key)
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from text_lines(inner, label)
    elif value is not None:
        yield f"{label}: {value}"


def matches(namespace: Namespace, match_type: str, path: Sequence[str]) -> bool:
    """Whether a namespace has a prefix or a suffix, in which * stands for any one part."""
    if len(namespace) < len(path):
        return False
    if match_type == "prefix":
        parts = namespace[: len(path)]
    else:
        parts = namespace[len(namespace) - len(path) :]
    return all(wanted in ("*", part) for part, wanted in zip(parts, path, strict=True))
