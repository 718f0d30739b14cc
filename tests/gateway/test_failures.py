"""The places that catch any error: each gives nothing away, and hides nothing from its caller."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from memwarden.errors import Unavailable
from memwarden.gateway.core import background
from memwarden.gateway.core.access import Access
from memwarden.gateway.core.registry import Job

WORD = "quokkaberry"


def fail(*_):
    raise ValueError(WORD)


def test_an_unforeseen_error_answers_500_with_no_content_in_the_answer_or_the_log(
    site, url, monkeypatch, caplog
):
    memory = site.agent.remember(f"likes {WORD}", subjects=[])
    headers = {"Authorization": f"Bearer {site.key('agent')}"}
    with httpx.Client(base_url=url, headers=headers, timeout=30) as http:
        assert WORD in http.get(f"/v1/memories/{memory.id}").text
        monkeypatch.setattr(Access, "commit", fail)
        answer = http.get(f"/v1/memories/{memory.id}")
    assert answer.status_code == 500
    assert "ValueError" in caplog.text
    assert WORD not in answer.text + caplog.text


def test_a_job_that_fails_runs_again_and_logs_once_without_content(site, monkeypatch, caplog):
    runs = []

    def flaky(services):
        runs.append(services)
        if len(runs) < 3:
            fail()
        services.stopping.set()

    monkeypatch.setattr(background, "jobs", lambda: [Job(flaky, 0)])
    background.start_jobs(site.services)[0].join(30)
    assert len(runs) == 3
    assert caplog.messages == ["The job flaky failed and will run again: ValueError"]


def test_a_shared_commit_that_fails_fails_for_every_caller(site, monkeypatch):
    database, began, release = site.services.database, threading.Event(), threading.Event()

    def refuse(*_):
        raise Unavailable("The disk is full.")

    with ThreadPoolExecutor(4) as pool:
        first = pool.submit(database.write, lambda _: began.set() or release.wait(30))
        assert began.wait(30)
        sharing = [pool.submit(database.write, lambda _: "done") for _ in range(3)]
        while len(database._waiting) < 3:
            time.sleep(0.01)
        monkeypatch.setattr(database, "_transact", refuse)
        release.set()
    assert first.result()
    for one in sharing:
        with pytest.raises(Unavailable, match="disk is full"):
            one.result()
