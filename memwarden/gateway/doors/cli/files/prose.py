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
    """One row, with the field `text`, for each line that is not blank, as soon as the line is complete."""
    for record in json_lines(reader):
        if isinstance(text := record.values.get("text"), str):
            yield Row(record.line, {"text": text}, None, "", reader.bytes_read)
        else:
            error = record.error or 'the line has no string "text"; write it as {"text": "..."}'
            yield Row(record.line, None, error, "", reader.bytes_read)


def paragraphs(reader: TextReader, size: int) -> Iterator[str]:
    """Pieces of at most `size` characters that join back to the input, cut where a value is least likely to lie.

    The cuts depend on the text alone, not on how a pipe delivers it, so a piece waits until it is full.
    """
    while window := reader.peek(size + 1):
        end = len(window)
        if end > size:
            end = next(
                (found.end() for cut in _CUTS if (found := cut.match(window, 0, size))), size
            )
        yield reader.read(end)
