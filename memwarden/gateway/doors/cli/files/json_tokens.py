"""The tokens of a JSON document, cut by ijson's lexer, each with its line."""

from collections import deque
from contextlib import suppress

from ijson import IncompleteJSONError
from ijson.backends.python import Lexer

from memwarden.errors import Invalid
from memwarden.gateway.doors.cli.files.options import MAX_ROW, TOO_LONG
from memwarden.gateway.doors.cli.files.text import LINE_ENDS, TextReader

_IGNORED = ("\ufeff", "\x1a")  # a byte-order mark where files were joined, and DOS's end mark


class Tokens:
    """Reads one token ahead. `line` is the line of that token."""

    def __init__(self, reader: TextReader) -> None:
        self.line = reader.line
        self._reader = reader
        self._start_lexer()

    def _start_lexer(self) -> None:
        self._waiting: deque[tuple[str, bool]] = deque()  # each token, and whether space precedes
        self._lexer = Lexer(self)
        self._token_end = 0
        self._since_token = 0  # characters
        self._line_ended = True

    def send(self, lexeme: tuple[int, str]) -> None:
        """The lexer hands over each token here, with its offset."""
        offset, token = lexeme
        if token not in _IGNORED:
            self._waiting.append((token, offset > self._token_end))
        self._token_end = offset + len(token or "")
        self._since_token = 0

    def peek(self) -> str:
        """The next token, without consuming it. Empty at the end of the file."""
        while not self._waiting:
            self.line = self._reader.line
            piece = self._reader.read_piece()
            if not piece:
                return ""
            self._feed(piece)
        return self._waiting[0][0]

    def take(self) -> str:
        """Consume the next token."""
        token = self.peek()
        if token:
            self._waiting.popleft()
        return token

    def follows_space(self) -> bool:
        """Whether white space parts the next token from the one before."""
        return bool(self.peek()) and self._waiting[0][1]

    def skip_line(self) -> None:
        """Drop the rest of the line, which need not be JSON."""
        if not self._line_ended:
            self._reader.read_line(0)
        self.close()
        self._start_lexer()

    def close(self) -> None:
        """Stop the lexer, even inside a string."""
        with suppress(IncompleteJSONError):
            self._lexer.close()

    def _feed(self, piece: str) -> None:
        self._line_ended = piece.endswith(LINE_ENDS)
        if self._since_token > MAX_ROW and '"' not in piece and "\\" not in piece:
            piece = piece[:1]  # the lexer holds a whole string, and this one is too long already
        self._since_token += len(piece)
        if self._since_token > 2 * MAX_ROW:
            raise Invalid(f"line {self.line}: {TOO_LONG}")
        self._lexer.send(piece)
