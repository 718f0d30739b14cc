"""Numbers and e-mail addresses as speech-to-text writes them."""

import re
from collections.abc import Iterator
from itertools import pairwise

from memwarden.redaction import labels
from memwarden.redaction.lexicon import is_ordinary
from memwarden.redaction.spans import Claim, Rank
from memwarden.redaction.text import Edit

_DIGIT_NAMES = (
    "zero/oh/o/nought one two three four five six seven eight nine",
    "null eins zwei/zwo drei vier fünf sechs sieben acht neun",
    "cero uno dos tres cuatro cinco seis siete ocho nueve",
    "zéro un deux trois quatre cinq six sept huit neuf",
    "zero uno due tre quattro cinque sei sette otto nove",
    "nul een/één twee drie vier vijf zes zeven acht negen",
    "zero um dois três quatro cinco seis/meia sete oito nove",
    "ноль один два три четыре пять шесть семь восемь девять",
)
_TEENS = "ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_REPEATS = {"double": 2, "triple": 3}
_ZEROS = {"hundred": "00", "thousand": "000"}
_IDEOGRAPHIC_DIGITS = str.maketrans("〇零一幺二三四五六七八九", "001123456789")
_IDEOGRAPHIC_NUMBER = re.compile("[〇零一幺二三四五六七八九]{4,}")
_FEWEST_WORDS = 3


def _values() -> dict[str, str]:
    values = {}
    for language in _DIGIT_NAMES:
        for digit, names in enumerate(language.split()):
            values.update(dict.fromkeys(names.split("/"), str(digit)))
    for number, name in enumerate(_TEENS.split(), 10):
        values[name] = str(number)
    for tens, name in enumerate(_TENS.split(), 2):
        values[name] = f"{tens}0"
    return values


_VALUES = _values()
_NUMBER_WORDS = frozenset([*_VALUES, *_REPEATS, *_ZEROS])
_WORD = re.compile(r"[^\W\d_]+")
_FILLER = r"(?:u+[hm]+|e+r+m*|a+h+|hm+|ä+h*m*|e+u?h+m*|э+м*)"
_PAUSE = rf"(?:,|\.\.\.|…)? (?:{_FILLER}(?:,|\.\.\.|…)? ){{0,3}}"
_WORD_GAP = re.compile(rf"-|{_PAUSE}| (?:dash|hyphen) |(?<=hundred) and |(?<=thousand) and ", re.I)
_STREET_FOLLOWS = re.compile(r"(?: \w+){1,3} (?:street|road|avenue|lane|drive|boulevard)\b", re.I)
_GROUPS = re.compile(
    rf"\d(?<![\w.,:/-]\d)\d{{0,3}}+(?:(?:{_PAUSE}| (?:dash|hyphen|dot) )\d{{1,4}}+){{1,18}}"
    r"(?![\w%]|[.:/-]\d)",
    re.IGNORECASE,
)
_ANNOUNCED = re.compile(
    labels.whole(f"{labels.PHONE}|{labels.CALL}|{labels.CARD}|{labels.GOV_ID}|{labels.ACCOUNT}")
    + rf"(?<!accounts)(?<!cards)(?<!phones)(?<!calls)(?: me)?(?: at| on)?{labels.LINK}$",
    re.IGNORECASE,
)

_DOT = r"(?: (?:dot|punkt|punto|point|ponto|punt|точка) | ?[(\[]dot[)\]] ?)"
_AT_DOMAIN = re.compile(
    r"(?:(?P<sure> ?[(\[]at[)\]] ?| (?:arroba|arobase|chiocciola|apenstaartje|собака) )"
    r"| at | @ ?|@ |@(?=[\w-]+ ))"
    rf"(?P<host>[a-z0-9-]{{1,63}})(?:(?:{_DOT}|\.)[a-z0-9-]{{1,63}}){{0,3}}"
    rf"(?:{_DOT}|\.)(?:com|org|net|edu|gov|info|biz|[a-z]{{2}})(?![\w/@(-])",
    re.IGNORECASE,
)
_MAILBOX_PART = r"(?:(?:[a-z0-9] ){2,30}[a-z0-9]|[^\W_][\w.+-]{0,63})(?: \d{1,6})?"
_MAILBOX = re.compile(
    rf"(?<![\w.+@-]){_MAILBOX_PART}(?:(?:{_DOT}| (?:underscore|dash|hyphen) ){_MAILBOX_PART})*$",
    re.IGNORECASE,
)
_MAIL_CUE = re.compile(
    r"(?:mail|correo|courriel|почта|address|\b(?:write|send it) to|\b(?:reach|contact) me)"
    rf"(?: me)?(?: at| on)?{labels.LINK}$",
    re.IGNORECASE,
)
_PROVIDER = re.compile(r"\w*mail|yahoo|outlook|icloud|aol|gmx|proton|yandex|qq", re.IGNORECASE)


