import pytest

from memwarden.errors import Invalid, NotFound
from tests.kinds.helpers import at_once, listed

REFUND = ["look up the order", "send the money back"]


def skill(client, who, name, steps=REFUND, **fields):
    return client.remember(subjects=[who], kind="procedural", name=name, steps=steps, **fields)


def run(client, memory, success):
    return client.call("POST /v1/memories/{id}/runs", id=memory.id, success=success)


def matches(client, who, query="the customer wants a refund", **fields):
    return [
        one["name"]
        for one in client.call("POST /v1/skills/match", subject=who, query=query, **fields)[
            "results"
        ]
    ]


def test_runs_count_even_when_they_race(shared, who):
    stored = skill(shared.agent, who, "refund", preconditions=["order is paid"])
    assert (
        stored.text == "refund. Needs: order is paid. Steps: look up the order; send the money back"
    )
    at_once(lambda success: run(shared.agent, stored, success), [True, True, False, True])
    raw = shared.agent.get(stored.id).raw
    assert (raw["runs"], raw["successes"], raw["success_rate"]) == (4, 3, 0.75)
    with pytest.raises(NotFound):
        run(shared.support, stored, True)
    with pytest.raises(Invalid, match="Only a skill"):
        run(shared.agent, shared.agent.remember("no skill", subjects=[who]), True)


def test_a_skill_keeps_its_record_while_its_steps_stay(shared, who):
    first = skill(shared.agent, who, "refund", runs=10, successes=9)
    again = skill(shared.agent, who, "Refund", postconditions=["money is back"])
    assert (again.id, again.raw["success_rate"]) == (first.id, 0.9)
    changed = shared.agent.update(first.id, steps=["ask a manager"])
    assert (
        changed.raw["runs"],
        "success_rate" in changed.raw,
        "ask a manager" in changed.text,
    ) == (0, False, True)


def test_skills_match_by_relevance_record_and_conditions(shared, who):
    skill(shared.agent, who, "refund a", runs=10, successes=2)
    skill(shared.agent, who, "refund b", runs=10, successes=9, preconditions=["Order is paid"])
    skill(shared.agent, who, "rotate logs", ["compress old files"], runs=99, successes=99)
    shared.agent.remember(subjects=[who], kind="procedural", tool="refund")
    assert matches(shared.agent, who) == ["refund b", "refund a"]
    assert matches(shared.agent, who, conditions=[]) == ["refund a"]
    assert matches(shared.agent, who, conditions=["order is paid"], min_success_rate=0.7) == [
        "refund b"
    ]
    assert matches(shared.agent, who, "how tall is a giraffe") == matches(shared.support, who) == []


def test_tool_memory_sums_up_calls_and_drops_secrets(shared, who):
    calls = [
        {"parameters": {"order": 12, "api_key": "sk-live-9fQ2xLm7Vb31Zt8Kd0Rw"}},
        {"parameters": {"api_key": "sk-live-9fQ2xLm7Vb31Zt8Kd0Rw", "order": 13}},
        {"parameters": {"order": "twelve"}, "error": "not a number"},
        {"parameters": {"password": "correct horse"}, "error": "Not a number"},
        {"tool": "ping"},
    ]
    shared.trusted.remember_batch(
        {"subjects": [who], "kind": "procedural", "tool": "lookup", **call} for call in calls
    )
    stats = shared.trusted.call("POST /v1/tools/stats", subject=who, reveal=True)["tools"]
    assert [(one["tool"], one["calls"], one["success_rate"]) for one in stats] == [
        ("lookup", 4, 0.5),
        ("ping", 1, 1),
    ]
    assert stats[0]["arguments"][0] == {
        "pattern": {"api_key": "string", "order": "number"},
        "calls": 2,
        "success_rate": 1,
    }
    assert stats[0]["errors"] == [{"error": "Not a number", "calls": 2}]
    revealed = str([one.raw for one in listed(shared.trusted, who, reveal=True)])
    assert ("sk-live" in revealed, "horse" in revealed) == (False, False)
    assert len(shared.trusted.call("POST /v1/tools/stats", subject=who, tool="Ping")["tools"]) == 1
    assert shared.agent.call("POST /v1/tools/stats", subject=who) == {"tools": []}
