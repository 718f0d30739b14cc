"""Nothing that arrived or began before an erasure lands or answers after it."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

from memwarden import Client
from memwarden.database import Stale
from memwarden.errors import Conflict, Unavailable
from memwarden.gateway.actions.compliance.earlier_requests import expire_erasure_marks
from memwarden.gateway.core import arrival
from memwarden.gateway.core.access import Access
from memwarden.gateway.doors.http import queues
from memwarden.gateway.doors.http.server import serving_in_background
from memwarden.gateway.pipeline import Arrival, vouched_for
from tests.backends.stack import with_roles
from tests.compliance.helpers import EMAIL, NAME, erase, hold, receipt, write
from tests.support.gateway import Site

AGENT = vouched_for("late-1", ["trusted"], ["desk"], None)


@pytest.fixture(params=["sqlite", "postgresql"])
def replicas(request, tmp_path):
    """Two replicas, whose clocks are a day apart."""
    settings = {}
    if request.param == "postgresql":
        settings = with_roles(request.getfixturevalue("postgres"))
    with closing(Site(tmp_path, **settings)) as a, closing(Site(tmp_path, **settings)) as b:
        a.clock.advance(days=1)
        yield a, b


def remember(site, arrived, text="Has asthma", subject="zoe"):
    fields = {"text": text, "subjects": [subject]}
    return site.pipeline.call(AGENT, "POST /v1/memories", fields, arrival=arrived)


@contextmanager
def before_the_next_commit(monkeypatch, happen):
    commit, waiting = Access.commit, [happen]

    def late_commit(access):
        if waiting:
            waiting.pop()()
        commit(access)

    with monkeypatch.context() as patch:
        patch.setattr(Access, "commit", late_commit)
        yield
    assert not waiting


def test_a_write_that_arrived_before_an_erasure_on_another_replica_is_refused(replicas):
    a, b = replicas
    write(a, "Likes tea", "zoe")
    for subject in ("zoe", "no-memories-yet"):
        arrived = Arrival()
        erase(b, subject)
        with pytest.raises(Conflict, match="since it arrived"):
            remember(a, arrived, subject=subject)
        assert a.services.vault.subjects.find([subject]) == {}
        assert remember(a, arrived, subject="someone-else")["version"] == 1
        assert remember(a, Arrival(), subject=subject)["version"] == 1
        with pytest.raises(Conflict, match="since it arrived"):  # though the id has a key again
            remember(a, arrived, subject=subject)


def test_a_write_that_waits_for_a_thread_of_the_server_is_refused(site, monkeypatch):
    monkeypatch.setattr(queues, "THREADS_A_PRINCIPAL", 1)
    running, waiting, go_on = threading.Event(), threading.Event(), threading.Event()
    embed, wait = site.services.records.embed, queues._Lane.wait

    def noted_wait(*arguments):
        waiting.set()
        return wait(*arguments)

    monkeypatch.setattr(queues._Lane, "wait", noted_wait)

    def slow_embed(texts):
        running.set()
        assert go_on.wait(60)
        return embed(texts)

    monkeypatch.setattr(site.services.records, "embed", slow_embed)
    with serving_in_background(site.pipeline) as url, ThreadPoolExecutor() as threads:
        client = Client(url, site.key("agent"))
        try:
            first = threads.submit(client.remember, "Takes the thread", subjects=["u1"])
            assert running.wait(60)
            queued = threads.submit(client.remember, "Has asthma", subjects=["zoe"])
            assert waiting.wait(60)
            erase(site, "zoe")
        finally:
            go_on.set()
        assert first.result().version == 1
        with pytest.raises(Conflict, match="since it arrived"):
            queued.result()
    assert site.services.vault.subjects.find(["zoe"]) == {}


def test_a_write_that_arrived_while_the_erasure_ran_is_refused_after_it(site):
    write(site, "Likes tea", "zoe")
    begun = erase(site, "zoe", wait=0)
    arrived = Arrival()
    assert receipt(site, begun, wait=30)["status"] == "erased"
    with pytest.raises(Conflict):
        remember(site, arrived)


def test_an_action_that_starts_again_keeps_its_arrival(site, monkeypatch):
    def erase_and_collide():
        erase(site, "zoe")
        raise Stale

    with before_the_next_commit(monkeypatch, erase_and_collide), pytest.raises(Conflict):
        write(site, "Has asthma", "zoe")
    assert site.services.vault.subjects.find(["zoe"]) == {}


def test_a_first_write_that_slips_in_before_the_erasure_commits_is_erased(site, monkeypatch):
    with before_the_next_commit(monkeypatch, lambda: write(site, "Has asthma", "zoe")):
        assert erase(site, "zoe")["status"] == "erased"
    assert site.trusted.recall("asthma", subject="zoe") == []


def test_earlier_mentions_and_registrations_are_refused_too(site):
    arrived = Arrival()
    erase(site, "zoe", NAME, EMAIL)
    for text in (f"{NAME} called about it", f"Write to {EMAIL.upper()}"):
        with pytest.raises(Conflict, match="since it arrived"):
            remember(site, arrived, text, subject="neighbour")
    fields = {"subject": "zoe", "identifiers": [NAME]}
    with pytest.raises(Conflict, match="since it arrived"):
        site.pipeline.call(AGENT, "POST /v1/subjects", fields, arrival=arrived)
    assert site.services.vault.subjects.find(["zoe", "neighbour"]) == {}


def test_a_running_search_is_refused_at_its_commit(replicas, monkeypatch):
    a, b = replicas
    for subject in ("held", "free"):
        write(a, "Has asthma", subject)
        if subject == "held":
            hold(b, subject)
        erasing = before_the_next_commit(monkeypatch, lambda who=subject: erase(b, who))
        with erasing, pytest.raises(Conflict, match="since it arrived"):
            a.trusted.recall("asthma", subject=subject)


@pytest.mark.parametrize("erased", [("zoe",), (None, EMAIL)], ids=["subject", "mention"])
def test_a_running_search_across_people_leaves_out_what_a_hold_keeps(site, monkeypatch, erased):
    write(site, f"Has asthma, says {EMAIL}", "zoe")
    other = write(site, "Has asthma too", "u2")
    hold(site, "zoe")
    with before_the_next_commit(monkeypatch, lambda: erase(site, *erased)):
        found = site.operator.call("POST /v1/search", query="asthma", all_subjects=True)
    assert [memory["id"] for memory in found["results"]] == [other]


def test_marks_expire_and_a_request_that_is_older_than_they_get_is_refused(site, monkeypatch):
    erase(site, "zoe")
    expire_erasure_marks(site.services)
    assert site.services.database.read(arrival.any_marks)
    with pytest.raises(Unavailable, match="more than an hour"):
        remember(site, Arrival(time.monotonic() - 3601))
    monkeypatch.setattr(arrival, "LONGEST_WAIT", 0)
    expire_erasure_marks(site.services)
    assert not site.services.database.read(arrival.any_marks)
