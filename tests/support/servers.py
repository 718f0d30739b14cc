"""Real servers for tests, each started on a free loopback port and stopped by its process id."""

import contextlib
import functools
import os
import re
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

# The argument that makes a program print its version, and the oldest version that the tests use.
OLDEST = {
    "initdb": ("--version", (15,)),
    "valkey-server": ("--version", (7, 2)),
    "opa": ("version", (1, 0)),  # the policies are in the syntax that 1.0 made the default
    "vault": ("version", (1, 13)),
    "minio": ("--version", (2023,)),
    "helm": ("version", (3,)),
    "docker-compose": ("version", (2,)),
}
OLDEST_PGVECTOR = (0, 8)


def lacking(reason):
    """Skip on a laptop; fail in CI, where everything must be there."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def program(name):
    """The path of a program that is installed, and new enough."""
    folders = [os.environ.get("MEMWARDEN_TEST_BIN", ""), os.environ["PATH"]]
    path = shutil.which(name, path=os.pathsep.join(filter(None, folders)))
    if path is None:
        lacking(f"needs `{name}` on PATH")
    if name in OLDEST:
        argument, oldest = OLDEST[name]
        need_version(f"`{name}`", _output_of(path, argument), oldest)
    return path


@functools.cache
def _output_of(path, argument):
    done = subprocess.run([path, argument], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        lacking(f"needs a {path} that runs")
    return done.stdout


def need_version(what, reported, oldest):
    """Compare the first number in `reported`. A development build, which has none, passes."""
    found = re.search(r"\d+(\.\d+)*", reported)
    if found is None:
        return
    version = tuple(int(part) for part in found[0].split("."))
    if version < oldest:
        wanted = ".".join(str(part) for part in oldest)
        lacking(f"needs {what} {wanted} or later, and found {found[0]}")


def public_data(name):
    """A file of the public evaluation data, which is not part of the project."""
    folder = os.environ.get("MEMWARDEN_TEST_DATA")
    if not folder or not Path(folder, name).exists():
        pytest.skip(f"needs {name} in the folder that MEMWARDEN_TEST_DATA names")
    return Path(folder, name)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the awaited condition never held"
        time.sleep(0.05)
    return result


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def running(command, port, **options):
    """Run a server until the block ends."""
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, **options}
    process = subprocess.Popen([str(part) for part in command], **options)
    try:
        wait_until(lambda: process.poll() is not None or listening(port), 120)
        assert process.poll() is None, f"{command[0]} stopped at once"
        yield process
    finally:
        process.terminate()
        try:
            process.wait(15)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


class Postgres:
    """A PostgreSQL cluster of its own. It refuses to run as root, so root runs it as `nobody`."""

    def __init__(self):
        self.bin = Path(program("initdb")).resolve().parent  # Debian links only some programs
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="memwarden-pg-"))
        self.user = "nobody" if os.geteuid() == 0 else None
        if self.user:
            shutil.chown(self.folder, self.user)
        self._run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync")

    def _run(self, name, *arguments):
        command = [self.bin / name, "-D", self.folder / "data", *arguments]
        subprocess.run(
            command, user=self.user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL
        )

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder} -N 300"
        self._run("pg_ctl", "-w", "-l", self.folder / "log", "-o", options, "start")

    def stop(self):
        self._run("pg_ctl", "-w", "-m", "immediate", "stop")

    def url(self, database="postgres", user="postgres"):
        return f"postgresql://{user}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        import psycopg

        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def new_vector_database(self):
        """A new database in which pgvector can be set up."""
        import psycopg

        query = "SELECT default_version FROM pg_available_extensions WHERE name = 'vector'"
        with psycopg.connect(self.url()) as connection:
            row = connection.execute(query).fetchone()
        if row is None:
            lacking(f"needs the pgvector extension in the PostgreSQL of {self.bin}")
        need_version("pgvector", row[0], OLDEST_PGVECTOR)
        return self.new_database()


@pytest.fixture(scope="session")
def postgres():
    server = Postgres()
    server.start()
    yield server
    server.stop()
    shutil.rmtree(server.folder)
