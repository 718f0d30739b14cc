"""An export that can be handed over as it is, and the other things that an officer reads
or prints.
"""

import html
import json
import re

import httpx
import pytest

from memwarden.errors import Invalid
from memwarden.gateway.actions.compliance.pages import page
from memwarden.gateway.settings.controller import ControllerSettings
from tests.compliance.helpers import (
    EMAIL,
    HANDLE,
    NAME,
    POLICY,
    all_that_opens,
    erase,
    hold,
    lift,
    receipt,
    update,
    write,
    write_undetected,
)
from tests.support.gateway import Site, files_holding

OTHER, OTHERS_EMAIL, OTHERS_PHONE = "Petra Lund", "p.lund@example.net", "+44 20 7946 0958"
TRACES = ("Petra", "Lund", "example.net", "7946", "cust-77", HANDLE)


def export(site, subject="oren", **fields):
    return site.officer.call("POST /v1/exports", subject=subject, **fields)


def words(markup):
    """What a reader sees of a page."""
    body = markup.partition("<main>")[2]
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", body)).split())


def traces(answer):
    text = json.dumps(answer).lower()
    return [trace for trace in TRACES if trace.lower() in text]


@pytest.fixture
def held(site, monkeypatch):
    """Oren's memories, with Petra in each place where she can be."""
    site.officer.call("POST /v1/subjects", subject="oren", identifiers=[NAME, EMAIL])
    ids = {
        "own": write(site, f"{NAME} lives in Lisbon, at {EMAIL}", "oren", metadata={"seats": 4000}),
        "text": write(site, f"{NAME} has a sister, {OTHER}, at {OTHERS_EMAIL}", "oren"),
        "metadata": write(
            site, "Has a contact", "oren", metadata={OTHERS_EMAIL: [{"n": OTHERS_PHONE}]}
        ),
        "fact": write(
            site, None, "oren", kind="semantic", entity=NAME, relation="doctor", value=OTHER
        ),
        "unmarked": write(
            site, "Called", "oren", key=OTHERS_EMAIL, session=OTHERS_EMAIL, task=OTHERS_PHONE
        ),
        "missed": write_undetected(site, monkeypatch, f"Owes {OTHER} a bike", "oren"),
        "shared": write(site, f"Shares a flat with cust-77, alias {HANDLE}", "oren", "cust-77"),
        "earlier": write(site, f"Rides with {OTHER}", "oren"),
        "mention": write(site, f"{OTHER} met {NAME}", "cust-77"),
    }
    update(site, ids["earlier"], text="Rides alone")
    site.officer.call("POST /v1/subjects", subject="cust-77", identifiers=[HANDLE])
    site.trusted.recall(f"sister {OTHERS_EMAIL}", subject="oren", justification=f"Asked by {OTHER}")
    return ids


def test_masking_hides_others_everywhere_and_keeps_what_is_the_persons(site, held):
    found = export(site, others="mask")
    memories = {one["id"]: one for one in found["memories"]}
    assert traces(found) == []
    assert (len(memories), found["left_out"]) == (8, 0)
    assert memories[held["own"]]["text"] == f"{NAME} lives in Lisbon, at {EMAIL}"
    assert memories[held["own"]]["metadata"] == {"seats": 4000}
    assert (
        memories[held["text"]]["text"]
        == f"{NAME} has a sister, [name hidden], at [e-mail address hidden]"
    )
    assert "77" not in memories[held["shared"]]["text"]  # the detector takes only "cust" for a name
    assert found["mentions"][0]["passages"] == [f"[name hidden] met {NAME}"]
    assert any("add it to their identifiers" in notice for notice in found["notices"])


def test_omitting_leaves_out_the_memories_and_versions_that_concern_others(site, held):
    found = export(site, others="omit")
    texts = [[version["text"] for version in one["versions"]] for one in found["memories"]]
    assert traces(found) == []
    assert texts == [[f"{NAME} lives in Lisbon, at {EMAIL}"], ["Rides alone"]]
    assert (found["mentions"], found["left_out"], found["to_review"]) == ([], 7, 0)
    assert "We have left out 7 notes" in words(export(site, others="omit", format="html"))


