"""Each client streams a conversation with a tool, and no planted value reaches the model."""

import asyncio
import json
import runpy
import subprocess
from pathlib import Path

import agents
import openai
import pytest
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

from tests.support.model_endpoint import assistant, tool_call
from tests.support.servers import ROOT, lacking, program

NODE = Path(__file__).parent / "node"
QUESTION = "I am Marisol Okonkwo, mo@example.com. Which account do you have for me?"
RECORD = json.dumps({"iban": "DE89370400440532013000", "phone": "206-555-0147"})
PLANTED = ["Marisol Okonkwo", "mo@example.com", "DE89370400440532013000", "206-555-0147"]


def python_client(connection, look_up):
    client = openai.OpenAI(**connection)
    schema = {"type": "object", "properties": {"email": {"type": "string"}}}
    tools = [{"type": "function", "function": {"name": "look_up", "parameters": schema}}]
    messages = [{"role": "user", "content": QUESTION}]
    while True:
        with client.chat.completions.stream(
            model="small", messages=messages, tools=tools
        ) as stream:
            message = stream.get_final_completion().choices[0].message
        if not message.tool_calls:
            return message.content
        messages.append(message.model_dump())
        for call in message.tool_calls:
            result = look_up(**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


def node_client(connection, look_up):
    if not (NODE / "node_modules" / "openai").exists():
        lacking("needs `npm install` in tests/boundary/node")
    subject = connection["default_headers"]["Memwarden-Subject"]
    arguments = [connection["base_url"], connection["api_key"], subject, QUESTION, RECORD]
    command = [program("node"), NODE / "conversation.js", *arguments]
    happened = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    for email in happened["asked"]:
        look_up(email)
    return happened["streamed"]


def langgraph(connection, look_up):
    agent = create_agent(ChatOpenAI(model="small", **connection), [look_up])
    chunks = agent.stream({"messages": [QUESTION]}, stream_mode="messages")
    return "".join(chunk.text for chunk, place in chunks if place["langgraph_node"] == "model")


def agents_sdk(connection, look_up):
    model = agents.OpenAIChatCompletionsModel("small", openai.AsyncOpenAI(**connection))
    agent = agents.Agent(name="support", model=model, tools=[agents.function_tool(look_up)])

    async def talk():
        config = agents.RunConfig(tracing_disabled=True)
        pieces = []
        async for event in agents.Runner.run_streamed(
            agent, QUESTION, run_config=config
        ).stream_events():
            if (
                event.type == "raw_response_event"
                and event.data.type == "response.output_text.delta"
            ):
                pieces.append(event.data.delta)
        return "".join(pieces)

    return asyncio.run(talk())


@pytest.mark.parametrize("converse", [python_client, node_client, langgraph, agents_sdk])
def test_a_streamed_conversation_with_a_tool(gateway, model, subject, converse):
    asked = []

    def look_up(email: str) -> str:
        """Find a customer's record."""
        asked.append(email)
        return RECORD

    model.reply = assistant
    connection = {
        "base_url": f"{gateway.url}/openai/v1",
        "api_key": gateway.keys["agent"],
        "default_headers": {"Memwarden-Subject": subject},
    }
    assert converse(connection, look_up).split(" | ") == PLANTED
    assert asked == ["mo@example.com"]
    assert [body["stream"] for body in model.bodies] == [True, True]
    assert model.saw(*PLANTED, "Marisol", "Okonkwo", subject, gateway.keys["agent"]) == []


def test_the_example_agent_is_erased_with_its_customer(gateway, model, monkeypatch, capsys):
    def reply(body):
        if body["messages"][-1]["role"] == "user":
            return tool_call("save_contact", email="{{EMAIL_1}}")
        return {"content": "Thank you, {{PERSON_1}}."}

    model.reply = reply
    monkeypatch.setenv("MEMWARDEN_URL", gateway.url)
    monkeypatch.setenv("MEMWARDEN_API_KEY", gateway.keys["support"])
    example = runpy.run_path(str(ROOT / "examples" / "langgraph_agent.py"), run_name="__main__")
    assert "Thank you, Maria Lopez." in capsys.readouterr().out
    assert model.saw("maria", "lopez", "u42") == []
    agent, thread = example["agent"], example["thread"]
    assert len(agent.get_state(thread).values["messages"]) == 4
    (contact,) = gateway.support.list_memories(
        subject="u42", kinds=["semantic"], reveal=True
    ).memories
    assert "maria@example.com" in json.dumps(contact.raw)

    gateway.officer.erase("u42")
    assert agent.get_state(thread).values == {}
    assert agent.store.search(("memories", "u42")) == []
