import base64
import contextlib
import csv
import io
import json

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from hypothesis import given
from hypothesis import strategies as st

from memwarden.audit import (
    AuditLog,
    Checkpoint,
    Signer,
    Verifier,
    open_checkpoint,
    to_csv,
    verify_export,
)
from memwarden.audit.checkpoints import sign_checkpoint
from memwarden.errors import Invalid, VerificationFailed
from tests.audit.support import SIGNER, fill, open_database

KEY = SIGNER.verifier_key
SAID = Checkpoint("memwarden.test/log/1", 7, bytes(32))
NOTE = sign_checkpoint(SAID, SIGNER)
CANARY = "CANARY"


def saved_log(folder, **fields):
    database = open_database(folder / "memory.db")
    fill(database, 8, **fields)
    log = AuditLog(database, SIGNER)
    with contextlib.closing(database):
        return list(log.export()), log.checkpoint()


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return saved_log(tmp_path_factory.mktemp("log"), roles=["Zoë"])


def edited(lines, index, old=b"support-bot", new=b"someone-else"):
    assert old in lines[index]
    return [*lines[:index], lines[index].replace(old, new), *lines[index + 1 :]]


@pytest.mark.parametrize(
    ("change", "finding"),
    [
        (lambda lines: edited(lines, 0), "Entry 0 was edited"),
        (lambda lines: edited(lines, 3), "Entry 3 was edited"),
        (lambda lines: edited(lines, 6), "Entry 6 or 7 was edited"),
        (lambda lines: edited(lines, 7), "Entry 7 was edited"),
        (lambda lines: edited(lines, 3, b'"index":3', b'"index":30'), "Entry 3 was edited"),
        (
            lambda lines: edited(lines, 3, json.loads(lines[3])["previous"].encode(), b"0" * 64),
            "Entry 3 was edited",
        ),
        (
            lambda lines: [*lines[:2], lines[5], *lines[3:5], lines[2], *lines[6:]],
            "reordered: entry 5 .* entry 2",
        ),
        (
            lambda lines: [*lines[:2], lines[3], lines[2], *lines[4:]],
            "reordered: entry 3 .* entry 2",
        ),
        (lambda lines: lines[:4] + lines[3:], "Entry 3 is repeated"),
        (lambda lines: lines[:3] + lines[4:], "Entry 3 is missing"),
        (lambda lines: lines[2:], "Entries 0 to 1 are missing"),
        (lambda lines: lines[:5], "cut short .* Entries 5 to 7 are missing"),
        (lambda lines: [], "cut short"),
        (lambda lines: [*lines[:7], lines[7][:200]], "Entry 7 was cut short"),
        (
            lambda lines: [json.dumps(json.loads(line)).encode() for line in lines],
            "Entry 0 .* not a line as",
        ),
    ],
)
def test_a_changed_export_says_where_and_how(saved, change, finding):
    with pytest.raises(VerificationFailed, match=finding):
        verify_export(change(saved[0]), saved[1], KEY)


def test_only_a_checkpoint_exposes_a_rewritten_chain_and_the_report_says_so(saved, tmp_path):
    rewritten, _ = saved_log(tmp_path, agent_id="someone-else")
    report = verify_export(rewritten, None, KEY)
    assert (report.entries, report.signed) == (8, 0)
    assert "no signature was checked" in report.notes[0]
    with pytest.raises(VerificationFailed, match="rolled back or rewritten"):
        verify_export(rewritten, saved[1], KEY)
    with pytest.raises(Invalid, match="verifier key"):
        verify_export(saved[0], saved[1], None)


def test_entries_after_the_checkpoint_are_chained_but_not_called_signed(tmp_path):
    with contextlib.closing(open_database(tmp_path / "memory.db")) as database:
        log = AuditLog(database, SIGNER)
        fill(database, 3)
        note = log.checkpoint()
        fill(database, 8, 3)
        lines = list(log.export())
    report = verify_export(lines, note, KEY)
    assert (report.entries, report.signed) == (8, 3)
    assert "from 3 on" in report.notes[0]
    with pytest.raises(VerificationFailed, match="Entry 4 was edited"):
        verify_export(edited(lines, 4), note, KEY)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize("ending", ["", "\n", "\n\n"])
def test_files_saved_by_other_tools_verify(saved, encoding, mark, line_end, ending):
    def resaved(text):
        return (mark + text.rstrip("\n") + ending).replace("\n", line_end).encode(encoding)

    export = resaved(b"".join(saved[0]).decode())
    for lines in (io.BytesIO(export), list(io.BytesIO(export))):
        assert verify_export(lines, resaved(saved[1]), f"{mark}{KEY}{line_end}").signed == 8


def test_a_checkpoint_saved_in_a_code_page_says_why_it_fails():
    for damaged in (NOTE.encode("cp1252"), NOTE.encode().decode("cp437"), NOTE.replace("—", "-")):
        with pytest.raises(VerificationFailed, match=r"line 5 .* U\+2014"):
            open_checkpoint(damaged, SIGNER.verifier)


@pytest.mark.parametrize("unit", [b"x", b"x\0"])
def test_an_endless_line_is_refused_without_reading_it_all(unit):
    class Endless(io.RawIOBase):
        def readable(self):
            return True

        def readinto(self, buffer):
            buffer[:] = (unit * len(buffer))[: len(buffer)]
            return len(buffer)

    with pytest.raises(VerificationFailed, match="longer than any entry"):
        verify_export(io.BufferedReader(Endless()))


