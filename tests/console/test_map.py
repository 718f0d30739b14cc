"""The map of embeddings."""

import math

import pytest

from memwarden.errors import Denied, Invalid

MAP = "POST /v1/memories/map"
PAYMENTS = ["Was charged twice and wants a refund", "Asked for money back after a double payment"]
REPAIRS = ["The rear brake of the bicycle squeals", "The bicycle's brakes need new pads"]


def test_similar_memories_lie_together_and_only_two_coordinates_leave(site):
    for text in (*PAYMENTS, *REPAIRS):
        site.agent.remember(text, subjects=["u1"])
    points = site.agent.call(MAP, subject="u1")["memories"]
    places = {point["text"]: (point["x"], point["y"]) for point in points}
    for text, partner in (PAYMENTS, REPAIRS):
        assert (
            min(places.keys() - {text}, key=lambda other: math.dist(places[text], places[other]))
            == partner
        )
    assert max(abs(value) for place in places.values() for value in place) == 1
    listed = site.agent.call("POST /v1/memories/list", subject="u1")["memories"][0]
    assert points[0].keys() - listed.keys() == {"x", "y"}


def test_it_is_decided_and_audited_like_a_list(site):
    mine = [site.agent.remember(text, subjects=["u1"]).id for text in PAYMENTS]
    before = site.agent.call(MAP, subject="u1")
    site.agent.remember(REPAIRS[0], subjects=["u2"])
    site.support.remember(REPAIRS[0], subjects=["u1"])
    site.trusted.remember(REPAIRS[1], subjects=["u1"], scope="team", classification="restricted")
    assert site.agent.call(MAP, subject="u1") == before  # what is hidden does not even move a dot
    [entry, *_] = site.entries(operation="search")
    assert (entry["action"], sorted(entry["memory_ids"])) == ("map_memories", sorted(mine))
    for client, fields in ((site.admin, {"subject": "u1"}), (site.agent, {"all_subjects": True})):
        with pytest.raises(Denied):
            client.call(MAP, **fields)
    site.officer.erase("u1")
    assert site.agent.call(MAP, subject="u1") == {"memories": [], "total": 0}


def test_few_equal_or_too_many_memories(site):
    ids = [site.agent.remember(PAYMENTS[0], subjects=["u1"]).id for _ in range(3)]
    newest = site.agent.call(MAP, subject="u1", limit=1)
    assert ([point["id"] for point in newest["memories"]], newest["total"]) == (ids[-1:], 3)
    assert {
        (point["x"], point["y"]) for point in site.agent.call(MAP, subject="u1")["memories"]
    } == {(0, 0)}
    with pytest.raises(Invalid, match="at most"):
        site.agent.call(MAP, subject="u1", limit=101)
