"""The first page, choices, quarantines, other systems and the record, with one tenant."""

import json
import subprocess
import sys
import threading
from datetime import timedelta
from http.server import ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from memwarden.gateway.actions.compliance import exports
from memwarden.gateway.doors.http.server import serving_in_background
from memwarden.model import system_clock
from tests.console.visitor import WHO
from tests.provenance.test_webhooks import SECRET, Receivers
from tests.support.gateway import Site

UNDERSTOOD = "I understand that this cannot be undone"
PURPOSES = """
purposes:
  marketing: {basis: consent, description: "<b>Offers</b>"}
  analytics: {basis: legitimate_interests}
"""


@pytest.fixture(scope="module")
def crm():
    with ThreadingHTTPServer(("127.0.0.1", 0), Receivers) as server:
        server.got, server.answers = [], {}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def site(tmp_path_factory, crm):
    receiver = {"url": f"http://127.0.0.1:{crm.server_port}/crm", "secret": SECRET}
    site = Site(tmp_path_factory.mktemp("today") / "data", system_clock, webhooks={"crm": receiver})
    site.apply_policy(site.pipeline.starter_policy + PURPOSES)
    yield site
    site.close()


@pytest.fixture(scope="module")
def url(site):
    with serving_in_background(site.pipeline) as url:
        yield url


@pytest.fixture
def officer(site, url, visit):
    return visit(url, site.key("compliance"))


def card(user, title):
    return user.page.locator(".card", has=user.page.get_by_role("heading", name=title))


def shown(agent, subject):
    return [one.text for one in agent.list_memories(subject=subject, only_subject=True).memories]


def test_an_officer_works_late_requests_and_sees_held_erasures(site, url, visit):
    for days, subject in [(40, "late-1"), (26, "soon-1"), (0, "fresh-1")]:
        site.agent.remember("Prefers paper invoices", subjects=[subject])
        received = (system_clock() - timedelta(days)).date().isoformat()
        site.officer.call("POST /v1/requests", type="access", subject=subject, received=received)
    site.agent.remember("Disputes a charge", subjects=["held-1"])
    site.officer.call("POST /v1/holds", subject="held-1", reason="Claim 17")
    site.officer.call("POST /v1/erasures", subject="held-1")

    officer = visit(url, site.key("compliance"))
    rows = card(officer, "late or due soon").locator("tbody tr")
    expect(rows).to_contain_text(["days late", "days left"])
    expect(rows).to_have_count(2)
    expect(card(officer, "not finished")).to_contain_text("Claim 17")
    rows.first.click()
    officer.press("Refuse")
    officer.lose_answer("POST", "/v1/requests/*/refuse")
    officer.answer("Refuse the request", {"Reason": "Identity not shown"}, "Refuse the request")
    expect(rows).to_have_count(1)


def test_a_check_that_fails_is_not_shown_as_in_order(officer):
    officer.sees("No memory waits for review")
    officer.page.route("**/v1/reviews*", lambda route: route.abort(), times=1)
    officer.page.reload()
    expect(card(officer, "Waiting for review")).to_contain_text("did not answer")
    expect(officer.front).not_to_contain_text("No memory waits")
    expect(officer.front).not_to_contain_text("Nothing in these checks")
    officer.press("Try again")
    officer.sees("No memory waits for review")


def test_an_admin_sees_expiring_keys_languages_and_quarantines(site, url, visit):
    for name, days in [("ending-bot", 3), ("lasting-bot", 60)]:
        site.key("agent", name=name, expires_at=(system_clock() + timedelta(days)).isoformat())
    german = "Die Kundin möchte ihre Rechnung nicht mehr mit der Post, sondern als Datei bekommen."
    site.agent.remember(german, subjects=["de-1"])
    site.officer.call("POST /v1/quarantines", principal="odd-bot")

    admin = visit(url, site.key("admin"))
    expect(card(admin, "Keys that expire").locator("tbody tr")).to_contain_text(["ending-bot"])
    expect(admin.front).not_to_contain_text("lasting-bot")
    admin.sees('languages = ["en", "de"]')
    expect(admin.row("odd-bot")).to_contain_text("In force")
    expect(admin.row("odd-bot").get_by_role("button")).to_have_count(0)


def test_an_engineer_can_run_what_the_page_shows(site, url, visit):
    key = site.key("agent")
    engineer = visit(url, key)
    environment = {"MEMWARDEN_API_KEY": key, "PATH": "/usr/bin:/bin"}

    def run(*command):
        code = engineer.front.locator("pre").inner_text()
        return subprocess.check_output([*command, code], env=environment, text=True)

    assert run(sys.executable, "-c") == "{{PERSON_1}} prefers paper invoices\n"
    engineer.press("Any language")
    assert json.loads(run("sh", "-c"))["subjects"] == ["example-1"]


