import warnings

import pytest

from memwarden.gateway.integrations.langgraph import MemwardenStore


@pytest.mark.parametrize("has_other_memories", [False, True])
@pytest.mark.parametrize("namespace", [("u77", "memories"), ("users", "u77", "user_prefs")])
def test_without_a_mapping_the_store_warns_and_an_erasure_reaches_the_items(
    site, namespace, has_other_memories
):
    store = MemwardenStore(site.trusted)
    neighbour = tuple(part.replace("u77", "u78") for part in namespace)
    with pytest.warns(UserWarning, match="last part of a namespace"):
        store.put(namespace, "food", {"likes": "soup"})
        store.put(neighbour, "food", {"likes": "rice"})
    if has_other_memories:
        site.trusted.remember("Likes tea", subjects=["u77"])
    assert site.officer.erase("u77")["status"] == "erased"
    assert store.get(namespace, "food") is None
    assert store.get(neighbour, "food").value == {"likes": "rice"}


def test_a_namespace_that_ends_in_an_id_or_has_a_mapping_is_left_in_peace(site):
    store = MemwardenStore(site.trusted)
    with warnings.catch_warnings(action="error"):
        store.put(("memories", "u42"), "food", {"likes": "soup"})
        MemwardenStore(site.trusted, subject=lambda ns: ns[0]).put(
            ("u7", "memories"), "food", {"likes": "rice"}
        )
    assert site.officer.erase("memories")["status"] == "not_found"
    assert store.get(("memories", "u42"), "food") is not None
