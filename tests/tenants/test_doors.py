"""Through each door, two tenants use the same names, and each gets back only its own."""

from asyncio import run
from contextlib import closing

import httpx
import openai
import pytest
from langchain_core.messages import HumanMessage
from mcp import Client as McpClient

from memwarden import Client
from memwarden.errors import Unauthenticated
from memwarden.gateway.doors.http.server import serving_in_background
from memwarden.gateway.integrations.langgraph import MemwardenStore
from memwarden.gateway.integrations.mcp import create_server
from memwarden.gateway.integrations.mem0 import Memory
from memwarden.gateway.integrations.openai_agents import MemwardenSession
from memwarden.model import system_clock
from tests.integrations.test_saver import CONFIG, graph_for, said
from tests.support.gateway import Clock, Site
from tests.support.issuer import Issuer
from tests.support.model_endpoint import model_endpoint
from tests.tenants.support import texts

ADDRESSES = {"acme": "ann@example.org", "globex": "bob@example.org"}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with model_endpoint() as model, Issuer() as issuer:
        settings = issuer.settings | {"oidc_roles_claim": "roles", "oidc_tenant_claim": "org"}
        settings |= {"proxy_url": model.url, "metrics_by_tenant": True}
        site = Site(tmp_path_factory.mktemp("doors"), Clock(system_clock()), **settings)
        site.model, site.issuer = model, issuer
        site.keys = {name: site.key("trusted", "compliance", tenant=name) for name in ADDRESSES}
        with closing(site), serving_in_background(site.pipeline) as site.url:
            yield site


@pytest.fixture
def both(served):
    """Each tenant's client, with the address that only that tenant writes."""
    with (
        Client(served.url, served.keys["acme"]) as acme,
        Client(served.url, served.keys["globex"]) as globex,
    ):
        yield [(acme, ADDRESSES["acme"]), (globex, ADDRESSES["globex"])]


def test_the_oidc_claim_names_the_tenant(served):
    def client(org):
        return Client(served.url, served.issuer.token(roles=["trusted"], org=org))

    for name in ("acme", "first-seen"):
        with client(name) as memory:
            memory.remember(f"note of {name}", subjects=["oidc"])
            token = memory.call("POST /v1/tokens", subject="oidc")["token"]
        with Client(served.url, token) as person:
            assert person.call("GET /v1/whoami")["tenant"] == name
            assert texts(person, "oidc") == [f"note of {name}"]
    served.admin.call("POST /v1/tenants/erase", tenant="first-seen")
    for org in (None, "", ["acme", "globex"], "a b", "acme#2", "first-seen"):
        with client(org) as memory, pytest.raises(Unauthenticated):
            memory.call("GET /v1/whoami")


def test_a_console_session_stays_in_its_tenant(served, both):
    for memory, address in both:
        memory.add_request("access", subject="console", reference=address[:3])
    for name, address in ADDRESSES.items():
        with httpx.Client(base_url=served.url, headers={"Origin": served.url}) as browser:
            browser.post("/console/session", json={"key": served.keys[name]})
            browser.headers["X-CSRF-Token"] = browser.get("/console/session").json()["csrf"]
            requests = browser.get("/console/api/v1/requests").json()["requests"]
            entries = browser.get("/console/api/v1/audit").json()["entries"]
        assert [request["reference"] for request in requests] == [address[:3]]
        assert {entry["tenant"] for entry in entries} == {name}


def test_the_proxy_recalls_stores_and_reveals_in_the_callers_tenant(served):
    def ask(name, text, uses):
        headers = {"Subject": "proxy", "Session": "chat", "Memory": uses}
        with openai.OpenAI(
            base_url=f"{served.url}/openai/v1",
            api_key=served.keys[name],
            default_headers={f"Memwarden-{key}": value for key, value in headers.items()},
        ) as model:
            messages = [{"role": "user", "content": text}]
            answer = model.chat.completions.create(model="small", messages=messages)
        return answer.choices[0].message.content

    for name, address in ADDRESSES.items():
        ask(name, f"Send parcels to {address}", "store")
    served.model.reply = lambda body: {"content": str(body["messages"])}
    for name, address in ADDRESSES.items():
        reply = ask(name, "Where do parcels go?", "recall")
        assert [one for one in ADDRESSES.values() if one in reply] == [address]


