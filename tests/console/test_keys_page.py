"""Keys get only the roles that were ticked, and nobody loses a key or their sign-in."""

import pytest
from playwright.sync_api import expect

from memwarden import Client
from memwarden.errors import Unauthenticated
from tests.console.shared import open_page


def who(site, key):
    with Client(site.url, key, trust_env=False) as client:
        return client.call("GET /v1/whoami")


def working(site, name):
    keys = site.operator.call("GET /v1/keys")["keys"]
    return [key["id"] for key in keys if key["name"] == name and key["status"] == "active"]


def take_key(user):
    key = user.front.locator("pre").inner_text()
    user.press("Done")
    return key


def test_rotating_ones_own_key_at_once_keeps_the_sign_in_despite_a_lost_answer(served, visit):
    old = served.key("admin", name="rotator")
    admin = open_page(visit, served, old, "Credentials")
    admin.press("Rotate", admin.row("You signed in with it"))
    admin.fill({"The old key stops": "At once"})
    admin.lose_answer("POST", "/v1/keys/*/rotate")
    admin.press("Rotate")
    admin.sees("The gateway did not answer")
    admin.answer("Rotate the key", {}, "Rotate")
    new = take_key(admin)
    assert working(served, "rotator") == [new.split("_")[1]]
    with pytest.raises(Unauthenticated):
        who(served, old)
    admin.page.reload()
    expect(admin.row("You signed in with it")).to_contain_text(new.split("_")[1])


def test_a_name_in_use_lends_no_roles_and_a_retry_leaves_one_key(served, visit):
    key = served.key("admin", name="boss", tenant="acme")
    admin = open_page(visit, served, key, "Credentials")
    admin.press("Issue a key")
    admin.sees("Tie it to one person")
    admin.fill({"Agent or user": "boss"})
    admin.press("Issue")
    admin.sees("This name is in use, with the role admin and the team desk", "No key was issued")
    admin.fill({"Agent or user": "bot"})
    admin.field("agent").check()
    admin.lose_answer("POST", "/v1/keys")
    admin.press("Issue")
    admin.sees("The gateway did not answer")
    admin.button("Issue").dblclick()
    assert who(served, take_key(admin))["roles"] == ["agent"]
    keys = served.operator.call("GET /v1/keys", tenant="acme")["keys"]
    assert [(one["name"], one["status"]) for one in keys] == [
        ("boss", "active"),
        ("bot", "revoked"),
        ("bot", "active"),
    ]
