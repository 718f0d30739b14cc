"""Today's code beside the release: gets and searches over HTTP on PostgreSQL, and embedded calls.

    python -m benchmarks.throughput [--only http|embedded] [--rounds 5] [--seconds 3]

The release comes from git history, and runs on today's dependencies. The two take turns in rounds,
and each figure is the median of the rounds. A ratio is the median of the rounds' own ratios.

http: each has one `memwarden serve` and a PostgreSQL of its own, with durable commits, on loopback.
Each client sends its next request when the last is answered. CPU time is that of the server with
its jobs, and of PostgreSQL. All share this machine's cores with the clients. Linux only.

embedded: each runs `embedded_calls.py` on SQLite, in a process of its own.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from benchmarks.replicas import client, forget_real_installations, note, own_postgres
from memwarden import Client
from tests.release.conftest import RELEASE, Version
from tests.support.servers import ROOT, free_port, running, wait_until

PARTS = ("http", "embedded")
MEMORIES_A_SUBJECT = 20


def release_in(folder):
    archive = folder / "release.zip"
    command = ["git", "archive", "-o", archive, RELEASE, "memwarden"]
    if shutil.which("git") is None or subprocess.run(command, cwd=ROOT, check=False).returncode:
        raise SystemExit(f"This needs git, and the history with the release {RELEASE}.")
    shutil.unpack_archive(archive, folder / "release")
    return folder / "release"


def cpu_seconds(pid):
    """Of a process and its children, ended or not."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except (FileNotFoundError, ProcessLookupError):
        return 0
    own = sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
    return own + sum(map(cpu_seconds, children))


class Server:
    """One version, serving a store that it has filled itself."""

    def __init__(self, source, data, held, options):
        self._options = options
        postgres = held.enter_context(own_postgres())
        self._postmaster = (postgres.folder / "data" / "postmaster.pid").read_text().split()[0]
        settings = {"database_url": postgres.new_database(), "vault_url": postgres.new_database()}
        port = free_port()
        command = [sys.executable, "-m", "memwarden", "serve", "--data", data, "--port", port]
        process = running(command, port, **Version(source, settings).options())
        self._pid = held.enter_context(process).pid
        self._url = f"http://127.0.0.1:{port}"
        keys = data / "starter-keys.env"
        wait_until(lambda: keys.exists() and keys.read_text().endswith("\n"))
        self._key = keys.read_text().split()[0].partition("=")[2]
        self._stored = self._fill()

    def _fill(self):
        chance = random.Random(1)
        stored = []
        with Client(self._url, self._key, timeout=600) as agent:
            for number in range(self._options.subjects):
                subject = f"cust-{number}"
                notes = [note(chance, subject) for _ in range(MEMORIES_A_SUBJECT)]
                stored += [(memory.id, subject) for memory in agent.remember_batch(notes)]
                if not agent.recall(notes[0]["text"], subject=subject):
                    raise SystemExit("A search found nothing, so its time would mean nothing.")
        return stored

    def round(self, work):
        """Requests a second, and the CPU milliseconds of one in the server and in PostgreSQL."""
        server = cpu_seconds(self._pid)
        database = cpu_seconds(self._postmaster)
        start = time.perf_counter()
        stop = start + self._options.seconds

        def one_client(number):
            seed = f"{start}/{number}"
            return client(self._url, self._key, work, self._stored, seed, start, stop)

        with ThreadPoolExecutor(self._options.clients) as pool:
            runs = list(pool.map(one_client, range(self._options.clients)))
        if any(failed for _, failed in runs):
            raise SystemExit(f"A {work} failed.")
        in_time = sum(len(latencies) for latencies, _ in runs)
        served = in_time + self._options.clients  # each client's last answer came too late
        time.sleep(0.6)  # the log's job catches up
        return {
            "a second": in_time / self._options.seconds,
            "server CPU, ms": 1000 * (cpu_seconds(self._pid) - server) / served,
            "PostgreSQL CPU, ms": 1000 * (cpu_seconds(self._postmaster) - database) / served,
        }


class Embedded:
    """One version, in a process that times the calls that it is told to make."""

    def __init__(self, source, data, held, _):
        command = [sys.executable, Path(__file__).with_name("embedded_calls.py"), data]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        process = subprocess.Popen(command, **pipes, **Version(source).options())
        self._process = held.enter_context(process)

    def round(self, work):
        print(work, file=self._process.stdin, flush=True)
        return {"CPU, ms": json.loads(self._process.stdout.readline())}


def compare(release, today, work, rounds):
    release.round(work)  # the first round fills caches
    today.round(work)
    pairs = [(release.round(work), today.round(work)) for _ in range(rounds)]
    for figure in pairs[0][0]:
        before = median(old[figure] for old, _ in pairs)
        after = median(new[figure] for _, new in pairs)
        ratios = sorted(new[figure] / old[figure] for old, new in pairs)
        ratio = f"{median(ratios):.2f}x ({ratios[0]:.2f} to {ratios[-1]:.2f})"
        print(f"| {work}, {figure} | {before:.2f} | {after:.2f} | {ratio} |", flush=True)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--rounds", type=int, default=5, help="embedded takes five times as many")
    parser.add_argument("--seconds", type=float, default=3, help="for each round over HTTP")
    parser.add_argument("--clients", type=int, default=8)
    parser.add_argument("--subjects", type=int, default=20, help="each has 20 memories")
    options = parser.parse_args()
    forget_real_installations()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # idle threads spin, which would count as CPU time
    plans = {
        "http": (Server, ("get", "search"), options.rounds),
        "embedded": (Embedded, ("get", "search", "erase"), 5 * options.rounds),
    }
    for part in options.only:
        contender, works, rounds = plans[part]
        with ExitStack() as held:
            folder = Path(held.enter_context(tempfile.TemporaryDirectory()))
            release = contender(release_in(folder), folder / "old", held, options)
            today = contender(ROOT, folder / "new", held, options)
            print(f"\n| {part} | Release | Today | Today / release |\n" + "| --- " * 4 + "|")
            for work in works:
                compare(release, today, work, rounds)


if __name__ == "__main__":
    main()
