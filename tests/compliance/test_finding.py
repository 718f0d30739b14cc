import shutil
import unicodedata
from datetime import UTC, datetime

import pytest
from sqlalchemy import delete, select, update

from memwarden.errors import Conflict, Denied, Invalid, NotFound
from memwarden.gateway.actions.compliance import finding
from memwarden.keyvault import subjects as vault_subjects
from memwarden.keyvault.tables import PROFILE_INDEX, PROFILES
from tests.compliance.helpers import erase, hold, write
from tests.support.gateway import Clock, Site, files_holding
from tests.support.servers import ROOT

HANNAH = ["Hannah Novak", "hannah.novak@example.org", "+49 30 5550 1234"]
HOLDER = """
version: 1
roles: {counsel: {}}
rules: [{id: holds, roles: [counsel], operations: [hold]}]
"""


def register(site, subject, *identifiers):
    return site.officer.call("POST /v1/subjects", subject=subject, identifiers=list(identifiers))


def find(site, *identifiers):
    return site.officer.call("POST /v1/subjects/find", identifiers=list(identifiers))


def who(site, *identifiers):
    return [(row["subject"], row["registered"]) for row in find(site, *identifiers)["subjects"]]


def change(site, subject, **fields):
    return site.officer.call("POST /v1/subjects/identifiers", subject=subject, **fields)


def listed(site, subject):
    return site.officer.call("GET /v1/subjects/identifiers", subject=subject)["identifiers"]


def test_a_registered_person_is_found_in_any_spelling(site):
    register(site, "u1", *HANNAH, "12 Mill Road, Leeds", "KD-2024/117")
    register(site, "u2", "Jürgen Müller", "김민수", "山田 太郎", "Ζωή Παππάς", "(415) 555-0134")
    spellings = {
        "u1": [
            *("HANNAH NOVAK", "Novak, Hannah", "novak hannah", "Dr. Hannah  Novák", "U1", " u1 "),
            *("mailto:Hannah.Novak@Example.org", "H. N. <hannah.novak@example.org>"),
            *("030 / 55501234", "0049-30-55501234", "+49 (0)30 5550 1234", "493055501234"),
            *("12 mill road leeds", "kd 2024 117"),
        ],
        "u2": [
            *(unicodedata.normalize("NFD", "Müller, Jürgen"), "Juergen Mueller", "Jurgen Muller"),
            *(
                "김 민수",
                unicodedata.normalize("NFD", "김민수"),
                "山田太郎",
                "太郎 山田",
                "ΖΩΗ ΠΑΠΠΑΣ",
            ),
            "+1 415 555 0134",
        ],
    }
    for subject, typed in spellings.items():
        for one in typed:
            assert who(site, one) == [(subject, True)], one
    for stranger in ("Hannah Berg", "+44 30 5550 1234", "hannah.novak@example.com", "u-1"):
        found = find(site, stranger)
        assert (found["subjects"], found["unmatched"], found["more"]) == ([], [stranger], False)


def test_a_part_of_a_name_offers_the_person_without_claiming_them(site):
    register(site, "u1", "Hannah Maria Novak")
    register(site, "u2", "Greta", "Lund")
    assert who(site, "Novak") == who(site, "Hannah Novak") == [("u1", False)]
    assert who(site, "Greta Lund") == [("u2", False)]
    assert who(site, "Hannah Maria Berg") == []


def test_an_id_is_found_whatever_it_looks_like(site):
    for subject in ("7", "n/a", "a1;b1", "auth0|5f7c", "shop/ann@example.org", "bo@example.org"):
        register(site, subject)
        assert who(site, subject) == [(subject, True)]
    assert who(site, "Bo Ek <BO@example.org>") == [("bo@example.org", True)]


