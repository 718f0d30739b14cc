"""However a text is cut, it is revealed alike, and only an unfinished token waits."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memwarden.client.written_tokens import WRITTEN_TOKEN, Filler, fitted, name_of, tokens_in

VALUES = {"PERSON_1": 'Zoë "Z" O\'Neil', "GOV_ID_12": "219-09-4471", "ADDRESS_1": "1 Elm St\nLeeds"}
SPELLINGS = ["{{PERSON_1}}", r"{{PERSON\_1}}", "{PERSON_1}", "{{person_1}}", "{{ PERSON_1 }}"]
SPELLINGS += ["%7B%7BPERSON_1%7D%7D", "%7b%7bGOV%5FID%5F12%7d%7d", r"\{\{GOV\_ID\_12\}\}"]
NOISE = [
    "{",
    "}",
    "{{",
    "}}",
    "\\",
    "%",
    "%7",
    "_",
    " ",
    '"',
    '{"a":"',
    "[",
    "\n",
    "é",
    "PERSON",
    "1",
]
TEXTS = st.lists(st.sampled_from([*SPELLINGS, *NOISE, "{{ADDRESS_1}}"]), max_size=10).map("".join)


def revealed(chunks):
    filler = Filler()
    pieces = []
    for position, chunk in enumerate(chunks, 1):
        text = filler.release(chunk, last=position == len(chunks))
        known = [written for written in tokens_in(text) if name_of(written) in VALUES]
        pieces.append(filler.fill(text, {one: fitted(one, VALUES[name_of(one)]) for one in known}))
    return "".join(pieces)


@given(TEXTS)
def test_a_cut_at_any_position_changes_nothing(text):
    whole = revealed([text])
    for position in range(len(text) + 1):
        assert revealed([text[:position], text[position:]]) == whole
    assert revealed([*text, ""]) == whole


@pytest.mark.parametrize("written", SPELLINGS)
def test_only_the_unfinished_token_is_held_back(written):
    assert WRITTEN_TOKEN.fullmatch(written)
    text = f"Dear {written}{written}, a {{b}} is 5% off"
    filler = Filler()
    released = ""
    for position, character in enumerate(text, 1):
        released += filler.release(character)
        held = text[len(released) : position]
        assert (written.startswith(held) and held != written) or held in ("{", "{b", "%")
    assert released == text


@given(
    st.lists(st.sampled_from(["{{PERSON_1}}", "{{ADDRESS_1}}", '"', "\\", " ", "\n"])).map("".join)
)
def test_json_stays_valid_and_prose_stays_plain(text):
    plain = text
    for name, value in VALUES.items():
        plain = plain.replace("{{" + name + "}}", value)
    document = json.dumps({"to": [1, {"at": text}]}, indent=1)
    assert json.loads(revealed([*document, ""])) == {"to": [1, {"at": plain}]}
    assert revealed([document + " {{ADDRESS_1}}"]).endswith(" 1 Elm St\nLeeds")
    assert revealed([text]) == plain
