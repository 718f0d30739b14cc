"""What Redis holds, and what happens when it is gone."""

from contextlib import closing

import pytest

from memwarden.errors import Invalid, NotFound, Unavailable
from memwarden.stores import reading
from memwarden.stores.redis import Redis
from tests.backends import stack
from tests.backends.stack import ids, run_jobs
from tests.support.gateway import CALL, Site


@pytest.fixture
def site(tmp_path, valkey):
    valkey.client.flushall()
    with closing(Site(tmp_path, redis_url=valkey.url, rate_limit_per_second=0)) as site:
        yield site


def turn(site, text=CALL, who="ann@example.org", **fields):
    return site.support.remember(text, subjects=[who], kind="working", session="chat-1", **fields)


def bodies(site, memory):
    return [row.sealed for row in reading.versions(site.services.database, [memory.id])]


def test_redis_holds_one_sealed_body_with_a_time_to_live(site, valkey):
    memory = turn(site)
    site.support.remember("An episode", subjects=["u1"])
    [key] = valkey.client.keys()
    assert bodies(site, memory) == [b""]
    assert 3600 < valkey.client.ttl(key) <= 3660
    assert not [
        word
        for word in (b"John", b"called", b"ann@", b"chat-1")
        if word in key + valkey.client.get(key)
    ]


def test_a_swapped_body_does_not_open(site, valkey):
    memory, _ = turn(site), turn(site, "Something else")
    first, second = valkey.client.keys()
    valkey.client.mset({first: valkey.client.get(second), second: valkey.client.get(first)})
    with pytest.raises(Exception, match=r"(?i)open|verif") as failure:
        site.support.get(memory.id)
    assert failure.value.status == 503


def test_a_delete_and_an_erasure_empty_redis(site, valkey):
    site.support.forget(turn(site, who="u1").id)
    run_jobs(site)
    assert valkey.client.keys() == []
    turn(site, who="u2")
    assert site.officer.erase("u2")["status"] == "erased"
    assert valkey.client.keys() == []


def test_a_held_body_no_longer_needs_redis(site, valkey):
    memory = turn(site, who="u1")
    site.officer.call("POST /v1/holds", subject="u1", reason="A lawsuit")
    run_jobs(site)
    [key] = (
        valkey.client.keys()
    )  # an earlier backup has no other copy, so this one is left to lapse
    assert 0 < valkey.client.ttl(key) <= 3660
    valkey.client.flushall()
    assert site.support.get(memory.id, reveal=True).text == CALL


def test_an_earlier_version_lasts_as_long_as_its_memory(site, valkey):
    memory = turn(site)
    site.clock.advance(seconds=1)
    site.support.update(memory.id, text="Later", expires_at="2026-07-02T00:00:00Z")
    site.clock.advance(seconds=3630)
    run_jobs(site)
    assert [bool(body) for body in bodies(site, memory)] == [True, False]
    [exported] = site.officer.call("POST /v1/exports", subject=memory.subjects[0])["memories"]
    assert [version["text"] for version in exported["versions"]] == [CALL, "Later"]


def test_what_redis_lost_is_gone_everywhere_and_its_key_goes(site, valkey):
    memory, kept = turn(site, who="u1", key="draft"), site.support.remember(CALL, subjects=["u1"])
    [row] = reading.versions(site.services.database, [memory.id])
    assert ids(site.support.recall("who called", subject="u1")) == {memory.id, kept.id}
    valkey.client.flushall()
    assert ids(site.support.recall("who called", subject="u1")) == {kept.id}
    with pytest.raises(NotFound):
        site.support.get(memory.id)
    assert site.support.get(turn(site, "Anew", who="u1", key="draft").id).text == "Anew"
    run_jobs(site)
    assert bodies(site, memory) == []
    assert site.services.vault.records.open({row.key_id: row.handles}) == {}


def test_without_redis_no_working_memory_is_served_or_stored(tmp_path):
    with (
        stack.valkey(tmp_path) as server,
        closing(Site(tmp_path / "data", redis_url=server.url)) as site,
    ):
        memory = turn(site, who="u1")
        site.support.recall("who called", subject="u1")
        with server.stopped():
            for call in (
                lambda: site.support.recall("who called", subject="u1"),
                lambda: site.support.get(memory.id),
            ):
                with pytest.raises(Unavailable, match="Redis"):
                    call()
            with pytest.raises(Unavailable, match="Redis"):
                turn(site, who="u2")
        assert site.support.recall("who called", subject="u2") == []
        assert turn(site, who="u2").version == 1


def test_a_process_without_the_setting_does_not_overlook_working_memory(site, tmp_path):
    memory = turn(site)
    with closing(Site(tmp_path, site.clock)) as other:
        with pytest.raises(Unavailable, match="redis_url"):
            other.support.get(memory.id)
        site.clock.advance(hours=2)
        assert other.operator.call("POST /v1/retention/sweep")["shredded"] == 1


def test_a_cluster_spreads_partitions_and_keeps_each_together(cluster):
    with closing(Redis(cluster[0].url, "spread")) as redis:
        places = [
            (f"team:{{}}{number}", f"key-{number}-{at}") for number in range(30) for at in range(3)
        ]
        redis.put([(*place, place[1].encode(), 60_000) for place in places])
        assert redis.get(places) == {key: key.encode() for _, key in places}
        held = [
            {key.split(b"-")[1] for key in node.client.keys("memwarden:spread:*")}
            for node in cluster
        ]
        assert all(held)
        assert sum(map(len, held)) == 30
        redis.delete(places)
        assert redis.get(places) == {}


@pytest.mark.parametrize("server", ["valkey", "cluster"])
def test_replicas_share_one_rate_limit(request, server):
    url = (
        request.getfixturevalue("valkey").url
        if server == "valkey"
        else request.getfixturevalue("cluster")[1].url
    )
    with closing(Redis(url, "limits")) as one, closing(Redis(url, "limits")) as other:
        waits = [replica.take("bot", 0.01, 4) for replica in (one, other) * 3]
        assert waits[:4] == [0] * 4
        assert all(50 < wait <= 100 for wait in waits[4:])
        assert other.take("bot-2", 0.01, 4) == 0


def test_a_wrong_url_names_the_setting(tmp_path):
    with pytest.raises(Invalid, match="redis_url"):
        Site(tmp_path, redis_url="localhost:6379")
