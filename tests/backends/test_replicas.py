"""Two real `memwarden serve` processes on PostgreSQL, Valkey and OPA, under concurrent load."""

import itertools
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from types import SimpleNamespace

import httpx
import pytest

from memwarden.policies import STARTER_POLICY
from tests.backends import stack
from tests.support.gateway import Site, server_process
from tests.support.servers import free_port, program, wait_until

# loose, for a busy machine: if each queued request waited for a timeout, it would be over 20
QUICK_SECONDS = 15
NUMBERS = itertools.count()


class Replica:
    def __init__(self, world):
        self.stack, self.keys = ExitStack(), world.keys
        self.process, url = self.stack.enter_context(
            server_process(world.folder, env=world.variables)
        )
        self.http = self.stack.enter_context(
            httpx.Client(base_url=url, timeout=60, trust_env=False)
        )

    def send(self, route, role="support", **fields):
        verb, path = route.split(" ")
        headers = {"Authorization": f"Bearer {self.keys.get(role, role)}"}
        return self.http.request(
            verb, path, headers=headers, **({"json": fields} if fields else {})
        )

    def write(self, subject, text="Likes green tea", **fields):
        return self.send("POST /v1/memories", text=text, subjects=[subject], **fields)

    def search(self, subject, role="support"):
        return self.send("POST /v1/search", role, query="green tea", subject=subject, limit=100)

    def finds(self, subject):
        return {
            one["id"]: one["text"]
            for one in self.search(subject).raise_for_status().json()["results"]
        }


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("replicas"), free_port()
    (folder / "allow.rego").write_text("package memwarden\nallow := true\n")
    opa = [
        program("opa"),
        "run",
        "--server",
        "--skip-version-check",
        "-a",
        f"127.0.0.1:{port}",
        folder / "allow.rego",
    ]
    with ExitStack() as held:
        parts = {
            "memory": stack.Database(),
            "vault": stack.Database(),
            "opa": stack.Program(opa, port),
        }
        parts["redis"] = stack.valkey(folder, "--appendonly", "yes")
        for part in parts.values():
            held.enter_context(part)
        settings = {
            "database_url": parts["memory"].new_database(),
            "vault_url": parts["vault"].new_database(),
        }
        settings |= {
            "redis_url": parts["redis"].url,
            "opa_url": f"http://127.0.0.1:{port}",
            "opa_timeout_seconds": 2,
        }
        variables = {f"MEMWARDEN_{name.upper()}": str(value) for name, value in settings.items()}
        world = SimpleNamespace(folder=folder / "data", variables=variables, keys={}, parts=parts)
        with ThreadPoolExecutor(2) as pool:  # together, on empty databases
            starts = [pool.submit(Replica, world) for _ in range(2)]
        world.replicas = [start.result() for start in starts if start.exception() is None]
        held.callback(lambda: [replica.stack.close() for replica in world.replicas])
        assert len(world.replicas) == 2
        world.site = held.enter_context(closing(Site(world.folder, **settings)))
        world.keys |= {
            role: world.site.key(role) for role in ("support", "agent", "compliance", "admin")
        }
        yield world


@contextmanager
def load(replicas, *, may_fail=False):
    """Writers and searchers on each replica. Gives the ids of the writes that were acknowledged."""
    stop, acknowledged = threading.Event(), []

    def work(replica):
        subject = f"load-{next(NUMBERS) % 2}"
        while not stop.is_set():
            try:
                written = replica.write(
                    subject, kind=("episodic", "working")[len(acknowledged) % 2]
                )
                acknowledged.append(written.raise_for_status().json()["id"])
                replica.search(subject).raise_for_status()
            except httpx.TransportError:
                if not may_fail:
                    raise
                return

    with ThreadPoolExecutor(2 * len(replicas)) as pool:
        workers = [pool.submit(work, replica) for replica in replicas * 2]
        try:
            wait_until(lambda: len(acknowledged) >= 4 or any(worker.done() for worker in workers))
            yield acknowledged
        finally:
            stop.set()
    for worker in workers:
        worker.result()


def test_a_write_and_an_erasure_hold_on_the_other_replica(world):
    with load(world.replicas):
        for one, other in (world.replicas, world.replicas[::-1]):
            who, friend = f"cust-{next(NUMBERS)}", f"cust-{next(NUMBERS)}"
            written = set()
            for kind in ("episodic", "working", "semantic"):
                written.add(one.write(who, kind=kind).json()["id"])
                assert other.finds(who).keys() == written
            mention = one.write(friend, f"Sends green tea to {who}@example.org").json()["id"]
            assert "{{EMAIL_1}}" in other.finds(friend)[mention]
            receipt = one.send(
                "POST /v1/erasures", "compliance", subject=who, identifiers=[f"{who}@example.org"]
            )
            assert receipt.json()["status"] == "erased"
            assert other.finds(who) == {}
            assert other.finds(friend) == {mention: "Sends green tea to {{ERASED}}"}
            assert {other.send(f"GET /v1/memories/{one_id}").status_code for one_id in written} == {
                404
            }


