import pytest

from memwarden.errors import Conflict, Invalid, NotFound
from memwarden.gateway.actions.memories.drafts import Draft
from memwarden.gateway.actions.memories.placing import Placer
from memwarden.gateway.core.access import perform
from memwarden.gateway.core.locks import Locks
from memwarden.gateway.pipeline import vouched_for
from memwarden.model import Label
from memwarden.stores.kinds import new_content
from tests.kinds.helpers import at_once, fact, listed, values
from tests.support.gateway import Site

MOVES = [
    ("Ghent", "2026-01-10T00:00:00Z"),
    ("Lyon", "2026-03-10T00:00:00Z"),
    ("Porto", "2026-06-10T00:00:00Z"),
]
APRIL = "2026-04-15T00:00:00Z"


def test_a_new_value_said_twice_leaves_one_fact_and_an_episode(shared, who):
    first = fact(shared.support, who, "u42", "prefers_time", "09:00-11:00", confidence=0.85)
    for _ in range(2):
        fact(shared.support, who, "u42", "prefers_time", "afternoon")
    [live] = listed(shared.support, who, "semantic")
    assert (live.id, live.text, live.raw["evidence_count"]) == (
        first.id,
        "u42 prefers time afternoon",
        2,
    )
    assert live.raw["confidence"] == pytest.approx(0.90, abs=0.02)
    [episode] = listed(shared.support, who, "episodic")
    assert episode.derived_from == [first.id]
    assert episode.metadata == {"relation": "prefers_time", "version": "2"}
    shared.support.forget(first.id)
    assert listed(shared.support, who) == []


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1), (0, 2, 1)])
@pytest.mark.parametrize("batch", [False, True])
def test_the_old_fact_no_longer_answers(shared, who, order, batch):
    client, about = shared.support, {"subjects": [who], "kind": "semantic", "entity": "customer"}
    writes = [
        {**about, "relation": "delivery city", "value": MOVES[at][0], "occurred_at": MOVES[at][1]}
        for at in order
    ]
    [memory_id] = {
        m.id
        for m in (
            client.remember_batch(writes) if batch else [client.remember(**w) for w in writes]
        )
    }

    def answers(**fields):
        return [
            one.text
            for one in client.recall(
                "Which is the delivery city?", subject=who, reveal=True, **fields
            )
        ]

    assert answers() == ["customer delivery city Porto"]
    assert answers(as_of=APRIL) == ["customer delivery city Lyon"]
    assert client.get(memory_id, as_of="2026-02-01T00:00:00Z", reveal=True).raw["value"] == "Ghent"
    assert {one.raw["value"] for one in client.history(memory_id, reveal=True).memories} == {
        "Ghent",
        "Lyon",
        "Porto",
    }


def test_a_new_fact_retires_no_other(shared, who):
    fact(shared.support, who, "Mika", "prefers", "e-mail")
    fact(shared.support, who, "Mika", "plan", "Basic")
    fact(shared.support, who, "Runa", "plan", "Basic")
    fact(shared.support, who + "-2", "Mika", "plan", "Basic")
    fact(shared.support, who, "mika ", "Plan", "Pro")
    found = [
        (m.raw["entity"].strip().lower(), m.raw["value"])
        for m in listed(shared.support, who, "semantic", reveal=True)
    ]
    assert found == [("mika", "e-mail"), ("mika", "Pro"), ("runa", "Basic")]
    assert values(shared, who + "-2") == ["Basic"]


def test_a_fact_holds_its_names_as_tokens_in_every_field(shared, who):
    stored = fact(shared.agent, who, "Oren Tavish", "married_to", "Petra Tavish")
    assert stored.text == "{{PERSON_1}} married to {{PERSON_2}}"
    assert (stored.raw["entity"], stored.raw["value"]) == ("{{PERSON_1}}", "{{PERSON_2}}")


@pytest.mark.parametrize(("relation", "fields"), [("speaks", {}), ("owns", {"many_valued": True})])
def test_a_many_valued_relation_keeps_each_value_once(shared, who, relation, fields):
    for value in ("basic", "logo", "Basic"):
        last = fact(shared.support, who, "customer", relation, value, **fields)
    assert values(shared, who) == ["Basic", "logo"]
    assert last.raw["evidence_count"] == 2


def test_a_less_trusted_source_is_kept_as_a_conflict(shared, who):
    live = fact(shared.support, who, "customer", "plan", "basic")
    guess = fact(
        shared.support, who, "customer", "plan", "pro", source="model_summary", confidence=1.0
    )
    again = fact(shared.support, who, "customer", "plan", "pro", source="model_summary")
    assert (guess.state, guess.raw["conflicts_with"], again.id) == ("conflict", live.id, guess.id)
    assert values(shared, who) == ["basic"]
    assert values(shared, who, state="conflict") == ["pro"]
    agreed = fact(shared.support, who, "customer", "plan", "basic", source="model_summary")
    assert (agreed.version, agreed.source) == (1, "user")


