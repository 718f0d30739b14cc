"""One principal's small writes, alone and beside another who floods the same process.

    python -m benchmarks.fairness [--seconds 10]

It starts its own PostgreSQL and `memwarden serve`, on loopback. A flooder hangs up on a request
that has not been answered after three seconds, and sends the next.
"""

import argparse
import json
import random
import statistics
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

from benchmarks.replicas import installation, note, replica
from tests.support.gateway import Site

PATIENCE_SECONDS = 3


def floods():
    """By name: the number of connections, the path and the body."""
    chance = random.Random(1)

    def transcript(size):
        lines = [note(chance, "flood")["text"] for _ in range(size // 40)]
        return {"text": "\n".join(lines)[:size], "subjects": ["flood"]}

    batch = {"memories": [transcript(4000) for _ in range(1000)]}
    return {
        "64 small writes at a time": (64, "/v1/memories", note(chance, "flood")),
        "8 transcripts of 256 kB": (8, "/v1/memories", transcript(256_000)),
        "100 batches of 4 MB": (100, "/v1/memories/batch", batch),
    }


def post(url, key, path, body, seconds):
    with closing(HTTPConnection(url.removeprefix("http://"), timeout=seconds)) as connection:
        connection.request("POST", path, body, {"Authorization": f"Bearer {key}"})
        answer = connection.getresponse()
        answer.read()
        return answer.status


def small_writes(url, key, seconds):
    chance = random.Random()
    times = []
    end = time.monotonic() + seconds
    while (began := time.monotonic()) < end:
        status = post(url, key, "/v1/memories", json.dumps(note(chance, "u1")), 60)
        if status != 201:
            raise SystemExit(f"A small write got {status}.")
        times.append(time.monotonic() - began)
        time.sleep(0.1)
    return sorted(times)


def flood(url, key, path, body, stop):
    outcomes = Counter()
    while not stop.is_set():
        try:
            status = post(url, key, path, body, PATIENCE_SECONDS)
        except OSError:
            status = "hung up"
        outcomes[status] += 1
        if status in (429, 503):
            stop.wait(1)
    return outcomes


def peak_megabytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) // 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=10, help="for each row")
    seconds = parser.parse_args().seconds
    with installation() as (folder, settings):
        with closing(Site(folder, **settings)) as site:
            flooder, other = site.key("agent", name="flooder"), site.key("agent", name="other")
        with replica(folder, settings) as (process, url):
            small_writes(url, other, 1)
            idle = statistics.median(small_writes(url, other, seconds))
            print(f"Alone, a small write takes {1000 * idle:.0f} ms.\n")
            print("| Beside | Median | p95 | Peak memory, MB | The flood's answers |")
            print("| --- " * 5 + "|")
            for name, (connections, path, fields) in floods().items():
                stop = threading.Event()
                arguments = (url, flooder, path, json.dumps(fields).encode(), stop)
                with ThreadPoolExecutor(connections) as pool:
                    runs = [pool.submit(flood, *arguments) for _ in range(connections)]
                    try:
                        times = small_writes(url, other, seconds)
                    finally:
                        stop.set()
                median = statistics.median(times) / idle
                p95 = times[int(0.95 * len(times))] / idle
                answers = dict(sum((run.result() for run in runs), Counter()))
                memory = peak_megabytes(process)
                print(f"| {name} | {median:.1f}x | {p95:.1f}x | {memory} | {answers} |", flush=True)


if __name__ == "__main__":
    main()
