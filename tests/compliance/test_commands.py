"""The officer's whole job on the command line, from a name and an e-mail address alone."""

import json

import pytest
from openpyxl import Workbook

from memwarden.gateway.doors.cli import _people

NAME, EMAIL = "Hannah Novak", "hannah.novak@example.com"
SENDER = f"{NAME} <{EMAIL}>"


@pytest.fixture
def run(site, cli):
    """Hannah is u1, her namesake is u2, and u3 knows her."""
    for subject, address in (("u1", EMAIL), ("u2", "hn@example.org")):
        site.trusted.call("POST /v1/subjects", subject=subject, identifiers=[NAME, address])
    site.trusted.remember("Rides to Ghent with Peter Lang, peter@example.net", subjects=["u1"])
    site.trusted.remember("Likes jazz", subjects=["u2"])
    site.trusted.remember(f"Was referred by {EMAIL}", subjects=["u3"])

    def run(*arguments, code=0, **options):
        result = cli(*arguments, "--data", site.folder, **options)
        assert result[0] == code, result
        return result[1:]

    return run


@pytest.fixture
def terminal(monkeypatch):
    monkeypatch.setattr(_people, "is_interactive", lambda arguments: not vars(arguments).get("yes"))


def texts(site, subject):
    listed = site.trusted.call("POST /v1/memories/list", subject=subject, reveal=True)
    return [memory["text"] for memory in listed["memories"]]


def add(run, request_type):
    return json.loads(run("request", "add", request_type, "--identifier", SENDER, "--json")[0])[
        "id"
    ]


def test_a_script_finds_exports_and_erases_the_right_person(site, run):
    access, erasure = add(run, "access"), add(run, "erasure")
    for request in (access, erasure):
        _, refusal = run("request", "fulfil", request, "--yes", code=1)
        assert all(step in refusal for step in ("memwarden find", "--subject", "--mentions-only"))
    assert "hn@example.org" in run("find", NAME)[0]
    subject = json.loads(run("find", SENDER, "--json")[0])["subjects"][0]["subject"]
    assert "do not match" in run("request", "fulfil", erasure, "--subject", "u2", "-y", code=1)[1]
    _, preview = run("request", "fulfil", erasure, "--subject", subject, stdin="n\n", code=1)
    assert "also asked for access" in preview and access in preview and erasure not in preview

    page, notices = run("request", "fulfil", access, "--subject", subject, "--html")
    assert "Rides to Ghent" in page and "peter@example.net" not in page and "controller_" in notices
    receipt, summary = run("request", "fulfil", erasure, "--subject", subject, "--yes")
    assert json.loads(receipt)["headline"] in summary
    assert (texts(site, "u1"), texts(site, "u2")) == ([], ["Likes jazz"])
    assert texts(site, "u3") == ["Was referred by {{ERASED}}"]
    assert "There are none" in run("request", "list")[0]
    run("find", EMAIL, code=1)


def test_a_terminal_offers_the_person(site, run, terminal):
    assert "Nobody was chosen" in run("erase", SENDER, stdin="\n", code=1)[1]
    hold = json.loads(run("hold", "place", EMAIL, "--reason", "A claim", "--json", stdin="1\n")[0])
    assert (hold["subject"], hold["memories"]) == ("u1", 1)
    run("hold", "lift", hold["id"], "--yes")
    assert "->" in run("rectify", SENDER, "--wrong", "Ghent", "--right", "Lyon", stdin="1\ny\n")[1]
    export, _ = run("export", SENDER, "--others", "mask", stdin="9\n1\n")
    assert "Lyon" in export and "peter@example.net" not in export
    run("request", "fulfil", add(run, "restriction"), stdin="1\n")
    assert "u1" in run("restriction", "list")[0]
    receipt, asked = run("request", "fulfil", add(run, "erasure"), stdin="1\ny\n")
    assert "hn@example.org" in asked and json.loads(receipt)["subject_found"]
    assert texts(site, "u2") == ["Likes jazz"]
    run("find", EMAIL, code=1)


