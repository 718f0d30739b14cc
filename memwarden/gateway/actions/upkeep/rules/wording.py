"""Whether two texts say the same.

A cosine cannot tell: "left knee" and "right knee" are nearer than most paraphrases. So two texts
count as the same only if they have the same words and signs in the same order, apart from
differences that change no meaning. Whatever is not listed here is a difference.
"""

import unicodedata

import regex

from memwarden.stores.search.splitting import UNSPACED

# A number with all that touches it, a word, or one sign.
_PIECE = regex.compile(r"[.,]?\d[\w.,:/]*(?<![.,:])|\w+(?:'\w+)*|\S")
_SAME_SIGNS = str.maketrans(
    "\u2018\u2019\u201c\u201d\u201e\u00ab\u00bb\u2013\u2014\u3002\u3001", '\'\'"""""--.,'
)
# The full-width letters and the ligatures. Superscripts and fractions would change their meaning.
_TYPOGRAPHIC = regex.compile("[\uff01-\uff9f\ufb00-\ufb06]+")
_HYPHEN = regex.compile(r"(?<=\p{Ll}{2})-(?=\p{Ll}{2})")
_INVISIBLE = regex.compile("[\u00ad\u200b\ufeff]")
_CONTRACTIONS = (
    (regex.compile(r"\b(?:can't|cannot)\b", regex.IGNORECASE), "can not"),
    (regex.compile(r"\bwon't\b", regex.IGNORECASE), "will not"),
    (regex.compile(r"n't\b", regex.IGNORECASE), " not"),
    (regex.compile(r"(?<=\bI)'m\b", regex.IGNORECASE), " am"),
    (regex.compile(r"(?<=\w)'re\b", regex.IGNORECASE), " are"),
    (regex.compile(r"(?<=\w)'ve\b", regex.IGNORECASE), " have"),
    (regex.compile(r"(?<=\w)'ll\b", regex.IGNORECASE), " will"),
)
# Only English articles: those of other languages tell who does what, or how many.
_ARTICLES = ("a", "an", "the")
_CHANGED_BY_ARTICLE = ("few", "little", "number", "most", "second", "third", "last", "next")
_LONGEST_UNIT = 3
_LINKS = ("is", "are", "was", "were", "has", "have", ":", "=")


def wording(text: str) -> tuple[str, ...]:
    """Equal for texts that differ only in how they were typed, or in their English articles.

    That is in case, spacing, hyphens, the form of a character, contractions and a full stop.
    """
    pieces = _PIECE.findall(UNSPACED.sub(_spaced_out, _plain(text)))
    while pieces and pieces[-1] in ".!":
        pieces.pop()

    is_shouted = text.isupper()
    kept = []
    for index, piece in enumerate(pieces):
        if _is_idle_article(pieces, index):
            if index > 0:
                kept.append("a")  # its place counts: "vitamin a deficiency"
        elif _case_matters(pieces, index, is_shouted):
            kept.append(piece)
        else:
            kept.append(piece.lower())
    return tuple(kept)


def subject(text: str) -> tuple[str, ...]:
    """The wording before the last word such as "is": what a reading is of. It may be empty."""
    pieces = wording(text)
    for index in reversed(range(len(pieces))):
        if pieces[index] in _LINKS:
            return pieces[:index]
    return ()


def _plain(text: str) -> str:
    text = _TYPOGRAPHIC.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text)
    text = _HYPHEN.sub(" ", text)
    text = _INVISIBLE.sub("", unicodedata.normalize("NFC", text)).translate(_SAME_SIGNS)
    for contraction, spelt_out in _CONTRACTIONS:
        text = contraction.sub(spelt_out, text)
    return text


def _spaced_out(run: regex.Match[str]) -> str:
    return f" {' '.join(run[0])} "


def _is_idle_article(pieces: list[str], index: int) -> bool:
    """The "A" of "plan A" is none, and "a few" is not "few"."""
    piece = pieces[index]
    if index == 0:
        piece = piece.lower()
    if piece not in _ARTICLES or index + 1 == len(pieces):
        return False
    following = pieces[index + 1]
    return following.isalpha() and following.lower() not in _CHANGED_BY_ARTICLE


def _case_matters(pieces: list[str], index: int, is_shouted: bool) -> bool:
    """It does in a code, an acronym, a unit and a switch: aB3, US, 5 mW, -r."""
    piece = pieces[index]
    if any(map(str.isdigit, piece)):
        return True
    if not is_shouted and any(map(str.isupper, piece[1:])):
        return True
    if index == 0 or len(piece) > _LONGEST_UNIT:
        return False
    before = pieces[index - 1]
    return before == "-" or before[-1].isdigit()
