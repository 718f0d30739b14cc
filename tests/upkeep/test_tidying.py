from datetime import timedelta

import pytest

from memwarden.errors import Conflict, Denied, NotFound, VersionMismatch
from tests.upkeep.helpers import listed, snapshot, texts, upkeep, write

STATES = [
    "received",
    "paid",
    "picked",
    "packed",
    "labelled",
    "collected",
    "sorted",
    "in transit",
    "out",
    "delivered",
]


def restore(client, memory):
    return client.call("POST /v1/memories/{id}/restore", id=memory.id)


def test_ten_status_checks_become_the_last_and_an_approval_keeps_its_expiry(site):
    tool, seven = {"source": "verified_tool", "task": "t1"}, site.clock.now.replace(hour=19)
    granted = {"approval": "refund", "operation_id": "op-17", "expires_at": seven.isoformat()}
    approval = write(site, "Refund for order 4711 is approved", authority=granted, **tool)
    for state in STATES:
        site.clock.advance(minutes=10)
        last = write(
            site, f"Order 4711 is {state}", authority={"order": "4711", "status": state}, **tool
        )
    assert upkeep(site.trusted, "compress", older_than_days=0)["counts"] == {"compress": 9}
    kept, status = listed(site.trusted)
    assert (status.id, status.authority["status"], status.source) == (
        last.id,
        "delivered",
        "verified_tool",
    )
    assert status.occurred_at == site.clock.now
    assert (kept.id, kept.authority) == (approval.id, granted)
    site.clock.now = seven
    assert site.trusted.get(approval.id).authority["expired"] is True
    site.clock.advance(days=400)
    assert upkeep(site.trusted, "decay")["counts"] == {"decay": 0}


def test_checks_without_authority_become_a_summary_with_the_last_status_its_time_and_source(site):
    for days, state in zip((12, 11, 10), ("pending", "packed", "shipped"), strict=True):
        write(site, f"The status of order 4711 is {state}", days, source="verified_tool")
    upkeep(site.trusted, "compress")
    (summary,) = listed(site.trusted)
    assert (
        summary.text == "2026-06-21T12:00:00Z (verified_tool): The status of order 4711 is shipped"
    )
    assert summary.authority is None and len(summary.derived_from) == 3


def test_a_summary_does_not_outlive_its_source(site):
    alike = {"classification": "confidential"}  # which a health topic gets anyway
    ill, plan = (
        write(site, "has epilepsy", 9, **alike),
        write(site, "uses the Pro plan", 8, **alike),
    )
    upkeep(site.trusted, "compress")
    (summary,) = listed(site.trusted)
    assert "epilepsy" in summary.text and summary.derived_from == [ill.id, plan.id]
    site.restart()
    site.trusted.forget(ill.id)
    assert (
        texts(site.trusted) == ["uses the Pro plan"] and texts(site.trusted, state="archived") == []
    )
    with pytest.raises(NotFound):
        site.trusted.get(summary.id)
    write(site, "likes trains", 8, **alike)
    upkeep(site.trusted, "compress")
    (rebuilt,) = texts(site.trusted)
    assert "Pro plan" in rebuilt and "trains" in rebuilt and "epilepsy" not in rebuilt


def test_a_summary_keeps_each_value_and_once_deleted_is_not_made_again(site):
    said = ["Write to ann@example.com", "Her husband is at bob@example.com"]
    for text in said:
        write(site, text, 9, metadata={"contact": "eve@example.com"})
    upkeep(site.trusted, "compress")
    (summary,) = listed(site.trusted, reveal=True, metadata={"contact": "eve@example.com"})
    assert [line.partition("): ")[2] for line in summary.text.splitlines()] == said
    assert "example.com" not in site.trusted.get(summary.id).text
    site.trusted.forget(summary.id)
    assert upkeep(site.trusted, "compress")["counts"] == {"compress": 0}
    assert texts(site.trusted, reveal=True) == sorted(said)


def test_a_summary_expires_with_its_first_source_and_the_rest_return(site):
    write(site, "has a voucher", 9, expires_at=site.clock.now + timedelta(hours=1))
    write(site, "likes trains", 9)
    upkeep(site.trusted, "compress")
    site.clock.advance(hours=1)
    assert texts(site.trusted) == []
    site.admin.call("POST /v1/retention/sweep")
    assert texts(site.trusted) == ["likes trains"]


def test_nothing_is_combined_across_labels_or_subjects(site):
    other = site.client("trusted", name="other", teams=("desk", "lab"))
    variants = [
        {},
        {"subjects": ["u2"]},
        {"subjects": ["u1", "u2"]},
        {"subjects": []},
        {"source": "model_summary"},
    ]
    variants += [
        {"classification": "restricted"},
        {"scope": "organization"},
        {"scope": "team"},
        {"client": other},
    ]
    variants += [{"client": other, "scope": "team", "team": team} for team in ("desk", "lab")]
    variants += [{"task": "t"}, {"metadata": {"shop": "north"}}, {"key": "k"}, {"pinned": True}]
    for variant in variants:
        write(site, "The parcel was late", 9, **variant)
    before = snapshot(site)
    assert upkeep(site.admin, all_subjects=True)["changes"] == [] and snapshot(site) == before


