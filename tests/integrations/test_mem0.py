"""The shapes are those of mem0ai 2.2.1."""

import asyncio

import pytest

from memwarden import AsyncClient
from memwarden.gateway.integrations.mem0 import AsyncMemory, Memory
from tests.support.gateway import CALL, STORED

ANN = {"user_id": "ann@example.com"}
ALWAYS = {"id", "memory", "hash", "metadata", "created_at", "updated_at", "user_id", "role"}
CHANGE = {
    "id",
    "memory_id",
    "old_memory",
    "new_memory",
    "event",
    "created_at",
    "updated_at",
    "is_deleted",
}
CHANGE |= {"actor_id", "role"}


def texts(answer):
    return [one["memory"] for one in answer["results"]]


def test_a_memorys_whole_life(site):
    memory, ids = Memory(site.support), ANN | {"agent_id": "Maria Lopez", "run_id": "555-987-6543"}
    said = [{"role": "system", "content": "Be brief"}, {"role": "user", "content": CALL}]
    (added,) = memory.add(said, **ids, metadata={"topic": "billing"}, expiration_date="2027-03-31")[
        "results"
    ]
    key = added["id"]
    assert added == {"id": key, "memory": STORED, "event": "ADD", "actor_id": None, "role": "user"}
    got = memory.get(key)
    assert got.keys() == ALWAYS | {"score", "agent_id", "run_id", "expiration_date"}
    assert (
        got.items()
        >= (ids | {"metadata": {"topic": "billing"}, "expiration_date": "2027-03-31"}).items()
    )
    (listed,) = memory.get_all(filters=ids)["results"]
    assert listed | {"score": None} == got and "score" not in listed
    (found,) = memory.search("who called?", filters=ANN)["results"]
    assert found["score"] > 0 and found | {"score": None} == got
    assert texts(memory.search("who called?", filters={"user_id": "bob"})) == []

    assert memory.update(key, STORED + ", twice", {"open": True}, None) == {
        "message": "Memory updated successfully!"
    }
    got = Memory(site.support, reveal=True).get(key)
    assert (got["memory"], got["metadata"]) == (
        CALL + ", twice",
        {"topic": "billing", "open": True},
    )
    assert "expiration_date" not in got and len(texts(memory.get_all(filters=ids))) == 1
    changes = [(one["event"], one["old_memory"], one["new_memory"]) for one in memory.history(key)]
    assert changes == [("ADD", None, STORED), ("UPDATE", STORED, STORED + ", twice")]
    assert memory.history(key)[0].keys() == CHANGE

    assert memory.delete(key) == {"message": "Memory deleted successfully!"}
    assert (memory.get(key), memory.history(key)) == (None, [])
    for gone in (lambda: memory.delete(key), lambda: memory.update(key, data="x")):
        with pytest.raises(ValueError, match="not found"):
            gone()


def test_tokens_from_a_search_keep_their_values_when_written_back(site):
    memory, revealing = Memory(site.support), Memory(site.support, reveal=True)
    memory.add(
        [{"role": "user", "content": f"Write to {name}@example.com"} for name in ("bob", "eve")],
        **ANN,
    )
    for hit in memory.search("write to", filters=ANN)["results"]:
        memory.update(hit["id"], hit["memory"] + " today")
    memory.add({"role": "assistant", "content": "I wrote to {{EMAIL_2}}"}, **ANN)
    expected = [
        "Write to bob@example.com today",
        "Write to eve@example.com today",
        "I wrote to eve@example.com",
    ]
    assert texts(revealing.get_all(filters=ANN)) == expected
    assert site.support.list_memories(subject=ANN["user_id"]).memories[-1].source == "model_summary"


def test_filters_and_delete_all_reach_what_they_name(site, analyst):
    memory = Memory(analyst)
    for text, user, run, n in (
        ("tea", "u1", "r1", 1),
        ("jam", "u1", "r2", 2),
        ("ham", "u2", "r1", 3),
        ("pie", None, "r1", 4),
    ):
        memory.add(text, user_id=user, run_id=run, metadata={"n": n})
    for filters, expected in [
        ({"user_id": "u1"}, ["tea", "jam"]),
        ({"run_id": "r1"}, ["tea", "ham", "pie"]),
        ({"run_id": "r1", "user_id": None}, ["pie"]),
        ({"AND": [{"user_id": "u1"}, {"n": {"gt": 1}}]}, ["jam"]),
        ({"run_id": "r1", "n": {"nin": [1, 4], "lte": 9}}, ["ham"]),
        ({"run_id": "r1", "OR": [{"n": 1}, {"n": {"in": [2, 4]}}]}, ["tea", "pie"]),
    ]:
        assert texts(memory.get_all(filters=filters)) == expected
    assert texts(memory.get_all(filters={"user_id": "u1"}, top_k=1)) == ["tea"]
    assert memory.delete_all("u1", run_id="r1") == {"message": "Memories deleted successfully!"}
    assert texts(memory.get_all(filters={"user_id": "u1"})) == ["jam"]
    memory.delete_all(user_id="u2")
    assert texts(memory.get_all(filters={"run_id": "r1"})) == ["pie"]


