"""Fuzz the formats that we parse ourselves.

Each gives back what was written, or one of our errors with no content.

Policies, imports, checkpoints, exports and receipts are fuzzed beside their own tests.
"""

import base64
from contextlib import closing, suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from starlette.requests import Request

from memwarden.errors import Invalid, Unauthenticated, VerificationFailed
from memwarden.gateway.doors.http.console.cookies import Cookie
from memwarden.gateway.doors.http.requests import parse_json
from memwarden.keyvault import Key
from memwarden.model import Label
from memwarden.stores.notes import SealedNote
from memwarden.stores.record import Record
from tests.support.gateway import Site

SECRET = "Zq7-canary"
KEY = Key("k", bytes(32))
LABEL = Label("team", "internal", "episodic", "user", "bot", "desk")
RECORD = Record(
    "m1", 2, 0, ("h1", "h2"), LABEL, 99, 5, f'{{"text":"{SECRET}"}}'.encode(), b"\x01\x02"
)
# SQLite keeps any of these in any column.
CELLS = (
    st.none()
    | st.integers(-(2**63), 2**63 - 1)
    | st.floats(allow_nan=False)
    | st.text()
    | st.binary()
)
many = settings(max_examples=300)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with closing(Site(tmp_path_factory.mktemp("parsers"))) as site:
        yield site


@st.composite
def spliced(draw, original):
    noise = (
        st.binary(max_size=8)
        if isinstance(original, bytes)
        else st.text(st.characters(), max_size=8)
    )
    start = draw(st.integers(0, len(original)))
    return original[:start] + draw(noise) + original[draw(st.integers(start, len(original))) :]


def _changed(data, row):
    name = data.draw(st.sampled_from([name for name in row._fields if name != "key_id"]))
    old = getattr(row, name)
    return row._replace(
        **{name: data.draw(spliced(old) | CELLS if isinstance(old, str | bytes) else CELLS)}
    )


@many
@given(st.data())
def test_a_changed_row_of_a_record_or_a_note_does_not_open(data):
    note = SealedNote.of({"reason": SECRET}, KEY, note_id="n1", purpose="hold", handles=["h1"])
    row = data.draw(st.sampled_from([0, 1]).map([RECORD.seal(KEY), note].__getitem__))
    if (changed := _changed(data, row)) != row:
        with pytest.raises(VerificationFailed) as refusal:
            changed.open(KEY)
        assert SECRET not in str(refusal.value)


@given(st.binary(), st.binary())
def test_a_record_keeps_its_content_and_its_vectors_apart(body, vectors):
    record = Record("m1", 1, 0, (), LABEL, None, 0, body, vectors)
    assert record.seal(KEY).open(KEY) == record


def test_a_changed_credential_is_refused(shared):
    key = shared.key("agent", name="parent")
    token = shared.pipeline.call(key, "POST /v1/tokens", {"subject": "u1"})["token"]

    @many
    @given(st.sampled_from([key, token]).flatmap(spliced) | st.text().map("mwt1_{}".format))
    def check(credential):
        if credential not in (key, token):
            with pytest.raises(Unauthenticated) as refusal:
                shared.pipeline.identify(credential)
            assert len(credential) < 20 or credential not in str(refusal.value)

    assert shared.pipeline.identify(token).subject == "u1"
    check()


def test_a_changed_cookie_is_refused_or_says_the_same(shared):
    sealed = shared.pipeline.seal("sign-in 1", b'{"who":"ann"}', 60).encode()
    others = st.binary().map(lambda raw: b"sign-in=" + base64.urlsafe_b64encode(raw))

    def read(header):
        return Cookie("sign-in", 60).read(
            shared.pipeline, Request({"type": "http", "headers": [(b"cookie", header)]})
        )

    @many
    @given(spliced(b"sign-in=" + sealed) | others | st.binary())
    def check(header):
        with suppress(Unauthenticated):
            assert read(header) == {"who": "ann"}

    assert read(b"sign-in=" + sealed) == {"who": "ann"}
    check()


PIECES = [
    "\ufdd0",
    "\ufdd1",
    "{{",
    "}}",
    "EMAIL",
    "ERASED",
    ":",
    "_",
    "0",
    "1",
    "9" * 30,
    " ",
    " ann@example.com ",
]


@given(
    st.lists(st.sampled_from([*PIECES, "{{EMAIL_1}}", "\ufdd0EMAIL:0\ufdd1"]), min_size=1).map(
        "".join
    )
)
def test_text_that_imitates_marks_and_tokens_comes_back_exactly(shared, text):
    stored = shared.trusted.remember(text, subjects=["u1"], metadata={text: text})
    revealed = shared.trusted.get(stored.id, reveal=True)
    assert (revealed.text, revealed.metadata) == (text, {text: text})
    assert "ann@" not in shared.trusted.get(stored.id).text


@many
@given(
    spliced(f'{{"text": "{SECRET}", "{SECRET}": [1e5, {{"a": null}}, "\\ud83d\\ude00"]}}'.encode())
    | st.binary()
)
def test_a_body_is_an_object_or_is_refused_without_an_echo(body):
    try:
        assert isinstance(parse_json(body), dict)
    except Invalid as refusal:
        assert SECRET not in str(refusal)
