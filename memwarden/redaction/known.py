"""Finding values that are already known, in any spelling, at a cost that does not depend on how
many there are.
"""

import re
import threading
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple

from memwarden.redaction.lexicon import (
    PARTICLES,
    SUFFIXES,
    TITLES,
    is_ambiguous,
    is_ordinary,
    is_product,
)
from memwarden.redaction.spans import Claim, Rank, Span, settle
from memwarden.redaction.terms import ip_address, phone_parts
from memwarden.redaction.text import (
    EMAIL,
    PIECE,
    PLACEHOLDER,
    View,
    fold,
    has_escapes,
    spelt_out,
    squash,
)

_LONGEST = 256  # letters and digits of a value that are compared
_FEW = 64  # identifiers that `might_hold` looks for one by one
# A run of words is followed only while its start, cut to one of these lengths, is the start of some
# value.
_STEPS = (1, 2, 3, 4, 8, 16, 32, 64, 128)
_STEP = [
    max((step for step in _STEPS if step <= length), default=0) for length in range(_LONGEST + 1)
]
_DIGIT_RUN = re.compile(r"\(?\+?\d+(?:[\s()./-]{1,3}\d+)*")
_DIGIT_GROUP = re.compile(r"(?:\(?\+|\((?=\d+\)))?(\d+)")
_NAME_GAP = re.compile(r"\s*|,\s*|[._+'/-]|\s-\s")
_LONGER_NUMBER = re.compile(r"\d[.,:/-]\d")
_QUESTION = re.compile(
    r"\s+(?:i|you|we|he|she|it|they|the|a|an|my|your|our|this|that|these|there|be|do|not|me|him"
    r"|her|us|them|all|to)\b",
    re.IGNORECASE,
)
_DATE_BEFORE = re.compile(
    r"\b(?:in|of|since|until|last|next|this|early|late|\d\d?(?:st|nd|rd|th)?) $", re.IGNORECASE
)
_ARTICLE_BEFORE = re.compile(r"\b(?:an?|the|my|your|our|his|their) (?:[a-z]+ )?$", re.IGNORECASE)
_SENTENCE_END = re.compile(r"[.!?;][\"')]?\s")
_LIST_COMMA = re.compile(r",\s")
_HYPHENATED = re.compile(r"[^\W\d_]+(?=-$)"), re.compile(r"-([^\W\d_]+)")
_MONTHS = ("april", "may", "june", "august", "summer", "autumn", "winter")


class _Value(NamedTuple):
    type: str
    breaks: (
        frozenset[int] | None
    )  # where, in its letters and digits, a text may put a gap; None for anywhere
    wordlike: bool  # it is also a word, so it counts only where it is written as a name
    lead: str  # a sign that belongs to it, such as "#"
    part: bool  # one word of a detected name, which may have been a product's
    orders: frozenset[str]  # of a name in a strict set: "given" for Ann Lee, "turned" for Lee, Ann


_shared_value = lru_cache(maxsize=4096)(
    _Value
)  # many values have one shape, and it holds none of their letters


