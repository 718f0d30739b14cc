"""An action reaches the person who is meant, or is refused."""

import pytest

from memwarden.errors import Conflict, Invalid, NotFound
from tests.compliance.helpers import erase, hold, lift, read, write
from tests.compliance.test_requests import add, do, listed, now

GRETA, GRETAS, NAMESAKES = "Greta Lindqvist", "greta@example.org", "g.lindqvist@example.net"
PAUL, PAULS = "Paul Okafor", "paul@example.com"
BOTH_ROUTES = ("POST /v1/erasures", "POST /v1/exports")


def customer(site, subject, *identifiers, text="Has diabetes"):
    site.trusted.call("POST /v1/subjects", subject=subject, identifiers=list(identifiers))
    return write(site, text, subject)


def batch(site, *rows):
    answers = site.officer.call("POST /v1/requests/batch", requests=list(rows))["requests"]
    return [answer["added"] for answer in answers]


def test_a_subjects_identifiers_are_never_mere_mentions(site):
    own = customer(site, "u1", GRETA, GRETAS)
    mention = write(site, f"Write to {GRETAS}", "u2")
    typed = [GRETAS, GRETA, f"{GRETA}, {GRETAS}", f"{GRETA} <{GRETAS}>", f"{GRETA} / {GRETAS}"]
    for route in BOTH_ROUTES:
        for text in typed:
            for person in (
                {"identifiers": [text]},
                {"subject": text},
                {"subject": "u9", "identifiers": [text]},
            ):
                with pytest.raises(Conflict, match="memwarden find") as refusal:
                    site.officer.call(route, **person)
                assert "greta" not in str(refusal.value).lower() and "u1" not in str(refusal.value)
    request = add(site, "erasure", identifiers=[GRETAS])
    assert "mentions only" in erase(site, None, GRETAS, mentions_only=True)["headline"].lower()
    assert (read(site, own)["text"], read(site, mention)["text"]) == (
        "Has diabetes",
        "Write to {{ERASED}}",
    )
    assert now(site, request)["status"] == "open"
    with pytest.raises(Invalid, match="mentions_only"):
        erase(site, "u1", mentions_only=True)


def test_every_kind_of_request_stays_open_until_it_has_its_subject(site):
    customer(site, "u1", GRETA, GRETAS)
    correction = {"correction": {"wrong": "diabetes", "right": "asthma"}}
    for kind, fields in (
        ("access", {}),
        ("rectification", correction),
        ("restriction", {}),
        ("erasure", {}),
    ):
        request = add(site, kind, identifiers=[f"{GRETA} <{GRETAS}>"], reference="DSR-1")
        assert request["identifiers"] == [GRETA, GRETAS]
        for attempt in (fields, {"nothing_held": True}, {"subject": GRETAS, **fields}):
            with pytest.raises(Conflict):
                do(site, "fulfil", request, **attempt)
        with pytest.raises(NotFound):
            do(site, "fulfil", request, subject="u9", **fields)
        assert listed(site) == [request["id"]]
        answer = do(site, "fulfil", request, subject="u1", **fields)
        assert answer["request"]["status"] == "done"
        assert answer["request"]["subject"] == (None if kind == "erasure" else "u1")
    assert (answer["result"]["subject_found"], answer["result"]["reference"]) == (True, "DSR-1")


def test_whoever_only_has_the_identifiers_in_their_memories_is_offered(site):
    memory = write(site, f"{GRETA} wrote from {GRETAS}", "u1")
    preview = erase(site, None, GRETA, GRETAS, "nobody@example.org", dry_run=True)
    assert [(one["subject"], one["registered"]) for one in preview["people"]] == [("u1", False)]
    assert (
        "mentions only" in site.officer.call("POST /v1/exports", identifiers=[GRETAS])["notices"][0]
    )
    assert preview["unmatched"] == ["nobody@example.org"]
    for route in BOTH_ROUTES:
        for typed in (GRETAS, f"{GRETA}, {GRETAS}"):
            with pytest.raises(Conflict, match="someone's memories hold it"):
                site.officer.call(route, subject=typed)
    request = add(site, "erasure", identifiers=[GRETA, GRETAS, "nobody@example.org"])
    for unsettled in (add(site, "access", identifiers=[GRETA, GRETAS]), request):
        with pytest.raises(Conflict, match="may be the person's own"):
            do(site, "fulfil", unsettled)
        assert now(site, unsettled)["status"] == "open"
    answer = do(site, "fulfil", request, mentions_only=True)
    assert (answer["request"]["status"], answer["request"]["mentions_only"]) == ("done", True)
    assert answer["result"]["unmatched"] == [3]
    assert read(site, memory)["text"] == "{{ERASED}} wrote from {{ERASED}}"


