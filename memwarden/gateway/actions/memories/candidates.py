"""Which parts of a large partition a request reads. They only propose: each passes the request's whole filter again."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import product, starmap

import numpy as np

from memwarden.gateway.actions.memories.requests import Selection
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.external_index import LargePartition
from memwarden.model import CLASSIFICATIONS, KINDS, SCOPES, SOURCES, Cell, Operation
from memwarden.stores.indexes import Where
from memwarden.stores.record import shared_partition
from memwarden.stores.search import Filter, Index, Item, eligible

Prepare = Callable[[Index], Index]

NEAREST = (200, 1600)  # how many points are asked for: the next number, if the filters left too few
_HOLDERS_A_VALUE = 200


@dataclass(frozen=True, slots=True)
class Everything:
    def within(
        self, large: LargePartition, where: Where, prepare: Prepare, filter: Filter
    ) -> Iterator[Index]:
        return (prepare(index_of(page)) for page in large.pages())


@dataclass(frozen=True, slots=True)
class First:
    """The first `count` eligible memories by id, after one."""

    count: int
    after: str

    def within(
        self, large: LargePartition, where: Where, prepare: Prepare, filter: Filter
    ) -> Iterator[Index]:
        found = 0
        for page in large.pages(self.after):
            yield (index := prepare(index_of(page)))
            if (found := found + len(eligible([index], filter))) >= self.count:
                return


@dataclass(frozen=True, slots=True, repr=False)
class Near:
    """The memories nearest to a query's vector, those that hold one of its values, and those not yet indexed."""

    vector: Callable[[], np.ndarray]
    terms: Collection[str]
    count: int

    def within(
        self, large: LargePartition, where: Where, prepare: Prepare, filter: Filter
    ) -> Iterator[Index]:
        for points in NEAREST:
            items, more = large.nearest(self.vector(), where, max(points, 2 * self.count))
            if not more or len(eligible([prepare(index_of(items))], filter)) >= self.count:
                break
        else:  # a filter that the index cannot apply is very narrow, and a result must not depend on the back end
            yield from Everything().within(large, where, prepare, filter)
            return
        changed = large.changed()
        yield prepare(
            index_of([*items, *large.holding(self.terms, _HOLDERS_A_VALUE), *next(changed, ())])
        )
        yield from (prepare(index_of(page)) for page in changed)


Wanted = Everything | First | Near


def index_of(items: Iterable[Item]) -> Index:
    index = Index()
    index.put(items)
    return index


def pushed_down(
    access: Access, request: Selection, operation: Operation, filter: Filter, large: LargePartition
) -> Where:
    """What of a filter an index can apply. It holds the newest versions, so for `as_of` that is the policy alone."""
    principal, rights = access.caller.principal, access.rights(operation)
    asked = request if request.as_of is None else Selection(subject=None)
    cells = product(
        asked.scopes or SCOPES, CLASSIFICATIONS, asked.kinds or KINDS, asked.sources or SOURCES
    )
    one_of = {
        "cell": ["/".join(cell) for cell in starmap(Cell, cells) if rights.decide(cell).allowed]
    }
    one_of["state"] = (
        sorted({request.state, "active"}) if request.state == "conflict" else [request.state]
    )
    if not access.caller.built_in:
        scopes = [
            ("private", principal.name),
            ("organization", None),
            *(("team", team) for team in principal.teams),
        ]
        one_of["audience"] = [large.opaque(shared_partition(*scope)) for scope in scopes]
    if asked.task is not None:
        one_of["task"] = [large.opaque(asked.task)]
    if asked.session is not None:
        one_of["session"] = ["", large.opaque(asked.session)]
    where = Where(one_of, filter.now)
    return (
        where
        if filter.oldest is None or asked is not request
        else where._replace(oldest=filter.oldest)
    )
