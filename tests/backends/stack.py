"""Real servers that a test can stop and hang.

Only processes that were started here are signalled.
"""

import os
import shutil
import signal
import subprocess
import uuid
from contextlib import ExitStack, contextmanager

import psycopg
import redis

from memwarden.gateway.actions.admin.vector_index import keep_vector_index
from memwarden.gateway.actions.memories.working_bodies import tend_working_bodies
from tests.support.servers import Postgres, free_port, program, running, wait_until


@contextmanager
def frozen(pids):
    try:
        for pid in pids:
            os.kill(pid, signal.SIGSTOP)
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


class Database(Postgres):
    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    @contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def hanging(self):
        postmaster = int((self.folder / "data" / "postmaster.pid").read_text().split()[0])
        with psycopg.connect(self.url(), autocommit=True) as connection, frozen([postmaster]):
            others = (
                "SELECT pid FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid "
                "<> pg_backend_pid()"
            )
            with ExitStack() as stack:
                for (pid,) in connection.execute(others).fetchall():
                    stack.enter_context(frozen([pid]))
                yield


class Program:
    def __init__(self, command, port, **options):
        self.command, self.port, self.options, self.stack = command, port, options, ExitStack()

    def __enter__(self):
        self.process = self.stack.enter_context(running(self.command, self.port, **self.options))
        return self

    def __exit__(self, *_):
        self.stack.close()

    @contextmanager
    def stopped(self):
        self.stack.close()
        try:
            yield
        finally:
            self.__enter__()

    def hanging(self):
        return frozen([self.process.pid])


def valkey(folder, *options):
    port = free_port()
    command = [
        program("valkey-server"),
        "--bind",
        "127.0.0.1",
        "--port",
        port,
        "--save",
        "",
        "--dir",
        folder,
        *options,
    ]
    server = Program(command, port)
    server.url, server.client = f"redis://127.0.0.1:{port}", redis.Redis("127.0.0.1", port)
    return server


@contextmanager
def valkey_cluster(folder):
    with ExitStack() as stack:
        nodes = []
        for number, slots in enumerate([(0, 5000), (5001, 11000), (11001, 16383)]):
            bus = free_port()
            options = [
                "--cluster-enabled",
                "yes",
                "--cluster-port",
                bus,
                "--cluster-config-file",
                f"{number}.conf",
            ]
            node = stack.enter_context(valkey(folder, *options))
            node.client.execute_command("CLUSTER", "ADDSLOTSRANGE", *slots)
            for other in nodes:
                other.client.execute_command("CLUSTER", "MEET", "127.0.0.1", node.port, bus)
            nodes.append(node)
        ask = [program("valkey-cli"), "-h", "127.0.0.1", "-p"]
        for node in nodes:
            command = [*ask, str(node.port), "cluster", "info"]
            wait_until(
                lambda command=command: b"cluster_state:ok" in subprocess.check_output(command)
            )
        yield nodes


def sql(url, statement, parameters=None):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement, parameters)
        return cursor.fetchall() if cursor.description else None


def with_roles(postgres):
    """Settings for three databases, with the separate roles of docs/operating.md."""
    tag, settings = uuid.uuid4().hex[:10], {}
    for name in ("database", "vault", "ledger"):
        role, owner = f"{name}_{tag}", f"{name}_{tag}" if name == "vault" else f"{name}_owner_{tag}"
        for one in {role, owner}:
            sql(postgres.url(), f"CREATE ROLE {one} LOGIN")
        sql(postgres.url(), f"CREATE DATABASE {role} OWNER {owner}")
        sql(
            postgres.url(),
            f"REVOKE ALL ON DATABASE {role} FROM PUBLIC; "
            f"GRANT CONNECT ON DATABASE {role} TO {role}",
        )
        settings[f"{name}_url"] = postgres.url(role, role)
        if owner != role:
            settings[f"{name}_owner_url"] = postgres.url(role, owner)
    return settings


def without_owners(settings):
    return {name: value for name, value in settings.items() if "owner" not in name}


def run_jobs(site):
    keep_vector_index(site.services)
    tend_working_bodies(site.services)


def ids(memories):
    return {memory.id for memory in memories}
