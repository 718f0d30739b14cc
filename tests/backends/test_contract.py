"""The same calls give the same answers on every back end.

With a vector index, every partition counts as large.
"""

import os
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from memwarden.errors import Conflict, Invalid, NotFound, VersionMismatch
from tests.backends.stack import ids, run_jobs, with_roles, without_owners
from tests.support.gateway import CALL, STORED, Site

BACK_ENDS = [
    "sqlite",
    "postgresql",
    "valkey",
    "valkey-cluster",
    "pgvector",
    "qdrant-local",
    "qdrant-server",
]


@pytest.fixture(scope="module", params=BACK_ENDS)
def site(request, tmp_path_factory):
    folder, name, settings = tmp_path_factory.mktemp("contract"), request.param, {}
    if name in ("postgresql", "valkey", "pgvector"):
        postgres = request.getfixturevalue("postgres")
        Site(folder / "data", **(settings := with_roles(postgres))).close()
        settings = without_owners(settings)
    if name == "valkey":
        settings["redis_url"] = request.getfixturevalue("valkey").url
    if name == "valkey-cluster":
        settings["redis_url"] = request.getfixturevalue("cluster")[0].url
    if name == "pgvector":
        settings |= {"vector_index": "pgvector", "pgvector_url": postgres.new_vector_database()}
    if name == "qdrant-local":
        settings["qdrant_url"] = (folder / "qdrant").as_uri()
    if name == "qdrant-server":
        settings["qdrant_url"] = os.environ.get("MEMWARDEN_TEST_QDRANT_URL") or pytest.skip(
            "needs a Qdrant server in MEMWARDEN_TEST_QDRANT_URL"
        )
    site = Site(folder / "data", vector_index_threshold=1, **settings)
    yield site
    if site.services.records.external_index:
        site.operator.call("DELETE /v1/index")
    site.close()


@pytest.fixture
def who():
    return f"cust-{uuid.uuid4().hex[:8]}"


def twice(site):
    """A check must hold at once, and also when the back ends have caught up."""
    yield
    run_jobs(site)
    yield


def listed(client, who, **filters):
    return ids(client.list_memories(subject=who, only_subject=True, **filters).memories)


def found(client, query, who, **filters):
    return ids(client.recall(query, subject=who, only_subject=True, min_relevance=0, **filters))


def test_a_write_is_redacted_found_and_revealed(site, who):
    memory = site.support.remember(CALL, subjects=[who])
    site.support.remember("Prefers the window seat on long flights", subjects=[who])
    for _ in twice(site):
        assert site.support.recall("who called about the account?", subject=who)[0].text == STORED
        assert site.support.recall("555-123-4567", subject=who)[0].id == memory.id
        assert site.support.get(memory.id, reveal=True).text == CALL
        assert site.support.recall("who called about the account?", subject=who + "x") == []


def test_a_value_seen_once_is_redacted_from_then_on(site, who):
    site.agent.remember("The account number is 7741-2290-55", subjects=[who])
    for _ in twice(site):
        assert (
            "7741"
            in site.agent.remember("Batch 7741-2290-55 again", subjects=[f"{who}-other"]).text
        )
        assert "7741" not in site.agent.remember("Batch 7741-2290-55 again", subjects=[who]).text


def test_filters_come_before_relevance(site, who):
    def write(client=site.trusted, **fields):
        return client.remember(
            "The parcel is late", subjects=[who], **{"scope": "team", **fields}
        ).id

    plain, old = write(), write(occurred_at="2020-01-01T00:00:00Z")
    task, tool, fact = write(task="t/1"), write(source="verified_tool"), write(kind="semantic")
    (
        write(scope="private"),
        write(classification="restricted"),
        write(site.client("trusted", teams=["desk2"])),
    )
    everything = {plain, old, task, tool, fact}
    cases = [
        ({}, everything),
        ({"max_age_days": 30}, everything - {old}),
        ({"task": "t/1"}, {task}),
        ({"task": "t/"}, set()),
        ({"sources": ["verified_tool"]}, {tool}),
        ({"kinds": ["semantic"]}, {fact}),
        ({"scopes": ["organization"]}, set()),
    ]
    for _ in twice(site):
        for filters, expected in cases:
            assert (
                found(site.agent, "late parcel", who, **filters)
                == listed(site.agent, who, **filters)
                == expected
            )


def test_metadata_filters_give_the_same_sets(site, who):
    rows = [
        {"plan": "basic", "seats": 1},
        {"plan": "pro", "seats": 5},
        {"plan": "pro", "seats": 50},
        {},
    ]
    a, b, c, _ = (
        site.agent.remember("Asked about billing", subjects=[who], metadata=row).id for row in rows
    )
    cases = [
        ({"plan": "pro"}, {b, c}),
        ({"seats": {"gte": 1, "lt": 50}}, {a, b}),
        ({"or": [{"plan": "basic"}, {"seats": 50}]}, {a, c}),
    ]
    for _ in twice(site):
        for wanted, expected in cases:
            assert found(site.agent, "billing", who, metadata=wanted) == expected
            assert listed(site.agent, who, metadata=wanted) == expected
        with pytest.raises(Invalid):
            site.agent.recall("billing", subject=who, metadata={"seats": {"gtee": 1}})


def test_ids_match_whole_and_literally(site, who):
    names = [f"{who}{tail}" for tail in ("", "%", "_", "*", "{a}", "'; --", "\\", "é")]
    written = site.agent.remember_batch(
        [{"text": "Likes tea", "subjects": [name]} for name in names]
    )
    for _ in twice(site):
        assert [found(site.agent, "tea", name) for name in names] == [
            {memory.id} for memory in written
        ]


