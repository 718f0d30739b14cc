"""PostgreSQL as managed services and poolers offer it."""

import os
import subprocess
from contextlib import closing

import psycopg
import pytest
from sqlalchemy import text

from memwarden.database import MEMORY, Database
from tests.backends import stack
from tests.support.gateway import Site
from tests.support.servers import ROOT, free_port, program, running


@pytest.fixture
def bouncer(postgres):
    """Starts PgBouncer in its default mode, and gives a new database's URL through it."""

    def start(pool_size):
        port = free_port()
        users = postgres.folder / "users.txt"
        users.write_text('"postgres" ""\n')
        config = postgres.folder / f"pgbouncer-{port}.ini"
        config.write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = trust\nauth_file = {users}\ndefault_pool_size = {pool_size}\n"
        )
        url = postgres.new_database().replace(f":{postgres.port}/", f":{port}/")
        return running([program("pgbouncer"), config], port, user=postgres.user), url

    return start


def test_a_slow_statement_survives_a_pooler_that_is_full(bouncer):
    server, url = bouncer(pool_size=1)
    with server, closing(Database(url, MEMORY)) as database:
        assert database.scalar(text("SELECT 7 FROM pg_sleep(5)")) == 7


def test_two_replicas_leave_room_in_the_default_pool(bouncer, postgres, tmp_path):
    server, url = bouncer(pool_size=20)
    urls = {"database_url": url, "vault_url": postgres.new_database()}
    with server, closing(Site(tmp_path, **urls)) as one, closing(Site(tmp_path, **urls)) as two:
        for site in (one, two):
            burst = [site.services.database.engine.connect() for _ in range(12)]
            for connection in burst:
                connection.close()
        memory = one.agent.remember("Prefers tea", subjects=["u1"])
        assert two.agent.get(memory.id).text == "Prefers tea"
        assert two.officer.erase("u1")["status"] == "erased"


def test_a_url_may_name_several_hosts(postgres):
    url = postgres.new_database().replace("@", f"@127.0.0.1:{free_port()},")
    with closing(Database(url + "?application_name=mine", MEMORY)) as database:
        assert database.scalar(text("SHOW application_name")) == "mine"


def test_the_setup_needs_no_superuser(tmp_path):
    passwords = {f"{name}_PASSWORD": "p" for name in ("OWNER", "MEMORY", "VAULT", "LEDGER")}
    with stack.Database() as server:
        with psycopg.connect(server.url(), autocommit=True) as connection:
            connection.execute("CREATE ROLE first_user LOGIN CREATEROLE CREATEDB")
        script = ROOT / "deploy" / "postgres" / "setup.psql"
        command = [server.bin / "psql", server.url(user="first_user"), "-v", "ON_ERROR_STOP=1"]
        subprocess.run([*command, "-qf", script], env=os.environ | passwords, check=True)
        urls = {
            "database_url": server.url("memwarden_memory", "memwarden_memory"),
            "database_owner_url": server.url("memwarden_memory", "memwarden_owner"),
            "vault_url": server.url("memwarden_vault", "memwarden_vault"),
            "ledger_url": server.url("memwarden_ledger", "memwarden_ledger"),
            "ledger_owner_url": server.url("memwarden_ledger", "memwarden_owner"),
        }
        with closing(Site(tmp_path, **urls)) as site:
            assert site.agent.remember("Prefers tea", subjects=["u1"]).version == 1