def test_the_same_conversation_has_its_own_values_in_each_tenant(both):
    talks = []
    for memory, address in both:
        talks.append(memory.conversation(subject="talk", session="chat"))
        assert talks[-1].redact(f"to {address}") == "to {{EMAIL_1}}"
    assert [talk.reveal("{{EMAIL_1}}") for talk in talks] == list(ADDRESSES.values())


def test_mcp(both):
    async def call(memory, tool, **arguments):
        async with McpClient(create_server(memory, allow_reveal=True)) as tools:
            return (await tools.call_tool(tool, arguments)).structured_content

    for memory, address in both:
        run(call(memory, "remember", text=f"parcels go to {address}", subjects=["mcp"]))
    for memory, address in both:
        found = run(call(memory, "recall", query="parcels", subject="mcp", reveal=True))
        assert [one["text"] for one in found["results"]] == [f"parcels go to {address}"]


def test_the_adapters(both):
    def store(memory):
        return MemwardenStore(memory, subject=lambda namespace: namespace[0])

    def session(memory):
        return MemwardenSession("chat", memory, subject="agents")

    words = ("tea", "coffee")
    for (memory, _), word in zip(both, words, strict=True):
        store(memory).put(("graph",), "likes", {"drink": word})
        graph_for(memory).invoke({"messages": [HumanMessage(word)]}, CONFIG)
        Memory(memory).add(word, user_id="mem0", infer=False)
        run(session(memory).add_items([{"role": "user", "content": word}]))
    for (memory, _), word in zip(both, words, strict=True):
        assert store(memory).get(("graph",), "likes").value == {"drink": word}
        assert said(graph_for(memory)) == [word, "Noted"]
        found = Memory(memory).get_all(filters={"user_id": "mem0"})["results"]
        assert [one["memory"] for one in found] == [word]
        assert [item["content"] for item in run(session(memory).get_items())] == [word]


def test_metrics_name_tenants_when_asked_to(served, monkeypatch):
    monkeypatch.setattr("memwarden.gateway.actions.identity.limits.monotonic", lambda: 1e9)
    key = served.key("trusted", tenant="metered")
    served.admin.call(
        "POST /v1/tenants/limits", tenant="metered", max_memories=9, requests_per_second=1
    )
    with httpx.Client(base_url=served.url, headers={"Authorization": f"Bearer {key}"}) as http:
        answers = [http.post("/v1/memories", json={"text": n, "subjects": []}) for n in "abc"]
    assert [answer.status_code for answer in answers] == [201, 201, 429]
    lines = httpx.get(f"{served.url}/metrics").text.splitlines()
    assert [line for line in lines if "metered" in line] == [
        'memwarden_tenant_calls_total{outcome="admitted",tenant="metered"} 2.0',
        'memwarden_tenant_calls_total{outcome="rate_limited",tenant="metered"} 1.0',
        'memwarden_tenant_memories{tenant="metered"} 2.0',
        'memwarden_tenant_max_memories{tenant="metered"} 9.0',
    ]
    served.admin.call("POST /v1/tenants/erase", tenant="metered")
    assert "metered" not in httpx.get(f"{served.url}/metrics").text


def test_metrics_name_no_tenant_unless_asked_to(site, url):
    with Client(url, site.key("trusted", tenant="acme")) as memory:
        memory.call("GET /v1/whoami")
    metrics = httpx.get(f"{url}/metrics").text
    assert 'action="whoami"' in metrics
    assert "acme" not in metrics