def test_a_revoked_key_and_a_new_policy_hold_on_the_other_replica(world):
    one, other = world.replicas
    denying = STARTER_POLICY.replace(
        "\nrules:\n",
        "\nrules:\n  - {id: stop, effect: deny, agents: [agent-1], operations: [search]}\n",
    )
    with load(world.replicas):
        issued = one.send("POST /v1/keys", "admin", name="short-lived", roles=["agent"]).json()
        assert other.search("u1", issued["key"]).status_code == 200
        one.send(f"DELETE /v1/keys/{issued['id']}", "admin").raise_for_status()
        assert other.search("u1", issued["key"]).status_code == 401
        for policy, status in [(denying, 403), (STARTER_POLICY, 200)] * 2:
            one.send("POST /v1/policy", "admin", text=policy).raise_for_status()
            assert other.search("u1", "agent").status_code == status


def test_no_write_slips_past_an_erasure(world):
    one, other = world.replicas
    who = f"cust-{next(NUMBERS)}"
    before = {one.write(who).json()["id"]}
    with ThreadPoolExecutor(3) as pool:
        racing = [pool.submit(other.write, who) for _ in range(9)]
        assert one.send("POST /v1/erasures", "compliance", subject=who).json()["status"] == "erased"
    answers = [write.result() for write in racing]
    assert {answer.status_code for answer in answers} <= {201, 409}
    stored = before | {answer.json()["id"] for answer in answers if answer.status_code == 201}
    rows = stack.sql(
        world.variables["MEMWARDEN_DATABASE_URL"],
        "SELECT id FROM records WHERE id = ANY(%s)",
        [[*stored]],
    )
    assert {row[0] for row in rows} == one.finds(
        who
    ).keys()  # what is left is about a new person, and opens
    assert before.isdisjoint(one.finds(who))


@pytest.mark.parametrize("fault", ["stopped", "hanging"])
@pytest.mark.parametrize("name", ["memory", "vault", "redis", "opa"])
def test_an_outage_is_a_quick_503_and_ends_by_itself(world, name, fault):
    replica, who = world.replicas[0], f"cust-{next(NUMBERS)}"
    memory_id = replica.write(who, kind="working").json()["id"]
    assert memory_id in replica.finds(who)
    with ThreadPoolExecutor(90) as pool, getattr(world.parts[name], fault)():
        started = time.monotonic()
        calls = [
            pool.submit(replica.search, subject)
            for subject in [who] * 87 + [None] * (name != "redis")
        ]
        calls += [
            pool.submit(replica.send, f"GET /v1/memories/{memory_id}"),
            pool.submit(replica.write, who, kind="working"),
        ]
        answers = [call.result() for call in calls]
        assert time.monotonic() - started < QUICK_SECONDS
        assert {answer.status_code for answer in answers} == {503}
        assert not [answer for answer in answers if "tea" in answer.text]
        assert replica.http.get("/healthz").status_code == 200
    wait_until(lambda: replica.search(who).status_code == 200, 20)
    with ThreadPoolExecutor(8) as pool:
        assert [*map(list, pool.map(replica.finds, [who] * 16))] == [[memory_id]] * 16
    wait_until(lambda: world.replicas[1].search(who).status_code == 200, 20)


def test_a_killed_replica_loses_nothing_and_the_log_has_no_gap_or_fork(world):
    doomed, survivor = world.replicas
    log, checkpoints = world.site.services.log, []
    with load(world.replicas, may_fail=True) as acknowledged:
        for replica in world.replicas * 2:
            checkpoints.append(
                replica.send("GET /v1/audit/checkpoint", "compliance").json()["checkpoint"]
            )
        wait_until(lambda: len(acknowledged) > 20)
        doomed.process.kill()
        count = len(acknowledged)
        wait_until(lambda: len(acknowledged) > count + 4)
    assert {
        survivor.send(f"GET /v1/memories/{memory_id}").status_code for memory_id in acknowledged
    } == {200}
    entries = [json.loads(line) for line in log.export()]
    assert [entry["index"] for entry in entries] == list(range(len(entries)))
    writes = [
        one for entry in entries if entry["operation"] == "write" for one in entry["memory_ids"]
    ]
    assert [writes.count(memory_id) for memory_id in acknowledged] == [1] * len(acknowledged)
    for checkpoint in checkpoints:
        assert log.verify(checkpoint).entries >= len(entries)
