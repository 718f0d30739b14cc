"""What an action cannot cover, or a restore cannot repeat, is said in its answer."""

import pytest

from memwarden.gateway.doors.cli._officer import preview_text
from memwarden.gateway.integrations.langgraph import MemwardenStore
from tests.compliance.helpers import erase, read, write
from tests.custody import support as s


def register(site, subject, *identifiers):
    site.trusted.call("POST /v1/subjects", subject=subject, identifiers=list(identifiers))


def notices(site, subject):
    answers = [
        site.officer.call("POST /v1/holds", subject=subject, reason="Case 12"),
        site.officer.call("POST /v1/restrictions", subject=subject),
        site.officer.call("POST /v1/exports", subject=subject),
    ]
    return [" ".join(answer["notices"]) for answer in answers]


def test_a_twin_that_is_not_covered_is_reported(site):
    write(site, "Likes tea", "u7")
    write(site, "Likes coffee", "U7")
    write(site, "Likes rice", "u8")
    assert all("nearly the same id" in said for said in notices(site, "U7"))
    assert not any("nearly the same id" in said for said in notices(site, "u8"))


@pytest.mark.filterwarnings("ignore:.*last part of a namespace")
@pytest.mark.parametrize("namespace", [("u77", "memories"), ("acme9", "u77", "memories")])
def test_langgraph_items_under_another_subject_are_reported(site, namespace):
    MemwardenStore(site.trusted).put(namespace, "food", {"likes": "soup"})
    assert all("not covered: 1." in said for said in notices(site, "u77"))
    assert not any("LangGraph" in said for said in notices(site, "u78"))


@pytest.mark.parametrize("phrase", ["goldener Tarif", "offre Découverte"])
def test_a_registered_phrase_in_another_language_is_left(site, phrase):
    register(site, "u1", phrase, "van Houweling", "oren tavish")
    note = write(site, f"{phrase}: van Houweling, oren tavish", "u2")
    assert erase(site, "u1")["ordinary_left"] == 1
    assert read(site, note)["text"] == phrase + ": {{ERASED}}, {{ERASED}}"


def test_a_restore_names_those_whose_identifiers_it_puts_back(site):
    for subject in ("u1", "u2", "u3", "u4"):
        register(site, subject, "Per Lindqvist")
    backup = s.backup(site)
    for subject in ("u1", "u3"):
        site.officer.call(
            "POST /v1/subjects/identifiers", subject=subject, remove=["Per Lindqvist"]
        )
    site.officer.call("POST /v1/rectifications", subject="u2", wrong="Lindqvist", right="Lindquist")
    erase(site, "u3")
    assert s.restore_site(site, backup)["identifiers_to_correct"] == ["u1", "u2"]


def test_a_restore_names_a_memory_that_it_had_to_shred_whole(site):
    resealed = write(site, "The hamster88 order is late. Ask Oren Tavish", "u2")
    register(site, "u1", "hamster88")
    write(site, "Met Oren Tavish", "u2")
    backup = s.backup(site)
    site.trusted.call("PATCH /v1/memories/{id}", id=resealed, subjects=["u1", "u2"])
    erase(site, None, "Oren Tavish")
    assert s.restore_site(site, backup)["shredded_whole"] == [resealed]


def test_a_preview_warns_that_a_name_without_spaces_may_be_part_of_another(site):
    write(site, "张三丰来了, says Oren Tavish", "u2")
    assert "longer name" in erase(site, None, "张三", dry_run=True)["notices"][0]
    assert erase(site, None, "Oren Tavish", dry_run=True)["notices"] == []


def test_a_preview_that_finds_nothing_still_offers_close_spellings(site):
    write(site, "Jonas Weigelt called", "u2")
    preview = erase(site, None, "Jonas Weigel", dry_run=True)
    assert preview["status"] == "not_found"
    assert "Jonas Weigelt" in preview_text(preview)
