import pytest

from memwarden.errors import Conflict, Denied, NotFound, VersionMismatch
from tests.upkeep.helpers import facts, listed, snapshot, upkeep, write

STEPS = ["look up order <number>", "check the refund policy", "send the refund to <email>"]


def do_task(site, number, outcome, subject="u1"):
    steps = [
        f"Look up order {number}",
        "Check the refund policy.",
        f"Send the refund to c{number}@example.com",
    ]
    events = [{"text": text, "event_type": "action"} for text in steps]
    events.append({"text": "Finished", "event_type": "outcome", "outcome": outcome})
    return site.trusted.remember_batch(
        {**event, "subjects": [subject], "task": f"t{number}"} for event in events
    )


def reviews(site, **fields):
    return site.officer.call("GET /v1/reviews", **fields)["reviews"]


def decide(site, verdict, review):
    return site.officer.call(
        f"POST /v1/reviews/{{id}}/{verdict}", id=review["id"], seen=review["seen"]
    )


def test_the_graph_does_not_outlive_its_source(site):
    married = write(site, "Oren Tavish is married to Petra Tavish")
    write(site, "I prefer tea")
    upkeep(site.trusted, "consolidate")
    assert facts(site.trusted) == [
        ("Oren Tavish", "married_to", "Petra Tavish"),
        ("user", "prefers", "tea"),
    ]
    derived = listed(site.trusted, kinds=["semantic"])[0]
    assert (derived.text, derived.derived_from) == (
        "{{PERSON_1}} married to {{PERSON_2}}",
        [married.id],
    )
    site.restart()
    site.trusted.forget(married.id)
    assert facts(site.trusted) == [("user", "prefers", "tea")]
    assert {married.id, derived.id}.isdisjoint(row.id for row in snapshot(site))
    assert (
        site.officer.erase(identifiers=["Petra Tavish"])["status"] == "not_found"
    )  # the blind index has nothing
    assert site.trusted.recall("Petra Tavish", subject="u1") == []


def test_episodes_add_evidence_and_a_fact_returns_from_the_sources_that_are_left(site):
    first, second = write(site, "I prefer tea", 2), write(site, "The customer prefers tea.")
    upkeep(site.trusted, "consolidate")
    (fact,) = listed(site.trusted, kinds=["semantic"])
    assert (fact.raw["evidence_count"], fact.derived_from) == (2, [first.id, second.id])
    site.trusted.forget(first.id)
    upkeep(site.trusted, "consolidate")
    (fact,) = listed(site.trusted, kinds=["semantic"])
    assert (fact.raw["evidence_count"], fact.derived_from) == (1, [second.id])
    site.trusted.forget(fact.id)
    assert upkeep(site.trusted, "consolidate")["changes"] == []


def test_a_later_episode_changes_the_fact(site):
    write(site, "I live in Lyon", 5)
    write(site, "I moved to Porto", 1)
    upkeep(site.trusted, "consolidate")
    assert facts(site.trusted) == [("user", "lives_in", "Porto")]


@pytest.mark.parametrize("pinned", [False, True])
def test_a_stated_or_pinned_fact_is_not_overwritten(site, pinned):
    if pinned:
        write(site, "I live in Lyon", 5)
        fact = site.trusted.update(
            upkeep(site.trusted, "consolidate")["changes"][0]["id"], pinned=True
        )
    else:
        fact = write(
            site, "Home", 5, kind="semantic", entity="user", relation="lives_in", value="Lyon"
        )
    write(site, "I live in Lyon now", 2)
    write(site, "I moved to Porto")
    upkeep(site.admin, "consolidate")
    assert site.trusted.get(fact.id).version == fact.version
    assert facts(site.trusted, state="conflict") == [("user", "lives_in", "Porto")]
    assert upkeep(site.admin, "consolidate")["changes"] == []


def test_a_sequence_that_succeeds_in_three_tasks_becomes_a_procedure(site):
    first = do_task(site, 1, 1)
    do_task(site, 2, 1)
    do_task(site, 3, -1)
    assert upkeep(site.trusted, "procedures")["changes"] == []
    do_task(site, 4, 0.5)
    upkeep(site.trusted, "procedures")
    (skill,) = listed(site.trusted, kinds=["procedural"])
    assert (skill.raw["steps"], skill.raw["runs"], skill.raw["success_rate"]) == (STEPS, 4, 0.75)
    assert skill.subjects == ["u1"] and len(skill.derived_from) == 16
    do_task(site, 5, 1)
    assert upkeep(site.trusted, "procedures")["changes"] == []
    site.trusted.forget(first[0].id)
    assert listed(site.trusted, kinds=["procedural"]) == []


