import asyncio
import json
import re
import subprocess
import sys

import httpx
import pytest

from memwarden import AsyncClient, Client
from memwarden.errors import (
    Denied,
    Invalid,
    NotFound,
    Unauthenticated,
    Unavailable,
    VersionMismatch,
)
from memwarden.gateway.doors.http.app import create_app
from memwarden.gateway.pipeline import actions
from tests.support.gateway import CALL, STORED
from tests.support.requests import smallest_request
from tests.support.servers import free_port

# Everything that is served and is not an action of the pipeline. None of it may touch a memory.
# The proxy's routes are made of steps, which tests/boundary walks.
WITHOUT_DATA = re.compile(
    r"/(healthz|readyz|metrics|openapi\.json|console(/.*)?|mcp|\.well-known/.*|openai/.*)?"
)


@pytest.fixture
def http(site, url):
    with httpx.Client(
        base_url=url, headers={"Authorization": f"Bearer {site.key('support')}"}
    ) as client:
        yield client


def test_every_data_route_is_authenticated_decided_and_audited(site, url):
    memory = site.trusted.remember(CALL, subjects=["u1"], scope="organization")
    nobody = site.key(name="nobody")
    routes = [
        route
        for route in create_app(site.pipeline).routes
        if not WITHOUT_DATA.fullmatch(route.path)
    ]
    served = {f"{verb} {route.path}" for route in routes for verb in route.methods - {"HEAD"}}
    assert served == set(actions())
    with Client(url, nobody) as unprivileged, Client(url, "mw_wrong") as stranger:
        for route in sorted(served):
            fields = smallest_request(route, memory.id)
            with pytest.raises(Unauthenticated):
                stranger.call(route, **fields)
            before = len(site.entries(agent_id="nobody", limit=1000))
            if route == "GET /v1/whoami":  # tells callers only about themselves
                unprivileged.call(route)
            else:
                with pytest.raises((Denied, NotFound)):
                    unprivileged.call(route, **fields)
            entries = site.entries(agent_id="nobody", limit=1000)
            assert len(entries) == before + 1, route
            assert (
                entries[0]["action"] == actions()[route].name
                and entries[0]["policy_evaluation"]["policy_id"]
            )


def test_the_contract_over_http(http):
    body, key = {"text": CALL, "subjects": ["u1"]}, {"Idempotency-Key": "k"}
    created = http.post("/v1/memories", json=body, headers=key)
    assert (created.status_code, created.json()["text"], created.headers["ETag"]) == (
        201,
        STORED,
        '"1"',
    )
    path = f"/v1/memories/{created.json()['id']}"
    assert http.post("/v1/memories", json=body, headers=key).json() == created.json()
    assert http.get(path, params={"reveal": "true"}).json()["text"] == CALL
    assert (
        http.patch(path, json={"importance": 1}, headers={"If-Match": '"1"'}).json()["version"] == 2
    )
    assert http.patch(path, json={"importance": 0}, headers={"If-Match": "1"}).status_code == 412
    assert http.post("/v1/redact", json={"text": "😀 mail ana@example.com"}).json() == {
        "text": "😀 mail {{EMAIL_1}}",
        "spans": [{"start": 7, "end": 22, "type": "EMAIL"}],
    }
    assert http.delete(path).status_code == 204
    assert http.get(path).status_code == 404
    assert [http.get(probe).status_code for probe in ("/healthz", "/readyz")] == [200, 200]
    assert set(http.get("/openapi.json").json()["paths"]) == {
        route.split()[1] for route in actions()
    }