def test_duplicates_merge_only_if_values_numbers_and_negation_agree(site):
    long = (
        "After the long call about the damaged parcel from the spring sale, the customer {} to {}"
    )
    apart = [
        ("asked for a refund of 20", "a@example.com"),
        ("asked for a refund of 200", "a@example.com"),
    ]
    apart += [
        ("asked for a refund of 20", "b@example.com"),
        ("never asked for a refund of 20", "a@example.com"),
    ]
    old = write(site, long.format(*apart[0]).replace("After the", "After a"), 2, importance=0.9)
    new, *_ = [write(site, long.format(*parts)) for parts in apart]
    done = upkeep(site.trusted, "duplicates")
    assert done["changes"] == [
        {"job": "duplicates", "id": new.id, "from": [new.id, old.id], "archived": [old.id]}
    ]
    assert len(listed(site.trusted)) == 4 and site.trusted.get(new.id).importance == 0.9
    site.trusted.forget(new.id)
    assert listed(site.trusted, state="archived") == []


def test_a_restored_duplicate_stands_alone_again(site):
    old, new = write(site, "likes trains", 2), write(site, "Likes trains")
    upkeep(site.trusted, "duplicates")
    restore(site.trusted, old)
    assert upkeep(site.trusted, "duplicates")["changes"] == []
    site.trusted.forget(new.id)
    assert texts(site.trusted) == ["likes trains"]


def test_a_duplicate_is_not_merged_into_one_that_expires_sooner(site):
    write(site, "likes trains", 2)
    write(site, "likes trains", expires_at=site.clock.now + timedelta(hours=1))
    assert upkeep(site.trusted, "duplicates")["changes"] == []


def test_under_a_hold_a_merge_shreds_nothing(site):
    old, new = write(site, "likes trains", 2), write(site, "likes trains")
    site.officer.call("POST /v1/holds", subject="u1", reason="a claim")
    before = snapshot(site)
    assert upkeep(site.admin, "duplicates")["counts"] == {"duplicates": 1}
    with pytest.raises(Conflict):
        site.trusted.forget(new.id)
    assert set(before) < set(snapshot(site)) and site.trusted.get(old.id).text == "likes trains"


def test_decay_archives_and_restore_undoes_it(site):
    by_day = {day: write(site, f"Note of day {day}", 100 - day) for day in (95, 71, 70, 40)}
    pinned = write(site, "Pinned", 900, pinned=True, importance=0)
    upkeep(site.trusted, "decay")
    assert texts(site.trusted) == ["Note of day 71", "Note of day 95", "Pinned"]
    assert by_day[40].id not in [
        one.id for one in site.trusted.recall("Note of day 40", subject="u1")
    ]
    assert site.trusted.get(pinned.id).version == 1
    with pytest.raises(NotFound):
        restore(site.agent, by_day[40])
    assert restore(site.trusted, by_day[40]) == restore(site.trusted, by_day[40])
    assert restore(site.admin, by_day[70]) == {"id": by_day[70].id, "version": 3, "state": "active"}
    assert upkeep(site.trusted, "decay")["changes"] == [] and len(listed(site.trusted)) == 5


def test_a_starred_and_used_memory_of_45_days_stays_and_upkeep_is_no_use(site):
    both, used, starred = (
        write(site, text, 45) for text in ("likes trains", "owns a kayak", "plays chess")
    )
    for _ in range(4):
        site.trusted.recall("trains", subject="u1", limit=1)
        site.trusted.recall("kayak", subject="u1", limit=1)
    for memory in (both, starred):
        site.trusted.feedback(memory.id, 1)
    upkeep(site.trusted)
    assert texts(site.trusted, state="archived") == ["owns a kayak", "plays chess"]
    assert site.services.log.uses([used.id, starred.id]) == {
        used.id: 5,
        starred.id: 1,
    }  # one each is the list above


def test_archiving_on_request(site):
    def archive(client, memory, **fields):
        return client.call("POST /v1/memories/{id}/archive", id=memory.id, **fields)

    note, pinned = write(site, "likes trains"), write(site, "owns a kayak", pinned=True)
    checked = write(site, "Paid", source="verified_tool", scope="team")
    with pytest.raises(Conflict, match="pinned"):
        archive(site.trusted, pinned)
    with pytest.raises(Denied):
        archive(site.agent, checked)
    with pytest.raises(VersionMismatch):
        archive(site.trusted, note, if_version=7)
    assert archive(site.trusted, note)["state"] == "archived"
    with pytest.raises(NotFound):  # an admin undoes only what upkeep did
        restore(site.admin, note)


def test_erasure_reaches_the_archive_and_all_that_upkeep_made(site):
    from memwarden.gateway.core.tables.derivation_log import UPKEEP_DONE

    for text, days in (
        ("I prefer tea", 9),
        ("likes trains", 9),
        ("likes trains", 10),
        ("owns a kayak", 50),
    ):
        write(site, text, days)
    assert upkeep(site.admin)["counts"] == {
        "procedures": 0,
        "consolidate": 1,
        "duplicates": 1,
        "decay": 1,
        "compress": 2,
    }
    assert site.officer.erase("u1")["status"] == "erased"
    assert snapshot(site) == [] and site.services.database.all(UPKEEP_DONE.select()) == []
