import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.detection import CASES, scores
from memwarden.errors import Unavailable
from memwarden.model import BUILT_IN_PII, PiiRule
from memwarden.redaction import Detector, KnownValues, Span, apply_actions
from memwarden.redaction.text import TOKEN
from tests.support.servers import public_data

LINES = Path(__file__).with_name("cases.txt").read_text(encoding="utf-8").splitlines()
MARKED = [line.replace("⏎", "\n") for line in LINES if not line.startswith("#")]


@pytest.fixture(scope="module")
def detector():
    return Detector()


def unmarked(text):
    return re.sub("«[A-Z_]+:|»", "", text)


def marked(detector, text, rules=None, **options):
    spans = detector.find([text], {**BUILT_IN_PII, **(rules or {})}, **options)[0]
    return apply_actions(text, spans, lambda span: f"«{span.type}:{text[span.start : span.end]}»")


@pytest.mark.parametrize("expected", MARKED, ids=range(len(MARKED)))
def test_cases(detector, expected):
    assert marked(detector, unmarked(expected)) == expected


@pytest.mark.parametrize("case", CASES)
def test_public_data_figures(detector, case):
    """On every third row, so the floors allow for a sample's noise.

    benchmarks/detection.py scores them all.
    """
    figures = scores(
        lambda text: detector.find([text])[0], public_data("synth.jsonl").parent, case, every=3
    )
    floors = {"PERSON": 89, "structured": 99, "STREET_ADDRESS": 50}
    floors |= {"precision synth": 95, "precision ewt": 80, "precision wnut": 55}
    assert {name: figures[name] for name, floor in floors.items() if figures[name] < floor} == {}


def test_odd_spaces_and_digits(detector):
    expected = (
        "«PERSON:Omar\u00a0Had\u200bdad», «PHONE:５５５\u2011123\u20114567», "
        "«CARD:4111\u20091111\u20091111\u20091111»"
    )
    assert marked(detector, unmarked(expected)) == expected


def test_a_label_is_context(detector):
    texts = ["sunshine", "1990-01-02", "1990-01-02", "55501234", "Hope"]
    found = detector.find(
        texts[:2] + texts[3:], labels=["password", "dob", "homePhone", "first_name"]
    )
    assert [[span.type for span in spans] for spans in found] == [
        ["SECRET"],
        ["BIRTH_DATE"],
        ["PHONE"],
        ["PERSON"],
    ]
    assert detector.find(texts[:4], labels=["weather", "created", None, "order_id"]) == [
        [],
        [],
        [],
        [],
    ]


def test_one_word_under_a_key_for_things_is_no_person_unless_it_is_known(detector):
    texts, labels = (
        ["Kibo", "Tavily", "Runa", "Mug for Maria Lopez"],
        ["product", "tool_name", "owner", "product"],
    )
    assert [len(spans) for spans in detector.find(texts, labels=labels)] == [0, 0, 1, 1]
    known = KnownValues()
    known.add("Kibo")
    assert detector.find(["Kibo"], labels=["product"], known=[known]) == [[Span(0, 4, "PERSON")]]


def test_a_value_goes_by_the_name_beside_it(detector):
    texts, labels = ["DB_PASSWORD", "sunshine", "WEATHER", "drizzle"], ["name", "value"] * 2
    assert detector.find(texts, labels=labels, names=False) == [[], [Span(0, 8, "SECRET")], [], []]


def test_a_terminal_s_colours_hide_nothing(detector):
    expected = "\x1b[1;32m«PERSON:Zoë Brandt»\x1b[0m wrote from \x1b[36m«IP:10.1.2.3»\x1b[0m"
    assert marked(detector, unmarked(expected)) == expected
    known = KnownValues(strict=True)
    known.add("Ann Lee")
    assert known.might_hold(text := "\x1b[32mAnn\x1b[0m Lee") and known.find(text) == [
        Span(5, 16, "PERSON")
    ]


def test_a_value_is_found_again_in_the_other_texts(detector):
    found = detector.find(["account number 88812345", "ref 88812345"], names=False)
    assert found[1] == [Span(4, 12, "ACCOUNT")]


def test_known_values_need_no_model():
    known = KnownValues()
    known.add("Lena Park", "PERSON")
    assert (
        marked(Detector("/absent"), "ask lena park", known=[known], names=False)
        == "ask «PERSON:lena park»"
    )


