"""What must survive `tenant export` and `import`."""

import json

import pytest

from memwarden.errors import Denied
from memwarden.gateway.doors.cli.files import ReadOptions, read_memories
from memwarden.gateway.doors.cli.files.rows import digest
from memwarden.model import system_clock
from tests.support.gateway import Site


def test_categories_are_read_and_the_row_keeps_the_key_that_it_had(tmp_path):
    file = tmp_path / "memories.csv"
    file.write_text("text,subjects,categories\nOn leave,u1,health\nSoup,u1,Health.;food\n")
    topic, mixed = read_memories(file, ReadOptions())
    row = {"text": "On leave", "subjects": ["u1"]}
    assert topic.fields == row | {"categories": ["health"]}
    assert topic.key == digest(row | {"metadata": {"categories": ["health"]}})
    assert mixed.fields["categories"] == ["health"]
    assert mixed.fields["metadata"] == {"categories": ["Health.", "food"]}


PURPOSES = """
version: 1
purposes: {marketing: {basis: legitimate_interests}}
roles: {trusted: {}, compliance: {}}
rules:
  - {id: memories, roles: [trusted], operations: [read, search, write, reveal]}
  - {id: officer, roles: [compliance], operations: [erase, export, hold]}
"""


def choose(site, subject, purpose, allowed):
    site.officer.call("POST /v1/consents", subject=subject, purpose=purpose, allowed=allowed)


def closed(site, subject):
    purposes = site.officer.call("GET /v1/consents", subject=subject)["purposes"]
    return [one["purpose"] for one in purposes if not one["open"]]


@pytest.fixture
def target(tmp_path):
    target = Site(tmp_path / "target")
    target.key("trusted")
    yield target
    target.close()


def test_identifiers_choices_and_restrictions_survive_a_move(site, target, cli, tmp_path):
    site.clock.now = target.clock.now = system_clock()  # as the command line has it
    site.apply_policy(PURPOSES)
    site.trusted.call("POST /v1/subjects", subject="u1", identifiers=["hamster88"])
    site.trusted.remember("hamster88 is on leave", subjects=["u1"], categories=["health"])
    for subject in ("u2", "u3"):
        site.trusted.remember("Likes tea", subjects=[subject])
    choose(site, "u1", "marketing", False)
    choose(site, "u2", "memory", False)
    site.officer.place_restriction("u3")
    site.officer.call("POST /v1/holds", subject="u1", reason="A claim")
    _, output, said = cli("tenant", "export", "default", "--data", site.folder)
    assert "Left out 1: legal hold" in said
    file = tmp_path / "all.jsonl"
    file.write_text(output)

    def move(*flags):
        flags += ("--as", "trusted-1", "--json", "--data", target.folder)
        code, output, said = cli("import", file, *flags)
        return code, json.loads(output), said

    code, tally, said = move("--dry-run")
    assert (code, tally["failed"], closed(target, "u2")) == (1, 2, [])
    code, tally, said = move()
    assert (code, tally["imported"]) == (1, 0) and "marketing, which the policy here lacks" in said
    target.apply_policy(PURPOSES)
    code, tally, _ = move()
    assert (code, tally["imported"], tally["people"], tally["opted_out"]) == (0, 1, 3, 1)
    assert (closed(target, "u1"), closed(target, "u2")) == (["marketing"], ["memory"])
    with pytest.raises(Denied):
        target.trusted.remember("Likes tea", subjects=["u2"])
    assert target.officer.call("GET /v1/restrictions")["restrictions"][0]["subject"] == "u3"
    export = target.officer.call("POST /v1/exports", subject="u1")
    assert export["identifiers"] == ["hamster88"]
    assert "health" in export["memories"][0]["categories"]

    target.clock.now = system_clock()
    choose(target, "u1", "marketing", True)
    code, tally, said = move()
    assert (code, tally["already_there"], closed(target, "u1")) == (0, 1, [])
    assert "later choice on marketing" in said
