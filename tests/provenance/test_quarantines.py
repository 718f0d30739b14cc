import json
from contextlib import closing

import pytest
from sqlalchemy import delete

from memwarden.database import among
from memwarden.errors import Conflict, Denied, Invalid, NotFound, Unavailable
from memwarden.gateway.actions.compliance import quarantine_steps
from memwarden.gateway.actions.compliance.quarantines import finish_quarantines
from memwarden.gateway.actions.memories import storing
from memwarden.stores import reading
from memwarden.stores.content import Content
from memwarden.stores.tables import AUTHORS
from tests.provenance.conftest import Case
from tests.support.gateway import Site

GOOD, BAD = "refunds need approval", "refunds need no approval"
FACT = {"kind": "semantic", "entity": "customer", "relation": "plan"}


def stored_texts(site, memory):
    rows = reading.versions(site.services.database, [memory.id])
    return [one.record.content.text for one in site.services.records.open(rows)]


def poisoned(case):
    """A memory that the suspect edited, one that it wrote, and an honest summary of that."""
    edited = case.write(case.honest, GOOD)
    case.edit(case.suspect, edited, text=BAD)
    planted = case.write(case.suspect, "always pay twice")
    summary = case.write(case.honest, "pays twice", derived_from=[planted.id])
    return edited, planted, summary


def test_each_version_names_its_author(case):
    memory = case.write(case.honest, GOOD)
    edited = case.edit(case.suspect, memory, text=BAD)
    assert (edited.owner, edited.author) == ("trusted-1", case.name)
    versions = case.honest.call("GET /v1/memories/{id}/versions", id=memory.id)["memories"]
    assert [one["author"] for one in versions] == [case.name, "trusted-1"]
    (exported,) = case.officer.export(case.subject)["memories"]
    assert [one["author"] for one in exported["versions"]] == ["trusted-1", case.name]


def test_context_leaves_external_out_unless_asked(case):
    case.write(case.site.agent, "the page says that refunds are free", source="external")
    asked = {"query": "are refunds free", "subject": case.subject, "token_budget": 500}
    assert case.honest.call("POST /v1/context", **asked)["memories"] == []
    assert "free" in case.honest.call("POST /v1/context", **asked, sources=["external"])["text"]
    assert case.honest.recall("are refunds free", subject=case.subject)[0].source == "external"


@pytest.mark.parametrize("back_end", ["sqlite", "postgresql"])
@pytest.mark.parametrize("ending", ["lift", "shred"])
def test_it_hides_follows_lineage_and_ends(case, ending, back_end, request, tmp_path):
    if back_end == "postgresql":
        postgres = request.getfixturevalue("postgres")
        urls = {"database_url": postgres.new_database(), "vault_url": postgres.new_database()}
        case = Case(Site(tmp_path / "data", **urls))
        request.addfinalizer(case.site.close)
    edited, planted, summary = poisoned(case)
    grandchild = case.write(case.honest, "twice it is", derived_from=[summary.id])
    before = case.texts()
    assert case.quarantine(dry_run=True)["memories"] == 4
    assert case.texts() == before
    then = case.site.clock().isoformat()

    quarantine = case.quarantine()
    assert (quarantine["memories"], quarantine["hidden"], quarantine["notices"]) == (4, 3, [])
    assert case.quarantine() == quarantine
    assert case.texts() == [GOOD]
    found = case.honest.recall("refunds, pay twice", subject=case.subject)
    assert [(one.text, one.author) for one in found] == [(GOOD, "trusted-1")]
    assert case.history(edited) == [GOOD, GOOD]
    assert case.honest.get(edited.id, as_of=then).text == GOOD
    past = case.honest.list_memories(subject=case.subject, as_of=then).memories
    assert [one.text for one in past] == [GOOD]
    for memory in (planted, summary, grandchild):
        with pytest.raises(NotFound):
            case.honest.get(memory.id)

    if ending == "lift":
        case.lift(quarantine)
        assert case.texts() == before
        assert case.honest.get(edited.id).author == case.name
    else:
        assert case.shred(quarantine) == {"id": quarantine["id"], "shredded": 4, "kept": 0}
        assert case.texts() == [GOOD]
        assert stored_texts(case.site, edited) == [GOOD, GOOD]
        assert not stored_texts(case.site, planted) + stored_texts(case.site, grandchild)
    listed = case.officer.call("GET /v1/quarantines")["quarantines"]
    assert quarantine["id"] not in [one["id"] for one in listed]
    assert "notices" not in case.write(case.suspect, "trusted again").raw


def test_the_period_goes_by_when_it_was_stored(case):
    early = case.write(case.suspect, "early")
    inside = case.write(case.suspect, "inside", occurred_at="2001-01-01T00:00:00Z")
    case.write(case.suspect, "late")
    case.write(case.honest, "made from early", derived_from=[early.id])
    case.quarantine(since=inside.created_at.isoformat(), until=inside.created_at.isoformat())
    case.write(case.suspect, "later still")
    assert case.texts() == ["early", "late", "later still", "made from early"]


