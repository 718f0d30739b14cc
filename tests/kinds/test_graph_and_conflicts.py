import pytest

from memwarden.errors import Conflict, Denied, Invalid
from tests.kinds.helpers import fact, listed, texts, values

SAID = [
    "The customer wants the weekly newsletter",
    "The customer does not want the weekly newsletter",
]


def hops(client, who, entity, **fields):
    answer = client.call("POST /v1/graph", subject=who, entity=entity, **fields)
    return {one["relation"]: one["hop"] for one in answer["facts"]}


def chain(site, who, **middle):
    fact(site.trusted, who, "Oren Tavish", "married_to", "Petra Tavish", scope="team")
    link = fact(
        site.trusted, who, "Petra Tavish", "works_at", "the bakery", **{"scope": "team", **middle}
    )
    fact(site.trusted, who, "The Bakery", "sells", "bread", scope="team")
    return link


def test_a_query_follows_several_hops_in_both_directions(shared, who):
    chain(shared, who)
    assert hops(shared.agent, who, "oren tavish", depth=3) == {
        "married_to": 1,
        "works_at": 2,
        "sells": 3,
    }
    assert hops(shared.agent, who, "bread") == {"sells": 1, "works_at": 2}
    assert hops(shared.agent, who, "bread", relations=["Sells", "married to"], depth=5) == {
        "sells": 1
    }
    assert hops(shared.agent, f"{who}-2", "bread") == {}
    assert shared.agent.call("POST /v1/graph", subject=who, limit=2)["truncated"]


@pytest.mark.parametrize(
    ("middle", "filters"),
    [
        ({"classification": "restricted"}, {}),
        ({"scope": "private"}, {}),
        ({"source": "model_summary"}, {"sources": ["user"]}),
        ({"occurred_at": "2020-01-01T00:00:00Z"}, {"max_age_days": 30}),
        ({"expires_at": "2020-01-01T00:00:00Z"}, {}),
    ],
)
def test_no_hop_passes_through_a_fact_that_the_filters_remove(shared, who, middle, filters):
    chain(shared, who, **middle)
    assert hops(shared.agent, who, "Oren Tavish", depth=5, **filters) == {"married_to": 1}


def test_a_deleted_fact_leaves_no_edge(shared, who):
    link = chain(shared, who)
    assert len(hops(shared.agent, who, "bread", depth=5)) == 3
    shared.trusted.forget(link.id)
    assert hops(shared.agent, who, "bread", depth=5) == {"sells": 1}


def test_an_entity_may_be_a_token_of_the_session(shared, who):
    chain(shared, who)
    [_, link, _] = listed(shared.agent, who, session="chat")
    assert link.raw["entity"] == "{{PERSON_2}}"
    assert hops(shared.agent, who, "{{PERSON_2}}", session="chat", depth=1) == {
        "married_to": 1,
        "works_at": 1,
    }
    assert hops(shared.agent, who, "{{PERSON_2}}", session="another") == {}
    with pytest.raises(Invalid, match="needs the `session`"):
        hops(shared.agent, who, "{{PERSON_2}}")


def resolve(client, memory, keep):
    return client.call("POST /v1/memories/{id}/resolve", id=memory.id, keep=keep)


@pytest.mark.parametrize(
    ("keep", "live"), [("this", ["pro"]), ("both", ["basic", "pro"]), (None, ["basic"])]
)
def test_a_reviewer_settles_a_conflict(shared, who, keep, live):
    first = fact(shared.support, who, "customer", "plan", "basic")
    guess = fact(shared.support, who, "customer", "plan", "pro", source="model_summary")
    if keep is None:
        shared.support.forget(guess.id)
    else:
        assert resolve(shared.support, guess, keep)["id"] == (
            first.id if keep == "this" else guess.id
        )
    assert (values(shared, who), values(shared, who, state="conflict")) == (live, [])
    with pytest.raises(Conflict, match="in no conflict"):
        resolve(shared.support, first, "this")


@pytest.mark.parametrize("keep", ["this", "both"])
def test_an_agent_cannot_overrule_a_source_that_it_may_not_claim(shared, who, keep):
    fact(shared.trusted, who, "order", "status", "unpaid", scope="team", source="verified_tool")
    claim = fact(shared.agent, who, "order", "status", "paid", scope="team")
    with pytest.raises(Denied):
        resolve(shared.agent, claim, keep)
    assert values(shared, who) == ["unpaid"]


def test_settling_free_text_archives_the_other(shared, who):
    _, second = shared.agent.remember_batch(
        {"text": text, "subjects": [who], "kind": "semantic"} for text in SAID
    )
    resolve(shared.agent, second, "this")
    assert texts(listed(shared.agent, who, state="archived") + listed(shared.agent, who)) == SAID
    assert listed(shared.agent, who, state="conflict") == []


def dispute(shared, who, **fields):
    return [shared.agent.remember(text, subjects=[who], kind="semantic", **fields) for text in SAID]


def test_what_was_overruled_stays_archived_after_a_review(shared, who):
    source = shared.agent.remember("Asked about leaflets", subjects=[who])
    first, second = dispute(shared, who, derived_from=[source.id])
    resolve(shared.agent, second, "this")
    shared.officer.call("POST /v1/rectifications", subject=who, wrong="leaflets", right="letters")
    assert shared.officer.call("POST /v1/reviews/{id}/approve", id=first.id)["state"] == "archived"


def test_free_text_that_has_become_a_fact_is_not_its_own_rival(shared, who):
    _, second = dispute(shared, who)
    shared.agent.update(second.id, entity="customer", relation="newsletter", value="unwanted")
    assert "conflicts_with" not in resolve(shared.agent, second, "this")
