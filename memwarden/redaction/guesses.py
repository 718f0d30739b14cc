"""Turns the built-in model's odds into claims.

1. Words that the patterns have claimed are left to them.
2. A run of words that are likely a labelled value, or an address, is one if it has that form.
3. A word that is likely a name starts one, and its neighbours join it on weaker evidence.

training/MODEL_CARD.md says what the thresholds were chosen on.
"""

import math
import re
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from memwarden.inference.pieces import is_unspaced
from memwarden.redaction import labels
from memwarden.redaction.answers import MESSAGE_KEYS
from memwarden.redaction.builtin import Model, Reading
from memwarden.redaction.lexicon import TITLES, is_ambiguous, is_ordinary, is_product
from memwarden.redaction.spans import Claim, Rank, Span

PERSON_STARTS = 0.12
LOWER_CASE_STARTS = 0.6  # for a name without a capital, in a text that opens with one
FIRST_WORD_STARTS = 0.4  # its capital says nothing
# A fragment is a text of one or two words, which gives the model little to go by.
LOWER_CASE_FRAGMENT_STARTS = 0.45
AMBIGUOUS_FRAGMENT_STARTS = 0.8  # for a word that is a name too
UNSPACED_STARTS = 0.6  # in a script without spaces
PLACE_STARTS = 0.93  # the odds of a person and of a place together
NAME_JOINS = 0.08
PLAIN_JOINS = 0.7  # for an English word or a product's name, which are seldom people's
CAPITALISED_JOINS = 0.3  # for such a word with a capital, beside a name
UNSPACED_JOINS = 0.25  # without spaces, the edges of a name are less sure
NOUN_BELOW = 0.2
VALUE_STARTS = 0.9  # the mean over the run
VALUE_JOINS = 0.5
ADDRESS_JOINS = 0.7

_NAMES = ("PERSON", "LOCATION")
_NUMBERS = ("PHONE", "ACCOUNT", "CARD", "GOV_ID")
_VALUES = (*_NUMBERS, "BIRTH_DATE", "EMAIL", "SECRET")
_LONGEST_KEY = 60
_INSIDE_A_NAME = re.compile(r" {0,2}|[-.'_+·・=]|(?<=\b\w)\. ")
_FRAGMENT = re.compile(r"\w+(?: \w+)?")
_SENTENCE_GOES_ON = re.compile(r",? \w+ \w")
_REST_OF_SECRET = re.compile(r"""[^\s"'`,;<>|。、]{0,128}(?<![.:)\]}*])|""")
# A word, a number, a call, a phrase or a placeholder.
_NO_SECRET = re.compile(r"[^\W\d]+|\d+|.*[(\s].*|\$?\{.*", re.DOTALL)
_AFTER_SECRET_LABEL = re.compile(
    rf"\b(?:{labels.PASSWORD}|{labels.SHORT_CODE})\b.{{1,12}}\Z", re.IGNORECASE
)


class Guesser:
    """Finds what only context shows: names, places, addresses and the values after labels."""

    def __init__(self, base: str | None = None) -> None:
        self._model = Model(base)

    def claims(
        self, texts: Sequence[str], keys: Sequence[str | None], found: Sequence[Sequence[Span]]
    ) -> list[list[Claim]]:
        """Return the claims in each text, beside what is `found`. A text is its key's value."""
        return [self._claims(*each) for each in zip(texts, keys, found, strict=True)]

    def are_nouns(self, words: list[str]) -> list[bool]:
        """Return for each word whether the model takes it for no part of a name."""
        verdicts = []
        for word in words:
            text = f"the {word.capitalize()} is here"
            person = self._model.read(text, bytearray(len(text))).odds["PERSON"]
            verdicts.append(bool(person[1] < NOUN_BELOW))
        return verdicts

    def _claims(self, text: str, key: str | None, found: Sequence[Span]) -> list[Claim]:
        lead = ""
        if key and key not in MESSAGE_KEYS:
            lead = f"{key[-_LONGEST_KEY:]}: "
        settled = bytearray(b"\1" * len(lead)) + bytearray(len(text))
        for start, end, type in found:
            if type not in _NAMES:
                settled[len(lead) + start : len(lead) + end] = b"\1" * (end - start)

        reading = self._model.read(lead + text, settled)
        judge = _Judge(lead + text, reading, settled, bool(_FRAGMENT.fullmatch(text)))
        claims = []
        for start, end, type in [*judge.values(), *judge.addresses(), *judge.names()]:
            if end > len(lead):
                claims.append(Claim(max(start - len(lead), 0), end - len(lead), type, Rank.MODEL))
        return claims


