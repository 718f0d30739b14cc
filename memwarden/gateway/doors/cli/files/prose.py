"""The two inputs of `memwarden redact`: lines of JSON, and plain text."""

import re
from collections.abc import Iterator

from memwarden.gateway.doors.cli.files.documents import json_lines
from memwarden.gateway.doors.cli.files.options import Row
from memwarden.gateway.doors.cli.files.text import TextReader

# Where to cut, best first. Each matches up to the last such place.
_CUTS = tuple(
    re.compile(f"(?s).*{place}")
    for place in (
        r"(?:\n[ \t\r]*\n|\r\r(?=[^\n]))",  # a blank line
        r"(?:\n|\r(?=[^\n]))",
        r"(?:[a-z]{4}[.!?] |。|\", ?(?=\")|\}, ?)",  # the end of a sentence or of a JSON value
        r"[a-z]\s(?=[a-z])",  # a space that is not inside a number or a capitalised name
        r"\s(?=[^\n])",
        r"[,;<>\"]",
    )
)


def read_texts(reader: TextReader) -> Iterator[Row]:
    """A row with the field `text` for each line that is not blank, as soon as it is complete."""
    for record in json_lines(reader):
        text = record.values.get("text")
        if isinstance(text, str):
            yield Row(record.line, {"text": text}, None, "", reader.bytes_read)
        else:
            error = record.error or 'the line has no string "text"; write it as {"text": "..."}'
            yield Row(record.line, None, error, "", reader.bytes_read)


def paragraphs(reader: TextReader, size: int) -> Iterator[str]:
    """Pieces of at most `size` characters, cut where a value is least likely to lie.

    They join back to the input. The cuts depend on the text alone, and not on how a pipe
    delivers it, so a piece waits until it is full.
    """
    window = ""
    for piece in iter(reader.read_piece, ""):
        window += piece
        while len(window) > size:
            end = _best_cut(window, size)
            yield window[:end]
            window = window[end:]
    if window:
        yield window


def _best_cut(window: str, size: int) -> int:
    for cut in _CUTS:
        found = cut.match(window, 0, size)
        if found:
            return found.end()
    return size
