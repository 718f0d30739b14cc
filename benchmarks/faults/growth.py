"""CPU time at a usual size and at ten times that. Cost may grow with the job, and no faster.

Run `python -m benchmarks.faults.growth [SHAPE...]`.
"""

import sys
import tempfile
import time
from contextlib import closing
from itertools import count
from pathlib import Path

from tests.support.gateway import Site

NOISE = 1.5  # how far above its bound a ratio must be to fail the run
_numbers = count()


def _sentence():
    """No two are alike, so that no cache of the models answers."""
    number = next(_numbers)
    return (
        f"Ann Lee sent parcel {number} to the depot, "
        f"and wrote to clerk{number}@example.com about the delay. "
    )


def _note():
    return f"parcel {next(_numbers)} came"


def text(site, subject, size):
    return lambda: site.trusted.remember(
        "".join(_sentence() for _ in range(size // 90)), subjects=[subject]
    )


def batch(site, subject, size):
    return lambda: site.trusted.remember_batch(
        [{"text": _sentence(), "subjects": [subject]} for _ in range(size)]
    )


def metadata(site, subject, size):
    def write():
        fields = {f"field_{at}": f"clerk{next(_numbers)}@example.com" for at in range(size)}
        site.trusted.remember(_note(), subjects=[subject], metadata=fields)

    return write


def history(site, subject, size):
    """An update, a get, and a read as of the first version."""
    start, memory = site.clock().isoformat(), site.trusted.remember(_note(), subjects=[subject])
    for at in range(size):
        site.clock.advance(seconds=1)
        site.trusted.update(memory.id, importance=at / size)
    return lambda: (
        site.trusted.update(memory.id, text=_note()),
        site.trusted.get(memory.id),
        site.trusted.get(memory.id, as_of=start),
    )


def session(site, subject, size):
    """A search in a session that has numbered `size` values."""
    texts = (f"mail clerk{next(_numbers)}@example.com" for _ in range(size))
    site.trusted.remember_batch(
        [{"text": one, "subjects": [subject], "session": "chat"} for one in texts]
    )
    return lambda: site.trusted.recall("whom to mail?", subject=subject, session="chat")


def _fill(site, subject, size):
    for _ in range(size // 500):
        site.trusted.remember_batch([{"text": _note(), "subjects": [subject]} for _ in range(500)])


def partition(site, subject, size):
    """A write, and then a search that must see it."""
    _fill(site, subject, size)
    return lambda: (
        site.trusted.remember(_note(), subjects=[subject]),
        site.trusted.recall("parcel", subject=subject),
    )


# Each shape's usual size, and by how much the job itself grows at ten times that.
SHAPES = {
    text: (4000, 10),
    batch: (20, 10),
    metadata: (100, 10),
    history: (100, 1),
    session: (100, 10),
}
SHAPES[partition] = (500, 10)


def _cpu_ms(work):
    """The least of three calls, after one that warms up."""
    costs = []
    for _ in range(4):
        start = time.process_time()
        work()
        costs.append(1000 * (time.process_time() - start))
    return min(costs[1:])


def main(*names):
    too_steep = False
    with tempfile.TemporaryDirectory() as folder, closing(Site(Path(folder))) as site:
        for shape, (size, bound) in SHAPES.items():
            if not names or shape.__name__ in names:
                usual, large = (
                    _cpu_ms(shape(site, f"{shape.__name__}-{n}", n)) for n in (size, 10 * size)
                )
                print(
                    f"{shape.__name__:10} {size:5}: {usual:7.1f} ms, x10: {large:7.1f} ms, "
                    f"{large / usual:.1f}x",
                    flush=True,
                )
                too_steep |= large / usual > bound * NOISE
    return too_steep


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
