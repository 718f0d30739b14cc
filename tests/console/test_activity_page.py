"""The activity page tells what happened, to whom, and finds it again."""

import csv
import re
from datetime import date, timedelta

import pytest
from playwright.sync_api import expect

from memwarden.errors import Denied, Invalid
from memwarden.gateway.doors.http.server import serving_in_background
from memwarden.model import system_clock
from tests.console.shared import open_page
from tests.support.gateway import Site
from tests.support.issuer import Issuer


def test_previews_and_form_errors_are_neither_changes_nor_denials(served, visit):
    served.admin.call("POST /v1/policy", text=f"{served.pipeline.starter_policy}\n#", dry_run=True)
    with pytest.raises(Invalid):
        served.admin.call("POST /v1/keys", name="bot", roles=["nonesuch"])
    with pytest.raises(Denied):
        served.admin.list_memories(subject=None)
    user = open_page(visit, served, served.key("compliance"), "Activity")
    user.fill({"Agent or user": "admin-1"})
    user.press("Filter")
    expect(user.front.get_by_role("img")).to_have_accessible_name(
        re.compile("1 allowed, 1 denied, 1 could not be done")
    )
    expect(user.row("Preview a change of the policy")).to_contain_text("Allowed")
    expect(user.row("Issue a key")).to_contain_text("Could not be done")

    user.fill({"Decision": "Denied"})  # and not applied
    rows = list(csv.DictReader(user.download("Download CSV").splitlines()))
    assert [row["action"] for row in rows] == ["list_memories"]
    today = date.today()  # noqa: DTZ011 - the browser's own
    user.fill({"Period": "Choose dates", "From": "2020-01-01", "To": str(today - timedelta(2))})
    user.press("Filter")
    user.sees("No entries match")
    user.fill({"To": str(today)})
    user.press("Filter")
    expect(user.front.locator("tbody tr")).to_have_count(1)

    user.go("Verification")
    user.fill({"A checkpoint that you kept": user.download("Download a checkpoint")})
    user.press("Compare")
    user.sees("agrees")
    user.fill({"A checkpoint that you kept": "something else"})
    expect(user.front).not_to_contain_text("agrees")
    user.page.go_back()
    expect(user.field("To")).to_have_value(str(today))
    expect(user.front.locator("tbody tr")).to_have_count(1)


def test_an_entry_is_found_by_a_short_id_and_says_whose_data_it_concerns(served, visit):
    memory = served.agent.remember("Prefers paper", subjects=["u7"], justification="Asked to")
    user = open_page(visit, served, served.key("compliance"), "Activity")
    user.fill({"Id": memory.id[-8:]})
    user.press("Filter")
    expect(user.front.locator("tbody tr")).to_have_count(1)
    expect(user.row("Add a memory")).to_contain_text(re.compile("u7.*Asked to"))
    served.officer.call("POST /v1/erasures", subject="u7")
    user.page.reload()
    user.row("Add a memory").dblclick()
    expect(user.page.get_by_role("dialog")).to_have_count(1)
    user.sees("Whose dataAn erased person", "Question and reason were shredded")


def test_filters_outlast_a_restart_under_single_sign_on_and_go_with_the_sign_in(tmp_path, visit):
    with Issuer() as issuer:
        site = Site(tmp_path / "sso", system_clock, **issuer.settings)
        site.agent.list_memories(subject=None)
        with serving_in_background(site.pipeline) as url:
            user = visit(url, also=[issuer.url])
            user.page.get_by_role("link", name="Continue with single sign-on").click()
            user.go("Activity")
            user.fill({"Agent or user": "agent-1"})
            user.press("Filter")
            expect(user.front.locator("tbody tr")).to_have_count(1)
        user.press("Filter")
        user.sees("The gateway did not answer")
        site.restart()
        port = int(url.rpartition(":")[2])
        with site.pipeline, serving_in_background(site.pipeline, port=port):
            user.page.reload()
            expect(user.front.locator("tbody tr")).to_have_count(1)
            assert "agent-1" not in user.page.url
            user.page.get_by_role("button", name="Sign out").click()
            user.sees("Sign in")
            assert user.page.evaluate("sessionStorage.length") == 0