def test_a_more_trusted_source_wins_whatever_its_evidence(shared, who):
    fact(shared.trusted, who, "customer", "plan", "basic", evidence_count=9)
    checked = fact(
        shared.trusted, who, "customer", "plan", "pro", source="verified_tool", confidence=0.1
    )
    assert (checked.version, checked.state, checked.source) == (2, "active", "verified_tool")


@pytest.mark.parametrize(
    ("winner", "loser"),
    [
        ({"evidence_count": 2, "confidence": 0.2, "occurred_at": MOVES[0][1]}, {"confidence": 0.9}),
        ({"confidence": 0.9, "occurred_at": MOVES[0][1]}, {"confidence": 0.8}),
        ({}, {"occurred_at": MOVES[0][1]}),
    ],
    ids=["evidence", "confidence", "later"],
)
@pytest.mark.parametrize("step", [1, -1])
def test_two_writers_of_equal_trust_are_settled_in_order(shared, who, winner, loser, step):
    for name, value, fields in [("junior", "won", winner), ("boss", "lost", loser)][::step]:
        fact(
            shared.client("agent", name=name), who, "order", "status", value, scope="team", **fields
        )
    assert values(shared, who) == ["won"]


@pytest.mark.parametrize("names", [("boss", "junior"), ("junior", "boss")])
def test_rank_settles_what_is_equal_in_all_else(shared, who, names):
    for name in names:
        fact(shared.client("agent", name=name), who, "order", "said by", name, scope="team")
    assert values(shared, who) == ["boss"]


def test_a_conflict_that_gains_evidence_takes_over(shared, who):
    live = fact(shared.support, who, "order", "status", "open", scope="team", evidence_count=2)
    assert fact(shared.agent, who, "order", "status", "paid", scope="team").state == "conflict"
    won = fact(shared.agent, who, "order", "status", "paid", scope="team")
    assert (won.id, won.raw["evidence_count"]) == (live.id, 2)
    assert (values(shared, who), values(shared, who, state="conflict")) == (["paid"], [])


def test_complementary_statements_merge(shared, who):
    first = {"tags": ["billing"], "metadata": {"mail": "ann@example.org"}}
    fact(shared.agent, who, "customer", "plan", "pro", scope="team", **first)
    second = {"tags": ["Billing", "sales"], "metadata": {"phone": "555-123-4567"}}
    merged = shared.support.get(
        fact(shared.support, who, "customer", "plan", "pro", scope="team", **second).id, reveal=True
    )
    assert merged.metadata == {"mail": "ann@example.org", "phone": "555-123-4567"}
    assert merged.raw["tags"] == ["Billing", "sales"]


def test_a_fact_that_the_writer_may_not_read_is_not_matched_or_hinted_at(shared, who):
    secret = fact(
        shared.trusted, who, "customer", "plan", "secret", scope="team", classification="restricted"
    )
    mine = fact(shared.agent, who, "customer", "plan", "basic", scope="team")
    assert (mine.version, mine.state, "conflicts_with" in mine.raw) == (1, "active", False)
    assert shared.trusted.get(secret.id).version == 1


def test_a_new_value_never_lowers_the_classification(shared, who):
    fact(shared.agent, who, "customer", "plan", "basic", classification="confidential")
    assert fact(shared.agent, who, "customer", "plan", "pro").classification == "confidential"


def test_an_expired_or_erased_fact_is_not_continued(shared, who):
    shared.clock.advance(seconds=1)
    old = fact(shared.agent, who, "customer", "plan", "basic", expires_at=shared.clock.now)
    new = fact(shared.agent, who, "customer", "plan", "pro")
    fact(shared.agent, who, "customer", "plan", "max")
    assert new.id != old.id
    shared.officer.erase(who)
    with pytest.raises(NotFound):
        shared.agent.history(new.id)
    assert fact(shared.agent, who, "customer", "plan", "max").version == 1


def test_repeating_a_batch_adds_no_version_and_no_evidence(shared, who):
    about = {"subjects": [who], "kind": "semantic", "entity": "customer", "relation": "plan"}
    writes = [{**about, "value": value} for value in ("basic", "pro", "pro")]
    first, second = (
        shared.agent.call("POST /v1/memories/batch", memories=writes, idempotency_key=who)
        for _ in "12"
    )
    assert (first["repeated"], second["repeated"], second["memories"]) == (0, 3, first["memories"])
    assert [
        (one.version, one.raw["evidence_count"]) for one in listed(shared.agent, who, "semantic")
    ] == [(3, 2)]
    with pytest.raises(Conflict, match="different write"):
        shared.agent.remember_batch(writes[::-1], idempotency_key=who)


