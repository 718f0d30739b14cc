"""What an erasure cuts from other people's text, what it leaves, and what it says of that."""

import json

import pytest

from memwarden.gateway.actions.compliance import erasure_worker
from memwarden.gateway.offline import verify_receipt
from memwarden.redaction import Span
from tests.compliance.helpers import (
    all_that_opens,
    assert_hidden,
    counts,
    erase,
    hold,
    lift,
    read,
    receipt,
    update,
    write,
    write_undetected,
)


def register(site, subject, *identifiers):
    site.trusted.call("POST /v1/subjects", subject=subject, identifiers=list(identifiers))


def values(rows):
    return [row["value"] for row in rows]


@pytest.mark.parametrize(
    ("name", "text", "gone"),
    [
        ("김민수", "어제 김민수가 전화했습니다", "김민수"),
        ("Jonas Weigel", "Jonas Weigels Auto ist rot", "weigel"),
        ("Jan Kowalski", "To jest list od Jana Kowalskiego", "kowalsk"),
        ("Иван Петров", "Мы звонили Ивану Петрову", "петров"),
    ],
)
def test_a_name_is_cut_with_its_ending(site, monkeypatch, name, text, gone):
    register(site, "u1", name)
    notes = [write(site, text, "u2"), write_undetected(site, monkeypatch, text, "u3")]
    assert erase(site, "u1", dry_run=True)["mentioned_in"] == sorted(notes)
    assert len(site.officer.call("POST /v1/exports", subject="u1")["mentions"]) == 2
    erase(site, "u1")
    assert all("{{ERASED}}" in read(site, note)["text"] for note in notes)
    assert gone not in all_that_opens(site)


def test_what_is_close_is_shown_and_cut_only_once_it_is_given(site):
    register(site, "u1", "Jonas Weigel")
    longer = write(site, "Jonas Weigelt called", "u2")
    typo = write(site, "Jonas Weigle called", "u2")
    assert values(erase(site, "u1", dry_run=True)["close"]) == ["Jonas Weigelt", "Jonas Weigle"]
    assert values(erase(site, "u1", "Jonas Weigle", dry_run=True)["close"]) == ["Jonas Weigelt"]
    erase(site, "u1", "Jonas Weigle")
    assert read(site, longer)["text"] == "Jonas Weigelt called"
    assert read(site, typo)["text"] == "{{ERASED}} called"


def test_another_customers_name_is_no_ending(site):
    register(site, "u1", "Александр Иванов")
    register(site, "u2", "Александра Иванова")
    note = write(site, "Александра Иванова звонила", "u3")
    erase(site, "u1")
    assert read(site, note)["text"] == "Александра Иванова звонила"


def test_a_namesake_keeps_the_name_in_their_own_memories(site):
    register(site, "u1", "Hannah Novak", "hannah@example.org")
    register(site, "u2", "Hannah Novak")
    theirs = write(site, "Hannah Novak knows hannah@example.org", "u2")
    done = erase(site, "u1")
    assert read(site, theirs)["text"] == "Hannah Novak knows {{ERASED}}"
    assert any("registered too. Memories: 1" in line for line in done["not_done"])


@pytest.mark.parametrize("words", ["gold plan", "Gold Plan", "Premium", "tier 2", "TBC"])
def test_ordinary_words_that_an_agent_registered_are_left(site, words):
    register(site, "u1", "Mark Brown")
    subject = site.services.vault.subjects.find(["u1"])["u1"]
    site.services.vault.subjects.register(subject, [words])  # the route drops a placeholder
    note = write(site, f"Asked about {words} for Mark Brown", "u2")
    assert erase(site, "u1", dry_run=True)["ordinary"] == [{"value": words, "memories": 1}]
    done = erase(site, "u1")
    assert read(site, note)["text"] == f"Asked about {words} for {{{{ERASED}}}}"
    assert done["ordinary_left"] == 1
    assert any("ordinary words" in line for line in done["not_done"])


@pytest.mark.parametrize(
    "words", ["goldener tarif", "gouden klant", "Carte cadeau", "karta stałego klienta"]
)
def test_a_foreign_phrase_is_left_even_if_the_detector_takes_it_for_a_name(
    site, monkeypatch, words
):
    register(site, "u1", "Mark Brown", words)
    note = write(site, f"Frage: {words}", "u2")
    monkeypatch.setattr(
        site.services.models.detector,
        "find",
        lambda texts, *_, **__: [[Span(0, len(text), "PERSON")] for text in texts],
    )
    assert erase(site, "u1")["ordinary_left"] == 1
    assert read(site, note)["text"] == f"Frage: {words}"


def test_a_name_in_lower_case_is_cut_if_their_address_or_a_memory_bears_it_out(site):
    register(site, "u1", "oren tavish", "o.tavish@example.org")
    register(site, "u2", "hannah novak")
    write(site, "Hannah Novak likes tea", "u2")
    note = write(site, "oren tavish met hannah novak", "u3")
    assert [erase(site, one)["ordinary_left"] for one in ("u1", "u2")] == [0, 0]
    assert read(site, note)["text"] == "{{ERASED}} met {{ERASED}}"


