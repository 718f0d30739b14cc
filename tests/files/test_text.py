import gzip
import io
import os
import random
import sys
import zipfile
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memwarden.errors import Invalid
from memwarden.gateway.doors.cli.files import TextReader, open_text, paragraphs, read_texts

WIDE = ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]


class Drip(io.BytesIO):
    """A stream that delivers a few bytes at a time."""

    def __init__(self, data, step):
        super().__init__(data)
        self.step = step

    def read1(self, size):
        return super().read1(self.step)


def whole(path, encoding=None):
    with open_text(path, encoding) as reader:
        text = "".join(paragraphs(reader, 64 * 1024))
        assert reader.bytes_read == path.stat().st_size
        return text


def reader_of(text):
    return TextReader(io.BytesIO(text.encode()), "utf-8")


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", *WIDE])
@pytest.mark.parametrize(
    "text", ["Zoë – €5 👩‍💻\r\nnext\rlast\n", "Привет, мир\n", "山田さんから電話\n", "a\n"]
)
def test_unicode_encodings_are_recognised(save, text, encoding, mark):
    assert whole(save((mark + text).encode(encoding))) == text


@pytest.mark.parametrize("lead", [0, 65_535, 200_000])
@pytest.mark.parametrize("end", ["é", "„Fuß“ café €5\n"])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_the_first_accent_may_come_late(save, lead, end, encoding):
    assert whole(save(("x" * lead + end).encode(encoding))) == "x" * lead + end


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_a_stray_zero_does_not_make_a_file_wide(save, encoding):
    text = "text,subject\ncafé au lait\0,u42\nmore tea,u43\n"
    assert whole(save(text.encode(encoding))) == text


@pytest.mark.parametrize(
    ("data", "line"),
    [
        ("a\nZoë café\n".encode("utf-8-sig") + "Zoë\n".encode("cp1252"), 3),
        ("Zoë\n".encode() * 20_000 + "Zoë\n".encode("cp1252"), 20_001),
        ("a\nb\nc".encode("utf-16")[:-1], 3),
    ],
    ids=["mixed", "mixed late", "cut short"],
)
def test_a_doubtful_encoding_names_the_line_and_the_flag(save, data, line):
    with pytest.raises(Invalid, match=rf"line {line}: .*--encoding"):
        whole(save(data))


@pytest.mark.parametrize("data", ["Привет\n".encode("cp1251"), "Zoë\n".encode() + b"Zo\xeb\n"])
def test_what_is_not_read_as_unicode_says_so(save, data):
    notices = []
    with open_text(save(data), None, notices.append):
        [notice] = notices
    assert "not Unicode" in notice
    assert "--encoding" in notice


@pytest.mark.parametrize("lead", range(4))
@pytest.mark.parametrize("text", ["\x1b[31mé\x1b[0m\n", "©®™ ½ ±3°C\n", "😀山" * 20_000], ids=len)
def test_untidy_utf_8_is_never_taken_for_another_encoding(save, lead, text):
    assert whole(save("x" * lead + text)) == "x" * lead + text


def test_a_named_encoding_is_used(save):
    assert whole(save("Привет".encode("cp1251")), "cp1251") == "Привет"
    for name in ("klingon", "base64"):
        with pytest.raises(Invalid, match="--encoding"):
            whole(save("a"), name)


def test_what_is_not_text_is_refused(save, tmp_path):
    with zipfile.ZipFile(tmp_path / "book.xlsx", "w") as book:
        book.writestr("xl/workbook.xml", "<workbook/>")
    for path, cause in [
        (tmp_path / "book.xlsx", "as CSV"),
        (tmp_path, "folder"),
        (tmp_path / "absent", "no file"),
    ]:
        with pytest.raises(Invalid, match=cause):
            whole(path)
    for data, cause in [
        (gzip.compress(b"a"), "unpack"),
        (random.Random(1).randbytes(5000), "binary"),
    ]:
        with pytest.raises(Invalid, match=cause):
            whole(save(data))


def test_a_line_from_a_pipe_does_not_wait_for_the_next(monkeypatch):
    source, sink = os.pipe()
    os.set_blocking(
        source, False
    )  # reading ahead would now see an end of file, and lose the later lines
    with os.fdopen(source, "rb") as stream, os.fdopen(sink, "wb", buffering=0) as writer:
        monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=stream))
        with open_text(None) as reader:
            rows = read_texts(reader)
            writer.write(b"1\n")
            assert next(rows).error
            for text in ("one", "Zoë", "three"):
                writer.write(f'{{"text": "{text}"}}\n'.encode())
                assert next(rows).fields == {"text": text}


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_texts_are_split_at_line_ends_only(end):
    lines = ('{"text": "a\u2028b\x85c", "id": 1}', "", '{"text": 5}', "nope", '{"text": ""}')
    rows = read_texts(reader_of(end.join(lines)))
    assert [(row.line, row.fields) for row in rows] == [
        (1, {"text": "a\u2028b\x85c"}),
        (3, None),
        (4, None),
        (5, {"text": ""}),
    ]


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("one\r\n\r\ntwo\nthree four five six seven", "one\r\n\r\n"),
        ("one two\nthree four five six seven eight", "one two\n"),
        ("please call me on +44 7700 900456 today", "please call me "),
        ("it was sent by Anna Maria Schmidt today", "it was sent "),
    ],
)
def test_paragraphs_keep_values_whole(text, first):
    assert next(paragraphs(reader_of(text), 27)) == first


@given(
    st.text("ab \n\r.é😀"), st.integers(1, 20), st.integers(1, 7), st.sampled_from(["utf-8", *WIDE])
)
def test_pieces_join_back_however_the_bytes_arrive(text, size, step, encoding):
    reader = TextReader(Drip(("\ufeff" + text).encode(encoding), step))
    pieces = list(paragraphs(reader, size))
    assert "".join(pieces) == text
    assert all(0 < len(piece) <= size for piece in pieces)
    assert pieces == list(paragraphs(reader_of(text), size))
    assert reader.line == len((text + ".").splitlines())
