"""Facts from plain English statements, by a few patterns. They miss much, and would rather miss than guess.

The text is in its stored form, so an entity or a value may be a mark. Questions, negations, hedges, the past and
sentences about "he" or "she" give nothing.
"""

import re
from typing import NamedTuple

from memwarden.redaction.tokens import CLOSE, ERASED_MARK, OPEN
from memwarden.stores.semantic import NEGATION

USER = "user"  # the entity that stands for a memory's one subject, where the text gives no name


class Fact(NamedTuple):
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
_STATEMENT = re.compile(
    rf"(?:(?P<person>{_PERSON})|(?P<i>I)\b|{_THE_USER}\b|(?=(?:lives|works|speaks|prefers|uses|is) ))"
    r" ?(?:(?:now|still|also|currently) )?"
    rf"(?:{'|'.join(f'(?P<{name}>{relation.verb})' for name, relation in RELATIONS.items())}) (?P<value>.+)",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|\n")
_HEDGE = re.compile(
    r"\?|\b(?:if|unless|maybe|perhaps|probably|might|would|or|until|allegedly)\b", re.IGNORECASE
)
_VALUE_END = re.compile(
    r"[,;(]|[.!]+$| (?:and|but|because|since|so|over|than|when|while|with|which|who|now|for|as|last|these)\b",
    re.IGNORECASE,
)
_NO_VALUE = re.compile(r"(?:it|this|that|them|those|him|her)\b", re.IGNORECASE)
_LIST = re.compile(
    r"(?P<middle>(?:, (?!and )[^,;(]+?)*?),? (?:and|&) (?:also )?(?:to )?(?P<last>.+)",
    re.IGNORECASE,
)
_IN_A_CLAUSE = re.compile(
    r"\b(?:i|you|he|she|we|they|it|them|this|that|my|his|her|is|am|are|was|were|has|have|had|do|does|can|will|so|more"
    r"|too|etc|but|which|who|in|on|at|to|likes?|loves?|hates?|needs?|wants?|avoid|carry|take|use|prefer|speak|live|work"
    r"|eat|drink|get|keep|enjoy|pay|write|read|run)\b",
    re.IGNORECASE,
)
_VERB_FIRST = re.compile(rf"(?:[a-z]+(?:[^\Ws]s|ed)|\w+ (?:an?|the)|{_PERSON}) ")
_LONGEST_SENTENCE, _MOST_WORDS, _MOST_FACTS = 300, 6, 20


def facts_in(text: str, *, about_one: bool, in_own_words: bool) -> list[Fact]:
    """`about_one`: the memory has exactly one subject. `in_own_words`: "I" is that subject, or a named speaker."""
    user = USER if about_one else None
    speaker, found = user if in_own_words else None, []
    for sentence in map(str.strip, _SENTENCE_END.split(text)):
        if named := _SPEAKER.match(sentence):
            speaker, sentence = (
                named["person"] or (user if named["user"] else None),
                sentence[named.end() :],
            )
        if (
            len(sentence) > _LONGEST_SENTENCE
            or NEGATION.search(sentence)
            or _HEDGE.search(sentence)
        ):
            continue
        if match := _STATEMENT.fullmatch(sentence):
            entity = match["person"] or (speaker if match["i"] else user)
            relation = next(name for name in RELATIONS if match[name])
            if entity:
                found += [
                    Fact(entity, relation, value)
                    for value in _values(match["value"], RELATIONS[relation])
                ]
    return list(dict.fromkeys(found))[:_MOST_FACTS]


def _values(rest: str, relation: _Relation) -> list[str]:
    """The first value, and for a relation with many, the others of a list such as "nuts, eggs and shellfish"."""
    values = [_VALUE_END.split(rest, 1)[0].strip()]
    if not _is_value(values[0], relation):
        return []
    if relation.many_valued and (listed := _LIST.match(rest, len(values[0]))):
        others = [
            *filter(None, listed["middle"].split(", ")),
            _VALUE_END.split(listed["last"], 1)[0].strip(),
        ]
        if all(_is_value(other, relation) and _is_item(other) for other in others):
            values += others
    return values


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