@pytest.mark.parametrize("place", ["Leeds", "LS2 7EW", "Leeds LS2 7EW", "10115 Berlin", "Berlin"])
@pytest.mark.parametrize("is_given", [False, True])
def test_a_bare_place_stays_in_other_peoples_addresses(site, place, is_given):
    register(site, "u1", "Oren Tavish", "12 Mill Road", *[place] * (not is_given))
    theirs = "Lives at 4 Park Lane, Leeds LS2 7EW. Works at Gartenstraße 9, 10115 Berlin. Knows "
    note = write(site, theirs + "Oren Tavish. Send it to 12 Mill Road, Leeds", "u2")
    given = [place] * is_given
    export = site.officer.call("POST /v1/exports", subject="u1", identifiers=given)
    assert "Park Lane" not in str(export) and "Gartenstraße" not in str(export)
    preview = erase(site, "u1", *given, dry_run=True)
    assert preview["ordinary"] or any("is a place" in line for line in preview["notices"])
    done = erase(site, "u1", *given)
    assert read(site, note)["text"] == theirs + "{{ERASED}}. Send it to {{ERASED}}"
    assert any(" place" in line for line in done["not_done"])


def test_a_registered_town_stays_everywhere_until_it_is_erased_by_itself(site, monkeypatch):
    register(site, "u1", "Oren Tavish", "Leeds")
    address = write(site, "Lives at 4 Park Lane, Leeds", "u2")
    note = write_undetected(site, monkeypatch, "Moved to Leeds", "u3")
    assert erase(site, "u1")["ordinary_left"] == 1
    assert read(site, note)["text"] == "Moved to Leeds"
    erase(site, None, "Leeds")
    assert all("Leeds" not in read(site, one)["text"] for one in (address, note))


def test_ordinary_words_are_cut_if_the_officer_gives_them(site):
    register(site, "u1", "gold plan")
    note = write(site, "Asked about the gold plan", "u2")
    assert erase(site, "u1", "gold plan")["ordinary_left"] == 0
    assert read(site, note)["text"] == "Asked about the {{ERASED}}"


def test_the_headline_says_whose_memories_went(site):
    write(site, "Met Oren Tavish", "u2")
    write(site, "Likes tea", "u1")
    receipts = [erase(site, None, "Oren Tavish"), erase(site, "u1"), erase(site, "u9")]
    assert [one["headline"] for one in receipts] == [
        "Erased mentions only: nobody's own memories were erased.",
        "The person's memories were erased.",
        "Nothing was erased.",
    ]
    for one in receipts:
        assert verify_receipt(json.dumps(one), site.services.signer.verifier_key) == one


def put(site, *namespace):
    """An item as the LangGraph store writes it when it has no mapping."""
    fields = {"kind": "semantic", "task": json.dumps(namespace), "metadata": {"langgraph": 1}}
    return write(site, "food: soup", namespace[-1], **fields)


def test_items_with_the_id_in_their_namespace_are_erased(site):
    theirs, other = put(site, "u77", "memories"), put(site, "u7", "memories")
    assert erase(site, "u77", dry_run=True)["namespaced"] == {"erased": [theirs], "left": []}
    done = erase(site, "u77")
    assert (done["status"], counts(done)) == ("erased", {"semantic": 1})
    assert "mentions only" not in done["headline"]
    assert_hidden(site, theirs)
    assert read(site, other)


@pytest.mark.parametrize("namespace", [("u77", "u42"), ("u77", "u42", "memories")])
def test_items_that_may_be_someone_elses_are_named(site, namespace):
    item = put(site, *namespace)
    done = erase(site, "u77")
    assert [one["memory_id"] for one in done["left"]] == [item]
    assert "LangGraph" in done["headline"]
    assert read(site, item)


def test_an_item_under_a_hold_waits(site):
    item = put(site, "u77", "memories")
    placed = hold(site, "memories")
    begun = erase(site, "u77")
    assert (begun["status"], [one["memory_id"] for one in begun["kept"]]) == ("held", [item])
    lift(site, placed)
    assert counts(receipt(site, begun, wait=30)) == {"semantic": 1}


def test_a_memory_that_gains_a_subject_is_redacted_in_every_version(site):
    register(site, "u1", "hamster88")
    memory = write(site, "the hamster88 order is late", "u2")
    update(site, memory, text="the hamster88 order came")
    assert all("hamster88" in one.text for one in site.trusted.history(memory).memories)
    update(site, memory, subjects=["u1", "u2"])
    versions = site.trusted.history(memory).memories
    assert len(versions) == 3
    assert not any("hamster88" in one.text for one in versions)
    revealed = site.trusted.history(memory, reveal=True).memories
    assert "the hamster88 order is late" in [one.text for one in revealed]


