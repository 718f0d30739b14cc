"""Text as the model reads it: words, their pieces, and the shape of each word.

The vocabulary knows "Maria" and "help", but cuts "MARIA" and "HELP" into crumbs. So a word is read
in the letter case that gives the fewest pieces, and its real case goes to the model as a shape.
The shape also says what came before the word, because the vocabulary has no line break.

The trained layers depend on every detail here. After a change, train them again.
"""

import json
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import regex
import tokenizers

START, END = 0, 2  # the pieces around every row
LONE_SPACE = 6  # the piece "▁"
UNKNOWN = 3
PIECES_A_WORD = 6

LOWER, TITLE, UPPER, MIXED, DIGITS, CODE, CASELESS = range(7)
AFTER_SPACE, GLUED, AFTER_BREAK, INSIDE_WORD = range(4)
SHAPES = 7 * 4

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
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


class Reader:
    """Splits text into words with the tokenizer.json of the base model."""

    def __init__(self, path: Path) -> None:
        tokenizers.set_max_threads(1)
        description = json.loads(path.read_text(encoding="utf-8"))
        description.update(padding=None, truncation=None)
        self._tokenizer = tokenizers.Tokenizer.from_str(json.dumps(description)).compile()
        self._spelling = lru_cache(maxsize=50_000)(self._best_spelling)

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
        ids = self._tokenizer.encode(text, add_special_tokens=False).ids
        return tuple(piece for piece in ids if piece != LONE_SPACE) or (UNKNOWN,)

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
            for piece in self._encode(run[position:]):
                spelt = self._tokenizer.id_to_token(piece).removeprefix("▁")
                fits = run.startswith(spelt, position)
                end = position + (len(spelt) if fits else 1)
                yield Word(offset + position, offset + end, (piece,), (CASELESS * 4 + gap,))
                position, gap = end, GLUED
                if not fits or position == len(run):
                    break  # an unknown or normalised character: read the rest anew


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
