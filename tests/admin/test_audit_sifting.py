"""Filters that read the entries themselves lose none, and say where they stopped."""

import pytest

from memwarden.errors import Denied, Invalid
from memwarden.gateway.actions.admin import audit_sifting


@pytest.mark.parametrize("most_read", [2, 100])
def test_pages_hold_each_denial_once_and_no_failure(site, monkeypatch, most_read):
    monkeypatch.setattr(audit_sifting, "MOST_READ", most_read)
    for _ in range(3):
        with pytest.raises(Denied):
            site.admin.list_memories(subject=None)
        for _ in range(2):
            with pytest.raises(Invalid):
                site.admin.call("POST /v1/keys", name="bot", roles=["nonesuch"])
    pages = [site.officer.call("GET /v1/audit", outcome="denied", limit=2)]
    while cursor := pages[-1]["next_cursor"]:
        pages.append(site.officer.call("GET /v1/audit", outcome="denied", limit=2, cursor=cursor))
    found = [entry["index"] for page in pages for entry in page["entries"]]
    assert found == [entry["index"] for entry in site.entries(operation="search")]
    assert len(found) == 3

    activity = site.officer.call("GET /v1/audit/activity", failures=True)
    [period] = activity["periods"]
    assert (period["denied"], period["failed"]) == (9, min(6, most_read))
    assert activity["complete"] == (most_read > 9)


def test_only_audit_detail_shows_whose_data_an_entry_concerns(site):
    memory = site.agent.remember("Prefers paper", subjects=["u1"], justification="Asked to")
    asked = {"id_ending": memory.id, "described": True}
    [entry] = site.officer.call("GET /v1/audit", **asked)["entries"]
    assert (entry["people"], entry["detail"]) == (["u1"], "kept")
    [entry] = site.admin.call("GET /v1/audit", **asked)["entries"]
    assert "people" not in entry and entry["detail"] == "hidden"
