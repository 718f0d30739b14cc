"""The first release, taken from git history, and installations that it has filled."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from tests.support.servers import ROOT, free_port, running

RELEASE = "8620aef"


@dataclass
class Version:
    """Runs Python with the memwarden that lies in `source`, and with today's dependencies."""

    source: Path
    settings: dict = field(default_factory=dict)

    def options(self):
        environment = {**os.environ, "PYTHONPATH": str(self.source)}
        for name, value in self.settings.items():
            environment[f"MEMWARDEN_{name.upper()}"] = value
        return {"cwd": self.source, "env": environment}

    def python(self, *arguments):
        command = [sys.executable, *arguments]
        options = self.options()
        done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
        if done.returncode != 0:
            pytest.fail(f"The code in {self.source} failed:\n{done.stdout}{done.stderr}")
        return done.stdout

    def command(self, *arguments):
        return self.python("-m", "memwarden", *arguments)

    def script(self, name, *arguments):
        return json.loads(self.python(Path(__file__).with_name(name), *arguments))

    @contextlib.contextmanager
    def serving(self, data):
        """Yield a server's URL. Its messages go to pytest, which shows them on a failure."""
        port = free_port()
        command = [sys.executable, "-m", "memwarden", "serve", "--data", data, "--port", port]
        with running(command, port, stderr=None, **self.options()):
            yield f"http://127.0.0.1:{port}"


@dataclass
class Installation:
    """What the release has stored, what it answered then, and today's code set up to open it."""

    data: Path
    backup: Path
    record: dict
    today: Version


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    if shutil.which("git") is None:
        pytest.skip("needs git, to take the release from history")
    found = subprocess.run(["git", "cat-file", "-e", RELEASE], cwd=ROOT, capture_output=True)
    if found.returncode != 0:
        pytest.skip(f"needs the git history, with the release {RELEASE}")
    source = tmp_path_factory.mktemp("release")
    archive = source / "release.zip"
    subprocess.run(["git", "archive", "-o", archive, RELEASE, "memwarden"], cwd=ROOT, check=True)
    shutil.unpack_archive(archive, source)
    version = Version(source)
    # -P leaves the working folder off the path, as running a script does.
    imported = version.python("-P", "-c", "import memwarden; print(memwarden.__file__)")
    assert Path(imported.strip()).is_relative_to(source), "another memwarden hides the release"
    return version


@pytest.fixture(scope="module", params=["folder", "postgresql"])
def installation(request, release, tmp_path_factory):
    settings = {"log_level": "warning"}
    if request.param == "postgresql":
        postgres = request.getfixturevalue("postgres")
        settings["database_url"] = postgres.new_database()
        settings["vault_url"] = postgres.new_database()
    folder = tmp_path_factory.mktemp(request.param)
    data = folder / "data"
    backup = folder / "backup"
    old = Version(release.source, settings)
    with old.serving(data) as url:
        record = old.script("fill.py", url, data)
    old.command("backup", backup, "--data", data)
    (folder / "record.json").write_text(json.dumps(record))  # to look at after a failure
    return Installation(data, backup, record, Version(ROOT, settings))
