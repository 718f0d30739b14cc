"""Vector indexes for partitions too large for memory. They get vectors of redacted text, and opaque columns.

An index only proposes candidates: each is opened from its sealed record, and passes every filter again. A *space*
holds the points of one embedding model, so vectors of two models never meet.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

__all__ = ["NEVER", "Point", "VectorIndex", "Where"]

NEVER = 2**53  # as an expiry; a JSON number keeps it exactly


class Point(NamedTuple):
    """One chunk of one version of a memory. `partition`, `audience`, `task` and `session` are keyed digests."""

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
    """The filters that are pushed down. For each column in `one_of`, a point must have one of the values."""

    one_of: dict[str, list[str]]
    now: int
    oldest: int = -NEVER


class VectorIndex(Protocol):
    """Each call returns once the store has confirmed it, or raises `Unavailable`."""

    def has(self, space: str) -> bool: ...

    def create(self, space: str, dimensions: int) -> None: ...

    def put(self, space: str, points: Sequence[Point]) -> None: ...

    def nearest(self, space: str, vector: np.ndarray, where: Where, count: int) -> list[str]:
        """The memory id of each of the nearest points. Fewer than `count` means that no other point passes."""

    def delete(self, partition: str, key_ids: list[str]) -> None:
        """From every space."""

    def clear(self) -> None:
        """Drop every space of this installation."""

    def ping(self) -> None: ...

    def close(self) -> None: ...
