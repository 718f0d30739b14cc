"""People and places in English, by a model that `name_model` names in place of the built-in one.

Such a model is slow, so it reads only the passages around words that could be names.

1. Split the text into words. All are candidates but ordinary words, code, and what is found
   already.
2. Let the model score the passages that hold a candidate.
3. Where it may have taken a person for a firm or a place, ask about those words alone, in a plain
   sentence.
4. Accept words by score, spelling and the words before them, and join them into whole names.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from memwarden.redaction.lexicon import (
    PARTICLES,
    SUFFIXES,
    TITLES,
    is_ambiguous,
    is_ordinary,
    is_product,
    word_set,
    words,
)
from memwarden.redaction.spans import Claim, Rank, Span
from memwarden.redaction.taggers import Odds, Tagger, load_tagger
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
_TOOL_VERBS = word_set(
    "use uses used using install installed installing import run runs running deploy deployed "
    "upgrade upgraded"
)
_BEFORE_A_THING = _TOOL_VERBS | {"a", "an", "the", "our", "at", "in", "on", "via", "into", "_", "/"}
_FIRM = re.compile(
    r",? (?:inc|ltd|llc|gmbh|corp|co|plc|ag|group|company|labs|systems|software|bank|"
    r"team|api|app)\b",
    re.IGNORECASE,
)
_HANDLE = re.compile(
    r"(?<![\w.@])@ ?([A-Za-z]\w{2,29}+)(?![(/@=-]|\.\w|\s*\n\s*(?:def|class|async|"
    r"public|private|@))"
)
_HOME = re.compile(
    r"(?:(?<![\w/])/(?:home|Users)/|\b[A-Za-z]:[\\/][Uu]sers[\\/])([^\W\d_][\w.-]{1,30}\w)"
)
_NOBODYS_HOME = word_set("jovyan linuxbrew runneradmin appuser")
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
class _Word:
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


class TaggedNames:
    """Finds names with a model that the user has chosen."""

    def __init__(self, model: str) -> None:
        self._tagger = load_tagger(model)

    def claims(
        self, texts: Sequence[str], keys: Sequence[str | None], found: Sequence[Sequence[Span]]
    ) -> list[list[Claim]]:
        """Return the names in each text, apart from what is `found` in it already."""
        return find_names(self._tagger, texts, found)

    def are_nouns(self, words: list[str]) -> list[bool]:
        """Return for each word whether the model takes it for no name of any kind."""
        tagged = self._tagger.tag([("a", word) for word in words])
        return [sum(odds[1]) < 0.02 for odds in tagged]


def find_names(
    tagger: Tagger, texts: Sequence[str], found: Sequence[Sequence[Span]]
) -> list[list[Claim]]:
    """Names in each text, apart from what is `found` in it already (sorted, not overlapping)."""
    split = [_split(text, claims) for text, claims in zip(texts, found, strict=True)]
    passages = [passage for every in split for passage in _passages(every)]
    distinct = list(dict.fromkeys(tuple(word.text for word in passage) for passage in passages))
    scores = dict(zip(distinct, tagger.tag(distinct), strict=True))
    for passage in passages:
        for word, odds in zip(passage, scores[tuple(word.text for word in passage)], strict=True):
            if odds.person + odds.place >= word.odds.person + word.odds.place:
                word.odds = odds
    _ask_again(
        tagger,
        [run for text, every in zip(texts, split, strict=True) for run in _doubtful(text, every)],
    )
    return [
        [*_names(text, every), *_handles(text), *_homes(text)]
        for text, every in zip(texts, split, strict=True)
    ]


def _doubtful(text: str, every: list[_Word]) -> Iterator[list[_Word]]:
    """Runs of name-like words that were taken for a firm, or for a place because they end in "Park"
    or "Hill".
    """
    for namelike, group in groupby(range(len(every)), lambda index: _is_namelike(every[index])):
        indexes = list(group)
        run = [every[index] for index in indexes]
        if not namelike or len(run) > 4 or sum(len(word.text) for word in run) < 3:
            continue
        before = every[indexes[0] - 1].folded if indexes[0] else ""
        a_tag = len(every) < 4 and len(run) == 1 and text.islower()
        if a_tag or before in _BEFORE_A_THING or _FIRM.match(text, run[-1].end):
            continue
        firm = any(
            word.odds.organisation > 0.3 and word.odds.person + word.odds.place < 0.2
            for word in run
        )
        if firm or (
            len(run) > 1
            and run[-1].kind == "ambiguous"
            and run[-1].odds.place > run[-1].odds.person
        ):
            yield run


def _is_namelike(word: _Word) -> bool:
    if len(word.text) == 1:
        return word.text.isalpha() and word.text not in "aAiI" and word.odds.organisation > 0.3
    acronym = word.cased and word.text.isupper() and len(word.text) < 5
    return (
        word.candidate
        and word.kind in ("unusual", "ambiguous")
        and not acronym
        and not (word.cased and word.text.islower())
    )


def _ask_again(tagger: Tagger, runs: list[list[_Word]]) -> None:
    sentences = [("I", "talked", "to", *(word.text for word in run), ".") for run in runs]
    distinct = list(dict.fromkeys(sentences))
    scores = dict(zip(distinct, tagger.tag(distinct), strict=True))
    for run, sentence in zip(runs, sentences, strict=True):
        again = scores[sentence][3:-1]
        if min(odds.person for odds in again) > 0.9:
            for word, odds in zip(run, again, strict=True):
                word.odds = odds


def _handles(text: str) -> Iterator[Claim]:
    """@mentions, but not decorators, package scopes, or those made of plain words, like @everyone
    and @NewsDesk.
    """
    for match in _HANDLE.finditer(text):
        parts = [fold(part) for part in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", match[1])]
        if (
            not is_product(fold(match[1]))
            and not any(map(_is_plain, parts))
            and not _has_plain_edge(fold(match[1]))
        ):
            yield Claim(*match.span(1), "PERSON", Rank.MODEL)


def _homes(text: str) -> Iterator[Claim]:
    """The owners of home folders, as in a traceback, but not /home/runner or /home/ec2-user."""
    for match in _HOME.finditer(text):
        parts = re.findall(r"[^\W\d_]{3,}", fold(match[1]))
        if any(not _is_plain(part) and part not in _NOBODYS_HOME for part in parts):
            yield Claim(*match.span(1), "PERSON", Rank.MODEL)


def _is_plain(word: str) -> bool:
    return len(word) > 2 and (is_ordinary(word) or is_product(word))


def _has_plain_edge(handle: str) -> bool:
    return any(
        is_ordinary(handle[:size]) or is_ordinary(handle[-size:]) for size in range(5, len(handle))
    )


def _split(text: str, found: Sequence[Span]) -> list[_Word]:
    every: list[_Word] = []
    position = 0
    for start, end, type in [*found, Span(len(text), len(text), "")]:
        every += [_word(text, match) for match in _WORD.finditer(text, position, start)]
        if type in ("PERSON", "LOCATION"):
            for match in _WORD.finditer(text, start, end):
                every.append(_Word(*match.span(), match[0], fold(match[0]), "known", type=type))
        elif type:
            every.append(_Word(start, end, _STAND_INS.get(type, "number"), "", "found"))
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


def _acts_like_a_person(text: str, every: list[_Word], index: int) -> bool:
    """For Jenkins, Cassandra and other products that were named after people."""
    word, following = every[index], every[index + 1 : index + 2]
    if following and following[0].kind == "product" and is_ambiguous(following[0].folded):
        return True
    return bool(
        _HUMAN_BEFORE.search(text, max(word.start - 16, 0), word.start)
        or _HUMAN_AFTER.match(text, word.end)
    )


def _word(text: str, match: re.Match[str]) -> _Word:
    spelt, (start, end) = match[0], match.span()
    folded = fold(spelt)
    if spelt == PLACEHOLDER:
        return _Word(start, end, "someone", "", "found")
    if spelt.isspace():  # to a model, a line break is only a space
        return _Word(start, end, ";", ";", "mark")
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
    return _Word(start, end, spelt, folded, kind)


def _is_code(spelt: str) -> bool:
    parts = re.findall(r"[A-Z]?[a-z]+", spelt)
    return len(spelt) > 30 or (
        bool(_CAMEL_CASE.fullmatch(spelt)) and any(is_ordinary(part.lower()) for part in parts)
    )


def _weigh(text: str, word: _Word, previous: _Word | None) -> None:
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


def _is_subject(text: str, word: _Word) -> bool:
    """As in "Runa prefers tea".

    Firms have things too, so in "Runa has Basic" it must look like a given name.
    """
    if _HUMAN_AFTER.match(text, word.end):
        return True
    alone = len(text) == len(word.text)
    return bool(
        _GIVEN_NAME.fullmatch(word.text) and (alone or _AS_A_CUSTOMER.match(text, word.end))
    )


def _passages(every: list[_Word]) -> Iterator[list[_Word]]:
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


def _reach(every: list[_Word], index: int, step: int) -> int:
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


def _verdict(word: _Word) -> str | None:
    person, place, firm = word.odds
    if word.kind in ("mark", "code", "found") or word.folded in TITLES:
        return None
    if word.introduced and (
        word.kind == "unusual" or (word.kind == "ambiguous" and person > 0.02) or person > 0.5
    ):
        return "PERSON"
    if word.kind == "product":
        return None
    if (word.acts or (word.subject and person + firm > 0.05)) and place < 0.5:
        return "PERSON"
    lower = word.cased and word.text.islower()
    if word.kind == "unusual":
        needed = 0.5 if lower else 0.1
    elif word.kind == "ambiguous":
        needed = 0.7 if lower else 0.2
    else:
        needed = 0.6 if word.capital else 2
    if person + place < needed or (len(word.text) < 2 and word.text.isascii()):
        return None
    return "PERSON" if person >= place else "LOCATION"


def _joins(word: _Word, type: str) -> bool:
    """Whether a word next to an accepted one belongs to the same name."""
    if word.kind in ("mark", "code", "found") or word.folded in TITLES:
        return False
    odds = word.odds.person if type == "PERSON" else word.odds.place
    if (word.cased and word.text.islower()) or (word.kind == "ordinary" and not word.capital):
        return odds > 0.8 and len(word.text) > 1
    if word.kind == "unusual" and type == "PERSON":
        return odds > 0.02 or word.capital
    return odds > (0.1 if word.capital else 0.2)


def _names(text: str, every: list[_Word]) -> Iterator[Claim]:
    for word in every:
        word.type = word.type or _verdict(word)
    for order in (range(len(every)), range(len(every) - 1, -1, -1)):
        for index in order:
            if type := every[index].type:
                other = _neighbour(text, every, index, order.step, type)
                if other is not None and not every[other].type and _joins(every[other], type):
                    every[other].type = type
    index = 0
    while index < len(every):
        if not (type := every[index].type):
            index += 1
            continue
        last = index
        while (other := _neighbour(text, every, last, 1, type)) is not None and every[other].type:
            last = other
        name = [word for word in every[index : last + 1] if word.type]
        type = "PERSON" if any(word.type == "PERSON" for word in name) else "LOCATION"
        new = any(word.kind != "known" for word in name)
        if (
            new
            and not (index == last and _is_tool(every, index))
            and not _is_in_a_link(text, name, type)
        ):
            yield Claim(_with_initials(text, every, index, type), every[last].end, type, Rank.MODEL)
        index = last + 1


def _is_in_a_link(text: str, name: list[_Word], type: str) -> bool:
    """A host's name, or a place in a path or an identifier, such as Europe/Berlin."""
    before, after = (
        text[max(name[0].start - 40, 0) : name[0].start],
        text[name[-1].end : name[-1].end + 5],
    )
    if re.search(r"(?:://|www\.)[\w.-]*$", before) or re.match(r"\.(?:com|org|net|io)\b", after):
        return True
    return type == "LOCATION" and bool(re.search(r"\w[/_.]$", before) or re.match(r"[/_]\w", after))


