"""Read all of another LangGraph store."""

import hashlib
import json
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from memwarden.model import Json

if TYPE_CHECKING:
    from langgraph.store.base import BaseStore, Item

T = TypeVar("T")

_FIRST_LIMIT = 1000


def items_of(source: "BaseStore") -> Iterator["Item"]:
    """Every item, once."""
    for namespace in _everything(source.list_namespaces):
        below = _everything(partial(source.search, namespace, refresh_ttl=False))
        own = [item for item in below if tuple(item.namespace) == tuple(namespace)]
        yield from sorted(own, key=lambda item: item.created_at)


def with_times_of(item: "Item", write: Json) -> Json:
    """A write that keeps the item's times, and is stored once however often it is sent."""
    times = [_aware(item.created_at).timestamp(), _aware(item.updated_at).timestamp()]
    state = json.dumps([item.namespace, item.key, item.value, times], default=str)
    return write | {
        # Negative, so that the detector does not take a whole second for a telephone number.
        "metadata": write["metadata"] | {"moved": [-moment for moment in times]},
        "occurred_at": _aware(item.updated_at),
        "idempotency_key": "langgraph " + hashlib.sha256(state.encode()).hexdigest(),
    }


def _aware(moment: datetime) -> datetime:
    return moment.replace(tzinfo=moment.tzinfo or UTC)


def _everything(fetch: Callable[..., list[T]]) -> list[T]:
    """In one answer, since pages can overlap where a store orders items that have equal times."""
    limit = _FIRST_LIMIT
    while True:
        found = fetch(limit=limit)
        if len(found) < limit:
            return found
        limit *= 4
