"""Detection in a text that arrives in pieces, with the context that the whole text would give and in bounded memory.

Each piece is read together with the header of the table it is in, the text on either side, and recent values.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise

from memwarden.model import PiiRules
from memwarden.redaction.detector import Detector
from memwarden.redaction.fields import last_header
from memwarden.redaction.known import KnownValues
from memwarden.redaction.spans import Span
from memwarden.redaction.text import View

_BEHIND, _AHEAD = 1000, 500  # characters
_REMEMBERED = 10_000  # the latest distinct values that are certain to be kept; twice as many at most


def find_in_pieces(detector: Detector, pieces: Iterable[str], rules: PiiRules) -> Iterator[tuple[str, list[Span]]]:
    """The same text in pieces, each with its spans. A cut that falls inside a value moves to its start."""
    older, newer = KnownValues(), KnownValues()
    before = held = ""
    for piece, following in pairwise(chain(pieces, [""])):
        text = before + held + piece
        start, end = len(before), len(text)
        found = detector.find([text + following[:_AHEAD]], rules, known=[older, newer])[0]
        cut = next((span.start for span in found if start < span.start < end < span.end), end)
        spans = [
            Span(max(span.start, start) - start, min(span.end, cut) - start, span.type)
            for span in found
            if max(span.start, start) < min(span.end, cut)
        ]
        done, held, before = text[start:cut], text[cut:], _context(text[:cut])
        for span in spans:
            if len(newer) >= _REMEMBERED:
                older, newer = newer, KnownValues()
            newer.add(done[span.start : span.end], span.type)
        yield done, spans


def _context(text: str) -> str:
    """The end of a text, from the start of a line if one is near, under the header that is in force there."""
    if len(text) <= _BEHIND:
        return text
    edge = len(text) - _BEHIND
    line = re.search(r"[\r\n]", text[edge:])
    start = edge + line.start() if line and line.start() < _BEHIND // 2 else edge
    return f"{last_header(View(text[:start]).text)}\n{text[start:]}"