def test_no_audit_entry_links_the_erasures_that_share_a_sweep(site, monkeypatch):
    monkeypatch.setattr(erasure_worker, "TURN_SECONDS", 3600)  # or a slow machine sweeps early
    for subject in ("u1", "u2"):
        write(site, "Likes tea", subject)
    begun = [erase(site, "u1", "Oren Tavish", wait=0), erase(site, "u2", "Ilse Varga", wait=0)]
    erasure_worker.finish_erasures(site.services)
    entries = site.entries(operation="erase")
    assert any(entry["facts"].get("shared_by") == 2 for entry in entries)
    for entry in entries:
        assert len(entry["subjects"]) < 2
        assert not all(one["id"] in json.dumps(entry) for one in begun)


def rectify(site, wrong, right, **fields):
    return site.officer.call(
        "POST /v1/rectifications", subject="u1", wrong=wrong, right=right, **fields
    )


def registered(site):
    return set(site.officer.call("GET /v1/subjects/identifiers", subject="u1")["identifiers"])


def test_correcting_a_name_shows_each_change_and_leaves_the_address(site):
    register(site, "u1", "Per Lindqvist", "per.lindqvist@example.org")
    memory = write(site, "Per Lindqvist is at per.lindqvist@example.org", "u1")
    shown = rectify(site, "Lindqvist", "Lindquist", dry_run=True)
    assert [(one["after"], one["applied"]) for one in shown["changes"]] == [
        ("Per Lindquist is at per.lindqvist@example.org", True),
        ("Per Lindqvist is at per.Lindquist@example.org", False),
    ]
    assert shown["identifiers"] == [{"before": "Per Lindqvist", "after": "Per Lindquist"}]
    assert "Per Lindqvist" in registered(site)

    assert rectify(site, "Lindqvist", "Lindquist")["changes"] == shown["changes"]
    assert read(site, memory)["text"] == "Per Lindquist is at per.lindqvist@example.org"
    assert registered(site) == {"Per Lindquist", "per.lindqvist@example.org"}

    rectify(site, "per.lindqvist@example.org", "per@example.org")
    assert read(site, memory)["text"] == "Per Lindquist is at per@example.org"
    assert registered(site) == {"Per Lindquist", "per@example.org"}


@pytest.mark.parametrize(
    ("wrong", "text", "after"),
    [
        ("Müller", "Mueller, MÜLLER, Mu\u0308ller, Müllers", "X, X, X, Müllers"),
        ("Hauptstrasse", "Hauptstraße or HAUPTSTRASSE", "X or X"),
        ("Groß", "Gross, not Grosser", "X, not Grosser"),
        ("Anna", "Anna's, Anna-Lena, Eva-Anna, d'Anna", "X's, Anna-Lena, Eva-Anna, d'X"),
        ("Brien", "O'Brien and Brien", "O'Brien and X"),
        ("Rene", "Rene\u0301 and Rene", "Rene\u0301 and X"),
        ("राम", "रामायण, राम", "रामायण, X"),
        ("アン", "アンナとアン", "アンナとX"),
    ],
)
def test_a_correction_takes_every_spelling_and_only_whole_words(site, wrong, text, after):
    memory = write(site, text, "u1")
    rectify(site, wrong, "X")
    assert read(site, memory)["text"] == after


def test_a_correction_shows_the_compounds_it_leaves_and_is_not_applied_twice(site):
    memory = write(site, "Anna met Anna-Lena", "u1")
    changes = rectify(site, "Anna", "Anna Maria")["changes"]
    assert [one["applied"] for one in changes] == [True, False]
    assert rectify(site, "Anna", "Anna Maria")["status"] == "not_found"
    assert read(site, memory)["text"] == "Anna Maria met Anna-Lena"


def test_under_a_hold_the_wrong_identifier_stays_beside_the_right_one(site):
    register(site, "u1", "Per Lindqvist")
    hold(site, "u1")
    assert rectify(site, "Lindqvist", "Lindquist")["status"] == "rectified"
    assert registered(site) == {"Per Lindqvist", "Per Lindquist"}


def test_a_change_is_shown_between_whole_words(site):
    write(
        site, "Drinks a lot of green tea, and was referred by someone@example.com last week", "u1"
    )
    change = rectify(site, "green", "black", dry_run=True)["changes"][0]
    assert change["after"] == "Drinks a lot of black tea, and was referred by …"


def test_a_receipt_reports_twins_and_what_matched_nothing(site, monkeypatch):
    for subject in ("u7", "U7"):
        write(site, "Likes tea", subject)
    write_undetected(site, monkeypatch, "Jonas Weigels Auto", "u2")
    site.officer.call("POST /v1/requests", type="erasure", subject="u7", reference="DSR-17")
    done = erase(site, "u7", "Jonas Weigel", "nobody@example.org")
    assert (done["twins"], done["unmatched"], done["reference"]) == (1, [2], "DSR-17")
    assert "nearly the same id" in done["headline"]
