"""Parses a query against the eligible items: its names and values, and what is left to embed."""

import re
from dataclasses import dataclass, field

import numpy as np

from memwarden.stores.search import text
from memwarden.stores.search.languages import Languages
from memwarden.stores.search.model import Query
from memwarden.stores.search.pool import Pool

MAX_WORDS = 512  # how many words of a query are read
MAX_TERMS = 64  # how many distinct names and stems among them are matched

# A capitalised word in mid-sentence, a number or a code.
_SPECIFIC = re.compile(r"(?<=[\w,] )[A-Z]\w+|\b(?=\w*\d)\w{3,}")


@dataclass(frozen=True, slots=True, repr=False)
class Term:
    """A word, name or value of the query."""

    key: str  # a stem, or a value term
    counts: np.ndarray | None  # per eligible item; None if no eligible item holds it
    specific: bool  # it names one thing, unlike an everyday word
    spelling: str | None = None  # of a name or value, as the query has it
    is_fragment: bool = False  # only a part of a word


@dataclass(frozen=True, slots=True)
class Question:
    """A parsed query. `without_names` is its text, ready for an embedder."""

    text: str = field(repr=False)
    terms: list[Term] = field(repr=False)
    without_names: str = field(repr=False)
    codes: list[np.ndarray] = field(repr=False)  # for each code, whether each item holds it
    languages: Languages = field(repr=False)


def parse_question(query: Query, pool: Pool) -> Question:
    """Split the query into the values that eligible items hold, and the stems of the rest."""
    terms, without_names = _extract_values(query, pool)

    analysis = query.languages.analyse(without_names)
    words = list(dict.fromkeys(analysis.words[:MAX_WORDS]))  # each once, in order
    words = words[: MAX_TERMS - len(terms)]

    specific = words  # a word that stands alone is specific
    if len(words) > 1:
        specific_words = _SPECIFIC.findall(query.text)[:MAX_WORDS]
        specific = query.languages.analyse(" ".join(specific_words)).words

    for forms in words:
        terms.append(Term(forms[0], pool.counts_of_word(forms), specific=forms in specific))
    for fragment in list(dict.fromkeys(analysis.fragments))[: MAX_TERMS - len(terms)]:
        terms.append(Term(fragment, pool.counts(fragment), specific=False, is_fragment=True))

    codes = []
    for code in list(dict.fromkeys(analysis.codes))[:MAX_TERMS]:
        counts = pool.counts(code)
        if counts is not None:
            codes.append(counts > 0)
    return Question(query.text, terms, text.embeddable(without_names), codes, query.languages)


def _extract_values(query: Query, pool: Pool) -> tuple[list[Term], str]:
    """Return the query's values that eligible items hold, and its text with tokens for them."""
    values: dict[str, Term] = {}
    pieces = []
    copied_to = 0
    for start, end, digest in sorted(query.candidates)[:MAX_WORDS]:
        key = text.value_term(digest)
        spelling = query.text[start:end]
        if key not in values and len(values) < MAX_TERMS:
            term = _value_term(key, spelling, pool, query.languages)
            if term is not None:
                values[key] = term
        if key in values and start >= copied_to and not text.TOKEN.fullmatch(spelling):
            pieces.append(query.text[copied_to:start] + "{{PERSON}}")
            copied_to = end
    pieces.append(query.text[copied_to:])
    return list(values.values()), "".join(pieces)


def _value_term(key: str, spelling: str, pool: Pool, languages: Languages) -> Term | None:
    """Return a word of the query as a value, or None if no eligible item holds it as one.

    A word in lower case is no value if it is a stop word, like the "the" of The Hague, or is more
    common as an ordinary word, like the "new" of New York.
    """
    value_counts = pool.counts(key)
    if value_counts is None:
        return None
    words = languages.analyse(spelling).words
    if not words and spelling.islower():
        return None

    word_counts = None
    if len(words) == 1:
        word_counts = pool.counts_of_word(words[0])
    if word_counts is None:
        return Term(key, value_counts, specific=True, spelling=spelling)
    if spelling.islower() and word_counts.sum() > value_counts.sum():
        return None
    return Term(key, value_counts + word_counts, specific=True, spelling=spelling)
