"""The job that runs today's detector over what an earlier one stored."""

import json
import re
from contextlib import contextmanager

import pytest

from memwarden.errors import Denied, Invalid
from memwarden.gateway.actions.memories import topics
from memwarden.redaction import Span
from tests.upkeep.helpers import snapshot, texts, write

ROUTE = "POST /v1/upkeep/redetect"


@pytest.fixture
def earlier(site):
    """Inside it, writes get a detector that finds just the given values, and no topics."""

    @contextmanager
    def release(**types):
        def find(strings, *_, **__):
            found = [[] for _ in strings]
            for text, spans in zip(strings, found, strict=True):
                for token_type, pattern in types.items():
                    spans += [Span(*it.span(), token_type) for it in re.finditer(pattern, text)]
            return [sorted(spans) for spans in found]

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(site.services.models.detector, "find", find)
            patch.setattr(topics, "_detect", lambda *_: None)
            yield

    return release


def run(site, **fields):
    return site.admin.call(ROUTE, **fields)


def test_what_was_missed_is_hidden_in_every_version(site, earlier):
    with earlier():
        memory = write(site, "password: Sommer2024!", metadata={"phone": 491712345678})
        site.trusted.update(memory.id, text="The tax number is 529.982.247-25")
    before = snapshot(site)
    planned = run(site, dry_run=True)
    assert snapshot(site) == before
    assert run(site) == planned | {"dry_run": False}
    assert planned["changed"] == [memory.id]
    assert planned["hidden"] == {"SECRET": 1, "GOV_ID": 1, "PHONE": 2}

    stored = b"".join(each.record.body for each in site.services.records.open(snapshot(site)))
    assert b"password" in stored and b"Sommer" not in stored and b"529.982" not in stored
    assert texts(site.trusted) == ["The tax number is {{GOV_ID_1}}"]
    revealed = site.trusted.get(memory.id, reveal=True)
    assert (revealed.version, revealed.metadata) == (2, {"phone": 491712345678})
    found = site.officer.call("POST /v1/subjects/find", identifiers=["529.982.247-25"])
    assert [person["subject"] for person in found["subjects"]] == ["u1"]
    old_keys = {row.key_id: row.handles for row in before}
    assert site.services.vault.records.open(old_keys) == {}

    after = snapshot(site)
    assert run(site, free=True)["changed"] == [] and snapshot(site) == after
    logged = [entry for entry in site.entries() if entry["action"] == "redetect"]
    assert len(logged) == 3 and json.dumps(logged).count(memory.id) == 1


def test_a_false_value_is_freed_only_on_request_and_is_then_unlearnt(site, earlier):
    with earlier(PERSON="Kubernetes", PHONE="88123", SECRET="expired"):
        write(site, "Runs on Kubernetes, the key has expired", metadata={"rows": 88123})
        write(site, "Kubernetes is slow")
    with earlier():
        write(site, "Likes Kubernetes")
    assert run(site)["changed"] == []  # nor does the false name spread to the third

    assert run(site, free=True, types=["PHONE"])["freed"] == {"PHONE": 1}
    assert run(site, free=True)["freed"] == {"PERSON": 2}
    memories = site.trusted.list_memories(subject="u1").memories
    assert {"rows": 88123} in [memory.metadata for memory in memories]
    assert "Runs on Kubernetes, the key has {{SECRET_1}}" in texts(site.trusted)
    assert write(site, "Left Kubernetes").text == "Left Kubernetes"


def test_a_value_that_another_memory_shows_is_not_freed_and_is_hidden_elsewhere(site, earlier):
    with earlier():
        write(site, "Paid from 88812345")
    with earlier(ACCOUNT="88812345"):
        write(site, "Closed 88812345")
        write(site, "Account number 88812345")
    result = run(site, free=True)
    assert (result["hidden"], result["freed"]) == ({"ACCOUNT": 1}, {})
    assert "88812345" not in str(texts(site.trusted))