def test_json_keeps_others_and_the_page_masks_them_unless_told_otherwise(site, held):
    found = export(site)
    assert (found["others"], traces(found)) == ("keep", list(TRACES))
    assert "Mask or omit" in found["notices"][0]
    assert traces(export(site, format="html")) == []
    assert OTHER in export(site, format="html", others="keep")


def test_a_type_that_the_policy_keeps_in_the_clear_is_masked_too(site):
    site.apply_policy(POLICY % "" + "pii:\n  EMAIL: {action: keep}\n  PERSON: {action: keep}\n")
    write(site, f"My sister {OTHER} is at {OTHERS_EMAIL}", "oren")
    assert traces(export(site, others="mask")) == []


def test_a_dropped_or_erased_value_is_not_taken_for_someone_elses(site):
    write(site, f"Password: hunter2!x and name: {OTHER}", "oren")
    erase(site, None, OTHER)
    [memory] = export(site, others="omit")["memories"]
    assert memory["text"] == "Password: [password or key not kept] and name: {{ERASED}}"


def test_single_memories_can_be_left_out_and_a_wrong_id_is_refused(site, held):
    found = export(site, leave_out=[held["own"], held["mention"]])
    assert (found["left_out"], found["mentions"]) == (2, [])
    assert "Lisbon" not in json.dumps(found)
    with pytest.raises(Invalid, match="`leave_out` names a memory that is not in this export"):
        export(site, leave_out=[held["own"][:-1]])


def test_the_page_has_nothing_for_the_officer_and_none_of_our_words(site, held):
    write(
        site,
        "Has Pro",
        "oren",
        kind="semantic",
        entity="plan",
        relation="is",
        value="Pro",
        evidence_count=3,
    )
    write(
        site,
        "Refund",
        "oren",
        kind="procedural",
        name="refund",
        steps=["Ask"],
        parameters={"a": {"ok": True}},
    )
    write(site, "The password is hunter2!x", "oren")
    erase(site, "oren", dry_run=True, justification="Suspected of fraud")
    for others in ("mask", "omit", "keep"):
        text = words(export(site, format="html", others=others))
        ours = (
            r"officer|review|token|evidence|episodic|semantic|scope|controller_|"
            r"fraud|[{}\"]|\bTrue\b|\bNone\b(?! is)"
        )
        assert re.findall(ours, text, re.IGNORECASE) == []
        assert not [memory_id for memory_id in held.values() if memory_id in text]
        uses = text.partition("Each use of your data")[2]
        assert "Looked you up, and changed nothing" in uses
        assert "eras" not in uses.lower()


def test_the_page_has_what_article_15_asks_for_and_gaps_are_told_to_the_officer(tmp_path, site):
    settings = {
        name: f"<b>Our {name.removeprefix('controller_')}</b>"
        for name in ControllerSettings.model_fields
    }
    complete = Site(tmp_path / "complete", **settings)
    write(complete, "Likes tea", "oren", purpose="Gift ideas", expires_at="2099-01-02T00:00:00Z")
    text, notices = words(export(complete, format="html")), export(complete)["notices"]
    complete.close()
    wanted = (
        "Gift ideas",
        "categories",
        "2099-01-02",
        "Source",
        "correct",
        "erase",
        "restrict",
        "object",
        "complaint",
    )
    assert [part for part in (*settings.values(), *wanted) if part not in text] == []
    assert "controller_" not in " ".join(notices)

    write(site, "Likes tea", "oren")
    assert all(name in export(site)["notices"][-1] for name in settings)
    assert "complaint" in words(export(site, format="html"))


def test_the_file_name_differs_by_person_and_tells_nothing(site, url):
    subjects = ("oren", "Oren", EMAIL, '../"x"; y=<b>')
    for subject in subjects:
        write(site, "Likes tea", subject)
    names = [export(site, subject)["file_name"] for subject in subjects]
    names += [export(site, None, identifiers=[name])["file_name"] for name in (OTHER, "Ann Lee")]
    assert len(set(names)) == 6
    assert all(re.fullmatch(r"export-[0-9-]{10}-[0-9a-f]{8}", name) for name in names)
    headers = {"Authorization": f"Bearer {site.key('compliance')}"}
    answer = httpx.post(
        f"{url}/v1/exports", json={"subject": "oren", "format": "html"}, headers=headers
    )
    assert answer.headers["Content-Disposition"] == f'inline; filename="{names[0]}.html"'