class KnownValues:
    """A growing set of values. `add` may run while other threads `find`.

    A strict set holds an officer's identifiers for an erasure: it matches each only as a whole.
    Otherwise the distinctive words of a person's name match on their own too.
    """

    def __init__(self, strict: bool = False) -> None:
        self._strict = strict
        self._lock = threading.Lock()
        self._added: set[int] = set()
        self._emails: set[str] = set()
        self._phones: dict[
            str, frozenset[str]
        ] = {}  # national digits -> country codes, "" for none
        self._phone_ends: set[str] = set()
        self._values: dict[str, _Value] = {}
        self._starts: set[str] = set()
        self._needles: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self._added)

    def add(self, value: str, type: str | None = None) -> None:
        """Learn a value. Without a type it is a registered identifier, whose type is guessed from
        its shape.
        """
        plain = View(value).text.strip()
        registered = type is None or self._strict
        type = type or guess_type(plain)
        fingerprint = hash((plain, type, registered))
        with self._lock:
            if not squash(plain) or fingerprint in self._added:
                return
            self._added.add(fingerprint)
            if type == "EMAIL" and EMAIL.fullmatch(plain):
                self._note(squash(plain))
                self._emails.add(fold(plain))
                return
            if type == "PHONE":
                country, national = phone_parts(plain)
                if len(national) >= 6:
                    self._note(national)
                    self._phone_ends.add(national[-6:])
                    self._phones[national] = self._phones.get(national, frozenset()) | {country}
                    return
            lead = ""
            if plain[0] in "#@":
                lead = plain[0]
            for pieces, order in self._spellings(plain, type):
                part = not registered and type == "PERSON" and len(pieces) == 1 and " " in plain
                orders: frozenset[str] = frozenset()
                if self._strict and type == "PERSON":
                    orders = frozenset([order])
                self._add_pieces(pieces, type, registered, lead, part, orders)

    def _note(self, needle: str) -> None:
        if len(self._needles) <= _FEW and needle not in self._needles:
            self._needles += (needle,)

    def _spellings(self, value: str, type: str) -> Iterator[tuple[list[str], str]]:
        """The pieces of each spelling, and their order if they are a name."""
        order, other_order = "given", "turned"
        if squash(value.partition(",")[2]) not in ("", *SUFFIXES):  # the surname comes first
            order, other_order = other_order, order
        forms = {value, spelt_out(value)}
        if type == "IP":
            forms.add(ip_address(value) or value)
        for form in forms:
            pieces = list(filter(None, map(squash, PIECE.findall(form))))
            yield pieces, order
            if type != "PERSON" or len(pieces) < 2:
                continue
            name = [piece for piece in pieces if piece not in TITLES and piece not in SUFFIXES]
            if len(name) > 1:
                yield name, order
                yield [name[-1], *name[:-1]], other_order
                yield [*name[1:], name[0]], other_order
                without_initials = [piece for piece in name if len(piece) > 1]
                if len(without_initials) > 1:
                    yield without_initials, order
            if not self._strict:
                for piece in name:
                    if len(piece) > 2 and not is_word(piece):
                        yield [piece], order

    def _add_pieces(
        self,
        pieces: list[str],
        type: str,
        registered: bool,
        lead: str,
        part: bool,
        orders: frozenset[str],
    ) -> None:
        key = "".join(pieces)
        if not key or len(key) > _LONGEST:
            return
        if len(pieces) == 1:
            wordlike = key.isalpha() and is_word(key)
        else:
            wordlike = key.isalpha() and all(map(is_ordinary, pieces))
        too_short = len(key) < 2 or (key.isdigit() and len(key) < 4)
        if not registered and (too_short or (wordlike and not is_ambiguous(key))):
            return  # a detector's slip on an ordinary word or a small number must not spread
        if self._strict and len(pieces) > 1:
            wordlike = False

        breaks = frozenset(accumulate(map(len, pieces)))
        is_long_number = sum(map(str.isdigit, key)) >= 7
        breaks_anywhere = is_long_number and type not in ("IP", "BIRTH_DATE", "ADDRESS")
        old = self._values.get(key)
        if old:
            if old.breaks is None:
                return
            breaks |= old.breaks
            orders |= old.orders
            type = old.type
            part = part and old.part
        self._note(key)
        self._starts.update(key[:step] for step in _STEPS)
        allowed_breaks = None if breaks_anywhere else breaks
        self._values[key] = _shared_value(type, allowed_breaks, wordlike, lead, part, orders)

    def might_hold(self, text: str) -> bool:
        """False only if `find` would find nothing.

        Much faster than `find` while the values are few.
        """
        return self._might_be_in(_letters(text))

    def _might_be_in(self, letters: str) -> bool:
        return len(self._needles) > _FEW or any(map(letters.__contains__, self._needles))

    def find(self, text: str) -> list[Span]:
        """Sorted spans that do not overlap."""
        view = View(text)
        claims = [
            Claim(*view.original(start, end), type, rank)
            for start, end, type, rank in self.claims(view.text)
        ]
        if (
            self._strict and "\\" in text and not view.tokens
        ):  # the backslash of CORP\nadia starts no escape
            claims += self.claims(text)
        return settle(text, claims)

    def claims(self, plain: str) -> Iterator[Claim]:
        """The matches in the text of a `View`."""
        if self._emails and "@" in plain:
            for match in EMAIL.finditer(plain):
                if fold(match[0]) in self._emails:
                    yield Claim(*match.span(), "EMAIL", Rank.CERTAIN)
        if self._phones:
            for run in _DIGIT_RUN.finditer(plain):
                yield from self._phone_claims(
                    plain, list(_DIGIT_GROUP.finditer(plain, *run.span()))
                )
        if self._values:
            matches = list(PIECE.finditer(plain))
            pieces = [
                piece.lower() if (piece := match[0]).isascii() else squash(piece)
                for match in matches
            ]
            yield from self._value_claims(plain, matches, pieces)
            if not plain.isascii() and spelt_out(plain) != plain.lower():
                yield from self._value_claims(
                    plain, matches, [squash(spelt_out(match[0])) for match in matches]
                )

    def _phone_claims(self, text: str, groups: list[re.Match[str]]) -> Iterator[Claim]:
        every = "".join(group[1] for group in groups)
        ends = accumulate(len(group[1]) for group in groups)
        if self._phone_ends.isdisjoint(every[max(end - 6, 0) : end] for end in ends):
            return
        for index, first in enumerate(groups):
            if index == 1 and "+" in groups[0][0] and len(groups[0][1]) < 4:
                continue  # what follows a country code is not a number of its own
            start, digits = first.start(), ""
            sign = "+" if "+" in first[0] else ""
            for last in groups[index : index + 17]:
                if len(digits := digits + last[1]) > 17:
                    break
                if len(digits) < 6 or (len(digits) < 9 and _inside_word(text, start, last.end())):
                    continue
                readings = [phone_parts(sign + digits)]
                if len(digits) > 10:
                    readings.append(phone_parts("+" + digits))  # a country code without its plus
                for country, national in readings:
                    countries = self._phones.get(national)
                    if countries and (not country or country in countries or "" in countries):
                        yield Claim(start, last.end(), "PHONE", Rank.KNOWN)

    def _value_claims(
        self, text: str, matches: list[re.Match[str]], pieces: list[str]
    ) -> Iterator[Claim]:
        for first, key in enumerate(pieces):
            last = first
            while len(key) <= _LONGEST and key[: _STEP[len(key)]] in self._starts:
                value = self._values.get(key)
                if value and _fits(
                    value, text, matches[first : last + 1], pieces[first : last + 1]
                ):
                    start = matches[first].start()
                    start -= bool(value.lead) and text[start - 1 : start] == value.lead
                    yield Claim(start, matches[last].end(), value.type, Rank.KNOWN)
                last += 1
                if last == len(pieces) or not pieces[last]:
                    break
                key += pieces[last]


