import pytest

from memwarden.errors import Conflict, NotFound
from memwarden.gateway.actions.compliance import erasure_steps
from tests.compliance.helpers import (
    NAME,
    POLICY,
    all_that_opens,
    assert_hidden,
    counts,
    erase,
    hold,
    lift,
    read,
    receipt,
    run_until,
    sealed_rows,
    stored_versions,
    update,
    write,
)


def kept(receipt):
    return {one["memory_id"] for one in receipt["kept"]}


def sweep(site, **fields):
    return site.officer.call("POST /v1/retention/sweep", **fields)


def test_a_held_subject_is_kept_and_hidden_until_the_last_hold_is_lifted(site):
    own, mention = write(site, "Has epilepsy", "oren"), write(site, f"Met {NAME}", "petra")
    first, second = hold(site, "oren"), hold(site, "oren")
    assert kept(erase(site, "oren", dry_run=True)) == {own}
    begun = erase(site, "oren", NAME)
    assert (begun["status"], kept(begun)) == ("held", {own})
    assert erase(site, "oren", NAME)["id"] == begun["id"]
    assert_hidden(site, own)
    assert read(site, mention)["text"] == "Met {{ERASED}}"
    assert (
        site.officer.call("POST /v1/exports", subject="oren")["memories"][0]["text"]
        == "Has epilepsy"
    )
    lift(site, first)
    site.restart()
    assert receipt(site, begun)["status"] == "held"
    meanwhile = write(site, f"Saw {NAME}", "petra")
    lift(site, second)
    assert read(site, meanwhile)["text"] == "Saw {{ERASED}}"
    done = receipt(site, begun)
    assert (done["status"], done["kept"], counts(done)["episodic"]) == ("erased", [], 1)
    assert "epilepsy" not in all_that_opens(site)


def test_someone_elses_hold_keeps_what_is_shared_derived_or_mentions_them(site):
    own, shared = write(site, "Has epilepsy", "oren"), write(site, "Share a flat", "oren", "petra")
    derived = write(site, "Cares for someone ill", "petra", derived_from=[own])
    mention, other = write(site, f"Met {NAME}", "petra"), write(site, "Likes tea", "petra")
    site.trusted.recall("epilepsy", subject="oren")
    held, copy = hold(site, "petra"), sealed_rows(site)
    begun = erase(site, "oren", NAME)
    assert (begun["status"], kept(begun)) == ("held", {shared, derived, mention})
    assert "epilepsy" not in all_that_opens(site, copy)
    assert all(words in all_that_opens(site) for words in ("share a flat", "cares for", "tavish"))
    assert_hidden(site, own, shared, derived, mention)
    assert [
        one["id"]
        for one in site.trusted.call("POST /v1/memories/list", subject="petra")["memories"]
    ] == [other]
    assert len(site.officer.call("POST /v1/exports", subject="petra")["memories"]) == 4
    lift(site, held)
    done = receipt(site, begun)
    assert (done["status"], counts(done)["episodic"], counts(done)["mentions"]) == ("erased", 3, 1)
    assert [one for one in done["readers"] if one["principal"] == "trusted-1"] == begun["readers"]
    assert read(site, mention)["text"] == "Met {{ERASED}}"
    assert not [
        word
        for word in ("share a flat", "cares for", "tavish", "oren")
        if word in all_that_opens(site)
    ]


def test_a_moved_memory_under_a_hold_later_loses_their_versions_and_their_name(site):
    moved = write(site, "Has epilepsy", "oren")
    update(site, moved, text=f"Knows {NAME}", subjects=["petra"])
    held = hold(site, "petra")
    assert kept(erase(site, "oren", NAME)) == {moved}
    assert stored_versions(site, moved) == [1, 2]
    lift(site, held)
    assert (stored_versions(site, moved), read(site, moved)["text"]) == ([2], "Knows {{ERASED}}")


@pytest.mark.parametrize("order", [("oren", "petra"), ("petra", "oren")])
def test_two_held_people_who_are_both_erased(site, order):
    shared = write(site, "Share a flat", "oren", "petra")
    holds = {subject: hold(site, subject) for subject in order}
    begun = [erase(site, "oren"), erase(site, "petra")]
    lift(site, holds[order[0]])
    assert [receipt(site, one)["status"] for one in begun] == ["held", "held"]
    assert "share a flat" in all_that_opens(site)
    lift(site, holds[order[1]])
    assert [receipt(site, one)["status"] for one in begun] == ["erased", "erased"]
    assert stored_versions(site, shared) == []


