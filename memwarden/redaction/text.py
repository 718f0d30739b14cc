"""Reading text the way a person would: through escapes, odd spaces, accents and letter case."""

import html
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from memwarden import pacing

TOKEN = re.compile(r"\{\{(?:[A-Z][A-Z0-9_]{0,63}_\d{1,9}|ERASED)\}\}")
PLACEHOLDER = "\ufffc"  # stands for a literal token in a view

_MARKS = (
    "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0981-\u0de3\u0e31-\u0e3a\u0e47-\u0e4e"
)
_IDEOGRAPHS = "\u3040-\u30ff\u3400-\u9fff"  # written without spaces, so each one counts as a word
UNSPACED = _IDEOGRAPHS + "\u0e00-\u0e7f\uac00-\ud7af"  # Thai and Korean words touch a value too
LETTER = rf"(?:[^\W\d_{_IDEOGRAPHS}]|[{_MARKS}])"
PIECE = re.compile(rf"{LETTER}+|\d+|[{_IDEOGRAPHS}]")
# The endings of a file that is named after an address.
_ATTACHMENTS = "png|jpe?g|svg|gif|webp|pdf|txt|csv|json|html|eml|vcf|docx|xlsx"
EMAIL = re.compile(
    rf"(?<![^\W{_IDEOGRAPHS}])[^\W{_IDEOGRAPHS}](?>(?:[^\W{_IDEOGRAPHS}]|[.+%-]"
    rf"|(?<=[A-Za-z])'(?=\w)){{0,63}})"
    rf"@(?:[\w-]{{1,63}}\.){{1,8}}(?!(?i:{_ATTACHMENTS})\b)"
    rf"(?:xn--[a-z0-9]+|[A-Za-z]{{2,24}}|[а-я]{{2,6}})(?![A-Za-z])"
)

# A terminal's colour code, as it is sent and as logs and scripts spell it.
_COLOUR = re.compile(
    r"(?:\x1b|\\(?:u001[bB]|x1[bB]|033|e))(?:\[(?:\d{0,3}[;:]){0,12}\d{0,3}[mK]|\(B)"
)
_DISGUISED = re.compile(
    rf"{TOKEN.pattern}|{_COLOUR.pattern}|\\u[dD][89abAB]\w\w\\u[dD]\w{{3}}"
    r'|\\{1,4}u[0-9a-fA-F]{4}|\\{3}"|\\[nrt"/\\]'  # JSON inside JSON has more backslashes
    r"|%[2-7][0-9A-F]|%[23][a-f]|%0[9AD]|%[CD][0-9A-F]%[89AB][0-9A-F]"
    r"|%E[0-9A-F](?:%[89AB][0-9A-F]){2}"
    r"|%[cd][0-9a-f]%[89ab][0-9a-f]|&#?\w{2,8};"
    r"|[^\W\d][\u0300-\u036f\u1160-\u11ff\u3099\u309a]{1,8}|[^\0-\x7f]"
)
_WINDOWS_PATH = re.compile(r"\b[A-Za-z]:\\(?![nrt\"])")
_NOT_ASCII = re.compile(r"[^\0-\x7f]+")
_ASCII_PUNCTUATION = bytes(code for code in range(128) if not chr(code).isalnum())
_PLAIN = {
    **dict.fromkeys("‘’ʼ′", "'"),
    **dict.fromkeys("“”„", '"'),
    **dict.fromkeys("‐‑‒–−", "-"),
    "∆": "Δ",
}
_PLAIN |= {"\u2028": "\n", "\u2029": "\n", "\x85": "\n", PLACEHOLDER: " "}
_UNACCENTED = str.maketrans(
    {
        "ø": "o",
        "ł": "l",
        "đ": "d",
        "ð": "d",
        "þ": "th",
        "æ": "ae",
        "œ": "oe",
        "ı": "i",
        "ħ": "h",
        "ʼ": "'",
    }
)
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "å": "aa", "ø": "oe"})


class Edit(NamedTuple):
    """What takes the place of a range of a text."""

    start: int
    end: int
    new: str


class Rewritten:
    """A text after some edits, which knows where each of its ranges came from."""

    __slots__ = ("_changes", "_starts", "text")

    def __init__(self, original: str, edits: Iterable[Edit]) -> None:
        """The edits are in order. One that overlaps the one before is left out."""
        self._starts: list[int] = []
        # For each edit, its end in the new text, and its start and end in the original.
        self._changes: list[tuple[int, int, int]] = []
        parts = []
        copied_to = 0  # in the original
        length = 0  # of the new text so far
        for start, end, new in edits:
            if start < copied_to:
                continue
            parts.append(original[copied_to:start])
            parts.append(new)
            length += start - copied_to
            self._starts.append(length)
            length += len(new)
            self._changes.append((length, start, end))
            copied_to = end
        self.text = "".join(parts) + original[copied_to:]

    def original(self, start: int, end: int) -> tuple[int, int]:
        """Where a non-empty range of the new text lies in the original."""
        if not self._starts:
            return start, end
        return self._source(start)[0], self._source(end - 1)[1]

    def _source(self, index: int) -> tuple[int, int]:
        """Return the range of the original that one character of the new text comes from."""
        changes_before = bisect_right(self._starts, index)
        if not changes_before:
            return index, index + 1
        view_end, start, end = self._changes[changes_before - 1]
        if index < view_end:
            return start, end
        position = end + index - view_end
        return position, position + 1


