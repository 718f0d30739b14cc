"""What an erasure must reach although no sealed record of the person leads to it, and what it must
own up to.
"""

import threading

import pytest
from sqlalchemy import func, select

from memwarden.database import Stale
from memwarden.errors import Conflict, Unavailable
from memwarden.gateway.actions.compliance import (
    erasure,
    erasure_state,
    erasure_steps,
    erasure_sweep,
    erasure_worker,
    strays,
)
from memwarden.gateway.core.access import Access, as_job
from memwarden.gateway.core.tables.sessions import SESSIONS
from memwarden.stores import reading
from memwarden.stores import strays as fences
from memwarden.stores.tables import REPEATS
from tests.compliance import helpers as h
from tests.support.gateway import Site


class Died(BaseException):
    pass


def die_before_the_commit(site, monkeypatch):
    def die(_):
        raise Died

    with monkeypatch.context() as patch, pytest.raises(Died):
        patch.setattr(Access, "commit", die)
        h.write(site, f"His sister is at {h.EMAIL}", "bob")
    assert len(token_maps(site)) == 1


def token_maps(site):
    return site.services.vault.records.with_values("", 100)


@pytest.mark.parametrize(
    "then",
    [
        lambda site: h.erase(site, None, h.EMAIL),
        lambda site: site.admin.call("POST /v1/vault/rotate"),
    ],
)
def test_an_erasure_and_a_rotation_destroy_the_values_of_a_write_that_died(site, monkeypatch, then):
    die_before_the_commit(site, monkeypatch)
    then(site)
    assert token_maps(site) == []


def test_the_job_destroys_strays_across_a_restart(site, monkeypatch):
    die_before_the_commit(site, monkeypatch)
    kept = h.write(site, f"Call {h.PHONE}", "bob")
    strays.destroy_stray_values(site.services)
    assert len(token_maps(site)) == 2
    site.close()
    site.open()
    site.clock.advance(seconds=901)
    strays.destroy_stray_values(site.services)
    assert len(token_maps(site)) == 1
    assert h.read(site, kept)["text"] == f"Call {h.PHONE}"


def test_strays_are_destroyed_only_with_an_audit_entry(site, monkeypatch):
    def refuse(_):
        raise Unavailable("The log takes no entry.")

    die_before_the_commit(site, monkeypatch)
    with monkeypatch.context() as patch, pytest.raises(Unavailable):
        patch.setattr(Access, "commit", refuse)
        strays.destroy_strays_now(site.services)
    assert len(token_maps(site)) == 1
    strays.destroy_strays_now(site.services)
    strays.destroy_strays_now(site.services)
    assert token_maps(site) == []
    assert [
        (one["operation"], one["result_count"]) for one in site.entries(agent_id="strays-job")
    ] == [("delete", 1)]


def test_an_audited_destruction_of_strays_finishes_after_a_vault_failure(site, monkeypatch):
    def refuse(*_):
        raise Unavailable("The vault is down.")

    die_before_the_commit(site, monkeypatch)
    with monkeypatch.context() as patch, pytest.raises(Unavailable):
        patch.setattr(site.services.vault.records, "destroy_in", refuse)
        strays.destroy_strays_now(site.services)
    site.services.outbox.flush()
    assert token_maps(site) == []
    assert len(site.entries(agent_id="strays-job")) == 1


def test_a_write_in_flight_does_not_lose_its_values(site, monkeypatch):
    commit, sweeps = Access.commit, [strays.destroy_strays_now]

    def late(access):
        while sweeps:
            sweeps.pop()(site.services)
        commit(access)

    monkeypatch.setattr(Access, "commit", late)
    assert h.read(site, h.write(site, f"Call {h.PHONE}", "bob"))["text"] == f"Call {h.PHONE}"


def test_on_postgresql_a_fence_waits_for_a_write_that_has_claimed_the_key(tmp_path, postgres):
    site = Site(tmp_path / "data", database_url=postgres.new_database())
    database = site.services.database
    fencing = threading.Thread(
        target=database.write, args=[lambda tx: fences.fence(tx, ["key"], 1)]
    )

    def write(tx):
        fences.claim(tx, ["key"])
        tx.settle()
        fencing.start()
        fencing.join(0.5)
        return fencing.is_alive()

    try:
        assert database.write(write)
        fencing.join()
        with pytest.raises(Stale):
            database.write(lambda tx: fences.claim(tx, ["key"]))
    finally:
        site.close()


def test_a_worker_that_lost_its_lock_does_not_overwrite_a_finished_erasure(site, monkeypatch):
    h.write(site, "Likes tea", "ann")
    h.write(site, f"His sister is at {h.EMAIL}", "bob")
    begun, details, finished = h.erase(site, "ann", h.EMAIL, wait=0), erasure_steps.details, []
    h.run_until(site, begun, "details")

    def overtaken(access, job):
        details(access, job)
        monkeypatch.setitem(erasure_steps.STEPS, "details", details)
        finished.append(h.receipt(site, begun, wait=30))

    monkeypatch.setitem(erasure_steps.STEPS, "details", overtaken)
    as_job(
        site.services,
        "erasure",
        "erase",
        lambda access: erasure_worker._step([begun["id"]], access),
    )
    assert erasure_state.load(site.services.database, begun["id"]).status == "erased"
    assert [h.receipt(site, begun)] == finished