def test_namesakes_can_be_told_apart_and_the_best_match_comes_first(site):
    register(site, "a", "Hannah Novak", "other@example.org")
    register(site, "b", *HANNAH)
    write(site, "Has diabetes", "b")
    site.clock.advance(days=2)
    write(site, "Likes tea", "b")
    write(site, "Her sister Hannah Novak called from sis@example.org", "c")
    write(site, "Hannah Berg had lunch with Peter Novak", "d")
    found = find(site, "Hannah Novak, hannah.novak@example.org", "nobody@example.org")
    best, namesake, sister = found["subjects"]
    assert (best["subject"], best["own"], best["identifiers"]) == ("b", HANNAH[:2], HANNAH)
    assert (best["memories"], best["first_seen"][:10], best["last_seen"][:10]) == (
        2,
        "2026-07-01",
        "2026-07-03",
    )
    assert (namesake["subject"], namesake["matched"], namesake["memories"]) == ("a", HANNAH[:1], 0)
    assert (sister["subject"], sister["registered"], sister["own"]) == ("c", False, [])
    assert "sis@example.org" in sister["values"]
    assert found["unmatched"] == ["nobody@example.org"]


def test_someone_who_was_never_registered_is_found_by_their_memories(site):
    write(site, "I am Jürgen Müller, write to jm@example.org or call +49 30 5550 1234", "u1")
    for typed in ("mueller, juergen", "JM@example.org", "030/55501234"):
        assert who(site, typed) == [("u1", False)], typed
    assert who(site, "+44 30 5550 1234") == []


def test_a_crowd_of_namesakes_does_not_hide_the_one_with_the_address(site, monkeypatch):
    monkeypatch.setattr(finding, "MOST_PEOPLE", 2)
    monkeypatch.setattr(finding, "_MOST_CANDIDATES", 3)
    for number in range(8):
        register(site, f"u{number}", "Hannah Novak", f"h{number}@example.org")
    found = find(site, "Hannah Novak", "h7@example.org")
    assert found["more"] and len(found["subjects"]) == 2
    assert found["subjects"][0]["own"] == ["Hannah Novak", "h7@example.org"]
    register(site, "z", "z@example.org")
    assert who(site, "Hannah Novak", "z@example.org")[0] == ("z", True)


def test_twin_ids_stay_distinct_and_are_reported(site):
    composed, decomposed = (unicodedata.normalize(form, "zoë") for form in ("NFC", "NFD"))
    for subject in (composed, decomposed, "zoe", "u7", "u7 ", "U7"):
        register(site, subject)
    rows = find(site, "u7")["subjects"]
    assert (rows[0]["subject"], rows[0]["twins"], len(rows)) == ("u7", ["U7", "u7 "], 3)
    assert find(site, composed)["subjects"][0]["twins"] == [decomposed]


def test_a_look_up_is_decided_and_audited_without_what_was_typed(site):
    register(site, "u1", *HANNAH)
    for refused in (site.agent, site.client("compliance", subject="u1")):
        with pytest.raises(Denied):
            refused.call("POST /v1/subjects/find", identifiers=HANNAH)
    site.officer.call(
        "POST /v1/subjects/find", identifiers=HANNAH, justification="Letter of hannah novak"
    )
    [entry] = [
        one for one in site.entries() if one["action"] == "find_subjects" and one["result_count"]
    ]
    assert (
        entry["operation"] != "erase" and entry["result_count"] == 1 and len(entry["subjects"]) == 1
    )
    assert "novak" not in str(entry).lower()
    assert not files_holding(site.folder, "novak", "Novak", "55501234")
    with pytest.raises(Invalid, match="nothing to look for"):
        find(site, "n/a", " ")


def test_without_the_export_right_no_other_identifier_is_shown(site):
    register(site, "u1", *HANNAH)
    write(site, "Write to private@example.org", "u1")
    site.apply_policy(HOLDER)
    counsel = site.client("counsel")
    [row] = counsel.call("POST /v1/subjects/find", identifiers=["Hannah Novak"])["subjects"]
    assert (row["subject"], row["identifiers"], row["values"]) == ("u1", [], [])
    with pytest.raises(Denied):
        counsel.call("GET /v1/subjects/identifiers", subject="u1")
    with pytest.raises(Denied):
        counsel.call("POST /v1/subjects/identifiers", subject="u1", remove=HANNAH[:1])


def test_whoever_is_shown_values_is_a_reader_and_the_person_sees_a_look_up(site):
    memory_id = write(site, "Write to jm@example.org", "u1")
    assert find(site, "u1")["subjects"][0]["values"] == ["jm@example.org"]
    [entry] = [one for one in site.entries() if one["action"] == "find_subjects"]
    assert entry["memory_ids"] == [memory_id]
    page = site.officer.call("POST /v1/exports", subject="u1", format="html")
    assert "Looked you up" in page


