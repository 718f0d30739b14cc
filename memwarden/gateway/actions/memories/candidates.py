"""Which parts of a large partition a request reads.

They only propose candidates: each one passes the request's whole filter afterwards.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import product, starmap

import numpy as np

from memwarden.gateway.actions.memories.requests import Selection
from memwarden.gateway.actions.memories.visibility import shared_partitions
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.external_index import LargePartition
from memwarden.model import CLASSIFICATIONS, KINDS, SCOPES, SOURCES, Cell, Operation
from memwarden.stores.indexes import Where
from memwarden.stores.search import Filter, Index, Item, eligible

Prepare = Callable[[Index], Index]

NEAREST = (200, 1600)  # how many points to ask for: the next number, if the filters left too few
_MEMORIES_PER_VALUE = 200


@dataclass(frozen=True, slots=True)
class Everything:
    """All memories."""

    def within(
        self, large: LargePartition, where: Where, prepare: Prepare, filter: Filter
    ) -> Iterator[Index]:
        """Every page."""
        for page in large.pages():
            yield prepare(index_of(page))


@dataclass(frozen=True, slots=True)
class First:
    """The first `count` eligible memories whose ids come `after` one."""

    count: int
    after: str

    def within(
        self, large: LargePartition, where: Where, prepare: Prepare, filter: Filter
    ) -> Iterator[Index]:
        """Pages, until they hold enough."""
        found = 0
        for page in large.pages(self.after):
            index = prepare(index_of(page))
            yield index
            found += len(eligible([index], filter))
            if found >= self.count:
                return


@dataclass(frozen=True, slots=True, repr=False)
class Near:
    """The memories that may answer a query."""

    vector: Callable[[], np.ndarray]
    terms: Collection[str]
    count: int

    def within(
        self, large: LargePartition, where: Where, prepare: Prepare, filter: Filter
    ) -> Iterator[Index]:
        """Those nearest to its vector, those with one of its values, and those not yet indexed."""
        nearest = self._nearest(large, where, prepare, filter)
        if nearest is None:  # read it all, as a result must not depend on the back end
            yield from Everything().within(large, where, prepare, filter)
            return
        not_indexed = large.changed()
        with_values = large.holding(self.terms, _MEMORIES_PER_VALUE)
        yield prepare(index_of([*nearest, *with_values, *next(not_indexed, ())]))
        for page in not_indexed:
            yield prepare(index_of(page))

    def _nearest(
        self, large: LargePartition, where: Where, prepare: Prepare, filter: Filter
    ) -> Iterable[Item] | None:
        """None if a filter that the index cannot apply leaves too few of them."""
        for points in NEAREST:
            items, has_more = large.nearest(self.vector(), where, max(points, 2 * self.count))
            if not has_more or len(eligible([prepare(index_of(items))], filter)) >= self.count:
                return items
        return None


Wanted = Everything | First | Near


def index_of(items: Iterable[Item]) -> Index:
    """A search index of just these items."""
    index = Index()
    index.put(items)
    return index


def pushed_down(
    access: Access, request: Selection, operation: Operation, filter: Filter, large: LargePartition
) -> Where:
    """The part of a filter that an external index can apply.

    The index holds the newest versions, so for `as_of` that is the policy and the state alone.
    """
    asked = request
    if request.as_of is not None:
        asked = Selection(subject=None)
    one_of = {"cell": _allowed_cells(access, operation, asked), "state": request.states}
    if not access.caller.built_in:
        one_of["audience"] = [large.opaque(partition) for partition in shared_partitions(access)]
    if asked.task is not None:
        one_of["task"] = [large.opaque(asked.task)]
    if asked.session is not None:
        one_of["session"] = ["", large.opaque(asked.session)]
    where = Where(one_of, filter.now)
    if filter.oldest is not None and request.as_of is None:
        return where._replace(oldest=filter.oldest)
    return where


def _allowed_cells(access: Access, operation: Operation, asked: Selection) -> list[str]:
    rights = access.rights(operation)
    cells = product(
        asked.scopes or SCOPES, CLASSIFICATIONS, asked.kinds or KINDS, asked.sources or SOURCES
    )
    return ["/".join(cell) for cell in starmap(Cell, cells) if rights.decide(cell).allowed]
