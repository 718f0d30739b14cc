"""Requests a second, p50 and p99 for one and for two replicas on PostgreSQL.

    python -m benchmarks.replicas [--seconds 20] [--clients 8] [--subjects 50] [--memories 20]

It starts its own PostgreSQL (`initdb` on PATH or in MEMWARDEN_TEST_BIN, default settings, durable
commits) and its own `memwarden serve` processes, all on loopback. Each client sends its next
request when the last one is answered. The clients, the replicas and the database share this
machine's cores, so a second replica adds only what is left of them.
"""

import argparse
import http.client
import json
import os
import random
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import pytest

from tests.support.gateway import Site, server_process
from tests.support.servers import Postgres

WARM_UP_SECONDS = 2
THINGS = [
    "parcel",
    "invoice",
    "refund",
    "password",
    "subscription",
    "flight",
    "booking",
    "warranty",
]
STATES = ["is late", "was charged twice", "has been cancelled", "needs a new date", "works again"]
NAMES = ["Oren Tavish", "Mika Laine", "Runa Berg", "John Smith"]


def note(chance, subject):
    call = f"{chance.choice(NAMES)} called from 555-201-{chance.randrange(1000, 9999)}"
    text = f"{call}: the {chance.choice(THINGS)} {chance.choice(STATES)}."
    return {"text": text, "subjects": [subject]}


def request(work, chance, stored):
    """Method, path and body."""
    memory_id, subject = chance.choice(stored)
    if work == "mixed":
        work = "write" if chance.random() < 0.1 else "search"
    if work == "get":
        return "GET", f"/v1/memories/{memory_id}", None
    if work == "write":
        return "POST", "/v1/memories", json.dumps(note(chance, subject))
    query = (
        f"which {chance.choice(THINGS)} {chance.choice(STATES)}, case {chance.randrange(10**6)}?"
    )
    return "POST", "/v1/search", json.dumps({"query": query, "subject": subject})


def client(url, key, work, stored, seed, start, stop):
    """The latencies of the requests that were answered between `start` and `stop`, and how many
    failed.
    """
    chance, latencies, failed = random.Random(seed), [], 0
    headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
    with closing(http.client.HTTPConnection(url.removeprefix("http://"), timeout=60)) as connection:
        while (sent := time.perf_counter()) < stop:
            connection.request(*request(work, chance, stored), headers)
            answer = connection.getresponse()
            answer.read()
            if answer.status >= 300:
                failed += 1
            elif start <= (answered := time.perf_counter()) < stop:
                latencies.append(answered - sent)
    return latencies, failed


def measure(urls, key, work, stored, options):
    start = time.perf_counter() + WARM_UP_SECONDS
    with ThreadPoolExecutor(options.clients) as pool:
        runs = [
            pool.submit(
                client,
                urls[n % len(urls)],
                key,
                work,
                stored,
                f"{start}/{n}",
                start,
                start + options.seconds,
            )
            for n in range(options.clients)
        ]
    times = sorted(latency for run in runs for latency in run.result()[0])
    p50, p99 = (
        f"{1000 * times[int(share * len(times))]:.1f}" if times else "-" for share in (0.5, 0.99)
    )
    failed = sum(run.result()[1] for run in runs)
    print(
        f"| {work} | {len(urls)} | {len(times) / options.seconds:.0f} | {p50} | {p99} | {failed} |",
        flush=True,
    )


def fill(folder, settings, options):
    chance, stored = random.Random(1), []
    with closing(Site(folder, **settings)) as site:
        for subject in (f"cust-{number}" for number in range(options.subjects)):
            written = site.agent.remember_batch(
                [note(chance, subject) for _ in range(options.memories)]
            )
            stored += [(memory.id, subject) for memory in written]
        return site.key("agent"), stored


def forget_real_installations():
    """The load must never reach one."""
    for name in list(os.environ):
        if name.startswith("MEMWARDEN_") and name.endswith("_URL"):
            del os.environ[name]


@contextmanager
def own_postgres():
    try:
        postgres = Postgres()
    except (pytest.skip.Exception, pytest.fail.Exception) as lacking:
        raise SystemExit(
            f"This {lacking.msg}, or in MEMWARDEN_TEST_BIN: install PostgreSQL."
        ) from None
    with ExitStack() as held:
        held.callback(shutil.rmtree, postgres.folder)
        postgres.start()
        held.callback(postgres.stop)
        yield postgres


@contextmanager
def installation():
    """A new folder, and the settings for a PostgreSQL of its own."""
    forget_real_installations()
    with tempfile.TemporaryDirectory() as folder, own_postgres() as postgres:
        settings = {"database_url": postgres.new_database(), "vault_url": postgres.new_database()}
        yield Path(folder), settings


def replica(folder, settings):
    variables = {f"MEMWARDEN_{name.upper()}": value for name, value in settings.items()}
    return server_process(folder, env=variables)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seconds", type=float, default=20, help="for each row")
    parser.add_argument("--clients", type=int, default=8, choices=range(2, 129), metavar="2..128")
    parser.add_argument("--subjects", type=int, default=50)
    parser.add_argument("--memories", type=int, default=20, help="for each subject")
    options = parser.parse_args()
    with installation() as (folder, settings), ExitStack() as held:
        key, stored = fill(folder, settings, options)
        urls = [held.enter_context(replica(folder, settings))[1] for _ in range(2)]
        print(
            f"{options.clients} clients, {len(stored)} memories, {os.cpu_count()} cores. Mixed "
            "is 10% writes.\n"
        )
        print(
            "| Work | Replicas | Requests a second | p50, ms | p99, ms | Failed |\n"
            + "| --- " * 6
            + "|"
        )
        for work in ("get", "search", "mixed", "write"):
            for count in (1, 2):
                measure(urls[:count], key, work, stored, options)


if __name__ == "__main__":
    main()
