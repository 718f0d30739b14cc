"""A server that is there, but lacks what a test needs, skips on a laptop and fails in CI."""

import pytest

from tests.support import servers


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.setenv("MEMWARDEN_TEST_BIN", str(tmp_path))

    def install(name, script):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)

    return install


@pytest.mark.parametrize(
    ("name", "script", "reason"),
    [
        (
            "initdb",
            "echo 'initdb (PostgreSQL) 13.9 (Debian 13.9-0+deb11u1)'",
            "15 or later, and found 13.9",
        ),
        ("opa", "echo 'Version: 0.68.0'", "1.0 or later"),
        ("docker-compose", "echo 'docker-compose version 1.29.2, build unknown'", "2 or later"),
        ("vault", "exit 127", "that runs"),
    ],
)
@pytest.mark.parametrize(
    ("ci", "outcome"), [("", pytest.skip.Exception), ("true", pytest.fail.Exception)]
)
def test_an_old_or_broken_program(install, monkeypatch, name, script, reason, ci, outcome):
    monkeypatch.setenv("CI", ci)
    install(name, script)
    with pytest.raises(outcome, match=reason):
        servers.program(name)


@pytest.mark.parametrize("version", ["v2.0.0", "v10.1.0", "dev"])
def test_a_newer_program_is_used(install, monkeypatch, tmp_path, version):
    monkeypatch.setenv("CI", "true")
    install("docker-compose", f"echo 'Docker Compose version {version}'")
    assert servers.program("docker-compose") == str(tmp_path / "docker-compose")