def number_words(text: str) -> Iterator[Edit]:
    """Yield the edits that write a run of number words in digits."""
    if not text.isascii():
        for match in _IDEOGRAPHIC_NUMBER.finditer(text):
            yield Edit(*match.span(), match[0].translate(_IDEOGRAPHIC_DIGITS))
    if _NUMBER_WORDS.isdisjoint(_WORD.findall(text.lower())):
        return
    for run in _runs(text):
        words = [match[0].lower() for match in run]
        end = run[-1].end()
        is_house_number = len(_VALUES.get(words[0], "")) == 2 and _STREET_FOLLOWS.match(text, end)
        if is_house_number or (len(words) >= _FEWEST_WORDS and not _is_counting(words)):
            start = run[0].start()
            if len(words) > 9 and text[max(start - 5, 0) : start].lower() == "plus ":
                yield Edit(start - 5, end, "+" + _digits(words))
            else:
                yield Edit(start, end, _digits(words))


def _runs(text: str) -> Iterator[list[re.Match[str]]]:
    """Yield each run of number words that only pauses part."""
    run: list[re.Match[str]] = []
    for word in _WORD.finditer(text):
        if word[0].lower() not in _NUMBER_WORDS:
            continue
        if run and not _WORD_GAP.fullmatch(text, run[-1].end(), word.start()):
            yield run
            run = []
        is_hesitation = word[0].lower() in ("um", "oh") and text.startswith(",", word.end())
        if not is_hesitation or (run and word[0].lower() == "oh"):
            run.append(word)
    if run:
        yield run


def _is_counting(words: list[str]) -> bool:
    """Whether the words count up or down, past the single digits of a dictated number."""
    numbers = [int(_VALUES.get(word, 0)) for word in words]
    steps = {second - first for first, second in pairwise(numbers)}
    return len(steps) == 1 and steps != {0} and max(numbers) > 9


def _digits(words: list[str]) -> str:
    """Return "4418" for "forty four eighteen", and "0077" for "double oh seven seven"."""
    digits = ""
    repeat = 1
    open_zeros = 0  # those at the end that the next word may fill, as in "forty" and "hundred"
    for word in words:
        if word in _REPEATS:
            repeat = _REPEATS[word]
            open_zeros = 0
        elif word in _ZEROS:
            digits += _ZEROS[word]
            open_zeros = len(_ZEROS[word])
        else:
            value = _VALUES[word]
            fills = open_zeros >= len(value) and value != "0"
            is_dictated = len(words) > 6 and open_zeros > 1  # "eight hundred, five five five, ..."
            if fills and not is_dictated:
                digits = digits[: -len(value)]
            digits += value * repeat
            repeat = 1
            open_zeros = int(word in _TENS.split())
    return digits


def pauses(text: str) -> Iterator[Edit]:
    """Yield the edits that join the groups of a dictated number, as in "219, uh, 09, 4471"."""
    for match in _GROUPS.finditer(text):
        groups = re.findall(r"\d+", match[0])
        if match[0].lower().count(" dot ") == len(groups) - 1:
            yield Edit(*match.span(), ".".join(groups))
            continue
        has_words = _WORD.search(match[0])
        is_list = "," in match[0] or "." in match[0] or "…" in match[0]
        is_digit_by_digit = len(groups) > 6 and max(map(len, groups)) == 1
        is_dictated = is_digit_by_digit or (is_list and len(groups) > 2)
        before = text[max(match.start() - 60, 0) : match.start()]
        if has_words or (is_dictated and _ANNOUNCED.search(before)):
            yield Edit(*match.span(), "".join(groups))


def find_emails(text: str) -> Iterator[Claim]:
    """Yield addresses such as "ann dot lee at example dot com", but not "look at example.com"."""
    for domain in _AT_DOMAIN.finditer(text):
        mailbox = _MAILBOX.search(text, max(domain.start() - 100, 0), domain.start())
        if mailbox is None:
            continue
        is_announced = _MAIL_CUE.search(text, max(mailbox.start() - 40, 0), mailbox.start())
        is_spelt = re.search(rf"{_DOT}| underscore ", mailbox[0], re.IGNORECASE)
        is_likely = is_announced or is_spelt or _PROVIDER.fullmatch(domain["host"])
        is_word = len(mailbox[0]) < 3 or is_ordinary(mailbox[0].lower())
        if domain["sure"] or (is_likely and not is_word):
            yield Claim(mailbox.start(), domain.end(), "EMAIL", Rank.CUED)
