import pytest

from memwarden.errors import Conflict, Invalid, NotFound, TooLarge
from memwarden.gateway.core.locks import Locks
from memwarden.stores import reading
from tests.kinds.helpers import at_once, listed, texts, turn
from tests.support.gateway import Site


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("small") / "data", working_max_items=3)
    yield site
    site.close()


def test_a_session_keeps_its_newest_hundred_turns_in_order(shared, who):
    writes = [
        {"text": f"turn {at}", "subjects": [who], "kind": "working", "session": "chat"}
        for at in range(103)
    ]
    assert texts(shared.agent.remember_batch(writes)) == [write["text"] for write in writes]
    turn(shared.agent, who, "turn 103")
    kept = listed(shared.agent, who, session="chat")
    assert texts(kept) == [f"turn {at}" for at in range(4, 104)]
    assert [one.raw["position"] for one in kept] == list(range(5, 105))


def test_a_new_turn_evicts_the_oldest_whole_turns(shared, who):
    for at, size in enumerate([500, 600, 2900, 3000]):
        turn(shared.agent, who, f"turn {at}", token_count=size)
    turn(shared.agent, who, "new", token_count=600, token_budget=8000 - 1000 - 500)
    assert [one.raw["token_count"] for one in listed(shared.agent, who)] == [2900, 3000, 600]
    with pytest.raises(TooLarge, match="token budget"):
        turn(shared.agent, who, "huge", token_count=6501, token_budget=6500)
    assert len(listed(shared.agent, who)) == 3


def test_the_cap_is_for_one_session_of_one_writer(small, who):
    turn(small.support, who, "theirs", scope="team")
    turn(small.agent, who, "other session", session="chat-2")
    for at in range(4):
        turn(small.agent, who, f"turn {at}", scope="team")
    assert texts(listed(small.agent, who)) == [
        "theirs",
        "other session",
        "turn 1",
        "turn 2",
        "turn 3",
    ]


def test_racing_turns_never_pass_the_cap(small, who, monkeypatch):
    monkeypatch.setattr(Locks, "take", lambda *_: None)  # as between two processes
    at_once(lambda at: turn(small.agent, who, f"turn {at}"), range(5))
    assert sorted(one.raw["position"] for one in listed(small.agent, who)) == [3, 4, 5]


def test_scratch_values_pins_and_authority_are_never_evicted(small, who):
    turn(small.trusted, who, "approved", source="verified_tool", authority={"operation_id": "op-7"})
    turn(small.trusted, who, "draft", key="step")
    for at in range(3):
        turn(small.trusted, who, f"turn {at}")
    turn(small.trusted, who, "final", key="step")
    assert texts(listed(small.trusted, who)) == ["approved", "final", "turn 2"]
    turn(small.trusted, who, "pinned", pinned=True)
    with pytest.raises(Conflict, match="at most 3 items"):
        turn(small.trusted, who, "no room")


def test_a_turn_lives_an_hour_and_one_that_was_kept_lives_on(small, who):
    kept = turn(small.agent, who, "kept", keep_as_episode=True)
    gone = turn(small.agent, who, "gone")
    for at in range(3):
        turn(small.agent, who, f"turn {at}")
    assert small.agent.recall("gone", subject=who, kinds=["working"], min_relevance=0.9) == []
    small.clock.advance(seconds=3600)
    assert [(one.id, one.kind, one.expires_at) for one in listed(small.agent, who)] == [
        (kept.id, "episodic", None)
    ]
    small.officer.call("POST /v1/retention/sweep")
    assert reading.versions(small.services.database, [gone.id]) == []
    small.agent.forget(kept.id)
    assert listed(small.agent, who) == []


def test_a_kept_turn_keeps_the_expiry_that_its_writer_gave(small, who):
    stored = turn(small.agent, who, "kept", expires_at="2030-01-01T00:00:00Z")
    small.agent.end_task(subject=who, session="chat", keep_as_episodes=True)
    assert (small.agent.get(stored.id).kind, small.agent.get(stored.id).expires_at.year) == (
        "episodic",
        2030,
    )


def test_the_end_of_a_task_shreds_its_working_memory_alone(small, who):
    turns = [turn(small.agent, who, f"turn {at}", task="t1") for at in range(4)]
    small.agent.remember("what happened", subjects=[who], task="t1")
    turn(small.agent, who, "other task", task="t10", session="chat-2")
    turn(small.support, who, "not mine", task="t1")
    assert small.agent.end_task(subject=who, task="t1") == {"ended": 4, "episodes": [], "left": 0}
    assert reading.versions(small.services.database, [one.id for one in turns]) == []
    assert texts(listed(small.agent, who) + listed(small.support, who)) == [
        "what happened",
        "other task",
        "not mine",
    ]
    with pytest.raises(Invalid, match="`task` or the `session`"):
        small.agent.end_task(subject=who)


def test_the_end_of_a_session_can_keep_its_turns_as_episodes(small, who):
    turn(small.agent, who, "scratch", key="k")
    turns = [turn(small.agent, who, f"turn {at}") for at in range(3)]
    answer = small.agent.end_task(subject=who, session="chat", keep_as_episodes=True)
    assert (answer["ended"], answer["episodes"]) == (1, [one.id for one in turns])
    assert [(one.kind, one.raw["role"]) for one in listed(small.agent, who)] == [
        ("episodic", "user")
    ] * 3


def test_under_a_hold_nothing_is_shredded_until_it_is_lifted(small, who):
    ids = [turn(small.agent, who, "first").id]
    hold = small.officer.call("POST /v1/holds", subject=who, reason="dispute")
    ids += [turn(small.agent, who, f"turn {at}").id for at in range(3)]
    assert small.agent.end_task(subject=who, session="chat")["ended"] == 4
    with pytest.raises(NotFound):
        small.agent.get(ids[0])
    small.officer.call("POST /v1/retention/sweep")
    assert len(small.services.records.current(ids)) == 4
    small.officer.call("DELETE /v1/holds/{id}", id=hold["id"])
    small.officer.call("POST /v1/retention/sweep")
    assert reading.versions(small.services.database, ids) == []


def test_a_bound_credential_ends_only_what_is_about_its_subject_alone(small, who):
    turn(small.agent, who, "both", subjects=[who, f"{who}-2"])
    turn(small.agent, who, "one")
    answer = small.client("agent", subject=who).end_task(subject=who, session="chat")
    assert (answer["ended"], answer["left"], texts(listed(small.agent, who))) == (1, 1, ["both"])
