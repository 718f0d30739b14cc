import asyncio
import base64
import json
from asyncio import run
from datetime import timedelta

import pytest
from agents import Agent, RunConfig, Runner, Session, SessionSettings, SQLiteSession, function_tool
from agents.testing import ScriptedModel, assistant_message, function_call
from hypothesis import given
from hypothesis import strategies as st

from memwarden import AsyncClient
from memwarden.gateway.integrations import openai_agents
from memwarden.gateway.integrations._items import pack, unpack
from memwarden.gateway.integrations.openai_agents import MemwardenSession
from memwarden.policies import STARTER_POLICY
from tests.support.gateway import CALL, STORED, Site, files_holding


def user(text):
    return {"role": "user", "content": text}


def call(call_id, **arguments):
    return {
        "type": "function_call",
        "call_id": call_id,
        "name": "look_up",
        "arguments": json.dumps(arguments),
    }


def output(call_id, text="done"):
    return {"type": "function_call_output", "call_id": call_id, "output": text}


@function_tool
def look_up(order: str) -> str:
    """Look an order up."""
    return "shipped" if order == "plain" else json.dumps({"email": "eve@example.com"})


def test_a_run_leaves_the_history_that_the_sdks_own_session_keeps(site):
    async def history(session):
        steps = [
            [function_call("look_up", {"order": "plain"}, call_id="c1")],
            *[[assistant_message("It left.")]] * 2,
        ]
        model = ScriptedModel(steps)
        for said in ("Where is it?", "Thanks"):
            await Runner.run(Agent(name="a", model=model, tools=[look_up]), said, session=session)
        seen = [
            model.last_call.input,
            await session.get_items(),
            await session.get_items(2),
            await session.get_items(0),
        ]
        seen += [await session.pop_item(), await session.get_items()]
        await session.clear_session()
        return [*seen, await session.get_items(), await session.pop_item()]

    ours, theirs = MemwardenSession("chat", site.agent, subject="u1"), SQLiteSession("chat")
    assert isinstance(ours, Session)
    assert run(history(ours)) == run(history(theirs))
    theirs.close()


def test_ids_and_json_survive_redaction(site):
    odd = "555-123-4567"  # an id that the detector would take
    reasoning = {
        "type": "reasoning",
        "id": "rs_1",
        "summary": [],
        "encrypted_content": "sk-proj-" + "aB3dE5gH" * 9,
    }
    asked = call(
        odd, note='"John Smith"\ncalled', card=4111111111111111, type="bob@example.com"
    ) | {"id": odd}
    items = [user(CALL), reasoning, asked, output(odd, '{"name":"John Smith"}')]
    session = MemwardenSession("chat", site.trusted, subject="u1")
    run(session.add_items(items))
    arguments = json.dumps(
        {"note": '"{{PERSON_1}}"\ncalled', "card": "{{CARD_1}}", "type": "{{EMAIL_1}}"}
    )
    redacted = [
        user(STORED),
        reasoning,
        asked | {"arguments": arguments},
        output(odd, '{"name":"{{PERSON_1}}"}'),
    ]
    assert run(session.get_items()) == redacted
    assert (
        run(MemwardenSession("chat", site.trusted, subject="u1", reveal=True).get_items()) == items
    )
    assert files_holding(site.folder, "John Smith", odd) == []
    site.officer.erase("u1")
    assert run(session.get_items()) == []


JSON = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(),
    lambda inner: (
        st.lists(inner) | st.dictionaries(st.sampled_from(["$bytes", "$text", "id", "é"]), inner)
    ),
    max_leaves=6,
)


@given(st.text() | JSON.map(json.dumps), st.text())
def test_any_arguments_come_back_as_they_were(arguments, text):
    item = {
        "call_id": text,
        "arguments": arguments,
        "content": [{"type": "output_text", "text": text}] * 2,
    }
    packed = json.loads(json.dumps(pack(item, texts := []), allow_nan=False))
    assert unpack(packed, "".join(texts)) == item


def test_eviction_and_limits_never_leave_half_a_tool_call(tmp_path):
    site = Site(tmp_path / "data", working_max_items=5)
    session = MemwardenSession("chat", site.agent, subject="u1")
    reasoning, second = (
        {"type": "reasoning", "id": "rs_1", "summary": []},
        call("c2") | {"id": "fc_2"},
    )
    run(
        session.add_items(
            [user("Ask ann@example.com"), reasoning, call("c1"), second, output("c1"), output("c2")]
        )
    )
    assert run(session.get_items()) == [reasoning, call("c1"), second, output("c1"), output("c2")]
    assert run(session.get_items(2)) == []
    run(session.add_items([user("Ask bob@example.com"), user("Well?")]))
    assert run(session.get_items()) == [
        call("c2"),
        output("c2"),
        user("Ask {{EMAIL_2}}"),
        user("Well?"),
    ]
    session.session_settings = SessionSettings(limit=1)
    assert run(session.get_items()) == [user("Well?")]
    site.close()


