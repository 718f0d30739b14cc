"""Many clients at once under the mixed load.

No 5xx, no result about another subject, and flat memory.

All clients are in one team, so only the subject keeps their memories apart. Every search must
return exactly the client's own memories about that person.

Run `python -m benchmarks.faults.soak [CLIENTS] [SECONDS]`.
"""

import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

from benchmarks.faults.forked import Forked, issue_keys
from benchmarks.faults.load import User, check_the_end
from memwarden.errors import Conflict, RateLimited, Unavailable

SAMPLES = 10


def _work(user, seconds, least_steps, refusals):
    """Any other error ends the run, a 500 among them."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline or user.done.total() < least_steps:
        try:
            user.step()
        except (Unavailable, RateLimited, Conflict) as refusal:
            refusals.append(f"{refusal.status} {refusal}")
            user.settle()


def run(folder, clients, seconds, least_steps=0, seed=1):
    names, refusals, resident, backlog = [f"user{at}" for at in range(clients)], [], [], []
    admin_key, *keys = issue_keys(folder, ["admin", *names])
    users = [User(name, key, seed) for name, key in zip(names, keys, strict=True)]
    with Forked(folder) as server, ThreadPoolExecutor(clients) as pool:
        for user in users:
            user.client = server.client(user.key)
        running = [pool.submit(_work, user, seconds, least_steps, refusals) for user in users]
        for _ in range(SAMPLES):
            wait(running, seconds / SAMPLES)
            resident.append(round(server.megabytes()))
            backlog.append(server.gauge("erasures_running"))
        for one in running:
            one.result()
        calls, cpu = sum((user.done for user in users), Counter()), server.cpu_seconds()
        entries = check_the_end(server.client(admin_key), users)
    figures = {"calls": calls.total(), "mix": dict(calls), "refusals": dict(Counter(refusals))}
    return figures | {
        "resident MB": resident,
        "erasures running": backlog,
        "server CPU seconds": cpu,
        "audit entries": entries,
    }


def main(clients=64, seconds=600):
    with tempfile.TemporaryDirectory() as folder:
        print(run(Path(folder), clients, seconds))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
