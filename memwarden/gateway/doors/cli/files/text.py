"""A streaming text reader that holds a bounded part of its file, however long a line is."""

import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from memwarden.errors import Invalid
from memwarden.gateway.doors.cli.files.decoding import check_encoding, decode
from memwarden.gateway.doors.cli.files.options import Notify

_CHUNK = 64 * 1024
_LINE_END = re.compile("[\r\n]")


class TextReader:
    """Decoded text with its line ends as written. `bytes_read` drives a progress bar."""

    def __init__(
        self, stream: BinaryIO, encoding: str | None = None, notify: Notify | None = None
    ) -> None:
        if encoding is not None:
            check_encoding(encoding)
        self.bytes_read = 0
        self._pieces = decode(self._chunks(stream), encoding, notify)
        self._buffer = ""
        self._at = 0  # the first unread character of the buffer
        self._counted = 0  # line ends before this character are in `_line`
        self._line = 1
        self._after_return = False

    @property
    def line(self) -> int:
        """The number of the line that the next character is on."""
        if text := self._buffer[self._counted : self._at]:
            self._line += text.count("\n") + text.count("\r") - text.count("\r\n")
            self._line -= self._after_return and text[0] == "\n"
            self._after_return, self._counted = text[-1] == "\r", self._at
        return self._line

    def peek(self, size: int = 1) -> str:
        """The next `size` characters, or fewer at the end, without consuming them."""
        while len(self._buffer) - self._at < size and self._fill():
            pass
        return self._buffer[self._at : self._at + size]

    def read(self, size: int) -> str:
        """Up to `size` characters. Waits only if none has arrived; empty at the end."""
        self.peek()
        text = self._buffer[self._at : self._at + size]
        self._at += len(text)
        return text

    def until(self, stop: re.Pattern[str], limit: int) -> tuple[str, str]:
        """Consume through the next character that `stop` matches; return the text before it, and it ("" at the end).

        Only `limit` + 1 characters of the text are kept, so that the caller can tell that it was too long.
        """
        parts, room = [], limit + 1
        while self._at < len(self._buffer) or self._fill():
            found = stop.search(self._buffer, self._at)
            end = found.start() if found else len(self._buffer)
            if room > 0:
                parts.append(self._buffer[self._at : min(end, self._at + room)])
                room -= end - self._at
            self._at = end + bool(found)
            if found:
                return "".join(parts), found[0]
        return "".join(parts), ""

    def readline(self, limit: int) -> str:
        """Through the next CR or LF; empty at the end. What lies beyond `limit` + 1 characters is skipped."""
        return "".join(self.until(_LINE_END, limit))

    def skip(self, characters: str) -> str:
        """Consume a run of these characters, and return the next one without consuming it."""
        while (upcoming := self.peek()) and upcoming in characters:
            ahead = self._buffer[self._at : self._at + 256]
            self._at += len(ahead) - len(ahead.lstrip(characters))
        return upcoming

    def _chunks(self, stream: BinaryIO) -> Iterator[bytes]:
        read = getattr(
            stream, "read1", stream.read
        )  # read1 returns what a pipe has, and does not wait for more
        while chunk := read(_CHUNK):
            self.bytes_read += len(chunk)
            yield chunk

    def _fill(self) -> bool:
        try:
            piece = next(filter(None, self._pieces), "")
        except UnicodeError:
            self._at = len(self._buffer)
            raise Invalid(
                f"line {self.line}: the file is damaged here, mixes encodings or has another one than expected; "
                "save it as UTF-8, or name its encoding with --encoding"
            ) from None
        except OSError as error:
            raise Invalid(f"the file cannot be read: {error.strerror}") from None
        self._line = self.line
        self._buffer, self._at, self._counted = self._buffer[self._at :] + piece, 0, 0
        return bool(piece)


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
            reader.peek()  # refuse a binary file before the caller starts any work
        yield reader


def _open(path: Path) -> BinaryIO:
    try:
        if path.is_dir():
            raise Invalid(f"{path} is a folder; name a file in it")
        return path.open("rb")
    except FileNotFoundError:
        raise Invalid(f"there is no file {path}; check the name and the current folder") from None
    except OSError as error:
        raise Invalid(f"{path} cannot be opened: {error.strerror}") from None
