"""The officer's job in a real browser, from a name and an e-mail address alone."""

import json
import re

import pytest
from playwright.sync_api import expect

from memwarden.model import system_clock
from tests.console.visitor import WHO
from tests.support.gateway import Site

HANNAH = "Hannah Novak <hannah.novak@example.com>"
UNDERSTOOD = "I understand that this cannot be undone"


@pytest.fixture
def site(tmp_path):
    """Hannah, a namesake, a twin of her id, and Piet, who mentions her."""
    site = Site(tmp_path / "data", system_clock)
    people = {
        "u7": ["Hannah Novak", "hannah.novak@example.com", "gold plan"],
        "u8": ["Hannah Novak", "h.novak@example.org"],
        "u9": ["Piet Lindqvist", "piet@example.net"],
    }
    for subject, identifiers in people.items():
        site.agent.call("POST /v1/subjects", subject=subject, identifiers=identifiers)
    for text, subjects in [
        ("Has diabetes", ["u7"]),
        ("Shares a tandem with Piet Lindqvist, piet@example.net", ["u7", "u9"]),
        ("Rides a cargo bike", ["u8"]),
        ("Asked about lights", ["U7"]),
        ("Piet Lindqvist was referred by hannah.novak@example.com", ["u9"]),
        ("Wants the gold plan", ["u9"]),
    ]:
        site.agent.remember(text, subjects=subjects, scope="team")
    yield site
    site.close()


@pytest.fixture
def officer(site, url, visit):
    officer = visit(url, site.key("compliance"))
    officer.go("Requests")
    return officer


def texts(site, subject):
    export = site.officer.call("POST /v1/exports", subject=subject)
    return [memory["text"] for memory in export["memories"]]


def statuses(site):
    requests = site.officer.call("GET /v1/requests", all=True)["requests"]
    return {one["reference"]: one["status"] for one in requests}


def dialog(officer, title):
    found = officer.page.get_by_role("dialog", name=title)
    expect(found).to_be_visible()
    return found


def register(officer, asks, reference):
    officer.press("New request")
    officer.fill({"They ask": asks, WHO: HANNAH, "Your reference": reference})
    officer.press("Register")
    officer.press("Decide later")
    expect(officer.page.locator("dialog")).to_have_count(0)


def start(officer, reference, button):
    officer.row(reference).click()
    officer.press(button)
    return dialog(officer, "Who is meant?")


def confirm_erasure(officer):
    officer.field(UNDERSTOOD).check()
    officer.press("Erase for good")
    officer.sees("What was done")
    return officer.front.locator(".notice").first


def test_a_name_and_an_address_are_enough_to_export_and_to_erase(site, officer):
    register(officer, "Send me my data", "DSR-1")
    register(officer, "Erase my data", "DSR-2")

    rows = start(officer, "DSR-2", "Preview the erasure").locator("tbody tr")
    expect(rows).to_contain_text(["hannah.novak@example.com", "h.novak@example.org", "u9"])
    expect(rows.first).to_contain_text("Nearly the same: U7")
    officer.press("Choose", rows.first)
    officer.sees("This ends open requests", "access request DSR-1", "Nearly the same id: U7")
    officer.close_dialog()
    officer.close_dialog()
    assert statuses(site) == {"DSR-1": "open", "DSR-2": "open"}

    officer.press("Choose", start(officer, "DSR-1", "Prepare the export"))
    officer.sees("Has diabetes", "For you, not in the files")
    page = officer.download("Download a readable page")
    assert "Has diabetes" in page and "tandem" in page
    assert "Lindqvist" not in page and "cargo" not in page
    officer.press("Keep it")
    officer.sees("piet@example.net")
    officer.press("Omit it")
    expect(officer.front).not_to_contain_text("tandem")
    data = json.loads(officer.download("Download as data (JSON)"))
    assert [memory["text"] for memory in data["memories"]] == ["Has diabetes"]
    assert "notices" not in data
    officer.press("Leave out", officer.row("Has diabetes"))
    expect(officer.figure("Their memories")).to_have_text("0")
    officer.press("Put back what I left out")
    officer.sees("Has diabetes")
    officer.press("Close the request")
    expect(officer.page.locator("dialog")).to_have_count(0)

    officer.press("Choose", start(officer, "DSR-2", "Preview the erasure"))
    officer.sees("Ordinary words", "gold plan")
    expect(confirm_erasure(officer)).to_contain_text("The person's memories were erased.")
    officer.sees("DSR-2", "nearly the same id")
    assert statuses(site) == {"DSR-1": "done", "DSR-2": "done"}
    assert texts(site, "u7") == []
    assert texts(site, "u8") == ["Rides a cargo bike"]
    assert texts(site, "U7") == ["Asked about lights"]
    assert texts(site, "u9") == ["Piet Lindqvist was referred by {{ERASED}}", "Wants the gold plan"]


