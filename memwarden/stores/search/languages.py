"""How the languages of an installation turn text into terms, and which language a text is in."""

import threading
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import regex
import Stemmer

from memwarden.stores.search import splitting
from memwarden.stores.search.dates import Calendar
from memwarden.stores.search.text import TOKEN, has_time_word
from memwarden.stores.search.words import FUNCTION_WORDS, SCRIPTS, STEMMERS

_MIN_FUNCTION_WORDS = 2  # fewer do not tell a language: "red hat" is not German
_SAMPLE_CHARACTERS = 1_000  # of a text whose language is sought
_LINK = regex.compile(r"https?://\S+")
_LATIN_LETTER = regex.compile(r"\p{Latin}")
_OTHER_LETTER = regex.compile(r"[\p{L}--\p{Latin}]", regex.VERSION1)
_SCRIPT_LETTERS = {script: regex.compile(rf"\p{{{script}}}") for script in SCRIPTS}


class Analysis(NamedTuple):
    """The terms of a text.

    Attributes:
        words: The forms of each word but the function words. Two words match if they share a form.
        fragments: Parts of words, in scripts without spaces.
        codes: Terms for versions, part numbers and constants, which match only as a whole.
    """

    words: list[tuple[str, ...]]
    fragments: list[str]
    codes: list[str]

    def terms(self) -> list[str]:
        """Return every term under which the text is found."""
        terms = self.fragments + self.codes
        for forms in self.words:
            terms.extend(forms)
        return terms


class _Stemmers(threading.local):
    """Stemmers for each thread, since a stemmer is not thread-safe.

    Their caches are off, because they would keep the words of erased memories.
    """

    def __init__(self, codes: Sequence[str]) -> None:
        self.all = [Stemmer.Stemmer(STEMMERS[code], 0) for code in codes if code in STEMMERS]


class Languages:
    """The languages that memories and queries may be in.

    A short text does not tell its language, so each word gets its stem in every one of them.
    """

    def __init__(self, codes: Sequence[str]) -> None:
        self._codes = tuple(dict.fromkeys(["en", *codes]))
        self._stemmers = _Stemmers(self._codes)
        self.calendar = Calendar(self._codes)

    def analyse(self, text: str) -> Analysis:
        """Return the terms of redacted text. Its tokens give none."""
        plain = splitting.normal(TOKEN.sub(" ", text))
        words, fragments = splitting.split(plain)
        function_words = self._function_words(words)
        if not plain.isascii():
            function_words |= FUNCTION_WORDS["ru"]  # no word of another script can be one
        words = [word for word in words if word not in function_words]

        stems = [stemmer.stemWords(words) for stemmer in self._stemmers.all]
        forms: list[tuple[str, ...]] = list(zip(*stems, strict=True))
        if len(stems) > 1 or not plain.isascii():
            forms = [_distinct_forms(word_stems) for word_stems in forms]
        codes = ["#" + code for code in splitting.codes(plain)]
        return Analysis(forms, fragments, codes)

    def stems(self, text: str) -> list[str]:
        """Return one stem for each word, in order, without tokens and function words."""
        return [forms[0] for forms in self.analyse(text).words]

    def speaks_of_time(self, text: str) -> bool:
        """Return whether the text has a word such as "today", which depends on when it is said."""
        if has_time_word(self.stems(text)):
            return True
        return any(not period.dates for period in self.calendar.find(text))

    def _function_words(self, words: list[str]) -> frozenset[str]:
        if len(self._codes) == 1:
            return FUNCTION_WORDS["en"]
        return FUNCTION_WORDS[_by_function_words(words, self._codes)]


ENGLISH = Languages(["en"])


def language_of(text: str) -> str:
    """Guess the language of redacted text by its script or function words. In doubt, English."""
    plain = splitting.normal(TOKEN.sub(" ", text[:_SAMPLE_CHARACTERS]))
    plain = _LINK.sub(" ", plain)
    if is_in_another_script(plain):
        for script, letter in _SCRIPT_LETTERS.items():
            if len(letter.findall(plain)) > 1:
                return SCRIPTS[script]
    # Letters that stand alone are mostly initials and the names of things.
    words = [word for word in splitting.split(plain).whole if len(word) > 1]
    language = _by_function_words(words, FUNCTION_WORDS)
    telling = FUNCTION_WORDS[language].intersection(words) - FUNCTION_WORDS["en"]
    if len(telling) < _MIN_FUNCTION_WORDS:
        return "en"
    return language


def is_in_another_script(text: str) -> bool:
    """Return whether most of the text's letters are not Latin."""
    if text.isascii():
        return False
    return len(_OTHER_LETTER.findall(text)) > len(_LATIN_LETTER.findall(text))


def _by_function_words(words: list[str], codes: Iterable[str]) -> str:
    """Return the language with the most function words among these. English wins a tie."""
    distinct = set(words)
    best = "en"
    most = max(len(distinct & FUNCTION_WORDS["en"]), _MIN_FUNCTION_WORDS - 1)
    for code in codes:
        count = len(distinct.intersection(FUNCTION_WORDS.get(code, ())))
        if count > most:
            best = code
            most = count
    return best


def _distinct_forms(stems: tuple[str, ...]) -> tuple[str, ...]:
    forms = dict.fromkeys(stems)
    for stem in list(forms):
        if not stem.isascii():
            forms[splitting.without_accents(stem)] = None
    return tuple(forms)
