"""One caller cannot hold up the others. Events order the steps here, and no test reads a clock."""

import asyncio
import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import httpx
import pytest

from memwarden import pacing
from memwarden.errors import RateLimited, Unavailable
from memwarden.gateway.actions.memories.guards import expire_guards
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.tables import guards
from memwarden.gateway.doors.http.queues import THREADS_A_PRINCIPAL, Queues, Share
from memwarden.gateway.doors.http.server import serving_in_background
from memwarden.gateway.settings import Settings
from tests.support.gateway import Site

STUCK = "this one sticks in the model"


class Model:
    """Holds every text that starts with STUCK inside the embedder, until `go_on` is set."""

    def __init__(self, site, monkeypatch):
        self.entered = threading.Semaphore(0)
        self.go_on = threading.Event()
        embedder = site.services.models.embedder
        documents = embedder.documents

        def slowly(texts):
            if any(STUCK in text for text in texts):
                self.entered.release()
                while not self.go_on.wait(0.01):
                    pacing.checkpoint()
            return documents(texts)

        monkeypatch.setattr(embedder, "documents", slowly)

    def wait_for(self, count):
        assert all(self.entered.acquire(timeout=60) for _ in range(count))


@pytest.fixture
def site(tmp_path):
    with closing(Site(tmp_path, max_open_requests=12, max_request_bytes=100_000)) as site:
        yield site


@pytest.fixture
def model(site, monkeypatch):
    model = Model(site, monkeypatch)
    yield model
    model.go_on.set()


@contextmanager
def sent(url, key, **fields):
    """A write whose caller hangs up when the block ends."""
    body = json.dumps({"text": STUCK, "subjects": ["u1"]} | fields).encode()
    head = f"POST /v1/memories HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {key}\r\n"
    with socket.create_connection(("127.0.0.1", httpx.URL(url).port)) as connection:
        connection.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
        yield


def write(url, key, **fields):
    fields = {"text": "likes tea", "subjects": ["u2"]} | fields
    headers = {"Authorization": f"Bearer {key}"}
    return httpx.post(f"{url}/v1/memories", json=fields, headers=headers, timeout=60)


def wait_until_open(url, count):
    wanted = f"memwarden_requests_in_flight {count + 1}.0"
    for _ in range(3000):
        if wanted in httpx.get(f"{url}/metrics").text:
            return
        time.sleep(0.02)
    pytest.fail(f"never {count} open")


def test_a_flood_is_refused_others_are_served_and_abandoned_work_stops(site, model):
    flooder, other = site.key("agent", name="flooder"), site.key("agent", name="other")
    with serving_in_background(site.pipeline) as url:
        assert write(url, flooder).status_code == 201
        with ExitStack() as callers:
            for _ in range(12):
                callers.enter_context(sent(url, flooder))
            model.wait_for(THREADS_A_PRINCIPAL)
            wait_until_open(url, 12)
            refused = write(url, flooder)
            assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
            assert write(url, other).status_code == 201
        wait_until_open(url, 0)
        assert not model.entered.acquire(blocking=False)  # those that waited never began
        assert write(url, flooder).status_code == 201
    assert site.services.vault.subjects.find(["u1"]) == {}


def test_large_bodies_count_against_their_sender(site, model):
    flooder, other = site.key("agent", name="flooder"), site.key("agent", name="other")
    large = {"metadata": {"padding": " " * 90_000}}
    with serving_in_background(site.pipeline) as url:
        with sent(url, flooder, **large), sent(url, flooder, **large):
            model.wait_for(2)
            assert "too many large requests" in write(url, flooder, **large).json()["detail"]
            assert write(url, flooder).status_code == 201
            assert write(url, other, **large).status_code == 201
        wait_until_open(url, 0)
        assert write(url, flooder, **large).status_code == 201


def test_a_tenant_and_the_process_have_limits_too():
    queues = Queues(Settings(max_open_requests=1))
    with ExitStack() as held:
        for name in "abc":
            held.enter_context(queues.place(Share("acme", name)))
        with pytest.raises(RateLimited, match="This tenant"):
            held.enter_context(queues.place(Share("acme", "d")))
        held.enter_context(queues.place(Share("globex", "a")))
        with pytest.raises(Unavailable, match="This gateway"):
            held.enter_context(queues.place(Share("initech", "a")))


def test_a_free_thread_goes_to_the_tenant_that_runs_least():
    queues = Queues(Settings())
    lane = queues.lanes["bulk"]
    busy = [Share("acme", "a"), Share("acme", "a"), Share("acme", "b"), Share("globex", "a")]
    order = []

    async def run(share):
        with queues.place(share) as place:
            await place.run("bulk", lambda: order.append(share.tenant))

    async def main():
        assert all(map(lane.try_to_enter, busy))
        waiting = [asyncio.create_task(run(Share(name, "c"))) for name in ("acme", "initech")]
        await asyncio.sleep(0)
        lane.leave(busy[0])
        await asyncio.gather(*waiting)

    asyncio.run(main())
    assert order == ["initech", "acme"]


@pytest.mark.parametrize(
    "place", [{"kind": "working", "session": "s"}, {"kind": "semantic", "key": "drink"}]
)
def test_no_lock_is_held_while_a_model_runs(site, model, place):
    first = site.agent.remember("likes tea", subjects=["u1"], **place)
    with ThreadPoolExecutor() as pool:
        stuck = [
            pool.submit(site.agent.remember, STUCK, subjects=["u1"], **place),
            pool.submit(site.agent.update, first.id, text=f"{STUCK} too"),
        ]
        model.wait_for(2)

        def others():
            site.agent.remember("likes coffee", subjects=["u1"], **place)
            site.agent.update(first.id, text="likes milk")

        try:
            pool.submit(others).result(timeout=9)  # a lock is given up after ten seconds
        finally:
            model.go_on.set()
        assert all(STUCK in call.result().text for call in stuck)


def test_unrelated_writes_never_make_a_batch_start_again(site, monkeypatch):
    def facts(subject):
        fact = {"kind": "semantic", "text": "a fact", "subjects": [subject]}
        return [fact | {"key": f"key-{number}"} for number in range(150)]

    commit = Access.commit
    commits = []

    def commit_after_another_batch(access):
        commits.append(access.caller.principal.name)
        if len(commits) == 1:
            site.support.remember_batch(facts("u2"))
        commit(access)

    monkeypatch.setattr(Access, "commit", commit_after_another_batch)
    site.agent.remember_batch(facts("u1"))
    assert commits == ["agent-1", "support-1"]


def test_a_guard_is_deleted_once_no_request_can_rely_on_it(site):
    def any_guard():
        return guards.any_before(site.services.database, 2**62)

    site.agent.remember("likes tea", subjects=["u1"], kind="semantic", key="drink")
    expire_guards(site.services)
    assert any_guard()
    site.clock.advance(hours=3)
    expire_guards(site.services)
    assert not any_guard()
    again = site.agent.remember("likes milk", subjects=["u1"], kind="semantic", key="drink")
    assert again.version == 2
