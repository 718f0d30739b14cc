"""Cuts text into words. A script without spaces is cut into overlapping runs of characters."""

import re
import unicodedata
from typing import NamedTuple

import regex

from memwarden.stores.search.words import UNSPACED_FUNCTION_WORDS

# Korean has spaces, but joins its particles to the word.
_SYLLABIC = r"\p{Han}\p{Hiragana}\p{Katakana}\u30fc\p{Hangul}"
_ALPHABETIC = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_SYLLABLES_PER_WORD = 2
_LETTERS_PER_WORD = 3

UNSPACED = regex.compile(rf"[{_SYLLABIC}{_ALPHABETIC}]+")
_RUN = regex.compile(
    rf"(?P<syllabic>[{_SYLLABIC}]+)|(?P<alphabetic>[{_ALPHABETIC}]+)"
    rf"|[[\p{{L}}\p{{M}}\p{{N}}]--[{_SYLLABIC}{_ALPHABETIC}]]+",
    regex.VERSION1,
)
_CHARACTER = regex.compile(r"\X")
_LATIN_ACCENTS = regex.compile(r"(?<=\p{Latin})\p{M}+")
_ASCII_BREAKS = {code: " " for code in range(128) if not chr(code).isalnum()}

_COMPOUND = re.compile(r"(?<![a-z0-9])[a-z0-9]++(?>(?:[-._/:][a-z0-9]++)*)(?:\+\+|#)?")
_MAY_HOLD_CODE = re.compile(r"[0-9_+#]|\w\.\w")
_CODE_SIGN = re.compile(r"[0-9_+#]|\w\w\.\w\w")
_QUANTITY = re.compile(r"\d{1,3}|(?:19|20)\d\d|\d{1,4}(?:st|nd|rd|th|s|am|pm)")
_OPTIONAL_IN_CODE = re.compile(r"^v(?=\d+\.)|(?<=[a-z])-|-(?=[a-z])")


def normal(text: str) -> str:
    """Return the text in one case, and with one form of each character."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFKC", text).casefold().replace("\u0451", "\u0435")


_UNSPACED_FUNCTION_WORD = re.compile("|".join(normal(UNSPACED_FUNCTION_WORDS).split()))


class Words(NamedTuple):
    """The words of a text. A fragment is part of a word: it helps to rank, and proves nothing."""

    whole: list[str]
    fragments: list[str]


def split(plain: str) -> Words:
    """Split text that has been through `normal`."""
    if plain.isascii():
        return Words(plain.translate(_ASCII_BREAKS).split(), [])  # the same result, but faster
    words = Words([], [])
    for run in _RUN.finditer(_UNSPACED_FUNCTION_WORD.sub(" ", plain)):
        if run["syllabic"]:
            _add_runs(words, list(run[0]), _SYLLABLES_PER_WORD)
        elif run["alphabetic"]:
            _add_runs(words, _CHARACTER.findall(run[0]), _LETTERS_PER_WORD)
        else:
            words.whole.append(run[0])
    return words


def codes(plain: str) -> list[str]:
    """Return the versions, part numbers and constants in text that has been through `normal`.

    "v2.1.0" and "2.1.0" give the same code, as do "AB-1234" and "AB1234".
    """
    if not _MAY_HOLD_CODE.search(plain):
        return []
    found = []
    for compound in _COMPOUND.findall(plain):
        if _CODE_SIGN.search(compound) and not _QUANTITY.fullmatch(compound):
            found.append(_OPTIONAL_IN_CODE.sub("", compound))
    return found


def without_accents(word: str) -> str:
    """Return the word as it is typed without accents on its Latin letters."""
    bare = _LATIN_ACCENTS.sub("", unicodedata.normalize("NFD", word))
    return unicodedata.normalize("NFC", bare)


def _add_runs(words: Words, characters: list[str], size: int) -> None:
    if len(characters) < size:
        words.whole.append("".join(characters))
        return
    words.whole.extend(_runs(characters, size))
    words.fragments.extend(_runs(characters, size - 1))


def _runs(characters: list[str], size: int) -> list[str]:
    starts = range(len(characters) - size + 1)
    return ["".join(characters[start : start + size]) for start in starts]
