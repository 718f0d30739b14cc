"""Phone numbers: by the words beside them, by their grouping, and by `phonenumbers`."""

import re
from collections.abc import Iterator

import phonenumbers

from memwarden.redaction.cues import count_digits, cue_before, unit_follows
from memwarden.redaction.lexicon import plural_follows
from memwarden.redaction.spans import Claim, Rank

NUMBER_START = r"(?<![A-Za-z0-9_])(?<![A-Za-z0-9][-./])"
EXTENSION = r"(?:,? ?(?:x|ext\.?|extension) ?\d{1,6})?"
_GROUP_GAP = r"(?:\)[ .-]?|[ .-]?\((?=\d{1,5}\))|[ ./-]| - | / )"
_RUN = re.compile(
    rf"{NUMBER_START}(?P<number>(?:\(?\+ ?|\((?=\d{{1,5}}\)))?\d++(?>(?:{_GROUP_GAP}\d++)*))"
    rf"{EXTENSION}(?![A-Za-z0-9_%])",
    re.IGNORECASE,
)
_LABEL_BEFORE = re.compile(
    r"(?:phone|\btel|mobile|fax|desk|call me (?:at|on))(?: number| is)*[\s:.]+$", re.IGNORECASE
)
_LABEL_AFTER = re.compile(
    r"[ (-]{1,2}(?:office|fax|mobile|cell|home|work|phone|is my (?:number|phone|cell|mobile))\b",
    re.IGNORECASE,
)
# A decimal, an IP address, a range of years, a ZIP+4 code, an ISBN or a date.
_ANOTHER_FORM = re.compile(
    r"\d+\.\d+|\d{1,3}(?:\.\d{1,3}){3}|(?:19|20)\d\d ?[-/] ?(?:19|20)\d\d|\d{5}-\d{4}|97[89]-.{13}"
    r"|\d\d?([-/.])\d\d?\1\d\d"
)
_ALSO_A_PHONE_FORM = re.compile(r"\d\d \d\d \d\d|0\d+\.\d{5,}|\d{5}-\d{4}")
_SIGNED_DECIMAL = re.compile(r"\+\d{1,3}\.\d{4,7}|\+\d+\.\d\d?")
_UNIX_TIME = re.compile(r"1[5-8]\d{8}(?:\d{3})?")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?:[ .]\d{3})+")
_DIGITS = re.compile(r"\d+")
# Where a number that is written without its country code is looked up.
_REGIONS = ("DE", "GB", "FR", "NL", "JP", "ES", "IT", "BR", "MX", "RU", "CN", "IN")
_REGION_OF_SCRIPT = (("RU", re.compile("[а-я]")), ("CN", re.compile("[\u4e00-\u9fff]")))


def find_phones(text: str, rest: str) -> Iterator[Claim]:
    """Yield the phone numbers in `rest`, which is `text` with other numbers blanked."""
    for match in _RUN.finditer(rest):
        number = match["number"]
        start, end = match.span()
        digits = count_digits(number)
        if digits < 6 or _is_amount(text, match):
            continue
        cue = _cue(text, match)
        if digits <= 15:
            rank = _rank(text, match, cue)
            if rank:
                yield Claim(start, end, "PHONE", rank)
        elif cue == "PHONE" or "+" in number:
            yield from _split(number, start)


def _is_amount(text: str, match: re.Match[str]) -> bool:
    start, end = match.span()
    if unit_follows(text, end) or text.endswith(("$", "€", "£", "#"), 0, start):
        return True
    if not _THOUSANDS.fullmatch(match["number"]) or _has_label_before(text, start):
        return False
    return plural_follows(text, end) or match["number"].endswith("00 000")


def _has_label_before(text: str, start: int) -> bool:
    return _LABEL_BEFORE.search(text, max(start - 20, 0), start) is not None