def possible_holders(
    texts: Sequence[str], people: Sequence[KnownValues]
) -> Iterator[tuple[int, int]]:
    """Yield the positions of each person and text for which `might_hold` is true.

    Each text is read only once.
    """
    letters_by_text = list(map(_letters, texts))
    all_letters = " ".join(letters_by_text)
    for person_index, person in enumerate(people):
        if not person._might_be_in(all_letters):
            continue
        for text_index, letters in enumerate(letters_by_text):
            if person._might_be_in(letters):
                yield person_index, text_index


def _letters(text: str) -> str:
    """Return the text's letters and digits, in each way that it can be read."""
    letters = squash(text)
    if has_escapes(text) or "{{" in text:
        text = View(text).text
        letters += " " + squash(text)
    if not text.isascii():
        letters += " " + squash(spelt_out(text))
    return letters


def guess_type(value: str) -> str:
    """The likeliest type of an identifier that came without one."""
    if EMAIL.fullmatch(value):
        return "EMAIL"
    if ip_address(value):
        return "IP"
    if not any(map(str.isdigit, squash(value))):
        if "_" in value or "@" in value:
            return "ACCOUNT"
        return "PERSON"
    for type, shape in _SHAPES:
        if shape.fullmatch(value):
            return type
    if " " in value and re.search(r"[^\W\d]{4}", value):
        return "ADDRESS"
    return "ACCOUNT"


_SHAPES = (
    ("GOV_ID", re.compile(r"\d{3}-\d\d-\d{4}")),
    ("BIRTH_DATE", re.compile(r"(?:19|20)\d\d-[01]\d-[0-3]\d|\d\d?[./]\d\d?[./](?:19|20)\d\d")),
    ("IBAN", re.compile(r"[A-Za-z]{2}\d\d(?: ?[A-Za-z0-9]){11,30}(?<=\d\d)[A-Za-z]{0,3}")),
    ("CARD", re.compile(r"[2-6](?:[ -]?\d){13,18}")),
    ("PHONE", re.compile(r"\(?\+?(?:[ ()./-]{0,3}\d){7,17}(?: ?(?:x|ext\.?) ?\d{1,6})?")),
)


