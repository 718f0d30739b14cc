from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memwarden.model import DAY
from memwarden.stores.search import Filter, eligible
from tests.stores.search.helpers import EVERYTHING, NOW, find, ids, index_of, item


def at_cosine(cosine):
    return round(100 * cosine), round(100 * (1 - cosine**2) ** 0.5)


def passing(items, **changes):
    return sorted(one.id for one in eligible([index_of(items)], replace(EVERYTHING, **changes)))


def test_filters_come_before_relevance():
    items = [
        item("a", vector=at_cosine(0.90), source="verified_tool", age=2),
        item("b", vector=at_cosine(0.99), source="model_summary", age=1),
        item("c", vector=at_cosine(0.70), age=20),
        item("d", vector=at_cosine(1.00), source="verified_tool", age=1, subjects=("u8",)),
        item("e", vector=at_cosine(0.95), age=31),
    ]
    wanted = Filter(
        lambda label, subjects, _: "u7" in subjects and label.source != "model_summary",
        NOW,
        NOW - 30 * DAY,
    )
    hits = find(items, vector=(1, 0), filter=wanted)
    assert ids(hits) == ["a", "c"]
    assert [hit.score for hit in hits] == pytest.approx([0.9, 0.7], abs=0.005)
    assert ids(find(items, vector=(1, 0), filter=wanted, limit=1)) == ["a"]


def test_exactly_thirty_days_passes_thirty():
    items = [item("on", age=30), item("past", occurred_at=NOW - 30 * DAY - 1)]
    assert passing(items, oldest=NOW - 30 * DAY) == ["on"]


def test_an_item_is_gone_at_the_moment_it_expires():
    assert passing([item("gone", expires_at=NOW), item("left", expires_at=NOW + 1), item("z")]) == [
        "left",
        "z",
    ]


def test_a_session_narrows_working_memory_only():
    items = [
        item("mine", kind="working", session="s1"),
        item("other", kind="working", session="s10"),
        item("loose", kind="working"),
        item("episode", session="s10"),
    ]
    assert passing(items, session="s1") == ["episode", "mine"]
    assert passing(items, session="unseen") == ["episode"]


def test_a_task_matches_whole():
    items = [item("a", task="t1"), item("b", task="t10"), item("c")]
    assert passing(items, task="t1") == ["a"]
    assert passing(items, task="t") == []


def test_admits_is_asked_once_a_combination_and_test_only_for_the_admitted():
    asked, tested = [], []
    indexes = [
        index_of([item(f"{p}{n}", state=("active", "archived")[n % 2]) for n in range(4)])
        for p in "ab"
    ]
    wanted = Filter(
        lambda *group: asked.append(group) or group[2] == "active",
        NOW,
        test=lambda one: tested.append(one.id) or one.id != "a0",
    )
    assert sorted(one.id for one in eligible(indexes, wanted)) == ["a2", "b0", "b2"]
    assert len(asked) == 2
    assert sorted(tested) == ["a0", "a2", "b0", "b2"]


def test_an_item_in_two_indexes_counts_once():
    shared, other = (
        item("shared", "red kettle", subjects=("u7", "u8")),
        item("other", "red cup", (3, 1)),
    )
    twice = [index_of([shared, other]), index_of([shared])]
    assert len(eligible(twice, EVERYTHING)) == 2
    assert find(twice, "red kettle", (1, 0)) == find([shared, other], "red kettle", (1, 0))


def test_nothing_is_embedded_when_nothing_is_eligible():
    embedded = []
    assert find([item("a", expires_at=0)], embed=embedded.append) == []
    assert find([], embed=embedded.append) == []
    assert embedded == []


WORDS = st.lists(
    st.sampled_from(["kettle", "tea", "ann", "Bob", "yesterday", "x100", "?", "when"]), max_size=4
)
VECTORS = st.tuples(st.integers(-9, 9), st.integers(-9, 9), st.integers(0, 9))
FIELDS = st.fixed_dictionaries(
    {
        "text": st.builds(
            lambda a, b: a + " ".join(b), st.sampled_from(["", "{{PERSON}}: ", "user: "]), WORDS
        ),
        "vector": st.none() | st.lists(VECTORS, min_size=1, max_size=2),
        "value_terms": st.lists(st.sampled_from(["ann", "bob", "tea"]), max_size=2).map(tuple),
        "session": st.sampled_from([None, "s1", "s1", "s2"]),
        "age": st.sampled_from([0, 0.001, 1, 9]),
    }
)
HIDDEN = st.sampled_from(
    [{"state": "archived"}, {"expires_at": NOW}, {"age": 99}, {"importance": 0.0}, {}, {}, {}, {}]
)


@given(
    st.lists(st.tuples(FIELDS, HIDDEN, st.integers(0, 1)), min_size=8, max_size=30),
    WORDS,
    VECTORS,
    st.sampled_from(["relevance", "blended", "rrf"]),
)
def test_ineligible_items_have_no_effect_on_results_scores_or_traces(rows, words, vector, ranking):
    made = [
        (item(f"{n:02}", **fields | hidden), hidden, home)
        for n, (fields, hidden, home) in enumerate(rows)
    ]
    wanted = Filter(
        lambda _, __, state: state == "active",
        NOW,
        NOW - 30 * DAY,
        test=lambda one: one.importance > 0,
    )

    def results(with_hidden):
        kept = [(one, home) for one, hidden, home in made if with_hidden or not hidden]
        indexes = [index_of([one for one, home in kept if home == number]) for number in (0, 1)]
        return find(indexes, " ".join([*words, "query"]), vector, filter=wanted, ranking=ranking)

    hits = results(with_hidden=True)
    assert hits == results(with_hidden=False)
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    for hit in hits:
        assert 0 < hit.score <= 1
        assert min(hit.trace.values()) >= 0
        assert sum(hit.trace.values()) == pytest.approx(hit.score)


def test_a_search_takes_nothing_from_one_before_it_that_saw_other_items():
    texts = [
        "Ann: tea?",
        "Bo: green tea",
        "Ann: why?",
        "Bo: it is hot",
        "tea tea tea",
        "a kettle",
        "milk",
        "tea cup",
    ]
    items = [
        item(f"{n}", text, (n, 1), session="s" if n < 4 else None) for n, text in enumerate(texts)
    ]
    warm = index_of(items)
    for seen in ("0123", "4567", "4567", "0123"):
        wanted = Filter(lambda *_: True, NOW, test=lambda one, seen=seen: one.id in seen)
        hits = find([warm], "tea", (1, 1), filter=wanted)
        assert hits and hits == find(items, "tea", (1, 1), filter=wanted)
