"""Many erasures at once."""

import threading
from concurrent.futures import ThreadPoolExecutor

from memwarden import Client
from memwarden.gateway.actions.compliance import (
    erasure,
    erasure_state,
    erasure_sweep,
    erasure_worker,
)
from memwarden.gateway.actions.compliance.erasure_steps import SHARED_STEPS
from memwarden.gateway.doors.http.queues import THREADS_A_PRINCIPAL
from memwarden.stores import notes, reading
from tests.compliance import helpers as h

NAMES = ("grumblewick", "snarfblatt", "quibblenose", "thrumblewort")


def count_pages(monkeypatch):
    pages, page = [], reading.page
    monkeypatch.setattr(reading, "PAGE", 2)
    monkeypatch.setattr(
        erasure_worker, "TURN_SECONDS", 3600
    )  # or a slow machine would start a sweep early
    monkeypatch.setattr(
        reading, "page", lambda database, after: pages.append(after) or page(database, after)
    )
    return pages


def test_one_sweep_serves_all_that_wait_and_each_gets_its_own_counts(site, monkeypatch):
    shared = h.write_undetected(site, monkeypatch, f"Met {', '.join(NAMES)} and a stranger", "bob")
    for times, name in enumerate(NAMES):
        for _ in range(times):
            h.write_undetected(site, monkeypatch, f"Saw {name}", "bob")
    pages, begun = count_pages(monkeypatch), [h.erase(site, None, name, wait=0) for name in NAMES]
    erasure_worker.finish_erasures(site.services)
    assert len(pages) == len(set(pages)) == 4
    assert [h.counts(h.receipt(site, one)) for one in begun] == [
        {"missed_mentions": n} for n in (1, 2, 3, 4)
    ]
    assert (
        h.read(site, shared)["text"] == "Met " + ", ".join(["{{ERASED}}"] * 4) + " and a stranger"
    )
    assert not any(name in h.all_that_opens(site) for name in NAMES)


def test_those_that_come_during_a_sweep_share_the_next_and_miss_nothing(site, monkeypatch):
    for name in (*NAMES, "nobody"):
        h.write_undetected(site, monkeypatch, f"Saw {name}", "bob")
    pages, first = count_pages(monkeypatch), h.erase(site, None, NAMES[-1], wait=0)
    erasure_worker.drive(site.services, lambda: len(pages) == 2)
    later = [h.erase(site, None, name, wait=0) for name in NAMES[:-1]]
    erasure_worker.finish_erasures(site.services)
    assert len(pages) == 6
    for receipt in (h.receipt(site, one) for one in (first, *later)):
        assert (receipt["mentions"], h.counts(receipt)) == (
            "searched 5 records for 1 identifiers",
            {"missed_mentions": 1},
        )


def test_an_erasure_without_identifiers_does_not_wait_for_a_sweep(site, monkeypatch):
    h.write(site, "Likes tea", "ann")
    monkeypatch.setitem(SHARED_STEPS, "sweep", lambda *_: None)
    endless = h.erase(site, None, NAMES[0], wait=0)
    h.run_until(site, endless, "sweep")
    assert h.erase(site, "ann")["status"] == "erased"
    assert erasure_state.load(site.services.database, endless["id"]).step == "sweep"


def test_the_sweep_ends_though_new_notes_keep_coming(site, monkeypatch):
    def with_a_busy_agent(access, jobs):
        site.trusted.call("POST /v1/search", query="anything new?", subject=None)
        erasure_sweep.sweep_notes(access, jobs)

    h.write(site, f"Mail {h.EMAIL}", "bob")
    monkeypatch.setitem(SHARED_STEPS, "notes", with_a_busy_agent)
    monkeypatch.setattr(notes, "PAGE", 2)
    assert h.erase(site, None, h.EMAIL)["status"] == "erased"


def test_officers_who_wait_take_no_thread_from_agents(site, url, monkeypatch):
    waiting, release = threading.Semaphore(0), threading.Event()
    monkeypatch.setattr(erasure, "wait_for", lambda *_: waiting.release() or release.wait(60))
    with (
        Client(url, site.key("compliance")) as officer,
        Client(url, site.key("agent", name="bot"), timeout=20) as agent,
        ThreadPoolExecutor(THREADS_A_PRINCIPAL) as pool,
    ):
        try:
            for number in range(THREADS_A_PRINCIPAL):
                pool.submit(officer.call, "POST /v1/erasures", subject=f"u{number}")
            assert all(waiting.acquire(timeout=30) for _ in range(THREADS_A_PRINCIPAL))
            assert agent.remember("the parcel is late", subjects=[]).text == "the parcel is late"
        finally:
            release.set()


def test_whoever_outruns_the_erasures_has_to_wait_for_room(site, monkeypatch):
    monkeypatch.setattr(erasure_worker, "MOST_TOGETHER", 2)
    running = []
    for name in NAMES:
        h.erase(site, None, name, wait=0)
        running.append(
            sum(
                one["status"] == "running"
                for one in site.officer.call("GET /v1/erasures")["erasures"]
            )
        )
    assert running[:2] == [1, 2] and max(running) == 2
