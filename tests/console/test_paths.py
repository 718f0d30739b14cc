"""The officer's, admin's and engineer's whole path, on a real `memwarden demo --console`."""

import json
import os
import re
import subprocess
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from memwarden import Client
from memwarden.errors import Denied, NotFound, Unauthenticated
from memwarden.gateway.offline import verify_receipt
from tests.console.visitor import WHO
from tests.support.gateway import COMMAND
from tests.support.servers import free_port


@pytest.fixture(scope="module")
def demo(browser, tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("demo"), free_port()
    environment = os.environ | {"TMPDIR": str(folder), "BROWSER": f"touch {folder / 'opened'} #%s"}
    command = [*COMMAND, "demo", "--console", "--port", str(port)]
    with subprocess.Popen(
        command, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True
    ) as run:
        try:
            said = ""
            while "Ctrl+C" not in said and (line := run.stdout.readline()):
                said += line
            url, keys = f"http://127.0.0.1:{port}", dict(re.findall(r"(\w+) +(mw_\w+)", said))
            assert f"{url}/console" in said and list(keys) == ["officer", "admin", "engineer"]
            assert list(folder.glob("memwarden-demo-*"))
            yield SimpleNamespace(
                url=url, client=lambda key: Client(url, key, trust_env=False), **keys
            )
        finally:
            run.terminate()
    assert run.returncode == 0
    assert not list(folder.glob("memwarden-demo-*")), "the demo leaves no data behind"
    assert not (folder / "opened").exists(), "no browser opens without a terminal"


def test_an_officer_answers_an_erasure_request_and_prints_the_receipt(demo, visit):
    officer = visit(demo.url, demo.officer)
    assert not {"Editor", "Credentials", "Memories"} & set(officer.menu())
    expect(officer.front.locator("tbody tr").first).to_contain_text("days late")
    officer.go("Requests")
    with demo.client(demo.engineer) as engineer:
        theirs = engineer.list_memories(subject="cus-1153", only_subject=True).memories
        officer.row("cus-1153").click()
        officer.press("Preview the erasure")
        expect(officer.figure("Their memories to destroy")).to_have_text(str(len(theirs)))
        expect(officer.figure("Mentions to clear")).to_have_text("1")
        officer.press("Erase for good")  # without the tick, nothing happens
        assert engineer.get(theirs[0].id).id == theirs[0].id
        officer.field("I understand that this cannot be undone").check()
        officer.press("Erase for good")
        officer.sees("What was done", "What was not done", "support-bot")
        with pytest.raises(NotFound):
            engineer.get(theirs[0].id)
    with demo.client(demo.officer) as client:
        receipt = verify_receipt(
            officer.download("Download the signed file"), client.call("GET /v1/audit/key")["key"]
        )
    assert receipt["status"] == "erased" and receipt["stores"]["mentions"]["count"] == 1

    officer.page.evaluate("addEventListener('beforeprint', () => document.title = 'printing')")
    officer.press("Print")
    expect(officer.page).to_have_title("printing")
    officer.page.emulate_media(media="print")
    on_paper = officer.page.locator("body").inner_text()
    assert receipt["id"] in on_paper and receipt["signature"] in on_paper and "cus-" not in on_paper
    officer.page.emulate_media(media="screen")
    officer.close_dialog()
    expect(officer.row("cus-1153")).to_have_count(0)
    officer.go("Erasures")
    expect(officer.row(receipt["id"][-8:])).to_contain_text("an admin retires the old keys")
    officer.row("Waits for a hold").click()
    officer.sees("What was kept", "under a legal hold")
    expect(officer.front).not_to_contain_text("nobody who was given")


def test_an_officer_registers_extends_exports_and_corrects(demo, visit):
    officer = visit(demo.url, demo.officer)
    officer.go("Requests")
    officer.press("New request")
    officer.fill({"They ask": "Send me my data", WHO: "Lucas Ferreira"})
    officer.press("Register")
    officer.press("Choose", officer.page.locator("dialog tr", has_text="cus-1420"))
    expect(officer.page.locator("dialog")).to_have_count(0)
    officer.row("cus-1420").click()
    officer.press("Extend the deadline")
    officer.answer("Extend the deadline", {"Reason": "Many records"}, "Extend the deadline")
    expect(officer.row("cus-1420")).to_contain_text("Extended")
    officer.row("cus-1420").click()
    officer.press("Prepare the export")
    officer.sees("Lucas Ferreira rides")
    assert json.loads(officer.download("Download as data (JSON)"))["subject"] == "cus-1420"
    assert "Lucas Ferreira" in officer.download("Download a readable page")
    expect(officer.page.locator("main tr", has_text="cus-1420")).to_contain_text("left")
    officer.press("Close the request")
    expect(officer.page.locator("dialog")).to_have_count(0)
    expect(officer.row("cus-1420")).to_have_count(0)

    officer.row("cus-1218").click()
    officer.press("Make the correction")
    officer.answer(
        "Correct the data",
        {"Wrong words": "Commuter 3", "Right words": "Trail 7"},
        "Preview",
    )
    officer.answer("Confirm the correction", {}, "Correct")
    expect(officer.row("cus-1218")).to_have_count(0)
    officer.press("Closed")
    expect(officer.row("cus-1218")).to_contain_text("Done")
    officer.row("cus-1420").click()
    officer.press("Export again")
    officer.sees("Lucas Ferreira rides")


def test_an_officer_finds_holds_restricts_and_reviews(demo, visit):
    officer = visit(demo.url, demo.officer)
    officer.find("cus-0000")
    officer.sees("Nobody found")
    officer.find("cus-1486", choose="cus-1486")
    expect(officer.row("support-bot")).to_contain_text("Names and details hidden")
    officer.press("Place a hold")
    officer.answer("Place a legal hold", {"Reason": "Warranty case 12"}, "Place the hold")
    expect(officer.front.locator(".badge", has_text="Legal hold")).to_be_visible()
    officer.press("Restrict")
    officer.answer("Restrict cus-1486", {}, "Restrict")
    assert "cus-1486" not in officer.page.url
    with demo.client(demo.engineer) as engineer:
        assert not engineer.list_memories(subject="cus-1486", only_subject=True).memories
        officer.go("Holds and restrictions")
        for noun, left in (("hold", 1), ("restriction", 0)):
            expect(officer.front.locator("tr", has_text="cus-1486")).to_have_count(left + 1)
            officer.press("Lift", officer.row("cus-1486"))
            officer.answer(f"Lift the {noun}", {}, f"Lift the {noun}")
        assert engineer.list_memories(subject="cus-1486", only_subject=True).memories

        officer.go("Review queue")
        officer.press("Approve", officer.front.locator(".card", has_text="cold weather"))
        expect(officer.front.locator(".card")).to_have_count(1)
        officer.press("Reject")
        officer.answer("Reject this memory", {}, "Reject")
        officer.sees("Nothing to review")
        general = " ".join(memory.text for memory in engineer.list_memories(subject=None).memories)
    assert "cold weather" in general and "returns form" not in general


def test_an_officer_reads_and_verifies_the_audit_log(demo, visit):
    officer = visit(demo.url, demo.officer)
    officer.go("Activity")
    officer.press("Next")
    officer.sees("Page 2")
    officer.fill({"Agent or user": "marketing-bot", "Decision": "Denied"})
    officer.press("Filter")
    with demo.client(demo.officer) as client:
        denials = client.call("GET /v1/audit", agent_id="marketing-bot", allowed=False)["entries"]
    expect(officer.front.get_by_role("img")).to_have_accessible_name(
        re.compile(f"0 allowed, {len(denials)} denied")
    )
    assert len(officer.download("Download CSV").splitlines()) == len(denials) + 1
    officer.settle()
    officer.row("marketing-bot").click()
    officer.sees("Why it was denied", "by the rule marketing-keeps-out on line")
    officer.close_dialog()

    officer.go("Verification")
    officer.sees("The log verifies")
    checkpoint = officer.download("Download a checkpoint")
    officer.fill({"A checkpoint that you kept": checkpoint})
    officer.press("Compare")
    officer.sees("The log agrees with your checkpoint")
    officer.fill({"A checkpoint that you kept": checkpoint.replace("\n", "\n9", 1)})
    officer.press("Compare")
    officer.sees("do not verify")


def test_an_admin_issues_a_key_changes_the_policy_and_rolls_back(demo, visit):
    admin = visit(demo.url, demo.admin)
    assert not {"Requests", "Memories"} & set(admin.menu())
    admin.go("Credentials")
    admin.press("Issue a key")
    admin.field("agent").check()
    admin.answer("Issue a key", {"Agent or user": "returns-bot", "Teams": "support"}, "Issue")
    key = admin.front.locator("pre").inner_text()
    admin.press("Done")
    with demo.client(key) as agent:
        admin.go("Editor")
        text = admin.field("Policy").input_value()
        line = text[: text.index("roles: [support]")].count("\n") + 1
        admin.fill({"Policy": text.replace("roles: [support]", "roles: [agnt]")})
        admin.sees(f"Error on line {line}")
        expect(admin.front.locator(".gutter .bad")).to_have_text(str(line))
        admin.fill({"Policy": text.replace("roles: [support]", "roles: [agent]")})
        admin.sees("No errors")

        admin.go("Who may do what")
        expect(admin.button("Reveal, team, internal: denied")).to_be_visible()
        admin.field("Use my draft from the editor").check()
        admin.press("Reveal, team, internal: allowed")
        admin.sees("by the rule support-reveals")
        admin.close_dialog()
        admin.go("What if")
        admin.fill({"Or an agent's name": "returns-bot", "Operation": "Reveal"})
        admin.press("Ask")
        admin.sees("Reveal is denied for returns-bot", "is only for role support")

        admin.go("Editor")
        admin.press("Review changes")
        expect(admin.row("Gained")).to_contain_text("Reveal")
        expect(admin.row("billing-bot")).to_contain_text("Allowed")
        admin.sees("+     roles: [agent]")
        with pytest.raises(Denied):
            agent.recall("bicycle", subject="cus-1042", reveal=True)
        admin.answer("Review the change", {}, "Apply as version 4")
        assert (
            "Maria Keller" in agent.recall("Maria Keller", subject="cus-1042", reveal=True)[0].text
        )

        admin.go("History")
        admin.press("Roll back to this", admin.row("Version 3"))
        admin.answer("Review the change", {}, "Apply as version 5")
        expect(admin.row("In force")).to_contain_text("Version 5")
        with pytest.raises(Denied):
            agent.recall("bicycle", subject="cus-1042", reveal=True)

        admin.go("Credentials")
        admin.press("Rotate", admin.row("returns-bot"))
        admin.answer("Rotate the key", {"The old key stops": "In a day"}, "Rotate")
        assert admin.front.locator("pre").inner_text() != key
        admin.press("Done")
        admin.settle()
        admin.press("Revoke", admin.row(key.split("_")[1]))
        admin.answer("Revoke the key", {}, "Revoke")
        with pytest.raises(Unauthenticated):
            agent.recall("bicycle", subject="cus-1042")


def test_an_engineer_adds_searches_reveals_pins_and_deletes(demo, visit):
    engineer = visit(demo.url, demo.engineer)
    assert engineer.menu() == ["Today", "Memories", "Fact graph", "Map", "Redaction playground"]
    engineer.go("Memories")
    engineer.press("Add a memory")
    said = "Maria Keller lost the key of her wheel lock"
    engineer.answer("Add a memory", {"Text": said, "About": "cus-1042"}, "Add")
    engineer.sees("{{PERSON_1}} lost the key")
    engineer.close_dialog()
    engineer.fill(
        {"Person's id": "cus-1042", "Question": "cannot unlock the wheel, key is missing"}
    )
    engineer.press("Search")
    expect(engineer.front.locator("tbody tr").first).to_contain_text("lost the key")
    engineer.row("lost the key").click()
    expect(engineer.front).to_contain_text(re.compile(r"Similar in meaning: \d+ points"))
    engineer.press("Reveal")
    assert "Maria" not in engineer.page.locator("body").inner_text()
    engineer.answer("Reveal the real values", {"Reason": "Checking a locksmith booking"}, "Reveal")
    engineer.sees(said)
    with demo.client(demo.officer) as officer:
        [entry] = officer.call("GET /v1/audit", agent_id="engineer", operation="reveal")["entries"]
    assert entry["access_justification"] == "Checking a locksmith booking"
    engineer.press("Pin")
    expect(engineer.button("Unpin")).to_be_visible()
    engineer.press("Delete")
    engineer.answer("Delete this memory", {}, "Delete")
    expect(engineer.page.get_by_text("lost the key")).to_have_count(0)
    with demo.client(demo.engineer) as client, pytest.raises(NotFound):
        client.get(entry["memory_ids"][0])


def test_an_engineer_explores_lineage_versions_the_graph_and_the_map(demo, visit):
    engineer = visit(demo.url, demo.engineer)
    engineer.go("Memories")
    engineer.front.get_by_text("Filters", exact=True).click()
    engineer.fill(
        {"Person's id": "cus-1042", "Source": "Model's summary", "Metadata, as JSON": "{"}
    )
    engineer.press("Search")
    engineer.sees("Metadata must be JSON")
    engineer.fill({"Metadata, as JSON": ""})
    engineer.press("Search")
    engineer.row("A loyal customer").click()
    expect(
        engineer.front.locator("section", has_text="Lineage").get_by_role("button")
    ).to_have_count(3)
    engineer.close_dialog()

    engineer.go("Fact graph")
    engineer.press("{{PERSON_1}} prefers contact by email")
    expect(engineer.front.locator("tbody tr")).to_contain_text(["by email", "by phone"])
    engineer.close_dialog()
    engineer.go("Map")
    engineer.fill({"Source": "Any"})
    engineer.press("Show")
    with demo.client(demo.engineer) as client:
        count = len(client.list_memories(subject="cus-1042").memories)
    expect(engineer.front.locator("circle[role=button]")).to_have_count(count)

    engineer.go("Redaction playground")
    engineer.fill({"Text": "🚲🚲 Write to ann@example.com today"})
    engineer.press("Redact")
    engineer.sees("Write to {{EMAIL_1}} today")
    expect(engineer.front.locator("mark")).to_have_text("ann@example.com")
