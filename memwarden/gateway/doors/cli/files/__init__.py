"""The one place where users' files are read. No error repeats a value from the file."""

from memwarden.gateway.doors.cli.files.memories import read_memories
from memwarden.gateway.doors.cli.files.officer import read_requests
from memwarden.gateway.doors.cli.files.options import ReadOptions, Row
from memwarden.gateway.doors.cli.files.prose import paragraphs, read_texts
from memwarden.gateway.doors.cli.files.text import TextReader, open_text

__all__ = [
    "ReadOptions",
    "Row",
    "TextReader",
    "open_text",
    "paragraphs",
    "read_memories",
    "read_requests",
    "read_texts",
]