def test_a_list_pages_through_everything(site, who):
    written = site.agent.remember_batch(
        [{"text": f"note {at}", "subjects": [who]} for at in range(7)]
    )
    for _ in twice(site):
        seen, cursor = [], None
        while not seen or cursor:
            page = site.agent.list_memories(subject=who, only_subject=True, limit=3, cursor=cursor)
            seen, cursor = seen + [memory.id for memory in page.memories], page.next_cursor
        assert sorted(seen) == sorted(ids(written))


def test_versions(site, who):
    memory = site.agent.remember("Takes the blue plan", subjects=[who])
    run_jobs(site)
    then = site.clock().isoformat()
    site.clock.advance(days=1)
    site.agent.update(memory.id, text="Takes the green plan", if_version=1)
    with pytest.raises(VersionMismatch):
        site.agent.update(memory.id, text="Takes the red plan", if_version=1)
    for _ in twice(site):
        assert [one.text for one in site.agent.recall("which plan", subject=who)] == [
            "Takes the green plan"
        ]
        assert [one.text for one in site.agent.recall("which plan", subject=who, as_of=then)] == [
            "Takes the blue plan"
        ]
    site.agent.forget(memory.id)
    for _ in twice(site):
        assert found(site.agent, "which plan", who) == listed(site.agent, who) == set()


def test_a_key_holds_one_memory(site, who):
    first = site.agent.remember("dark", subjects=[who], key="theme", kind="semantic")
    for version, _ in enumerate(twice(site), 2):
        again = site.agent.remember(
            f"light {version}", subjects=[who], key="theme", kind="semantic"
        )
        assert (again.id, again.version) == (first.id, version)


def test_concurrent_updates_lose_nothing(site, who):
    memory = site.agent.remember("A counter", subjects=[who])
    with ThreadPoolExecutor(4) as pool:
        versions = pool.map(
            lambda at: site.agent.update(memory.id, importance=at / 10).version, range(8)
        )
        assert sorted(versions) == list(range(2, 10))


def test_working_memory_belongs_to_its_session_and_lapses(site, who):
    def turn(text, session, **fields):
        return site.agent.remember(
            text, subjects=[who], kind="working", session=session, **fields
        ).id

    first, other = (
        turn("The draft is open", "s1", token_count=6),
        turn("The draft is closed", "s10"),
    )
    for _ in twice(site):
        assert found(site.agent, "draft", who, session="s1") == {first}
        assert found(site.agent, "draft", who) == {first, other}
    second = turn("The draft is sent", "s1", token_count=6, token_budget=10)
    for _ in twice(site):
        assert found(site.agent, "draft", who, session="s1") == {second}
    site.clock.advance(seconds=3601)
    assert found(site.agent, "draft", who) == listed(site.agent, who) == set()
    assert site.operator.call("POST /v1/retention/sweep")["shredded"] >= 3


def test_a_hold_outlasts_expiry_and_erasure(site, who):
    working = site.agent.remember("The cart has two lamps", subjects=[who], kind="working")
    episode = site.agent.remember("Disputes the invoice", subjects=[who])
    hold = site.officer.call("POST /v1/holds", subject=who, reason="A lawsuit")
    run_jobs(site)
    with pytest.raises(Conflict):
        site.agent.forget(episode.id)
    site.clock.advance(days=1)
    assert site.operator.call("POST /v1/retention/sweep")["held"] == 1
    assert "two lamps" in str(site.officer.call("POST /v1/exports", subject=who))
    receipt = site.officer.erase(who)
    assert (receipt["status"], {one["memory_id"] for one in receipt["kept"]}) == (
        "held",
        {working.id, episode.id},
    )
    site.officer.call("DELETE /v1/holds/{id}", id=hold["id"])
    assert site.officer.call("GET /v1/erasures/{id}", id=receipt["id"])["status"] == "erased"


def test_erasure_reaches_every_kind_and_mentions(site, who):
    kinds = ("episodic", "semantic", "procedural", "working")
    theirs = [
        site.support.remember("Has a standing order", subjects=[who], kind=kind) for kind in kinds
    ]
    friend, address = f"{who}-friend", f"{who}@example.org"
    others = [
        site.support.remember(f"Write to {address} today", subjects=[friend], kind=kind)
        for kind in kinds[::3]
    ]
    for _ in twice(site):
        assert found(site.support, "order", who) == ids(theirs)
        assert found(site.support, "write today", friend) == ids(others)
    receipt = site.officer.erase(who, identifiers=[address])
    assert [receipt["status"], *(receipt["stores"][kind]["count"] for kind in kinds)] == [
        "erased",
        1,
        1,
        1,
        1,
    ]
    for _ in twice(site):
        assert found(site.support, "order", who) == listed(site.support, who) == set()
        texts = [
            one.text for one in site.support.recall("write today", subject=friend, reveal=True)
        ]
        assert texts == ["Write to {{ERASED}} today"] * 2
        for memory in theirs:
            with pytest.raises(NotFound):
                site.support.get(memory.id)


def test_the_log_has_every_access_and_verifies(site, who):
    memory = site.agent.remember("Likes jazz", subjects=[who])
    site.agent.recall("jazz", subject=who, justification="A ticket")
    search, write = site.entries(memory_id=memory.id)
    assert (write["operation"], search["operation"], search["access_justification"]) == (
        "write",
        "search",
        "A ticket",
    )
    assert (
        site.services.log.verify(site.services.log.checkpoint(), indexes=True).entries
        > search["index"]
    )