def test_the_key_and_checkpoint_formats_are_frozen_and_standard():
    name, key_id, key = KEY.split("+", 2)
    assert KEY == "memwarden.test/log+8baf5f87+AQOhB7/zzhC+HXDdGOdLwJln5NYwm6UNXx3chmQSVTG4"
    text, line = NOTE.split("\n\n")
    assert text == "memwarden.test/log/1\n7\n" + "A" * 43 + "="
    assert line.startswith(f"— {name} ") and line.endswith("\n")
    signature = base64.b64decode(line.split()[2])
    assert signature[:4].hex() == key_id
    Ed25519PublicKey.from_public_bytes(base64.b64decode(key)[1:]).verify(
        signature[4:], text.encode() + b"\n"
    )


def test_other_signatures_are_passed_over_but_never_suffice():
    for other in (Signer("witness", bytes(32)), Signer(SIGNER.name, bytes(32))):
        theirs = sign_checkpoint(SAID, other)
        assert open_checkpoint(theirs + NOTE.split("\n\n")[1], Verifier.parse(KEY)) == SAID
        with pytest.raises(VerificationFailed, match="no signature by this key"):
            open_checkpoint(theirs, SIGNER.verifier)


@pytest.mark.parametrize(
    "text", ["o\n07\n{}\n", "o\n-1\n{}\n", "o\n9" + "9" * 18 + "\n{}\n", "o\n7\nAAAA\n", "o\n7\n"]
)
def test_a_signed_text_that_is_no_checkpoint_is_refused(text):
    text = text.format("A" * 43 + "=")
    signature = base64.b64encode(SIGNER.verifier.key_id + SIGNER.sign(text.encode())).decode()
    with pytest.raises(VerificationFailed, match="first three lines"):
        open_checkpoint(f"{text}\n— {SIGNER.name} {signature}\n", SIGNER.verifier)


def test_bad_signing_keys_are_refused():
    for name, seed in [("", bytes(32)), ("a b", bytes(32)), ("a+b", bytes(32)), ("a", b"short")]:
        with pytest.raises(Invalid):
            Signer(name, seed)


@st.composite
def mutations(draw, original):
    start = draw(st.integers(0, len(original)))
    noise = draw(
        st.binary(max_size=6)
        | st.sampled_from([CANARY.encode(), b"\n", b"\n\n", b"\0", b"9" * 5000])
    )
    return original[:start] + noise + original[start + draw(st.integers(0, 4)) :]


@given(st.lists(mutations(NOTE.encode()) | st.binary() | st.text(st.characters()), min_size=10))
def test_a_fuzzed_checkpoint_says_the_same_or_fails_cleanly(notes):
    for note in notes:
        try:
            assert open_checkpoint(note, SIGNER.verifier) == SAID
        except VerificationFailed as failure:
            assert CANARY not in str(failure)


@given(st.lists(mutations(KEY.encode()) | st.binary(), min_size=10))
def test_a_fuzzed_key_is_the_same_or_fails_cleanly(keys):
    for key in keys:
        try:
            assert (
                Verifier.parse(key.decode(errors="surrogateescape")).key_id
                == SIGNER.verifier.key_id
            )
        except Invalid as failure:
            assert CANARY not in str(failure)


@given(st.data())
def test_a_fuzzed_export_passes_only_if_its_entries_are_unchanged(saved, data):
    original = b"".join(saved[0])
    for export in data.draw(st.lists(mutations(original) | st.binary(), min_size=10)):
        try:
            verify_export(io.BytesIO(export), saved[1], KEY)
        except VerificationFailed as failure:
            assert CANARY not in str(failure)
        else:
            assert export.split() == original.split()


def table(entries, **dialect):
    return list(csv.reader(io.StringIO("".join(to_csv(entries)), newline=""), **dialect))


def test_csv_has_a_column_for_every_field(saved):
    entry = {
        **json.loads(saved[0][2]),
        "query": 'who, "exactly"\ncalled?',
        "memory_ids": ["a", "b"],
        "facts": {"n": 1},
    }
    header, row = table([entry])
    cells = dict(zip(header, row, strict=True))
    assert set(entry) - set(header) == {"v", "previous", "policy_evaluation"}
    names = ("index", "query", "memory_ids", "allowed", "roles", "access_justification", "facts")
    assert [cells[name] for name in names] == [
        "2",
        entry["query"],
        "a b",
        "true",
        "Zoë",
        "",
        '{"n":1}',
    ]
    assert table([]) == [header]


@given(st.text('=+-@＝ \t\r\n;,"a\0', max_size=8), st.sampled_from(",;\t"))
def test_no_cell_starts_a_formula_whatever_separator_is_assumed(text, separator):
    rows = table(
        [{"query": text, "access_justification": text, "roles": [text], "facts": {text: 1}}],
        delimiter=separator,
    )
    assert not [cell for row in rows for cell in row if cell.lstrip().startswith(tuple("=+-@＝"))]


@pytest.mark.parametrize(
    ("old", "new", "finding"),
    [
        (b'"agent_id":', b'"agent_id"', "Entry 7 .* not valid JSON"),
        (b"}}\n", b"}\n", "Entry 7 .* not valid JSON"),
        (b"support-bot", b"\xff", "Entry 7 .* not valid JSON"),
        (b'"agent_id"', b'"someone"', "Entry 7 .* lacks fields"),
    ],
)
def test_a_last_line_that_nothing_signs_must_still_be_an_entry(saved, old, new, finding):
    lines, _ = saved
    with pytest.raises(VerificationFailed, match=finding):
        verify_export(edited(lines, 7, old, new))
