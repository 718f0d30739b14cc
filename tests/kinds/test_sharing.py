from itertools import permutations

import pytest

from memwarden.errors import Invalid, NotFound, VersionMismatch
from tests.kinds.helpers import at_once

EARLY, LATE = "2026-06-01T10:00:00Z", "2026-06-01T11:00:00Z"
EDITS = [
    (
        "agent",
        {
            "edit_id": "1",
            "counters": {"views": 1},
            "add_tags": ["urgent"],
            "set": {"text": "early"},
            "at": EARLY,
        },
    ),
    (
        "support",
        {
            "edit_id": "1",
            "counters": {"views": 5},
            "remove_tags": ["urgent", "old"],
            "seen_version": 1,
        },
    ),
    (
        "agent",
        {
            "edit_id": "2",
            "counters": {"views": 2},
            "add_tags": ["billing"],
            "set": {"text": "late"},
            "at": LATE,
        },
    ),
]


def edit(client, memory, **fields):
    return client.call("POST /v1/memories/{id}/edits", id=memory.id, **fields)


def note(site, who):
    return site.agent.remember("start", subjects=[who], scope="team", tags=["old", "urgent"])


@pytest.mark.parametrize("order", list(permutations(EDITS)))
def test_edits_converge_in_any_order_and_on_repeat(shared, who, order):
    stored = note(shared, who)
    for role, fields in (*order, *order):
        last = edit(getattr(shared, role), stored, **fields)
    assert (last["text"], last["tags"], last["counters"]) == (
        "late",
        ["billing", "urgent"],
        {"views": 7},
    )
    assert last["version"] == 4


def test_racing_edits_all_count(shared, who):
    stored = note(shared, who)
    clients = [shared.client("agent", name=f"agent-{at}") for at in range(6)]
    at_once(lambda client: edit(client, stored, edit_id="1", counters={"votes": 1}), clients)
    assert shared.agent.get(stored.id).raw["counters"] == {"votes": 6}


def test_repeating_an_old_adding_does_not_undo_its_removal(shared, who):
    stored, adding = note(shared, who), {"edit_id": "1", "add_tags": ["ann@example.org"]}
    added = edit(shared.agent, stored, **adding)
    assert added["tags"] == [
        "old",
        "urgent",
        "{{EMAIL_1}}",
    ]  # where it stands says nothing of its value
    edit(
        shared.support,
        stored,
        edit_id="1",
        remove_tags=["{{EMAIL_1}}"],
        seen_version=added["version"],
    )
    assert edit(shared.agent, stored, **adding)["tags"] == ["old", "urgent"]


def test_an_edit_from_before_a_plain_update_does_not_undo_it(shared, who):
    stored = note(shared, who)
    shared.support.update(stored.id, text="updated", tags=["old"])
    late = edit(
        shared.agent,
        stored,
        edit_id="1",
        set={"text": "stale"},
        at=EARLY,
        remove_tags=["old"],
        seen_version=1,
    )
    assert (late["text"], late["tags"]) == ("updated", ["old"])


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({}, "Give `counters`"),
        ({"remove_tags": ["old"]}, "needs `seen_version`"),
        ({"set": {"text": "x"}}, "needs `at`"),
        ({"set": {"text": "x"}, "at": "2099-01-01T00:00:00Z"}, "in the future"),
        ({"counters": {"views": -1}}, "counters"),
    ],
)
def test_an_edit_that_could_not_converge_is_refused(shared, who, fields, message):
    with pytest.raises(Invalid, match=message):
        edit(shared.agent, note(shared, who), edit_id="1", **fields)


def test_another_team_cannot_edit(shared, who):
    with pytest.raises(NotFound):
        edit(
            shared.client("agent", name="far", teams=["far"]),
            note(shared, who),
            edit_id="1",
            counters={"views": 1},
        )


def post(client, who, layer, text, **fields):
    return client.remember(
        text,
        subjects=[who],
        kind="working",
        scope="team",
        task="t1",
        layer=layer,
        key="k",
        **fields,
    )


def changes(client, who, **fields):
    answer = client.call("POST /v1/tasks/changes", **{"subject": who, "task": "t1", **fields})
    return (
        [(one["layer"], one["text"]) for one in answer["changed"]],
        answer["removed"],
        answer["cursor"],
    )


def test_a_blackboard_has_layers_compare_and_set_and_a_feed(shared, who):
    goal = post(shared.agent, who, "goal", "refund", if_version=0, session="mine")
    post(shared.agent, who, "plan", "ask", session="mine")
    changed, _, cursor = changes(shared.support, who, session="yours")
    assert changed == [("goal", "refund"), ("plan", "ask")]
    assert changes(shared.support, who, cursor=cursor) == ([], [], cursor)

    assert (
        post(shared.support, who, "plan", "pay", if_version=1, session="yours").owner == "support-1"
    )
    with pytest.raises(VersionMismatch, match="at version 2"):
        post(shared.agent, who, "plan", "wait", if_version=1)
    shared.agent.forget(goal.id)
    assert changes(shared.agent, who, cursor=cursor)[:2] == ([("plan", "pay")], [goal.id])
    assert (
        changes(shared.agent, who, layers=["goal"])[0]
        == changes(shared.agent, who, task="t")[0]
        == []
    )
    assert shared.agent.end_task(subject=who, task="t1")["ended"] == 1
    with pytest.raises(Invalid, match="`cursor`"):
        changes(shared.agent, who, cursor="17")


def test_a_feed_shows_no_trace_of_what_its_reader_may_not_see(shared, who):
    post(shared.agent, who, "goal", "refund")
    before = changes(shared.agent, who)
    post(shared.trusted, who, "evidence", "secret", classification="restricted")
    assert changes(shared.agent, who) == before
    assert changes(shared.client("agent", name="far", teams=["far"]), who) == ([], [], "")