def test_only_mentions_are_erased_when_the_officer_says_so(site, run):
    run("erase", "--identifier", EMAIL, stdin="y\n", code=1)
    _, said = run("erase", "--identifier", EMAIL, "--mentions-only", stdin="y\n")
    assert "only these mentions" in said and "mentions only" in said and "u1" in said
    assert texts(site, "u1") and texts(site, "u3") == ["Was referred by {{ERASED}}"]


def test_a_preview_shows_twins_and_what_matched_nothing(site, run):
    site.trusted.remember("Likes tea", subjects=["u1 "])
    preview, _ = run("erase", "u1", "--identifier", "nobody@example.com", "--dry-run")
    assert "'u1 '" in preview and "check the spelling: nobody@example.com" in preview


def test_identifiers_are_listed_corrected_and_removed(run):
    run("identifiers", "correct", "u1", "--wrong", NAME, "--right", "Hanna Nowak")
    run("identifiers", "add", "u1", "+1 415 555 0134")
    run("identifiers", "remove", "u1", EMAIL, code=1)
    run("identifiers", "remove", "u1", EMAIL, "--yes")
    listed, _ = run("identifiers", "list", "u1")
    assert sorted(listed.splitlines()) == ["+1 415 555 0134", "Hanna Nowak"]


def test_a_workbook_of_requests_leaves_open_whatever_is_in_doubt(site, run, terminal, tmp_path):
    book, file = Workbook(), tmp_path / "requests.xlsx"
    book.active.append(["Type", "Customer ID", "Name", "E-mail"])
    book.active.append(["SAR", "n/a", NAME, EMAIL])
    book.active.append(["Deletion", "u1", NAME, EMAIL])
    book.active.append(["Deletion", "u3", None, "nobody@example.com"])
    book.save(file)
    output, said = run("request", "import", file, "--fulfil", "--yes", code=1)
    assert "row 4: matched no known person" in said and "also asked for access" in said
    assert [len(json.loads(output)[name]) for name in ("fulfilled", "left_open")] == [1, 2]
    assert texts(site, "u1") and not texts(site, "u3")

    book.active.delete_rows(4)
    book.save(file)
    output, _ = run("request", "import", file, "--fulfil", stdin="1\ny\n")
    export, receipt = (answer["result"] for answer in json.loads(output)["fulfilled"])
    assert (len(export["memories"]), receipt["status"]) == (1, "erased")
    assert (texts(site, "u1"), texts(site, "u2")) == ([], ["Likes jazz"])


def test_a_file_warns_where_mentions_may_be_a_persons_own_memories(site, run, tmp_path):
    site.trusted.remember("Has diabetes. Write to tom@example.org", subjects=["u4"])
    file = tmp_path / "requests.csv"
    file.write_text(
        "type,subject,identifiers,reference\n"
        "erasure,,tom@example.org,DSR-1\n"
        "access,u44,tom@example.org,DSR-2\n"
        "erasure,,peter@example.net,DSR-3\n"
    )
    _, said = run("request", "import", file, "--fulfil", "--yes")
    assert "DSR-1 reaches only mentions" in said and "DSR-2 reaches only mentions" in said
    assert "DSR-3 reaches" not in said


def test_a_preview_under_a_hold_does_not_say_that_there_are_no_memories(run):
    run("hold", "place", "u3", "--reason", "A claim")
    assert "No memories go until the legal hold is lifted" in run("erase", "u3", "--dry-run")[0]


def test_a_preview_of_a_tenants_erasure_says_what_would_stop_it(run):
    run("keys", "create", "bot", "--role", "agent", "--tenant", "acme")
    placed, _ = run("hold", "place", "u1", "--reason", "A claim", "--tenant", "acme", "--json")
    assert "is refused until" in run("tenant", "erase", "acme", "--dry-run")[0]
    run("hold", "lift", json.loads(placed)["id"], "--tenant", "acme", "--yes")
    assert "refused" not in run("tenant", "erase", "acme", "--dry-run")[0]
    run("tenant", "erase", "acme", "--yes")
    assert "erased already" in run("tenant", "erase", "acme", "--dry-run")[0]
