"""The word lists in words/, and what they say about a folded word."""

import re
from functools import cache
from importlib import resources


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


TITLES = word_set(
    "mr mrs ms mx miss dr prof professor doctor sir dame madam mme mlle herr frau sra "
    "srta rev capt sgt"
)
PARTICLES = word_set(
    "van von der den de del della dei di da das do dos du la le ten ter te zu bin binti bint "
    "ibn al el af av y"
)
SUFFIXES = frozenset(["jr", "sr", "ii", "iii", "phd", "md", "esq"])

_PLURAL = re.compile(r" ([a-z]{2,20}[^\Wsuiy]s)\b")
_NOT_COUNTED = word_set(
    "thanks cheers regards afterwards sometimes perhaps towards besides mornings afternoons "
    "evenings nights weekends "
    "works does goes gets needs looks seems sounds belongs remains rings reaches keeps comes "
    "becomes sits stands "
    "appears shows costs sells opens closes"
)
_ENDINGS = (
    *(
        ("s", ""),
        ("ies", "y"),
        ("ied", "y"),
        ("ed", ""),
        ("ed", "e"),
        ("ing", ""),
        ("ing", "e"),
        ("ly", ""),
    ),
    *(
        ("ness", ""),
        ("iness", "y"),
        ("ful", ""),
        ("able", ""),
        ("ment", ""),
        ("iest", "y"),
        ("est", ""),
    ),
)


@cache
def words(name: str) -> frozenset[str]:
    lines = (
        resources.files(__package__)
        .joinpath("words", f"{name}.txt")
        .read_text(encoding="utf-8")
        .splitlines()
    )
    return frozenset(word for line in lines if not line.startswith("#") for word in line.split())


def is_ambiguous(word: str) -> bool:
    """Both a word and a name, like "will" and "rose"."""
    return word in words("ambiguous")


def is_product(word: str) -> bool:
    return word in words("products")


def is_ordinary(word: str) -> bool:
    """An English word that is seldom a name."""
    if word in words("ambiguous"):
        return False
    return (
        word in words("common")
        or word in words("everyday")
        or (len(word) > 5 and _is_inflected(word))
    )


def plural_follows(text: str, position: int) -> bool:
    """Whether the next word names things that are counted, as in "1 200 000 calls"."""
    match = _PLURAL.match(text, position)
    return bool(match and match[1] not in _NOT_COUNTED and is_ordinary(match[1]))


def _is_inflected(word: str) -> bool:
    if not word.endswith(_LAST_LETTERS):
        return False
    for ending, restored in _ENDINGS:
        if word.endswith(ending):
            stem = word[: -len(ending)]
            stems = (stem + restored, stem[:-1] if stem[-1:] == stem[-2:-1] else "")
            if any(_is_stem(stem, ending) for stem in stems):
                return True
    return False


def _is_stem(stem: str, ending: str) -> bool:
    if is_ambiguous(stem):
        return ending in ("ed", "ful", "ness")
    return len(stem) > 3 and (stem in words("common") or stem in words("everyday"))


_LAST_LETTERS = tuple(ending for ending, _ in _ENDINGS)