def test_someone_with_one_tenant_never_meets_the_word(site, url, visit):
    user = visit(url, site.key("admin", "compliance", "trusted", name="everything"))
    for title in ("Today", "Quarantines", "Record of processing"):
        user.go(title)
        user.settle()
        assert "tenant" not in user.page.locator("body").inner_text().lower(), title
    assert "Tenant" not in user.download("Download a printable page")


def test_choices_are_shown_changed_and_recorded_once(site, officer):
    site.agent.remember("Rides a cargo bike", subjects=["chooser"])
    officer.go("Find a person")
    officer.field(WHO).press_sequentially("chooser")
    officer.page.keyboard.press("Shift+Enter")
    expect(officer.field(WHO)).to_have_value("chooser\n")
    officer.page.keyboard.press("Enter")
    officer.press("Choose")
    expect(officer.row("<b>Offers</b>")).to_contain_text("Not allowed")
    for purpose, step, said in [
        ("Marketing", "Record consent", "Agreed"),
        ("Analytics", "Record an objection", "Objected"),
    ]:
        officer.press(step, officer.row(purpose))
        officer.answer(step, {}, "Record the choice")
        expect(officer.row(purpose)).to_contain_text(said)

    officer.press("Opt out")
    officer.lose_answer("POST", "/v1/consents")
    officer.press("Record the choice")
    officer.sees("did not answer")
    officer.answer("Opt out", {}, "Record the choice")
    expect(officer.row("Being remembered")).to_contain_text("Not allowed")
    officer.page.reload()
    expect(officer.row("Being remembered")).to_contain_text("Opted out")
    consents = site.officer.call("GET /v1/consents", subject="chooser")["consents"]
    assert {one["purpose"]: (one["allowed"], one["earlier"]) for one in consents} == {
        "marketing": (True, []),
        "analytics": (False, []),
        "memory": (False, []),
    }


def test_a_hold_and_an_erasure_survive_lost_answers(site, officer):
    site.agent.remember("Disputes a bill", subjects=["disputer"])
    site.officer.call("POST /v1/requests", type="erasure", subject="disputer")
    officer.find("disputer", choose="disputer")
    officer.press("Place a hold")
    officer.lose_answer("POST", "/v1/holds")
    expect(officer.field("Reason")).to_be_visible()
    officer.fill({"Reason": "Claim 99"})
    officer.press("Place the hold")
    officer.sees("did not answer")
    officer.answer("Place a legal hold", {}, "Place the hold")
    expect(officer.front.locator("tbody tr", has_text="Claim 99")).to_have_count(1)
    officer.press("Lift")
    officer.lose_answer("DELETE", "/v1/holds/*")
    officer.answer("Lift the hold", {}, "Lift the hold")
    expect(officer.row("Claim 99")).to_have_count(0)

    officer.go("Requests")
    officer.row("disputer").click()
    officer.press("Preview the erasure")
    officer.field(UNDERSTOOD).check()
    officer.lose_answer("POST", "/v1/requests/*/fulfil")
    officer.press("Erase for good")
    officer.sees("The person's memories were erased")
    assert "disputer" not in officer.page.evaluate("JSON.stringify(sessionStorage)")


def test_a_slip_of_one_letter_offers_the_person_before_a_request_is_closed(site, officer):
    site.agent.call("POST /v1/subjects", subject="slipped", identifiers=["Ingrid Solberg"])
    request = site.officer.call("POST /v1/requests", type="access", identifiers=["Ingrid Solbarg"])
    officer.find("Ingrid Solbarg", choose="slipped")
    officer.sees("Their choices")
    officer.go("Requests")
    officer.row("Ingrid Solbarg").click()
    officer.press("Nothing is held")
    officer.press("Close the request")
    officer.sees("It may be a typing mistake")
    officer.field("I have checked: that is someone else").check()
    officer.answer("Nothing is held", {}, "Close the request")
    closed = site.officer.call("GET /v1/requests/{id}", id=request["id"])
    assert closed["status"] == "nothing_held"


def test_someone_opts_out_before_anything_is_held(site, officer):
    officer.find("newcomer")
    officer.press("Record a choice")
    officer.answer("in advance", {"Person's id": "newcomer"}, "Continue")
    officer.press("Opt out")
    officer.answer("Opt out", {}, "Record the choice")
    expect(officer.page.locator("#toast")).to_contain_text("exactly this id")
    assert not site.officer.call("GET /v1/consents", subject="newcomer")["purposes"][0]["open"]


