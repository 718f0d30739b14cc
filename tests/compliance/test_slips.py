"""An officer's slip, or an odd record, must not look like success."""

import pytest
from sqlalchemy import update

from memwarden.errors import Conflict, Invalid, NotFound
from memwarden.stores.tables import RECORDS
from tests.compliance import helpers as h


@pytest.mark.parametrize(
    ("route", "fields"),
    [
        ("POST /v1/erasures", {}),
        ("POST /v1/exports", {}),
        ("POST /v1/requests", {"type": "erasure"}),
    ],
)
def test_a_subjects_id_among_the_identifiers_is_refused(site, route, fields):
    memory = h.write(site, f"{h.NAME} is allergic to peanuts", "u64")
    with pytest.raises(
        Invalid if "type" in fields else Conflict, match="is a subject's id"
    ) as refusal:
        site.officer.call(route, identifiers=[h.NAME, "u64"], **fields)
    assert "u64" not in str(refusal.value) and h.NAME in h.read(site, memory)["text"]
    assert (
        site.officer.call(route, subject="u64", identifiers=[h.NAME, "u64"], **fields)["status"]
        != "not_found"
    )


def test_the_sweep_reads_through_a_terminals_colours(site, monkeypatch):
    memory = h.write_undetected(
        site, monkeypatch, "login by \x1b[01;31mblue\x1b[m_falcon77 ok", "bob"
    )
    h.erase(site, None, "blue_falcon77")
    assert h.read(site, memory)["text"] == "login by \x1b[01;31m{{ERASED}} ok"


def test_a_receipt_that_found_nothing_names_the_records_that_did_not_open(site, monkeypatch):
    h.write_undetected(site, monkeypatch, "Saw grumblewick", "bob")
    site.services.database.write(lambda tx: tx.run(update(RECORDS).values(classification="public")))
    receipt = h.erase(site, None, "grumblewick")
    assert receipt["status"] == "not_found" and receipt["not_done"][1].startswith(
        "1 damaged records"
    )


def test_the_commands_say_when_nothing_matched(site, cli):
    code, _, errors = cli("export", "nobody", "--html", "--data", site.folder)
    assert code == 1 and "Check the spelling" in errors
    code, _, errors = cli("hold", "place", "nobody", "--reason", "a claim", "--data", site.folder)
    assert code == 0 and "Check its spelling" in errors


def test_an_open_request_for_access_is_shown_before_the_erasure(site, cli):
    h.write(site, "Likes tea", "u60")
    erasure, access = (
        site.officer.call("POST /v1/requests", type=one, subject="u60")
        for one in ("erasure", "access")
    )
    code, _, errors = cli("request", "fulfil", erasure["id"], "--data", site.folder, stdin="n\n")
    assert code and "also asked for access" in errors and access["id"] in errors


def test_a_hold_or_restriction_that_covers_nothing_says_so(site):
    h.write(site, "Likes tea", "u60")
    with pytest.raises(NotFound, match="Check its spelling"):
        site.officer.call("POST /v1/restrictions", subject="u06")
    for route, fields in (("POST /v1/holds", {"reason": "A claim"}), ("POST /v1/restrictions", {})):
        [notice] = site.officer.call(route, subject="u06", **fields)["notices"]
        assert "No memory is about that id" in notice
        assert site.officer.call(route, subject="u60", **fields)["notices"] == []


@pytest.mark.parametrize("is_registered", [True, False])
def test_a_slip_of_one_letter_is_noticed(site, cli, is_registered):
    if is_registered:
        site.trusted.call("POST /v1/subjects", subject="u60", identifiers=[h.NAME, h.EMAIL])
    else:
        h.write(site, f"My name is {h.NAME}, and I am at {h.EMAIL}", "u60")
    names = ("Oren Tavis", "Orren Tavish", "Tavish, Oran", "oren tvaish")
    for typed in (*names, "orentavish@example.org", "oren.tavish@exmaple.org"):
        found = site.officer.find([typed])
        assert (found["subjects"], [one["subject"] for one in found["similar"]]) == ([], ["u60"])
        request = site.officer.call("POST /v1/requests", type="erasure", identifiers=[typed])
        close = {"id": request["id"], "nothing_held": True}
        with pytest.raises(Conflict, match="differs by one letter"):
            site.officer.call("POST /v1/requests/{id}/fulfil", **close)
    closed = site.officer.call("POST /v1/requests/{id}/fulfil", mentions_only=True, **close)
    assert closed["request"]["status"] == "nothing_held"
    assert site.officer.find(["Oran Tavis", "ben.tavish@example.org"])["similar"] == []
    code, output, _ = cli("find", "Oren Tavis", "--data", site.folder)
    assert code == 1 and "differ by one letter" in output and "u60" in output


def test_a_request_is_worked_by_its_case_number(site, cli):
    h.write(site, "Likes tea", "u60")
    for kind, reference in (("access", "DSR-1"), ("erasure", "DSR-1"), ("restriction", "DSR-2")):
        site.officer.call("POST /v1/requests", type=kind, subject="u60", reference=reference)
    data = ("--data", site.folder)
    for typed, cause in (("DSR-1", "Several open requests"), ("DSR-9", "No request has")):
        code, _, errors = cli("request", "fulfil", typed, "--yes", *data)
        assert code and cause in errors
    assert cli("request", "fulfil", "dsr-2", *data)[0] == 0
    assert len(site.officer.call("GET /v1/restrictions")["restrictions"]) == 1
    code, _, errors = cli("request", "refuse", "DSR-2", "--reason", "Late", *data)
    assert code and "is closed" in errors