def test_an_email_typed_as_the_id_is_looked_for_in_memories_about_nobody(site):
    write(site, f"Newsletter bounced for {GRETAS}")
    assert len(site.officer.call("POST /v1/exports", subject=GRETAS)["mentions"]) == 1
    with pytest.raises(Conflict):
        do(site, "fulfil", add(site, "access", GRETAS), nothing_held=True)


def test_an_id_with_another_customers_identifiers_is_refused(site):
    customer(site, "u1", GRETA, GRETAS)
    pauls = customer(site, "u2", PAUL, PAULS, text=f"Knows {GRETA}, {GRETAS}")
    for route, fields in (
        *((one, {}) for one in BOTH_ROUTES),
        ("POST /v1/requests", {"type": "access"}),
    ):
        for identifiers in ([GRETA, GRETAS], [GRETA], [PAUL, GRETAS]):
            with pytest.raises(
                Conflict, match=r"do not match: another subject has the (name|e-mail)"
            ):
                site.officer.call(route, subject="u2", identifiers=identifiers, **fields)
    for request in (add(site, "erasure", identifiers=[GRETA, GRETAS]), add(site, "erasure", "u1")):
        with pytest.raises(Conflict):
            do(site, "fulfil", request, subject="u2")
    assert GRETAS in read(site, pauls)["text"]


def test_a_wrong_id_is_noticed_where_nothing_is_registered(site):
    write(site, f"{GRETA} wrote from {GRETAS}", "u1")
    write(site, f"{PAUL} wrote from {PAULS}", "u2")
    write(site, "Likes tea", "u3")
    with pytest.raises(Conflict, match="do not match"):
        erase(site, "u2", GRETA, GRETAS)
    for subject in ("u1", "u3"):  # nothing speaks against u3, whom u1 may merely mention
        assert erase(site, subject, GRETA, GRETAS, dry_run=True)["subject_found"]


def test_a_namesake_is_told_apart_where_nothing_is_registered(site):
    write(site, f"{GRETA} wrote from {GRETAS}", "u1")
    write(site, f"{GRETA} wrote from {NAMESAKES}", "u2")
    write(site, f"{GRETA} likes tea", "u3")
    for kind in ("access", "erasure"):
        request = add(site, kind, identifiers=[GRETA, GRETAS])
        with pytest.raises(Conflict, match="another subject has the e-mail address"):
            do(site, "fulfil", request, subject="u2")
        assert now(site, request)["status"] == "open"
    for subject in ("u1", "u3"):  # u3 has no other address, so u1 may merely mention her
        assert erase(site, subject, GRETA, GRETAS, dry_run=True)["subject_found"]
    assert erase(site, "u2", GRETA, GRETAS, NAMESAKES, dry_run=True)["subject_found"]


def test_what_two_people_share_speaks_for_neither(site):
    customer(site, "u1", GRETA, "family@example.org")
    customer(site, "u2", PAUL, "family@example.org", text=f"Lives with {GRETA}")
    write(site, f"{GRETA} wrote from {NAMESAKES}", "u3")
    for route in BOTH_ROUTES:
        for subject, address in (("u2", "family@example.org"), ("u1", NAMESAKES)):
            with pytest.raises(Conflict, match="do not match"):
                site.officer.call(route, subject=subject, identifiers=[GRETA, address])
    for subject, address in (("u1", "family@example.org"), ("u3", NAMESAKES)):
        assert erase(site, subject, GRETA, address, dry_run=True)["subject_found"]


def test_a_hold_on_a_mistyped_id_is_refused(site):
    write(site, "Likes tea", "u1")
    with pytest.raises(Conflict, match="differs only in"):
        hold(site, "U1")
    assert site.officer.call("GET /v1/holds")["holds"] == []
    customer(site, "U1", PAUL)
    assert hold(site, "U1")


