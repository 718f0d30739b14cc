"""Runs of digits: cards, US social security numbers and phones."""

import re
from collections.abc import Callable, Iterator

from memwarden.redaction.cues import cue_before, unit_follows
from memwarden.redaction.phones import EXTENSION, NUMBER_START, find_phones
from memwarden.redaction.spans import Claim, Rank

_END = r"(?![A-Za-z0-9_]|[-./]\d)"
_CARD = re.compile(
    rf"{NUMBER_START}(?<!\+)(?:\d{{12,19}}|\d{{4}}([ .-]{{1,2}})"
    r"(?:\d{6}\1\d{4,5}|\d{4}\1\d{4}\1\d{1,5}(?:\1\d{3}(?= *(?:$|[^\w/ ])))?))"
    rf"{_END}"
)
_EXPIRY = r"(?:(?:exp\w{0,7}|valid thru)[.:]? )?(?:0?[1-9]|1[0-2]) ?[/|-] ?(?:20)?\d\d"
_CODE_AFTER_CARD = re.compile(
    rf"[ ,;|]{{1,3}}{_EXPIRY}[ ,;|]{{1,3}}(\d{{3,4}})(?![\w/-]|[.,]\d)", re.IGNORECASE
)
_SSN = re.compile(rf"{NUMBER_START}\d{{3}}-\d\d-\d{{4}}{_END}")
_NORTH_AMERICAN = re.compile(
    rf"{NUMBER_START}(?<!\+)(?<!\+\d )(?<!\+\d\d )(?:(?:\+|00)?1[ .-]?)?"
    r"(?:\(\d{3}\) ?-?\d{3}[ .-]?|\d{3}[.-]\d{3}[.-])\d{4}"
    rf"{EXTENSION}(?![0-9_]|[-./]\d)",
    re.IGNORECASE,
)
_DATE = r"(?:(?:19|20)\d\d([-/.])[01]?\d\1[0-3]?\d|[0-3]?\d([-/.])[0-3]?\d\2(?:19|20)\d\d)"
_TIME = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[+-]\d\d:?\d\d\b)?"
_AMOUNT = r"\d{1,3}(?:,\d{3})+(?:\.\d+)?"
_HARMLESS = re.compile(
    rf"(?<![\d.-])(?<!\+\d\d ){_DATE}(?![\d-]|\.\d)|(?<!\d){_TIME}|(?<![\d.]){_AMOUNT}(?!\d)"
)


def find_digit_runs(text: str, luhn: Callable[[str], bool]) -> Iterator[Claim]:
    """Yield the fixed shapes first, then other phones.

    Each shape is blanked when found, so that the looser search for phones cannot run into it.
    """
    rest = _HARMLESS.sub(lambda match: "\0" * len(match[0]), text)
    cards = list(_cards(text, rest, luhn))
    rest = _blanked(rest, cards)
    shapes = list(_shapes(text, rest))
    yield from cards
    yield from shapes
    yield from find_phones(text, _blanked(rest, shapes))


def _blanked(text: str, claims: list[Claim]) -> str:
    characters = list(text)
    for claim in claims:
        characters[claim.start : claim.end] = "\0" * (claim.end - claim.start)
    return "".join(characters)


def _cards(text: str, rest: str, luhn: Callable[[str], bool]) -> Iterator[Claim]:
    for match in _CARD.finditer(rest):
        digits = re.sub(r"\D", "", match[0])
        rank = _card_rank(digits, cue_before(text, match.start()), luhn(digits))
        if rank is None:
            continue
        yield Claim(*match.span(), "CARD", rank)
        code = _CODE_AFTER_CARD.match(text, match.end())
        if code and not unit_follows(text, code.end()):
            yield Claim(*code.span(1), "SECRET", Rank.CUED)


def _card_rank(digits: str, cue: str | None, is_valid: bool) -> Rank | None:
    if cue == "CARD":
        if is_valid:
            return Rank.CERTAIN
        if len(digits) > 13 or digits[0] != "1":  # not a Unix time
            return Rank.CUED
    has_issuer_prefix = (
        digits[0] in "3456"
        or "2221" <= digits[:4] <= "2720"
        or (len(digits) == 15 and digits[:4] in ("1800", "2131"))
    )
    is_too_short = len(digits) < 13 or (cue == "PHONE" and len(digits) == 13)
    if is_valid and has_issuer_prefix and cue != "OTHER" and not is_too_short:
        return Rank.CERTAIN
    return None


def _shapes(text: str, rest: str) -> Iterator[Claim]:
    for pattern, type in ((_SSN, "GOV_ID"), (_NORTH_AMERICAN, "PHONE")):
        for match in pattern.finditer(rest):
            cue = cue_before(text, match.start())
            if cue == "OTHER" and match[0][0] not in "(+":
                continue
            yield Claim(*match.span(), type, Rank.SHAPE)
            if cue == "PHONE" and type != "PHONE":  # both fit, and the policy says which wins
                yield Claim(*match.span(), "PHONE", Rank.SHAPE)
