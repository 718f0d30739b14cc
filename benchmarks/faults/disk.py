"""Let the disk fill up under the mixed load, then free it.

Every failure is a 503, and nothing is lost or half done.

Run `python -m benchmarks.faults.disk ROUNDS [FOLDER]`. FOLDER is an empty, small file system of its
own, such as a tmpfs of 32 MB, which the run fills to the last byte. Without it, a limit on the size
of the server's files stands in.
"""

import random
import resource
import shutil
import sys
import tempfile
from collections import Counter
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from benchmarks.faults.forked import Forked, issue_keys
from benchmarks.faults.load import User, check_the_end
from memwarden.errors import Unavailable

_LARGEST_DISK = 256 * 1024 * 1024


@contextmanager
def _size_limit(folder, server, room):
    server.limit(resource.RLIMIT_FSIZE, (folder / "memory.db-wal").stat().st_size // 2 + room)
    yield
    server.limit(resource.RLIMIT_FSIZE, resource.RLIM_INFINITY)


@contextmanager
def _ballast(folder, server, room):
    with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
        with suppress(OSError):
            while True:
                file.write(bytes(1024 * 1024))
        file.truncate(max(0, file.tell() - room))
        yield


def _until_it_fails(step, causes):
    for _ in range(2000):
        try:
            step()
        except Unavailable as error:
            assert "database failed" in str(error) or "key file" in str(error), error
            causes[str(error).partition(".")[0]] += 1
            return
    raise AssertionError("the disk never filled")


def run(folder, rounds, *, real=False, seed=1):
    """The server is never restarted: it must recover by itself once there is room."""
    chance, causes = random.Random(seed), Counter()
    (key,) = issue_keys(folder, ["user"])
    user = User("user", key, seed)
    with Forked(folder) as server:
        user.client = server.client(key)
        rotate = partial(user.client.call, "POST /v1/vault/rotate")
        for at in range(rounds):
            user.step()
            with (_ballast if real else _size_limit)(folder, server, chance.randrange(300_000)):
                _until_it_fails(user.step, causes)
                if at % 5 == 0:
                    _until_it_fails(rotate, causes)
            user.settle()
        assert rotate()["rows_behind"] == 0
        check_the_end(user.client, [user])
    with Forked(folder) as server:
        user.client = server.client(key)
        check_the_end(user.client, [user])
    return {"answered": dict(user.done), "refused": dict(causes)}


def main(rounds=50, disk=None):
    if disk is not None and shutil.disk_usage(disk).total > _LARGEST_DISK:
        sys.exit("That file system is too large to be one made for this run, which would fill it.")
    with tempfile.TemporaryDirectory(dir=disk) as folder:
        print(run(Path(folder), int(rounds), real=disk is not None))


if __name__ == "__main__":
    main(*sys.argv[1:])
