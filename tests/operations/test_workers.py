import os
import re
import subprocess
from pathlib import Path

import httpx
import pytest

from memwarden.errors import Unavailable
from memwarden.gateway.doors.cli import serve
from memwarden.gateway.pipeline import Pipeline, ServerDown
from tests.backends.stack import Database
from tests.support.gateway import COMMAND
from tests.support.servers import free_port, listening, running, wait_until


def counting_processes(pid):
    """The ids of the processes that have counted a request."""
    folder = re.search(r"(/\S*memwarden-metrics-[^/]+)/", Path(f"/proc/{pid}/maps").read_text())
    return {int(path.stem.partition("_")[2]) for path in Path(folder[1]).glob("counter_*.db")}


@pytest.mark.skipif(not Path("/proc/self").exists(), reason="needs Linux's /proc")
def test_workers_serve_one_port_count_together_and_fall_together(tmp_path):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command = [*COMMAND, "serve", "--data", tmp_path, "--port", port, "--workers", 2]
    with running(command, port, stderr=subprocess.PIPE, text=True) as first:
        answers = []

        def both_have_answered():
            answers.extend(httpx.get(f"{url}/healthz", timeout=60).status_code for _ in range(5))
            return len(counting_processes(first.pid)) == 2

        wait_until(both_have_answered, 120)
        assert set(answers) == {200}
        total = f'memwarden_requests_total{{action="healthz",status="200"}} {len(answers)}.0'
        wait_until(lambda: total in httpx.get(f"{url}/metrics").text)

        [worker] = counting_processes(first.pid) - {first.pid}
        os.kill(worker, 9)
        assert "A worker ended with status -9" in first.communicate(timeout=60)[1]
        assert first.returncode == 1
    assert not listening(port)


@pytest.fixture
def postgres():
    """A cluster that no other test needs while it is down."""
    with Database() as server:
        yield server


def test_a_replica_waits_for_a_server_that_is_down(postgres, tmp_path, cli, monkeypatch):
    for name in ("DATABASE", "VAULT"):
        monkeypatch.setenv(f"MEMWARDEN_{name}_URL", postgres.new_database())
    monkeypatch.setattr(serve, "_serve", lambda pipeline, *_: pipeline.check_ready())
    open_pipeline = serve.open_pipeline

    def start_the_server_after_a_failure(*arguments, **settings):
        try:
            return open_pipeline(*arguments, **settings)
        except ServerDown:
            postgres.start()
            raise

    monkeypatch.setattr(serve, "open_pipeline", start_the_server_after_a_failure)
    postgres.stop()
    code, _, said = cli("serve", "--data", tmp_path)
    assert (code, "Trying again" in said) == (0, True)


def test_a_wrong_name_is_not_waited_for(postgres, tmp_path):
    urls = {"database_url": postgres.url("absent"), "vault_url": postgres.url("absent_too")}
    with pytest.raises(Unavailable) as raised:
        Pipeline(tmp_path, create=True, **urls)
    assert not isinstance(raised.value, ServerDown)
