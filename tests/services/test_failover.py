"""Valkey with a replica, under Sentinel and as a cluster."""

from contextlib import ExitStack, closing

import pytest

from memwarden.errors import Unavailable
from memwarden.stores.redis import Redis
from tests.backends.stack import Program, valkey, valkey_cluster
from tests.support.gateway import Site
from tests.support.servers import free_port, program, wait_until


@pytest.fixture
def pair(tmp_path):
    """A primary and its replica."""
    with ExitStack() as stack:
        servers = []
        for name in ("primary", "replica"):
            (tmp_path / name).mkdir()
            server = valkey(tmp_path / name, "--repl-diskless-sync-delay", "0")
            servers.append(stack.enter_context(server))
        primary, replica = servers
        replica.client.replicaof("127.0.0.1", primary.port)
        wait_until(lambda: replica.client.info("replication")["master_link_status"] == "up")
        yield primary, replica


def note(site, text):
    return site.agent.remember(text, subjects=["u1"], kind="working", session="s")


def test_a_server_that_became_a_replica_fails_readiness(pair, tmp_path):
    primary, replica = pair
    with closing(Site(tmp_path / "data", redis_url=primary.url)) as site:
        site.pipeline.check_ready()
        replica.client.replicaof("NO", "ONE")
        primary.client.replicaof("127.0.0.1", replica.port)
        with pytest.raises(Unavailable, match="ReadOnlyError"):
            site.pipeline.check_ready()


def test_an_address_that_moves_to_the_new_primary_is_followed(pair):
    primary, replica = pair
    with closing(Redis(primary.url, "test")) as client:
        client.ping()
        replica.client.replicaof("NO", "ONE")
        primary.client.replicaof("127.0.0.1", replica.port)
        client._servers._urls = [replica.url]  # as when the name in DNS changes
        client.put([("partition", "key", b"body", 60_000)])
        assert client.get([("partition", "key")]) == {"key": b"body"}


def test_sentinel_leads_to_the_new_primary(pair, tmp_path):
    primary, replica = pair
    port = free_port()
    config = tmp_path / "sentinel.conf"
    config.write_text(
        f"bind 127.0.0.1\nport {port}\ndir {tmp_path}\n"
        f"sentinel monitor memory 127.0.0.1 {primary.port} 1\n"
        "sentinel down-after-milliseconds memory 1000\n"
    )
    url = f"redis+sentinel://127.0.0.1:{free_port()},127.0.0.1:{port}/memory"
    with (
        Program([program("valkey-server"), config, "--sentinel"], port),
        closing(Site(tmp_path / "data", redis_url=url)) as site,
    ):
        before = note(site, "Before the failover")
        wait_until(lambda: replica.client.keys("*") and "known-replica" in config.read_text())
        with primary.stopped():
            wait_until(lambda: is_ready(site))
            after = note(site, "After the failover")
            assert site.agent.get(before.id).text == "Before the failover"
            assert site.agent.get(after.id).text == "After the failover"


def is_ready(site):
    try:
        site.pipeline.check_ready()
    except Unavailable:
        return False
    return True


def test_a_cluster_is_found_through_any_named_node_and_without_info(tmp_path):
    with valkey_cluster(tmp_path) as nodes:
        for node in nodes:
            rights = ["on", ">secret", "~*", "+@all", "-info"]
            node.client.execute_command("ACL", "SETUSER", "gateway", *rights)
        url = f"redis://gateway:secret@127.0.0.1:{free_port()},127.0.0.1:{nodes[1].port}"
        places = [(f"partition {number}", str(number)) for number in range(30)]
        with closing(Redis(url, "test")) as client:
            client.put([(*place, b"body", 60_000) for place in places])
            assert len(client.get(places)) == 30
        assert all(node.client.dbsize() for node in nodes)
