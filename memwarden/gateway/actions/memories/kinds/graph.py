"""Walk the graph that facts form. It is built from the eligible facts alone, so every hop obeys the filters."""

from typing import Annotated

from pydantic import Field

from memwarden.errors import Invalid
from memwarden.gateway.actions.memories.kinds.gathering import About, everything, select
from memwarden.gateway.actions.memories.kinds.slots import words
from memwarden.gateway.actions.memories.requests import Texts
from memwarden.gateway.actions.memories.search import MAX_QUERY_BYTES
from memwarden.gateway.actions.memories.showing import View
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import Text, Time, check_limit, check_size
from memwarden.gateway.core.registry import action
from memwarden.model import Json
from memwarden.redaction import tokens
from memwarden.stores.rules.facts import normal, normal_relation, walk


class Graph(About):
    entity: Text | None = None
    """Where to start: an entity or a value, or a token that the `session` was given. Default: every fact."""
    depth: Annotated[int, Field(ge=1, le=10)] = 2
    relations: Texts | None = None
    """Follow only these."""
    as_of: Time | None = None
    limit: int | None = Field(None, ge=1)


@action("POST /v1/graph")
def graph(access: Access, request: Graph) -> Json:
    """The facts within `depth` hops of an entity, in either direction, nearest first. Each has its `hop`."""
    limit = check_limit(request.limit, access.settings.max_results)
    check_size(request.entity or "", MAX_QUERY_BYTES, "An entity")
    access.entry.query = request.entity
    selected = select(access, request, kinds=["semantic"])
    relations = None if request.relations is None else set(map(normal_relation, request.relations))
    facts, edges = [], []
    for opened in everything(selected):
        if "entity" in (content := opened.record.content):
            entity, relation, value = (
                words(content[name], opened.values) for name in ("entity", "relation", "value")
            )
            if relations is None or normal_relation(relation or "") in relations:
                facts.append(opened)
                edges.append((entity, value))
    hops = dict.fromkeys(range(len(facts)), 1)
    if request.entity is not None:
        hops = walk(edges, _starts(request, request.entity, selected.view), request.depth)
    nearest = list(hops)[:limit]
    shown = selected.show([facts[at] for at in nearest])
    answer = [fact | {"hop": hops[at]} for fact, at in zip(shown, nearest, strict=True)]
    return {"facts": answer, "truncated": len(hops) > limit}


def _starts(request: Graph, entity: str, view: View) -> set[str]:
    if not (token := tokens.TOKEN.fullmatch(entity.strip())):
        return {normal(entity)}
    if request.session is None:
        raise Invalid("A token as `entity` needs the `session` in which it was given.")
    places = view.session.places(token[1]) if view.session else ()
    return {
        normal(str(place.value.spelling)) for place in places if place.value.spelling is not None
    }