def test_a_value_that_was_hidden_in_part_or_too_mildly_is_hidden_anew(site, earlier):
    with earlier(PERSON="okafor", PHONE="078-05-1120"):
        memory = write(site, "Mail tessa dot okafor at gmail dot com about 078-05-1120")
    assert run(site)["freed"] == {}
    assert texts(site.trusted) == ["Mail {{EMAIL_1}} about {{GOV_ID_1}}"]
    assert "tessa dot okafor at gmail" in site.trusted.get(memory.id, reveal=True).text


def test_topics_are_labelled_and_raise_what_was_derived(site, earlier):
    with earlier():
        source = write(site, "I was diagnosed with type 2 diabetes and take insulin")
        derived = write(site, "Wants the light menu", derived_from=[source.id])
    assert source.classification == derived.classification == "internal"
    assert run(site)["labelled"] == 2
    assert site.trusted.get(source.id).raw["categories"] == ["health"]
    for memory in (source, derived):
        assert site.trusted.get(memory.id).classification == "confidential"


def test_held_and_restricted_memories_are_left(site, earlier):
    with earlier():
        for subject in ("held", "restricted"):
            write(site, "password: Tulip!2291x", subjects=[subject])
    site.officer.call("POST /v1/holds", subject="held", reason="A lawsuit")
    site.officer.call("POST /v1/restrictions", subject="restricted")
    before = snapshot(site)
    assert run(site)["left"] == 2 and snapshot(site) == before


def test_wrong_calls(site):
    with pytest.raises(Denied):
        site.trusted.call(ROUTE, dry_run=True)
    with pytest.raises(Invalid, match="needs `free`"):
        run(site, types=["PERSON"])
    with pytest.raises(Invalid, match="may name only ACCOUNT"):
        run(site, free=True, types=["NAME"])


def test_the_command_asks_and_goes_on_where_a_run_stopped(site, earlier, cli):
    def command(*arguments, **options):
        return cli("upkeep", "redetect", *arguments, "--data", site.folder, **options)

    with earlier(PERSON="Kubernetes"):
        for number in range(3):
            write(site, f"Kubernetes runs at 10.1.2.{number}")
    assert "Would change 3 of 3" in command("--dry-run")[1]
    code, _, asked = command("--free", stdin="n\n")
    assert code == 1 and "plain text" in asked
    stopped_at = run(site, limit=1)["next_cursor"]
    result = json.loads(command("--after", stopped_at, "--free", "person", "--yes", "--json")[1])
    assert (result["checked"], result["hidden"], result["freed"]) == (2, {"IP": 2}, {"PERSON": 2})


def test_a_secret_that_is_only_guessed_is_hidden_but_not_destroyed(site, earlier):
    text = "moje hasło to Zielony#4821"
    with earlier():
        memory = write(site, text)
    assert run(site)["hidden"] == {"SECRET": 1}
    assert texts(site.trusted) == ["moje hasło to {{SECRET_1}}"]
    assert site.trusted.get(memory.id, reveal=True).text == text


def test_the_admin_is_told_of_a_secret_that_was_not_dropped(site, earlier, cli):
    def summary():
        return cli("upkeep", "redetect", "--dry-run", "--data", site.folder)[1]

    with earlier():
        write(site, "password: Sommer2024!")
    assert "not dropped" not in summary()
    with earlier():
        write(site, "moje hasło to Zielony#4821")
    assert "only the model found them: 1." in summary()
    result = run(site)
    assert (result["hidden"], result["not_dropped"]) == ({"SECRET": 2}, 1)


def test_a_name_that_was_taken_for_a_place_becomes_a_person(site, earlier):
    with earlier(LOCATION="Petra"):
        write(site, "Hallo, hier ist Petra")
    run(site)
    assert texts(site.trusted) == ["Hallo, hier ist {{PERSON_1}}"]


def test_a_masked_export_hides_the_names_that_were_missed(site, earlier):
    with earlier(LOCATION="Petra"):
        write(site, "Моя соседка Анна Смирнова болеет")
        write(site, "Hallo, hier ist Petra")
    exported = str(site.officer.call("POST /v1/exports", subject="u1", others="mask"))
    assert "соседка" in exported and "Смирнова" not in exported and "Petra" not in exported
