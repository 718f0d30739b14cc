"""Detection in a text that arrives in pieces, in bounded memory.

Each piece gets the context that the whole text would give: the header of the table that it is in,
the text on either side, and recent values.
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

_BEHIND = 1000  # characters of context before a piece
_AHEAD = 500  # and after it
_REMEMBERED = 10_000  # at least this many of the latest values are kept, and at most twice as many


def find_in_pieces(
    detector: Detector, pieces: Iterable[str], rules: PiiRules
) -> Iterator[tuple[str, list[Span]]]:
    """Yield the text in pieces, each with its spans. A cut inside a value moves to its start."""
    older = KnownValues()
    newer = KnownValues()
    context = ""
    held_back = ""
    for piece, following in pairwise(chain(pieces, [""])):
        text = context + held_back + piece
        start = len(context)
        found = detector.find([text + following[:_AHEAD]], rules, known=[older, newer])[0]
        cut = _safe_cut(found, start, len(text))
        spans = _clip(found, start, cut)

        finished = text[start:cut]
        held_back = text[cut:]
        context = _context(text[:cut])
        for span in spans:
            if len(newer) >= _REMEMBERED:
                older = newer
                newer = KnownValues()
            newer.add(finished[span.start : span.end], span.type)
        yield finished, spans


def _safe_cut(spans: list[Span], start: int, end: int) -> int:
    """Return `end`, or the start of a span that crosses it."""
    for span in spans:
        if start < span.start < end < span.end:
            return span.start
    return end


def _clip(spans: list[Span], start: int, end: int) -> list[Span]:
    """Return the parts of the spans between `start` and `end`, counted from `start`."""
    clipped = []
    for span in spans:
        first = max(span.start, start)
        last = min(span.end, end)
        if first < last:
            clipped.append(Span(first - start, last - start, span.type))
    return clipped


def _context(text: str) -> str:
    """Return the end of a text, from a line's start if one is near, under its table's header."""
    if len(text) <= _BEHIND:
        return text
    start = len(text) - _BEHIND
    line_break = re.search(r"[\r\n]", text[start:])
    if line_break and line_break.start() < _BEHIND // 2:
        start += line_break.start()
    header = last_header(View(text[:start]).text)
    return f"{header}\n{text[start:]}"
