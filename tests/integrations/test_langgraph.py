import asyncio
from typing import TypedDict

import pytest
from langgraph.graph import START, StateGraph
from langgraph.store.base import BaseStore, GetOp, InvalidNamespaceError, PutOp
from langgraph.store.memory import InMemoryStore

from memwarden import AsyncClient, Client
from memwarden.errors import Denied, Invalid
from memwarden.gateway.integrations import langgraph
from memwarden.gateway.integrations.langgraph import MemwardenStore
from tests.support.gateway import CALL, STORED, files_holding

ANN, BOB = ("notes", "u1"), ("notes", "u2")
ITEMS = [
    (
        ANN,
        "food",
        {
            "text": "likes pizza",
            "stars": 5,
            "tags": ["a", "b"],
            "more": {"hot": True, "kind": "dish"},
        },
    ),
    (BOB, "pet", {"text": "owns a dog", "stars": 4.5, "tags": [], "a.b": "dotted"}),
    (
        ANN,
        "sport",
        {
            "text": "plays tennis",
            "stars": "3",
            "more": {"hot": False, "kind": "game"},
            "note": None,
        },
    ),
    (("notes", "u1", "old"), "car", {"text": "drives a truck", "stars": 1, "note": "sold"}),
    (("settings", "u1"), "theme", {"text": "dark colours", "stars": 2}),
]
FILTERS = [
    ({"text": "owns a dog"}, ["pet"]),
    ({"stars": 5}, ["food"]),
    ({"stars": {"$gt": 2, "$lte": 4.5}}, ["sport", "pet"]),
    ({"stars": {"$gte": 5}}, ["food"]),
    ({"stars": {"$lt": 2}}, ["car"]),
    ({"note": {"$ne": "sold"}, "text": {"$eq": "likes pizza"}}, ["food"]),
    ({"note": None}, ["food", "sport", "pet"]),
    ({"more": {"kind": "game"}}, ["sport"]),
    ({"more": {"hot": True}}, ["food"]),
    ({"tags": ["a", "b"]}, ["food"]),
    ({"tags": []}, ["pet"]),
    ({"a.b": "dotted"}, ["pet"]),
    ({"text": "nothing"}, []),
]


def embed(texts):
    topics = (("pizza", "food"), ("dog", "animal"), ("tennis", "sport"))
    return [
        [0.1, *(float(any(word in text for word in topic)) for topic in topics)] for text in texts
    ]


class Awaited:
    """A store's async methods under the names of its sync ones."""

    def __init__(self, store):
        self.store = store

    def __getattr__(self, name):
        return lambda *arguments, **options: asyncio.run(
            getattr(self.store, f"a{name}")(*arguments, **options)
        )


@pytest.fixture(params=["in-memory", "memwarden"])
def either(request):
    if request.param == "in-memory":
        return InMemoryStore(index={"dims": 4, "embed": embed})
    return MemwardenStore(request.getfixturevalue("analyst"))


def keys(items):
    return [item.key for item in items]


@pytest.mark.parametrize("awaited", [False, True])
def test_it_behaves_as_the_in_memory_store(either, awaited):
    store = Awaited(either) if awaited else either
    for item in ITEMS:
        store.put(*item)
    for namespace, key, value in ITEMS:
        item = store.get(namespace, key)
        assert (item.namespace, item.key, item.value) == (namespace, key, value)
        assert item.created_at <= item.updated_at
    assert store.get(BOB, "food") is None

    assert keys(store.search(())) == ["food", "sport", "pet", "car", "theme"]
    assert keys(store.search(("notes",))) == ["food", "sport", "pet", "car"]
    assert keys(store.search(ANN)) == ["food", "sport", "car"]
    assert keys(store.search(BOB)) == ["pet"]
    assert (
        store.search(("note",)) == store.search(("notes", "u3")) == store.search(ANN, limit=0) == []
    )
    assert keys(store.search(("notes",), offset=1, limit=2)) == ["sport", "pet"]
    for wanted, expected in FILTERS:
        assert sorted(keys(store.search(("notes",), filter=wanted))) == sorted(expected), wanted
    with pytest.raises(ValueError, match="Unsupported operator"):
        store.search(ANN, filter={"stars": {"$near": 1}})

    ranked = store.search(("notes",), query="which animal?")
    assert ranked[0].key == "pet" and len(ranked) == 4
    assert [item.score for item in ranked] == sorted((item.score for item in ranked), reverse=True)
    assert keys(store.search(("notes",), query="which animal?", offset=1, limit=2)) == keys(
        ranked[1:3]
    )
    assert keys(store.search(ANN, query="favourite food", filter={"stars": {"$lt": 2}})) == ["car"]

    assert store.list_namespaces() == [ANN, ("notes", "u1", "old"), BOB, ("settings", "u1")]
    assert store.list_namespaces(prefix=("notes",), max_depth=2) == [ANN, BOB]
    assert store.list_namespaces(suffix=("u1",)) == [ANN, ("settings", "u1")]
    assert store.list_namespaces(prefix=("*", "u1"), offset=1, limit=1) == [("notes", "u1", "old")]

    store.put(BOB, "raw", {"text": "an animal"}, index=False)
    assert [(item.key, item.score is None) for item in store.search(BOB, query="animal")] == [
        ("pet", False),
        ("raw", True),
    ]
    store.put(ANN, "food", {})
    assert store.get(ANN, "food").value == {}
    store.delete(ANN, "food")
    store.delete(ANN, "never there")
    assert store.get(ANN, "food") is None and keys(store.search(ANN)) == ["sport", "car"]
    assert (
        store.batch([PutOp(BOB, "n", {"n": 1}), GetOp(BOB, "n"), PutOp(BOB, "n", {"n": 2})])
        == [None] * 3
    )
    assert store.get(BOB, "n").value == {"n": 2}
    with pytest.raises(InvalidNamespaceError):
        store.put(("a.b",), "key", {})