def test_what_is_not_supported_is_an_error_and_stores_nothing(site):
    memory = Memory(site.agent)
    for name, value in {
        "prompt": "x",
        "memory_type": "procedural_memory",
        "timestamp": 0,
        "x": None,
    }.items():
        with pytest.raises(ValueError, match=f"`{name}` is not supported"):
            memory.add("tea", **ANN, **{name: value})
    for name, value in {
        "explain": True,
        "show_expired": True,
        "limit": 3,
        "user_id": "u1",
        "top_k": -1,
    }.items():
        with pytest.raises(ValueError, match=f"`{name}`"):
            memory.search("tea", filters=ANN, **{name: value})
    for filters in (
        {"NOT": {"n": 1}},
        {"n": {"contains": 1}},
        {"n": {"like": "x"}},
        {"OR": []},
    ):
        with pytest.raises(ValueError, match="not supported"):
            memory.get_all(filters=ANN | filters)
    for wrong in (
        lambda: memory.add("tea"),
        lambda: memory.add([{"role": "user", "content": "tea"}, {"content": "jam"}], **ANN),
        lambda: memory.add("tea", **ANN, expiration_date="soon"),
        lambda: memory.get_all(filters={"user_id": None}),
        lambda: memory.delete_all(),
        lambda: memory.add("tea", **ANN, metadata={"n": float("nan")}),
        lambda: memory.add("tea " * 100_000, **ANN),
        lambda: memory.add("tea", user_id="u" * 300),
        lambda: memory.get_all(filters=ANN | {"n": {"gt": None}}),
        lambda: memory.get_all(filters=ANN | {"created_at": {"gt": "soon"}}),
    ):
        with pytest.raises(ValueError):
            wrong()
    assert texts(memory.get_all(filters=ANN)) == []
    assert texts(memory.add("tea", **ANN, infer=False, prompt=None)) == ["tea"]


def test_without_arguments_it_finds_a_server_or_opens_the_data_folder(
    site, url, tmp_path, monkeypatch
):
    monkeypatch.delenv("MEMWARDEN_URL", raising=False)
    monkeypatch.setenv("MEMWARDEN_DATA", str(tmp_path / "own"))
    embedded = Memory()
    assert (
        texts(embedded.add(CALL, user_id="u1")) == [STORED]
        and (tmp_path / "own" / "memory.db").exists()
    )
    embedded.close()
    monkeypatch.setenv("MEMWARDEN_API_KEY", site.key("agent"))
    monkeypatch.setenv("MEMWARDEN_URL", url)
    served = Memory()
    assert site.agent.get(served.add(CALL, user_id="u1")["results"][0]["id"]).text == STORED
    served.close()


@pytest.mark.parametrize("name", ["run_id", "agent_id"])
def test_a_memory_without_a_user_stays_within_its_run_or_agent(site, name):
    memory, ids = Memory(site.agent), {name: "chat-1"}
    memory.add("I take insulin", **ids)
    memory.add("I take aspirin", **{name: "chat-2"})
    memory.add("I take vitamins", user_id="u1", **ids)
    for subject in ("someone else", "chat-1", None):
        assert site.agent.recall("I take insulin", subject=subject) == []
    (found,) = memory.search("I take insulin", filters=ids)["results"]
    assert found[name] == "chat-1" and "user_id" not in found
    assert texts(memory.get_all(filters=ids)) == ["I take insulin"]
    with pytest.raises(ValueError, match="cannot begin"):
        memory.get_all(filters={"user_id": site.agent.get(found["id"]).subjects[0]})
    assert "except any that were added with a `user_id`" in memory.delete_all(**ids)["message"]
    assert texts(memory.get_all(filters=ids)) == []
    assert texts(memory.get_all(filters={name: "chat-2"})) == ["I take aspirin"]
    assert texts(memory.get_all(filters={"user_id": "u1"})) == ["I take vitamins"]


