"""What the audit log costs: appending, extending, filters, proofs and verification.

    python -m benchmarks.audit_log [--entries N] [--ids N] [--url postgresql://...]

Every entry is an allowed search that returned `--ids` of 100,000 memories, picked at random: the
worst case for the indexes. With a URL, the database must be empty, and CPU time leaves out the
server's.
"""

import argparse
import random
import statistics
import tempfile
import time
import tracemalloc
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from memwarden.audit import AuditLog, Entry, Filter, Signer, verify_export
from memwarden.database import MEMORY, Database
from memwarden.model import SECOND

START = 1_800_000_000 * SECOND
BATCH = 500
CHANCE = random.Random(1)
MEMORIES = [CHANCE.randbytes(16).hex() for _ in range(100_000)]
SUBJECTS = [CHANCE.randbytes(16).hex() for _ in range(5000)]


class Stopwatch:
    def __init__(self):
        self.cpu, self.wall = Counter(), Counter()

    @contextmanager
    def __call__(self, name):
        cpu, wall = time.process_time(), time.perf_counter()
        yield
        self.cpu[name] += time.process_time() - cpu
        self.wall[name] += time.perf_counter() - wall

    def median_of(self, runs, name, check):
        each = Stopwatch()
        for run in range(runs):
            with each(run):
                assert check()
        self.cpu[name], self.wall[name] = (
            statistics.median(each.cpu.values()),
            statistics.median(each.wall.values()),
        )


def search(number, ids):
    return Entry(
        id=f"{number:032x}",
        at=START + number * 1001,
        agent_id=f"agent-{number % 20}",
        roles=["agent", "support"],
        credential="0123456789abcdef",
        operation="search",
        action="recall",
        memory_ids=CHANCE.sample(MEMORIES, ids),
        subjects=[CHANCE.choice(SUBJECTS)],
        result_count=ids,
        allowed=True,
        policy_id="agents-read-their-team",
        policy_version=3,
        checks=["search:team:internal:episodic:user"],
        commitment=CHANCE.randbytes(32).hex(),
    )


def fill(database, log, count, ids, timed):
    def append(tx):
        with timed("append"):
            for entry in entries:
                log.append(tx, entry)

    for start in range(0, count, BATCH):
        entries = [search(number, ids) for number in range(start, min(start + BATCH, count))]
        database.write(append)
        with timed("extend, with its commit"):
            log.extend()


def lookups(log, count):
    middle = START + count // 2 * 1001
    return {
        "extend, idle": log.extend,
        "find by agent": lambda: log.find(Filter(agent_id="agent-3")),
        "find by memory": lambda: log.find(Filter(memory_id=CHANCE.choice(MEMORIES))),
        "find by subject": lambda: log.find(
            Filter(subject=CHANCE.choice(SUBJECTS), operation="search")
        ),
        "find denials (none)": lambda: log.find(Filter(allowed=False)),
        "find in one second": lambda: log.find(Filter(since=middle, until=middle + SECOND)),
        "uses of 100 memories": lambda: log.uses(CHANCE.sample(MEMORIES, 100)),
        "inclusion proof": lambda: log.inclusion(CHANCE.randrange(count)),
        "consistency proof": lambda: log.consistency(CHANCE.randrange(count) + 1),
    }


def median_millis(call):
    times = []
    for _ in range(31):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1000


def peak_megabytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def run(database, folder, count, ids, memory):
    signer, timed, export = Signer("benchmark", bytes(32)), Stopwatch(), folder / "export.jsonl"
    log = AuditLog(database, signer)
    MEMORY.create_all(database.engine)
    if log.find(limit=1)[0]:
        raise SystemExit(
            "This database has audit entries. Give an empty one: entries cannot be removed again."
        )
    fill(database, log, count, ids, timed)
    checkpoint = log.checkpoint()
    with timed("export"), export.open("wb") as file:
        file.writelines(log.export())

    def offline():
        with export.open("rb") as file:
            return verify_export(file, checkpoint, signer.verifier_key)

    checks = {
        "verify an export": offline,
        "verify the database": lambda: log.verify(checkpoint, indexes=False),
        "verify it with indexes": lambda: log.verify(checkpoint, indexes=True),
    }
    for name, check in checks.items():
        timed.median_of(5, name, lambda check=check: check().signed == count)
    print(
        f"{count:,} entries of {export.stat().st_size // count} bytes, {ids} memory ids each, "
        f"{database.engine.name}"
    )
    print(f"{'':26}{'CPU µs':>9}{'wall µs':>9}{'a CPU second':>14}")
    for name, cpu in timed.cpu.items():
        wall = timed.wall[name]
        print(f"{name:26}{cpu / count * 1e6:9.1f}{wall / count * 1e6:9.1f}{count / cpu:14,.0f}")
    for name, call in lookups(log, count).items():
        print(f"{name:26}{median_millis(call):9.2f} ms wall, median")
    for name, check in checks.items() if memory else ():
        print(f"{name:26}{peak_megabytes(check):9.1f} MB peak")
    if database.path:
        print(f"{'on disk':26}{database.path.stat().st_size // count:9} bytes an entry")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--entries", type=int, default=100_000)
    parser.add_argument("--ids", type=int, default=10)
    parser.add_argument("--url")
    parser.add_argument(
        "--memory", action="store_true", help="also trace what verification allocates (slow)"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        database = Database(options.url or Path(folder, "memory.db"), MEMORY)
        try:
            run(database, Path(folder), options.entries, options.ids, options.memory)
        finally:
            database.close()


if __name__ == "__main__":
    main()