def test_it_serves_a_graph_as_the_in_memory_store_does(either):
    class State(TypedDict):
        visits: int

    def count(state, *, store: BaseStore):
        before = store.get(ANN, "visits")
        store.put(ANN, "visits", {"n": (visits := 1 + (before.value["n"] if before else 0))})
        return {"visits": visits}

    graph = StateGraph(State).add_node(count).add_edge(START, "count").compile(store=either)
    assert graph.invoke({"visits": 0}) == {"visits": 1}
    assert asyncio.run(graph.ainvoke({"visits": 0})) == {"visits": 2}


def test_the_agent_role_works_within_a_subject_and_is_told_what_crosses_subjects(site):
    for item in ITEMS:
        MemwardenStore(site.agent).put(*item)
    store = MemwardenStore(site.agent)
    assert keys(store.search(BOB, query="animal")) == ["pet"]
    assert store.search(("notes", "new user")) == []
    assert store.list_namespaces(prefix=BOB) == [BOB]
    assert store.list_namespaces(suffix=("u1",)) == [ANN, ("settings", "u1")]
    for prefix in ((), ("notes",), ANN):  # below ANN lies a namespace whose subject is "old"
        with pytest.raises(Denied, match="search_all"):
            store.search(prefix)
        with pytest.raises(Denied, match="search_all"):
            store.list_namespaces(prefix=prefix)


def test_another_mapping_keeps_all_of_a_persons_namespaces_together(site):
    store = MemwardenStore(
        site.agent, subject=lambda namespace: None if namespace[0] == "faq" else namespace[1]
    )
    for item in [*ITEMS, (("faq",), "hours", {"text": "open daily"})]:
        store.put(*item)
    assert keys(store.search(ANN)) == ["food", "sport", "car"]
    with pytest.raises(Denied, match="search_all"):
        store.search(("notes",))
    with pytest.raises(Invalid, match="too short"):
        store.put(("notes",), "key", {})
    site.officer.erase("u1")
    assert (
        store.search(ANN) == []
        and keys(store.search(BOB)) == ["pet"]
        and keys(store.search(("faq",))) == ["hours"]
    )


def test_a_bound_credential_reaches_its_subject_alone(site, analyst):
    store = MemwardenStore(site.client("agent", subject="u1"), scope="team")
    store.put(ANN, "food", {"text": "likes pizza"})
    assert (
        keys(store.search(ANN))
        == keys(MemwardenStore(analyst, scope="team").search(("notes",)))
        == ["food"]
    )
    for refused in (
        lambda: store.get(BOB, "pet"),
        lambda: store.put(BOB, "pet", {}),
        lambda: store.search(("notes",)),
    ):
        with pytest.raises(Denied):
            refused()


def test_names_in_namespaces_and_keys_come_back_exactly_and_are_erased(site):
    store, key = MemwardenStore(site.agent), 'bob.stone@example.com "é"\x85\n'
    mine, contacts = ("notes", "ann.lee@example.com"), ("Bob Stone", "u9")
    store.batch([PutOp(mine, "Ann Lee", {"n": 1}), PutOp(contacts, key, {"n": 2})])
    assert store.batch([GetOp(mine, "Ann Lee")])[0].namespace == mine
    assert [(item.namespace, item.key) for item in store.search(contacts)] == [(contacts, key)]
    assert files_holding(site.folder, "ann.lee@", "Ann Lee", "Bob Stone", "bob.stone@") == []
    site.officer.erase("ann.lee@example.com")
    site.officer.erase("Bob Stone", identifiers=["Bob Stone", "bob.stone@example.com"])
    assert store.batch([GetOp(mine, "Ann Lee")]) == [None]
    left = [
        memory.raw
        for subject in ("u9", "Bob Stone")
        for memory in site.agent.list_memories(subject=subject).memories
    ]
    assert len(left) == 1 and "stone" not in repr(left).lower()
    assert store.list_namespaces(suffix=("u9",)) == [("{{ERASED}}", "u9")]


