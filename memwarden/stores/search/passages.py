"""The texts that the cross-encoder reads.

It was trained on prose, so each token is replaced by a stand-in word.
"""

import re

import numpy as np

from memwarden.stores.search import text
from memwarden.stores.search.embedders import windows
from memwarden.stores.search.model import Item
from memwarden.stores.search.question import Question

_PASSAGE_CHARACTERS = 900
_FIRST_PERSON = re.compile(r"\b(?:I'm|I've|I|me|[Mm]y)\b")
_THIRD_PERSON_ENDINGS = {"i'm": " is", "i've": " has", "my": "'s"}
_STAND_INS = {"PERSON": "Robin", "LOCATION": "Springfield"}


def question_as_prose(question: Question) -> str:
    """Return the question with a stand-in word for each token."""
    return text.TOKEN.sub(lambda token: _stand_in(token[1]), question.text)


def passage(question: Question, vector: np.ndarray | None, item: Item) -> str:
    """Return, as prose, the part of the item that is most likely to answer the question."""
    prose = _item_as_prose(question, item)
    if item.text.startswith("{{PERSON}}: "):
        prose = _in_third_person(prose)
    return _best_window(prose, question, _best_chunk_position(item, vector))


def _in_third_person(turn: str) -> str:
    """Turn "Ann: I sold my car" into "Ann sold Ann's car", since questions name people."""
    name, _, said = turn.partition(": ")

    def replace(pronoun: re.Match[str]) -> str:
        return name + _THIRD_PERSON_ENDINGS.get(pronoun[0].lower(), "")

    rewritten = _FIRST_PERSON.sub(replace, said)
    if name in rewritten:
        return rewritten
    return turn


def _stand_in(token_type: str) -> str:
    return _STAND_INS.get(token_type) or text.type_words(token_type)


def _item_as_prose(question: Question, item: Item) -> str:
    """Return the item's text, with the question's own words for the values that both hold.

    A value may have several words, so the token that a term belongs to is estimated from the
    term's place among the item's value terms.
    """
    pieces = text.TOKEN.split(item.text)  # text, token type, text, ...
    token_types = pieces[1::2]
    if not token_types:
        return item.text

    spellings = {term.key: term.spelling for term in question.terms}
    words_by_token: dict[int, list[str]] = {}
    for place, digest in enumerate(item.value_terms):
        spelling = spellings.get(text.value_term(digest))
        if spelling and not text.TOKEN.fullmatch(spelling):
            number = place * len(token_types) // len(item.value_terms)
            words_by_token.setdefault(number, []).append(spelling)

    for number, token_type in enumerate(token_types):
        words = words_by_token.get(number, [_stand_in(token_type)])
        pieces[2 * number + 1] = " ".join(words)
    return "".join(pieces)


def _best_chunk_position(item: Item, vector: np.ndarray | None) -> float:
    """Return where in the item its most similar chunk lies, from 0 to 1."""
    if vector is None or item.vectors is None:
        return 0
    chunks = item.vectors.astype(np.float32)
    norms = np.maximum(np.linalg.norm(chunks, axis=1), 1)
    similarities = (chunks * vector).sum(axis=1) / norms
    return (int(similarities.argmax()) + 0.5) / len(chunks)


def _best_window(prose: str, question: Question, position: float) -> str:
    """Return the window with most of the question's terms. Nearness to `position` breaks ties."""
    wanted = set(question.languages.stems(question.text))

    def score(window: slice) -> tuple[int, float]:
        shared_terms = wanted.intersection(question.languages.stems(prose[window]))
        middle = (window.start + window.stop) / 2
        distance = abs(middle - position * len(prose))
        return len(shared_terms), -distance

    best = max(windows(len(prose), _PASSAGE_CHARACTERS), key=score)
    return prose[best]
