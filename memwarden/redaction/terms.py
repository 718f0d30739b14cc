"""Normal forms: when two spellings are one value, and what a value can be searched by.

Stored digests are made from these forms, so a change here is a change of stored format.
"""

import ipaddress
import re
import unicodedata
from functools import cache

from memwarden.redaction.lexicon import PARTICLES, SUFFIXES, TITLES, is_ordinary, word_set
from memwarden.redaction.text import EMAIL, LETTER, PIECE, View, fold, spelt_out, squash

_NUMBERS = ("CARD", "IBAN", "GOV_ID", "ACCOUNT")
_NOT_SEARCHED = TITLES | PARTICLES | SUFFIXES | {"the", "of", "and", "at", "in", "on", "s"}
_LONG_MONTHS = word_set("january february march april august september october november december")
_EXTENSION = re.compile(r"(?<=\d)[ ,]*(?:x|ext\.?|extension) ?(\d{1,6})$", re.IGNORECASE)
_WORD = re.compile(rf"{LETTER}+(?:'(?![sS]\b){LETTER}+)?|{PIECE.pattern}")
_COMPOUND = re.compile(r"(?<![^\W_])[^\W_]++(?:[-./:_]{1,2}[^\W_]++){0,15}")
_GROUP = re.compile(r"\+?[^\W_]+")
_GROUP_GAP = re.compile(r"[ ()./-]{1,3}")
_DIGIT = re.compile(r"\d")
_DIGRAPH = re.compile("[aou]e|aa")
_SPELT_UMLAUT = re.compile(
    r"(?:(?<=[ao])e|(?<=[^aeq]u)e|(?<=^u)e|(?<=a)a)(?!l?$)"
)  # not in Zoe, Michael or Bauer
_MOST_GROUPS = 9  # the longest IBAN, in fours


def canonical(type: str, value: str) -> str:
    """Equal for the spellings of one value, and different for different values."""
    if type == "SECRET":
        return value
    plain = " ".join(View(value).text.split())
    special = None
    if type == "PHONE":
        special = _canonical_phone(plain)
    elif type in _NUMBERS:
        special = squash(plain)
    elif type == "IP":
        special = ip_address(plain)
    if special:
        return special
    lowered = plain.replace("İ", "i").replace("ı", "i").casefold()
    return unicodedata.normalize("NFC", lowered)


def lookup_terms(type: str, value: str) -> list[str]:
    """What a stored value can be searched by."""
    plain = View(value).text.strip()
    if type in ("PERSON", "LOCATION", "ADDRESS"):
        words = [squash(word) for word in _WORD.findall(plain)]
        terms = list(filter(_is_searchable, words)) or words
    elif type == "PHONE":
        terms = [phone_parts(plain)[1]]
    elif type == "EMAIL":
        terms = [fold(plain)]
    elif type == "IP":
        terms = [ip_address(plain) or squash(plain)]
    else:
        terms = [squash(plain)]
    return list(dict.fromkeys(filter(None, terms)))


def query_terms(text: str) -> list[tuple[int, int, str]]:
    """Return (start, end, term) for each word, possible number and e-mail address.

    The ranges may overlap.
    """
    view = View(text)
    plain = view.text
    found = _word_terms(plain)
    if "@" in plain:
        for match in EMAIL.finditer(plain):
            found.append((*match.span(), fold(match[0])))
    if _DIGIT.search(plain):
        for match in _COMPOUND.finditer(plain):
            if _DIGIT.search(match[0]):
                found.append((*match.span(), ip_address(match[0]) or squash(match[0])))
        found += _number_terms(plain)

    in_original = set()
    for start, end, term in found:
        if term:
            in_original.add((*view.original(start, end), term))
    return sorted(in_original)


def _canonical_phone(plain: str) -> str | None:
    country, number = phone_parts(plain)
    if not number:
        return None
    if country not in ("", "1"):
        number = f"+{country} {number}"
    extension = _EXTENSION.search(plain)
    if extension:
        number += f"x{extension[1]}"
    return number


def _is_searchable(word: str) -> bool:
    """Titles, particles and initials are not."""
    return word not in _NOT_SEARCHED and (len(word) > 1 or not word.isascii())


def _word_terms(text: str) -> list[tuple[int, int, str]]:
    """Return each word, with its umlauts written both ways."""
    found = []
    for match in _WORD.finditer(text):
        found.append((*match.span(), squash(match[0])))
        if not text.isascii():  # Müller finds Mueller
            found.append((*match.span(), squash(spelt_out(match[0]))))
    if _DIGRAPH.search(text.lower()):  # and Mueller finds Müller, which is stored as "muller"
        for start, end, term in list(found):
            if text[start:end].isascii() and not is_ordinary(term):
                found.append((start, end, _SPELT_UMLAUT.sub("", term)))
    return found


def _number_terms(text: str) -> list[tuple[int, int, str]]:
    """Each run of neighbouring groups with digits, as it stands and as a phone number."""
    groups = list(_GROUP.finditer(text))
    found = []
    for index, first in enumerate(groups):
        if _is_word(first[0]):
            continue
        end = first.start()
        for last in groups[index : index + _MOST_GROUPS]:
            if last is not first and not _GROUP_GAP.fullmatch(text, end, last.start()):
                break
            if _is_word(last[0]):
                break
            end = last.end()
            run = text[first.start() : end]
            if len(_DIGIT.findall(run)) >= 5 and (_DIGIT.search(last[0]) or len(last[0]) < 3):
                letters = squash(run)
                found.append((first.start(), end, letters))
                if 7 <= len(letters) <= 17 and letters.isdigit():
                    found.append((first.start(), end, phone_parts(run)[1]))
    return found


def _is_word(group: str) -> bool:
    """A long month's name is none: it is a part of a date, as a short one is."""
    return len(group) > 4 and not _DIGIT.search(group) and group.lower() not in _LONG_MONTHS


def phone_parts(value: str) -> tuple[str, str]:
    """The country code, if one is written, and the national significant digits."""
    digits = "".join(_DIGIT.findall(_EXTENSION.sub("", value)))
    if value.lstrip("( ").startswith("+") or (digits.startswith("00") and len(digits) > 10):
        digits = digits.lstrip("0")
        for length in (1, 2, 3):
            if digits[:length] in _country_codes():
                return digits[:length], digits[length:].lstrip("0")
    if len(digits) == 11 and digits[0] == "1":
        return "1", digits[1:]
    return "", digits.lstrip("0")


@cache
def _country_codes() -> frozenset[str]:
    import phonenumbers

    return frozenset(map(str, phonenumbers.COUNTRY_CODE_TO_REGION_CODE))


def ip_address(value: str) -> str | None:
    """Return the standard form of an IP address, or None if the value is none."""
    if value.count(".") != 3 and value.count(":") < 2:
        return None
    try:
        return str(ipaddress.ip_address(value))
    except ValueError:
        return None