SECRET = "Quokka Zebulon"
NOTE = {"text": SECRET, "subjects": []}


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("memories", {"text": SECRET}, 422, "`subjects` is required"),
        ("memories", NOTE | {"subjects": SECRET}, 422, "`subjects`"),
        ("memories", NOTE | {"subjects": [""]}, 422, "Entry 1 of `subjects`"),
        ("memories", NOTE | {"text": ""}, 422, "`text`"),
        ("memories", NOTE | {"scop": "team"}, 422, "Did you mean `scope`"),
        ("memories", NOTE | {SECRET: 1}, 422, "unknown field"),
        ("memories", NOTE | {"scope": SECRET}, 422, "'private', 'team' or 'organization'"),
        ("memories", NOTE | {"team": "desk"}, 422, "team scope"),
        ("memories", NOTE | {"occurred_at": "2026-03-04T09:30:00"}, 422, "offset"),
        ("memories", NOTE | {"occurred_at": "0001-01-01T00:00:00+10:00"}, 422, "RFC 3339"),
        ("memories", NOTE | {"importance": "1"}, 422, "`importance`"),
        ("memories", NOTE | {"importance": float("nan")}, 422, "NaN"),
        ("memories", NOTE | {"metadata": {SECRET: 2**64}}, 422, "64 bits"),
        ("memories", NOTE | {"text": SECRET + "\ud800"}, 422, "surrogate"),
        (
            "memories",
            NOTE | {"metadata": json.loads('{"a":' * 32 + "1" + "}" * 32)},
            422,
            "32 deep",
        ),
        ("memories", NOTE | {"text": "é" * 131073}, 413, "262144 bytes"),
        ("memories", NOTE | {"metadata": {"a": "x" * 262144}}, 413, "262144 bytes"),
        ("memories", b" " * (16 * 1024 * 1024 + 1), 413, "16777216 bytes"),
        ("memories", b"[" * 100_000, 422, "too deep"),
        ("memories", b'{"text": "Quokka', 422, "line 1"),
        ("memories", b'{"text": "a", "subjects": ["u1"], "subjects": []}', 422, "twice"),
        ("memories", b"\xff", 422, "UTF-8"),
        ("memories", [NOTE], 422, "object"),
        ("memories?scope=team", NOTE, 422, "JSON body"),
        (
            "memories/batch",
            {"memories": [NOTE, {"text": SECRET}]},
            422,
            "`memories[1].subjects` is required",
        ),
        ("search", {"query": SECRET}, 422, "`subject` is required"),
        ("search", {"query": SECRET, "subject": "u", "all_subjects": True}, 422, "not both"),
        ("search", {"query": SECRET, "subject": "u", "source": ["user"]}, 422, "`sources`"),
        ("search", {"query": SECRET, "subject": "u", "sources": []}, 422, "`sources`"),
        ("search", {"query": SECRET, "subject": "u", "limit": 101}, 422, "at most 100"),
        ("memories/list", {"subject": None, "cursor": SECRET}, 422, "`cursor`"),
        ("memories/x/y/z", {}, 404, "no such route"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_a_problem_that_names_the_cause_and_echoes_nothing(
    site, http, path, body, status, cause
):
    answer = http.post(f"/v1/{path}", content=body if isinstance(body, bytes) else json.dumps(body))
    assert (answer.status_code, answer.headers["content-type"]) == (
        status,
        "application/problem+json",
    )
    assert cause in answer.json()["detail"] and "Quokka" not in answer.text
    assert site.support.list_memories(subject=None).memories == []


def test_the_three_clients_have_the_same_methods_and_errors(site, url):
    key = site.key("support")

    class Awaited:
        def __getattr__(self, name):
            async def once(*arguments, **fields):
                async with AsyncClient(url, key) as client:
                    return await getattr(client, name)(*arguments, **fields)

            return lambda *arguments, **fields: asyncio.run(once(*arguments, **fields))

    with Client(url, api_key=key) as blocking:
        for client in (site.support, blocking, Awaited()):
            memory = client.remember(CALL, subjects=("u/1",), occurred_at=site.clock.now)
            assert client.recall("who called about the account?", subject="u/1")[0].text == STORED
            assert client.get(memory.id, reveal=True, as_of=site.clock.now).text == CALL
            for error, attempt in (
                (Invalid, lambda client=client: client.recall("x")),
                (
                    Invalid,
                    lambda client=client: client.remember(
                        "x", subjects=[], metadata={"a": object()}
                    ),
                ),
                (Denied, lambda client=client: client.erase("u/1")),
                (NotFound, lambda client=client: client.get("../keys")),
                (NotFound, lambda client=client: client.get("..")),
                (
                    VersionMismatch,
                    lambda client=client, memory=memory: client.forget(memory.id, if_version=2),
                ),
            ):
                with pytest.raises(error):
                    attempt()
            assert client.forget(memory.id) is None


def test_a_gateway_that_is_down_is_unavailable():
    with (
        Client(f"http://127.0.0.1:{free_port()}", "key") as client,
        pytest.raises(Unavailable, match="connect"),
    ):
        client.get("x")


def test_importing_the_client_loads_no_model():
    code = (
        "import sys; from memwarden import Client; print({'numpy', 'sqlalchemy', "
        "'onnxruntime'} & set(sys.modules))"
    )
    assert (
        subprocess.run(
            [sys.executable, "-c", code], capture_output=True, text=True, check=True
        ).stdout
        == "set()\n"
    )


@pytest.mark.parametrize("media_type", ["text/html", "text/plain", "application/json"])
def test_a_page_from_another_server_does_not_pass_for_success(media_type):
    page = httpx.MockTransport(
        lambda _: httpx.Response(200, headers={"Content-Type": media_type}, text="Sign in")
    )
    with Client("http://127.0.0.1:8420", "key", transport=page) as client:
        for method in (client.forget, client.erase, client.get):
            with pytest.raises(Unavailable, match="not as a gateway does"):
                method("u42")


def test_the_client_returns_a_document_as_text(site, url):
    with Client(url, site.key("compliance")) as officer:
        assert "</html>" in officer.call("POST /v1/exports", subject="nobody", format="html")
        assert "agent_id" in officer.call("GET /v1/audit/export", format="csv")
        assert json.loads(officer.call("GET /v1/audit/export").splitlines()[0])["index"] == 0