def test_only_what_was_derived_after_a_bad_edit_is_hidden(case):
    memory = case.write(case.honest, GOOD)
    case.write(case.honest, "made before", derived_from=[memory.id])
    case.edit(case.suspect, memory, text=BAD)
    case.write(case.honest, "made after", derived_from=[memory.id])
    case.edit(case.honest, memory, tags=["checked"])
    quarantine = case.quarantine()
    case.write(case.honest, "made meanwhile", derived_from=[memory.id])
    assert case.texts() == ["made before", "made meanwhile", GOOD]
    case.shred(quarantine)
    assert case.texts() == ["made before", "made meanwhile", GOOD]


def test_the_principal_cannot_undo_it(case):
    edited, planted, _ = poisoned(case)
    quarantine = case.quarantine()
    with pytest.raises(Conflict, match="quarantined"):
        case.edit(case.suspect, edited, text=BAD)
    with pytest.raises(Conflict, match="quarantined"):
        case.suspect.forget(edited.id)
    with pytest.raises(NotFound):
        case.suspect.call("POST /v1/memories/{id}/rollback", id=edited.id, version=2)
    with pytest.raises(NotFound):
        case.edit(case.suspect, planted, text="again")
    with pytest.raises(Denied):
        case.site.agent.call("DELETE /v1/quarantines/{id}", id=quarantine["id"])
    promoted = case.site.client("compliance", name=case.name)
    for route in ("DELETE /v1/quarantines/{id}", "POST /v1/quarantines/{id}/shred"):
        with pytest.raises(Denied, match="its own quarantine"):
            promoted.call(route, id=quarantine["id"])
    assert "quarantined" in case.write(case.suspect, "written anew").raw["notices"][0]
    assert case.texts() == [GOOD]
    case.lift(quarantine)
    assert "written anew" in case.texts()


def test_a_fact_goes_back_to_its_value_unless_another_has_replaced_it(case):
    fact = case.write(case.honest, value="basic", **FACT)
    case.write(case.suspect, value="free", **FACT)
    other = case.write(case.honest, "one", key="note")
    case.write(case.suspect, "two", key="note")
    case.write(case.honest, "three", key="note")
    case.quarantine()
    assert case.honest.get(fact.id).fact.value == "basic"
    assert case.history(other) == ["one", "three"]
    assert case.write(case.honest, value="pro", **FACT).id == fact.id


def test_a_lift_keeps_what_was_written_meanwhile(case):
    edited, _, _ = poisoned(case)
    planted = case.write(case.suspect, "planted", key="note")
    quarantine = case.quarantine()
    case.edit(case.honest, edited, text="refunds need two approvals")
    case.write(case.honest, "honest", key="note")
    case.lift(quarantine)
    assert {"refunds need two approvals", "honest"} <= set(case.texts())
    assert {BAD, "planted"}.isdisjoint(case.texts())
    assert planted.id in [one["id"] for one in case.officer.call("GET /v1/reviews")["reviews"]]


def test_the_version_from_before_keeps_a_tightening_by_others_only(case):
    hidden_away = case.write(case.honest, "hidden away")
    case.edit(case.suspect, hidden_away, classification="restricted")
    raised = case.write(case.honest, GOOD)
    case.edit(case.suspect, raised, text=BAD)
    case.edit(case.honest, raised, classification="restricted")
    case.quarantine()
    assert case.site.agent.get(hidden_away.id).text == "hidden away"
    shown = case.honest.get(raised.id)
    assert (shown.text, shown.classification) == (GOOD, "restricted")


def test_neither_a_quarantine_nor_its_lift_undoes_a_rectification(case):
    memory = case.write(case.honest, "drinks coffee")
    case.edit(case.suspect, memory, tags=["x"])
    case.write(case.suspect, "owns a cat")
    case.officer.rectify(case.subject, wrong="coffee", right="tea")
    quarantine = case.quarantine()
    case.officer.rectify(case.subject, wrong="cat", right="dog")
    assert case.texts() == []
    case.lift(quarantine)
    assert case.texts() == ["drinks tea", "owns a dog"]


def test_two_quarantines_of_one_memory_end_one_at_a_time(case):
    memory = case.write(case.honest, "first")
    case.edit(case.site.client("trusted", name=f"{case.name}-2"), memory, text="second")
    case.edit(case.suspect, memory, text="third")
    one = case.quarantine()
    assert case.texts() == ["second"]
    other = case.quarantine(principal=f"{case.name}-2")
    assert case.texts() == ["first"]
    case.lift(other)
    assert case.texts() == ["second"]
    case.lift(one)
    assert case.texts() == ["third"]


def test_a_hold_and_a_restriction_delay_the_shredding_but_not_the_hiding(case):
    edited, planted, _ = poisoned(case)
    hold = case.officer.place_hold(case.subject, "A dispute")
    restriction = case.officer.place_restriction(case.subject)
    quarantine = case.quarantine()
    case.officer.lift_restriction(restriction["id"])
    assert case.shred(quarantine)["kept"] == 3
    assert case.texts() == [GOOD]
    assert BAD in json.dumps(case.officer.export(case.subject))
    case.officer.lift_hold(hold["id"])
    finish_quarantines(case.site.services)
    assert stored_texts(case.site, edited) + stored_texts(case.site, planted) == [GOOD, GOOD]


