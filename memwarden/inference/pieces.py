"""Text as the model reads it: words, their pieces, and the shape of each word.

The vocabulary knows "Maria" and "help", but cuts "MARIA" and "HELP" into crumbs. So a word is read
in the letter case that gives the fewest pieces, and its real case goes to the model as a shape.
The shape also says what came before the word, because the vocabulary has no line break.

The trained layers depend on every detail here. After a change, train them again.
"""

import json
import math
import unicodedata
from array import array
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import regex

START, END = 0, 2  # the pieces around every row
LONE_SPACE = 6  # the piece "▁"
UNKNOWN = 3
_WORD_START = "▁"
_LONGEST_PIECE = 16
_UNKNOWN_PENALTY = 10
PIECES_A_WORD = 6

LOWER, TITLE, UPPER, MIXED, DIGITS, CODE, CASELESS = range(7)
AFTER_SPACE, GLUED, AFTER_BREAK, INSIDE_WORD = range(4)
SHAPES = 7 * 4

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_UNSPACED_LETTER = regex.compile(f"[{_UNSPACED}]")
_WORD = regex.compile(
    rf"(?P<unspaced>[{_UNSPACED}]{{1,64}})|[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]+|(\S)\2*",
    regex.VERSION1,
)


class Word(NamedTuple):
    """The unit that gets a label. In a script without spaces it is a single piece."""

    start: int
    end: int
    pieces: tuple[int, ...]
    shapes: tuple[int, ...]


class Vocabulary:
    """The unigram model in a tokenizer.json, which cuts a word into its likeliest pieces.

    The `tokenizers` library gives the same pieces, but holds this vocabulary in 300 MB.
    """

    def __init__(self, path: Path) -> None:
        entries = json.loads(path.read_bytes())["model"]["vocab"]
        self._ids = {entry[0]: index for index, entry in enumerate(entries)}
        self._scores = array("d", [entry[1] for entry in entries])
        self._unknown_score = min(self._scores) - _UNKNOWN_PENALTY

    def cut(self, word: str) -> list[tuple[int, str]]:
        """Return the id and the spelling of each piece."""
        text = _WORD_START + unicodedata.normalize("NFKC", word).replace(" ", "")
        best = [0.0] + [-math.inf] * len(text)  # the score of the best way to each position
        steps = [(0, UNKNOWN)] * len(best)  # where its last piece starts, and that piece
        for start in range(len(text)):
            for end in range(start + 1, min(start + _LONGEST_PIECE, len(text)) + 1):
                piece = self._ids.get(text[start:end])
                if piece is not None:
                    score = best[start] + self._scores[piece]
                elif end == start + 1:
                    piece, score = UNKNOWN, best[start] + self._unknown_score
                else:
                    continue
                if score > best[end]:
                    best[end], steps[end] = score, (start, piece)
        return _pieces_along(steps, text)


def _pieces_along(steps: list[tuple[int, int]], text: str) -> list[tuple[int, str]]:
    pieces: list[tuple[int, str]] = []
    end = len(text)
    while end:
        start, piece = steps[end]
        if piece != LONE_SPACE:
            pieces.append((piece, text[start:end].removeprefix(_WORD_START)))
        end = start
    return pieces[::-1] or [(UNKNOWN, "")]


class Reader:
    """Splits text into words with the tokenizer.json of the base model. Thread-safe."""

    def __init__(self, path: Path) -> None:
        self._vocabulary = Vocabulary(path)
        self._spelling = lru_cache(maxsize=20_000)(self._best_spelling)

    def words(self, text: str) -> list[Word]:
        """The words and marks of `text`, in order."""
        words: list[Word] = []
        position = 0
        for match in _WORD.finditer(text):
            gap = _gap(text[position : match.start()], first=not words)
            position = match.end()
            if match["unspaced"]:
                words += self._unspaced(match[0], match.start(), gap)
                continue
            pieces, case = self._spelling(match[0][:48])
            shapes = (case * 4 + gap,) + (case * 4 + INSIDE_WORD,) * (len(pieces) - 1)
            words.append(Word(match.start(), match.end(), pieces, shapes))
        return words

    def _encode(self, text: str) -> tuple[int, ...]:
        ids: list[int] = []
        for piece, _ in self._vocabulary.cut(text):
            if piece != UNKNOWN or ids[-1:] != [UNKNOWN]:  # unknown characters in a row are one
                ids.append(piece)
        return tuple(ids)

    def _best_spelling(self, word: str) -> tuple[tuple[int, ...], int]:
        case = _case(word)
        if not word[0].isalnum():
            return self._encode(word[0])[:1], case
        spellings = [word]
        if case in (LOWER, UPPER) and len(word) > 1:
            spellings = [word.lower(), word.capitalize(), word]
        shortest = min(map(self._encode, spellings), key=len)
        return shortest[:PIECES_A_WORD], case

    def _unspaced(self, run: str, offset: int, gap: int) -> Iterator[Word]:
        position = 0
        while position < len(run):
            for piece, spelt in self._vocabulary.cut(run[position:]):
                fits = spelt != "" and run.startswith(spelt, position)
                end = position + (len(spelt) if fits else 1)
                yield Word(offset + position, offset + end, (piece,), (CASELESS * 4 + gap,))
                position, gap = end, GLUED
                if not fits or position == len(run):
                    break  # a normalised character: read the rest anew


def is_unspaced(word: str) -> bool:
    """Return whether a word is in a script that is written without spaces."""
    return _UNSPACED_LETTER.match(word) is not None


def _gap(between: str, first: bool) -> int:
    if first or "\n" in between:
        return AFTER_BREAK
    if between:
        return AFTER_SPACE
    return GLUED


def _case(word: str) -> int:
    if word.isdigit():
        return DIGITS
    if any(character.isdigit() for character in word):
        return CODE
    if word.islower():
        return LOWER
    if word.istitle():
        return TITLE
    if word.isupper():
        return UPPER
    if word.lower() != word:
        return MIXED
    return CASELESS
