"""What the cross-encoder reads. It was trained on prose, so each token gets a stand-in word."""

import re

import numpy as np

from memwarden.stores.search import text
from memwarden.stores.search.embedders import windows
from memwarden.stores.search.model import Item
from memwarden.stores.search.question import Question

_PASSAGE_CHARACTERS = 900
_FIRST_PERSON = re.compile(r"\b(?:I'm|I've|I|me|[Mm]y)\b")
_ENDINGS = {"i'm": " is", "i've": " has", "my": "'s"}
_STAND_INS = {"PERSON": "Robin", "LOCATION": "Springfield"}


def asked(question: Question) -> str:
    return text.TOKEN.sub(lambda token: _stand_in(token[1]), question.text)


def passage(question: Question, vector: np.ndarray | None, item: Item) -> str:
    """The item's most promising part."""
    whole = _spelt(question, item)
    if item.text.startswith("{{PERSON}}: "):
        whole = _in_third_person(whole)
    return _best_window(whole, question, _best_place(item, vector))


def _in_third_person(turn: str) -> str:
    """Questions ask about people by name, so "Ann: I sold my car" becomes "Ann sold Ann's car"."""
    name, _, said = turn.partition(": ")
    said = _FIRST_PERSON.sub(lambda word: name + _ENDINGS.get(word[0].lower(), ""), said)
    return said if name in said else turn


def _stand_in(token_type: str) -> str:
    return _STAND_INS.get(token_type) or text.type_words(token_type)


def _spelt(question: Question, item: Item) -> str:
    """The item's text, with the question's own words for the values that both hold.

    A value may have several words, so which token a term belongs to is estimated from its place among the terms.
    """
    spellings = {term.key: term.spelling for term in question.terms if term.spelling}
    pieces = text.TOKEN.split(item.text)  # text, type, text, ...
    types = pieces[1::2]
    words: list[list[str]] = [[] for _ in types]
    for place, digest in enumerate(item.value_terms if types else ()):
        if (spelling := spellings.get(text.value_term(digest))) and not text.TOKEN.fullmatch(spelling):
            words[place * len(types) // len(item.value_terms)].append(spelling)
    pieces[1::2] = [" ".join(own) or _stand_in(token_type) for own, token_type in zip(words, types, strict=True)]
    return "".join(pieces)


def _best_place(item: Item, vector: np.ndarray | None) -> float:
    """Where the item's best chunk lies, from 0 to 1."""
    if vector is None or item.vectors is None:
        return 0
    chunks = item.vectors.astype(np.float32)
    likeness = (chunks * vector).sum(axis=1) / np.maximum(np.linalg.norm(chunks, axis=1), 1)
    return (int(likeness.argmax()) + 0.5) / len(chunks)


def _best_window(whole: str, question: Question, place: float) -> str:
    """The window with most of the question's words, and of those the nearest to `place`."""
    wanted = set(text.terms(question.text))

    def promise(window: slice) -> tuple[int, float]:
        distance = abs((window.start + window.stop) / 2 - place * len(whole))
        return len(wanted.intersection(text.terms(whole[window]))), -distance

    return whole[max(windows(len(whole), _PASSAGE_CHARACTERS), key=promise)]
