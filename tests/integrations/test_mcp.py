import json
import os
import subprocess
from asyncio import run

import httpx
import pytest
from agents import Agent, Runner
from agents.mcp import MCPServerStreamableHttp
from agents.testing import ScriptedModel, assistant_message, function_call
from mcp import Client, StdioServerParameters
from mcp.shared.auth import ProtectedResourceMetadata
from starlette.testclient import TestClient

from memwarden.gateway.doors.http.server import serving_in_background
from memwarden.gateway.integrations._tools import TOOLS
from memwarden.gateway.integrations.mcp import create_app, create_server
from tests.support.gateway import CALL, COMMAND, STORED, Site
from tests.support.servers import free_port, running


def answers(memory, *calls, **options):
    async def main():
        async with Client(create_server(memory, **options)) as tools:
            return [await tools.call_tool(name, arguments) for name, arguments in calls]

    return run(main())


def test_the_command_serves_the_four_tools_on_standard_input_and_output(site, url):
    env = {"MEMWARDEN_URL": url, "MEMWARDEN_API_KEY": site.key("support")}

    async def main():
        async with Client(
            StdioServerParameters(command=COMMAND[0], args=[*COMMAND[1:], "mcp"], env=env)
        ) as tools:
            assert [tool.name for tool in (await tools.list_tools()).tools] == [
                "remember",
                "recall",
                "update",
                "forget",
            ]
            stored = json.loads(
                (await tools.call_tool("remember", {"text": CALL, "subjects": ["u1"]}))
                .content[0]
                .text
            )
            found = await tools.call_tool("recall", {"query": "who called?", "subject": "u1"})
            assert [one["text"] for one in found.structured_content["results"]] == [STORED]
            await tools.call_tool(
                "update", {"id": stored["id"], "text": STORED + ", twice", "if_version": 1}
            )
            assert site.support.get(stored["id"], reveal=True).text == CALL + ", twice"
            assert not (await tools.call_tool("forget", {"id": stored["id"]})).is_error

    run(main())
    assert site.support.list_memories(subject="u1").memories == []


def test_a_model_cannot_choose_who_it_is_or_leave_its_subject_and_learns_why(site):
    theirs = site.agent.remember("Owns a dog", subjects=["u2"])
    refused = [
        ("recall", {"query": "dog", "subject": "u2"}, "bound"),
        ("recall", {"query": "dog", "all_subjects": True}, "Denied"),
        ("recall", {"query": "dog", "subject": "u1", "reveal": True}, "reveal"),
        ("recall", {"query": "dog", "subject": "u1", "sorces": ["user"]}, "Did you mean `sources`"),
        ("remember", {"text": "x", "subjects": ["u2"]}, "bound"),
        (
            "remember",
            {"text": "x", "subjects": ["u1"], "agent_id": "root"},
            "Unknown field `agent_id`",
        ),
        ("remember", {"text": "x", "subjects": ["u1"], "source": "verified_tool"}, "verified_tool"),
        ("update", {"id": theirs.id, "text": "x"}, "Not found"),
        ("forget", {"id": theirs.id}, "Not found"),
        ("forget", {"id": theirs.id, "force": True}, "Unknown field `force`"),
        ("forget", {}, "`id` is required"),
        ("erase", {"subject": "u2"}, "no such tool"),
    ]
    results = answers(site.client("agent", subject="u1"), *(one[:2] for one in refused))
    for (*call, reason), result in zip(refused, results, strict=True):
        assert result.is_error and reason in result.content[0].text, (call, result.content[0].text)
    assert (
        site.agent.get(theirs.id).version == 1
        and site.agent.list_memories(subject="u1").memories == []
    )


def test_tokens_from_a_recall_of_several_memories_keep_their_values_in_an_update(site):
    said = {
        site.support.remember(text, subjects=["u1"]).id: text
        for text in ("Mail a@example.com", "Mail b@example.com")
    }
    (found,) = answers(site.support, ("recall", {"query": "mail", "subject": "u1"}))
    edits = [
        ("update", {"id": one["id"], "text": one["text"] + " now"})
        for one in found.structured_content["results"]
    ]
    answers(site.support, *edits)
    assert [site.support.get(key, reveal=True).text for key in said] == [
        text + " now" for text in said.values()
    ]


def test_every_argument_is_a_field_of_the_tools_route():
    from memwarden.gateway.actions.memories import requests

    models = (requests.Remember, requests.Search, requests.Update, requests.OneMemory)
    for tool, model in zip(TOOLS.values(), models, strict=True):
        assert tool.fields.keys() <= model.model_fields.keys()


