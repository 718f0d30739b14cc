"""Values that patterns find without a model."""

import base64
import random
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memwarden.model import BUILT_IN_PII, PiiRule
from memwarden.redaction import Detector, apply_actions
from memwarden.redaction.reading import Reading

LINES = Path(__file__).with_name("forms.txt").read_text(encoding="utf-8").splitlines()
MARKED = [line.replace("⏎", "\n").replace("␛", "\x1b") for line in LINES if line[0] != "#"]
BYTES = random.Random(0).randbytes(30_000)


@pytest.fixture(scope="module")
def marked():
    detector = Detector()

    def mark(expected, **rules):
        text = re.sub("«[A-Z_]+:|»", "", expected)
        [spans] = detector.find([text], {**BUILT_IN_PII, **rules}, names=False)
        return apply_actions(text, spans, lambda it: f"«{it.type}:{text[it.start : it.end]}»")

    return mark


@pytest.mark.parametrize("expected", MARKED, ids=range(len(MARKED)))
def test_forms(marked, expected):
    assert marked(expected) == expected


def test_the_policy_says_which_of_two_types_is_stricter(marked):
    expected = "He called about «PHONE:078-05-1120»"
    assert marked(expected, PHONE=PiiRule("confidential", "reject")) == expected
    assert marked(expected, GOV_ID=PiiRule("restricted", "keep")) == expected


@pytest.mark.parametrize("encode", [base64.b64encode, base64.encodebytes, base64.urlsafe_b64encode])
def test_patterns_do_not_read_the_bulk_of_base64(marked, encode):
    blob = encode(BYTES).decode()
    assert len(Reading(blob).text) < 200
    expected = f"«EMAIL:bo@example.org» sent {blob} from «IP:10.1.2.3»"
    assert marked(expected) == expected


def test_a_secret_that_is_base64_is_hidden_whole(marked):
    expected = f"token: «SECRET:{base64.b64encode(BYTES).decode()}» works"
    assert marked(expected) == expected


def test_a_long_query_is_not_taken_for_base64():
    query = "please+charge+my+card+" * 40
    assert Reading(query).text == query


PIECES = (
    "**|`|<b>|</td><td>|\\_|\n| |, |one |double |uh, |hundred |密码是|号|4111|passport: |Ab3!x|İ"
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.sampled_from(PIECES.split("|")), max_size=20).map("".join))
def test_any_mixture_gives_spans_that_fit_the_text(marked, text):
    assert re.sub("«[A-Z_]+:|»", "", marked(text)) == text
