"""Where the words that a correction names stand in a text, and whether they stand alone."""

import re
import unicodedata

import regex

from memwarden.redaction import Span

# Each group is one letter, as it is written with and without a keyboard that has it.
_SAME_LETTER = (("ß", "ss"), ("ä", "ae"), ("ö", "oe"), ("ø", "oe"), ("ü", "ue"), ("å", "aa"))
_LETTER = re.compile(r"ss|[aou]e|aa|\s+|.", re.DOTALL)
# Scripts without spaces have no edges. An accent or an invisible mark is part of its word.
_IN_A_WORD = r"[[\w\p{M}\u00ad\u200c\u200d]--[\u0e00-\u0e7f\u3040-\u9fff]]"
_JOINED_BEFORE = regex.compile(r"(?r)(?:\w[-‐‑]|\b\p{Lu}['’]|\w{3}['’])$")
_JOINED_AFTER = regex.compile(r"[-‐‑]\w|['’](?![sS]\b)\w")
_KATAKANA = re.compile("[ァ-ヺー]{2}")


class WrongWords:
    """Finds words in any letter case and Unicode form, with umlauts and ß written either way."""

    def __init__(self, words: str) -> None:
        letters = _LETTER.findall(unicodedata.normalize("NFC", words))
        lowered = unicodedata.normalize("NFC", words).lower()
        if len(lowered) == len("".join(letters)):  # "İ" is two characters in lower case
            letters = _LETTER.findall(lowered)
        body = "".join(map(_any_spelling, letters))
        # Not inside a longer word or number, nor in a token.
        pattern = rf"(?<!{_IN_A_WORD})(?<!\{{\{{)(?<!\d[.,]){body}(?!{_IN_A_WORD}|[.,]\d)"
        self._pattern = regex.compile(pattern, regex.IGNORECASE | regex.VERSION1)

    def find(self, text: str) -> list[Span]:
        """Sorted spans that do not overlap."""
        return [Span(match.start(), match.end(), "") for match in self._pattern.finditer(text)]


def is_part_of_a_word(text: str, span: Span) -> bool:
    """As "Anna" is of "Anna-Lena", "Brien" of "O'Brien", and "アン" of "アンナ"."""
    before = text[max(span.start - 5, 0) : span.start]
    if _JOINED_BEFORE.search(before) or _JOINED_AFTER.match(text, span.end):
        return True
    edges = (before[-1:] + text[span.start], text[span.end - 1 : span.end + 1])
    return any(map(_KATAKANA.fullmatch, edges))


def _any_spelling(letter: str) -> str:
    if letter.isspace():
        return r"\s+"
    spellings = {letter}
    for group in _SAME_LETTER:
        if letter in group:
            spellings.update(group)
    spellings |= {unicodedata.normalize("NFD", one) for one in spellings}
    longest_first = sorted(spellings, key=lambda one: (-len(one), one))
    return f"(?:{'|'.join(map(regex.escape, longest_first))})"
