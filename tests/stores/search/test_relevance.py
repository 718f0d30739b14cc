"""Ranking with the real models."""

from datetime import datetime
from functools import cache

import pytest

from memwarden.model import SECOND, to_micros
from tests.stores.search.helpers import EMBEDDER, NOW, embedded, find, ids, item

CALL = "[John Smith] called from {{PHONE}} about account {{ACCOUNT}}"
NOTES = [
    CALL,
    "Allergy: peanuts and shellfish",
    "Refund: 20 euros for the broken kettle",
    "Prefers to be contacted by e-mail in the afternoon",
    "The deploy failed because the disk was full",
]
TALK = [
    "[Ann]: Hi [Bob]! Long time no see.",
    "[Bob]: Hi [Ann]! What instrument are you learning?",
    "[Ann]: The big one, since last month. My neighbours suffer.",
    "[Bob]: Ha. I went hiking in the mountains, [Ann].",
    "[Ann]: I went hiking in the mountains too, [Bob].",
    "[Bob]: Great. I must go and cook dinner.",
]


@cache
def stored(*texts, session=None):
    return [
        embedded(f"{n}", text, session=session, occurred_at=NOW + n * SECOND)
        for n, text in enumerate(texts)
    ]


@pytest.mark.parametrize("size", [1, 5])
@pytest.mark.parametrize(
    "question", ["who called about the account?", "Which customer rang us?", "john smith"]
)
def test_a_question_in_other_words_finds_its_memory(size, question):
    assert ids(find(stored(*NOTES)[:size], question))[0] == "0"


@pytest.mark.parametrize("size", [1, 5])
@pytest.mark.parametrize(
    "question", ["How do volcanoes form?", "Why do comets fail to return?", "", "?"]
)
def test_an_unrelated_question_finds_nothing(size, question):
    assert find(stored(*NOTES)[:size], question) == []


def test_notes_that_share_a_session_stay_independent():
    alone = find(stored(*NOTES), "was the kettle refunded?")
    together = find(stored(*NOTES, session="s"), "was the kettle refunded?")
    assert ids(together)[0] == "2"
    assert [(hit.item.id, hit.trace) for hit in together] == [
        (hit.item.id, hit.trace) for hit in alone
    ]


def test_a_name_is_matched_as_a_term_and_kept_from_the_embedder():
    seen = []
    items = stored("[Oren Tavish] has the Pro plan", "[Petra Lind] has the Pro plan")
    for name, expected in [("Oren", "0"), ("petra lind", "1")]:
        hits = find(
            items,
            f"Which plan has {name}?",
            embed=lambda text: seen.append(text) or EMBEDDER.query(text),
        )
        assert ids(hits)[0] == expected
    assert seen == ["Which plan has ?"] * 2


def test_a_replaced_value_is_matched_by_its_digest():
    items = [
        item(number, "rang from {{PHONE}}", (0, 1), value_terms=(number,))
        for number in ("555", "556")
    ]
    assert ids(find(items, "{{PHONE}}", (1, 0), candidates=[(0, 9, "555")])) == ["555"]


def test_an_everyday_word_stays_one_though_a_place_has_it():
    seen = []
    items = [
        item("a", "in {{LOCATION}}", value_terms=("new", "york")),
        item("b", "new car"),
        item("c", "new job"),
    ]
    find(items, "a new bike", embed=lambda text: seen.append(text) or items[0].vectors[0])
    assert seen == ["a new bike"]


@pytest.mark.parametrize("session", ["s", None])
@pytest.mark.parametrize("rerank", [False, True])
def test_an_answer_is_found_by_its_question(session, rerank):
    [best] = find(
        stored(*TALK, session=session), "What instrument is Ann learning?", rerank=rerank, limit=1
    )
    assert best.item.id == "2"
    assert best.trace["question"] > 0


@pytest.mark.parametrize(("name", "expected"), [("Bob", "3"), ("Ann", "4")])
def test_the_speaker_outranks_the_person_spoken_to(name, expected):
    assert ids(find(stored(*TALK, session="s"), f"Where did {name} go hiking?"))[0] == expected


@pytest.mark.parametrize(
    ("phrase", "expected"),
    [
        ("on 7 July, 2023", "2023-07-07"),
        ("on July 6th 2023", "2023-07-07"),
        ("on 2023-07-07", "2023-07-07"),
        ("in March", "2024-03-20"),
        ("in 2022", "2022-03-01"),
        ("in March 2022", "2022-03-01"),
        ("last week", "2024-06-08"),
    ],
)
def test_a_date_in_the_question_favours_that_time(phrase, expected):
    days = ["2022-03-01", "2023-07-07", "2023-07-25", "2024-03-20", "2024-06-08", "2024-06-15"]
    items = [
        item(day, occurred_at=to_micros(datetime.fromisoformat(f"{day}T10:00Z"))) for day in days
    ]
    assert ids(find(items, f"What broke {phrase}?", (1, 0)))[0] == expected


@pytest.mark.parametrize(
    "phrase", ["it may break", "on 31 June 2024", "on 2024-13-45", "on 0 June"]
)
def test_what_is_no_date_favours_nothing(phrase):
    assert not any(
        hit.trace.get("date") for hit in find([item("a"), item("b", age=30)], phrase, (1, 0))
    )


def test_a_note_that_names_the_date_is_not_outranked_by_one_from_that_date():
    items = [
        embedded("names", "The invoice for March is paid"),
        embedded("from", "The invoice is lost", age=90),
    ]
    assert ids(find(items, "Was the invoice paid in March?"))[0] == "names"


def test_the_end_of_a_long_text_is_found_and_reranked():
    filler = "The committee reviewed the quarterly budget and approved the minutes. " * 60
    items = stored(
        filler + "The spare key is hidden under the blue flowerpot by the shed.",
        "The keyboard is spare.",
    )
    hits = find(items, "Where is the spare key hidden?", rerank=True)
    assert ids(hits) == ["0", "1"]
    assert hits[0].trace["rerank"] > hits[1].trace["rerank"]
