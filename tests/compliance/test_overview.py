"""The routes behind the person's page."""

import pytest

from memwarden.errors import Denied, NotFound


def test_memories_come_in_pages_with_their_values_and_make_a_reader(site):
    for number in range(3):
        site.agent.remember(f"Note {number} for ann@example.com", subjects=["u1"])
    site.agent.remember("Another person's", subjects=["u2"])
    first = site.officer.call("POST /v1/subjects/memories", subject="u1", limit=2)
    rest = site.officer.call(
        "POST /v1/subjects/memories", subject="u1", cursor=first["next_cursor"]
    )
    shown = [memory["text"] for memory in first["memories"] + rest["memories"]]
    assert sorted(shown) == [f"Note {number} for ann@example.com" for number in range(3)]
    assert rest["next_cursor"] is None
    [reader] = site.officer.call("GET /v1/audit/readers", subject="u1")["readers"]
    assert (reader["principal"], reader["saw_values"]) == ("compliance-1", True)


def test_an_overview_counts_and_makes_no_reader(site):
    site.agent.remember("Alone", subjects=["u1"])
    site.agent.remember("Together", subjects=["u1", "u2"])
    overview = site.officer.call("POST /v1/subjects/overview", subject="u1")
    assert (overview["own_memories"], overview["shared_memories"]) == (1, 1)
    assert site.officer.call("GET /v1/audit/readers", subject="u1")["readers"] == []


@pytest.mark.parametrize("route", ["POST /v1/subjects/overview", "POST /v1/subjects/memories"])
def test_an_agent_is_refused_and_an_unknown_id_is_not_found(site, route):
    site.agent.remember("Alone", subjects=["u1"])
    with pytest.raises(Denied):
        site.agent.call(route, subject="u1")
    with pytest.raises(NotFound):
        site.officer.call(route, subject="u0")
