import math
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memwarden.gateway.actions.upkeep.rules import likeness, sequences
from memwarden.gateway.actions.upkeep.rules.compression import Episode, superseded
from memwarden.gateway.actions.upkeep.rules.extraction import facts_in
from memwarden.gateway.actions.upkeep.rules.forgetting import Forgetting
from memwarden.model import DAY
from memwarden.redaction.tokens import ERASED_MARK, mark
from memwarden.stores.search import strength

ANN, BOB, CITY = mark("PERSON", 0), mark("PERSON", 1), mark("LOCATION", 2)


def test_recency_keeps_what_is_strictly_younger_than_30_days():
    assert [
        day for day in (95, 71, 70, 40) if not Forgetting().fades((100 - day) * DAY, 0, 0, 0.5)
    ] == [95, 71]


def test_importance_overrides_recency():
    a_tenth = round(30 * DAY * math.log(10))  # the age at which recency is 0.1
    assert [Forgetting(keep_score=score).is_valued(a_tenth, 10, 1) for score in (0.82, 0.821)] == [
        True,
        False,
    ]
    assert not Forgetting().fades(45 * DAY, 500, 1, 0.5)
    assert Forgetting().fades(45 * DAY, 1, 0, 0.5)


def test_a_raw_count_would_swamp_the_rest_so_use_is_scaled():
    assert not Forgetting(keep_score=0.6).is_valued(45 * DAY, 10**6, 0)


def test_strength_fades_more_slowly_with_use_and_archives_below_a_hundredth():
    assert strength(0.8, 60 * DAY, 3) == pytest.approx(
        0.8 * math.exp(-60 / (30 * (1 + math.log(4))))
    )
    assert [Forgetting().fades(20 * DAY, uses, 0, 0.015) for uses in (0, 5)] == [True, False]
    assert [Forgetting().fades(days * DAY, 10, 1, 0.5) for days in (390, 410)] == [False, True]


def test_near_duplicates_merge_above_095():
    assert likeness.absorbed([(1, 0), (0.9, 0.1), (0.99, 0.14), (0.7, 0.7), (0, 0)], 0.95) == {
        1: 0,
        2: 0,
    }


@pytest.mark.parametrize(
    "other", ["200", "-20", "$20", "20%", "20.5", "twenty", "A20", "20 on Monday"]
)
def test_numbers_that_differ(other):
    assert likeness.numbers("refund of 20") != likeness.numbers(f"refund of {other}")


@given(st.lists(st.tuples(st.integers(-3, 3), st.integers(-3, 3)), min_size=1, max_size=12))
def test_a_second_merge_finds_nothing_and_clusters_hold_every_row_once(vectors):
    into = likeness.absorbed(vectors, 0.9)
    assert into.keys().isdisjoint(into.values())
    assert (
        likeness.absorbed([vector for at, vector in enumerate(vectors) if at not in into], 0.9)
        == {}
    )
    clusters = likeness.clusters(vectors, 0.5, 3)
    assert (
        sorted(at for one in clusters for at in one) == list(range(len(vectors)))
        and max(map(len, clusters)) <= 3
    )


@pytest.mark.parametrize(
    ("earlier", "later", "replaced"),
    [
        ({"status": "packed", "checked_at": "a"}, {"status": "sent", "checked_at": "b"}, True),
        ({"order": 7, "status": "packed"}, {"order": 7, "status": "sent", "final": True}, True),
        ({"order": 7, "status": "sent", "final": True}, {"order": 7, "status": "packed"}, False),
        ({"order": 7, "status": "packed"}, {"order": 8, "status": "sent"}, False),
        ({"status": "ok", "operation_id": "a"}, {"status": "ok", "operation_id": "b"}, False),
        ({"status": "ok", "expires_at": "19:00"}, {"status": "ok"}, False),
        ({"approval": "a"}, {"approval": "a"}, False),
        ([{"status": "ok"}], [{"status": "ok"}], False),
    ],
)
def test_a_check_gives_way_only_to_one_that_repeats_its_authority(earlier, later, replaced):
    checks = [Episode("checked", (), authority) for authority in (later, earlier)]
    assert superseded(checks) == ({1: 0} if replaced else {})


