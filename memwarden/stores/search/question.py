"""A query, read against the eligible items: which of its words are names or values, and what is left to embed."""

import re
from dataclasses import dataclass, field

import numpy as np

from memwarden.stores.search import text
from memwarden.stores.search.model import Query
from memwarden.stores.search.pool import Pool

MAX_WORDS = 512  # of a query are read at all
MAX_TERMS = 64  # distinct names and stems among them are matched

_SPECIFIC = re.compile(r"(?<=[\w,] )[A-Z]\w+|\b(?=\w*\d)\w{3,}")  # a capital in mid-sentence, a number or a code


@dataclass(frozen=True, slots=True, repr=False)
class Term:
    key: str  # a stem, or a value term
    counts: np.ndarray | None  # per eligible item; None if no eligible item holds it
    specific: bool  # it names one thing, unlike an everyday word
    spelling: str | None = None  # of a name or value, as the query has it


@dataclass(frozen=True, slots=True)
class Question:
    text: str = field(repr=False)
    terms: list[Term] = field(repr=False)
    nameless: str = field(repr=False)  # the text without its names, ready for an embedder


def read(query: Query, pool: Pool) -> Question:
    values: dict[str, Term] = {}
    pieces, done = [], 0
    for start, end, digest in sorted(query.candidates)[:MAX_WORDS]:
        key, spelling = text.value_term(digest), query.text[start:end]
        if key not in values and len(values) < MAX_TERMS and (term := _value(key, spelling, pool)):
            values[key] = term
        if key in values and start >= done and not text.TOKEN.fullmatch(spelling):
            pieces.append(query.text[done:start] + "{{PERSON}}")
            done = end
    nameless = "".join(pieces) + query.text[done:]
    stems = list(dict.fromkeys(text.terms(nameless)[:MAX_WORDS]))[: MAX_TERMS - len(values)]
    specific = text.terms(" ".join(_SPECIFIC.findall(query.text)[:MAX_WORDS])) if len(stems) > 1 else stems
    words = [Term(stem, pool.counts(stem), stem in specific) for stem in stems]
    return Question(query.text, [*values.values(), *words], text.embeddable(nameless))


def _value(key: str, spelling: str, pool: Pool) -> Term | None:
    """The word as a value, unless it is the "the" of The Hague or the "new" of New York in its everyday use."""
    counts = pool.counts(key)
    if counts is None:
        return None
    stems = text.terms(spelling)
    plain = pool.counts(stems[0]) if len(stems) == 1 else None
    if spelling.islower() and (not stems or (plain is not None and plain.sum() > counts.sum())):
        return None
    return Term(key, counts if plain is None else counts + plain, True, spelling)
