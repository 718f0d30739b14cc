"""Erasures that a restore, or an old copy of the files, catches half way."""

import shutil

import pytest

from memwarden.errors import NotFound, Unavailable
from tests.compliance import helpers as h
from tests.custody import support as s


def test_a_mention_beside_held_versions_is_cleared_after_a_restore(site):
    moved = h.write(site, f"Met {h.EMAIL}", "ann", "bob")
    h.update(site, moved, subjects=["bob"])
    backup, hold, held = s.backup(site), h.hold(site, "bob"), h.erase(site, "ann", h.EMAIL)
    assert s.restore_site(site, backup)["erasures_to_repeat"] == []
    h.lift(site, hold)
    assert h.receipt(site, held)["mentions"].startswith("searched")
    assert h.read(site, moved)["text"] == "Met {{ERASED}}"
    assert h.EMAIL not in h.all_that_opens(site)


def test_a_held_erasure_whose_identifiers_were_lost_says_so(site):
    h.write(site, "Likes tea", "ann")
    backup, hold, held = s.backup(site), h.hold(site, "ann"), h.erase(site, "ann", h.EMAIL)
    assert s.restore_site(site, backup)["erasures_to_repeat"] == [held["id"]]
    h.lift(site, hold)
    receipt = h.receipt(site, held)
    assert receipt["mentions"] == "mentions not searched"
    assert "A restore lost the identifiers" in str(receipt["not_done"])


def test_planned_cuts_that_another_erasure_moved_are_owned_up_to(site):
    h.write(site, f"Met {h.EMAIL} on {h.PHONE}", "bob")
    backup, hold = s.backup(site), h.hold(site, "bob")
    erasures = [h.erase(site, None, identifier) for identifier in (h.EMAIL, h.PHONE)]
    s.restore_site(site, backup)
    h.lift(site, hold)
    assert [
        "lost the identifiers" in str(h.receipt(site, one)["not_done"]) for one in erasures
    ] == [False, True]


@pytest.mark.parametrize("by_deletion", [False, True])
def test_a_generalisation_from_before_its_surviving_version_does_not_come_back(site, by_deletion):
    sources = [h.write(site, "Likes tea", f"u{n}", scope="organization") for n in range(4)]
    general = h.write(
        site, "Customers like tea, as teapot queen does", scope="organization", derived_from=sources
    )
    backup = s.backup(site)
    site.officer.call("POST /v1/reviews/{id}/approve", id=general)
    later = s.backup(site, "later")
    if by_deletion:
        site.trusted.forget(sources[0])
    h.erase(site, None if by_deletion else "u0", "teapot queen")
    for source, versions in ((later, [2]), (backup, [])):
        s.restore_site(site, source)
        assert "teapot" not in h.all_that_opens(site)
        assert h.stored_versions(site, general) == versions


def test_an_old_vault_does_not_start_beside_the_ledger_but_an_old_memory_database_does(
    site, tmp_path
):
    memory, backup = h.write(site, "Has epilepsy", "ann"), s.backup(site)
    site.close()
    shutil.copytree(site.folder, tmp_path / "old")
    site.open()
    h.erase(site, "ann")
    h.write(site, "Is newer than the copy", "bob")
    h.erase(site, "bob")
    site.close()
    shutil.copy(tmp_path / "old/memory.db", site.folder)
    site.open()
    with pytest.raises(NotFound):
        h.read(site, memory)
    site.close()
    shutil.copy(tmp_path / "old/vault.db", site.folder)
    with pytest.raises(Unavailable, match="memwarden restore"):
        site.open()
    s.restore_closed(site, backup)
    site.open()
    h.assert_hidden(site, memory)


def test_the_ledger_lists_erased_subjects_but_not_held_ones(any_site):
    site = any_site
    for subject in ("ann", "bob"):
        h.write(site, "Likes tea", subject)
    ann = site.services.vault.subjects.find(["ann"])["ann"].handle
    h.hold(site, "bob")
    assert [h.erase(site, subject)["status"] for subject in ("ann", "bob")] == ["erased", "held"]
    assert list(site.services.ledger.erased()) == [[ann]]


def test_a_restore_names_what_protects_nobody_and_receipts_name_the_gap_in_the_log(site):
    for subject in ("ann", "dee", "eve"):
        h.write(site, "Likes tea", subject)
    backup = s.backup(site)
    assert "was restored" not in str(h.erase(site, "eve")["not_done"])
    h.write(site, "Likes tea", "cy")
    holds = [h.hold(site, subject) for subject in ("ann", "bob")]
    restrictions = [
        site.officer.call("POST /v1/restrictions", subject=subject)["id"]
        for subject in ("ann", "cy")
    ]
    result = s.restore_site(site, backup)
    assert (result["holds_to_repeat"], result["restrictions_to_repeat"]) == (
        holds[1:],
        restrictions[1:],
    )
    assert "was restored" in str(h.erase(site, "dee")["not_done"])