def test_a_failure_after_the_intent_says_that_the_erasure_is_recorded(site, monkeypatch):
    def down(*_):
        raise Unavailable("The memory database failed.")

    monkeypatch.setattr(erasure, "receipt_of", down)
    with pytest.raises(Unavailable, match=r"Erasure \w+ is recorded"):
        h.erase(site, "ann")


def test_a_receipt_says_when_mentions_kept_coming(site, monkeypatch):
    def with_a_busy_agent(access, jobs):
        h.write(site, f"Mail {h.EMAIL}", "bob")
        erasure_sweep.catch_up(access, jobs)

    monkeypatch.setitem(erasure_steps.SHARED_STEPS, "catch_up", with_a_busy_agent)
    assert "still being written" in str(h.erase(site, None, h.EMAIL)["not_done"])
    monkeypatch.undo()
    assert "still being written" not in str(h.erase(site, None, h.EMAIL)["not_done"])


def test_session_names_and_idempotency_keys_that_name_the_person_go(site):
    for name in (h.EMAIL, "ann", "harmless"):
        h.write(site, f"The office is on {h.PHONE}", session=name, idempotency_key=name)

    def rows():
        return [
            site.services.database.scalar(select(func.count()).select_from(table))
            for table in (SESSIONS, REPEATS)
        ]

    assert rows() == [3, 3]
    h.erase(site, "ann", h.EMAIL)
    assert rows() == [1, 1]


@pytest.mark.parametrize("held", [False, True])
@pytest.mark.parametrize("people", [3, 4])
def test_a_generalisation_stops_counting_a_person_whose_memory_was_relabelled(site, people, held):
    sources = [h.write(site, "Has epilepsy", f"u{n}", scope="organization") for n in range(people)]
    general = h.write(site, "Customers have epilepsy", scope="organization", derived_from=sources)
    site.officer.call("POST /v1/reviews/{id}/approve", id=general)
    h.update(site, sources[0], subjects=["u1"], text="Likes tea")
    hold = held and h.hold(site, "u1")
    h.erase(site, "u0")
    if hold:
        h.lift(site, hold)
    h.assert_hidden(site, general)
    left = [
        one.record.content.derived_from for one in site.services.records.current([general]).values()
    ]
    assert left == ([sources[1:]] if people == 4 else [])
    assert reading.children(site.services.database, sources[:1]) == set()
    assert h.read(site, sources[0])["text"] == "Likes tea"


def test_what_is_kept_for_someone_elses_hold_is_not_denied(site):
    shared = h.write(site, "Both have epilepsy", "ann", "bob")
    hold, first = h.hold(site, "bob"), h.erase(site, "ann")
    export = site.officer.call("POST /v1/exports", subject="ann")
    assert (export["status"], export["legal_hold"], export["to_review"]) == ("exported", True, 1)
    assert [one["id"] for one in export["memories"]] == [shared]
    assert site.officer.call("POST /v1/exports", subject="cy")["status"] == "not_found"
    assert [one["memory_id"] for one in h.erase(site, "ann", dry_run=True)["kept"]] == [shared]
    second = h.erase(site, "ann")
    assert (second["status"], second["kept"]) == ("held", first["kept"])
    request = site.officer.call("POST /v1/requests", type="access", subject="ann")
    with pytest.raises(Conflict, match="Something is held"):
        site.officer.call("POST /v1/requests/{id}/fulfil", id=request["id"], nothing_held=True)
    h.lift(site, hold)
    assert h.stored_versions(site, shared) == []
    assert h.receipt(site, first)["status"] == h.receipt(site, second)["status"] == "erased"


def test_a_held_receipt_has_the_readers_of_the_persons_memories_once(site):
    h.read(site, h.write(site, f"Call {h.PHONE}", "ann"))
    hold, held = h.hold(site, "ann"), h.erase(site, "ann")
    h.lift(site, hold)
    assert held["readers"]
    assert held["readers"] == h.receipt(site, held)["readers"]


def test_an_export_does_not_name_others_in_queries(site):
    h.write(site, "Likes tea", "ann")
    said = {
        "query": "did Margaret Thompson report her?",
        "justification": "asked by Peter Johansson",
    }
    site.trusted.call("POST /v1/search", subject="ann", **said)
    accesses = str(site.officer.call("POST /v1/exports", subject="ann")["accesses"])
    assert "report her?" in accesses and "asked by" in accesses
    assert "Thompson" not in accesses and "Johansson" not in accesses


def test_an_export_lists_a_memory_whose_key_is_missing(site):
    keyless = h.write(site, "Likes tea", "ann")
    site.services.vault.records.destroy(
        row.key_id for row in reading.versions(site.services.database, [keyless])
    )
    assert site.officer.call("POST /v1/exports", subject="ann")["damaged"] == [keyless]


def test_a_preview_shows_the_spellings_that_would_be_cut(site):
    for text in ("Met Oren Tavish", "Saw Oren Tavish", "Met OREN TAVISH"):
        h.write(site, text, "bob")
    matched = h.erase(site, None, h.NAME, dry_run=True)["matched"]
    assert matched == [
        {"value": "OREN TAVISH", "memories": 1},
        {"value": "Oren Tavish", "memories": 2},
    ]
