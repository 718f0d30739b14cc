import asyncio
import json
from datetime import UTC, datetime
from decimal import Decimal
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.conformance import checkpointer_test, validate
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt

from memwarden import AsyncClient
from memwarden.errors import Conflict, Invalid, NotFound
from memwarden.gateway.integrations.langgraph import MemwardenSaver
from tests.support.gateway import CALL, files_holding

CONFIG = {"configurable": {"thread_id": "t1", "user_id": "u1"}}
THREAD = {"configurable": {"thread_id": "t1"}}


def saver_for(memory):
    return MemwardenSaver(memory, subject=lambda config: config["configurable"]["user_id"])


def graph_for(memory, node=lambda state: {"messages": [AIMessage("Noted")]}):
    builder = StateGraph(MessagesState).add_node("answer", node).add_edge(START, "answer")
    return builder.compile(checkpointer=saver_for(memory))


def said(graph, config=THREAD):
    return [message.content for message in graph.get_state(config).values.get("messages", [])]


def test_langgraphs_conformance_package(site):
    @checkpointer_test(name="memwarden")
    async def saver():
        yield MemwardenSaver(site.agent, subject=lambda config: config["configurable"]["thread_id"])

    results = asyncio.run(validate(saver)).results
    assert [failure for result in results.values() for failure in result.failures] == []
    assert [name for name, result in results.items() if not result.passed] == ["delete_for_runs"]


def test_any_state_comes_back_exactly(site):
    values = {
        "text": f"{CALL} {{{{PERSON_1}}}} \ufdd0PERSON:0\ufdd1 password: hunter2 \0",
        "messages": [HumanMessage("ünï " * 100_000, id="m1")],
        "file": bytes(range(256)) * 4000,
        "others": [{1: "a"}, {"x"}, Decimal("1.10"), datetime(2026, 1, 2, tzinfo=UTC), 2**63, 0.1],
    }
    checkpoint = empty_checkpoint() | {"channel_values": values}
    saver_for(site.agent).put(CONFIG, checkpoint, {}, {})
    site.restart()
    assert saver_for(site.agent).get(THREAD) == checkpoint


def test_state_is_sealed_and_reaches_nobody_else_and_no_search(site):
    graph = graph_for(site.trusted)
    graph.invoke({"messages": [CALL]}, CONFIG)
    assert said(graph) == [CALL, "Noted"]
    assert files_holding(site.folder, "John Smith", "555-123-4567") == []
    assert said(graph_for(site.support), CONFIG) == []
    memory = site.trusted
    assert memory.recall("saved state", subject="u1", min_relevance=-1) == []
    assert memory.list_memories(subject="u1").memories == []
    assert memory.context("state", subject="u1", session="s", token_budget=500).memories == []
    exported = site.officer.call("POST /v1/exports", subject="u1", others="keep")
    assert CALL in json.dumps(exported)
    with pytest.raises(NotFound):
        memory.get(exported["memories"][0]["id"])


def test_an_erasure_takes_the_thread_and_cuts_the_person_from_others(site):
    graph, other = graph_for(site.agent), {"configurable": {"thread_id": "t2", "user_id": "u2"}}
    graph.invoke({"messages": ["I am Maria Lopez"]}, CONFIG)
    graph.invoke({"messages": ["Ask Maria Lopez today"]}, other)
    site.officer.erase("u1", identifiers=["Maria Lopez"])
    assert said(graph) == said(graph, CONFIG) == []
    assert "Maria" not in repr(list(graph.checkpointer.list(other)))
    graph.invoke({"messages": ["Thanks"]}, other)
    assert said(graph, other) == ["Ask {{ERASED}} today", "Noted", "Thanks", "Noted"]


def test_a_thread_is_about_one_person_and_is_found_by_its_id(site):
    graph = graph_for(site.agent)
    with pytest.raises(Invalid, match="needs a `subject`"):
        graph.invoke({"messages": ["one"]}, THREAD)
    graph.invoke({"messages": ["one"]}, CONFIG)
    with pytest.raises(Conflict, match="someone else"):
        said(graph, {"configurable": {"thread_id": "t1", "user_id": "u2"}})
    graph.invoke({"messages": ["two"]}, THREAD)
    assert said(graph, list(graph.get_state_history(THREAD))[3].config) == ["one", "Noted"]
    saver_for(site.agent).prune(["t1"])
    assert said(graph) == ["one", "Noted", "two", "Noted"]
    saver_for(site.agent).delete_thread("t1")
    assert said(graph, CONFIG) == []


def test_a_hold_keeps_a_thread_and_a_restriction_closes_it(site):
    graph = graph_for(site.agent)
    graph.invoke({"messages": ["one"]}, CONFIG)
    site.officer.call("POST /v1/holds", subject="u1", reason="A claim")
    with pytest.raises(Conflict, match="hold"):
        graph.checkpointer.delete_thread("t1")
    site.officer.call("POST /v1/restrictions", subject="u1")
    with pytest.raises(Conflict, match="restricted"):
        said(graph)


def test_an_interrupt_is_resumed_over_http(site, url):
    def ask(state):
        return {"messages": [AIMessage(interrupt("Which?") + interrupt("And?"))]}

    async def main():
        async with AsyncClient(url, site.key("agent")) as client:
            await graph_for(client, ask).ainvoke({"messages": ["hi"]}, CONFIG)
            await graph_for(client, ask).ainvoke(Command(resume="a"), THREAD)
            return await graph_for(client, ask).ainvoke(Command(resume="b"), THREAD)

    assert asyncio.run(main())["messages"][-1].content == "ab"


def test_pruning_keeps_what_a_delta_channel_replays(site):
    class State(TypedDict):
        notes: Annotated[list, DeltaChannel(lambda notes, writes: sum(writes, notes))]

    builder = StateGraph(State).add_node("pass", lambda state: {}).add_edge(START, "pass")
    graph = builder.compile(checkpointer=saver_for(site.agent))
    for note in ("one", "two"):
        graph.invoke({"notes": [note]}, CONFIG)
    graph.checkpointer.prune(["t1"])
    assert graph.get_state(THREAD).values == {"notes": ["one", "two"]}
