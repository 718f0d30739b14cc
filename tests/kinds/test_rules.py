from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memwarden.model import SOURCES
from memwarden.stores import semantic, working
from memwarden.stores.convergence import TagSet


def test_a_new_turn_frees_just_enough_history():
    history = [100] * 70
    leave = working.count_to_evict([*history, 600], working.room_for_memory(8000, 1000, 500))
    assert (sum(history[:leave]), sum(history[leave:])) == (1100, 5900)


def test_a_turn_that_equals_the_slack_fits():
    assert working.count_to_evict([5900, 600], 6500) == 0
    assert working.count_to_evict([5900, 601], 6500) == 1


def test_the_room_for_working_memory():
    assert working.room_for_memory(8000, 1200, 600) == 6200
    assert working.room_for_memory(100, 1200) == 0


@pytest.mark.parametrize(("room", "each", "fit"), [(6500, 325, 20), (6200 - 2000, 300, 14)])
def test_how_many_whole_items_fit(room, each, fit):
    assert 50 - working.count_to_evict([each] * 50, room) == fit


@given(st.lists(st.integers(0, 50)), st.integers(0, 200), st.integers(0, 10))
def test_the_fewest_leave_that_make_it_fit(costs, tokens, items):
    def fits(leave):
        return sum(costs[leave:]) <= tokens and len(costs[leave:]) <= items

    assert working.count_to_evict(costs, tokens, items) == next(filter(fits, range(len(costs) + 1)))


CLAIM = st.tuples(
    st.sampled_from(SOURCES), st.integers(1, 2), st.sampled_from([0.5, 0.9]), st.integers(0, 2)
)


@given(CLAIM, CLAIM)
def test_the_winner_between_two_writers_does_not_depend_on_who_came_first(one, other):
    a, b = semantic.Claim(one[0], "a", *one[1:], rank=1), semantic.Claim(other[0], "b", *other[1:])
    assert (semantic.settle(a, b) == "wins") != (semantic.settle(b, a) == "wins")


@given(st.floats(0, 1), st.floats(0, 1))
def test_agreement_never_lowers_confidence_or_passes_one(one, other):
    assert (
        max(one, other) - 1e-6
        <= semantic.reinforced(one, other)
        == semantic.reinforced(other, one)
        <= 1
    )


def test_a_walk_ends_on_cycles_and_never_passes_through_what_was_erased():
    edges = [("a", "b"), ("c", "b"), ("c", "a"), ("c", None), (None, "d"), ("c", "e"), ("e", "f")]
    assert semantic.walk(edges, ["a"], 2) == {0: 1, 2: 1, 1: 2, 3: 2, 5: 2}


@given(st.lists(st.tuples(st.booleans(), st.sampled_from("xy"), st.sampled_from("12")), max_size=4))
def test_tag_edits_converge_in_any_order_and_on_repeat(edits):
    def after(order):
        tags = TagSet({})
        for adds, tag, dot in order:
            tags = (
                tags.edited([(tag, tag + dot)], [])
                if adds
                else tags.edited([], [(tag, {tag + dot})])
            )
        return tags

    assert all(after(order * 2) == after(edits) for order in permutations(edits))


def test_a_summary_prefers_what_is_said_once():
    said = working.split_sentences("Hello there. Hello there.\nThe parcel 4471 arrived broken!")
    first, repeat, news = working.sentence_weights(said)
    assert first == 0 < repeat < news
