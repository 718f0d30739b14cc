"""The one place where the bytes of a file become text. charset-normalizer tells the encoding."""

import codecs
import math
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from memwarden.errors import Invalid

_SAMPLE_BYTES = 64 * 1024
_WINDOWS = "cp1252"
# By the library's name for a byte-order mark: the codec that removes the mark.
_MARKED = {"utf_8": "utf_8_sig", "utf_16": "utf_16", "utf_32": "utf_32"}
_WIDE = ["utf_16_le", "utf_16_be", "utf_32_le", "utf_32_be"]
# The library rejects text that looks untidy, as logs and tables do. At this threshold it rejects
# only text that is largely control characters, such as UTF-16 that is taken for UTF-8.
_MAX_MESS = 3.0


class Undecodable(Invalid):
    """The bytes are not text in any encoding that is read, or not in the one that was named."""

    def __init__(self, line: int) -> None:
        super().__init__(
            f"line {line}: the file is binary or damaged here, or has another encoding than "
            "expected; save it as UTF-8, or name its encoding with --encoding"
        )
        self.line = line


class Decoded(NamedTuple):
    """Text without its byte-order mark, and the codec that read it."""

    text: str
    encoding: str

    @property
    def is_unicode(self) -> bool:
        """False for a code page. Code pages look alike, so letters with accents may be wrong."""
        return codecs.lookup(self.encoding).name.startswith("utf")


def decode(data: bytes, encoding: str | None = None) -> Decoded:
    """Read UTF-8, UTF-16, UTF-32 or Windows-1252, or else `encoding`. A mark outranks that."""
    codec = _codec_for(data, encoding, line=1)
    return Decoded("".join(_decode_as(codec, [data], line=1)), codec)


def decode_stream(
    chunks: Iterable[bytes],
    encoding: str | None = None,
    notify: Callable[[str], None] | None = None,
) -> Iterator[str]:
    """`decode` for bytes as they arrive. `notify` is told if they are not read as Unicode."""
    chunks = iter(chunks)
    line = 1
    sample, rest = _read_sample(b"", chunks)
    # UTF-8 and Windows-1252 agree on ASCII, so the choice waits for the first other byte.
    while encoding is None and sample.isascii() and b"\0" not in sample:
        if not sample:
            return
        yield sample.decode("ascii")
        line += sample.count(b"\n")
        sample, rest = _read_sample(rest, chunks)
    codec = _codec_for(sample, encoding, line)
    if codec == _WINDOWS and encoding is None and notify is not None:
        notify(
            "The file is not Unicode, so it is read as Windows-1252. In another encoding, letters "
            "with accents come out wrong: name it with --encoding, such as windows-1250 or "
            "mac-roman."
        )
    yield from _decode_as(codec, chain([sample, rest], chunks), line)


def _codec_for(data: bytes, named: str | None, line: int) -> str:
    from charset_normalizer import from_bytes
    from charset_normalizer.utils import identify_sig_or_bom

    mark, _ = identify_sig_or_bom(data)
    if mark in _MARKED:
        return _MARKED[mark]
    if named is not None:
        return named
    # Left to rank all of these by how the text looks, the library takes some valid UTF-8 for
    # UTF-16 or Windows-1252. So it weighs the text only where zero bytes allow a wide encoding.
    candidates = ["utf_8", _WINDOWS]
    weighed_bytes = 1
    threshold = math.inf
    if b"\0" in data:
        candidates += _WIDE
        weighed_bytes = 2048
        threshold = _MAX_MESS
    match = from_bytes(
        data,
        steps=1,
        chunk_size=weighed_bytes,
        threshold=threshold,
        cp_isolation=candidates,
        preemptive_behaviour=False,
        enable_fallback=False,
    ).best()
    if match is None:
        raise Undecodable(line)
    return match.encoding


def _read_sample(sample: bytes, chunks: Iterator[bytes]) -> tuple[bytes, bytes]:
    """Extend `sample`, and split it after a whole character: the library refuses half of one."""
    for chunk in chunks:
        sample += chunk
        if sample.endswith(b"\n") and b"\0" not in sample:  # a pipe's line must not wait for more
            break
        if len(sample) >= _SAMPLE_BYTES:
            end = _last_character_start(sample)
            return sample[:end], sample[end:]
    return sample, b""


def _last_character_start(data: bytes) -> int:
    """An offset near the end at which no form of Unicode is in the middle of a character."""
    for offset in range((len(data) - 2) // 4 * 4, 0, -4):
        inside_utf_8 = 0x80 <= data[offset] <= 0xBF
        inside_utf_16 = 0xDC <= data[offset] <= 0xDF or 0xDC <= data[offset + 1] <= 0xDF
        if not inside_utf_8 and not inside_utf_16:
            return offset
    return len(data)


def _decode_as(codec: str, chunks: Iterable[bytes], line: int) -> Iterator[str]:
    decoder = codecs.getincrementaldecoder(codec)()
    try:
        for chunk in chunks:
            text = decoder.decode(chunk)
            line += text.count("\n")
            yield text
        yield decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        raise Undecodable(line + error.object.count(b"\n", 0, error.start)) from None
    except UnicodeError:  # UTF-16 was named, and its mark is missing
        raise Undecodable(line) from None
