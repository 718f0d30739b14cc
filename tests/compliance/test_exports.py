import json

from memwarden.gateway.actions.compliance import exports
from memwarden.gateway.actions.memories.requests import Write
from memwarden.stores.tables import RECORDS
from tests.compliance.helpers import EMAIL, HANDLE, NAME, hold, update, write, write_undetected
from tests.support.gateway import Site


def export(site, subject="oren", **fields):
    return site.officer.call("POST /v1/exports", subject=subject, **fields)


def test_it_has_every_memory_version_mention_and_reader(site, monkeypatch):
    monkeypatch.setattr(exports, "_PAGE", 2)
    site.officer.call("POST /v1/subjects", subject="oren", identifiers=[NAME])
    given = write(
        site,
        f"{NAME} likes tea",
        "oren",
        scope="team",
        purpose="Service",
        expires_at="2026-08-01T00:00:00Z",
    )
    update(site, given, text=f"{NAME} likes coffee")
    inferred = write(
        site, "Probably sleeps badly", "oren", source="model_summary", classification="restricted"
    )
    shared, naming = (
        write(site, "Share a flat", "oren", "petra"),
        write(site, "Is married to Oren Berg", "oren"),
    )
    mention = write(site, f"Petra Lund met {NAME}", "petra", metadata={"diagnosis": "asthma"})
    missed = write_undetected(site, monkeypatch, f"Plays chess with {HANDLE}")
    write(site, "Is unrelated", "petra")
    site.support.recall("coffee", subject="oren", reveal=True, justification="A call")
    hold(site, "oren")
    site.officer.call("POST /v1/restrictions", subject="oren")
    site.clock.advance(days=60)

    found = export(site, identifiers=[HANDLE])

    memories = {one["id"]: one for one in found["memories"]}
    assert list(memories) == [given, inferred, shared, naming]
    assert [one["text"] for one in memories[given]["versions"]] == [
        f"{NAME} likes tea",
        f"{NAME} likes coffee",
    ]
    wanted = {
        "purpose": "Service",
        "expires_at": "2026-08-01T00:00:00Z",
        "source": "user",
        "state": "expired",
    }
    assert memories[given].items() >= wanted.items()
    assert (memories[given]["origin"], memories[inferred]["origin"]) == ("given", "inferred")
    assert [key for key, one in memories.items() if one["review"]] == [shared, naming]
    passages = {one["id"]: one["passages"] for one in found["mentions"]}
    assert passages == {
        mention: [f"{{{{PERSON}}}} met {NAME}"],
        missed: [f"Plays chess with {HANDLE}"],
    }
    assert not [word for word in ("Petra Lund", "asthma", "unrelated") if word in json.dumps(found)]
    reader, updater = sorted(found["readers"], key=lambda one: one["principal"])
    assert updater["principal"] == "trusted-1"  # the answer to its update showed the text
    assert (reader["principal"], reader["saw_values"], reader["memory_ids"]) == (
        "support-1",
        True,
        [given],
    )
    assert ("coffee", "A call") in [
        (one["query"], one["justification"]) for one in found["accesses"]
    ]
    assert (found["restricted"], found["legal_hold"], found["to_review"]) == (True, True, 4)
    assert site.entries(operation="export")[0]["result_count"] == 6


def test_it_is_not_cut_short_by_the_result_limit_and_names_damage(tmp_path):
    site = Site(tmp_path, max_results=2)
    ids = [write(site, f"Note {number}", "oren") for number in range(5)]
    site.services.database.write(
        lambda tx: tx.run(RECORDS.update().where(RECORDS.c.id == ids[0]).values(owner="x"))
    )
    found = export(site)
    assert ([one["id"] for one in found["memories"]], found["damaged"]) == (ids[1:], ids[:1])
    assert export(site, "oran")["status"] == "not_found"
    site.close()


def test_a_bound_credential_gets_nothing_from_other_peoples_memories(site):
    write(site, "Share a flat", "oren", "petra")
    write(site, f"Has asthma, says {EMAIL}", "petra")
    site.officer.call("POST /v1/subjects", subject="oren", identifiers=[EMAIL])
    found = site.client("compliance", subject="oren").call("POST /v1/exports", subject="oren")
    assert len(found["memories"]) == 1
    assert not [word for word in ("asthma", "petra") if word in json.dumps(found)]


def test_its_memories_can_be_imported_again_with_every_field(site, tmp_path, cli):
    common = {
        "occurred_at": "2019-03-04T05:06:07.000008Z",
        "expires_at": "2099-01-01T00:00:00Z",
        "importance": 0.25,
    }
    common |= {
        "metadata": {"to": EMAIL, "n": 4155550134, "deep": [{"ok": False}]},
        "tags": ["a;b", "c"],
        "task": "t",
    }
    write(
        site,
        f" {NAME} said\n{{{{PERSON_1}}}} ",
        "oren",
        "007",
        session="s",
        purpose="Care",
        pinned=True,
        **common,
    )
    write(
        site,
        "Refunded",
        "oren",
        source="verified_tool",
        authority={"approved": True},
        scope="team",
        **common,
    )
    write(
        site,
        "Called",
        "oren",
        event_type="action",
        participants=[NAME],
        outcome=-0.5,
        classification="restricted",
    )
    write(
        site,
        "Has Pro",
        "oren",
        kind="semantic",
        entity=NAME,
        relation="plan",
        value="Pro",
        confidence=0.5,
    )
    write(
        site,
        "Refund",
        "oren",
        kind="procedural",
        name="refund",
        steps=["Ask", "Pay"],
        parameters={"most": 5},
    )
    write(site, "Hello", "oren", kind="working", role="user", session="s", **common)
    first = export(site)
    (file := tmp_path / "export.json").write_text(json.dumps(first))
    other = Site(tmp_path / "other")
    other.key("trusted")
    for _ in range(2):
        code, _, errors = cli("import", file, "--as", "trusted-1", "--data", other.folder)
        assert code == 0, errors

    def fields(found):
        return [{name: one.get(name) for name in Write.model_fields} for one in found["memories"]]

    assert fields(export(other)) == fields(first)
    other.close()


def test_the_page_shows_users_text_as_text(site):
    markup = "<script>alert(1)</script><img src=x>"
    memory = write(site, f"First {markup}", markup, metadata={markup: markup}, purpose=markup)
    update(site, memory, text="Second")
    site.client("trusted", name=markup).recall(markup, subject=markup)
    page = export(site, markup, format="html")
    assert "First &lt;script&gt;" in page and "Second" in page
    assert "<script" not in page and "<img" not in page
