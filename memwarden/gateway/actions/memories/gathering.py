"""What the requests that read many memories about one person share: filters and a `Selected`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field

from memwarden.gateway.actions.memories.requests import Categories, Search, Selection, Shown, Texts
from memwarden.gateway.actions.memories.search import MAX_QUERY_BYTES, rank
from memwarden.gateway.actions.memories.selection import Selected
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Name, check_size
from memwarden.gateway.core.sealer import Opened
from memwarden.model import Json, Scope, Source
from memwarden.stores.search import Hit, Item, eligible


class About(Shown):
    subject: Name | None
    """Sees the memories about this person, and those about nobody. Null sees only the latter."""
    scopes: Annotated[list[Scope], Field(min_length=1, max_length=100)] | None = None
    sources: Annotated[list[Source], Field(min_length=1, max_length=100)] | None = None
    max_age_days: Annotated[float, Field(ge=0, le=4_000_000)] | None = None
    metadata: Json | None = None
    tags: Annotated[Texts, Field(min_length=1)] | None = None
    categories: Annotated[Categories, Field(min_length=1)] | None = None


def select(access: Access, request: Shown, **narrower: Any) -> Selected:
    """Decide a search with the request's filters, and with `narrower` ones."""
    given = {name: value for name, value in request if name in Selection.model_fields}
    return Selected(access, Selection.model_construct(**given | narrower))


def everything(selected: Selected) -> list[Opened]:
    """All the selected memories, in the order of writing."""
    by_id: dict[str, Opened] = {}
    for group in selected.groups():
        for item in eligible(group, selected.filter):
            by_id[item.id] = item.payload
    return [by_id[memory_id] for memory_id in sorted(by_id)]


def best(
    access: Access,
    selected: Selected,
    query: str,
    limit: int,
    wanted: Callable[[Opened], bool] | None,
) -> list[Hit]:
    """Rank those of the selected memories that are `wanted`, or all of them."""
    check_size(query, MAX_QUERY_BYTES, "A query")
    access.entry.query = query
    original = selected.filter

    def passes(item: Item) -> bool:
        if wanted is not None and not wanted(item.payload):
            return False
        return original.test is None or original.test(item)

    if wanted is not None:
        selected.filter = replace(original, test=passes)
    hits = rank(access, selected, Search.model_construct(query=query, limit=limit))
    selected.filter = original
    return hits
