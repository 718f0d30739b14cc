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
from itertools import groupby

from memwarden.redaction.candidates import Word, passages_of, split_words
from memwarden.redaction.handles import home_owners, mentions
from memwarden.redaction.lexicon import (
    PARTICLES,
    SUFFIXES,
    TITLES,
    word_set,
)
from memwarden.redaction.spans import Claim, Rank, Span
from memwarden.redaction.taggers import Tagger, load_tagger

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
    split = [split_words(text, claims) for text, claims in zip(texts, found, strict=True)]
    passages = [passage for every in split for passage in passages_of(every)]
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
        [*_names(text, every), *mentions(text), *home_owners(text)]
        for text, every in zip(texts, split, strict=True)
    ]


def _doubtful(text: str, every: list[Word]) -> Iterator[list[Word]]:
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


def _is_namelike(word: Word) -> bool:
    if len(word.text) == 1:
        return word.text.isalpha() and word.text not in "aAiI" and word.odds.organisation > 0.3
    acronym = word.cased and word.text.isupper() and len(word.text) < 5
    return (
        word.candidate
        and word.kind in ("unusual", "ambiguous")
        and not acronym
        and not (word.cased and word.text.islower())
    )


def _ask_again(tagger: Tagger, runs: list[list[Word]]) -> None:
    sentences = [("I", "talked", "to", *(word.text for word in run), ".") for run in runs]
    distinct = list(dict.fromkeys(sentences))
    scores = dict(zip(distinct, tagger.tag(distinct), strict=True))
    for run, sentence in zip(runs, sentences, strict=True):
        again = scores[sentence][3:-1]
        if min(odds.person for odds in again) > 0.9:
            for word, odds in zip(run, again, strict=True):
                word.odds = odds


def _verdict(word: Word) -> str | None:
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


def _joins(word: Word, type: str) -> bool:
    """Whether a word next to an accepted one belongs to the same name."""
    if word.kind in ("mark", "code", "found") or word.folded in TITLES:
        return False
    odds = word.odds.person if type == "PERSON" else word.odds.place
    if (word.cased and word.text.islower()) or (word.kind == "ordinary" and not word.capital):
        return odds > 0.8 and len(word.text) > 1
    if word.kind == "unusual" and type == "PERSON":
        return odds > 0.02 or word.capital
    return odds > (0.1 if word.capital else 0.2)


def _names(text: str, every: list[Word]) -> Iterator[Claim]:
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


def _is_in_a_link(text: str, name: list[Word], type: str) -> bool:
    """A host's name, or a place in a path or an identifier, such as Europe/Berlin."""
    before, after = (
        text[max(name[0].start - 40, 0) : name[0].start],
        text[name[-1].end : name[-1].end + 5],
    )
    if re.search(r"(?:://|www\.)[\w.-]*$", before) or re.match(r"\.(?:com|org|net|io)\b", after):
        return True
    return type == "LOCATION" and bool(re.search(r"\w[/_.]$", before) or re.match(r"[/_]\w", after))


def _is_tool(every: list[Word], index: int) -> bool:
    """ "We use Claude", or a name in the middle of a list of products."""
    before = [
        word for word in every[max(index - 2, 0) : index] if word.folded not in (",", "and", "or")
    ]
    after = [word for word in every[index + 1 : index + 3] if word.folded not in (",", "and", "or")]
    if before and before[-1].folded in _TOOL_VERBS:
        return before[-1] is every[index - 1] and not (after and after[0].text == "'")
    return bool(before and after) and before[-1].kind == after[0].kind == "product"


def _neighbour(text: str, every: list[Word], index: int, step: int, type: str) -> int | None:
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


def _is_initial(word: Word) -> bool:
    return (
        len(word.text) == 1
        and word.text.isalpha()
        and (word.text not in "aAiI" or word.odds.person > 0.3)
    )


def _with_initials(text: str, every: list[Word], index: int, type: str) -> int:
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
