"""What only a browser can show: text stays text, the policy binds, sign-in and keyboard work."""

import json

import pytest
from playwright.sync_api import Error, expect

from memwarden.gateway.doors.http.server import serving_in_background
from memwarden.model import system_clock
from tests.support.gateway import Site
from tests.support.issuer import Issuer

MARKUP = "<img src=x onerror=alert(1)><b id=planted>\"'&amp;"
OVERFLOWS = """[...document.querySelectorAll("html, .scroll")]
    .some((element) => element.scrollWidth > element.clientWidth)"""


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path / "data", system_clock)  # the pages count back from the browser's clock
    yield site
    site.close()


def plant(site):
    """Markup in every string that a caller can choose."""
    site.apply_policy(f"{site.pipeline.starter_policy}\n# {MARKUP}\n")
    writer = site.client("trusted", name=MARKUP, teams=[MARKUP])
    common = {"scope": "team", "subjects": [MARKUP], "justification": MARKUP}
    extras = {"metadata": {MARKUP: MARKUP}, "tags": [MARKUP], "task": MARKUP, "purpose": MARKUP}
    writer.call("POST /v1/memories", text=MARKUP, **extras, **common)
    writer.call(
        "POST /v1/memories",
        kind="semantic",
        entity=MARKUP,
        relation="<i>",
        value="<b id=planted>",
        **common,
    )
    sources = [
        writer.remember("Asked about it", subjects=[f"u{n}"], scope="team").id for n in range(3)
    ]
    writer.remember(MARKUP, subjects=[], scope="team", derived_from=sources)
    writer.recall(MARKUP, subject=MARKUP, justification=MARKUP)
    site.officer.call("POST /v1/requests", type="erasure", subject=MARKUP, reference=MARKUP)
    site.officer.call("POST /v1/holds", subject=MARKUP, reason=MARKUP)
    return site.key("trusted", "compliance", "admin", name=MARKUP, teams=[MARKUP])


def test_markup_is_shown_as_text_everywhere(site, url, visit):
    user = visit(url, plant(site))

    def shown_as_text():
        user.settle()
        user.sees(MARKUP)
        assert user.page.locator("#planted, img[src=x]").count() == 0

    def open_and_close(opener):
        count = user.page.locator("dialog").count()
        opener.click()
        expect(user.page.locator("dialog")).to_have_count(count + 1)
        shown_as_text()
        user.close_dialog()

    for title, values, button, opens in [
        ("Holds and restrictions", {}, None, []),
        ("Review queue", {}, None, []),
        ("Credentials", {}, None, ["Revoke"]),
        ("Activity", {"Agent or user": MARKUP, "Operation": "Search"}, "Filter", ["tbody tr"]),
        ("Requests", {}, None, ["tbody tr"]),
        ("What if", {"Or an agent's name": MARKUP}, "Ask", []),
        ("Memories", {"Person's id": MARKUP}, "Search", ["tbody tr"]),
        ("Fact graph", {}, None, [".edge text"]),
        ("Redaction playground", {"Text": MARKUP}, "Redact", []),
    ]:
        user.go(title)
        user.fill(values)
        if button:
            user.press(button)
        shown_as_text()
        for name in opens:
            open_and_close(
                user.button(name) if name[0].isupper() else user.front.locator(name).first
            )
    user.find(MARKUP)
    shown_as_text()
    user.press("Choose")
    user.press("Show the memories")
    shown_as_text()
    for name in ("Export", "Erase…"):
        open_and_close(user.button(name))
    user.go("Map")
    for dot in (0, 1):
        expect(user.front.locator("circle[role=button]")).to_have_count(2)
        user.front.locator("circle[role=button]").nth(dot).focus()
        shown_as_text()
    user.go("History")
    open_and_close(user.row("Version 2"))
    user.go("Editor")
    user.fill({"Policy": f"version: 1\nrules: []\n{json.dumps('<b id=planted>')}: 1"})
    user.sees("Error on line 3")
    assert user.page.locator("#planted").count() == 0


def test_the_browser_refuses_markup_and_hides_the_cookie(site, url, visit):
    user = visit(url, site.key("agent"))
    with pytest.raises(Error, match="TrustedHTML"):
        user.page.evaluate("document.body.innerHTML = '<b>'")
    assert user.page.evaluate("[document.cookie, localStorage.length, sessionStorage.length]") == [
        "",
        0,
        0,
    ]
    user.settle()
    assert user.faults == [
        "CSP: require-trusted-types-for"
    ]  # so the other tests would see a violation too
    user.faults.clear()


