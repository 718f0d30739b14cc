"""Kill the server with SIGKILL under a mixed load, start it again, and check what it had
acknowledged.

Four clients write, update, delete, search and erase, and a root key rotation runs in a fifth of
the server's lives. After each restart, every acknowledged text must be revealed exactly, and what
was deleted or erased must stay gone. An unanswered call must have happened wholly or not at all.
At the end every erasure must finish, every answered call and stored version must have its audit
entry, and the log must extend the checkpoints that were taken on the way. A kill leaves the
operating system's cache intact, so this does not test a power cut.

Run `python -m benchmarks.faults.kills [KILLS] [SEED]`.
"""

import random
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from benchmarks.faults.forked import Forked, issue_keys
from benchmarks.faults.load import User, check_the_end
from memwarden.errors import Unavailable

USERS = 4


def _until_killed(killed, step):
    try:
        while not killed.is_set():
            step()
    except Unavailable:
        if not killed.is_set():
            raise


def _one_life(server, users, chance, admin):
    """The kill comes after some answers and not after some time, so that a slow machine does as
    much.
    """
    killed = threading.Event()
    steps = [user.step for user in users]
    if chance.random() < 0.2:
        steps.append(lambda: (admin.call("POST /v1/vault/rotate"), killed.wait()))
    goal = sum(user.done.total() for user in users) + chance.randint(1, 16)
    with ThreadPoolExecutor(len(steps)) as pool:
        running = [pool.submit(_until_killed, killed, step) for step in steps]
        while sum(user.done.total() for user in users) < goal and not any(
            one.done() for one in running
        ):
            time.sleep(0.005)
        time.sleep(chance.uniform(0, 0.03))
        killed.set()
        server.kill()
        for one in running:
            one.result()


def run(folder, kills, seed):
    names, chance, checkpoints = [f"user{at}" for at in range(USERS)], random.Random(seed), []
    admin_key, *keys = issue_keys(folder, ["admin", *names])
    users = [User(name, key, seed) for name, key in zip(names, keys, strict=True)]
    for life in range(kills + 1):
        with Forked(folder) as server, closing(server.client(admin_key)) as admin:
            for user in users:
                if user.client is not None:
                    user.client.close()
                user.client = server.client(user.key)
                user.settle()
            if life == kills:
                entries = check_the_end(admin, users, checkpoints[:: max(1, kills // 10)])
                status = admin.call("POST /v1/vault/rotate")
                assert status["rows_behind"] == 0
                break
            checkpoints.append(admin.call("GET /v1/audit/checkpoint")["checkpoint"])
            _one_life(server, users, chance, admin)
    done = sum((user.done for user in users), Counter())
    erased = sum(len(user.erased) for user in users)
    return {
        "kills": kills,
        **done,
        "people erased": erased,
        "root epochs": status["epoch"],
        "audit entries": entries,
    }


def main(kills=200, seed=1):
    with tempfile.TemporaryDirectory() as folder:
        print(run(Path(folder), kills, seed))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
