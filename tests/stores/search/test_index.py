import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from memwarden.errors import Invalid, Unavailable
from memwarden.stores.search import Index
from tests.stores.search.helpers import find, ids, index_of, item

IDS = st.sampled_from("abcdefghij")
ITEMS = st.builds(
    item,
    IDS,
    st.sampled_from(["user: tea?", "assistant: green tea", "kettle", ""]),
    st.none() | st.tuples(st.integers(0, 9), st.integers(0, 9)),
    age=st.integers(0, 2),
    session=st.sampled_from([None, "s"]),
    subjects=st.sampled_from([(), ("u1",), ("u1", "u2")]),
)


@given(st.lists(st.tuples(st.lists(ITEMS, max_size=5), st.lists(IDS, max_size=2)), max_size=12))
def test_an_index_changed_step_by_step_equals_one_built_cold(steps):
    index, model = Index(), {}
    for new, gone in steps:
        index.put(new)
        index.remove(gone)
        model = {
            id: one for id, one in (model | {one.id: one for one in new}).items() if id not in gone
        }
        assert (len(index), sorted(index.ids()), set(index.items())) == (
            len(model),
            sorted(model),
            {*model.values()},
        )
        assert all(index.get(id) is model.get(id) for id in "abcdefghij")
        assert index.subjects == {subject for one in model.values() for subject in one.subjects}
        assert find([index], "green tea", (2, 1)) == find(list(model.values()), "green tea", (2, 1))


def test_a_search_sees_each_put_whole_while_puts_go_on():
    def version(number):
        return [item(f"{n}", f"tea v{number}", payload=number) for n in range(5)]

    index = index_of([*version(0), *(item(f"other{n}", vector=(0, 1)) for n in range(50))])
    with ThreadPoolExecutor(1) as threads:
        writer = threads.submit(lambda: [index.put(version(number)) for number in range(1, 600)])
        while True:
            hits = find([index], "tea", (1, 0))
            assert len(hits) == 5
            assert len({hit.item.payload for hit in hits}) == 1
            if writer.done():
                break
        writer.result()


def test_a_removed_item_is_let_go_at_once():
    class Payload:
        pass

    index = index_of([item(f"{n}", payload=Payload()) for n in range(20)])
    payload = weakref.ref(index.get("3").payload)
    find([index], vector=(1, 0))
    index.remove(["3"])
    gc.collect()
    assert payload() is None


def test_nbytes_follows_the_content_and_churn_does_not_grow_it():
    index = index_of([item(f"{n}", "tea " * 250) for n in range(40)])
    full = index.nbytes
    assert full > 40 * 1000
    for n in range(400):
        index.put([item(f"{n % 40}", "tea " * 250)])
    assert index.nbytes < 1.5 * full
    index.remove(index.ids())
    assert index.nbytes == Index().nbytes


@pytest.mark.parametrize(
    "vectors", [np.ones((1, 3), np.int8), np.ones((1, 2)), np.ones(2, np.int8)]
)
def test_a_put_with_a_wrong_vector_changes_nothing(vectors):
    index = index_of([item("a", "old")])
    with pytest.raises(Invalid):
        index.put([item("a", "new"), item("b", vectors=vectors)])
    assert [one.text for one in index.items()] == ["old"]


def test_a_query_vector_of_another_size_is_refused():
    with pytest.raises(Unavailable, match="re-embed"):
        find([item("a")], vector=(1, 0, 0))


def test_an_item_of_another_model_is_found_by_terms():
    hits = find(
        [item("old", "a broken kettle", None), item("none", "tea", None)],
        "refund for the kettle",
        (1, 0),
    )
    assert ids(hits) == ["old"]
    assert hits[0].trace["vector"] == 0


def test_no_repr_shows_content():
    assert "kettle" not in repr(
        find([item("a", "kettle", value_terms=("kettle",), payload="kettle")], vector=(1, 0))
    )
