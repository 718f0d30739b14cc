"""Find a person's identifiers as an erasure needs them: whole, and a name with its endings.

A spelling is either the name, or only close to it. What is close may be someone else's name, so it
is for an officer to judge.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from memwarden.redaction import endings
from memwarden.redaction.known import KnownValues, guess_type, is_one_name, is_word
from memwarden.redaction.lexicon import SUFFIXES, TITLES
from memwarden.redaction.spans import Claim, Rank, Span
from memwarden.redaction.text import LETTER, View, spelt_out, squash

_HANGUL, _KATAKANA, _HAN = "가-힣", "ァ-ヺー", "\u3400-\u9fff"
_UNSPACED = "\u0e01-\u0eff\u1000-\u109f\u1780-\u17d3"  # Thai, Lao, Burmese and Khmer
_WORD = re.compile(rf"(?:(?![{_HANGUL}{_UNSPACED}]){LETTER})+")
_GAP = re.compile(r"\s{1,3}|[-']|\. ?")
_HANGUL_RUN = re.compile(f"[{_HANGUL}]*")
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]*")
_KATAKANA_RUN = re.compile(f"[{_KATAKANA}]*")
_HAN_RUN = re.compile(f"[{_HAN}]*")
_THAI_SYLLABLE_GOES_ON = re.compile("[\u0e30-\u0e3a\u0e47-\u0e4e]")
_LONGEST_ENDING = 6
_SHORTEST_UNSPACED_NAME = 5  # a shorter one lies inside many words


class _Match(NamedTuple):
    start: int
    end: int
    certain: bool


class InflectedValues(KnownValues):
    """A strict set whose names match with their endings too.

    `is_someone_else` is asked about each spelling that is longer than a name, and overrules the
    grammar: Александра Иванова is a case of Александр Иванов, unless she is a customer herself.
    """

    def __init__(self, identifiers: Iterable[str], is_someone_else: Callable[[str], bool]) -> None:
        super().__init__(strict=True)
        self._is_someone_else = is_someone_else
        self._spaced: list[list[str]] = []
        self._stems: list[list[str]] = []
        self._unspaced: list[tuple[re.Pattern[str], Callable[[re.Match[str]], _Match]]] = []
        self._whole = KnownValues(strict=True)  # all but the names that may lie inside longer ones
        for identifier in identifiers:
            self.add(identifier)
            self._learn(View(identifier).text.strip())

    def claims(self, plain: str) -> Iterator[Claim]:
        """The matches in the text of a `View`."""
        yield from self._whole.claims(plain)
        for match in self._matches(plain):
            if match.certain:
                yield Claim(match.start, match.end, "PERSON", Rank.KNOWN)

    def close(self, text: str) -> list[Span]:
        """The spellings that are near a name, and that `find` does not touch."""
        view = View(text)
        found = self.find(text)
        spans = set()
        for match in self._matches(view.text):
            start, end = view.original(match.start, match.end)
            if not any(span.start < end and start < span.end for span in found):
                spans.add(Span(start, end, "PERSON"))
        return sorted(spans)

    def _learn(self, identifier: str) -> None:
        letters = "".join(identifier.split())
        if len(letters) > 1 and _KATAKANA_RUN.fullmatch(letters):
            self._learn_unspaced(letters, _in_katakana)
            return
        if len(letters) > 1 and _HAN_RUN.fullmatch(letters):
            self._learn_unspaced(letters, self._in_han)
            if len(words := identifier.split()) == 2:
                self._learn_unspaced(words[1] + words[0], self._in_han)
            return
        self._whole.add(identifier)
        if len(letters) > 1 and _HANGUL_RUN.fullmatch(letters):
            self._learn_unspaced(letters, self._in_hangul)
        elif len(letters) > 1 and _UNSPACED_RUN.fullmatch(letters):
            self._learn_unspaced(letters, _in_unspaced_script)
        elif guess_type(identifier) == "PERSON":
            self._learn_spaced(identifier)

    def _learn_unspaced(self, letters: str, judge: Callable[[re.Match[str]], _Match]) -> None:
        self._unspaced.append((re.compile(r"[\s・·._-]{0,3}".join(letters)), judge))

    def _learn_spaced(self, identifier: str) -> None:
        surname, _, given = identifier.partition(",")
        if squash(given) not in SUFFIXES:
            identifier = f"{given} {surname}"
        for form in (identifier, spelt_out(identifier)):
            name = []
            for word in map(squash, _WORD.findall(form)):
                if word and word not in TITLES and word not in SUFFIXES:
                    name.append(word)
            if not name or name in self._spaced or (len(name) == 1 and is_word(name[0])):
                continue
            self._spaced.append(name)
            self._stems.append([endings.stem(word) for word in name])

    def _might_be_in(self, letters: str) -> bool:
        if super()._might_be_in(letters):
            return True
        return any(all(map(letters.__contains__, stems)) for stems in self._stems)

    def _matches(self, text: str) -> Iterator[_Match]:
        for pattern, judge in self._unspaced:
            yield from map(judge, pattern.finditer(text))
        if not self._spaced:
            return
        found = list(_WORD.finditer(text))
        words = [squash(match[0]) for match in found]
        readings = [words]
        if not text.isascii():
            readings.append([squash(spelt_out(match[0])) for match in found])
        for name in self._spaced:
            for reading in readings:
                yield from self._spaced_matches(name, text, found, reading)

    def _spaced_matches(
        self, name: list[str], text: str, found: list[re.Match[str]], words: list[str]
    ) -> Iterator[_Match]:
        for first in range(len(words) - len(name) + 1):
            if name[0][:2] not in words[first][:4] and name[-1][:2] not in words[first][:2]:
                continue
            here, spelt = found[first : first + len(name)], words[first : first + len(name)]
            start, end = here[0].start(), here[-1].end()
            if not _are_adjacent(text, here):
                continue
            if self._is_name(name, text, here, spelt):
                yield _Match(start, end, True)
                continue
            if here[0][0].islower() or here[-1][0].islower():
                continue
            if _is_near(name, spelt) or _is_near(name[::-1], spelt):
                yield _with_hyphenated(text, start, end)

    def _is_name(
        self, name: list[str], text: str, here: list[re.Match[str]], spelt: list[str]
    ) -> bool:
        start, end = here[0].start(), here[-1].end()
        if len(name) > 1 and not is_one_name(frozenset(["given"]), text, here, spelt):
            return False
        if spelt == name:  # only the change of script is new here: "Jonas Weigel이"
            return text[start - 1 : start].isalpha() or text[end : end + 1].isalpha()
        if all(map(is_word, spelt)) and text[start].islower():
            return False
        if not endings.is_inflected(name, spelt, text[end : end + 60]):
            return False
        return not self._is_someone_else(text[start:end])

    def _in_hangul(self, match: re.Match[str]) -> _Match:
        text = match.string
        start, end = _whole_run(_HANGUL_RUN, match)
        ending = text[match.end() : end]
        if start < match.start() or not endings.KOREAN_ENDING.fullmatch(ending):
            return _Match(start, end, False)
        if len(match[0]) < 3 and ending.startswith(endings.ENDS_KOREAN_NAMES) and len(ending) == 1:
            return _Match(start, end, False)
        longer = text[start : match.end() + 1]
        return _Match(start, end, not (ending and self._is_someone_else(longer)))

    def _in_han(self, match: re.Match[str]) -> _Match:
        """Nothing marks where a name ends, so it counts unless there is a sign of a longer one."""
        text = match.string
        start, end = match.span()
        last = min(_whole_run(_HAN_RUN, match)[1], end + 2)
        for longer in range(end + 1, last + 1):
            if self._is_someone_else(text[start:longer]):
                return _Match(start, longer, False)
        goes_on = len(match[0]) == 2 and endings.ENDS_HAN_NAMES.match(text, end)
        if goes_on or text.startswith(endings.ENDS_JAPANESE_NAMES, end):
            return _Match(start, end + 1, False)
        return _Match(start, end, True)


def _in_katakana(match: re.Match[str]) -> _Match:
    start, end = _whole_run(_KATAKANA_RUN, match)
    return _Match(start, end, (start, end) == match.span())


def _in_unspaced_script(match: re.Match[str]) -> _Match:
    goes_on = _THAI_SYLLABLE_GOES_ON.match(match.string, match.end())
    if len(match[0]) >= _SHORTEST_UNSPACED_NAME and not goes_on:
        return _Match(match.start(), match.end(), True)
    return _Match(*_whole_run(_UNSPACED_RUN, match), False)


def _whole_run(run: re.Pattern[str], match: re.Match[str]) -> tuple[int, int]:
    """A match with the letters of the same script that touch it, up to 30 on each side."""
    text = match.string
    before = run.findall(text[max(match.start() - 30, 0) : match.start()][::-1])[0]
    after = run.findall(text[match.end() : match.end() + 30])[0]
    return match.start() - len(before), match.end() + len(after)


def _are_adjacent(text: str, words: list[re.Match[str]]) -> bool:
    return all(_GAP.fullmatch(text, left.end(), right.start()) for left, right in pairwise(words))


def _is_near(name: list[str], words: list[str]) -> bool:
    """Whether each word starts as the name's does, and is not much longer."""
    if len(name) == 1 and is_word(words[0]):
        return False
    for base, word in zip(name, words, strict=True):
        stem = base[: max(3, len(base) - 2)]
        similar = word.startswith(stem) and len(word) <= len(base) + _LONGEST_ENDING
        if not similar and not endings.is_declined([base], [word]):
            return False
    return True


def _with_hyphenated(text: str, start: int, end: int) -> _Match:
    before = re.search(r"\w+-$", text[max(start - 30, 0) : start])
    after = re.match(r"-\w+", text[end : end + 30])
    if before:
        start -= len(before[0])
    if after:
        end += len(after[0])
    return _Match(start, end, False)
