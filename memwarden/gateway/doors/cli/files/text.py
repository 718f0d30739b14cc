"""Opening a text file, and reading it line by line without holding all of a long line."""

import io
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from memwarden.decoding import decode_stream
from memwarden.errors import Invalid
from memwarden.gateway.doors.cli.files.options import Notify

LINE_ENDS = ("\n", "\r")
_CHUNK_BYTES = 64 * 1024
_OTHER_FILE_TYPES = {
    b"PK\x03\x04": "a spreadsheet or a zip archive that cannot be read here; "
    "save it as CSV or text, or unpack it",
    b"\xd0\xcf\x11\xe0": "an Excel or Word file; save it as CSV or text",
    b"\x1f\x8b": "compressed with gzip; unpack it first",
    b"%PDF-": "a PDF; save it as text",
    b"SQLite format 3\0": "a database; export it as CSV or JSON",
}


class TextReader:
    """A file's text, with its line ends as written.

    `line` is the number of the line that is read next. `bytes_read` drives a progress bar.
    """

    def __init__(
        self, stream: BinaryIO, encoding: str | None = None, notify: Notify | None = None
    ) -> None:
        if encoding is not None:
            _check_encoding(encoding)
        self.bytes_read = 0
        self.line = 1
        self._pieces = _split_lines(decode_stream(self._chunks(stream), encoding, notify))

    def read_piece(self) -> str:
        """The next line, or the next piece of a long one. Empty at the end of the file."""
        piece = next(self._pieces, "")
        if piece.endswith(LINE_ENDS):
            self.line += 1
        return piece

    def read_line(self, limit: int) -> str:
        """The next line. Of one longer than `limit`, only enough is kept to show that it is."""
        line = ""
        for piece in iter(self.read_piece, ""):
            if len(line) <= limit:
                line += piece
            if piece.endswith(LINE_ENDS):
                break
        return line

    def peek(self, size: int) -> str:
        """The next `size` characters, or fewer at the end, without consuming them."""
        ahead = []
        length = 0
        for piece in self._pieces:
            ahead.append(piece)
            length += len(piece)
            if length >= size:
                break
        self._pieces = chain(ahead, self._pieces)
        return "".join(ahead)[:size]

    def _chunks(self, stream: BinaryIO) -> Iterator[bytes]:
        read = getattr(stream, "read1", stream.read)  # read1 does not wait for a pipe to fill
        while True:
            try:
                chunk = read(_CHUNK_BYTES)
            except OSError as error:
                raise Invalid(f"the file cannot be read: {error.strerror}") from None
            if not chunk:
                return
            if self.bytes_read == 0:
                _check_file_type(chunk)
            self.bytes_read += len(chunk)
            yield chunk


@contextmanager
def open_text(
    path: Path | None, encoding: str | None = None, notify: Notify | None = None
) -> Iterator[TextReader]:
    """Read a file, or standard input if `path` is None. A byte-order mark outranks `encoding`."""
    with ExitStack() as stack:
        if path is None:
            reader = TextReader(sys.stdin.buffer, encoding, notify)
        else:
            reader = TextReader(stack.enter_context(_open(path)), encoding, notify)
            reader.peek(1)  # refuse a binary file before the caller starts any work
        yield reader


def _split_lines(texts: Iterator[str]) -> Iterator[str]:
    newlines = io.IncrementalNewlineDecoder(None, translate=False)  # keeps CR LF together
    for text in texts:
        yield from io.StringIO(newlines.decode(text), newline="")
    yield from io.StringIO(newlines.decode("", final=True), newline="")


def _check_encoding(encoding: str) -> None:
    try:
        "a".encode(encoding)
    except (LookupError, ValueError):
        raise Invalid(
            "--encoding must name a text encoding, such as utf-8, utf-16 or windows-1252"
        ) from None


def _check_file_type(start: bytes) -> None:
    for signature, description in _OTHER_FILE_TYPES.items():
        if start.startswith(signature):
            raise Invalid(f"the file is {description}")


def _open(path: Path) -> BinaryIO:
    try:
        if path.is_dir():
            raise Invalid(f"{path} is a folder; name a file in it")
        return path.open("rb")
    except FileNotFoundError:
        raise Invalid(f"there is no file {path}; check the name and the current folder") from None
    except OSError as error:
        raise Invalid(f"{path} cannot be opened: {error.strerror}") from None
