"""A real server process on loopback that starts in a fraction of a second.

It is forked from a parent that has the libraries and models loaded, and has never opened a
database.
"""

import multiprocessing
import os
import re
import resource
from pathlib import Path

import httpx

from memwarden import Client
from memwarden.gateway.doors.http.server import Server, listen
from memwarden.gateway.pipeline import OPERATOR, Pipeline

ALL_ROLES = ("trusted", "compliance", "admin")
_START_SECONDS = 180


def issue_keys(folder, names, roles=ALL_ROLES):
    """Make an installation with a key for each name, all in one team."""
    with Pipeline(folder, create=True) as pipeline:
        fields = {"roles": list(roles), "teams": ["desk"]}
        return [
            pipeline.call(OPERATOR, "POST /v1/keys", {"name": name, **fields})["key"]
            for name in names
        ]


def _serve(folder, settings, announce):
    with Pipeline(folder, **settings) as pipeline, listen("127.0.0.1", 0) as listener:
        server = Server(pipeline)
        pipeline.warm()
        pipeline.start_jobs()
        announce.send(server.url(listener))
        server.run([listener])


class Forked:
    """Leaving the `with` block kills it with SIGKILL."""

    def __init__(self, folder, **settings):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["benchmarks.faults._preload"])
        heard, announce = context.Pipe(duplex=False)
        self.process = context.Process(
            target=_serve, args=(folder, settings, announce), daemon=True
        )
        self.process.start()
        announce.close()
        with heard:
            assert heard.poll(_START_SECONDS), "the server did not start"
            self.url = heard.recv()

    def client(self, key):
        return Client(
            self.url, key, timeout=120, verify=False, trust_env=False
        )  # plain HTTP: load no certificates

    def limit(self, what, most):
        resource.prlimit(self.process.pid, what, (most, resource.RLIM_INFINITY))

    def megabytes(self, field="VmRSS"):
        status = dict(line.split(":", 1) for line in self._proc("status").splitlines())
        return int(status[field].split()[0]) / 1024

    def gauge(self, name):
        metrics = httpx.get(f"{self.url}/metrics", timeout=120, trust_env=False).text
        return int(float(re.search(rf"^memwarden_{name} (\S+)", metrics, re.MULTILINE)[1]))

    def cpu_seconds(self):
        return sum(map(int, self._proc("stat").rpartition(")")[2].split()[11:13])) / os.sysconf(
            "SC_CLK_TCK"
        )

    def kill(self):
        self.process.kill()
        self.process.join()

    def _proc(self, name):
        return Path(f"/proc/{self.process.pid}/{name}").read_text()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
