"""Numbers that only the words before them identify: documents, accounts and number plates."""

import re
from collections.abc import Iterator

from memwarden.redaction import labels
from memwarden.redaction.cues import count_digits, unit_follows
from memwarden.redaction.spans import Claim, Rank

# Letters and digits in groups, as in "AB 12 34 56 C", "OR-MD-204817" or "123.456.789-09".
_IDENTIFIER = (
    r"#?(?:(?-i:[A-Z]{1,4}) (?=\d)|[A-Za-z]{1,6}[-_](?:(?-i:[A-Z]{1,4})-)?)?"
    r"[A-Za-z]{0,9}\d[A-Za-z0-9]{0,24}+"
    r"(?:[-./][A-Za-z]{0,4}\d[A-Za-z0-9]{0,12}+"
    r"|(?: №| номер| (?-i:[A-Z])(?= \d{3}\b))? \d{2,8}+(?![\w:%]|[.,/]\d\d?\b)){0,7}"
    r"(?:[ -](?-i:[A-HJ-Z])\b)?"
)
_IBAN = r"[A-Z]{2}\d\d(?: ?(?=[A-Z]{0,3}\d|(?-i:[A-Z]{4}))[A-Z0-9]{1,4}){3,8}\b"
_PLATE_GROUP = r"(?:(?-i:[A-ZÄÖÜА-Я]{1,4})|[a-zа-я]{0,4}\d[a-zа-я\d]{0,9})(?![a-zа-я\d])"
_PLATE = (
    r"(?:[\u4e00-\u9fff]{1,4}? \d{2,3} [\u3041-\u3093] [\d-]{1,5}"  # Japanese
    rf"|(?:[\u4e00-\u9fff] )?(?:[a-z]{{1,3}}-){{0,2}}{_PLATE_GROUP}"
    rf"(?:[ ·-]{_PLATE_GROUP}|-[a-z]{{1,3}}\b){{0,3}}(?<! I))"
)
_NEW_LINE = r"[ \t]*\r?\n\s{0,8}(?:[-*•] )?"


def _after(label: str, value: str) -> re.Pattern[str]:
    """Return a pattern for a value behind its label, or alone on the line below it.

    Two letters that end a line after a comma are a state, and no label.
    """
    return re.compile(
        rf"{labels.whole(label)}\.?{labels.LINK}"
        rf"(?:(?<!, \w\w){_NEW_LINE}(?=(?:{value})[ \t.]*\r?$))?({value})",
        re.IGNORECASE | re.MULTILINE,
    )


# The type, its pattern, and the fewest digits that a value has.
_LABELLED = (
    ("GOV_ID", _after(labels.GOV_ID, _IDENTIFIER), 5),
    ("ACCOUNT", _after(labels.ACCOUNT, _IDENTIFIER), 4),
    ("IBAN", _after("iban", _IBAN), 8),  # one that was mistyped
)
_LABELLED_PLATE = _after(labels.PLATE, _PLATE)
_NEXT_IN_LIST = re.compile(rf"(?:{_NEW_LINE}|, |,? and )({_IDENTIFIER})", re.IGNORECASE)
_AMOUNT_OR_DATE = re.compile(
    r"\d+[.,]\d\d?|\d{4}-\d\d-\d\d.*|\d\d?[/.]\d\d?[/.]\d{2,4}|(?:19|20)\d\d"
    r"|\d+(?:st|nd|rd|th|k|ms)"
)
# Labels that are everyday words in another language, as in "ein 10000 Meter Lauf".
_ALSO_A_WORD = re.compile(r"(?:ein|sin|nie|ni|pan|cuenta|compte|conta|conto) [\d.]{1,7}")


def find_labelled_numbers(text: str) -> Iterator[Claim]:
    """Yield the numbers of documents and accounts, and those like them that follow in a list."""
    for type, pattern, fewest_digits in _LABELLED:
        for match in pattern.finditer(text):
            if count_digits(match[1]) < fewest_digits or _is_something_else(text, match):
                continue
            yield Claim(*match.span(1), type, Rank.CUED)
            following = _NEXT_IN_LIST.match(text, match.end())
            while following and _shape(following[1]) == _shape(match[1]):
                if _is_something_else(text, following):
                    break
                yield Claim(*following.span(1), type, Rank.CUED)
                following = _NEXT_IN_LIST.match(text, following.end())


def find_plates(text: str) -> Iterator[Claim]:
    """Yield the number plates of vehicles."""
    for match in _LABELLED_PLATE.finditer(text):
        if len(match[1]) >= 5 and count_digits(match[1]) and not _is_something_else(text, match):
            yield Claim(*match.span(1), "GOV_ID", Rank.CUED)


def _is_something_else(text: str, match: re.Match[str]) -> bool:
    if _AMOUNT_OR_DATE.fullmatch(match[1]) or _ALSO_A_WORD.fullmatch(match[0]):
        return True
    return unit_follows(text, match.end())


def _shape(value: str) -> str:
    return re.sub(r"\d", "0", re.sub(r"[A-Za-z]", "A", value))
