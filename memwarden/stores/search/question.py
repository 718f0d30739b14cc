"""A query, read against the eligible items: which of its words are names or values, and what is left to embed."""

from dataclasses import dataclass, field

import numpy as np

from memwarden.stores.search import text
from memwarden.stores.search.model import Query
from memwarden.stores.search.pool import Pool

MAX_TERMS = 64  # distinct words of a query that are matched as terms; a longer query loses its later ones


@dataclass(frozen=True, slots=True, repr=False)
class Term:
    key: str  # a stem, or a value term
    counts: np.ndarray | None  # per eligible item; None if no eligible item holds it
    spelling: str | None = None  # of a name or value, as the query has it


@dataclass(frozen=True, slots=True)
class Question:
    terms: list[Term] = field(repr=False)
    nameless: str = field(repr=False)  # the query without its names, ready for an embedder


def read(query: Query, pool: Pool) -> Question:
    terms: dict[str, Term] = {}
    pieces, done = [], 0
    for start, end, digest in sorted(query.candidates):
        key, spelling = text.value_term(digest), query.text[start:end]
        if key not in terms and len(terms) < MAX_TERMS and (term := _value(key, spelling, pool)):
            terms[key] = term
        if key in terms and start >= done and not text.TOKEN.fullmatch(spelling):
            pieces.append(query.text[done:start] + "{{PERSON}}")
            done = end
    nameless = "".join(pieces) + query.text[done:]
    for stem in list(dict.fromkeys(text.terms(nameless)))[: MAX_TERMS - len(terms)]:
        terms[stem] = Term(stem, pool.counts(stem))
    return Question(list(terms.values()), text.embeddable(nameless))


def _value(key: str, spelling: str, pool: Pool) -> Term | None:
    """The word as a value, unless it is the "the" of The Hague or the "new" of New York in its everyday use."""
    counts = pool.counts(key)
    if counts is None:
        return None
    stems = text.terms(spelling)
    plain = pool.counts(stems[0]) if len(stems) == 1 else None
    if spelling.islower() and (not stems or (plain is not None and plain.sum() > counts.sum())):
        return None
    return Term(key, counts if plain is None else counts + plain, spelling)