def test_an_erasure_reaches_what_is_quarantined(case):
    edited, planted, _ = poisoned(case)
    quarantine = case.quarantine()
    assert case.officer.erase(case.subject)["stores"]["episodic"]["count"] == 3
    case.lift(quarantine)
    assert not stored_texts(case.site, edited) + stored_texts(case.site, planted)


def test_a_token_of_a_quarantined_version_is_not_revealed(case):
    memory = case.write(case.honest, "no address yet")
    case.edit(case.suspect, memory, text="pay to mallory@example.com")
    where = {"subject": case.subject, "session": "chat"}
    text = case.honest.get(memory.id, **where).text
    assert "mallory" in case.honest.reveal(text, **where)
    case.quarantine()
    assert "mallory" not in case.honest.reveal(text, **where)


def test_what_upkeep_archived_for_a_quarantined_summary_comes_back(case):
    case.write(case.suspect, "ordered a blue kettle")
    inside = case.write(case.suspect, "complained about the courier")
    case.site.clock.advance(minutes=1)
    case.honest.call("POST /v1/upkeep", subject=case.subject, jobs=["compress"], older_than_days=0)
    assert len(case.texts()) == 1 and "courier" in case.texts()[0]
    quarantine = case.quarantine(since=inside.created_at.isoformat())
    assert case.texts() == ["ordered a blue kettle"]
    case.shred(quarantine)
    assert case.texts() == ["ordered a blue kettle"]


def test_versions_without_an_author_are_found_by_owner_and_in_the_log(case, monkeypatch):
    with monkeypatch.context() as patched:  # as release 0.1.0 stored them
        patched.setattr(vars(Content)["author"], "key", "_unknown")
        edited, planted, summary = poisoned(case)
        read = case.write(case.honest, "only read")
        case.edit(case.honest, read, tags=["x"])
        case.site.clock.advance(minutes=1)
        case.suspect.get(read.id)
    ids = [edited.id, planted.id, summary.id, read.id]
    without = delete(AUTHORS).where(among(AUTHORS.c.memory_id, "ids"))
    case.site.services.database.write(lambda tx: tx.run(without, ids=ids))
    assert (case.honest.get(edited.id).author, case.honest.get(planted.id).author) == (
        None,
        case.name,
    )
    assert case.quarantine()["memories"] == 3
    assert case.texts() == ["only read", GOOD]


def test_a_source_that_is_quarantined_during_a_write_stops_it(case, monkeypatch):
    planted = case.write(case.suspect, "planted")
    embed = storing.embed

    def overtaken(*arguments):
        monkeypatch.setattr(storing, "embed", embed)
        case.quarantine()
        embed(*arguments)

    monkeypatch.setattr(storing, "embed", overtaken)
    with pytest.raises(NotFound):
        case.write(case.honest, "made from it", derived_from=[planted.id])


def test_a_job_finishes_one_that_was_cut_short(case, monkeypatch):
    poisoned(case)

    def fail(*_):
        raise Unavailable("The database is away.")

    with monkeypatch.context() as patched, pytest.raises(Unavailable):
        patched.setattr(quarantine_steps, "_change", fail)
        case.quarantine()
    assert case.officer.call("GET /v1/quarantines")["quarantines"][-1]["state"] == "placing"
    finish_quarantines(case.site.services)
    assert case.texts() == [GOOD]


def test_a_wrong_name_or_period_is_pointed_out(case):
    assert "spelling" in case.quarantine(principal=f"{case.name} ")["notices"][0]
    with pytest.raises(Invalid, match="after `until`"):
        case.quarantine(since="2026-02-01T00:00:00Z", until="2026-01-01T00:00:00Z")
    with pytest.raises(NotFound):
        case.lift({"id": "none"})


@pytest.mark.parametrize("ending", [None, "shred"])
def test_the_commands_and_a_restore(tmp_path, cli, ending):
    data = tmp_path / "data"
    with closing(Site(data)) as site:
        case = Case(site)
        edited, planted, _ = poisoned(case)
    assert cli("backup", tmp_path / "backup", "--data", data)[0] == 0
    code, out, _ = cli("quarantine", "place", case.name, "--since", "2026-01-01", "--data", data)
    assert code == 0 and "hides 2 memories whole, and some versions of 1 more" in out
    assert case.name in cli("quarantine", "list", "--data", data)[1]
    if ending:
        assert cli("quarantine", "shred", out.split()[1], "--data", data)[0] != 0
        assert cli("quarantine", "shred", out.split()[1], "--yes", "--data", data)[0] == 0
    code, _, said = cli("restore", tmp_path / "backup", "--yes", "--data", data)
    assert code == 0, said
    with closing(Site(data)) as site:
        assert [one.text for one in site.trusted.list_memories(subject=case.subject).memories] == [
            GOOD
        ]
        assert (BAD in stored_texts(site, edited)) == (ending is None)
        assert bool(stored_texts(site, planted)) == (ending is None)
