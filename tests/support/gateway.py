"""Fixtures for a real gateway: real models and databases, and only the clock is fake."""

import os
import subprocess
import sys
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest

from memwarden.gateway.doors.embedded import EmbeddedClient
from memwarden.gateway.doors.http.server import serving_in_background
from memwarden.gateway.pipeline import OPERATOR, Pipeline, vouched_for
from tests.support.servers import free_port, running

CALL = "John Smith called from 555-123-4567 about account #12345"
STORED = "{{PERSON_1}} called from {{PHONE_1}} about account {{ACCOUNT_1}}"
COMMAND = [sys.executable, "-m", "memwarden"]


class Clock:
    def __init__(self, now=datetime(2026, 7, 1, 12, tzinfo=UTC)):
        self.now = now

    def __call__(self):
        return self.now

    def advance(self, **interval):
        self.now += timedelta(**interval)


class Site:
    """One installation with its background jobs off, and a client for each starter role."""

    def __init__(self, folder, clock=None, **settings):
        self.folder, self.clock, self.settings = folder, clock or Clock(), settings
        self.open()

    def open(self):
        self.pipeline = Pipeline(self.folder, create=True, clock=self.clock, **self.settings)
        self.services = self.pipeline.services
        self.operator = EmbeddedClient(self.pipeline, OPERATOR)
        self.agent, self.support, self.trusted = (
            self.client(role) for role in ("agent", "support", "trusted")
        )
        self.officer, self.admin = self.client("compliance"), self.client("admin")

    def close(self):
        self.pipeline.close()

    def restart(self):
        self.close()
        self.open()

    def client(self, *roles, name=None, teams=("desk",), subject=None):
        return EmbeddedClient(
            self.pipeline, vouched_for(name or f"{roles[0]}-1", list(roles), list(teams), subject)
        )

    def key(self, *roles, name=None, **fields):
        fields = {
            "name": name or f"{roles[0]}-1",
            "roles": list(roles),
            "teams": ["desk"],
            **fields,
        }
        return self.operator.call("POST /v1/keys", **fields)["key"]

    def apply_policy(self, text):
        from sqlalchemy import insert

        from memwarden.gateway.core.tables.policies import POLICIES

        row = {
            "version": self.services.policies.newest() + 1,
            "text": text,
            "applied_by": "test",
            "applied_at": 0,
        }
        self.services.database.write(lambda tx: tx.run(insert(POLICIES), **row))

    def entries(self, **filters):
        return self.officer.call("GET /v1/audit", **filters)["entries"]


def files_holding(folder, *needles):
    """(file name, needle) for every needle that some file holds, in any letter case, as UTF-8 or
    UTF-16.
    """
    found = []
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        # Read by another process: closing a descriptor here would drop this process's SQLite locks
        # on the file.
        data = subprocess.run(["cat", path], capture_output=True, check=False).stdout
        for needle in needles:
            if isinstance(needle, bytes):
                held = needle in data
            else:
                held = any(
                    needle.lower().encode(encoding) in data.lower()
                    for encoding in ("utf-8", "utf-16-le")
                )
            found += [(path.name, needle)] * held
    return found


@contextmanager
def server_process(folder, *, env=None, **options):
    """`memwarden serve` as a real process. Gives the process and its URL."""
    port = free_port()
    command = [*COMMAND, "serve", "--data", folder, "--port", port]
    with running(command, port, env=os.environ | (env or {}), **options) as process:
        yield process, f"http://127.0.0.1:{port}"


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path / "data")
    yield site
    site.close()


@pytest.fixture
def url(site):
    with serving_in_background(site.pipeline) as url:
        yield url


@pytest.fixture
def cli(capfd, monkeypatch):
    """Run the command line in this process, where the models are loaded.

    Gives (exit code, stdout, stderr).
    """
    import io

    from memwarden.gateway.doors.cli import main

    def run(*arguments, stdin=""):
        data = stdin if isinstance(stdin, bytes) else stdin.encode()
        monkeypatch.setattr(
            sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(data)), encoding="utf-8")
        )
        capfd.readouterr()
        try:
            code = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code
        return code, *capfd.readouterr()

    return run
