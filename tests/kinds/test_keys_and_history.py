import pytest

from memwarden.errors import Conflict, Denied, Invalid, NotFound, VersionMismatch
from tests.kinds.helpers import at_once, listed, texts
from tests.support.gateway import files_holding


@pytest.mark.parametrize("kind", ["episodic", "semantic", "procedural", "working"])
def test_a_key_names_one_memory(shared, who, kind):
    first = shared.agent.remember(
        "one", subjects=[who], kind=kind, key="a.b", metadata={"old": True}
    )
    shared.agent.remember("other", subjects=[who], kind=kind, key="a.b%")
    second = shared.agent.remember("two", subjects=[who], kind=kind, key="a.b")
    assert (second.id, second.version, second.key, second.metadata) == (first.id, 2, "a.b", {})
    assert texts(listed(shared.agent, who, key="a.b")) == ["two"]


def test_a_key_is_apart_by_writer_scope_subjects_and_kind(shared, who):
    same = {"subjects": [who], "key": "k"}
    others = [{}, {"scope": "team"}, {"subjects": [who, f"{who}-2"]}, {"kind": "semantic"}]
    stored = [shared.agent.remember("x", **same | one) for one in others] + [
        shared.support.remember("x", **same)
    ]
    assert [one.version for one in stored] == [1] * 5
    assert shared.support.remember("y", **same, scope="team").id == stored[1].id
    assert shared.agent.remember("y", subjects=[f"{who}-2", who], key="k").id == stored[2].id


def test_a_deleted_key_starts_again(shared, who):
    shared.agent.forget(shared.agent.remember("one", subjects=[who], key="k").id)
    assert shared.agent.remember("two", subjects=[who], key="k", if_version=0).version == 1


def test_of_racing_compare_and_set_writes_exactly_one_wins(shared, who):
    def claim(name):
        try:
            return shared.client("agent", name=name).remember(
                name, subjects=[who], key="k", scope="team", if_version=0
            )
        except VersionMismatch:
            return None

    [winner] = filter(None, at_once(claim, ["alpha", "beta", "gamma", "delta"]))
    assert [(one.owner, one.version) for one in listed(shared.agent, who)] == [(winner.owner, 1)]


def test_overwriting_a_key_needs_the_right_to_update(site):
    site.apply_policy(
        "version: 1\nroles: {agent: {}}\nrules: [{id: a, roles: [agent], operations: [read, "
        "write]}]"
    )
    first = site.agent.remember("one", subjects=[], key="ann.baker@example.org")
    with pytest.raises(Denied):
        site.agent.remember("two", subjects=[], key="ann.baker@example.org")
    assert site.agent.get(first.id).text == "one"
    assert files_holding(site.folder, "ann.baker") == []


def test_a_list_narrows_by_session_owner_and_subject(shared, who):
    team = {"teams": [who]}
    me, other = shared.client("agent", **team), shared.client("support", **team)
    me.remember("here", subjects=[who], session="s", scope="team")
    me.remember("elsewhere", subjects=[who], session="s2", scope="team")
    other.remember("about nobody", subjects=[], session="s", scope="team")

    def found(**filters):
        return texts(me.list_memories(subject=who, scopes=["team"], **filters).memories)

    assert found(session="s") == ["here", "elsewhere", "about nobody"]
    assert found(session="s", only_session=True) == ["here", "about nobody"]
    assert found(owner="support-1") == ["about nobody"]
    assert found(only_subject=True) == ["here", "elsewhere"]


def test_a_timeline_has_events_in_the_order_in_which_they_happened(shared, who):
    event = {
        "subjects": [who],
        "event_type": "outcome",
        "participants": ["Ann Baker"],
        "outcome": -0.5,
    }
    for text, day in [("second", 2), ("first", 1), ("third", 3)]:
        shared.agent.remember(text, occurred_at=f"2026-05-0{day}T00:00:00Z", **event)
    timeline = listed(shared.agent, who, order="occurred")
    assert texts(timeline) == ["first", "second", "third"]
    assert (timeline[0].raw["participants"], timeline[0].raw["outcome"]) == (["{{PERSON_1}}"], -0.5)


def test_history_comes_in_pages_newest_first(shared, who):
    stored = shared.agent.remember_batch(
        {"text": f"step {at}", "subjects": [who], "key": "k"} for at in range(5)
    )
    first = shared.agent.history(stored[0].id, limit=3)
    second = shared.agent.history(stored[0].id, limit=3, cursor=first.next_cursor)
    assert texts(first.memories + second.memories) == [f"step {at}" for at in (4, 3, 2, 1, 0)]
    assert second.next_cursor is None
    with pytest.raises(NotFound):
        shared.support.history(stored[0].id)