class _Judge:
    """Decides on one text. A run is a range of indexes of its words."""

    def __init__(self, text: str, reading: Reading, settled: bytearray, is_fragment: bool) -> None:
        self._text = text
        self._is_fragment = is_fragment
        self._words, self._odds = reading
        self._is_free = np.array([not settled[word.start] for word in self._words], bool)
        self._is_mark = np.array([not text[word.start].isalnum() for word in self._words], bool)

    def values(self) -> Iterator[Span]:
        """Yield the labelled values that no pattern has touched."""
        odds = self._sum(_VALUES)
        for run in self._runs(odds > VALUE_JOINS):
            if odds[run].mean() < VALUE_STARTS or not self._is_free[run].all():
                continue
            start, end, type = self._span(run, _VALUES)
            if type == "SECRET" and (rest := _REST_OF_SECRET.match(self._text, end)):
                end = rest.end()
            if _has_form(type, self._text[start:end]) or self._is_plain_secret(start, end, type):
                self._is_free[run] = False
                yield Span(start, end, type)

    def _is_plain_secret(self, start: int, end: int, type: str) -> bool:
        """A word or a number may be a secret too, right after its label."""
        if type != "SECRET" or end - start < 4 or not self._text[start:end].isalnum():
            return False
        return bool(_AFTER_SECRET_LABEL.search(self._text, max(start - _LONGEST_KEY, 0), start))

    def addresses(self) -> Iterator[Span]:
        """Yield the addresses. One may go beyond what a pattern found of it."""
        odds = self._odds["ADDRESS"]
        for run in self._runs(odds > ADDRESS_JOINS):
            span = self._span(run, ["ADDRESS"])
            is_likely = odds[run].mean() > VALUE_STARTS
            if is_likely and _has_form("ADDRESS", self._text[span.start : span.end]):
                self._is_free[run] = False
                yield span

    def names(self) -> Iterator[Span]:
        """Yield the people and places among the words that are left."""
        odds = self._sum(_NAMES)
        for run in self._possible_names(odds):
            if any(self._starts_name(index, odds[index]) for index in run):
                yield self._span(run, _NAMES)

    def _starts_name(self, index: int, odds: float) -> bool:
        word = self._text[self._words[index].start : self._words[index].end]
        if not any(map(str.isalpha, word)) or odds <= _odds_needed(word.lower()):
            return False
        is_one_letter = len(word) == 1 and not is_unspaced(word)
        if is_one_letter or (self._is_fragment and is_ordinary(word.lower())):
            return False
        if self._odds["PERSON"][index] > self._odds_to_start(index, word):
            return True
        return bool(odds > PLACE_STARTS) and not (word.islower() and is_ordinary(word))

    def _odds_to_start(self, index: int, word: str) -> float:
        """Return the odds of a person above which a word starts a name."""
        if is_unspaced(word):
            return UNSPACED_STARTS
        if self._is_fragment and is_ambiguous(word.lower()):
            return AMBIGUOUS_FRAGMENT_STARTS
        if self._is_fragment and word.islower():
            return LOWER_CASE_FRAGMENT_STARTS
        if word.islower() and self._text[0].isupper():
            return LOWER_CASE_STARTS
        start, end = self._words[index].start, self._words[index].end
        if word.istitle() and start == 0 and _SENTENCE_GOES_ON.match(self._text, end):
            return FIRST_WORD_STARTS
        return PERSON_STARTS

    def _possible_names(self, odds: NDArray[np.float32]) -> list[range]:
        runs: list[range] = []
        for index in np.flatnonzero((odds > NAME_JOINS) & self._is_free & ~self._is_mark).tolist():
            word = self._words[index]
            if odds[index] <= _odds_needed(self._text[word.start : word.end]):
                continue
            if runs and self._are_joined(runs[-1][-1], index):
                runs[-1] = range(runs[-1].start, index + 1)
            else:
                runs.append(range(index, index + 1))
        return runs

    def _are_joined(self, left: int, right: int) -> bool:
        start, end = self._words[left].end, self._words[right].start
        return _INSIDE_A_NAME.fullmatch(self._text, start, end) is not None

    def _sum(self, types: Sequence[str]) -> NDArray[np.float32]:
        total: NDArray[np.float32] = np.sum([self._odds[type] for type in types], axis=0)
        return total

    def _span(self, run: range, types: Sequence[str]) -> Span:
        """Return the run as a span of the likeliest of the types."""
        type = max(types, key=lambda each: self._odds[each][run].sum())
        return Span(self._words[run[0]].start, self._words[run[-1]].end, type)

    def _runs(self, is_chosen: NDArray[np.bool_]) -> Iterator[range]:
        """Yield the runs of chosen words, without marks at their edges."""
        edges = np.flatnonzero(np.diff(is_chosen, prepend=False, append=False)).tolist()
        for start, end in zip(edges[::2], edges[1::2], strict=True):
            inner = np.flatnonzero(~self._is_mark[start:end]).tolist()
            if inner:
                yield range(start + inner[0], start + inner[-1] + 1)


def _odds_needed(word: str) -> float:
    """Return the odds above which a word, as it is written, may be part of a name."""
    lower = word.lower()
    if lower in TITLES:
        return math.inf
    if is_ordinary(lower) or is_product(lower):
        return CAPITALISED_JOINS if word.istitle() else PLAIN_JOINS
    if is_unspaced(word):
        return UNSPACED_JOINS
    return NAME_JOINS


def _has_form(type: str, value: str) -> bool:
    digits = sum(map(str.isdigit, value))
    if type in _NUMBERS:
        return digits >= 4 or len(value.split()) >= 6  # it may be spelt out
    if type == "SECRET":  # it is dropped for good, so it must look like one
        return len(value) >= 4 and not _NO_SECRET.fullmatch(value)
    if type == "EMAIL":
        return len(value) >= 8
    if type == "ADDRESS":
        return digits > 0 and any(map(str.isalpha, value))
    return digits > 0
