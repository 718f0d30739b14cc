"""Search and list: decide once as a filter, take the eligible set, rank, bound, audit, answer."""

import heapq
import re
from functools import cache, partial

from memwarden.errors import Invalid
from memwarden.gateway.actions.memories.candidates import Everything, First, Near
from memwarden.gateway.actions.memories.counting import counter
from memwarden.gateway.actions.memories.marking import term_of
from memwarden.gateway.actions.memories.requests import Listing, Search
from memwarden.gateway.actions.memories.selection import Selected
from memwarden.gateway.actions.memories.showing import revealable
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import check_limit, check_size
from memwarden.gateway.core.registry import action
from memwarden.model import Json
from memwarden.redaction import Span, lookup_terms, query_terms, tokens
from memwarden.stores.search import Hit, Index, Item, Query, eligible, embeddable, pack, search

MAX_QUERY_BYTES = 16 * 1024
_CURSOR = re.compile(r"(-?[0-9]{1,19})\.([0-9a-f]{32})")


@action("POST /v1/search")
def recall(access: Access, request: Search) -> Json:
    """Find the memories that answer a question, among those that the caller may see."""
    check_size(request.query, MAX_QUERY_BYTES, "A query")
    check_limit(request.limit, access.settings.max_results)
    access.entry.query = request.query
    selected = Selected(access, request)
    access.entry.redact_words(access)
    hits = rank(access, selected, request)
    if request.token_budget is not None:
        costs = [count_tokens(access, hit.item, revealed=request.reveal) for hit in hits]
        hits = [
            hits[at]
            for at in sorted(pack(costs, [hit.score for hit in hits], request.token_budget))
        ]
    results = selected.show([hit.item.payload for hit in hits])
    for result, hit in zip(results, hits, strict=True):
        result |= (
            {"score": hit.score, "trace": hit.trace} if request.trace else {"score": hit.score}
        )
    return {"results": results}


@action("POST /v1/memories/list")
def list_memories(access: Access, request: Listing) -> Json:
    """Page through the memories that pass the filters of a search. `next_cursor` is null only on the last page."""
    limit = check_limit(request.limit, access.settings.max_results)
    if request.cursor is not None and not _CURSOR.fullmatch(request.cursor):
        raise Invalid("`cursor` must be the `next_cursor` of the page before.")
    after = None if request.cursor is None else (int(request.cursor[:-33]), request.cursor[-32:])
    selected = Selected(access, request)

    def place(item: Item) -> tuple[int, str]:
        return item.occurred_at if request.order == "occurred" else 0, item.id

    first: list[Item] = []
    wanted = (
        First(limit + 1, after[1] if after else "") if request.order == "written" else Everything()
    )
    for group in selected.groups(wanted):
        later = {
            item.id: item
            for item in (*first, *eligible(group, selected.filter))
            if not after or place(item) > after
        }
        first = heapq.nsmallest(limit + 1, later.values(), key=place)
    cursor = "{}.{}".format(*place(first[limit - 1])) if len(first) > limit else None
    page = {
        "memories": selected.show([item.payload for item in first[:limit]]),
        "next_cursor": cursor,
    }
    return page | {"damaged": len(selected.damaged)} if selected.damaged else page


def rank(access: Access, selected: Selected, request: Search) -> list[Hit]:
    services = access.services
    floor = (
        services.settings.min_relevance if request.min_relevance is None else request.min_relevance
    )
    text, candidates = _question(access, selected, request.query)
    query = Query(text, candidates, request.limit, floor, request.ranking, request.rerank)
    embed = cache(services.models.embedder.query)
    find = partial(
        search, filter=selected.filter, query=query, embed=embed, reranker=services.models.reranker
    )
    near = Near(
        lambda: embed(embeddable(text)), {digest for _, _, digest in candidates}, request.limit
    )
    best = [find(group, uses=services.log.uses) for group in selected.groups(near)]
    if len(best) == 1:
        return best[0]
    finalists = (
        Index()
    )  # scores are relative to their group, so the best of each are ranked again together
    finalists.put(hit.item for hits in best for hit in hits)
    return find([finalists], uses=services.log.uses)


def count_tokens(access: Access, item: Item, *, revealed: bool) -> int:
    """What a memory's text costs in a prompt, with room for each token's number."""
    if revealed:
        return counter(access)(
            revealable(access, item.payload).spelled(item.payload.record.content["text"])
        )
    return counter(access)(item.text.replace("}}", "_00}}"))


def _terms(span: Span, query: str) -> list[str]:
    value = query[span.start : span.end]
    spellings = [
        value,
        *(term for _, _, term in query_terms(value) if span.type in ("PERSON", "LOCATION")),
    ]
    return list(
        dict.fromkeys(term for spelling in spellings for term in lookup_terms(span.type, spelling))
    )


def _question(
    access: Access, selected: Selected, query: str
) -> tuple[str, list[tuple[int, int, str]]]:
    """The query with its values replaced, and a blind-index digest for each value and each word.

    The name model does not run, unless the text is to leave for a remote embedder: a name matches by its digest.
    """
    remote, session = (
        access.models.embeds_remotely,
        selected.view.session if "{{" in query else None,
    )
    known = (
        access.people.known_values([selected.subject] if selected.subject else []) if remote else []
    )
    found = access.models.detector.find([query], access.policy.pii, known=known, names=remote)[0]
    digests = {span: [term_of(access, term) for term in _terms(span, query)] for span in found}
    for match in tokens.TOKEN.finditer(query):  # a token that the session gave stands for its value
        place = next(session.places(match[1]), None) if session else None
        digests[Span(*match.span(), match[1].rpartition("_")[0])] = (
            list(place.value.terms) if place else []
        )
    text, end = "", 0
    candidates: list[tuple[int, int, str]] = []
    for span in [*sorted(digests), Span(len(query), len(query), "")]:
        between = query[end : span.start]
        candidates += [
            (len(text) + a, len(text) + b, term_of(access, term))
            for a, b, term in query_terms(between)
        ]
        token = f"{{{{{span.type}}}}}" if span.type else ""
        start, text, end = len(text) + len(between), text + between + token, max(end, span.end)
        candidates += [(start, len(text), digest) for digest in digests.get(span, ())]
    return text, candidates
