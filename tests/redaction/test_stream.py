import pytest

from memwarden.model import BUILT_IN_PII
from memwarden.redaction import Detector, Span, stream

KEY = (
    "-----BEGIN PRIVATE KEY-----\n"
    + "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC\n" * 50
    + "-----END PRIVATE KEY-----\n"
)
FILLER = "It is a fine day.\n" * 150


@pytest.fixture(scope="module")
def detector():
    return Detector()


def streamed(detector, text, lines):
    every = text.splitlines(keepends=True)
    pieces = ["".join(every[at : at + lines]) for at in range(0, len(every), lines)]
    done, found = "", []
    for piece, spans in stream.find_in_pieces(detector, pieces, BUILT_IN_PII):
        found += [Span(len(done) + start, len(done) + end, type) for start, end, type in spans]
        done += piece
    assert done == text
    return found


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_header_holds_for_every_piece(detector, end):
    text = end.join(
        ["id,dob,account,password", *(f"{n},1990-02-15,55700{n:03},pw{n}xq" for n in range(150))]
    )
    found = streamed(detector, text, 40)
    assert [span.type for span in found] == ["BIRTH_DATE", "ACCOUNT", "SECRET"] * 150
    assert found == detector.find([text])[0]


@pytest.mark.parametrize(
    ("text", "lines", "types"),
    [
        ("Agent: what's your SSN?\nUser: 078051120\n", 1, ["GOV_ID"]),
        ("Send it to\n18 Elm Street\nDayton, OH 45402\n", 2, ["ADDRESS"]),
        (f"account number 88812345\n{FILLER}ref 88812345\n", 50, ["ACCOUNT", "ACCOUNT"]),
        (FILLER + KEY + FILLER, 76, ["SECRET"]),
        ("", 1, []),
    ],
    ids=["question", "address", "earlier value", "private key", "empty"],
)
def test_pieces_give_what_the_whole_text_gives(detector, text, lines, types):
    found = streamed(detector, text, lines)
    assert [span.type for span in found] == types
    assert found == detector.find([text])[0]


def test_only_recent_values_are_remembered(detector, monkeypatch):
    monkeypatch.setattr(stream, "_REMEMBERED", 2)
    text = (
        "".join(f"account number 8881234{n}\n" for n in range(6))
        + f"{FILLER}ref 88812340, ref 88812345"
    )
    assert [text[span.start : span.end] for span in streamed(detector, text, 50)[6:]] == [
        "88812345"
    ]
