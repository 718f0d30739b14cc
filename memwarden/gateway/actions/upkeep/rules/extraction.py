"""Facts from plain English statements, by a few patterns that would rather miss than guess.

The text is in its stored form, so an entity or a value may be a mark. Questions, negations, hedges,
the past and sentences about "he" or "she" give nothing.
"""

import re
from typing import NamedTuple

from memwarden.redaction.tokens import CLOSE, ERASED_MARK, OPEN
from memwarden.stores.semantic import NEGATION

USER = "user"  # the entity that stands for a memory's one subject, where the text gives no name


class Fact(NamedTuple):
    """A statement that was found in a text."""

    entity: str
    relation: str
    value: str


class _Relation(NamedTuple):
    verb: str
    many_valued: bool = False
    takes_name: bool = False  # "lives in fear" is no address


_IS = r"(?:is|am|['\u2019][ms])"
RELATIONS = {
    "married_to": _Relation(f"{_IS} married to", takes_name=True),
    "lives_in": _Relation(r"lives? in|(?:has |have )?moved to", takes_name=True),
    "works_at": _Relation(r"works? (?:at|for)", takes_name=True),
    "allergic_to": _Relation(f"{_IS} allergic to", many_valued=True),
    "speaks": _Relation(r"speaks?", many_valued=True, takes_name=True),
    "prefers": _Relation(r"prefers?", many_valued=True),
    "uses": _Relation(r"uses|(?<=I )use(?! to\b)", many_valued=True),
}
_PERSON = f"{OPEN}PERSON:[0-9]+{CLOSE}"
_THE_USER = r"(?:the )?(?:user|customer|client)"
_SPEAKER = re.compile(rf"(?:(?P<person>{_PERSON})|(?P<user>{_THE_USER})|\w+): ", re.IGNORECASE)
_VERBS = "|".join(f"(?P<{name}>{relation.verb})" for name, relation in RELATIONS.items())
_STATEMENT = re.compile(
    rf"(?:(?P<person>{_PERSON})|(?P<i>I)\b|{_THE_USER}\b"
    r"|(?=(?:lives|works|speaks|prefers|uses|is) ))"
    r" ?(?:(?:now|still|also|currently) )?"
    rf"(?:{_VERBS}) (?P<value>.+)",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|\n")
_HEDGE = re.compile(
    r"\?|\b(?:if|unless|maybe|perhaps|probably|might|would|or|until|allegedly)\b", re.IGNORECASE
)
_VALUE_END = re.compile(
    r"[,;(]|[.!]+$"
    r"| (?:and|but|because|since|so|over|than|when|while|with|which|who|now|for|as|last|these)\b",
    re.IGNORECASE,
)
_NO_VALUE = re.compile(r"(?:it|this|that|them|those|him|her)\b", re.IGNORECASE)
_LIST = re.compile(
    r"(?P<middle>(?:, (?!and )[^,;(]+?)*?),? (?:and|&) (?:also )?(?:to )?(?P<last>.+)",
    re.IGNORECASE,
)
_IN_A_CLAUSE = re.compile(
    r"\b(?:i|you|he|she|we|they|it|them|this|that|my|his|her|is|am|are|was|were|has|have|had"
    r"|do|does|can|will|so|more|too|etc|but|which|who|in|on|at|to|likes?|loves?|hates?|needs?"
    r"|wants?|avoid|carry|take|use|prefer|speak|live|work"
    r"|eat|drink|get|keep|enjoy|pay|write|read|run)\b",
    re.IGNORECASE,
)
_VERB_FIRST = re.compile(rf"(?:[a-z]+(?:[^\Ws]s|ed)|\w+ (?:an?|the)|{_PERSON}) ")
_LONGEST_SENTENCE = 300
_MOST_WORDS = 6
_MOST_FACTS = 20


def facts_in(text: str, *, about_one: bool, in_own_words: bool) -> list[Fact]:
    """The facts that a text states.

    `about_one`: the memory has exactly one subject. `in_own_words`: "I" is that subject, unless a
    speaker is named.
    """
    user = USER if about_one else None
    speaker = user if in_own_words else None
    found = []
    for sentence in map(str.strip, _SENTENCE_END.split(text)):
        named = _SPEAKER.match(sentence)
        if named is not None:
            speaker = named["person"]
            if named["user"]:
                speaker = user
            sentence = sentence[named.end() :]
        found += _facts_in_sentence(sentence, speaker, user)
    return list(dict.fromkeys(found))[:_MOST_FACTS]


def _facts_in_sentence(sentence: str, speaker: str | None, user: str | None) -> list[Fact]:
    if len(sentence) > _LONGEST_SENTENCE or NEGATION.search(sentence) or _HEDGE.search(sentence):
        return []
    match = _STATEMENT.fullmatch(sentence)
    if match is None:
        return []
    entity = match["person"] or user
    if match["i"]:
        entity = speaker
    if not entity:
        return []
    relation = next(name for name in RELATIONS if match[name])
    return [Fact(entity, relation, value) for value in _values(match["value"], RELATIONS[relation])]


def _values(rest: str, relation: _Relation) -> list[str]:
    """The first value and, if the relation takes many, the rest of "nuts, eggs and shellfish"."""
    first = _first_value(rest)
    if not _is_value(first, relation):
        return []
    listed = _LIST.match(rest, len(first))
    if not relation.many_valued or listed is None:
        return [first]
    others = [*filter(None, listed["middle"].split(", ")), _first_value(listed["last"])]
    for other in others:
        if not _is_value(other, relation) or not _is_item(other):
            return [first]
    return [first, *others]


def _first_value(text: str) -> str:
    return _VALUE_END.split(text, 1)[0].strip()


def _is_item(value: str) -> bool:
    """A short name of a thing, and not a clause, as in "and I carry a pen" or "and likes it"."""
    words = value.split()
    if _IN_A_CLAUSE.search(value) or words[0].endswith("ly"):
        return False
    return len(words) == 1 or (len(words) <= 3 and not _VERB_FIRST.match(value))


def _is_value(value: str, relation: _Relation) -> bool:
    if not 0 < len(value.split()) <= _MOST_WORDS or ERASED_MARK in value or _NO_VALUE.match(value):
        return False
    return not relation.takes_name or value[0] == OPEN or value[0].isupper()
