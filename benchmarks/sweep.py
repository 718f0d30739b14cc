"""An erasure's sweep with one replica and with two, and an export, on PostgreSQL.

    python -m benchmarks.sweep [--size 200000]

It starts its own PostgreSQL and `memwarden serve` processes, on loopback. They share this
machine's cores.
"""

import argparse
import random
import time
from contextlib import ExitStack, closing

from benchmarks.replicas import installation, note, replica
from benchmarks.scale import PER_SUBJECT, fill
from memwarden import Client
from tests.support.gateway import Site

IDENTIFIERS = ["Brannock Veldtmoor", "+44 7700 900456", "bv@example.com"]
SMALL = 12_000  # past the size up to which an export reads the whole store


def seconds_to_erase(officer):
    began = time.monotonic()
    receipt = officer.erase(identifiers=IDENTIFIERS)
    while receipt["status"] == "running":
        receipt = officer.call("GET /v1/erasures/{id}", id=receipt["id"], wait=30)
    return time.monotonic() - began


def milliseconds_to_export(site):
    times = []
    for _ in range(5):
        began = time.monotonic()
        site.officer.export("u0", identifiers=IDENTIFIERS)
        times.append(time.monotonic() - began)
    return round(1000 * sorted(times)[2])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=200_000, help="the number of memories")
    size = parser.parse_args().size
    if size <= SMALL:
        parser.error(f"--size must be more than {SMALL}.")
    chance = random.Random(0)
    texts = [note(chance, "")["text"] for _ in range(500)]
    subjects = [f"u{number}" for number in range(size // PER_SUBJECT)]
    with installation() as (folder, settings), ExitStack() as held:
        with closing(Site(folder, **settings)) as site:
            key = site.key("compliance")
            first = SMALL // PER_SUBJECT
            for count, more in ((SMALL, subjects[:first]), (size, subjects[first:])):
                fill(site.pipeline, texts, more)
                cost = milliseconds_to_export(site)
                print(f"An export of {PER_SUBJECT} memories among {count}: {cost} ms", flush=True)
        _, url = held.enter_context(replica(folder, settings))
        officer = held.enter_context(Client(url, key, timeout=120))
        alone = min(seconds_to_erase(officer) for _ in range(2))
        held.enter_context(replica(folder, settings))
        shared = min(seconds_to_erase(officer) for _ in range(2))
    print(f"One replica: {size / alone:.0f} records a second. Two: {alone / shared:.2f}x.")


if __name__ == "__main__":
    main()
