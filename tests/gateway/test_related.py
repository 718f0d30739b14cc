"""What is shown beside a memory's versions obeys the caller's rights."""


def test_related_memories_are_shown_only_to_who_may_read_them(site):
    source = site.trusted.remember("Bought a tent", subjects=["u1"], scope="team")
    site.trusted.remember("Likes camping", subjects=["u1"], derived_from=[source.id])  # private
    page = site.agent.call("GET /v1/memories/{id}/versions", id=source.id, related="all")
    assert page["related"] == {"conflict": [], "sources": [], "dependents": []}
    assert page["deletion"] == {"dependents": 1, "weakened": 0, "held": False}
    assert site.entries(agent_id="agent-1")[0]["memory_ids"] == [source.id]
