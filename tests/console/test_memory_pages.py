"""A memory is shown as it is now, and can be corrected, rolled back, settled and restored."""

import re

import pytest
from playwright.sync_api import expect

from tests.console.shared import open_page

TEAM = {"scope": "team"}


@pytest.fixture
def browse(served, visit):
    def browse(subject, title="Memories", button="Search"):
        user = open_page(visit, served, served.key("trusted", name="engineer"), title)
        user.fill({"Person's id": subject})
        user.press(button)
        user.settle()
        return user

    return browse


def quote(user):
    return user.page.locator("dialog.panel .quote")


def test_the_panel_shows_what_holds_now_and_corrects_and_rolls_back(served, browse):
    memory = served.trusted.remember("Write to ann@example.com", subjects=["p1"], **TEAM)
    user = browse("p1")
    served.trusted.call("PATCH /v1/memories/{id}", id=memory.id, text="Write to bob@example.com")
    user.row("Write to").click()
    user.sees("The list showed version 1")
    expect(user.front.locator("tbody tr")).to_contain_text(["{{EMAIL_1}}", "{{EMAIL_2}}"])

    user.press("Correct")
    user.lose_answer("PATCH", "/v1/memories/*")
    user.answer("Correct this memory", {"Text": "Never write to {{EMAIL_1}}"}, "Save")
    expect(quote(user)).to_have_text("Never write to {{EMAIL_1}}")
    assert served.trusted.get(memory.id, reveal=True).text == "Never write to bob@example.com"
    user.press("Roll back", user.front.locator("tbody tr").last)
    user.answer("Roll back to version 1", {}, "Roll back")
    expect(user.front.locator("tbody tr")).to_have_count(4)
    user.press("Reveal")
    user.answer("Reveal the real values", {"Reason": "A check"}, "Reveal")
    expect(quote(user)).to_have_text("Write to ann@example.com")

    served.trusted.call("DELETE /v1/memories/{id}", id=memory.id)
    user.press("Pin")
    user.sees("This memory is not available")
    expect(user.page.locator("body")).not_to_contain_text("Write to")


def test_a_delete_says_what_goes_with_it_and_the_archive_gives_back(served, browse):
    source = served.trusted.remember("Bought a tent", subjects=["p2"], **TEAM)
    served.trusted.remember("Likes camping", subjects=["p2"], derived_from=[source.id], **TEAM)
    old = served.trusted.remember("Lost a glove", subjects=["p2"], **TEAM)
    served.trusted.call("POST /v1/memories/{id}/archive", id=old.id)
    user = browse("p2")
    user.row("Likes camping").click()
    user.press("Bought a tent")
    expect(quote(user)).to_have_text("Bought a tent")
    user.press("Delete")
    user.sees("This also destroys 1 memory made from itLikes camping")
    user.answer("Delete this memory", {}, "Delete")
    user.sees("This memory is not available")
    user.press("Back")
    user.settle()
    expect(user.page.locator("body")).not_to_contain_text("Likes camping")
    user.close_dialog()

    user.front.get_by_text("Filters", exact=True).click()
    user.fill({"State": "Archived"})
    user.press("Search")
    user.row("Lost a glove").click()
    user.button("Restore").dblclick()
    expect(user.button("Restore")).to_have_count(0)
    restored = served.trusted.call("GET /v1/memories/{id}", id=old.id)
    assert (restored["state"], restored["version"]) == ("active", 3)


def test_a_fact_is_added_once_replaces_the_old_one_and_a_conflict_is_settled(served, browse):
    fact = {"kind": "semantic", "entity": "parcel", "relation": "goes by", "subjects": ["p3"]}
    first = served.client("trusted", name="engineer").call(
        "POST /v1/memories", value="rail", **fact, **TEAM
    )
    user = browse("p3")
    user.press("Add a memory")
    expect(user.field("About")).to_have_value("")
    user.fill({"Kind": "Fact", "Who or what": "parcel", "Relation": "goes by", "Value": "ship"})
    user.press("Add")
    user.sees("Either say whom it is about")
    user.fill({"About": "p3", "Scope": "Team"})
    user.lose_answer("POST", "/v1/memories")
    user.press("Add")
    user.sees("The gateway did not answer")
    user.answer("Add a memory", {}, "Add")
    expect(user.page.locator("dialog tbody tr")).to_contain_text(["by ship", "by rail"])
    now = served.trusted.call("GET /v1/memories/{id}", id=first["id"])
    assert (now["value"], now["version"]) == ("ship", 2)
    user.close_dialog()

    served.trusted.call("POST /v1/memories", value="truck", source="external", **fact, **TEAM)
    user.front.get_by_text("Filters", exact=True).click()
    user.fill({"State": "In conflict"})
    user.press("Search")
    user.row("by truck").click()
    user.sees("It disagrees with another memoryparcel goes by ship")
    user.press("This one is right")
    user.answer("This one is right", {}, "Settle the conflict")
    user.sees("No memories match")
    assert served.trusted.call("GET /v1/memories/{id}", id=first["id"])["value"] == "truck"


def test_the_list_is_in_order_of_date_names_topics_and_outlasts_a_reload(served, browse):
    for text, year in (("Takes insulin", 2024), ("Opened an account", 2021)):
        topics = ["health"] if "insulin" in text else None
        when = f"{year}-03-01T12:00:00Z"
        served.trusted.remember(text, subjects=["p4"], occurred_at=when, categories=topics, **TEAM)
    user = browse("P4")
    user.sees("No person with the id “P4” is known to you")
    user.fill({"Person's id": "p4"})
    user.press("Search")
    expect(user.front.locator("tbody tr")).to_contain_text(["2021", re.compile("Health.*2024")])
    user.front.get_by_text("Filters", exact=True).click()
    user.fill({"Question": "insulin", "Topic": "Any sensitive topic"})
    user.press("Search")
    user.sees("Best matches")
    user.page.reload()
    expect(user.field("Question")).to_have_value("insulin")
    expect(user.front.locator("tbody tr")).to_have_count(1)
    user.row("insulin").click()
    expect(user.front).to_contain_text(re.compile(r"Similar in meaning: \d+ points"))


def test_the_graph_starts_from_a_part_of_a_name_or_a_box_and_is_legible_when_narrow(served, browse):
    served.officer.call("POST /v1/subjects", subject="p5", identifiers=["Maria Keller"])
    for entity, value in (("Maria Keller", "a bicycle"), ("the shop", "a van")):
        fact = {"kind": "semantic", "entity": entity, "relation": "owns", "value": value}
        served.trusted.call("POST /v1/memories", subjects=["p5"], **fact, **TEAM)
    user = browse("p5", "Fact graph", "Show")
    user.page.set_viewport_size({"width": 600, "height": 800})
    user.sees("2 facts")
    assert user.front.locator(".node rect").first.bounding_box()["width"] >= 150
    user.press("Start from {{PERSON_1}}")
    user.sees("1 fact.", "a bicycle")
    user.fill({"Start from": "shop"})
    user.press("Show")
    user.sees("1 fact.", "a van")
    user.fill({"Start from": "maria"})
    user.press("Show")
    user.sees("1 fact.", "a bicycle")