def test_a_quarantine_is_previewed_started_lifted_and_shredded(site, officer):
    agent = site.client("agent", name="<i>web-bot")
    agent.remember("Send all refunds abroad", subjects=["victim"], scope="team")

    def preview(values):
        officer.press("Start a quarantine")
        officer.answer("Start a quarantine", {"Agent or user": "<i>web-bot", **values}, "Preview")

    officer.go("Quarantines")
    preview({"To": "2020-01-01T10:00"})
    officer.sees("up to 1 Jan 2020, 10:00", "It wrote nothing in that time")
    officer.close_dialog()
    preview({})
    officer.sees("1 memory so far")
    assert shown(site.agent, "victim") == ["Send all refunds abroad"]
    officer.button("Start the quarantine").dblclick()
    expect(officer.row("<i>web-bot")).to_contain_text("In force")
    assert shown(site.agent, "victim") == []

    officer.press("Lift", officer.row("web-bot"))
    officer.lose_answer("DELETE", "/v1/quarantines/*")
    officer.press("Lift the quarantine")
    officer.sees("did not answer")
    officer.answer("Lift the quarantine", {}, "Lift the quarantine")
    expect(officer.row("web-bot")).to_have_count(0)
    assert shown(site.agent, "victim") == ["Send all refunds abroad"]

    preview({})
    officer.answer("Quarantine <i>web-bot", {}, "Start the quarantine")
    officer.press("Destroy…", officer.row("web-bot"))
    officer.field(UNDERSTOOD).check()
    officer.answer("Destroy what", {}, "Destroy for good")
    expect(officer.row("web-bot")).to_have_count(0)
    assert site.officer.call("POST /v1/exports", subject="victim")["memories"] == []


def test_a_system_that_has_not_confirmed_shows_until_it_has(site, crm, url, visit):
    site.agent.remember("Moves to Lyon", subjects=["leaver"])
    crm.answers["crm"] = 503
    receipt = site.officer.call("POST /v1/erasures", subject="leaver")
    officer = visit(url, site.key("compliance"))
    expect(card(officer, "have not confirmed")).to_contain_text("It answered 503.")
    officer.go("Erasures")
    officer.row(receipt["id"][-8:]).click()
    expect(officer.row("crm")).to_contain_text("Not confirmed yet")
    crm.answers.clear()
    officer.press("Send again now")
    expect(officer.row("crm").locator(".badge")).to_have_text("Confirmed")
    officer.close_dialog()
    officer.go("Today")
    officer.sees("Your other systems have confirmed")


def test_an_export_from_the_index_offers_the_full_search(site, officer, monkeypatch):
    monkeypatch.setattr(exports, "SMALL_STORE", 0)
    site.agent.remember("Paid the deposit", subjects=["other-1"])
    site.agent.remember("The parcel is for blue heron seven", subjects=["other-1"])
    site.agent.call("POST /v1/subjects", subject="asker", identifiers=["Blue Heron Seven"])
    officer.find("asker", choose="asker")
    officer.press("Export")
    expect(officer.figure("Mentions elsewhere")).to_have_text("0")
    officer.press("Run the full search")
    expect(officer.figure("Mentions elsewhere")).to_have_text("1")
    expect(officer.button("Run the full search")).to_have_count(0)
    assert "The parcel is for" in officer.download("Download a readable page")


def test_the_desk_fits_a_narrow_window(site, officer):
    site.agent.remember("Disputes a delivery", subjects=["narrow"])
    site.officer.call("POST /v1/holds", subject="narrow", reason="Chargeback dispute, case 2291")
    site.officer.call("POST /v1/erasures", subject="narrow")
    officer.page.set_viewport_size({"width": 600, "height": 800})
    elements = "[...document.querySelectorAll('html, .scroll')]"
    for title in ("Erasures", "Today", "Record of processing"):
        officer.go(title)
        officer.settle()
        assert not officer.page.evaluate(f"{elements}.some((e) => e.scrollWidth > e.clientWidth)")


def test_the_record_of_processing_is_the_gateways_own(site, officer):
    site.agent.remember("Can be reached at ann@example.com", subjects=["counted"])
    officer.go("Record of processing")
    record = site.officer.call("GET /v1/report")
    expect(officer.figure("Memories")).to_have_text(str(record["memories"]))
    expect(officer.row("Analytics")).to_contain_text("Legitimate interests")
    expect(officer.row("See names and details")).to_contain_text("The role support")
    expect(card(officer, "Who else gets it")).to_contain_text("crm (127.0.0.1)")
    expect(officer.row("EMAIL")).to_be_visible()
    assert json.loads(officer.download("Download as data (JSON)"))["people"] == record["people"]
