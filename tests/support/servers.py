"""Real servers for tests, each started on a free loopback port and stopped by its process id."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def lacking(reason):
    """Skip on a laptop; fail in CI, where everything must be there."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def program(name):
    folders = [os.environ.get("MEMWARDEN_TEST_BIN", ""), os.environ["PATH"]]
    return shutil.which(name, path=os.pathsep.join(filter(None, folders))) or lacking(f"needs `{name}` on PATH")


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
        self.bin = Path(program("initdb")).parent
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="memwarden-pg-"))
        self.user = "nobody" if os.geteuid() == 0 else None
        if self.user:
            shutil.chown(self.folder, self.user)
        self._run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync")

    def _run(self, name, *arguments):
        command = [self.bin / name, "-D", self.folder / "data", *arguments]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)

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


@pytest.fixture(scope="session")
def postgres():
    server = Postgres()
    server.start()
    yield server
    server.stop()
    shutil.rmtree(server.folder)