def test_a_namesake_keeps_her_memories_and_her_request(site):
    customer(site, "u1", GRETA, GRETAS)
    kept = customer(site, "u2", GRETA, NAMESAKES)
    write(site, f"{GRETA} likes tea", "u3")
    assert site.officer.call("POST /v1/exports", subject="u3", identifiers=[GRETA])["memories"]
    rows = [{"type": "erasure", "identifiers": one} for one in ([GRETA], [GRETA, NAMESAKES])]
    assert batch(site, *rows) == [True, True]
    hers = add(site, "erasure", identifiers=[GRETA, GRETAS])
    assert erase(site, "u1", GRETA, GRETAS)["status"] == "erased"
    assert now(site, hers)["status"] == "done"
    assert len(listed(site)) == 2 and read(site, kept)
    assert batch(site, *rows) == [False, False]


def test_a_hold_restriction_or_correction_on_a_name_offers_the_person(site):
    customer(site, "u1", GRETA, GRETAS)
    write(site, f"{PAUL} likes tea", "u2")
    actions = {
        "holds": {"reason": "A claim"},
        "restrictions": {},
        "rectifications": {"wrong": "a", "right": "b"},
    }
    for name in (GRETA, GRETAS, PAUL):
        for route, fields in actions.items():
            with pytest.raises(Conflict, match="not a subject's id"):
                site.officer.call(f"POST /v1/{route}", subject=name, **fields)
    assert site.officer.call("GET /v1/holds")["holds"] == []


def test_a_hold_that_was_placed_on_a_name_does_not_stand_in_for_the_person(site):
    hold(site, GRETA)
    customer(site, "u1", GRETA, GRETAS)
    with pytest.raises(Conflict, match="not a subject's id"):
        erase(site, GRETA)
    assert erase(site, "u1", GRETA)["status"] == "erased"


def test_a_placeholder_names_nobody(site):
    note = write(site, "Delivery date TBC, colour n/a", "u2")
    write(site, "Likes tea", "u1")
    for route, fields in (
        ("erasures", {}),
        ("requests", {"type": "erasure"}),
        ("holds", {"reason": "A claim"}),
    ):
        with pytest.raises(Invalid, match="placeholder"):
            site.officer.call(f"POST /v1/{route}", subject="n/a", **fields)
    assert add(site, "access", "n/a", identifiers=["TBC", PAULS])["subject"] is None
    assert erase(site, "u1", "TBC", "n/a")["status"] == "erased"
    assert read(site, note)["text"] == "Delivery date TBC, colour n/a"
    write(site, "Stored under a careless id", "unknown")
    assert erase(site, "unknown")["subject_found"]


def test_a_new_request_under_an_old_reference_is_never_dropped(site):
    customer(site, "u1", GRETA, GRETAS)
    customer(site, "u2", PAUL, PAULS)
    rows = [
        {"type": kind, "identifiers": [GRETA, GRETAS], "reference": "DSR-1"}
        for kind in ("access", "erasure")
    ]
    assert batch(site, *rows) == [True, True]
    for request_id, row in zip(listed(site), rows, strict=True):
        do(site, "fulfil", {"id": request_id}, subject="u1")
        assert batch(site, *rows) == [False, False]
        with pytest.raises(Conflict, match="reference is taken"):
            site.officer.call("POST /v1/requests", **row)
    for person in ({"subject": "u2"}, {"identifiers": [PAUL, PAULS]}):
        with pytest.raises(Conflict, match=r"requests\[1\]: That reference is taken"):
            batch(site, rows[0], {"type": "erasure", "reference": "DSR-1", **person})
    assert listed(site) == []


def test_the_preview_opens_with_the_requests_that_would_end(site):
    customer(site, "u1", GRETA, GRETAS)
    erasure, access = add(site, "erasure", "u1"), add(site, "access", identifiers=[GRETAS])
    add(site, "access", "u2")
    preview = erase(site, "u1", dry_run=True)
    assert next(iter(preview)) == "open_requests"
    assert [one["id"] for one in preview["open_requests"]] == [access["id"], erasure["id"]]


def test_twin_ids_stay_distinct_and_are_reported(site):
    twin = write(site, "Likes tea", "u7 ")
    write(site, "Likes coffee", "u7")
    assert erase(site, "u7", dry_run=True)["twins"] == ["u7 "]
    assert erase(site, "u7")["twins"] == 1
    request = add(site, "erasure", "U7")
    with pytest.raises(Conflict, match="differs only in"):
        do(site, "fulfil", request, nothing_held=True)
    assert read(site, twin)
    assert do(site, "fulfil", request, subject="u7 ")["request"]["status"] == "done"