def test_two_erasures_wait_for_one_memory(site):
    mention = write(site, f"Met {NAME} and Runa Falk", "petra")
    held = hold(site, "petra")
    assert erase(site, None, NAME)["status"] == erase(site, None, "Runa Falk")["status"] == "held"
    lift(site, held)
    assert read(site, mention)["text"] == "Met {{ERASED}} and {{ERASED}}"


def test_a_hold_that_is_lifted_during_the_last_check_does_not_leave_the_erasure_held(
    site, monkeypatch
):
    write(site, "Has epilepsy", "oren")
    held = hold(site, "oren")

    def verify_then_lift(access, job):
        monkeypatch.undo()
        erasure_steps.verify(access, job)
        with monkeypatch.context() as patch:
            patch.setattr("memwarden.gateway.actions.compliance.holds._RESUME_SECONDS", 0)
            lift(site, held)

    monkeypatch.setitem(erasure_steps.STEPS, "verify", verify_then_lift)
    assert erase(site, "oren")["status"] == "erased"


@pytest.mark.parametrize("step", ["key", "rows"])
def test_a_hold_cannot_be_promised_on_what_an_erasure_is_destroying(site, step):
    write(site, "Share a flat", "oren", "petra")
    begun = erase(site, "oren", wait=0)
    run_until(site, begun, step)
    for subject in ("oren", "petra"):
        with pytest.raises(Conflict):
            hold(site, subject)
    hold(site, "runa")
    assert receipt(site, begun, wait=30)["status"] == "erased"
    hold(site, "petra")


def test_a_hold_stops_delete_and_expiry_even_of_later_memories(site):
    held = hold(site, "oren")
    source = write(site, "The kettle is faulty", expires_at="2026-07-01T12:01:00Z")
    memory = write(site, "Bought the kettle", "oren", derived_from=[source])
    free = write(site, "Likes tea", "petra", expires_at="2026-07-01T12:01:00Z")
    for memory_id in (memory, source):
        with pytest.raises(Conflict):
            site.trusted.forget(memory_id)
    [listed] = site.officer.call("GET /v1/holds")["holds"]
    assert (listed["subject"], listed["reason"]) == ("oren", "Litigation")
    site.clock.advance(seconds=61)
    assert_hidden(site, source, memory, free)  # with no sweep yet
    assert sweep(site, dry_run=True) == {"dry_run": True, "shredded": 1, "held": 2}
    assert stored_versions(site, free) == [1]
    assert sweep(site) == {"dry_run": False, "shredded": 1, "held": 2}
    assert [stored_versions(site, one) for one in (source, memory, free)] == [[1], [1], []]
    lift(site, held)
    assert sweep(site)["shredded"] == 2
    with pytest.raises(NotFound):
        lift(site, held)


def test_the_server_shreds_on_time_by_itself(site):
    memory = write(site, "Likes tea", "oren", expires_at="2026-07-01T12:01:00Z")
    copy = sealed_rows(site)
    site.clock.advance(seconds=61)
    site.pipeline.start_jobs()
    for _ in range(500):
        if "likes tea" not in all_that_opens(site, copy):
            break
        site.services.stopping.wait(0.02)
    assert "likes tea" not in all_that_opens(site, copy)
    assert stored_versions(site, memory) == []


def test_a_new_retention_reaches_old_memories_only_when_it_is_applied(site):
    old, restricted = write(site, "Old", "oren"), write(site, "Old", "petra")
    site.officer.call("POST /v1/restrictions", subject="petra")
    site.clock.advance(days=20)
    recent, short = (
        write(site, "Recent", "oren"),
        write(site, "Short", "oren", expires_at="2026-07-22T12:00:00Z"),
    )
    site.apply_policy(POLICY % ", retention_days: 10")
    preview = site.officer.call("POST /v1/retention/apply")
    assert preview == {
        "dry_run": True,
        "policy_version": 2,
        "shortened": 2,
        "expire_at_once": 1,
        "restricted": 1,
    }
    assert read(site, old)["expires_at"] is None
    with pytest.raises(Conflict):
        site.officer.call("POST /v1/retention/apply", policy_version=1)
    assert site.officer.call("POST /v1/retention/apply", policy_version=2) == preview | {
        "dry_run": False
    }
    assert_hidden(site, old)
    assert update(site, recent, expires_at=None)["expires_at"] == "2026-07-31T12:00:00Z"
    assert read(site, short)["version"] == 1
    assert stored_versions(site, restricted) == [1]
    assert site.officer.call("POST /v1/retention/apply")["shortened"] == 0
