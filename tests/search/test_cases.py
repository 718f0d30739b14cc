import uuid
from datetime import UTC, datetime

import pytest

from memwarden.errors import Invalid
from tests.support.gateway import Clock, Site

TURN = {"kind": "working", "session": "day-1", "keep_as_episode": True}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("data"), Clock(datetime(2026, 3, 27, 20, tzinfo=UTC)))
    yield site
    site.close()


@pytest.fixture
def who():
    return uuid.uuid4().hex


def found(site, who, query):
    return [memory.id for memory in site.agent.recall(query, subject=who)]


def listed(site, who, **filters):
    return [memory.id for memory in site.agent.list_memories(subject=who, **filters).memories]


@pytest.mark.parametrize(
    "codes",
    [("v2.1.0", "v2.0.1"), ("XK-12-B", "XK-B-12"), ("MAX_RETRY_COUNT", "MAX_COUNT_RETRY")],
)
def test_an_exact_code_is_first(shared, who, codes):
    ids = [shared.agent.remember(f"Notes on {code}", subjects=[who]).id for code in codes]
    assert [found(shared, who, code)[0] for code in codes] == ids


@pytest.mark.parametrize(
    "day", ["on 25 March 2026", "on 25.03.2026", "on 3/25/2026", "the day before yesterday"]
)
@pytest.mark.parametrize("time", ["12:00:00Z", "19:30:00-07:00", "00:30:00+09:00"])
def test_a_date_finds_the_note_of_the_writers_own_day(shared, who, day, time):
    if "yesterday" in day and time.endswith("+09:00"):
        day = "3 days ago"  # there, it is the 28th already
    ids = {}
    for number, dish in {24: "soup", 25: "pasta", 26: "curry"}.items():
        when = f"2026-03-{number}T{time}"
        ids[number] = shared.agent.remember(
            f"Dinner was {dish}", subjects=[who], occurred_at=when
        ).id
    assert found(shared, who, f"What was dinner {day}?")[0] == ids[25]


def test_filters_on_lists_tags_and_times(shared, who):
    metadata = {"topics": ["work", "travel"], "due": "2026-03-25T23:30:00-07:00"}
    tags = ["trip", "ann@example.com"]
    wanted = shared.agent.remember("Book it", subjects=[who], metadata=metadata, tags=tags).id
    metadata = {"topics": ["home"], "due": "2026-03-26T08:00:00+09:00"}
    shared.agent.remember("Water them", subjects=[who], metadata=metadata, tags=["plants"])
    assert listed(shared, who, metadata={"topics": {"in": ["work"]}}) == [wanted]
    assert listed(shared, who, metadata={"due": {"gte": "2026-03-26T00:00:00Z"}}) == [wanted]
    assert listed(shared, who, tags=["trip", "absent"]) == [wanted]
    assert listed(shared, who, tags=["ann@example.com"]) == [wanted]
    with pytest.raises(Invalid, match="tags"):
        listed(shared, who, tags=[])


@pytest.mark.parametrize("swept", [True, False])
def test_a_kept_turn_becomes_an_episode_when_the_user_just_leaves(site, swept):
    kept = site.agent.remember("My parcel arrived broken", subjects=["u1"], **TURN)
    site.agent.remember("Bye", subjects=["u1"], kind="working", session="day-1")
    site.agent.remember("Until noon", subjects=["u1"], expires_at="2026-07-02T12:00:00Z", **TURN)
    site.clock.advance(days=3)
    site.restart()
    if swept:
        for dry_run in (True, False):
            done = site.officer.call("POST /v1/retention/sweep", dry_run=dry_run)
            assert (done["shredded"], done["held"]) == (2, 0)
    context = site.agent.context(
        "What about my parcel?", subject="u1", session="day-4", token_budget=500
    )
    assert "arrived broken" in context.text
    episode = site.agent.get(kept.id)
    assert (episode.kind, episode.expires_at) == ("episodic", None)
    assert listed(site, "u1") == [kept.id]


@pytest.mark.parametrize(("kinds", "left"), [("[working]", 0), ("[working, episodic]", 1)])
def test_a_lapsed_turn_obeys_its_writers_rights_and_retention(site, kinds, left):
    site.apply_policy(
        "version: 1\nroles: {agent: {}}\nrules:\n"
        "  - {id: look, roles: [agent], operations: [search, read]}\n"
        f"  - {{id: add, roles: [agent], operations: [write], kinds: {kinds}, retention_days: 5}}\n"
    )
    site.agent.remember("My parcel arrived broken", subjects=["u1"], **TURN)
    site.clock.advance(days=3)
    assert len(listed(site, "u1")) == left
    site.clock.advance(days=3)
    assert listed(site, "u1") == []


def test_a_turn_is_not_kept_after_an_opt_out(site):
    site.agent.remember("My parcel arrived broken", subjects=["u1"], **TURN)
    site.officer.call("POST /v1/consents", subject="u1", purpose="memory", allowed=False)
    site.clock.advance(days=3)
    assert site.officer.call("POST /v1/retention/sweep")["shredded"] == 1


def test_a_persons_own_facts_come_first_in_their_graph_and_map(site):
    def fact(entity, subjects):
        fields = {"kind": "semantic", "relation": "costs", "value": "little"}
        return site.agent.remember(entity=entity, subjects=subjects, **fields).id

    fact("lamp", [])
    own = fact("rent", ["u1"])
    site.clock.advance(minutes=1)
    fact("desk", [])
    (first,) = site.agent.call("POST /v1/graph", subject="u1", limit=1)["facts"]
    (placed,) = site.agent.call("POST /v1/memories/map", subject="u1", limit=1)["memories"]
    assert first["id"] == placed["id"] == own