def test_a_dry_run_stores_nothing(shared, who):
    write = {"text": "Ring 555-123-4567", "subjects": [who]}
    assert shared.agent.remember_batch([write], dry_run=True) == []
    assert shared.services.vault.subjects.find([who]) == {}
    with pytest.raises(Invalid, match=r"memories\[1\]: `entity` needs `relation` and `value`"):
        shared.agent.remember_batch(
            [write, {**write, "kind": "semantic", "entity": "x"}], dry_run=True
        )


def test_merging_facts_from_the_same_episodes_twice_changes_nothing(shared, who):
    episodes = [shared.agent.remember(f"note {at}", subjects=[who]).id for at in range(3)]

    def merge(value, sources):
        def work(access):
            label = Label("private", "internal", "semantic", "user", "agent-1", None)
            access.require_on("write", label)
            content = {
                "text": value,
                "entity": "customer",
                "relation": "plan",
                "value": value,
                "subjects": [who],
            }
            content |= {
                "occurred_at": access.now,
                "created_at": access.now,
                "importance": 0.5,
                "state": "active",
            }
            placer = Placer(access)
            version = placer.place(
                Draft(label, new_content("semantic", content | {"derived_from": sources}))
            )
            stored = placer.store()[version]
            return stored.record.version, stored.record.content.value

        return perform(
            shared.services, lambda: vouched_for("agent-1", ["agent"], [], None), "test", work
        )

    steps = [("basic", episodes[:2]), ("pro", episodes[2:])]
    assert [merge(*step) for step in steps * 2] == [
        (1, "basic"),
        (2, "pro"),
        (2, "pro"),
        (2, "pro"),
    ]
    shared.agent.forget(episodes[0])
    assert values(shared, who, shared.client("support", name="agent-1")) == []


def test_an_update_keeps_the_text_in_step_and_the_slot_single(shared, who):
    mine = fact(shared.agent, who, "customer", "plan", "basic")
    assert shared.agent.update(mine.id, value="pro").text == "customer plan pro"
    fact(shared.support, who, "customer", "plan", "max", scope="team")
    with pytest.raises(Conflict, match="Write the value to it"):
        shared.agent.update(mine.id, scope="team")
    with pytest.raises(Invalid, match="needs `value`"):
        shared.agent.update(mine.id, value=None)


def test_writers_in_two_gateways_leave_one_fact_and_lose_no_evidence(shared, who, monkeypatch):
    monkeypatch.setattr(Locks, "take", lambda *_: None)  # as between two processes
    other = Site(shared.folder, shared.clock)
    try:
        at_once(lambda site: fact(site.agent, who, "customer", "plan", "pro"), [shared, other] * 2)
    finally:
        other.close()
    assert [one.raw["evidence_count"] for one in listed(shared.agent, who, "semantic")] == [4]


@pytest.mark.parametrize(
    ("one", "other", "flagged"),
    [
        (
            "The customer wants the weekly newsletter",
            "The customer does not want the weekly newsletter",
            True,
        ),
        (
            "The customer wants the weekly newsletter",
            "The customer doesnt want the weekly newsletter",
            True,
        ),
        (
            "The refund limit for this customer is 20 euros",
            "The refund limit for this customer is 200 euros",
            True,
        ),
        (
            "The customer wants the weekly newsletter",
            "The customer would like the weekly newsletter",
            False,
        ),
        ("Ann Baker has 2 open tickets", "Tom Fisher has 3 open tickets", False),
        ("The customer has 2 children", "The invoice is due in 30 days", False),
    ],
)
def test_similar_free_texts_that_disagree_are_flagged(shared, who, one, other, flagged):
    first, second = (
        shared.agent.remember(text, subjects=[who], kind="semantic") for text in (one, other)
    )
    assert second.raw.get("conflicts_with") == (first.id if flagged else None)
    assert len(listed(shared.agent, who)) == 2
    assert len(listed(shared.agent, who, state="conflict")) == flagged


def test_a_relation_or_a_key_tells_the_detector_what_its_value_is(shared, who):
    stored = fact(
        shared.agent, who, "customer", "password", "hunter2xyz", text="They chose a new one"
    )
    assert (
        stored.raw["value"]
        == shared.agent.update(stored.id, value="other9secret").raw["value"]
        == "{{SECRET_1}}"
    )
    assert (
        shared.agent.remember("hunter2xyz", subjects=[who], key="password").text == "{{SECRET_1}}"
    )


def test_on_postgresql_too_racing_writers_leave_one_fact(tmp_path, postgres, monkeypatch):
    monkeypatch.setattr(Locks, "take", lambda *_: None)
    site = Site(
        tmp_path / "data", database_url=postgres.new_database(), vault_url=postgres.new_database()
    )
    try:
        at_once(
            lambda key: fact(site.agent, "ann", "customer", "plan", "pro", idempotency_key=key),
            "aabcd",
        )
        assert [one.raw["evidence_count"] for one in listed(site.agent, "ann", "semantic")] == [4]
    finally:
        site.close()