def test_over_http_each_caller_acts_with_its_own_key(site, url):
    port, keys = free_port(), {name: site.key("agent", name=name) for name in ("one", "two")}
    endpoint = f"http://127.0.0.1:{port}/mcp"

    async def tool_output(name, tool, arguments):
        model = ScriptedModel(
            [[function_call(tool, arguments, call_id="c1")], [assistant_message("Done")]]
        )
        async with MCPServerStreamableHttp(
            {"url": endpoint, "headers": {"Authorization": f"Bearer {keys[name]}"}}
        ) as server:
            await Runner.run(Agent(name="a", model=model, mcp_servers=[server]), "Go")
        return repr(model.last_call.input[-1]["output"])

    env = os.environ | {"MEMWARDEN_URL": url, "MEMWARDEN_API_KEY": keys["one"]}
    with running([*COMMAND, "mcp", "--http", "--port", port], port, env=env):
        assert STORED in run(tool_output("one", "remember", {"text": CALL, "subjects": ["u1"]}))
        question = {"query": "who called?", "subject": "u1"}
        assert STORED in run(tool_output("one", "recall", question))
        assert '"results": []' in run(tool_output("two", "recall", question))
        assert "search_all" in run(
            tool_output("two", "recall", {"query": "x", "subject": None, "all_subjects": True})
        )
        for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": keys["one"]}):
            response = httpx.post(endpoint, json={}, headers=headers)
            assert response.status_code == 401
        described_at = f"http://127.0.0.1:{port}/.well-known/oauth-protected-resource/mcp"
        assert response.headers["www-authenticate"] == f'Bearer resource_metadata="{described_at}"'
        assert httpx.get(described_at).json()["resource"] == endpoint
        from_a_page = {"Authorization": f"Bearer {keys['one']}", "Origin": "https://page.example"}
        assert httpx.post(endpoint, json={}, headers=from_a_page).status_code == 403


@pytest.mark.parametrize(
    ("arguments", "has_url", "message"),
    [
        ((), False, "MEMWARDEN_URL"),
        ((), True, "MEMWARDEN_API_KEY"),
        (("--port", 1), True, "go with --http"),
    ],
)
def test_a_wrong_call_says_what_is_missing(cli, monkeypatch, arguments, has_url, message):
    monkeypatch.delenv("MEMWARDEN_API_KEY", raising=False)
    monkeypatch.setenv("MEMWARDEN_URL", f"http://127.0.0.1:{free_port()}" if has_url else "")
    code, out, err = cli("mcp", *arguments)
    assert (code, out) == (2, "") and message in err


def test_the_command_keeps_what_it_was_sent_out_of_its_log(url):
    malformed = {
        "jsonrpc": "2.0",
        "id": "ann.lee@example.com",
        "method": "tools/call",
        "params": CALL,
    }
    env = os.environ | {"MEMWARDEN_URL": url, "MEMWARDEN_API_KEY": "unused"}
    sent = json.dumps(malformed) + "\n"
    done = subprocess.run(
        [*COMMAND, "mcp"], input=sent, env=env, capture_output=True, text=True, check=True
    )
    assert done.stderr and "ann.lee" not in done.stderr


def test_a_call_with_only_the_required_arguments_works(site):
    samples = {"text": "Likes tea", "subjects": ["u1"], "query": "tea", "subject": "u1"}

    async def main(memory):
        async with Client(create_server(memory)) as tools:
            required = []
            for tool in (await tools.list_tools()).tools[:2]:
                required += tool.input_schema["required"]
                arguments = {name: samples[name] for name in tool.input_schema["required"]}
                answer = await tools.call_tool(tool.name, arguments)
            assert [one["subjects"] for one in answer.structured_content["results"]] == [["u1"]]
            return required

    assert run(main(site.agent)) == ["text", "subjects", "query", "subject"]
    assert run(main(site.client("agent", name="bound", subject="u1"))) == ["text", "query"]


def test_the_model_is_told_that_it_stored_a_dead_token(site):
    fields = {"text": "Write to {{EMAIL_1}}", "subjects": ["u1"]}
    (stored,) = answers(site.agent, ("remember", fields))
    assert stored.structured_content["unresolved"][0]["token"] == "{{EMAIL_1}}"
    assert "resolve_tokens" in stored.content[0].text


def test_the_model_gets_values_only_if_the_server_allows_it(site):
    site.support.remember(CALL, subjects=["u1"])
    recall = ("recall", {"query": "who called?", "subject": "u1", "reveal": True})
    (refused,) = answers(site.support, recall)
    assert refused.is_error and "John" not in refused.content[0].text
    (revealed,) = answers(site.support, recall, allow_reveal=True)
    assert revealed.structured_content["results"][0]["text"] == CALL


def test_behind_a_proxy_an_oauth_client_finds_the_issuer(tmp_path):
    issuer = f"http://127.0.0.1:{free_port()}"
    site = Site(tmp_path, oidc_issuer=issuer, oidc_audience="memwarden")
    headers = {"Authorization": f"Bearer {site.key('agent')}", "Accept": "application/json"}
    listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    with (
        serving_in_background(site.pipeline) as url,
        TestClient(create_app(url), base_url="https://memory.example") as proxy,
    ):
        assert len(proxy.post("/mcp", json=listing, headers=headers).json()["result"]["tools"]) == 4
        described_at = proxy.post("/mcp").headers["www-authenticate"].split('"')[1]
        described = ProtectedResourceMetadata.model_validate_json(proxy.get(described_at).text)
    site.close()
    assert str(described.resource) == "https://memory.example/mcp"
    assert [str(server).rstrip("/") for server in described.authorization_servers] == [issuer]
