"""Splits English text into words, and picks the passages that a slow name model must read."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from memwarden.redaction.lexicon import (
    TITLES,
    is_ambiguous,
    is_ordinary,
    is_product,
    word_set,
    words,
)
from memwarden.redaction.spans import Span
from memwarden.redaction.taggers import Odds
from memwarden.redaction.text import LETTER, PLACEHOLDER, fold

_CONTEXT = 8  # words on either side of a candidate
_LONGEST_PASSAGE = 60  # words; at 8 tokens a word that still fits a model's 512
_WORD = re.compile(
    rf"(?:[OoDdLl]'(?={LETTER}{{3}}))?(?:{LETTER}|\d)+|(?<!\w)[\u3400-\u9fff]{{2,4}}(?!\w)|\S|(?<=\w)\r?\n"
)
_CAMEL_CASE = re.compile(
    r"[a-z]+[A-Z].*|(?:[A-Z][a-z]+){3,}|[A-Z][a-z]{3,}[A-Z].*|[A-Z]{2,}[a-z]{2,}.*"
)
_INTRODUCTION = re.compile(
    r"(?:\b(?:my|his|her|their|first|last|full|maiden|family|whose) name(?: is|'s| was|\?|:)|"
    r"\bsurname(?: is|:)"
    r"|\bcalls? me"
    rf"|\b(?:{'|'.join(TITLES - {'miss', 'doctor', 'rev', 'sir', 'dame', 'professor'})})\.?)\s+$",
    re.IGNORECASE,
)
_TO_A_PERSON = word_set(
    "hi hey hello dear thanks thank tell told ask asked call called email ping cc with and named "
    "from by to for "
    "met meet "
    "am m is s son daughter wife husband brother sister friend colleague boss manager "
    "partner kid name"
)
_EVERYDAY = word_set(
    "will may hope love day best good long little short young strong art power case price"
)
_DETERMINERS = word_set(
    "a an the my your his our their its this that some any no every each so very of i we you they"
)
_SIGN_OFF = re.compile(r"(?<![^\n])Best,\r?\n")
_HUMAN_BEFORE = re.compile(
    r"\b(?:hi|hey|hello|dear|thanks|thank you|regards|tell|told|met|i'm|i am|(?:spoke|talked|"
    r"meeting) (?:to|with)"
    r"|wife|husband|son|daughter|sister|brother|friend|colleague|boss|customer),?\s$",
    re.IGNORECASE,
)
_HUMAN_AFTER = re.compile(
    r" (?:said|called|phoned|wrote|emailed|asked|told|wants|likes|loves|lives|prefers|was born)\b"
    r"|'s (?:wife|husband|mother|father|birthday|phone|email|address)",
    re.IGNORECASE,
)
_AS_A_CUSTOMER = re.compile(
    r" (?:has|had|uses|needs|owns|works|speaks|moved|moves|switched|upgraded|cancell?ed|ordered|"
    r"bought|paid|pays"
    r"|is (?:on|allergic|married))\b"
)
_BEFORE_A_CLAUSE = word_set(". ! ? ; : , and but")
_GIVEN_NAME = re.compile(r"[A-Z][a-z]{1,5}[aiou]")
_STAND_INS = {"EMAIL": "email", "SECRET": "secret", "ADDRESS": "address"}
_NOTHING = Odds(0, 0, 0)


@dataclass(slots=True)
class Word:
    """A word or a mark, with what is known about it so far."""

    start: int
    end: int
    text: str
    folded: str
    kind: str  # "mark", "code", "found", "known", "ordinary", "ambiguous", "product" or "unusual"
    cased: bool = (
        False  # the words around it mix capitals and lower case, so its own case says something
    )
    capital: bool = (
        False  # in cased text, it has a capital that the start of a sentence does not explain
    )
    introduced: bool = False
    acts: bool = False  # it is followed by something that people do
    subject: bool = False  # it is unfamiliar, and stands where a sentence or a fact has its person
    candidate: bool = False
    odds: Odds = _NOTHING
    type: str | None = None


def split_words(text: str, found: Sequence[Span]) -> list[Word]:
    """Return the words of a text, with the candidates marked."""
    every: list[Word] = []
    position = 0
    for start, end, type in [*found, Span(len(text), len(text), "")]:
        every += [_word(text, match) for match in _WORD.finditer(text, position, start)]
        if type in ("PERSON", "LOCATION"):
            for match in _WORD.finditer(text, start, end):
                every.append(Word(*match.span(), match[0], fold(match[0]), "known", type=type))
        elif type:
            every.append(Word(start, end, _STAND_INS.get(type, "number"), "", "found"))
        position = end
    for index, word in enumerate(every):
        if (
            word.kind == "product"
            and is_ambiguous(word.folded)
            and _acts_like_a_person(text, every, index)
        ):
            word.kind = "unusual"
        if word.kind not in ("mark", "code", "found", "known"):
            _weigh(text, word, every[index - 1] if index else None)
    return every


def _acts_like_a_person(text: str, every: list[Word], index: int) -> bool:
    """For Jenkins, Cassandra and other products that were named after people."""
    word, following = every[index], every[index + 1 : index + 2]
    if following and following[0].kind == "product" and is_ambiguous(following[0].folded):
        return True
    return bool(
        _HUMAN_BEFORE.search(text, max(word.start - 16, 0), word.start)
        or _HUMAN_AFTER.match(text, word.end)
    )


def _word(text: str, match: re.Match[str]) -> Word:
    spelt, (start, end) = match[0], match.span()
    folded = fold(spelt)
    if spelt == PLACEHOLDER:
        return Word(start, end, "someone", "", "found")
    if spelt.isspace():  # to a model, a line break is only a space
        return Word(start, end, ";", ";", "mark")
    if not spelt[0].isalnum():
        kind = "mark"
    elif any(map(str.isdigit, spelt)) or (text[end : end + 1] == "(" and spelt.islower()):
        kind = "code"
    elif is_product(folded):
        kind = "product"
    elif _SIGN_OFF.match(text, start):
        kind = "ordinary"
    elif is_ambiguous(folded):
        kind = "ambiguous"
    elif is_ordinary(folded) and (spelt.isascii() or spelt.islower()):
        kind = "ordinary"
    else:
        kind = "code" if _is_code(spelt) else "unusual"
    return Word(start, end, spelt, folded, kind)


def _is_code(spelt: str) -> bool:
    parts = re.findall(r"[A-Z]?[a-z]+", spelt)
    return len(spelt) > 30 or (
        bool(_CAMEL_CASE.fullmatch(spelt)) and any(is_ordinary(part.lower()) for part in parts)
    )


def _weigh(text: str, word: Word, previous: Word | None) -> None:
    """Decide whether the model must look at a word."""
    before = previous.folded if previous else ""
    if (
        word.kind == "ordinary"
        and word.text.islower()
        and before not in ("is", "s", "me", ":", "?", ".")
        and before not in TITLES
    ):
        return
    around = text[max(word.start - 80, 0) : word.end + 80]
    word.cased = not around.islower() and not around.isupper()
    opens = (
        previous is None
        or (previous.kind == "mark" and before not in ",&")
        or "\n" in text[previous.end : word.start]
    )
    word.capital = word.cased and word.text[0].isupper() and not opens and len(word.text) > 1
    word.introduced = bool(_INTRODUCTION.search(text, max(word.start - 20, 0), word.start))
    if word.kind == "ambiguous" and word.text.istitle() and before not in _DETERMINERS:
        word.acts = bool(_HUMAN_AFTER.match(text, word.end))
    if (
        word.kind == "unusual"
        and word.text.istitle()
        and (previous is None or before in _BEFORE_A_CLAUSE)
    ):
        word.subject = _is_subject(text, word)
    if word.introduced or word.kind == "unusual":
        word.candidate = True
    elif word.kind == "ambiguous":
        plain = word.text.islower() or not word.cased
        everyday = (
            word.folded in _EVERYDAY
            and not word.capital
            and (word.cased or before not in _TO_A_PERSON)
        )
        word.candidate = not (
            plain
            and (before in _DETERMINERS or everyday or (word.cased and before not in _TO_A_PERSON))
        )
    else:
        word.candidate = word.capital and word.folded not in words("everyday")


def _is_subject(text: str, word: Word) -> bool:
    """As in "Runa prefers tea".

    Firms have things too, so in "Runa has Basic" it must look like a given name.
    """
    if _HUMAN_AFTER.match(text, word.end):
        return True
    alone = len(text) == len(word.text)
    return bool(
        _GIVEN_NAME.fullmatch(word.text) and (alone or _AS_A_CUSTOMER.match(text, word.end))
    )


def passages_of(every: list[Word]) -> Iterator[list[Word]]:
    """Yield the candidates with the words around them."""
    start = end = 0
    for index, word in enumerate(every):
        if not word.candidate:
            continue
        left, right = _reach(every, index, -1), _reach(every, index, 1) + 1
        if left >= end or right - start > _LONGEST_PASSAGE:
            if end:
                yield every[start:end]
            start = left
        end = right
    if end:
        yield every[start:end]


def _reach(every: list[Word], index: int, step: int) -> int:
    """The furthest word of a candidate's context, which ends with its sentence unless that is very
    short.
    """
    for distance in range(_CONTEXT):
        if not 0 <= index + step < len(every):
            break
        edge = every[index + step if step < 0 else index]
        if (
            edge.text in ".!?"
            and distance > 2
            and len(every[max(index + step - 1 - (step > 0), 0)].text) > 2
        ):
            break
        index += step
    return index
