"""A map of memories in two dimensions. It is decided and audited like a list. No vector leaves."""

import heapq

import numpy as np
from pydantic import Field

from memwarden.gateway.actions.memories.requests import Selection
from memwarden.gateway.actions.memories.selection import Selected
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import check_limit
from memwarden.gateway.core.registry import action
from memwarden.model import Json
from memwarden.stores.search import Item, eligible

_DECIMALS = 3


class Map(Selection):
    """The memories to place."""

    limit: int | None = Field(None, ge=1)
    """How many of the newest memories to place. Default: a full page of a list."""


@action("POST /v1/memories/map", slow=True)
def map_memories(access: Access, request: Map) -> Json:
    """The newest memories that pass the filters, each with `x` and `y` from -1 to 1.

    A subject's own come before those about nobody.
    Similar ones lie close together. The axes are the first two principal components of these
    memories alone. `total` counts all that pass the filters.
    """
    limit = check_limit(request.limit, access.settings.max_results)
    selected = Selected(access, request)

    def precedence(item: Item) -> tuple[bool, int, str]:
        is_own = request.subject is not None and bool(item.subjects)
        return is_own, item.occurred_at, item.id

    newest: list[Item] = []
    seen: set[str] = set()
    for group in selected.groups():
        for item in eligible(group, selected.filter):
            if item.id not in seen and item.vectors is not None:
                newest.append(item)
            seen.add(item.id)
        newest = heapq.nlargest(limit, newest, key=precedence)

    memories = selected.show([item.payload for item in newest])
    vectors = [item.vectors.mean(axis=0) for item in newest if item.vectors is not None]
    for memory, (x, y) in zip(memories, _project(vectors), strict=True):
        memory["x"] = x
        memory["y"] = y
    return {"memories": memories, "total": len(seen)}


def _project(vectors: list[np.ndarray]) -> list[list[float]]:
    if len(vectors) < 2:
        return [[0.0, 0.0]] * len(vectors)
    points = np.array(vectors)
    points /= np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1)
    left, spread, _ = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    plane = left[:, :2] * spread[:2]
    # An axis has no direction of its own, so let its farthest point be positive.
    farthest = np.abs(plane).argmax(axis=0)
    plane *= np.sign(plane[farthest, [0, 1]])
    plane /= max(np.abs(plane).max(), 1e-6)
    coordinates: list[list[float]] = plane.round(_DECIMALS).tolist()
    return coordinates