def test_erasing_only_mentions_offers_the_person_and_is_never_green(site, officer):
    officer.find("hannah.novak@example.com\nnobody@example.com")
    officer.sees("Nothing matched: nobody@example.com")
    officer.press("Mentions only")
    officer.press("Erase…")
    officer.sees("Is one of these the person?", "u7")
    headline = confirm_erasure(officer)
    expect(headline).to_contain_text("mentions only")
    expect(officer.page.locator(".good")).to_have_count(0)
    assert "Has diabetes" in texts(site, "u7")
    officer.close_dialog()
    officer.go("Erasures")
    expect(officer.row("Mentions only")).to_be_visible()
    expect(officer.page.locator(".good")).to_have_count(0)


def test_the_preview_switches_to_an_offered_person_and_cuts_what_is_ticked(site, officer):
    site.agent.remember("Met Hanna Novak", subjects=["u9"], scope="team")
    officer.find("hannah.novak@example.com")
    officer.press("Mentions only")
    officer.press("Erase…")
    officer.press("Preview theirs", dialog(officer, "Erase mentions of"))
    dialog(officer, "Erase u7").get_by_label("gold plan").check()
    officer.front.locator("section", has_text="Close spellings").get_by_label("Hanna Novak").check()
    expect(officer.figure("Mentions to clear")).to_have_text("3")
    confirm_erasure(officer)
    assert texts(site, "u7") == []
    assert {"Wants the {{ERASED}}", "Met {{ERASED}}"} <= set(texts(site, "u9"))


def test_a_surname_that_served_to_find_her_is_not_cut_from_others(site, officer):
    site.agent.remember("Met Peter Novak at the fair", subjects=["u9"], scope="team")
    officer.find("Novak; hannah.novak@example.com", choose="u7")
    officer.press("Erase…")
    confirm_erasure(officer)
    assert "Met Peter Novak at the fair" in texts(site, "u9")


def test_a_waiting_erasure_names_its_hold_and_request_and_her_page_lifts_it(site, officer):
    officer.go("Holds and restrictions")
    officer.press("Place a hold")
    officer.answer("Place a hold", {WHO: HANNAH}, "Find")
    officer.press("Choose", dialog(officer, "Who is meant?"))
    officer.answer("Place a legal hold on u7", {"Reason": "Warranty case 12"}, "Place the hold")
    site.officer.call("POST /v1/holds", subject="u8", reason="Another matter")
    request = site.officer.call(
        "POST /v1/requests", type="erasure", subject="u7", reference="DSR-3"
    )
    site.officer.call("POST /v1/requests/{id}/fulfil", id=request["id"])
    officer.go("Erasures")
    expect(officer.row("DSR-3")).to_contain_text("Warranty case 12")
    expect(officer.front).not_to_contain_text("Another matter")

    officer.find(HANNAH, choose="u7")
    officer.sees("Their erasure waits for a legal hold")
    officer.press("Lift", officer.row("Warranty case 12"))
    officer.answer("Lift the hold", {}, "Lift the hold")
    officer.sees("no longer known")
    assert statuses(site) == {"DSR-3": "done"}


def test_a_namesakes_request_keeps_a_name_and_a_preview_says_what_a_hold_keeps(site, officer):
    known_by = ["Hannah Novak", "hn@example.net"]
    site.officer.call("POST /v1/requests", type="access", identifiers=known_by, reference="DSR-5")
    site.officer.call("POST /v1/erasures", subject="u8")
    officer.page.reload()
    expect(officer.row("DSR-5").locator("strong")).to_have_text("hn@example.net")
    officer.row("DSR-5").click()
    officer.sees("Known byhn@example.net")
    officer.close_dialog()

    site.officer.call("POST /v1/holds", subject="u7", reason="Warranty case 12")
    officer.find("u7", choose="u7")
    officer.press("Erase…")
    officer.sees("1 memory with someone else, who loses that too once no hold keeps it")