def is_word(word: str) -> bool:
    """Whether a folded word is in any of the word lists."""
    return is_ordinary(word) or is_ambiguous(word) or is_product(word) or word in PARTICLES


def _inside_word(text: str, start: int, end: int) -> bool:
    before = text[start - 1 : start]
    after = text[end : end + 1]
    return (before.isascii() and before.isalnum()) or (after.isascii() and after.isalnum())


def _fits(value: _Value, text: str, matches: list[re.Match[str]], pieces: list[str]) -> bool:
    """Whether pieces that spell a value's letters and digits are that value."""
    start, end, key = matches[0].start(), matches[-1].end(), "".join(pieces)
    if value.breaks is not None and not value.breaks.issuperset(accumulate(map(len, pieces))):
        return False
    for index in range(1, len(matches)):
        gap = text[matches[index - 1].end() : matches[index].start()]
        if len(gap.strip()) > 3 and value.type != "ADDRESS" and value.type != "SECRET":
            return False
        if value.type == "PERSON" and len(pieces[index - 1]) > 4 and not _NAME_GAP.fullmatch(gap):
            return False
        if PLACEHOLDER in gap:
            return False
    if value.orders and len(pieces) > 1 and not is_one_name(value.orders, text, matches, pieces):
        return False
    if not key.isalpha():
        edges = text[max(start - 2, 0) : start + 1], text[end - 1 : end + 2]
        if value.type == "IP":
            if not ip_address(text[start:end]):
                return False
            edges = (
                edges[0],
                edges[1].replace(":", " ").replace("/", " "),
            )  # a port or a prefix length
        if (
            value.breaks is not None
            and value.type != "ADDRESS"
            and any(map(_LONGER_NUMBER.fullmatch, edges))
        ):
            return False
        return (key.isdigit() and len(key) > 8) or not _inside_word(text, start, end)
    if (
        value.part
        and text[start:end].islower()
        and _ARTICLE_BEFORE.search(text, max(start - 24, 0), start)
    ):
        return False  # "the bookcase" after "Billy Bookcase"; it is left to the name model
    if value.wordlike:
        return _written_as_name(text, start, end)
    if len(pieces) == 1 and is_word(key):  # "Mark Et" is not in "market"
        return False
    return len(key) > 7 or not key.isascii() or not _inside_word(text, start, end)


def is_one_name(
    orders: frozenset[str], text: str, matches: list[re.Match[str]], pieces: list[str]
) -> bool:
    """Return whether the words are one name, written in one of the `orders`.

    An erasure of Ann Lee cannot be undone, so it spares "Ann, Lee and Bo", "Lee Ann Womack" and
    "Ann Lee-Wong".
    """
    gaps = []
    for index, (left, right) in enumerate(pairwise(matches)):
        gap = text[left.end() : right.start()]
        piece = pieces[index]
        abbreviated = len(piece) == 1 or piece in TITLES or piece in ("st", "jr", "sr")
        if _SENTENCE_END.search(gap) and not (abbreviated and gap[0] == "."):
            return False
        if pieces[index + 1] in SUFFIXES:  # the comma of "Lee, Jr" does not turn the name
            gap = " "
        gaps.append(gap)
    if not any(" " in gap or "\n" in gap for gap in gaps):  # a handle, a path or the cells of a row
        return True

    start = matches[0].start()
    joined_before = _HYPHENATED[0].search(text, max(start - 30, 0), start)
    joined_after = _HYPHENATED[1].match(text, matches[-1].end())
    for joined in filter(None, (joined_before, joined_after)):
        word = joined[0].lstrip("-")
        if word.istitle() or not is_ordinary(fold(word)):
            return False
    if any(map(_LIST_COMMA.search, gaps)):
        return "turned" in orders
    return "given" in orders


def _written_as_name(text: str, start: int, end: int) -> bool:
    """ "I asked Will" and "Will called", but not "I will", "Will you" or "in May"."""
    word, before = text[start:end], text[max(start - 12, 0) : start]
    if not word[0].isupper() or _inside_word(text, start, end):
        return False
    if (
        word.isupper()
        and not any(map(str.islower, before + text[end : end + 12]))
        and (before or text[end:])
    ):
        return False
    if word.lower() in _MONTHS and (
        _DATE_BEFORE.search(before) or text[end : end + 2].strip().isdigit()
    ):
        return False
    opens_sentence = not before.rstrip()[-1:].isalnum() and not before.rstrip().endswith(",")
    return not (opens_sentence and _QUESTION.match(text, end))