class View(Rewritten):
    """A text with its escapes decoded, its odd characters made plain and its tokens hidden."""

    __slots__ = ("tokens",)

    def __init__(self, original: str) -> None:
        self.tokens: list[tuple[int, int]] = []  # in the original
        edits: Iterable[Edit] = ()
        if not original.isascii() or has_escapes(original) or "{{" in original:
            edits = self._decodings(original)
        super().__init__(original, edits)

    def _decodings(self, original: str) -> Iterator[Edit]:
        has_windows_path = "\\" in original and _WINDOWS_PATH.search(original)
        for match in _DISGUISED.finditer(original):
            old = match[0]
            if old[0] == "{":
                self.tokens.append(match.span())
            if has_windows_path and old in (r"\n", r"\r", r"\t"):
                continue
            new = _decoded(old)
            if new != old:
                yield Edit(*match.span(), new)


def has_escapes(text: str) -> bool:
    """Return whether the text may hold a JSON, URL, HTML or terminal escape."""
    return "\\" in text or "%" in text or "\x1b" in text or ("&" in text and ";" in text)


def _decoded(old: str) -> str:
    if old[0] == "{":
        return PLACEHOLDER
    if _COLOUR.match(old):
        return ""
    while old.startswith("\\\\") and len(old) > 2:
        old = old[1:]
    if old.startswith("\\u"):
        if len(old) > 6:  # a surrogate pair
            return " "
        new = chr(int(old[2:], 16))
    elif old[0] == "\\":
        new = {"n": "\n", "r": "\r", "t": "\t"}.get(old[1], old[1])
    elif old[0] == "%":
        new = unquote(old)
    elif old[0] == "&":
        new = html.unescape(old)
    else:
        new = unicodedata.normalize("NFC", old)
    if new.isascii():
        return new
    return "".join(map(_plain, new))


@lru_cache(maxsize=4096)
def _plain(character: str) -> str:
    category = unicodedata.category(character)
    if category == "Cf" or "\ufe00" <= character <= "\ufe0f":  # invisible
        return ""
    if category in ("Zs", "Cs", "No"):  # spaces, surrogates, superscripts and fractions
        return " "
    if category == "Nd":  # the digits of any script
        return str(unicodedata.digit(character))
    if character in _PLAIN:
        return _PLAIN[character]
    if category[0] == "L" or character >= "\uff00":  # letters and full-width forms
        return unicodedata.normalize("NFKC", character)
    return character


def fold(text: str) -> str:
    """Lower case, without accents.

    It works character by character, so the fold of a part is a part of the fold.
    """
    if not text.isascii():
        text = _NOT_ASCII.sub(lambda match: "".join(map(_folded, match[0])), text)
    return text.lower()


def spelt_out(text: str) -> str:
    """Lower case, as typed on a keyboard without umlauts: "mueller"."""
    return unicodedata.normalize("NFC", text).lower().translate(_UMLAUTS)


def squash(text: str) -> str:
    """The folded letters and digits alone."""
    if not text.isascii():
        text = _NOT_ASCII.sub(lambda match: "".join(map(_squashed, match[0])), text)
    return text.encode().lower().translate(None, _ASCII_PUNCTUATION).decode()


@lru_cache(maxsize=4096)
def _folded(character: str) -> str:
    decomposed = unicodedata.normalize("NFKD", _plain(character))
    lowered = unicodedata.normalize("NFKD", decomposed.casefold())
    unmarked = "".join(part for part in lowered if not unicodedata.combining(part))
    return unmarked.translate(_UNACCENTED)


@lru_cache(maxsize=4096)
def _squashed(character: str) -> str:
    if not PIECE.match(_plain(character)):
        return ""
    return "".join(filter(str.isalnum, _folded(character)))


def windows(text: str, size: int, margin: int) -> Iterator[tuple[int, int, int, int]]:
    """Cut a text into parts of about `size`, at a break if one is near.

    Yields (context start, start, end, context end) for each.
    """
    start = 0
    while start < len(text):
        pacing.checkpoint()
        end = _next_break(text, start + size)
        context_start = 0
        if start:
            context_start = _next_break(text, start - margin, margin // 2)
        yield context_start, start, end, _next_break(text, end + margin)
        start = end


_BREAK = re.compile(r"[\s,;<>\"]")


def _next_break(text: str, position: int, reach: int = 8192) -> int:
    match = _BREAK.search(text, position, position + reach)
    if match:
        return match.start()
    return min(position + reach, len(text))