def test_a_person_sees_only_what_they_may_use_until_their_key_is_revoked(site, url, visit):
    site.agent.remember("Prefers paper invoices", subjects=[], scope="team")
    key = site.key("agent")
    user = visit(url)
    user.page.get_by_label("API key").fill(key + "0")
    user.press("Sign in")
    user.sees("That key is unknown")
    user.sign_in(key)
    user.go("Memories")
    user.row("paper invoices").click()
    expect(user.front.locator(".toolbar button")).to_have_text(["Correct", "Pin", "Delete"])
    user.close_dialog()
    user.page.goto(f"{url}/console#/policy/credentials")
    user.sees("your roles do not cover it")
    site.operator.call("DELETE /v1/keys/{id}", id=key.split("_")[1])
    user.page.get_by_role("link", name="Memories").click()
    user.sees("Sign in", "revoked")


def test_the_keyboard_is_enough_and_the_policy_may_ask_why(site, url, visit):
    for text in ("First note", "Second note"):
        site.agent.remember(text, subjects=[], scope="team")
    asking = (
        "rules:\n  - {id: why, roles: [agent], operations: [search], require_justification: true}\n"
    )
    site.apply_policy(site.pipeline.starter_policy.replace("rules:\n", asking))
    user = visit(url, site.key("agent"))
    keyboard = user.page.keyboard
    user.page.get_by_role("link", name="Memories").press("Enter")
    expect(user.field("Reason")).to_be_focused()
    keyboard.type("Weekly check\n")
    expect(user.row("First note")).to_be_visible()
    assert site.entries(operation="search")[0]["access_justification"] == "Weekly check"
    for _ in range(15):
        keyboard.press("Tab")
        if user.page.locator("tr:focus").count():
            break
    keyboard.press("ArrowDown")
    keyboard.press("Enter")
    expect(user.page.locator("dialog .quote")).to_have_text("Second note")
    user.close_dialog()
    expect(user.row("Second note")).to_be_focused()


def test_empty_pages_fit_a_laptop_and_a_failure_can_be_retried(site, url, visit):
    user = visit(url, site.key("trusted", "compliance", "admin"))
    explained = set()
    for title in user.menu():
        user.go(title)
        user.settle()
        assert user.page.get_by_role("alert").count() == 0, title
        assert not user.page.evaluate(OVERFLOWS), title
        explained |= {title} if user.page.locator(".empty").count() else set()
    assert {
        "Requests",
        "Erasures",
        "Holds and restrictions",
        "Review queue",
        "Memories",
        "Map",
    } <= explained
    user.page.route("**/v1/reviews*", lambda route: route.abort(), times=1)
    user.go("Review queue")
    user.sees("The gateway did not answer")
    user.press("Try again")
    user.sees("Nothing to review")


def test_a_running_erasure_shows_its_progress_then_its_receipt(site, url, visit):
    site.agent.remember("Prefers paper invoices", subjects=["u1"])
    user = visit(url, site.key("compliance"))
    user.find("u1", choose="u1")
    user.press("Erase…")
    user.sees("were not searched")
    polls = []
    user.page.route("**/v1/erasures/*wait=1*", lambda route: polls.append(route), times=1)
    user.field("I understand that this cannot be undone").check()
    user.press(
        "Erase for good"
    )  # this site runs no background job, so only the held poll would move it on
    expect(user.front.get_by_role("progressbar")).to_be_visible()
    while not polls:
        user.page.wait_for_timeout(50)
    polls[0].continue_()
    user.sees("What was done")
    user.close_dialog()
    user.sees("no longer known")


def test_a_preview_shows_the_words_that_would_be_cut(site, url, visit):
    site.agent.remember("Met OREN TAVISH", subjects=["u2"])
    site.officer.call("POST /v1/requests", type="erasure", identifiers=["Oren Tavish"])
    user = visit(url, site.key("compliance"))
    user.go("Requests")
    user.row("Oren Tavish").click()
    user.press("Preview the erasure")
    user.press("Mentions only")
    user.sees("These words would be cut")
    expect(user.front.locator("li")).to_have_text("OREN TAVISH · in 1 memory")


def test_single_sign_on_and_sign_out(tmp_path, visit):
    with Issuer() as issuer:
        site = Site(tmp_path / "sso", system_clock, **issuer.settings)
        with site.pipeline, serving_in_background(site.pipeline) as url:
            url = url.replace(
                "127.0.0.1", "localhost"
            )  # another site than the issuer's, as in real life
            user = visit(url, also=[issuer.url])
            user.page.get_by_role("link", name="Continue with single sign-on").click()
            user.sees("No request is open")
            assert site.entries(operation="erase")[0]["agent_id"] == "oidc:olivia"
            user.page.get_by_role("button", name="Sign out").click()
            user.sees("Sign in")
            assert user.page.context.cookies() == []
