"""The one place where users' files are read. Everything streams, and no error repeats a value from the file."""

from memwarden.gateway.files.memories import read_memories
from memwarden.gateway.files.officer import read_requests
from memwarden.gateway.files.options import ReadOptions, Row
from memwarden.gateway.files.prose import paragraphs, read_texts
from memwarden.gateway.files.text import TextReader, open_text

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
