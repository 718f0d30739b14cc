"""Walk the graph of facts. It is built from eligible facts only, so every hop obeys the filters."""

from itertools import chain
from typing import Annotated

from pydantic import Field

from memwarden.errors import Invalid
from memwarden.gateway.actions.memories.gathering import About, everything, select
from memwarden.gateway.actions.memories.requests import Texts
from memwarden.gateway.actions.memories.search import MAX_QUERY_BYTES
from memwarden.gateway.actions.memories.showing import View
from memwarden.gateway.actions.memories.slots import words
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Text, Time, check_limit, check_size
from memwarden.gateway.core.registry import action
from memwarden.gateway.core.sealer import Opened
from memwarden.model import Json
from memwarden.redaction import tokens
from memwarden.stores.semantic import Edge, SemanticContent, normalize, normalize_relation, walk


class Graph(About):
    entity: Text | None = None
    """Where to start: an entity or a value, or a token that the `session` was given.
    Default: every fact."""
    partial: bool = False
    """If nothing is called just that, start from whatever has all of its words."""
    depth: Annotated[int, Field(ge=1, le=10)] = 2
    relations: Texts | None = None
    """Follow only these."""
    as_of: Time | None = None
    limit: int | None = Field(None, ge=1)


@action("POST /v1/graph")
def graph(access: Access, request: Graph) -> Json:
    """The facts within `depth` hops of an entity, in either direction, nearest first.

    Each has its `hop`. At each, the subject's own facts come before those about nobody.
    """
    limit = check_limit(request.limit, access.settings.max_results)
    check_size(request.entity or "", MAX_QUERY_BYTES, "An entity")
    access.entry.query = request.entity
    selected = select(access, request, kinds=["semantic"])
    facts, edges = _edges(everything(selected), request.relations)

    if request.entity is None:
        hops = dict.fromkeys(range(len(facts)), 1)
    else:
        starts = _starts(request.entity, request.session, selected.view)
        if request.partial:
            starts = _completed(starts, edges)
        hops = walk(edges, starts, request.depth)

    nearest = sorted(hops, key=lambda index: (hops[index], not facts[index].record.subjects))
    del nearest[limit:]
    shown = selected.show([facts[index] for index in nearest])
    for fact, index in zip(shown, nearest, strict=True):
        fact["hop"] = hops[index]
    return {"facts": shown, "truncated": len(hops) > limit}


def _edges(memories: list[Opened], relations: list[str] | None) -> tuple[list[Opened], list[Edge]]:
    """The facts that have one of the relations, and the edge of each."""
    wanted = set(map(normalize_relation, relations or ()))
    facts = []
    edges = []
    for opened in memories:
        fact = opened.record.content.of_type(SemanticContent)
        if not fact.is_fact:
            continue
        relation = normalize_relation(words(fact.relation, opened.values) or "")
        if relations is None or relation in wanted:
            facts.append(opened)
            edges.append((words(fact.entity, opened.values), words(fact.value, opened.values)))
    return facts, edges


def _completed(starts: set[str], edges: list[Edge]) -> set[str]:
    """The starts that are nodes, or else the nodes that have every word of a start."""
    nodes = set(filter(None, chain.from_iterable(edges)))
    if starts & nodes:
        return starts
    found: set[str] = set()
    for start in filter(None, starts):
        wanted = set(start.split())
        found.update(node for node in nodes if wanted.issubset(node.split()))
    return found


def _starts(entity: str, session: str | None, view: View) -> set[str]:
    """The nodes that `entity` names: itself, or each spelling of the token's value."""
    token = tokens.TOKEN.fullmatch(entity.strip())
    if token is None:
        spelled = entity
        for inner in tokens.TOKEN.finditer(entity):
            for spelling in _spellings(inner[1], view):
                spelled = spelled.replace(inner[0], spelling)
        return {normalize(entity), normalize(spelled)}
    if session is None:
        raise Invalid("A token as `entity` needs the `session` in which it was given.")
    return set(map(normalize, _spellings(token[1], view)))


def _spellings(token_name: str, view: View) -> list[str]:
    spellings = []
    if view.session is not None:
        for place in view.session.places(token_name):
            if place.value.spelling is not None:
                spellings.append(str(place.value.spelling))
    return spellings
