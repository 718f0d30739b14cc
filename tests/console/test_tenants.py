"""The operator's page of tenants, and what a tenant's own people see."""

import pytest
from playwright.sync_api import expect

from memwarden.errors import Conflict, Unauthenticated
from memwarden.gateway.doors.embedded import EmbeddedClient
from memwarden.gateway.doors.http.server import serving_in_background
from memwarden.gateway.offline import verify_receipt
from memwarden.model import system_clock
from tests.support.gateway import Site


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("tenants") / "data", system_clock)
    site.key("admin", tenant="first")
    yield site
    site.close()


@pytest.fixture(scope="module")
def url(site):
    with serving_in_background(site.pipeline) as url:
        yield url


@pytest.fixture
def operator(site, url, visit):
    return visit(url, site.key("admin"))


def client(site, tenant, role):
    return EmbeddedClient(site.pipeline, site.key(role, tenant=tenant))


def open_tenant(operator, name):
    operator.go("Tenants")
    operator.settle()
    operator.row(name).click()


def test_a_new_tenant_has_one_key_even_if_an_answer_was_lost(site, operator):
    operator.go("Tenants")
    operator.press("New tenant")
    operator.fill({"Tenant's name": "FIRST", "Whose key": "boss"})
    operator.press("Create")
    operator.sees("That name is taken")
    operator.fill({"Tenant's name": "acme"})
    operator.lose_answer("POST", "/v1/keys")
    operator.press("Create")
    operator.sees("did not answer")
    operator.press("Create")
    key = operator.page.locator("dialog pre").inner_text()
    me = site.pipeline.call(key, "GET /v1/whoami", {})
    assert (me["tenant"], me["name"], me["roles"]) == ("acme", "boss", ["admin"])
    keys = site.operator.call("GET /v1/keys", tenant="acme")["keys"]
    assert sorted(one["status"] for one in keys) == ["active", "revoked"]

    operator.press("Done")
    operator.row("acme").click()
    operator.press("Revoke")
    operator.answer("Revoke the key", {}, "Revoke")
    operator.sees("It has no working key")
    with pytest.raises(Unauthenticated):
        site.pipeline.call(key, "GET /v1/whoami", {})


def test_a_limit_holds_and_both_admins_are_warned(site, url, visit, operator):
    agent = client(site, "small", "agent")
    agent.remember("Prefers paper invoices", subjects=["u1"])
    open_tenant(operator, "small")
    operator.press("Set limits")
    operator.answer("Limits of small", {"Most memories": "1"}, "Set the limits")
    expect(operator.row("small")).to_contain_text("1 of 1 Full")
    with pytest.raises(Conflict):
        agent.remember("Rides a cargo bike", subjects=["u1"])
    operator.go("Today")
    expect(operator.row("small")).to_contain_text("Full")
    visit(url, site.key("admin", tenant="small")).sees("1 of 1 Full", "Ask whoever runs")

    open_tenant(operator, "small")
    operator.press("Set limits")
    operator.answer("Limits of small", {"Most memories": ""}, "Set the limits")
    agent.remember("Rides a cargo bike", subjects=["u1"])


def test_a_tenant_sees_whose_desk_it_is_and_only_pages_that_work(site, url, visit):
    site.officer.call("POST /v1/requests", type="access", subject="u1", received="2020-01-01")
    user = visit(url, site.key("admin", "compliance", tenant="globex"))
    expect(user.page.locator(".sidebar")).to_contain_text("Working for globex")
    user.sees("Nothing in these checks needs you", "No request is open")
    assert not {"Tenants", "Editor", "History"} & set(user.menu())
    for title in user.menu():
        user.go(title)
        user.settle()
        assert user.page.get_by_role("alert").count() == 0, title


def test_a_tenant_is_erased_by_name_once_no_hold_is_left(site, operator):
    client(site, "leaving", "agent").remember("Disputes a charge", subjects=["u1"])
    officer = client(site, "leaving", "compliance")
    hold = officer.call("POST /v1/holds", subject="u1", reason="Claim 17")
    open_tenant(operator, "leaving")
    operator.press("Erase…")
    operator.sees("its officer must lift first")
    operator.close_dialog()
    officer.call("DELETE /v1/holds/{id}", id=hold["id"])

    operator.press("Erase…")
    expect(operator.figure("Memories to destroy")).to_have_text("1")
    operator.fill({"Type its name to confirm": "first"})
    operator.press("Erase for good")
    operator.sees("To erase this tenant, type: leaving")
    operator.fill({"Type its name to confirm": "leaving"})
    operator.lose_answer("POST", "/v1/tenants/erase")
    operator.press("Erase for good")
    operator.sees("did not answer")
    operator.press("Erase for good")
    signed = operator.download("Download the signed file")
    receipt = verify_receipt(signed, site.officer.call("GET /v1/audit/key")["key"])

    operator.page.reload()
    operator.row("leaving").click()
    operator.press("Show the receipt")
    operator.sees(receipt["id"])
    operator.close_dialog()

    operator.row("leaving").click()
    successor = client(site, "leaving", "agent")  # while the old one's panel is open
    operator.press("Show the receipt")
    expect(operator.page.locator("#toast")).to_contain_text("A newer tenant has this name")
    assert successor.call("GET /v1/whoami")["tenant"] == "leaving"