def fulfilled(site, request_type, reference, **fields):
    asked = {"type": request_type, "subject": "oren", "reference": reference}
    request = site.officer.call("POST /v1/requests", **asked)
    return site.officer.call("POST /v1/requests/{id}/fulfil", id=request["id"], **fields)


def test_a_fulfilment_takes_the_same_choices_and_names_its_file_by_the_case(site, held):
    first = fulfilled(site, "access", "DSR-2026/17", others="mask", leave_out=[held["own"]])[
        "result"
    ]
    assert (traces(first), first["left_out"]) == ([], 1)
    assert first["file_name"].startswith("export-DSR-2026-17-")
    named = fulfilled(site, "access", f'Letter from {NAME}"; x')["result"]["file_name"]
    assert re.fullmatch(r"export-[0-9-]{10}-[0-9a-f]{8}", named)
    assert named != export(site)["file_name"]
    printed = fulfilled(site, "access", "DSR-18", format="html")
    assert traces(printed) == []
    assert "Our reference DSR-18" in words(printed)


def test_the_officer_hears_of_a_twin_and_the_person_does_not(site):
    write(site, "Likes tea", "oren")
    assert "nearly the same id" not in " ".join(export(site)["notices"])
    write(site, "Likes jam", "Oren ")
    assert "nearly the same id" in " ".join(export(site)["notices"])
    assert "same id" not in export(site, format="html")


def test_a_name_with_an_ending_is_exported_with_its_passage(site):
    write(site, f"{OTHER} fuhr Jonas Weigels Auto", "petra")
    [mention] = export(site, None, identifiers=["Jonas Weigel"], others="mask")["mentions"]
    assert mention["passages"] == ["[name hidden] fuhr Jonas Weigels Auto"]


def test_the_persons_own_name_with_an_ending_is_not_masked(site):
    write(site, "Jonas Weigels Auto", "u1")
    [memory] = export(site, "u1", identifiers=["Jonas Weigel"], others="mask")["memories"]
    assert memory["text"] == "Jonas Weigels Auto"


def test_the_printed_receipt_has_the_case_twins_and_what_matched_nothing(site):
    write(site, f"{NAME} likes tea", "oren")
    write(site, "Likes jam", "Oren")
    done = fulfilled(site, "erasure", "DSR-17", identifiers=[NAME, "nobody@example.org"])["result"]
    text = words(receipt(site, done, format="html"))
    wanted = (
        done["headline"],
        "Case reference DSR-17",
        "1 other id looks like",
        "Nothing matched identifier 2,",
    )
    assert [part for part in wanted if part not in text] == []


def test_the_printed_receipt_describes_what_is_kept(site):
    kept = [write(site, text, "oren") for text in ("Likes tea", "Likes jam")]
    hold(site, "oren")
    waiting = erase(site, "oren")
    text = words(receipt(site, waiting, format="html"))
    assert waiting["headline"] in text
    assert "2 memories It is under a legal hold" in text
    assert not [memory_id for memory_id in kept if memory_id in text]


def test_a_receipt_from_before_headlines_still_prints(site):
    write(site, "Likes tea", "oren")
    added = ("headline", "twins", "unmatched", "reference", "left", "ordinary_left")
    old = {name: value for name, value in erase(site, "oren").items() if name not in added}
    [printed] = page("receipt.html", receipt=old, key="key").chunks
    assert "Erased. The keys are destroyed" in words(printed.decode())


def test_a_holds_reason_is_readable_sealed_and_erased(site):
    def reasons():
        return [one["reason"] for one in site.officer.call("GET /v1/holds")["holds"]]

    write(site, f"{NAME} crashed", "oren")
    reason = f"{NAME} v. Bike Shop, witness {OTHER}"
    placed = site.officer.call(
        "POST /v1/holds", subject="oren", reason=f"{reason}, password: hunter2!x"
    )
    assert reasons() == [placed["reason"]]
    assert placed["reason"].startswith(reason)
    assert "hunter2" not in all_that_opens(site)
    assert files_holding(site.folder, "Bike Shop", OTHER) == []

    erase(site, None, OTHER)
    assert reasons()[0].startswith(f"{NAME} v. Bike Shop, witness {{{{ERASED}}}}")
    erase(site, "oren")
    lift(site, placed["id"])
    assert "bike shop" not in all_that_opens(site)
