"""Runs the built-in model over a text of any length, a window at a time."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from memwarden.inference.layers import TrainedLayers
from memwarden.inference.pieces import END, START, Reader, Word
from memwarden.redaction.blobs import without_blobs

LAYERS_FILE = Path(__file__).with_name("layers.safetensors")
# In pieces. With its context on both sides, a window fits the 128 that the model can read.
_WINDOW = 88
_CONTEXT = 14
_SENTENCE_ENDS = frozenset(".!?。")


class Reading(NamedTuple):
    """The words of a text, and by label the odds of each. A word that was not read has zeros."""

    words: list[Word]
    odds: dict[str, NDArray[np.float32]]


class _Window(NamedTuple):
    """Indexes of words. It judges those from `start` to `end`, and the others are context."""

    context_start: int
    start: int
    end: int
    context_end: int


class Model:
    """The trained layers with their vocabulary. Thread-safe."""

    def __init__(self, base: str | None = None) -> None:
        self._layers = TrainedLayers(LAYERS_FILE, base)
        self._reader = Reader(self._layers.tokenizer_file)

    def read(self, text: str, settled: bytearray) -> Reading:
        """Read a text. A window is passed over if all its words are `settled` characters."""
        words = self._reader.words(without_blobs(text))
        odds = np.zeros((len(words), len(self._layers.labels)), np.float32)
        for window in _windows(text, words):
            own = words[window.start : window.end]
            if not any(text[word.start].isalnum() and not settled[word.start] for word in own):
                continue
            row = words[window.context_start : window.context_end]
            if not any(text[word.start].isalpha() for word in row):
                continue  # no word says what these numbers are
            skipped = window.start - window.context_start
            odds[window.start : window.end] = self._odds(row)[skipped : skipped + len(own)]
        return Reading(words, dict(zip(self._layers.labels, odds.T, strict=True)))

    def _odds(self, row: list[Word]) -> NDArray[np.float32]:
        """Return for each word the mean odds of its pieces."""
        pieces, shapes, firsts = [START], [0], []
        for word in row:
            firsts.append(len(pieces))
            pieces += word.pieces
            shapes += word.shapes
        odds = self._layers.run([*pieces, END], [*shapes, 0])
        sums: NDArray[np.float32] = np.add.reduceat(odds[:-1], firsts)
        sums /= sums.sum(axis=1, keepdims=True)
        return sums


def _windows(text: str, words: list[Word]) -> Iterator[_Window]:
    """Cut the words into windows, between lines or sentences where that is possible."""
    start = 0
    while start < len(words):
        end = _reach(words, start, _WINDOW)
        context_end = end
        if end < len(words):
            latter_half = range(end, (start + end) // 2, -1)
            breaks = [index for index in latter_half if _opens_sentence(text, words, index)]
            if breaks:
                end = context_end = breaks[0]
            else:
                context_end = _reach(words, end, _CONTEXT)
        context_start = start
        if start and not _follows_statement(text, words, start):
            context_start = _reach_back(words, start, _CONTEXT)
        yield _Window(context_start, start, end, context_end)
        start = end


def _reach(words: list[Word], index: int, pieces: int) -> int:
    while index < len(words) and len(words[index].pieces) <= pieces:
        pieces -= len(words[index].pieces)
        index += 1
    return index


def _reach_back(words: list[Word], index: int, pieces: int) -> int:
    while index and len(words[index - 1].pieces) <= pieces:
        index -= 1
        pieces -= len(words[index].pieces)
    return index


def _follows_statement(text: str, words: list[Word], index: int) -> bool:
    """After a question or a heading, the next words may be its answer."""
    return text[words[index - 1].start] in ".!。" and _opens_sentence(text, words, index)


def _opens_sentence(text: str, words: list[Word], index: int) -> bool:
    previous = words[index - 1]
    gap = text[previous.end : words[index].start]
    if "\n" in gap:
        return True
    if text[previous.start] not in _SENTENCE_ENDS:
        return False
    if text[previous.start] != ".":
        return True
    before = words[index - 2]
    return gap != "" and before.end - before.start > 4  # not "Dr." or an initial