def test_a_known_first_name_grows_into_the_whole_name(detector):
    known = KnownValues()
    known.add("Caroline", "PERSON")
    assert (
        marked(detector, "I met Caroline Okafor.", known=[known])
        == "I met «PERSON:Caroline Okafor»."
    )


def test_keep_allow_and_patterns(detector):
    rules = {
        "IP": PiiRule("confidential", "keep"),
        "EMAIL": PiiRule("confidential", allow=("Help@Example.com",)),
        "PERSON": PiiRule("confidential", allow=("ada lovelace",)),
        "EMPLOYEE_ID": PiiRule("confidential", pattern=r"EMP-\d{6}"),
    }
    expected = (
        "Ada Lovelace («EMPLOYEE_ID:EMP-123456») wrote from 10.1.2.3 "
        "to help@example.com and «EMAIL:bo@example.com»"
    )
    assert marked(detector, unmarked(expected), rules) == expected


def test_a_pattern_cannot_hang_or_take_a_token(detector, monkeypatch):
    assert (
        marked(detector, "a{{ERASED}}b", {"ALL": PiiRule("internal", pattern=".+")})
        == "«ALL:a»{{ERASED}}«ALL:b»"
    )
    monkeypatch.setattr("memwarden.redaction.detector.PATTERN_TIMEOUT", 0.05)
    with pytest.raises(Unavailable, match="pattern of SLOW"):
        marked(
            detector, "a" * 60 + "!", {"SLOW": PiiRule("internal", pattern="(a|aa)+$")}, names=False
        )


def test_nothing_is_lost_at_the_edges_of_windows(detector):
    text = " ".join(f"user{n}@example.com +44 20 7946 {n:04}," for n in range(600))
    assert [span.type for span in detector.find([text], names=False)[0]] == ["EMAIL", "PHONE"] * 600


def test_threads_agree(detector):
    texts = [unmarked(text) for text in MARKED[:12]]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda text: marked(detector, text), texts)) == MARKED[:12]


FRAGMENTS = [
    "{{PERSON_1}}",
    "Omar",
    " ",
    "\n",
    "password=",
    "\\n",
    "%40",
    "&amp;",
    "555-123-4567",
    "@",
    '"',
    "12 Elm St",
    ",",
]


@given(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=4), max_size=12).map("".join))
def test_spans_are_ordered_and_leave_tokens_alone(detector, text):
    spans = detector.find([text])[0]
    assert all(0 <= span.start < span.end <= len(text) for span in spans)
    assert all(left.end <= right.start for left, right in pairwise(spans))
    assert TOKEN.findall(apply_actions(text, spans, lambda _: "?")) == TOKEN.findall(text)


def test_actions_run_once_a_span_and_never_merge():
    spans, calls = [Span(start, start + 1, "X") for start in range(0, 60, 2)], []
    assert apply_actions("a " * 30, spans, lambda span: calls.append(span) or "<>") == "<> " * 30
    assert calls == spans
    assert apply_actions("ab", [Span(0, 1, "X"), Span(1, 2, "X")], lambda _: "") == ""


def test_a_spacy_model_can_be_chosen(tmp_path):
    import spacy

    model = spacy.blank("en")
    model.add_pipe("entity_ruler").add_patterns([{"label": "PERSON", "pattern": "Zorblat"}])
    model.to_disk(tmp_path)
    assert marked(Detector(f"spacy:{tmp_path}"), "Zorblat met Omar") == "«PERSON:Zorblat» met Omar"
    with pytest.raises(Unavailable, match="spaCy cannot load"):
        Detector(f"spacy:{tmp_path}/absent").warm()


def test_importing_loads_no_model_library():
    code = (
        "import sys, memwarden.redaction\n"
        "print({'spacy', 'onnxruntime', 'presidio_analyzer'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_messages_that_are_texts_of_their_own_answer_each_other(detector):
    texts = ["assistant", "What is your account number?", "user", "55779911"]
    assert detector.find(texts, labels=["role", "content"] * 2)[3] == [Span(0, 8, "ACCOUNT")]
    assert detector.find(texts)[3] == []


def test_a_noun_in_a_false_name_does_not_spread(detector):
    known = KnownValues()
    for name in ("Billy Bookcase", "Amara Okafor"):
        known.add(name, "PERSON")
    expected = (
        "I built the bookcase, a tall bookcase, for «PERSON:okafor» and the «PERSON:Okafor» family"
    )
    assert marked(detector, unmarked(expected), known=[known]) == expected
