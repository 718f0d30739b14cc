"""What the in-memory index costs to build, to hold, and to search beside a bare NumPy scan.

    python -m benchmarks.index_scan [SIZE ...]

Texts are random words with a Zipf distribution, and vectors are random and ready-made, so no model
runs. Each question has a name and five words, and every item is eligible. Times are CPU time on one
thread.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # read when NumPy is imported

import statistics
import sys
import time
import tracemalloc
from dataclasses import replace

import numpy as np

from memwarden.model import SECOND, Label
from memwarden.stores.search import Filter, Index, Item, Query, Reranker, search

DIMENSIONS = 384
VOCABULARY = 20_000
LABEL = Label("private", "internal", "episodic", "user", "agent", None)
EVERYTHING = Filter(lambda *_: True, now=0)


def words(random, count):
    return " ".join(f"word{int(VOCABULARY**draw) + 20}" for draw in random.random(count))


def make_items(random, size, dialogue):
    items = []
    for number in range(size):
        text = words(random, 14) + "?" * (dialogue and number % 3 == 0)
        text = f"{{{{PERSON}}}}: {text}" if dialogue else f"{text} {{{{PERSON}}}}"
        session = f"session{number // 20}" if dialogue else None
        vectors = random.integers(-127, 128, (1, DIMENSIONS), np.int8)
        names = (f"name{number % 2:028}",)
        fields = (
            LABEL,
            ("subject",),
            "active",
            number * SECOND,
            None,
            session,
            None,
            0.5,
            text,
            names,
            vectors,
        )
        items.append(Item(f"{number:032}", *fields))
    return items


def median_ms(work, repeats=41):
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return statistics.median(times) * 1e3


def memory(size, dialogue):
    """The index's own estimate, over what Python allocated for it and its items."""
    tracemalloc.start()
    index = Index()
    index.put(make_items(np.random.default_rng(0), size, dialogue))
    allocated = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return index.nbytes / allocated


def measure(size, dialogue):
    random = np.random.default_rng(0)
    items = make_items(random, size, dialogue)
    index, reranker = Index(), Reranker()
    build = median_ms(lambda: index.put(items), repeats=1)
    vector = items[0].vectors[0]
    matrix = np.concatenate([item.vectors for item in items]).astype(np.float32)
    queries = iter(
        [Query(f"Ann {words(random, 5)}", [(0, 3, items[0].value_terms[0])]) for _ in range(41)]
    )
    new = (replace(items[-1], id=f"new{number}") for number in range(41))

    def ask():
        return search(
            [index],
            EVERYTHING,
            next(queries),
            embed=lambda _: vector,
            reranker=reranker,
            uses=dict.fromkeys,
        )

    scan = median_ms(lambda: np.argpartition(matrix @ matrix[0], -10)[-10:])
    searching = median_ms(ask)
    put = median_ms(lambda: index.put([next(new)]))
    print(
        f"{size:>9,} {'turns' if dialogue else 'notes'}: search {searching:.2f} ms, bare "
        f"scan {scan:.2f} ms"
        f" ({searching / scan:.2f}x), put {put:.2f} ms, cold build "
        f"{build / size * 1e3:.0f} µs an item,"
        f" {index.nbytes // size:,} bytes an item ({memory(min(size, 5_000), dialogue):.2f}x "
        "the allocation)"
    )


if __name__ == "__main__":
    for wanted in [int(argument) for argument in sys.argv[1:]] or [1_000]:
        measure(wanted, dialogue=False)
        measure(wanted, dialogue=True)