def _is_tool(every: list[_Word], index: int) -> bool:
    """ "We use Claude", or a name in the middle of a list of products."""
    before = [
        word for word in every[max(index - 2, 0) : index] if word.folded not in (",", "and", "or")
    ]
    after = [word for word in every[index + 1 : index + 3] if word.folded not in (",", "and", "or")]
    if before and before[-1].folded in _TOOL_VERBS:
        return before[-1] is every[index - 1] and not (after and after[0].text == "'")
    return bool(before and after) and before[-1].kind == after[0].kind == "product"


def _neighbour(text: str, every: list[_Word], index: int, step: int, type: str) -> int | None:
    """The next word in one direction that could be in the same name, past initials, particles and
    hyphens.
    """
    for other in range(index + step, index + 8 * step, step):
        if not 0 <= other < len(every):
            break
        left, right = (
            (every[other - 1], every[other]) if step > 0 else (every[other], every[other + 1])
        )
        gap, word = text[left.end : right.start], every[other]
        if gap not in ("", " ", "  ") or (gap and "-" in (left.text, right.text)):
            break
        if word.text in ".-+_" and word.kind == "mark":
            glued = not gap and text[word.end : word.end + 1].isalpha()
            after_initial = word.text == "." and other > 0 and len(every[other - 1].text) == 1
            if not after_initial and not (glued and (word.text != "." or text[word.end].islower())):
                break
        elif word.type or not (
            word.folded in PARTICLES or (type == "PERSON" and _is_initial(word))
        ):
            return other
    return None


def _is_initial(word: _Word) -> bool:
    return (
        len(word.text) == 1
        and word.text.isalpha()
        and (word.text not in "aAiI" or word.odds.person > 0.3)
    )


def _with_initials(text: str, every: list[_Word], index: int, type: str) -> int:
    """The start of "J. R. Okafor" or "van Dijk", given the index of the surname."""
    start = every[index].start
    if type != "PERSON":
        return start
    for word in reversed(every[max(index - 6, 0) : index]):
        if text[word.end : start] not in (" ", ". ", ".") and word.text != ".":
            break
        if word.text != ".":
            initial = len(word.text) == 1 and (
                word.odds.person > 0.3 or (word.text.isupper() and text[word.end] == ".")
            )
            if (
                not initial and not (word.folded in PARTICLES and word.odds.person > 0.1)
            ) or word.folded in SUFFIXES:
                break
            start = word.start
    return start
