"""Bytes to text. The encoding is told from the bytes; where they leave doubt, reading stops and asks for it."""

import codecs
import re
from collections.abc import Iterator
from itertools import chain

from memwarden.errors import Invalid
from memwarden.gateway.doors.cli.files.options import Notify

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),  # before UTF-16, whose mark it starts with
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)
_NOT_TEXT = {
    b"PK\x03\x04": "a spreadsheet or a zip archive that cannot be read here; save it as CSV or text, or unpack it",
    b"\xd0\xcf\x11\xe0": "an Excel or Word file; save it as CSV or text",
    b"\x1f\x8b": "compressed with gzip; unpack it first",
    b"%PDF-": "a PDF; save it as text",
    b"SQLite format 3\0": "a database; export it as CSV or JSON",
}
_ASSUMED = (
    "The file is not Unicode, so it is read as Windows-1252. In another encoding, letters with "
    "accents come out wrong: name it with --encoding, such as windows-1250 or mac-roman."
)
_CONTROL = re.compile("[\x00-\x06\x0e-\x19]")
_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")
_MULTIBYTE = re.compile("[^\x00-\x7f\udc80-\udcff]")
# Western text has neither UTF-8's accents and quotes, nor five different accented letters in a row.
_NOT_WESTERN = re.compile(rb"\xc3[\x80-\xbf]|\xe2\x80[\x80-\xbf]|(?:([\xc0-\xff])(?!\1)){5}")


def decode(chunks: Iterator[bytes], encoding: str | None, notify: Notify | None) -> Iterator[str]:
    """Yield text as bytes arrive. At a byte that does not fit, yield the text before it and raise UnicodeError."""
    head = b""
    for chunk in chunks:
        head += chunk
        if len(head) >= 4 or b"\n" in head:  # a short first line from a pipe must not wait for more
            break
    for magic, what in _NOT_TEXT.items():
        if head.startswith(magic):
            raise Invalid(f"the file is {what}")
    mark, marked = next((pair for pair in _MARKS if head.startswith(pair[0])), (b"", None))
    encoding = marked or encoding or _wide_encoding(head)
    chunks = chain([head[len(mark) :]], chunks)
    yield from _decode_as(chunks, encoding) if encoding else _decode_narrow(chunks, notify)


def check_encoding(encoding: str) -> None:
    try:
        "a".encode(encoding)
    except (LookupError, ValueError):
        raise Invalid(
            "--encoding must name a text encoding, such as utf-8, utf-16 or windows-1252"
        ) from None


def _wide_encoding(head: bytes) -> str | None:
    """UTF-16 or UTF-32 without a mark, told by where the zero bytes are. Refuses binary data."""
    if b"\0" not in head:
        return None
    narrow = codecs.utf_8_decode(head, "surrogateescape", False)[0]
    controls = len(_CONTROL.findall(narrow)) / len(head)
    if controls <= 1 / 8 and not _ESCAPED_BYTE.search(narrow):
        return None  # UTF-8 with a stray zero
    best, most = None, 0
    for encoding in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be"):
        try:
            text = codecs.getincrementaldecoder(encoding)().decode(head)
        except UnicodeError:
            continue
        plain = len(text.encode("ascii", "ignore"))
        lines_agree = "\n" in text or b"\n" not in head[:-1]
        if plain > most and plain * 100 >= len(text) and lines_agree and not _CONTROL.search(text):
            best, most = encoding, plain
    if best is None and controls > 1 / 25:  # random bytes have one in 14
        raise Invalid(
            "the file holds binary data, not text; save it as UTF-8, or name its encoding with --encoding"
        )
    return best


def _decode_as(chunks: Iterator[bytes], encoding: str) -> Iterator[str]:
    decoder = codecs.getincrementaldecoder(encoding)()
    for chunk in chunks:
        state = decoder.getstate()
        try:
            yield decoder.decode(chunk)
        except UnicodeError:
            decoder.setstate(state)
            yield from (decoder.decode(bytes([byte])) for byte in chunk)
            raise
    yield decoder.decode(b"", final=True)


def _decode_narrow(chunks: Iterator[bytes], notify: Notify | None) -> Iterator[str]:
    """UTF-8 and Windows-1252 agree on ASCII, so the choice waits for the first chunk with another byte."""
    held = b""
    for chunk in chunks:
        held += chunk
        text, used = codecs.utf_8_decode(held, "surrogateescape", False)
        if not text.isascii():
            if len(_MULTIBYTE.findall(text)) >= len(_ESCAPED_BYTE.findall(text)):
                yield from _decode_as(chain([held], chunks), "utf-8")
                return
            break
        yield text
        held = held[used:]
    for chunk in chain([held], chunks):
        if notify is not None and not chunk.isascii():
            notify(_ASSUMED)
            notify = None
        foreign = _NOT_WESTERN.search(chunk)
        yield from _decode_as(iter([chunk[: foreign.start()] if foreign else chunk]), "cp1252")
        if foreign:
            raise UnicodeError