def test_an_erased_person_leaves_the_index(site):
    register(site, "u1", *HANNAH)
    assert site.services.vault.database.all(select(PROFILE_INDEX))
    erase(site, "u1")
    assert who(site, *HANNAH, "u1") == []
    assert site.services.vault.database.all(select(PROFILE_INDEX)) == []


def test_people_that_the_first_release_stored_are_found(tmp_path):
    shutil.unpack_archive(ROOT / "tests" / "frozen" / "format-1" / "installation.zip", tmp_path)
    site = Site(tmp_path / "data", Clock(datetime(2026, 7, 1, 12, 5, tzinfo=UTC)))
    register(site, "U1")
    assert find(site, "U1")["subjects"][0]["twins"] == ["u1"]
    assert "u1" in dict(who(site, "Ferris, Nadia"))
    site.close()


def test_indexing_resumes_and_a_look_up_never_answers_from_half_an_index(site, monkeypatch):
    monkeypatch.setattr(vault_subjects, "INDEXED_AT_ONCE", 2)
    vault = site.services.vault
    for subject in vault.subjects.ensure([f"u{number}" for number in range(5)]).values():
        vault.subjects.register(
            subject, ["Hannah Novak <h@example.org>"]
        )  # unsplit, as once stored
    vault.database.write(
        lambda tx: [tx.run(delete(PROFILE_INDEX)), tx.run(update(PROFILES).values(indexed=0))]
    )
    assert vault.subjects.index_some(1)
    site.restart()
    assert sorted(site.services.vault.database.column(select(PROFILES.c.indexed))) == [
        0,
        0,
        0,
        1,
        1,
    ]
    assert who(site, "h@example.org") == [(f"u{number}", True) for number in range(5)]


def test_a_rotation_blinds_the_index_anew(site, cli):
    register(site, "u1", *HANNAH)
    digests = select(PROFILE_INDEX.c.digest)
    before = set(site.services.vault.database.column(digests))
    assert cli("vault", "rotate", "--data", site.folder)[0] == 0
    assert before.isdisjoint(site.services.vault.database.column(digests))
    assert who(site, "Hannah Novak") == [("u1", True)]


def test_registering_splits_and_drops_placeholders(site):
    assert register(site, "u1", "Hannah Novak <hannah.novak@example.org>", "n/a", "TBC") == {
        "identifiers": 2
    }
    assert listed(site, "u1") == HANNAH[:2]


def test_identifiers_can_be_corrected_and_removed(site):
    register(site, "u1", "Per Lindqvist", "per@example.org", "gold plan")
    changed = change(site, "u1", remove=["per lindqvist", "gold plan"], add=["Per Lindquist"])
    assert changed["identifiers"] == listed(site, "u1") == ["per@example.org", "Per Lindquist"]
    assert who(site, "Per Lindqvist", "gold plan") == []
    assert who(site, "Per Lindquist") == [("u1", True)]

    with pytest.raises(Invalid, match="Identifier 2"):
        change(site, "u1", remove=["per@example.org", "never given"], add=["New Name"])
    with pytest.raises(NotFound):
        change(site, "nobody", add=["New Name"])
    with pytest.raises(Denied):
        site.agent.call("POST /v1/subjects/identifiers", subject="u1", remove=["per@example.org"])
    hold(site, "u1")
    with pytest.raises(Conflict, match="legal hold"):
        change(site, "u1", remove=["per@example.org"])
    assert listed(site, "u1") == changed["identifiers"]


def test_finding_and_indexing_work_on_postgresql(tmp_path, postgres):
    site = Site(
        tmp_path / "data", database_url=postgres.new_database(), vault_url=postgres.new_database()
    )
    register(site, "u1", *HANNAH)
    write(site, "Has diabetes", "u1")
    write(site, "Her sister Hannah Novak called", "u2")
    site.services.vault.database.write(lambda tx: tx.run(update(PROFILES).values(indexed=0)))
    rows = find(site, "Novak, Hannah")["subjects"]
    assert [(row["subject"], row["registered"], row["memories"]) for row in rows] == [
        ("u1", True, 1),
        ("u2", False, 1),
    ]
    site.close()