def test_a_rollback_is_a_new_version_with_the_old_values(shared, who):
    stored = shared.support.remember(
        "Ring 555-123-4567", subjects=[who], scope="team", tags=["old"]
    )
    shared.support.update(stored.id, text="Write to ann@example.org", tags=None, scope="private")
    back = shared.support.rollback(stored.id, 1)
    assert (back.version, back.scope, back.raw["tags"]) == (3, "private", ["old"])
    assert shared.support.get(stored.id, reveal=True).text == "Ring 555-123-4567"
    with pytest.raises(VersionMismatch):
        shared.support.rollback(stored.id, 2, if_version=2)
    with pytest.raises(NotFound):
        shared.support.rollback(stored.id, 9)


def test_history_and_rollback_obey_the_label_of_each_version(shared, who):
    stored = shared.trusted.remember(
        "secret", subjects=[who], scope="team", classification="restricted"
    )
    shared.trusted.update(
        stored.id, text="checked", classification="internal", source="verified_tool"
    )
    shared.trusted.update(stored.id, text="hearsay", source="user")
    assert texts(shared.agent.history(stored.id).memories) == ["hearsay", "checked"]
    with pytest.raises(NotFound):
        shared.agent.rollback(stored.id, 1)
    with pytest.raises(Denied):
        shared.agent.rollback(stored.id, 2)
    assert shared.trusted.rollback(stored.id, 1).classification == "restricted"


def test_a_rollback_brings_back_nothing_that_was_erased(site):
    stored = site.support.remember("Her friend is bob.stone@example.org", subjects=["ann"])
    site.support.update(stored.id, text="She has a friend")
    site.officer.erase(identifiers=["bob.stone@example.org"])
    site.support.rollback(stored.id, 1)
    shown = texts(site.support.history(stored.id, reveal=True).memories)
    assert shown == ["Her friend is {{ERASED}}", "She has a friend", "Her friend is {{ERASED}}"]


def test_promotion_needs_the_right_on_both_scopes(shared, who):
    stored, outsider = (
        shared.agent.remember("tip", subjects=[who]),
        shared.client("agent", name="far", teams=["far"]),
    )
    assert listed(shared.support, who) == []
    shared.agent.update(stored.id, scope="team")
    assert (texts(listed(shared.support, who)), listed(outsider, who)) == (["tip"], [])
    with pytest.raises(Denied):
        shared.agent.update(stored.id, scope="organization")
    shared.trusted.update(stored.id, scope="organization")
    assert texts(listed(outsider, who)) == ["tip"]


def test_promotion_does_not_make_a_second_memory_with_one_key(shared, who):
    shared.support.remember("ours", subjects=[who], key="k", scope="team")
    with pytest.raises(Conflict):
        shared.agent.update(shared.agent.remember("mine", subjects=[who], key="k").id, scope="team")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({}, "`text` is required"),
        ({"text": "x", "if_version": 1}, "needs the `key`"),
        ({"text": "x", "token_budget": 5}, "is for a working memory"),
        ({"text": "x", "kind": "working", "layer": "goal"}, "`layer` needs `task`"),
        ({"entity": "a", "relation": "b", "value": "c"}, "field of semantic memories"),
        (
            {"kind": "semantic", "entity": "a", "relation": "b", "value": "c", "key": "k"},
            "not both",
        ),
        ({"kind": "procedural", "name": "a", "runs": 1, "successes": 2}, "more than `runs`"),
    ],
)
def test_fields_that_do_not_go_together_are_named(shared, who, fields, message):
    with pytest.raises(Invalid, match=message):
        shared.agent.remember(subjects=[who], **fields)


def test_a_key_may_be_a_long_path_but_not_blank(shared, who):
    key = "a b/" * 512
    shared.agent.remember("one", subjects=[who], key=key, task=key)
    assert texts(listed(shared.agent, who, key=key, task=key)) == ["one"]
    for wrong in (key + "x", " ", "a\n"):
        with pytest.raises(Invalid, match="`key`"):
            shared.agent.remember("one", subjects=[who], key=wrong)


def test_an_update_can_use_the_session_of_a_second_subject(shared, who):
    shared.support.remember("Ring 555-123-4567", subjects=[who], session="s")
    both = shared.support.remember("A call", subjects=[f"{who}-2", who])
    shared.support.update(both.id, text="A call to {{PHONE_1}}", session="s", subject=who)
    assert shared.support.get(both.id, reveal=True).text == "A call to 555-123-4567"
    with pytest.raises(Invalid, match="`subjects`"):
        shared.support.update(both.id, text="x", subject="someone-else")