@pytest.mark.parametrize("streamed", [False, True])
def test_with_the_filter_a_model_sees_only_tokens_and_they_keep_their_values(site, streamed):
    reply = "{{PERSON_1}}, we wrote to {{EMAIL_1}}."
    steps = [
        [function_call("look_up", {"order": "{{ACCOUNT_1}}"}, call_id="c1")],
        *[[assistant_message(reply)]] * 2,
    ]
    agent = Agent(name="a", model=(model := ScriptedModel(steps)), tools=[look_up])

    async def turn(said):
        session = MemwardenSession("chat", site.support, subject="u1")
        options = {
            "session": session,
            "run_config": RunConfig(call_model_input_filter=session.redact_input),
        }
        result = (
            Runner.run_streamed(agent, said, **options)
            if streamed
            else await Runner.run(agent, said, **options)
        )
        async for _ in result.stream_events() if streamed else nothing():
            pass
        return await session.reveal(result.final_output)

    async def nothing():
        for event in ():
            yield event

    assert (
        run(turn(CALL))
        == run(turn("Copy bob@example.com"))
        == "John Smith, we wrote to eve@example.com."
    )
    seen = repr([one.input for one in model.calls])
    assert [value for value in ("John", "555", "12345", "@example") if value in seen] == []
    assert model.last_call.input[0] == user(STORED) and model.last_call.input[-1] == user(
        "Copy {{EMAIL_2}}"
    )
    history = run(MemwardenSession("chat", site.support, subject="u1", reveal=True).get_items())
    assert history[0] == user(CALL) and "{{" not in repr(history) and len(history) == 6


def test_a_token_that_a_user_types_stays_text(site):
    session = MemwardenSession("chat", site.support, subject="u1", reveal=True)
    run(session.add_items([user(CALL)]))
    run(session.add_items([user("Who is {{PERSON_1}}?")]))
    assert run(session.get_items(1)) == [user("Who is {{PERSON_1}}?")]


def test_conversations_are_apart_and_live_as_long_as_asked(site, url, monkeypatch):
    monkeypatch.setattr(openai_agents, "system_clock", site.clock)

    async def main():
        async with AsyncClient(url, site.key("agent")) as client:
            sessions = [
                MemwardenSession("a", client, subject="u1", ttl=timedelta(days=2)),
                MemwardenSession("b", client, subject="u1"),
                MemwardenSession("a", client, subject="u2"),
                MemwardenSession("c", client, subject=None),
            ]
            await asyncio.gather(
                *(one.add_items([user(str(at))]) for at, one in enumerate(sessions))
            )
            assert [await one.get_items() for one in sessions] == [
                [user(str(at))] for at in range(4)
            ]
            await sessions[2].clear_session()
            assert [len(await one.get_items()) for one in sessions] == [1, 1, 0, 1]
            site.clock.advance(days=1)
            assert [len(await one.get_items()) for one in sessions] == [1, 0, 0, 0]

    run(main())


def test_a_large_inline_image_comes_back_and_passes_the_input_filter(site):
    image = "data:image/png;base64," + base64.b64encode(bytes(range(256)) * 4000).decode()
    parts = [{"type": "input_text", "text": CALL}, {"type": "input_image", "image_url": image}]
    session = MemwardenSession("s", site.agent, subject="u1")
    model = ScriptedModel([[assistant_message("Seen")]])
    config = RunConfig(call_model_input_filter=session.redact_input, tracing_disabled=True)
    run(Runner.run(Agent(name="a", model=model), [user(parts)], session=session, run_config=config))
    redacted = [parts[0] | {"text": STORED}, parts[1]]
    assert model.last_call.input[0]["content"] == run(session.get_items())[0]["content"] == redacted


def test_settings_may_be_a_dict(site):
    session = MemwardenSession("s", site.agent, subject="u1", session_settings={"limit": 1})
    run(session.add_items([user("one"), user("two")]))
    assert run(session.get_items()) == [user("two")]


@pytest.mark.parametrize("arrives", [True, False])
def test_an_approval_is_resumed_after_a_lost_reply(site, arrives):
    calls = []

    @function_tool(needs_approval=True)
    def refund() -> str:
        """Refund the order."""
        calls.append("refund")
        return "Refunded to eve@example.com"

    class Cut(MemwardenSession):
        async def add_items(self, items):
            if arrives:
                await super().add_items(items)
            raise ConnectionError

    def session(kind=MemwardenSession):
        return kind("s", site.agent, subject="u1")

    async def main():
        steps = [[function_call("refund", {}, call_id="c1")], [assistant_message("Done")]]
        agent = Agent(name="a", model=ScriptedModel(steps), tools=[refund])
        paused = await Runner.run(agent, CALL, session=session())
        state = paused.to_state()
        state.approve(paused.interruptions[0])
        with pytest.raises(ConnectionError):
            await Runner.run(agent, state, session=session(Cut))
        assert (await Runner.run(agent, state, session=session())).final_output == "Done"
        return await session().get_items()

    outputs = [item["output"] for item in run(main()) if "output" in item]
    assert (calls, outputs) == (["refund"], ["Refunded to {{EMAIL_1}}"])


@pytest.mark.parametrize("knows_external", [True, False])
def test_what_a_tool_returned_is_external_if_the_policy_allows(site, caplog, knows_external):
    if not knows_external:
        site.apply_policy(STARTER_POLICY.replace(", external]", "]"))
    searched = {"type": "web_search_call", "id": "ws_1", "status": "completed"}
    items = [user("Where is it?"), call("c1"), output("c1"), searched]
    session = MemwardenSession("chat", site.agent, subject="u1")
    run(session.add_items(items))
    assert run(session.get_items()) == items
    turns = site.agent.list_memories(subject="u1", session="chat").memories
    sources = [one.source for one in sorted(turns, key=lambda one: one.raw["position"])]
    from_tools = "external" if knows_external else "model_summary"
    assert sources == ["user", "model_summary", from_tools, from_tools]
    assert ("Add `external`" in caplog.text) != knows_external
