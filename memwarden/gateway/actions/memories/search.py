"""Search and list.

1. Decide the request, and turn the decision into a filter (`selection.Selected`).
2. Rank only the memories that pass the filter.
3. Cut the results to the limit and the token budget.
4. Show them with tokens, which records the caller as their reader (`showing.View`).
"""

import heapq
import re
from collections.abc import Iterator
from functools import cache

from memwarden.errors import Invalid
from memwarden.gateway.actions.memories.candidates import Everything, First, Near, Wanted
from memwarden.gateway.actions.memories.counting import counter
from memwarden.gateway.actions.memories.marking import term_of
from memwarden.gateway.actions.memories.requests import Listing, Search
from memwarden.gateway.actions.memories.selection import Selected
from memwarden.gateway.actions.memories.showing import revealable
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.fields import check_limit, check_size
from memwarden.gateway.core.registry import action
from memwarden.model import Json
from memwarden.redaction import KnownValues, Span, lookup_terms, query_terms, tokens
from memwarden.stores.search import Hit, Index, Item, Query, eligible, embeddable, pack, search

MAX_QUERY_BYTES = 16 * 1024
_CURSOR = re.compile(r"(-?[0-9]{1,19})\.([0-9a-f]{32})")

# A part of the redacted query, by start and end, and a blind-index digest that it may match.
_Term = tuple[int, int, str]


@action("POST /v1/search")
def recall(access: Access, request: Search) -> Json:
    """Find the memories that answer a question, among those that the caller may see."""
    check_size(request.query, MAX_QUERY_BYTES, "A query")
    check_limit(request.limit, access.settings.max_results)
    access.entry.query = request.query
    selected = Selected(access, request)  # 1
    selected.read_partitions()  # or redacting would read the subject's in a query of its own
    access.entry.redact_words(access)

    hits = rank(access, selected, request)  # 2
    if request.token_budget is not None:  # 3
        costs = [count_tokens(access, hit.item, revealed=request.reveal) for hit in hits]
        scores = [hit.score for hit in hits]
        hits = [hits[index] for index in sorted(pack(costs, scores, request.token_budget))]

    results = selected.show([hit.item.payload for hit in hits])  # 4
    for result, hit in zip(results, hits, strict=True):
        result["score"] = hit.score
        if request.trace:
            result["trace"] = hit.trace
    return {"results": results}


@action("POST /v1/memories/list")
def list_memories(access: Access, request: Listing) -> Json:
    """Page through the memories that pass the filters of a search.

    `next_cursor` is null only on the last page.
    """
    limit = check_limit(request.limit, access.settings.max_results)
    after = _parse_cursor(request.cursor)
    selected = Selected(access, request)

    def sort_key(item: Item) -> tuple[int, str]:
        if request.order == "occurred":
            return item.occurred_at, item.id
        return 0, item.id

    wanted: Wanted = Everything()
    if request.order == "written":
        wanted = First(limit + 1, after[1] if after else "")
    first: list[Item] = []  # one more than a page, to tell whether another follows
    for group in selected.groups(wanted):
        later = {}
        for item in (*first, *eligible(group, selected.filter)):
            if after is None or sort_key(item) > after:
                later[item.id] = item
        first = heapq.nsmallest(limit + 1, later.values(), key=sort_key)

    memories = selected.show([item.payload for item in first[:limit]])
    page: Json = {"memories": memories, "next_cursor": None}
    if len(first) > limit:
        moment, memory_id = sort_key(first[limit - 1])
        page["next_cursor"] = f"{moment}.{memory_id}"
    if selected.damaged:
        page["damaged"] = len(selected.damaged)
    return page


def rank(access: Access, selected: Selected, request: Search) -> list[Hit]:
    """The best of the selected memories for a query. Nothing is shown yet."""
    floor = request.min_relevance
    if floor is None:
        floor = access.settings.min_relevance
    text, terms = _redact_query(access, selected, request.query)
    query = Query(
        text,
        terms,
        request.limit,
        floor,
        request.ranking,
        request.rerank,
        access.models.languages,
        access.models.known_embedder,
    )
    embed = cache(access.models.embedder.query)

    def best_of(group: list[Index]) -> list[Hit]:
        return search(
            group,
            filter=selected.filter,
            query=query,
            embed=embed,
            reranker=access.models.reranker,
            uses=access.log.uses,
        )

    digests = {digest for _, _, digest in terms}
    near = Near(lambda: embed(embeddable(text)), digests, request.limit)
    hits_by_group = [best_of(group) for group in selected.groups(near)]
    if len(hits_by_group) == 1:
        return hits_by_group[0]

    # Scores are relative to their group, so the best of each are ranked again together.
    finalists = Index()
    for hits in hits_by_group:
        finalists.put(hit.item for hit in hits)
    return best_of([finalists])


def count_tokens(access: Access, item: Item, *, revealed: bool) -> int:
    """What a memory's text costs in a prompt, with room for each token's number."""
    if revealed:
        text = revealable(access, item.payload).spelled(item.payload.record.content.text)
    else:
        text = item.text.replace("}}", "_00}}")
    return counter(access)(text)


def _parse_cursor(cursor: str | None) -> tuple[int, str] | None:
    if cursor is None:
        return None
    match = _CURSOR.fullmatch(cursor)
    if match is None:
        raise Invalid("`cursor` must be the `next_cursor` of the page before.")
    return int(match[1]), match[2]


def _redact_query(access: Access, selected: Selected, query: str) -> tuple[str, list[_Term]]:
    """The query with a type in place of each value, and the digests of its values and words."""
    digests = _values_in_query(access, selected, query)
    text = ""
    terms: list[_Term] = []
    done = 0
    for span in sorted(digests):
        words = query[done : span.start]
        terms.extend(_word_terms(access, words, len(text)))
        text += words
        start = len(text)
        text += "{{" + span.type + "}}"
        for digest in digests[span]:
            terms.append((start, len(text), digest))
        done = max(done, span.end)
    terms.extend(_word_terms(access, query[done:], len(text)))
    return text + query[done:], terms


def _word_terms(access: Access, words: str, offset: int) -> Iterator[_Term]:
    for start, end, term in query_terms(words):
        yield offset + start, offset + end, term_of(access, term)


def _values_in_query(access: Access, selected: Selected, query: str) -> dict[Span, list[str]]:
    """Each detected value and each token, with its blind-index digests.

    A name matches by its digest, so the name model runs only for a remote embedder.
    """
    session = None
    if "{{" in query:
        session = selected.view.session
    remote = access.models.embeds_remotely
    known: list[KnownValues] = []
    if remote and selected.subject is not None:
        known = access.people.known_values([selected.subject])

    digests = {}
    (spans,) = access.models.detector.find([query], access.policy.pii, known=known, names=remote)
    for span in spans:
        digests[span] = [term_of(access, term) for term in _value_terms(span, query)]
    for match in tokens.TOKEN.finditer(query):  # a token that the session gave stands for its value
        span = Span(*match.span(), tokens.type_of(match[1]))
        digests[span] = []
        if session is not None:
            place = next(session.places(match[1]), None)
            if place is not None:
                digests[span] = list(place.value.terms)
    return digests


def _value_terms(span: Span, query: str) -> list[str]:
    """The terms of a value and, for a name or a place, those of its words."""
    value = query[span.start : span.end]
    terms = list(lookup_terms(span.type, value))
    if span.type in ("PERSON", "LOCATION"):
        for _, _, word in query_terms(value):
            terms.extend(lookup_terms(span.type, word))
    return list(dict.fromkeys(terms))