def test_the_persons_page_shows_and_corrects_what_is_held(site, officer):
    officer.find("Piet Lindqvist / piet@example.net", choose="u9")
    expect(officer.figure("Their own memories")).to_have_text("2")
    expect(officer.figure("Shared with others")).to_have_text("1")
    officer.press("Correct")
    words = {"Wrong words": "Lindqvist", "Right words": "Lindquist"}
    officer.answer("Correct the data", words, "Preview")
    officer.sees("Piet Lindqvist was referred", "Piet Lindquist was referred", "known by")
    officer.answer("Confirm the correction", {}, "Correct")
    officer.sees("Corrections", "2 memories")
    officer.press("Show the memories")
    expect(officer.row("tandem with Piet Lindquist")).to_contain_text("Shared")

    known = officer.front.locator(".card", has_text="Known by")
    officer.press("Change", known.locator("tr", has_text="piet@example.net"))
    officer.answer("Change piet", {"Right spelling": "piet@example.nl"}, "Change")
    expect(known).to_contain_text("piet@example.nl")
    officer.press("Remove", known.locator("tr", has_text="Piet Lindquist"))
    officer.answer("Remove Piet", {}, "Remove")
    registered = site.officer.call("GET /v1/subjects/identifiers", subject="u9")
    assert registered["identifiers"] == ["piet@example.nl"]


def test_a_request_for_restriction_stays_open_until_the_person_is_chosen(site, officer):
    register(officer, "Stop using my data", "DSR-5")
    choice = start(officer, "DSR-5", "Restrict their data")
    expect(choice).not_to_contain_text("Mentions only")
    assert statuses(site) == {"DSR-5": "open"}
    officer.press("Choose", choice)
    officer.answer("Restrict u7", {}, "Restrict")
    [restriction] = site.officer.call("GET /v1/restrictions")["restrictions"]
    assert restriction["subject"] == "u7"
    assert statuses(site) == {"DSR-5": "done"}


def test_an_extension_whose_answer_was_lost_is_not_made_twice(site, officer):
    register(officer, "Send me my data", "DSR-4")

    def lose_the_answer(route):
        route.fetch()
        route.abort()

    officer.page.route("**/extend", lose_the_answer, times=1)
    officer.row("DSR-4").click()
    officer.press("Extend the deadline")
    dialog(officer, "Extend the deadline")
    officer.fill({"Reason": "Many records"})
    officer.press("Extend the deadline")
    officer.sees("The gateway did not answer")
    officer.answer("Extend the deadline", {}, "Extend the deadline")
    [request] = site.officer.call("GET /v1/requests")["requests"]
    assert request["extended_months"] == 1
    year, _, day = request["deadline"].split("-")
    expect(officer.page.locator("#toast")).to_have_text(
        re.compile(rf"due on {int(day)} \w+ {year}")
    )


def test_a_second_click_does_not_approve_the_next_card(site, officer):
    sources = [
        site.trusted.remember("Asked", subjects=[f"c{n}"], scope="team").id for n in range(3)
    ]
    for text in ("Chains rust in winter", "Bells sell in spring"):
        site.trusted.remember(text, subjects=[], scope="team", derived_from=sources)
    officer.go("Review queue")
    box = officer.button("Approve").bounding_box()
    officer.press("Approve")
    officer.page.wait_for_function("() => document.querySelectorAll('main .card').length === 1")
    officer.page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    expect(officer.button("Approve")).to_be_enabled()
    assert len(site.officer.call("GET /v1/reviews")["reviews"]) == 1


def test_errors_are_in_the_words_of_the_forms(officer):
    api_words = re.compile(r"identifier|subject|String|\[0\]|memwarden find")
    officer.find("x" * 600)
    expect(officer.front.get_by_role("alert")).not_to_contain_text(api_words)
    officer.find("u9, hannah.novak@example.com", choose="piet@example.net")
    officer.press("Erase…")
    toast = officer.page.locator("#toast")
    expect(toast).to_contain_text("do not match")
    expect(toast).not_to_contain_text(api_words)