def test_a_waiting_erasure_names_its_hold_and_its_request(site):
    write(site, "Likes tea", "u1")
    request, held = add(site, "erasure", "u1", reference="DSR-4"), hold(site, "u1")
    erase(site, "u1")
    [waiting] = site.officer.call("GET /v1/erasures")["erasures"]
    assert (waiting["holds"], waiting["request"], waiting["reference"]) == (
        [held],
        request["id"],
        "DSR-4",
    )
    assert now(site, request)["holds"] == [held]


def test_an_old_erasure_does_not_close_the_request_of_a_new_person_under_that_id(site):
    write(site, "They share a flat", "u1", "u2")
    held = hold(site, "u2")
    assert erase(site, "u1")["status"] == "held"
    write(site, "Likes tea", "u1")
    request = add(site, "erasure", "u1")
    lift(site, held)
    assert now(site, request)["status"] == "open"


def test_repeating_an_extension_does_not_extend_twice(site):
    request = add(site, "access", "u1")
    first, second = (
        do(site, "extend", request, reason="Many systems", extended_months=1) for _ in range(2)
    )
    assert first == second and first["deadline"] == "2026-09-01"


@pytest.mark.parametrize(
    "sentence",
    [
        f"Hello, I would like you to delete all data of {GRETA}, thank you",
        "bitte greta lindqvist löschen",
        f"Erase {GRETA}'s account",
        "Please call me back on 030 5550 1234 about it",
    ],
)
def test_a_pasted_sentence_is_checked_for_whom_it_names(site, sentence):
    customer(site, "u1", GRETA, GRETAS, "+49 30 55501234")
    customer(site, "u2", PAUL, PAULS)
    for route in BOTH_ROUTES:
        with pytest.raises(Conflict, match="do not match"):
            site.officer.call(route, subject="u2", identifiers=[sentence])
        with pytest.raises(Conflict, match="No subject was given"):
            site.officer.call(route, identifiers=[sentence])
    found = site.officer.find([sentence])
    assert [(one["subject"], one["own"]) for one in found["subjects"]] == [("u1", [sentence])]
    assert erase(site, "u1", sentence, dry_run=True)["subject_found"]


def test_whoever_else_a_sentence_names_is_not_cut(site):
    customer(site, "u1", GRETA)
    note = customer(site, "u2", PAUL, text=f"{PAUL} likes tea")
    erase(site, "u1", f"I am {GRETA} and was married to {PAUL}")
    assert read(site, note)["text"] == f"{PAUL} likes tea"


@pytest.mark.parametrize("name", [f"{GRETA},", "Lindqvist, Greta,", GRETA])
def test_a_name_is_parted_from_its_postal_address(site, name):
    address = "12 Mill Road, Leeds LS1 4AP"
    line = f"{name} {address}"
    customer(site, "u1", GRETA)
    customer(site, "u2", PAUL)
    [found] = site.officer.find([line])["subjects"]
    assert (found["subject"], found["registered"]) == ("u1", True)
    with pytest.raises(Conflict, match="do not match"):
        erase(site, "u2", line)
    assert erase(site, "u1", line, dry_run=True)["identifiers"][:2] == [name.rstrip(","), address]


def all_that_is_said(site, subject, *identifiers):
    """The notices of the export and the preview, and the statements of the receipt."""
    export = site.officer.call("POST /v1/exports", subject=subject, identifiers=list(identifiers))
    preview = erase(site, subject, *identifiers, dry_run=True)
    done = erase(site, subject, *identifiers)
    return [" ".join(lines) for lines in (export["notices"], preview["notices"], done["not_done"])]


def test_an_address_that_may_be_another_persons_is_noticed(site):
    customer(site, "u2", PAUL, PAULS)
    write(site, f"My address is {GRETAS}. I know {PAULS}", "u1")
    for said in all_that_is_said(site, "u2", PAULS, GRETAS):
        assert "may be someone else's, by position: 2." in said


def test_a_namesake_with_nothing_registered_is_noticed(site):
    customer(site, "u1", GRETA)
    customer(site, "u2", PAUL, text=f"Knows {GRETA}")
    write(site, f"My name is {GRETA}", "u3")
    assert [one["subject"] for one in erase(site, "u1", dry_run=True)["people"]] == ["u3"]
    assert all("no registered name: 1." in said for said in all_that_is_said(site, "u1"))
    assert not any("registered name" in said for said in all_that_is_said(site, "u2"))
