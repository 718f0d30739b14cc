"""The editor, the matrix, "What if" and the history say what a policy does, in words."""

from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from tests.console.shared import open_page

LATER = (datetime.now(UTC).hour + 6) % 24  # an hour that is not now
POLICY = f"""version: 1
roles: {{admin: {{}}, agent: {{}}, night: {{}}, intern: {{}}, a: {{}}, b: {{}}, c: {{}}}}
rules:
  - {{id: admins, roles: [admin], operations: [manage, audit]}}
  - {{id: agents, roles: [agent], operations: [search]}}
  - {{id: for-a, roles: [a], operations: [reveal]}}
  - {{id: for-b, roles: [b], operations: [reveal]}}
  - {{id: for-c, roles: [c], operations: [reveal]}}
  - id: shift
    roles: [night]
    operations: [reveal]
    scopes: [team]
    access_hours: "* {LATER} * * *"
  - {{id: offers, agents: [mailer], operations: [read], purpose: marketing}}
purposes:
  marketing: {{basis: consent}}
sensitive:
  health: {{action: reject}}
"""
SHIFT = f"from {LATER:02}:00 to {LATER:02}:59 on every day (UTC)"


@pytest.fixture
def admin_key(served):
    served.operator.call("POST /v1/policy", text=POLICY)
    return served.key("admin")


def test_the_matrix_and_what_if_show_hours_choices_and_an_agents_roles(served, admin_key, visit):
    served.key("agent", name="mailer")
    admin = open_page(visit, served, admin_key, "Who may do what")
    admin.press("night")
    admin.sees(f"shift allows only {SHIFT}", "Once the person agrees", "HealthRefused")
    admin.press("Reveal, team, public: denied, differs at other hours")
    admin.sees(f"is only {SHIFT}")
    admin.close_dialog()
    admin.press("agent mailer + agent")
    admin.page.reload()
    expect(admin.button("Search, team, public: allowed")).to_be_visible()
    admin.press("Read, team, public: allowed, rests on the person's choice")
    admin.sees("Read is allowed for mailer")
    admin.close_dialog()

    admin.go("What if")
    admin.fill({"Roles": "night", "Operation": "Reveal", "Scope": "Private"})
    admin.fill({"The person's choice on being remembered": "None made"})
    admin.page.set_viewport_size({"width": 600, "height": 700})
    admin.press("Ask")
    expect(admin.front.locator("li").first).to_be_in_viewport()
    expect(admin.front.locator("li").first).to_contain_text("shift on line 9")
    admin.fill({"Roles": "", "Or an agent's name": "mailer", "Operation": "Read"})
    admin.sees("Describe a request")
    admin.press("Ask")
    admin.sees("the purpose “marketing” is closed")
    admin.fill({"The person's choice on “marketing”": "Agreed"})
    admin.press("Ask")
    admin.sees("Read is allowed")
    admin.page.reload()
    admin.sees("Read is allowed")


def test_a_change_is_reviewed_in_words_and_survives_a_reload_and_a_lost_answer(
    served, admin_key, visit
):
    served.key("intern")
    served.agent.list_memories(subject=None)
    base = POLICY.replace("operations: [search]", "operations: [write]")
    version = served.operator.call("POST /v1/policy", text=base)["version"]
    admin = open_page(visit, served, admin_key, "Editor")
    admin.page.on("dialog", lambda dialog: dialog.accept())
    admin.press("Help")
    examples = "\n".join(admin.front.locator("pre").all_inner_texts())
    report = served.operator.call("POST /v1/policy/check", text=examples)
    assert (report["errors"], report["warnings"], report["rules"]) == ([], [], 6)
    admin.close_dialog()

    draft = base.replace("intern: {}, ", "").replace(f"* {LATER} * * *", "* 9-17 * * mon-fri")
    draft = draft.replace("basis: consent", "basis: contract").replace("reject", "label")
    admin.fill({"Policy": draft})
    admin.page.reload()
    expect(admin.field("Policy")).to_have_value(draft)
    admin.sees("Only from 09:00 to 17:59 on Monday through Friday (UTC)")
    admin.press("Review changes")
    admin.sees(
        "When: from 09:00 to 17:59",
        "now open until the person objects (contract)",
        "Was refused, now stored with a label",
        "The role intern is removed, but is still on 1 working key",
        "this change would deny 0 that",  # the search was lost to an earlier change
    )
    admin.lose_answer("POST", "/v1/policy")
    admin.answer("Review the change", {}, f"Apply as version {version + 1}")
    admin.sees(f"Version {version + 1}", "Applied by admin-1")

    admin.go("Credentials")
    expect(admin.row("intern-1")).to_contain_text("No longer in the policy: intern")
    admin.go("History")
    admin.press("Roll back to this", admin.row(f"Version {version} "))
    admin.answer("Review the change", {}, f"Apply as version {version + 2}")
    expect(admin.row("In force")).to_contain_text(f"Rolled back to the text of version {version}")


def test_refusing_a_topic_opens_nothing(served):
    labelled = POLICY.replace("action: reject", "classification: restricted")
    diff = served.operator.call("POST /v1/policy/diff", text=POLICY, old=labelled)
    assert [one["change"] for one in diff["sensitive"]] == ["tightened"]