def test_a_name_of_mem0_that_is_missing_says_what_to_use(site):
    with pytest.raises(AttributeError, match="delete_all"):
        Memory(site.agent).reset()
    with pytest.raises(ImportError, match="Client"):
        from memwarden.gateway.integrations.mem0 import MemoryClient  # noqa: F401


def test_a_configuration_gives_one_warning_that_names_its_settings(site, url, monkeypatch):
    monkeypatch.setenv("MEMWARDEN_API_KEY", site.key("agent"))
    monkeypatch.setenv("MEMWARDEN_URL", url)
    config = {"llm": {"config": {"api_key": "sk-secret"}}, "vector_store": {"provider": "qdrant"}}
    for make in (Memory.from_config, Memory, AsyncMemory.from_config, AsyncMemory):
        with pytest.warns(UserWarning, match="llm, vector_store") as caught:
            make(config).close()
        assert len(caught) == 1 and "sk-secret" not in str(caught[0].message)


def test_the_awaited_class_works_through_either_client(site, url):
    async def main():
        async with AsyncClient(url, site.key("agent")) as client:
            for memory in (AsyncMemory(client), AsyncMemory(site.agent)):
                (added,) = (await memory.add("Likes jam", **ANN))["results"]
                assert texts(await memory.search("jam", filters=ANN)) == ["Likes jam"]
                await memory.update(added["id"], "tea")
                assert len(await memory.history(added["id"])) == 2
                await memory.delete_all(**ANN)
                assert await memory.get(added["id"]) is None

    asyncio.run(main())


def test_tool_calls_and_images_are_passed_over_and_parts_are_joined(site):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    parts = [{"type": "text", "text": "tea"}, image, {"type": "text", "text": "and jam"}]
    said = [
        {"role": "assistant", "content": None, "tool_calls": [{"id": "c1"}]},
        {"role": "assistant", "content": ""},
        {"role": "user", "content": image},
        {"role": "user", "content": parts},
    ]
    assert texts(Memory(site.agent).add(said, **ANN)) == ["tea and jam"]


def test_infer_extracts_facts_from_these_messages_alone(site):
    memory, ids = Memory(site.agent), ANN | {"run_id": "r1"}
    memory.add("I prefer coffee", **ANN, infer=False)
    fact, message = memory.add("I am allergic to nuts", **ids, infer=True)["results"]
    assert (fact["event"], message["memory"]) == ("ADD", "I am allergic to nuts")
    assert [one.fact.value for one in site.agent.graph(subject=ANN["user_id"]).facts] == ["nuts"]
    assert fact["memory"] in texts(memory.get_all(filters=ids))
    memory.delete(message["id"])
    assert texts(memory.get_all(filters=ANN)) == ["I prefer coffee"]


def test_filters_that_the_gateway_lacks(site):
    memory = Memory(site.agent)
    memory.add("tea", **ANN, metadata={"note": "Green leaves", "to": "bob@example.com"})
    site.clock.advance(days=2)
    memory.add("jam", **ANN, metadata={"note": "red", "tags": ["sweet"]}, run_id="r1")
    for filters, expected in [
        ({"note": {"contains": "een l"}}, ["tea"]),
        ({"note": {"contains": "green"}}, []),
        ({"note": {"icontains": "green"}}, ["tea"]),
        ({"tags": "*"}, ["jam"]),
        ({"run_id": "*"}, ["jam"]),
        ({"created_at": {"gte": "2026-07-02"}}, ["jam"]),
        ({"updated_at": {"lt": "2026-07-03T13:00:00+02:00"}}, ["tea"]),
        ({"NOT": [{"to": "bob@example.com"}]}, ["jam"]),
        ({"OR": [{"to": "bob@example.com"}, {"tags": {"contains": "sweet"}}]}, ["tea", "jam"]),
    ]:
        assert texts(memory.get_all(filters=ANN | filters)) == expected, filters
        found = memory.search("tea or jam", filters=ANN | filters, threshold=0, top_k=500)
        assert sorted(texts(found)) == sorted(expected), filters
    with pytest.warns(UserWarning, match="behind tokens"):
        assert texts(memory.get_all(filters=ANN | {"to": {"contains": "bob"}})) == []


def test_a_tools_message_is_external(site):
    Memory(site.agent).add([{"role": "tool", "content": "the page says so"}], **ANN)
    assert site.agent.list_memories(subject=ANN["user_id"]).memories[0].source == "external"
