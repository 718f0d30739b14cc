"""Roles, statistics, and connections to a PostgreSQL that is slow, restarts or hangs."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest
from sqlalchemy import MetaData, text

from memwarden.database import Database
from memwarden.errors import Unavailable
from tests.backends import stack
from tests.backends.stack import sql, with_roles, without_owners
from tests.support.gateway import CALL, Site
from tests.support.servers import free_port, wait_until

BARE = MetaData(info={"name": "memory"})


@pytest.fixture(scope="module")
def limited(postgres, tmp_path_factory):
    settings, folder = with_roles(postgres), tmp_path_factory.mktemp("limited")
    Site(folder, **settings).close()
    with closing(Site(folder, **without_owners(settings))) as site:
        site.agent.remember(CALL, subjects=["u1"])
        site.entries()
        yield settings


@pytest.fixture(scope="module")
def server():
    with stack.Database() as server:
        yield server


@pytest.mark.parametrize(
    ("database", "statement"),
    [
        ("database", "UPDATE audit_entries SET agent_id = 'x'"),
        ("database", "DELETE FROM audit_entries"),
        ("database", "TRUNCATE audit_entries"),
        ("database", "DELETE FROM audit_waiting"),
        ("database", "DELETE FROM audit_checkpoints"),
        ("database", "DELETE FROM audit_head"),
        ("database", "DROP TRIGGER guard ON audit_entries"),
        ("database", "ALTER TABLE audit_entries DISABLE TRIGGER guard"),
        ("database", "DROP FUNCTION audit_refuse CASCADE"),
        ("database", "DROP TABLE audit_entries"),
        ("database", "DROP SCHEMA public CASCADE"),
        ("database", "SET session_replication_role = replica"),
        ("ledger", "DELETE FROM ledger_events"),
    ],
)
def test_the_gateways_role_cannot_change_the_past(limited, database, statement):
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        sql(limited[f"{database}_url"], statement)


def test_grants_alone_protect_the_log(limited):
    may = "SELECT has_table_privilege('audit_entries', %s)"
    rights = {
        right: sql(limited["database_url"], may, [right])[0][0]
        for right in ("INSERT", "UPDATE", "DELETE")
    }
    assert rights == {"INSERT": True, "UPDATE": False, "DELETE": False}


def test_analyze_copies_no_key(limited):
    sql(limited["vault_url"], "ANALYZE")
    sampled = {
        row[0]
        for row in sql(
            limited["vault_url"], "SELECT attname FROM pg_stats WHERE schemaname = 'public'"
        )
    }
    assert "id" in sampled
    assert sampled.isdisjoint({"wrapped", "lookup", "digest", "ticket"})


def test_a_role_that_no_grant_can_limit_is_refused(postgres, tmp_path):
    url = postgres.new_database()
    with pytest.raises(Unavailable, match="role of its own"):
        Site(tmp_path, database_url=url, database_owner_url=url)


def test_a_limited_role_is_told_to_run_init(postgres, tmp_path):
    with pytest.raises(Unavailable, match="memwarden init"):
        Site(tmp_path, **without_owners(with_roles(postgres)))


def test_replicas_that_start_together_make_one_installation(postgres, tmp_path):
    settings = {"database_url": postgres.new_database(), "vault_url": postgres.new_database()}
    with ThreadPoolExecutor(4) as pool:
        sites = list(pool.map(lambda _: Site(tmp_path, **settings), range(4)))
    memory = sites[0].agent.remember("Likes tea", subjects=["u1"])
    sites[1].agent.forget(memory.id)
    assert sum(site.pipeline.is_new for site in sites) == 1
    assert len({site.services.vault.installation for site in sites}) == 1
    assert [path.name for path in tmp_path.rglob("*.db")] == []
    assert sql(
        settings["vault_url"], "SELECT 1 FROM ledger_events WHERE event LIKE %s", [f"%{memory.id}%"]
    )
    for site in sites:
        site.close()


def test_records_and_members_can_be_split_by_partition(postgres, tmp_path):
    url = postgres.new_database()
    with closing(Site(tmp_path, database_url=url)) as site:
        for table in ("records", "members"):
            sql(
                url,
                f"CREATE TABLE split (LIKE {table} INCLUDING ALL) PARTITION BY HASH (partition)",
            )
            sql(url, f"DROP TABLE {table}; ALTER TABLE split RENAME TO {table}")
            for n in range(2):
                sql(
                    url,
                    f"CREATE TABLE {table}_{n} PARTITION OF {table} FOR VALUES WITH (MODULUS 2, "
                    f"REMAINDER {n})",
                )
        written = site.agent.remember_batch(
            [{"text": "Likes tea", "subjects": [f"u{n}"]} for n in range(30)]
        )
        site.agent.update(written[0].id, subjects=["u1"])
        assert stack.ids(site.agent.recall("tea", subject="u1")) == stack.ids(written[:2])
        assert site.officer.erase("u1")["status"] == "erased"
        sizes = [sql(url, f"SELECT count(*) FROM records_{n}")[0][0] for n in range(2)]
        assert (sum(sizes), all(sizes)) == (28, True)


def test_an_error_never_shows_the_password():
    with closing(Database(f"postgresql://me:hunter2@127.0.0.1:{free_port()}/db", BARE)) as database:
        for call in (database.ping, database.migrate):
            with pytest.raises(Unavailable, match="Check that it runs") as failure:
                call()
            assert "hunter2" not in str(failure.value)


def test_a_slow_statement_is_not_taken_for_a_hang(server):
    with closing(Database(server.url(), BARE)) as database:
        assert database.scalar(text("SELECT sum(7::bigint) FROM pg_sleep(2.5)")) == 7


def test_no_call_fails_for_a_connection_from_before_a_restart(server):
    nap = text("SELECT 1 FROM pg_sleep(0.2)")
    with closing(Database(server.url(), BARE)) as database, ThreadPoolExecutor(8) as pool:
        list(pool.map(database.scalar, [nap] * 8))
        with server.stopped():
            pass
        assert list(pool.map(database.scalar, [nap] * 8)) == [1] * 8


def test_one_frozen_connection_fails_alone(server):
    with closing(Database(server.url(), BARE)) as database:
        backend = database.scalar(text("SELECT pg_backend_pid()"))
        with stack.frozen([backend]):
            with pytest.raises(Unavailable, match="does not answer"):
                database.ping()
            assert database.scalar(text("SELECT 1")) == 1


def test_a_gateway_closes_while_the_server_hangs(server, tmp_path):
    site = Site(tmp_path, database_url=server.new_database(), vault_url=server.new_database())
    site.pipeline.start_jobs()
    with ThreadPoolExecutor(1) as pool, server.hanging():
        time.sleep(1.1)  # so that jobs are waiting for it
        assert pool.submit(site.close).result(timeout=15) is None


def test_a_job_lock_is_held_by_one_process(server):
    with (
        closing(Database(server.url(), BARE)) as one,
        closing(Database(server.url(), BARE)) as other,
    ):

        def is_free():
            with other.exclusive("job") as free:
                return free

        with one.exclusive("job") as mine:
            assert (mine, is_free()) == (True, False)
        wait_until(is_free, 10)
