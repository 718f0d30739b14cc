"""The veto through the whole gateway, against a real OPA whose decision log shows what it
was sent.
"""

import signal
from contextlib import closing
from types import SimpleNamespace

import httpx
import pytest

from memwarden.errors import Denied, NotFound
from memwarden.gateway.doors.http.server import serving_in_background
from memwarden.policies import STARTER_POLICY
from tests.support.gateway import CALL, Site
from tests.support.servers import ROOT, free_port, program, running, wait_until

REGO = ROOT / "examples" / "policies" / "veto.rego"


@pytest.fixture
def opa(tmp_path):
    port, log = free_port(), tmp_path / "opa.log"
    command = [
        program("opa"),
        "run",
        "--server",
        "--skip-version-check",
        "--addr",
        f"127.0.0.1:{port}",
    ]
    with (
        log.open("w") as file,
        running([*command, "--set=decision_logs.console=true", REGO], port, stderr=file) as process,
    ):
        yield SimpleNamespace(url=f"http://127.0.0.1:{port}", log=log, process=process)


@pytest.fixture
def site(opa, tmp_path):
    with closing(Site(tmp_path / "data", opa_url=opa.url, opa_timeout_seconds=10)) as site:
        yield site


def test_the_veto_narrows_a_search_before_ranking(site):
    shared = {"subjects": ["u1"], "scope": "team", "team": "desk"}
    best = [
        site.agent.remember(
            f"The refund policy for {what}.", classification="confidential", **shared
        ).id
        for what in ("laptops", "phones", "tablets")
    ]
    weaker = site.agent.remember(
        "A note on parcels, couriers, labels and now and then a refund policy.", **shared
    )
    contractor = site.client("agent", name="temp", teams=["desk", "contractors"])
    assert site.agent.recall("refund policy", subject="u1", limit=1)[0].id in best
    assert [found.id for found in contractor.recall("refund policy", subject="u1", limit=1)] == [
        weaker.id
    ]
    with pytest.raises(NotFound):
        contractor.get(best[0])


def test_opa_sees_no_content_and_no_subject(site, opa):
    about = {"session": "session-77", "justification": "ticket-4242"}
    memory = site.support.remember(
        CALL, subjects=["customer-9931"], metadata={"topic": "zebra"}, **about
    )
    site.support.recall(
        "who called about the giraffe?", subject="customer-9931", reveal=True, **about
    )
    site.officer.call("POST /v1/erasures", subject="customer-9931", identifiers=["John Smith"])
    sent = wait_until(lambda: '"operation":"erase"' in (text := opa.log.read_text()) and text)
    assert all(f'"operation":"{operation}"' in sent for operation in ("write", "search", "reveal"))
    private = (
        "John",
        "555-123",
        "called",
        "giraffe",
        "zebra",
        "customer-9931",
        memory.id,
        *about.values(),
    )
    assert [word for word in private if word in sent] == []


def test_a_veto_is_explained_and_is_no_difference_in_a_replay(site, opa):
    httpx.put(f"{opa.url}/v1/data/suspended", json=["agent-1"]).raise_for_status()
    with pytest.raises(Denied, match="OPA"):
        site.agent.recall("anything", subject=None)
    why = site.officer.call(
        "GET /v1/audit/{index}/explain", index=site.entries(allowed=False)[0]["index"]
    )
    assert why["decided_by"] == "opa" and why["checks"][0]["verdict"] != "denied"
    replayed = site.admin.call("POST /v1/policy/replay", text=STARTER_POLICY)
    assert (replayed["changed"], replayed["vetoed_by_opa"]) == (0, 1)


def test_a_slow_or_dead_opa_gives_503_and_no_data(site, opa):
    memory = site.agent.remember("The printer is on the second floor.", subjects=[])
    headers = {"Authorization": f"Bearer {site.key('agent')}"}
    site.settings["opa_timeout_seconds"] = 0.3
    site.restart()
    with (
        serving_in_background(site.pipeline) as url,
        httpx.Client(base_url=url, headers=headers, timeout=30) as http,
    ):

        def refusals():
            answers = [
                http.get(f"/v1/memories/{memory.id}"),
                http.post("/v1/search", json={"query": "printer", "subject": None}),
                http.post("/v1/memories", json={"text": "The printer moved.", "subjects": []}),
                http.get("/readyz"),
            ]
            assert [(one.status_code, "printer" in one.text) for one in answers] == [
                (503, False)
            ] * 4
            return [one.json()["detail"] for one in answers]

        opa.process.send_signal(signal.SIGSTOP)
        try:
            assert (
                "does not answer in time" in refusals()[1]
            )  # only the first request waited for the timeout
        finally:
            opa.process.send_signal(signal.SIGCONT)
        listed = wait_until(
            lambda: http.post("/v1/memories/list", json={"subject": None}).json().get("memories")
        )
        assert [one["id"] for one in listed] == [memory.id]
        opa.process.terminate()
        opa.process.wait()
        refusals()
