"""Vector indexes for partitions too large for memory.

They get vectors of redacted text, and opaque columns. An index only proposes candidates: each is
opened from its sealed record, and passes every filter again. A *space* holds the points of one
embedding model, so vectors of two models are never compared.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

__all__ = ["NEVER", "Point", "VectorIndex", "Where"]

NEVER = 2**53  # the expiry of a point that has none; a JSON number keeps it exactly


class Point(NamedTuple):
    """One chunk of one version of a memory.

    `partition`, `audience`, `task` and `session` are keyed digests.
    """

    partition: str
    key_id: str
    chunk: int
    memory_id: str
    cell: str
    audience: str
    state: str
    task: str
    session: str
    occurred_at: int
    expires_at: int
    vector: np.ndarray


class Where(NamedTuple):
    """The filters that the index applies itself.

    For each column in `one_of`, a point must have one of the values. It must not have expired by
    `now`, nor have occurred before `oldest`.
    """

    one_of: dict[str, list[str]]
    now: int
    oldest: int = -NEVER


class VectorIndex(Protocol):
    """Each call returns once the store has confirmed it, or raises `Unavailable`."""

    def for_tenant(self, tag: str) -> "VectorIndex":
        """The same connection, with spaces of one tenant's own. `tag` is 12 hex digits."""

    def has(self, space: str) -> bool:
        """Return whether the space exists."""

    def create(self, space: str, dimensions: int) -> None:
        """Create a space for vectors of this size."""

    def put(self, space: str, points: Sequence[Point]) -> None:
        """Add points. Adding a point again changes nothing."""

    def nearest(self, space: str, vector: np.ndarray, where: Where, count: int) -> list[str]:
        """Return the memory id of each of the nearest points.

        Fewer than `count` means that no other point passes the filters.
        """

    def delete(self, partition: str, key_ids: list[str]) -> None:
        """Delete the points of these versions from every space."""

    def clear(self) -> None:
        """Drop every space of this tenant."""

    def ping(self) -> None:
        """Check that the store answers."""

    def close(self) -> None:
        """Close the connections."""