def _cue(text: str, match: re.Match[str]) -> str | None:
    if match["number"].isdigit():
        cue = cue_before(text, match.start(), most_words=3)
    else:
        cue = cue_before(text, match.start())
    if cue is None and _LABEL_AFTER.match(text, match.end()):
        return "PHONE"
    return cue


def _rank(text: str, match: re.Match[str], cue: str | None) -> Rank | None:
    """Return how good the evidence is that one number is a phone's, or None if it is not."""
    number = match["number"]
    start, end = match.span()
    digits = count_digits(number)
    if "+" in number:
        if digits > 7 and not _SIGNED_DECIMAL.fullmatch(number):
            return Rank.CUED
        return None
    if digits == 6 or _ANOTHER_FORM.fullmatch(number):
        is_labelled = _has_label_before(text, start) or _LABEL_AFTER.match(text, end)
        if is_labelled or (cue == "PHONE" and _ALSO_A_PHONE_FORM.fullmatch(number)):
            return Rank.SHAPE
        return None
    if cue == "PHONE" and not _UNIX_TIME.fullmatch(number):
        return Rank.SHAPE
    if cue == "OTHER" or text.endswith(("=", "/"), 0, start):
        return None
    if number.isdigit():
        is_phone = _is_phone_without_groups(number, text[max(start - 20, 0) : end + 20])
    else:
        is_phone = _is_grouped_like_a_phone(number)
    if is_phone:
        return Rank.LOOSE
    return None


def _is_phone_without_groups(number: str, surroundings: str) -> bool:
    if len(number) < 10:
        return False
    if number.startswith(("06", "07")) and len(number) <= 11:  # a mobile in much of Europe
        return True
    if number.startswith("00"):
        return _valid_number(number, "DE") is not None
    if number.startswith("0"):
        return any(_is_mobile(number, region) for region in ("DE", "JP"))
    for region, script in _REGION_OF_SCRIPT:
        if len(number) == 11 and script.search(surroundings) and _is_mobile(number, region):
            return True
    return number[:-10] in ("", "1") and _valid_number("+1" + number[-10:], "US") is not None


def _is_grouped_like_a_phone(number: str) -> bool:
    groups = _DIGITS.findall(number)
    sizes = [len(group) for group in groups]
    if sizes.count(1) > 1 or _THOUSANDS.fullmatch(number):
        return False
    if "(" in number or (number[0] == "0" and sum(sizes) > 8):
        return True
    if sizes in ([3, 3, 4], [1, 3, 3, 4], [3, 4, 4]):
        return True
    if sizes == [3, 4]:
        return number.startswith("555-")
    if sum(sizes) < 9 or len(groups) < 3:
        return False
    for region in _REGIONS:
        parsed = _valid_number(number, region)
        if parsed is not None:
            usual = phonenumbers.format_number(parsed, phonenumbers.PhoneNumberFormat.NATIONAL)
            if _DIGITS.findall(usual) == groups:
                return True
    return False


def _valid_number(number: str, region: str) -> phonenumbers.PhoneNumber | None:
    try:
        parsed = phonenumbers.parse(number, region)
    except phonenumbers.NumberParseException:
        return None
    if phonenumbers.is_valid_number(parsed):
        return parsed
    return None


def _is_mobile(number: str, region: str) -> bool:
    parsed = _valid_number(number, region)
    if parsed is None:
        return False
    return phonenumbers.number_type(parsed) == phonenumbers.PhoneNumberType.MOBILE


def _split(run: str, offset: int) -> Iterator[Claim]:
    """Cut a run of several phone numbers wherever enough digits have gathered."""
    start = 0
    end = 0
    digits = 0
    for group in re.finditer(r"\S+", run):
        digits += count_digits(group[0])
        end = group.end()
        needed = 10
        if run[start] in "+0":
            needed = 11
        if digits >= needed:
            yield Claim(offset + start, offset + end, "PHONE", Rank.SHAPE)
            start = min(end + 1, len(run) - 1)
            digits = 0
    if digits >= 7:
        yield Claim(offset + start, offset + end, "PHONE", Rank.SHAPE)
