import os

import pytest
from langgraph.store.memory import InMemoryStore

from memwarden.errors import MemwardenError
from memwarden.gateway.integrations.langgraph import MemwardenStore
from memwarden.gateway.integrations.mem0 import Memory
from memwarden.model import system_clock
from tests.support.gateway import CALL


@pytest.fixture
def running_mem0(tmp_path):
    """The real mem0, on a local Qdrant. Its own mock stands in for the embedding service."""
    os.environ |= {"MEM0_TELEMETRY": "false", "MEM0_DIR": str(tmp_path)}
    import mem0
    from mem0.embeddings.mock import MockEmbeddings

    unused = {"config": {"api_key": "unused"}}
    store = {"path": str(tmp_path / "qdrant"), "embedding_model_dims": 10}
    config = {"llm": unused, "embedder": unused, "vector_store": {"config": store}}
    source = mem0.Memory.from_config(config | {"history_db_path": str(tmp_path / "history.db")})
    source.embedding_model = MockEmbeddings()
    yield source
    source.close()


def test_a_running_mem0_arrives_with_ids_times_and_history(site, running_mem0):
    source, target = running_mem0, Memory(site.support, reveal=True)
    source.add(
        [{"role": "user", "content": f"note {n}"} for n in range(25)], user_id="u2", infer=False
    )
    source.add("gone", user_id="u2", infer=False, expiration_date="2020-01-01")
    source.add("of a run", run_id="r1", infer=False)
    (big,) = source.add("x " * 200_000, user_id="u3", infer=False)["results"]
    (added,) = source.add(CALL, user_id="u1", agent_id="a", metadata={"n": 1}, infer=False)[
        "results"
    ]
    old_id = added["id"]
    source.update(old_id, "Called again")
    site.clock.now = system_clock()

    report = target.move_in(source)
    assert (report.in_source, report.arrived, report.expired) == (29, 27, 1)
    assert (list(report.failed), report.complete) == ([big["id"]], False)
    assert "support-1 alone" in str(report)
    assert target.get(old_id) == source.get(old_id)
    kept = ("memory_id", "old_memory", "new_memory", "event", "created_at", "updated_at")
    for ours, theirs in zip(target.history(old_id), source.history(old_id), strict=True):
        assert [ours[name] for name in kept] == [theirs[name] for name in kept]
    assert target.search("called", filters={"user_id": "u1"})["results"][0]["id"] == old_id
    assert len(target.get_all(filters={"run_id": "r1"})["results"]) == 1

    source.delete(big["id"])
    source.update(old_id, "Called a third time")
    report = target.move_in(source)
    assert (report.complete, report.already_there, report.versions_arrived) == (True, 26, 29)
    target.update(old_id, "Changed here")
    assert len(target.history(old_id)) == 4
    target.delete(old_id)
    assert target.get(old_id) is None


def test_a_langgraph_store_arrives_with_keys_and_times(site):
    source, target = InMemoryStore(), MemwardenStore(site.support, reveal=True)
    for number in range(12):
        source.put(("memories", "u1"), f"k{number}", {"n": number})
    source.put(("memories", "u1", "u2"), "call", {"text": CALL})
    site.clock.now = system_clock()
    report = target.move_in(source)
    assert (report.in_source, report.arrived, report.complete) == (13, 13, True)
    for item in source.search((), limit=100):
        assert target.get(item.namespace, item.key) == source.get(item.namespace, item.key)

    target.put(("memories", "u1"), "k0", {"n": "changed here"})
    source.put(("memories", "u1"), "k1", {"n": "changed there"})
    assert target.move_in(source).already_there == 12
    values = [target.get(("memories", "u1"), key).value["n"] for key in ("k0", "k1")]
    assert values == ["changed here", "changed there"]


def test_dots_in_a_filter_reach_into_a_value(site):
    store, namespace = MemwardenStore(site.agent), ("memories", "u1")
    store.put(namespace, "nested", {"user": {"level": "a", "age": 30, "mail": "a@example.com"}})
    store.put(namespace, "literal", {"user.level": "a"})
    store.put(namespace, "other", {"user": {"level": "b", "age": 20}})
    for wanted, keys in [
        ({"user.level": "a"}, ["nested", "literal"]),
        ({"user.age": {"$gt": 25}}, ["nested"]),
        ({"user.age": 20}, ["other"]),
        ({"user.mail": "a@example.com"}, ["nested"]),
    ]:
        assert [item.key for item in store.search(namespace, filter=wanted)] == keys


def test_the_store_reveals_the_tokens_that_it_gave(site):
    store, namespace = MemwardenStore(site.support), ("memories", "u1")
    store.put(namespace, "contact", {"email": "ann@example.com"})
    shown = store.get(namespace, "contact").value
    assert store.reveal(shown, namespace) == {"email": "ann@example.com"}
    assert store.reveal(f"Write to {shown['email']}", namespace) == "Write to ann@example.com"
    with pytest.raises(MemwardenError):
        store.reveal(shown, ("memories", "u2"))
