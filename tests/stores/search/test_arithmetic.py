import math
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memwarden.errors import Invalid
from memwarden.model import DAY
from memwarden.stores.search import cosine, pack, strength
from tests.stores.search.helpers import find, ids, item


def test_cosine():
    assert cosine((3, 4), (4, 3)) == pytest.approx(0.96)
    assert cosine((0, 0), (4, 3)) == 0


def test_an_orthogonal_or_zero_vector_is_not_returned():
    items = [
        item("along", vector=(0, 3, 4)),
        item("across", vector=(5, 0, 0)),
        item("zero", vector=(0, 0, 0)),
    ]
    assert [(hit.item.id, hit.score) for hit in find(items, vector=(0, 6, 8))] == [
        ("along", pytest.approx(1))
    ]
    assert find(items, vector=(0, 0, 0)) == []


def test_without_a_term_match_the_score_is_the_cosine():
    items = [item("far", vector=(0, 3)), item("near", vector=(4, 2))]
    hits = find(items, vector=(2, 1))
    assert ids(hits) == ["near", "far"]
    assert [hit.score for hit in hits] == pytest.approx([1, 0.447], abs=0.001)
    assert ids(find(items, vector=(2, 1), min_relevance=1)) == ["near"]


def test_full_length_vectors_do_not_overflow():
    assert find([item("a", vector=[127] * 1536)], vector=[127] * 1536)[0].score == pytest.approx(1)


def test_a_raised_floor_is_passed_by_a_rare_code_but_not_by_everyday_words():
    items = [
        item("code", "error E4021 at start", (0, 1)),
        item("words", "the printer shows an error", (0, 1)),
    ]
    assert ids(find(items, "printer shows E4021", (1, 0), min_relevance=0.9)) == ["code"]
    assert sorted(ids(find(items, "printer shows E4021", (1, 0)))) == ["code", "words"]


def test_the_default_floor_rises_with_the_number_of_eligible_items():
    faint = item("faint", vector=(25, 97))
    assert ids(find([faint], vector=(1, 0))) == ["faint"]
    assert find([faint, *(item(f"{n}", vector=(0, 1)) for n in range(500))], vector=(1, 0)) == []


def test_rank_fusion():
    items = [item("both", "tea", (5, 1)), item("vector", "kettle", (1, 0))]
    scores = {hit.item.id: hit.score for hit in find(items, "tea", (1, 0), ranking="rrf")}
    assert scores == pytest.approx({"both": (1 / 61 + 1 / 62) * 61 / 2, "vector": 1 / 2})


def test_blended_weighs_match_recency_importance_and_use_by_strength():
    items = [
        item("exact", age=60, importance=0.2),
        item("fresh", vector=(4, 3), age=3, importance=0.9),
    ]
    assert ids(find(items, vector=(1, 0))) == ["exact", "fresh"]
    [best] = find(items, vector=(1, 0), ranking="blended", uses={"fresh": 5}, limit=1)
    blend = 0.5 * 0.8 + 0.2 * math.exp(-3 / 30) + 0.2 * 0.9 + 0.1 * 0.5
    assert (best.item.id, best.score) == ("fresh", pytest.approx(blend * strength(0.9, 3 * DAY, 5)))


def test_an_unknown_ranking_is_refused():
    with pytest.raises(Invalid, match="ranking"):
        find([item("a")], vector=(1, 0), ranking="newest")


def test_strength():
    assert strength(0.8, 30 * DAY, 0) == pytest.approx(0.8 / math.e)
    assert strength(1, 60 * DAY, 3) == pytest.approx(math.exp(-2 / (1 + math.log(4))))
    assert strength(0.8, -DAY, 0) == 0.8


@given(st.lists(st.tuples(st.integers(0, 30), st.floats(0, 1)), max_size=8), st.integers(0, 80))
def test_pack_finds_the_most_value_within_the_budget(entries, budget):
    costs, values = [cost for cost, _ in entries], [value for _, value in entries]
    subsets = (subset for size in range(len(entries) + 1) for subset in combinations(entries, size))
    best = max(
        sum(v for _, v in subset) for subset in subsets if sum(c for c, _ in subset) <= budget
    )
    chosen = pack(costs, values, budget)
    assert chosen == sorted(set(chosen))
    assert sum(costs[index] for index in chosen) <= budget
    assert sum(values[index] for index in chosen) == pytest.approx(best)


def test_pack_takes_fourteen_episodes_of_300_into_4200():
    assert pack([300] * 20, [1] * 20, 6200 - 2000) == list(range(14))


def test_pack_stays_within_a_huge_budget():
    assert len(pack([10**8 + 1] * 20, [1] * 20, 10**9)) == 9
    assert pack([10**9 - 1, 10**9], [1, 2], 10**9) == [1]