def test_a_procedure_over_several_people_is_reviewed_rebuilt_and_shredded_below_three(site):
    for number in range(1, 5):
        do_task(site, number, 1, f"u{number}")
    assert upkeep(site.admin, "generalize", all_subjects=True)["counts"] == {"generalize": 1}
    assert listed(site.trusted, None) == []
    (review,) = reviews(site)
    assert (review["people"], review["made_by_gateway"], review["memory"]["runs"]) == (4, True, 4)
    decide(site, "approve", review)
    assert [(one.raw["steps"], one.subjects) for one in listed(site.trusted, None)] == [(STEPS, [])]
    assert reviews(site) == []
    site.officer.erase("u1")
    assert listed(site.trusted, None) == []
    (rebuilt,) = reviews(site)
    assert (rebuilt["people"], rebuilt["memory"]["runs"], rebuilt["memory"]["successes"]) == (
        3,
        3,
        3,
    )
    assert upkeep(site.admin, "generalize", all_subjects=True)["changes"] == []
    with pytest.raises(VersionMismatch):
        decide(site, "approve", review)
    site.officer.erase("u2")
    assert reviews(site) == [] and not [row for row in snapshot(site) if row.id == review["id"]]


def test_a_fact_that_three_people_share_is_proposed_once_and_never_with_a_value(site):
    for subject in ("u1", "u2", "u3"):
        write(site, "I use the Pro plan. I prefer help@example.com", subjects=[subject])
    for subject in ("u1", "u2"):
        write(site, "I prefer tea", subjects=[subject])
    write(site, "I prefer tea", subjects=["u3"], classification="restricted")
    upkeep(site.admin, "consolidate", "generalize", all_subjects=True)
    (review,) = reviews(site)
    assert (review["memory"]["text"], review["memory"]["seen_in"]) == (
        "True of several people: uses the pro plan",
        3,
    )
    decide(site, "reject", review)
    assert upkeep(site.admin, all_subjects=True)["changes"] == [] and reviews(site) == []
    assert ("user", "uses", "the Pro plan") in facts(site.trusted)


def test_only_a_reviewer_decides_and_only_on_what_waits(site):
    sources = [write(site, "The parcel was late", subjects=[f"u{at}"]).id for at in range(3)]
    made = [
        write(site, text, subjects=[], derived_from=sources)
        for text in ("Parcels are late", "Post is slow")
    ]
    for client in (site.admin, site.trusted, site.client("compliance", subject="u1")):
        with pytest.raises(Denied):
            client.call("GET /v1/reviews")
        with pytest.raises(Denied):
            client.call("POST /v1/reviews/{id}/approve", id=made[0].id)
    for verdict in ("approve", "reject"):
        with pytest.raises(NotFound):
            site.officer.call(f"POST /v1/reviews/{{id}}/{verdict}", id=sources[0])
    page = site.officer.call("GET /v1/reviews", limit=1)
    both = page["reviews"] + reviews(site, cursor=page["next_cursor"])
    assert [(one["id"], one["made_by_gateway"]) for one in both] == [
        (one.id, False) for one in made
    ]
    decide(site, "approve", both[0])
    assert site.entries(memory_id=made[0].id)[0]["operation"] == "review"
    assert site.trusted.get(made[0].id).text == "Parcels are late"


def test_what_came_from_a_rectified_memory_waits_and_cannot_become_a_second_live_value(site):
    source, plan = (
        write(site, "Pays for the big plan"),
        {"kind": "semantic", "entity": "user", "relation": "plan"},
    )
    write(site, "Plan", derived_from=[source.id], value="Pro", **plan)
    site.officer.call("POST /v1/rectifications", subject="u1", wrong="big", right="small")
    (review,) = reviews(site)
    assert (review["reason"], review["people"]) == ("a source was changed", 1)
    write(site, "Plan", value="Basic", **plan)
    with pytest.raises(Conflict, match="taken"):
        decide(site, "approve", review)
    decide(site, "reject", review)
    assert facts(site.trusted) == [("user", "plan", "Basic")]


def test_a_restricted_subject_is_left_alone(site):
    shared = write(site, "Returns are free", subjects=[])
    write(site, "Was told about returns", derived_from=[shared.id])
    write(site, "I prefer tea", 50)
    site.officer.call("POST /v1/restrictions", subject="u1")
    before = snapshot(site)
    assert upkeep(site.admin)["changes"] == upkeep(site.admin, all_subjects=True)["changes"] == []
    with pytest.raises(Conflict, match="restricted"):
        site.trusted.forget(shared.id)
    assert snapshot(site) == before