def test_what_was_read_can_be_edited_and_put_back_with_its_values(site):
    store, revealing = MemwardenStore(site.support), MemwardenStore(site.support, reveal=True)
    store.put(ANN, "call", {"text": CALL})
    store.put(
        ANN,
        "friend",
        {"email": "bob@example.com", "cc": "eve@example.com", "password": "hunter2-Xy9"},
    )
    assert store.get(ANN, "call").value == {"text": STORED}
    assert "hunter2" not in repr(
        [one.raw for one in site.support.list_memories(subject="u1", reveal=True).memories]
    )
    (found,) = store.search(ANN, filter={"email": "bob@example.com"})
    assert keys(store.search(ANN, filter={"email": found.value["email"]})) == ["friend"]
    store.put(
        ANN,
        "friend",
        {"cc": found.value["cc"], "about": store.get(ANN, "call").value["text"] + ", twice"},
    )
    assert revealing.get(ANN, "friend").value == {
        "cc": "eve@example.com",
        "about": CALL + ", twice",
    }
    with pytest.raises(Denied):
        MemwardenStore(site.agent, reveal=True).get(ANN, "call")


def test_a_result_from_across_subjects_can_be_put_back_too(site, analyst):
    store = MemwardenStore(analyst)
    store.put(ANN, "mail", {"to": "ann@example.com"})
    store.put(BOB, "mail", {"to": "bob@example.com", "cc": "eve@example.com"})
    for item in store.search(("notes",)):
        store.put(item.namespace, item.key, {"to": item.value["to"]})
    revealing = MemwardenStore(site.client("support", name="analyst-1"), reveal=True)
    assert revealing.get(BOB, "mail").value == {"to": "bob@example.com"}


def test_a_time_to_live_ends_unless_a_read_refreshes_it(site, monkeypatch):
    monkeypatch.setattr(langgraph, "system_clock", site.clock)
    store = MemwardenStore(site.agent, ttl={"default_ttl": 10})
    for key in ("got", "searched", "peeked"):
        store.put(ANN, key, {"name": key})
    store.put(ANN, "kept", {}, ttl=None)
    put_at = site.clock.now
    site.clock.advance(minutes=8)
    assert store.get(ANN, "got") and store.search(ANN, filter={"name": "searched"})
    assert store.get(ANN, "peeked", refresh_ttl=False)
    site.clock.advance(minutes=8)
    assert keys(store.search(ANN, refresh_ttl=False)) == ["got", "searched", "kept"]
    assert store.get(ANN, "got", refresh_ttl=False).updated_at == put_at
    site.clock.advance(minutes=3)
    assert keys(store.search(ANN)) == ["kept"]
    store.put(ANN, "got", {"again": True})
    assert store.get(ANN, "got").value == {"again": True}


def test_a_search_is_not_cut_short_by_the_gateways_page_size(site):
    store, other = MemwardenStore(site.agent), ("recipes", "u1")
    store.batch([PutOp(other, str(n), {"text": "pizza", "n": n}) for n in range(105)])
    store.batch(
        [
            PutOp(ANN, "car", {"text": "drives a truck"}),
            PutOp(ANN, "pasta", {"text": "cooks spaghetti"}),
        ]
    )
    assert keys(store.search(other, offset=98, limit=50)) == [str(n) for n in range(98, 105)]
    assert len(set(keys(store.search(other, query="pizza", limit=200)))) == 105
    assert keys(store.search(ANN, query="pizza")) == ["pasta", "car"]


def test_it_takes_both_clients_and_passes_on_a_justification(site, url, analyst):
    key = site.key("careful")
    with Client(url, key) as client:
        with pytest.raises(Denied, match="justification"):
            MemwardenStore(client).put(ANN, "call", {"text": CALL})
        MemwardenStore(client, justification="ticket 7").put(ANN, "call", {"text": CALL})

    async def main():
        async with AsyncClient(url, key) as client:
            store = MemwardenStore(client, justification="ticket 7")
            with pytest.raises(Invalid, match="awaited"):
                store.get(ANN, "call")
            return await asyncio.gather(*(store.aget(ANN, "call") for _ in range(3)))

    assert [item.value for item in asyncio.run(main())] == [{"text": STORED}] * 3


def test_an_erasure_reaches_an_item_with_or_without_a_mapping(site):
    store, namespace = MemwardenStore(site.agent), ("user-7", "memories")
    assert store.search(namespace[:1]) == []
    store.put(namespace, "k", {"text": "has diabetes"})
    assert site.officer.erase("user-7")["status"] == "erased" and store.get(namespace, "k") is None
    assert site.agent.list_memories(subject="someone else").memories == []
    (signpost,) = site.agent.list_memories(subject="langgraph.namespaces").memories
    assert "user-7" not in repr(signpost.raw)

    mapped = MemwardenStore(site.agent, subject=lambda namespace: namespace[0])
    mapped.put(("user-8", "memories"), "k", {"text": "has asthma"})
    assert (
        site.officer.erase("user-8")["status"] == "erased"
        and mapped.get(("user-8", "memories"), "k") is None
    )