def test_checks_of_two_orders_are_two_series():
    checks = [
        Episode(f"Order {n} is sent", (), {"system": "erp", "status": "sent"}) for n in (1, 2, 1)
    ]
    assert superseded(checks) == {2: 0}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"{ANN} is married to {BOB}", [(ANN, "married_to", BOB)]),
        (
            f"I live in {CITY}. I use the Pro plan.",
            [("user", "lives_in", CITY), ("user", "uses", "the Pro plan")],
        ),
        (f"{ANN}: Hello! I'm allergic to nuts, sadly.", [(ANN, "allergic_to", "nuts")]),
        ("The customer prefers e-mail over phone", [("user", "prefers", "e-mail")]),
        (
            "I am allergic to peanuts and shellfish",
            [("user", "allergic_to", v) for v in ("peanuts", "shellfish")],
        ),
        (
            "I speak Dutch, Thai, and Swiss German.",
            [("user", "speaks", v) for v in ("Dutch", "Thai", "Swiss German")],
        ),
        (
            "I use Vim, Git and Linux for work",
            [("user", "uses", v) for v in ("Vim", "Git", "Linux")],
        ),
        *(
            (f"User is allergic to nuts{rest}", [("user", "allergic_to", "nuts")])
            for rest in (
                " and carries a pen",
                " and I hate it",
                ", sadly, and eats fish",
                " and avoids bakeries",
            )
        ),
        (f"I live in {CITY} and Acme", [("user", "lives_in", CITY)]),
        ("I use to live there", []),
        ("uses Python 3.11", [("user", "uses", "Python 3.11")]),
        (f"{ANN} now works for Acme and likes it", [(ANN, "works_at", "Acme")]),
        *(
            (text, [])
            for text in (
                f"{ANN} lives in fear",
                f"{ANN} lives in {CITY}?",
                f"I live in {ERASED_MARK}",
            )
        ),
        *(
            (text, [])
            for text in (
                "I do not use it",
                "I prefer not to say",
                "She prefers tea",
                "I use it daily",
            )
        ),
        *(
            (text, [])
            for text in (
                f"If {ANN} lives in {CITY}",
                f"{ANN} lived in {CITY}",
                "Agent: Hi. I use tools",
            )
        ),
        *(
            (text, [])
            for text in (
                "Use the side door",
                f"{ANN}'s sister lives in {CITY}",
                "I prefer tea or coffee",
            )
        ),
    ],
)
def test_extraction(text, expected):
    assert facts_in(text, about_one=True, in_own_words=True) == expected


def test_i_is_nobody_in_a_model_s_words_or_among_several_subjects():
    assert facts_in("I prefer tea", about_one=True, in_own_words=False) == []
    assert facts_in("I prefer tea. Uses Linux", about_one=False, in_own_words=True) == []


@pytest.mark.parametrize(
    ("tasks", "successes", "found"), [(3, 3, 1), (2, 2, 0), (4, 3, 1), (3, 2, 0), (10, 7, 0)]
)
def test_a_procedure_needs_three_tasks_and_a_rate_above_07(tasks, successes, found):
    runs = [["a", f"noise {at}", "b", "c"] for at in range(tasks)]
    mined = sequences.procedures(runs, [at < successes for at in range(tasks)], 3, 0.7)
    assert [one.steps for one in mined] == [("a", "b", "c")] * found


@given(st.lists(st.tuples(st.text("abc", max_size=6), st.booleans()), max_size=7))
def test_mining_agrees_with_trying_every_sequence(runs):
    good = set()
    for steps in {
        part for task, _ in runs for size in range(2, 7) for part in combinations(task, size)
    }:
        results = [succeeded for task, succeeded in runs if sequences.is_within(steps, task)]
        if len(results) >= 2 and sum(results) / len(results) > 0.5:
            good.add(steps)
    longest = {
        one
        for one in good
        if not any(one != other and sequences.is_within(one, other) for other in good)
    }
    mined = sequences.procedures(
        [task for task, _ in runs], [succeeded for _, succeeded in runs], 2, 0.5
    )
    assert {one.steps for one in mined} == longest


def test_long_equal_tasks_do_not_explode():
    assert len(list(sequences.prefix_span([list(map(str, range(40)))] * 3, 3))) == 40
