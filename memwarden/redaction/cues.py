"""What the words around a number say about it."""

import re

from memwarden.redaction import labels

_REACH = 60  # characters before a number in which a cue counts
_CUES = re.compile(
    rf"(?<![a-zа-я])(?:(?P<CARD>{labels.CARD})|(?P<PHONE>{labels.PHONE}|{labels.CALL})"
    rf"|(?P<OTHER>{labels.OTHER_NUMBER}))(?![a-zа-я])",
    re.IGNORECASE,
)
_ONLY_A_LINK = re.compile(rf"(?:[\W_]|{labels.NUMBER}|{labels.IS}|of|at|ms){{0,60}}", re.I)
_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])")
_UNIT = re.compile(
    r" ?(?:[€$£%₽元円]|(?:eur|usd|gbp|chf|kr|euros?|dollars|reais|руб\w*|bytes|[kmg]b|ms|ns|rows"
    r"|times|tokens|users|people)\b)",
    re.IGNORECASE,
)


def cue_before(text: str, position: int, most_words: int = _REACH) -> str | None:
    """Return what the nearest telling word calls a number: CARD, PHONE, OTHER or None.

    A word for other things counts only right before it.
    """
    before = _CAMEL_CASE.sub(" ", text[max(position - _REACH, 0) : position])
    for match in reversed(list(_CUES.finditer(before))):
        between = before[match.end() :]
        if match.lastgroup == "OTHER":
            if _ONLY_A_LINK.fullmatch(between):
                return "OTHER"
        elif len(re.findall(r"[^\W\d]+", between)) <= most_words:
            return match.lastgroup
        else:
            return None
    return None


def unit_follows(text: str, position: int) -> bool:
    """Return whether the number that ends here is an amount of something."""
    return _UNIT.match(text, position) is not None


def count_digits(text: str) -> int:
    """Return how many digits the text has."""
    return sum(map(str.isdigit, text))
